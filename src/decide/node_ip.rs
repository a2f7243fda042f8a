//! The node IP, which must be on an interface at every start.

use super::{Case, Staged};
use crate::model::{
    code::Code,
    decision::Setting,
    facts::{Facts, Need, Wait, asked},
    finding::{Failure, Problem},
    instance::Detail,
    join,
    network::{Interfaces, parse_addresses},
    step::{Step, settle},
    values::{Family, NodeIpOption, Selector},
};
use std::net::IpAddr;

/// How many addresses an error lists. A node may have one for every service.
const LISTED: usize = 12;

pub struct NodeIps {
    pub option: NodeIpOption,
    pub delivered: Setting<Vec<IpAddr>>,
    /// For the record. An address stays there through a passing absence.
    pub remembered: Vec<IpAddr>,
}

pub fn choose(case: &Case) -> Result<Staged<NodeIps>, Need> {
    let record = case.standing.own_record();
    let layers = [&case.options.given.node_ip, &case.options.all.node_ip];
    let recorded_option = record.and_then(|record| record.node_ip_option.known());
    let option = case.layered(layers, recorded_option, NodeIpOption::is_literal);
    let result = |value: Vec<IpAddr>, by_operator, remembered| NodeIps {
        option: option.clone(),
        delivered: Setting { value, by_operator },
        remembered,
    };

    if let Some(text) = &case.facts.kubelet.flags.node_ip {
        let ips = parse_addresses(text);
        let problems = operators_problems(case.facts, text, &ips, &option)?;
        return Ok(Staged::with(result(ips, true, Vec::new()), problems));
    }
    let recorded = record.map_or(Vec::new(), |record| record.node_ips.clone());
    if record.is_some() && recorded_option.is_none() && case.options.all.node_ip.is_none() {
        // Only a later release can read the option, so its result stands.
        return Ok(Staged::with(result(recorded.clone(), false, recorded), None));
    }
    if case.terms.address_is_fixed && case.standing.has_joined() {
        let problems = fixed_address_problems(case, &option, &recorded)?;
        return Ok(Staged::with(result(recorded.clone(), false, recorded), problems));
    }

    // An address that another kind of selector found says nothing about this one.
    let kept: Vec<_> =
        recorded.into_iter().filter(|ip| recorded_option.is_some_and(|old| is_same_way(old, &option, *ip))).collect();
    let (mut value, mut remembered, mut problems) = (Vec::new(), Vec::new(), Vec::new());
    for group in option.groups() {
        let kept = kept.iter().copied().find(|ip| group[0].family().is_none_or(|family| family == Family::of(*ip)));
        match settle(address(case, &group, kept))? {
            Ok(ip) if value.iter().any(|other: &IpAddr| other.is_ipv4() == ip.is_ipv4()) => {}
            Ok(ip) => {
                value.push(ip);
                remembered.push(ip);
            }
            Err(failure) => {
                problems.push(Problem::blocking(failure));
                remembered.extend(kept);
            }
        }
    }
    Ok(Staged::with(result(value, false, remembered), problems))
}

/// Whether both options find this address's family by the same selectors.
fn is_same_way(old: &NodeIpOption, new: &NodeIpOption, ip: IpAddr) -> bool {
    let fits = |selector: &&Selector| selector.family().is_none_or(|family| family == Family::of(ip));
    old.0.iter().filter(fits).eq(new.0.iter().filter(fits))
}

fn operators_problems(facts: &Facts, text: &str, ips: &[IpAddr], option: &NodeIpOption) -> Result<Vec<Problem>, Need> {
    let mut problems = Vec::new();
    let is_met = |selector: &Selector| match selector {
        Selector::Address(ip) => ips.contains(ip),
        Selector::Subnet(subnet) => ips.iter().any(|ip| subnet.contains(ip)),
        Selector::Main(_) | Selector::Interface(_) => true,
    };
    if !option.groups().iter().all(|group| group.iter().copied().any(is_met)) {
        let message = format!("kubelet's own --node-ip {text} stands, not {option}");
        problems.push(Problem::warning(Code::OperatorValueStands, message));
    }
    for ip in absent(facts, ips)? {
        problems
            .push(Problem::unsound(Code::NodeIpMissing, format!("kubelet's own --node-ip {ip} is on no interface")));
    }
    Ok(problems)
}

/// A joined server keeps the address that we gave it, or goes on without one from us.
fn fixed_address_problems(case: &Case, option: &NodeIpOption, recorded: &[IpAddr]) -> Result<Vec<Problem>, Need> {
    if option.0.is_empty() && recorded.is_empty() {
        return Ok(Vec::new());
    }
    let gone = absent(case.facts, recorded)?.into_iter();
    let mut problems: Vec<_> = gone
        .map(|ip| Problem::unsound(Code::NodeIpMissing, format!("this server's address {ip} is on no interface")))
        .collect();
    let is_new = case.standing.own_record().and_then(|record| record.node_ip_option.known()) != Some(option);
    if is_new || recorded.is_empty() {
        let message =
            format!("--node-ip {option} is not applied, because this {} server has joined", case.installer.label);
        problems.push(if is_new {
            Problem::warning(Code::NodeIpKept, message)
        } else {
            Problem::note(Code::NodeIpKept, message)
        });
    }
    Ok(problems)
}

