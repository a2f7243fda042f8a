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
use ipnet::IpNet;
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
    let before = before(case)?;
    let layers = [&case.options.given.node_ip, &case.options.all.node_ip];
    let option = case.layered(layers, before.option.as_ref(), NodeIpOption::is_literal);
    let operators = |value| NodeIps {
        option: option.clone(),
        delivered: Setting { value, by_operator: true },
        remembered: Vec::new(),
    };
    let ours = |found: &Found| NodeIps {
        option: option.clone(),
        delivered: Setting { value: found.up.clone(), by_operator: false },
        remembered: found.remembered.clone(),
    };
    let unchanged = Found { up: before.ips.clone(), remembered: before.ips.clone(), problems: Vec::new() };

    if let Some(text) = &case.facts.kubelet.flags.node_ip {
        let ips = parse_addresses(text);
        let problems = operators_problems(case.facts, text, &ips, &option)?;
        return Ok(Staged::with(operators(ips), problems));
    }
    if case.standing.own_record().is_some() && before.option.is_none() && case.options.all.node_ip.is_none() {
        // Only a later release can read the option, so its result stands.
        return Ok(Staged::with(ours(&unchanged), None));
    }
    let etcd = case.terms.etcd.as_ref().filter(|_| case.standing.has_joined());
    if let Some(setting) = case.terms.address_chosen_by.as_ref().filter(|_| etcd.is_none() || before.ips.is_empty()) {
        let message = format!("{setting} picks the node IP, and --node-ip {option} is not applied");
        let problem = (!option.0.is_empty()).then(|| Problem::warning(Code::OperatorValueStands, message));
        return Ok(Staged::with(operators(Vec::new()), problem));
    }
    if let Some(member) = etcd {
        let is_new = before.option.as_ref() != Some(&option) || case.options.given.node_ip.is_some();
        if let Some(address) = member.address.filter(|_| is_new) {
            let found = find(case, &option, &before)?;
            if found.problems.is_empty() && found.up.contains(&address) {
                return Ok(Staged::with(ours(&found), None));
            }
        }
        return Ok(Staged::with(ours(&unchanged), fixed_address_problems(case, &option, &before)?));
    }
    let found = find(case, &option, &before)?;
    Ok(Staged::with(ours(&found), found.problems))
}

/// The option of the last start, and the addresses that it gave.
#[derive(Default)]
struct Before {
    option: Option<NodeIpOption>,
    ips: Vec<IpAddr>,
}

fn before(case: &Case) -> Result<Before, Need> {
    if let Some(record) = case.standing.own_record() {
        return Ok(Before { option: record.node_ip_option.known().cloned(), ips: record.node_ips.clone() });
    }
    // The record is lost, but our file among the installer's configuration still shows what the node has.
    let ips = case.installer.delivered(&case.terms).node_ips;
    let is_a_members = case.terms.etcd.is_some();
    if ips.is_empty() || case.standing.is_clone() || !case.standing.has_joined() {
        return Ok(Before::default());
    }
    if !is_a_members && !absent(case.facts, &ips)?.is_empty() {
        return Ok(Before::default());
    }
    let as_literal = NodeIpOption(ips.iter().copied().map(Selector::Address).collect());
    let stored = case.options.all.node_ip.clone().filter(|_| case.options.given.node_ip.is_none());
    Ok(Before { option: Some(stored.unwrap_or(as_literal)), ips })
}

/// What an option gives on this machine today.
#[derive(Default)]
struct Found {
    up: Vec<IpAddr>,
    /// Those, and the earlier ones that are missing for now.
    remembered: Vec<IpAddr>,
    problems: Vec<Problem>,
}

fn find(case: &Case, option: &NodeIpOption, before: &Before) -> Result<Found, Need> {
    let groups = option.groups();
    let is_named = |family| groups.iter().any(|group| group[0].family() == Some(family));
    // An address that another kind of selector found says nothing about this one.
    let may_stay = |ip: &IpAddr| before.option.as_ref().is_some_and(|old| is_same_way(old, option, *ip));
    let mut found = Found::default();
    for group in &groups {
        // An interface gives the family that no other selector names.
        let is_its =
            |ip: &IpAddr| group[0].family().map_or(!is_named(Family::of(*ip)), |family| family == Family::of(*ip));
        let kept = before.ips.iter().copied().filter(may_stay).find(is_its);
        match settle(address(case, group, kept))? {
            Ok(ip) if found.up.iter().any(|other| other.is_ipv4() == ip.is_ipv4()) => {}
            Ok(ip) => {
                found.up.push(ip);
                found.remembered.push(ip);
            }
            Err(failure) => {
                found.problems.push(Problem::blocking(failure));
                found.remembered.extend(kept);
            }
        }
    }
    let is_covered = |range: &&IpNet| found.up.iter().any(|ip| ip.is_ipv4() == range.addr().is_ipv4());
    if let Some(range) = case.terms.pod_ranges.iter().find(|range| !found.up.is_empty() && !is_covered(range)) {
        let label = case.installer.label;
        let family = Family::of(range.addr());
        let message = format!(
            "--node-ip {option} is not applied: cluster-cidr has {range}, so {label} would exit without an {family} address"
        );
        let hint = format!(
            "give --node-ip an address of each family in cluster-cidr, or leave it to {label} with --node-ip none"
        );
        found.problems.push(Problem::warning(Code::OperatorValueStands, message).hint(hint));
        found.up.clear();
    }
    Ok(found)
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
fn fixed_address_problems(case: &Case, option: &NodeIpOption, before: &Before) -> Result<Vec<Problem>, Need> {
    let recorded = &before.ips;
    if option.0.is_empty() && recorded.is_empty() {
        return Ok(Vec::new());
    }
    let gone = absent(case.facts, recorded)?.into_iter();
    let mut problems: Vec<_> = gone
        .map(|ip| Problem::unsound(Code::NodeIpMissing, format!("this server's address {ip} is on no interface")))
        .collect();
    let is_new = before.option.as_ref() != Some(option);
    if is_new || recorded.is_empty() {
        let message = format!(
            "--node-ip {option} is not applied, because this {} server has an etcd member at another address",
            case.installer.label
        );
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
