//! The address that one selector of `--node-ip` means on this machine.

use super::inputs::Inputs;
use crate::model::{
    Code, Detail, Family, Interfaces, Need, Problem, Selector, Step, Wait, asked, join,
};
use std::net::IpAddr;

/// How many addresses an error lists. A node may have one for every service.
const LISTED: usize = 12;

/// The address of the first selector that has one. `kept` stays while it is up.
pub fn address(inputs: &Inputs, selectors: &[&Selector], kept: Option<IpAddr>) -> Step<IpAddr> {
    let fact = asked(&inputs.facts.interfaces, Need::Interfaces)?;
    let interfaces = fact.value().ok_or_else(|| {
        Problem::of(Code::NodeIpMissing, "cannot list the network interfaces")
            .because_of(fact.fault())
    })?;
    if let Some(ip) = kept.filter(|ip| interfaces.addresses.contains(ip)) {
        return Ok(ip);
    }
    let mut reasons = Vec::new();
    for selector in selectors {
        match select(inputs, selector, interfaces)? {
            Ok(ip) if interfaces.addresses.contains(&ip) => return Ok(ip),
            Ok(ip) => reasons.push(format!("the node IP {ip} is on no interface")),
            Err(why) => reasons.push(why),
        }
    }
    if !inputs.facts.waited.contains(&Wait::Address) {
        return Err(Need::Wait(Wait::Address).into());
    }
    let failure = Problem::of(Code::NodeIpMissing, reasons.join(", and "));
    Err(failure.because(format!("the usable addresses here are: {}", listing(interfaces))).into())
}

/// The address that a selector means, or why there is none yet.
fn select(
    inputs: &Inputs,
    selector: &Selector,
    interfaces: &Interfaces,
) -> Step<Result<IpAddr, String>> {
    let lasting = interfaces.lasting.iter();
    Ok(match selector {
        Selector::Address(ip) => Ok(*ip),
        Selector::Subnet(subnet) => {
            // Facts from 0.1.0 do not say which addresses last.
            let mut ips =
                lasting.map(|address| address.ip).chain(interfaces.addresses.iter().copied());
            ips.find(|ip| subnet.contains(ip))
                .ok_or_else(|| format!("no address is in the subnet {subnet}"))
        }
        Selector::Interface(name) => {
            let ips = lasting
                .filter(|address| address.interface.as_ref() == Some(name))
                .map(|address| address.ip);
            ips.min_by_key(IpAddr::is_ipv6)
                .ok_or_else(|| format!("no interface {name} has an address"))
        }
        Selector::Main(family) => {
            let by_route =
                interfaces.default_route.iter().copied().find(|ip| Family::of(*ip) == *family);
            let found = clouds_address(inputs, *family, interfaces)?.or(by_route);
            found.ok_or_else(|| {
                format!("no default route leads to an interface with an {family} address")
            })
        }
    })
}

/// The best address of the family that the cloud lists, if possible one that is up.
fn clouds_address(
    inputs: &Inputs,
    family: Family,
    interfaces: &Interfaces,
) -> Step<Option<IpAddr>> {
    let cloud = inputs.state.cloud;
    if !cloud.lists_addresses {
        return Ok(None);
    }
    let mut listed = inputs
        .lookup()
        .server(&[if family == Family::Ipv4 { Detail::Ipv4 } else { Detail::Ipv6 }])?
        .addresses;
    listed.retain(|ip| Family::of(*ip) == family);
    if listed.is_empty() && cloud.lists_every_address {
        let failure =
            Problem::of(Code::NodeIpMissing, format!("this instance has no {family} address"));
        return Err(failure
            .because("metadata lists none")
            .hint("choose another family with --node-ip")
            .into());
    }
    // The first address may not be up yet, so we wait for it before we fall back to another.
    let has_waited = inputs.facts.waited.contains(&Wait::Address);
    let up = listed.iter().find(|ip| has_waited && interfaces.addresses.contains(ip));
    Ok(up.or(listed.first()).copied())
}

fn listing(interfaces: &Interfaces) -> String {
    let describe = |ip: &IpAddr| {
        let interface = interfaces
            .lasting
            .iter()
            .find(|address| address.ip == *ip)
            .and_then(|it| it.interface.as_ref());
        interface.map_or(ip.to_string(), |name| format!("{ip} on {name}"))
    };
    if interfaces.addresses.is_empty() {
        "none".into()
    } else {
        join(interfaces.addresses.iter().take(LISTED).map(describe), ", ")
    }
}

#[cfg(test)]
mod tests {
    use crate::{
        model::{Choice, Code, Detail, Patience},
        testing::table::{choices, run},
    };

    #[test]
    fn the_first_subnet_that_has_an_address_gives_it() {
        choices(
            Choice::node_ip_text,
            &[
                ("eth1=10.1.0.5 | apply --node-ip=10.2.0.0/16,10.1.0.0/16,10.0.0.0/16", "10.1.0.5"),
                ("| apply --node-ip=10.2.0.0/16", "node-ip-missing"),
            ],
        );
    }

    #[test]
    fn an_interface_gives_ipv6_only_if_it_has_no_ipv4() {
        choices(
            Choice::node_ip_text,
            &[
                ("eth1=fd00::7,10.1.0.7 | apply --node-ip=interface:eth1", "10.1.0.7"),
                ("eth1=fd00::7 | apply --node-ip=interface:eth1", "fd00::7"),
            ],
        );
    }

    #[test]
    fn the_main_address_is_the_clouds_first_that_is_up_and_else_the_default_routes() {
        choices(
            Choice::node_ip_text,
            &[
                ("ips=10.0.0.5,fd00::5 | apply --node-ip=ipv6", "fd00::5"),
                ("gce listed=10.1.0.5,10.0.0.5 eth1=10.1.0.5 | apply --node-ip=ipv4", "10.1.0.5"),
                ("gce listed=10.9.0.5,10.1.0.5 eth1=10.1.0.5 | apply --node-ip=ipv4", "10.1.0.5"),
                ("gce listed=10.9.0.5 | apply --node-ip=ipv4", "node-ip-missing"),
                ("gce ips=10.0.0.5,fd00::5 | apply --node-ip=ipv6", "fd00::5"),
                // AWS lists every address, so one that it does not list is not the instance's.
                ("aws ips=10.0.0.5,fd00::5 | apply --node-ip=ipv6", "node-ip-missing"),
            ],
        );
    }

    #[test]
    fn the_run_waits_for_the_clouds_first_address_before_it_takes_the_second() {
        let has_waited = |ips| {
            let case = format!("gce listed={ips} | apply --node-ip=ipv4");
            !run(&case).facts.waited.is_empty()
        };
        assert!(has_waited("10.9.0.5,10.0.0.5") && !has_waited("10.0.0.5,10.9.0.5"));
    }

    #[test]
    fn a_missing_address_lists_those_that_are_here() {
        let outcome = run("eth1=10.1.0.5 | apply --node-ip=10.9.9.9");
        let message = outcome.finding(Code::NodeIpMissing).message;
        assert!(message.ends_with("10.0.0.5 on eth0, 10.1.0.5 on eth1"), "{message}");
    }

    #[test]
    fn the_cloud_is_asked_for_the_family_that_is_wanted() {
        let questions = run("gce | apply --name=a --node-ip=ipv6").questions();
        assert_eq!(questions, [(Patience::Full, vec![Detail::Ipv6])]);
    }
}