/// Those that are on no interface, leaving out `0.0.0.0` and `::`, which only state a preferred family.
pub fn absent(facts: &Facts, ips: &[IpAddr]) -> Result<Vec<IpAddr>, Need> {
    let Some(interfaces) = asked(&facts.interfaces, Need::Interfaces)?.value() else { return Ok(Vec::new()) };
    Ok(ips.iter().copied().filter(|ip| !ip.is_unspecified() && !interfaces.addresses.contains(ip)).collect())
}

/// The address of the first selector that has one. `kept` stays while it is up.
fn address(case: &Case, selectors: &[&Selector], kept: Option<IpAddr>) -> Step<IpAddr> {
    let fact = asked(&case.facts.interfaces, Need::Interfaces)?;
    let interfaces = fact.value().ok_or_else(|| {
        let failure = Failure::conflict(Code::NodeIpMissing, "cannot list the network interfaces");
        fact.fault().into_iter().fold(failure, Failure::because)
    })?;
    if let Some(ip) = kept.filter(|ip| interfaces.addresses.contains(ip)) {
        return Ok(ip);
    }
    let mut reasons = Vec::new();
    for selector in selectors {
        match select(case, selector, interfaces)? {
            Ok(ip) if interfaces.addresses.contains(&ip) => return Ok(ip),
            Ok(ip) => reasons.push(format!("the node IP {ip} is on no interface")),
            Err(why) => reasons.push(why),
        }
    }
    if !case.facts.waited.contains(&Wait::Address) {
        return Err(Need::Wait(Wait::Address).into());
    }
    let failure = Failure::conflict(Code::NodeIpMissing, reasons.join(", and "));
    Err(failure.because(format!("the usable addresses here are: {}", listing(interfaces))).into())
}

/// The address that a selector means, or why there is none yet.
fn select(case: &Case, selector: &Selector, interfaces: &Interfaces) -> Step<Result<IpAddr, String>> {
    let lasting = interfaces.lasting.iter();
    Ok(match selector {
        Selector::Address(ip) => Ok(*ip),
        Selector::Subnet(subnet) => {
            // Facts from 0.1.0 do not say which addresses last.
            let mut ips = lasting.map(|address| address.ip).chain(interfaces.addresses.iter().copied());
            ips.find(|ip| subnet.contains(ip)).ok_or_else(|| format!("no address is in the subnet {subnet}"))
        }
        Selector::Interface(name) => {
            let ips = lasting.filter(|address| address.interface.as_ref() == Some(name)).map(|address| address.ip);
            ips.min_by_key(IpAddr::is_ipv6).ok_or_else(|| format!("no interface {name} has an address"))
        }
        Selector::Main(family) => {
            let by_route = interfaces.default_route.iter().copied().find(|ip| Family::of(*ip) == *family);
            let found = clouds_address(case, *family, interfaces)?.or(by_route);
            found.ok_or_else(|| format!("no default route leads to an interface with an {family} address"))
        }
    })
}

/// The best address of the family that the cloud lists, if possible one that is up.
fn clouds_address(case: &Case, family: Family, interfaces: &Interfaces) -> Step<Option<IpAddr>> {
    let cloud = case.standing.cloud;
    if !cloud.lists_addresses {
        return Ok(None);
    }
    let mut listed =
        case.lookup().server(&[if family == Family::Ipv4 { Detail::Ipv4 } else { Detail::Ipv6 }])?.addresses;
    listed.retain(|ip| Family::of(*ip) == family);
    if listed.is_empty() && cloud.lists_every_address {
        let failure = Failure::conflict(Code::NodeIpMissing, format!("this instance has no {family} address"));
        return Err(failure.because("metadata lists none").hint("choose another family with --node-ip").into());
    }
    // The better one may only be late, so it gets the usual wait.
    let has_waited = case.facts.waited.contains(&Wait::Address);
    let up = listed.iter().find(|ip| has_waited && interfaces.addresses.contains(ip));
    Ok(up.or(listed.first()).copied())
}

fn listing(interfaces: &Interfaces) -> String {
    let describe = |ip: &IpAddr| {
        let interface =
            interfaces.lasting.iter().find(|address| address.ip == *ip).and_then(|it| it.interface.as_ref());
        interface.map_or(ip.to_string(), |name| format!("{ip} on {name}"))
    };
    if interfaces.addresses.is_empty() {
        "none".into()
    } else {
        join(interfaces.addresses.iter().take(LISTED).map(describe), ", ")
    }
}
