//! Will the cloud controller accept the node IP? If not, it leaves the Node tainted.

use super::{controller::expects_controller, levels::Review};
use crate::{
    choose::node_ip::{absent, uncovered_range},
    cloud::controller::Listing,
    model::{
        Choice, Code, Family, Gravity, Need, Node, Problem, Selector, is_public_ipv4,
        parse_addresses, quoted,
    },
};
use std::net::IpAddr;

pub fn problems(inputs: &Review, choice: &Choice) -> Vec<Problem> {
    let ips = &choice.node_ips.value;
    let mut problems: Vec<_> = ips.iter().filter_map(|ip| unlisted(inputs, *ip)).collect();
    problems.extend(public(inputs, choice));
    problems.extend(no_address(inputs));
    if inputs.facts.kubelet.flags.has_external_provider() {
        problems.extend(if ips.is_empty() { unset(inputs) } else { ipv6_dropped(inputs, ips) });
        problems.extend(misread_pair(inputs, ips));
    }
    problems
}

/// Such as a variable that systemd has not expanded. What a shell works out is not known here.
fn no_address(inputs: &Review) -> Option<Problem> {
    let kubelet = &inputs.facts.kubelet;
    let text = kubelet.flags.node_ip.as_ref().filter(|it| parse_addresses(it).is_empty())?;
    let has_shell =
        kubelet.exec_start.value().is_some_and(|it| it.ends_with("sh") || it.ends_with("/env"));
    let place = kubelet.node_ip_set_in.as_deref().unwrap_or("kubelet's unit");
    let message = format!(
        "kubelet's own --node-ip {} is no address, and we add none beside it",
        quoted(text)
    );
    (!(has_shell && text.contains('$'))).then(|| {
        Problem::of(Code::OperatorValueStands, message)
            .hint(format!("correct or remove --node-ip in {place}"))
    })
}

fn unlisted(inputs: &Review, ip: IpAddr) -> Option<Problem> {
    let node = inputs.facts.node.value();
    let is_accepted =
        node.is_some_and(|node| !node.uninitialized && node.ips().any(|its| its == ip));
    if ip.is_unspecified() || is_accepted || !expects_controller(inputs) {
        return None;
    }
    let controller = format!("the {} cloud controller", inputs.state.cloud.label);
    match inputs.lookup().listing(ip) {
        Listing::OnlyIf(condition) => {
            let gravity = if node.is_some_and(|node| node.uninitialized) {
                Gravity::Warning
            } else {
                Gravity::Note
            };
            let code = if ip.is_ipv6() { Code::NodeIpv6 } else { Code::NodeIpUnlisted };
            let problem =
                Problem::new(gravity, code, format!("{controller} lists {ip} only if {condition}"));
            Some(problem.hint(format!("see that {condition}, or give another --node-ip")))
        }
        Listing::Never(listed) => {
            let gravity = if inputs.facts.kubelet.flags.has_external_provider() {
                Gravity::Unsound
            } else {
                Gravity::Note
            };
            Some(Problem::new(
                gravity,
                Code::NodeIpUnlisted,
                format!("{controller} lists only {listed}, and not {ip}"),
            ))
        }
        Listing::Listed | Listing::Unknown => None,
    }
}

/// Exoscale's controller reads the node IP only of an instance in a private network.
fn misread_pair(inputs: &Review, ips: &[IpAddr]) -> Option<Problem> {
    let is_accepted = inputs.facts.node.value().is_some_and(|node| !node.uninitialized);
    let cloud = inputs.state.cloud;
    let gravity =
        if ips.iter().copied().any(is_public_ipv4) { Gravity::Warning } else { Gravity::Unsound };
    let message = format!(
        "in a private network, the {} cloud controller cannot read a pair of node IPs",
        cloud.label
    );
    (cloud.controller.misreads_pair && ips.len() > 1 && !is_accepted)
        .then(|| Problem::new(gravity, Code::NodeIpUnlisted, message).hint("use --node-ip ipv4"))
}

/// `--node-ip ipv4` takes a private address where there is one, so a public one may come as a
/// surprise.
fn public(inputs: &Review, choice: &Choice) -> Option<Problem> {
    let is_our_pick =
        choice.record.node_ip_option.known()?.0.contains(&Selector::Main(Family::Ipv4));
    let server = inputs
        .lookup()
        .known_server()
        .filter(|_| is_our_pick && inputs.state.cloud.lists_addresses)?;
    let ip = choice
        .node_ips
        .value
        .iter()
        .find(|ip| is_public_ipv4(**ip))
        .filter(|_| !choice.node_ips.by_operator)?;
    let message = format!("metadata lists no private address, so the node IP is the public {ip}");
    server.addresses.is_empty().then(|| Problem::of(Code::NodeIpPublic, message))
}

/// The hint offers an address only together with what the controller must be told about it.
fn unset(inputs: &Review) -> Option<Problem> {
    let cloud = inputs.state.cloud;
    if cloud.controller.needs_node_ip && !inputs.facts.node.value().is_some_and(Node::has_ip) {
        let message = format!(
            "by default the {} cloud controller lists only the address of --node-ip, and there is none",
            cloud.label
        );
        return Some(
            Problem::new(Gravity::Warning, Code::NodeIpUnset, message).hint("use --node-ip ipv4"),
        );
    }
    if inputs.facts.node.value().is_some() {
        return None;
    }
    let message =
        "with no --node-ip, the Node has no address until the cloud controller gives it one";
    let problem = Problem::of(Code::NodeIpUnset, message);
    let lookup = inputs.lookup();
    let listed = lookup
        .known_server()
        .filter(|_| lookup.cloud.lists_addresses)
        .unwrap_or_default()
        .addresses;
    let routed = inputs
        .facts
        .interfaces
        .value()
        .into_iter()
        .flat_map(|interfaces| &interfaces.default_route);
    let Some(ip) = listed.iter().chain(routed).next() else { return Some(problem) };
    let option = Selector::Main(Family::of(*ip));
    Some(match lookup.listing(*ip) {
        Listing::Listed => problem.hint(format!("use --node-ip {option}")),
        Listing::OnlyIf(condition) => {
            problem.hint(format!("if {condition}, use --node-ip {option}"))
        }
        Listing::Never(_) | Listing::Unknown => problem,
    })
}

fn ipv6_dropped(inputs: &Review, ips: &[IpAddr]) -> Option<Problem> {
    let ipv6 = inputs.facts.interfaces.value()?.default_route.iter().find(|ip| ip.is_ipv6())?;
    let message = format!("with only an IPv4 --node-ip, the Node loses its IPv6 address {ipv6}");
    let is_dropped = inputs.state.cloud.controller.drops_ipv6 && ips.iter().all(IpAddr::is_ipv4);
    is_dropped.then(|| Problem::of(Code::NodeIpv6Dropped, message))
}

/// What is wrong with kubelet's own `--node-ip`.
pub fn kubelets_own(inputs: &Review, choice: &Choice) -> Result<Vec<Problem>, Need> {
    let Some(text) = &inputs.facts.kubelet.flags.node_ip else { return Ok(Vec::new()) };
    let (ips, option) =
        (&choice.node_ips.value, choice.record.node_ip_option.known().cloned().unwrap_or_default());
    let facts = inputs.facts;
    let place = facts
        .kubelet
        .node_ip_set_in
        .as_ref()
        .map_or(String::new(), |place| format!("; it comes from {place}"));
    let mut problems = Vec::new();
    let is_met = |selector: &Selector| match selector {
        Selector::Address(ip) => ips.contains(ip),
        Selector::Subnet(subnet) => ips.iter().any(|ip| subnet.contains(ip)),
        Selector::Main(_) | Selector::Interface(_) => true,
    };
    if !option.groups().iter().all(|group| group.iter().copied().any(is_met)) {
        let message = format!("kubelet's own --node-ip {text} stands, not {option}{place}");
        problems.push(Problem::of(Code::OperatorValueStands, message));
    }
    for ip in absent(facts, ips)? {
        problems.push(Problem::new(
            Gravity::Unsound,
            Code::NodeIpMissing,
            format!("kubelet's own --node-ip {ip} is on no interface{place}"),
        ));
    }
    if let Some(range) = uncovered_range(inputs, ips) {
        let family = Family::of(range.addr());
        let message = format!(
            "cluster-cidr has {range}, and node-ip has no {family} address: the two must share the same IP version{place}"
        );
        problems.push(
            Problem::new(Gravity::Unsound, Code::NodeIpMissing, message)
                .hint(format!("add an {family} address to that node-ip")),
        );
    }
    Ok(problems)
}

#[cfg(test)]
mod tests {
    use crate::{
        model::Code,
        testing::table::{each, levels, run},
    };

    #[test]
    fn an_address_that_the_controller_never_lists_is_an_error_under_an_external_provider() {
        let other = "digitalocean eth1=10.1.0.5 node-ip=10.1.0.5";
        levels(
            Code::NodeIpUnlisted,
            &[
                (&format!("{other} external"), "error"),
                (other, "note"),
                (&format!("{other} certificate=vm"), "none"),
                ("digitalocean external node-ip=10.0.0.5", "none"),
                ("digitalocean external node-ip=0.0.0.0", "none"),
            ],
        );
    }

    #[test]
    fn an_address_that_an_initialised_node_has_is_listed() {
        let node = "digitalocean external certificate=vm eth1=10.1.0.5 node-ip=10.1.0.5 node";
        levels(
            Code::NodeIpUnlisted,
            &[
                (&format!("{node} node.ips=10.1.0.5"), "none"),
                (&format!("{node} node.ips=10.1.0.5 node.tainted"), "error"),
                (node, "error"),
            ],
        );
    }

    #[test]
    fn an_address_that_needs_a_setting_is_a_warning_while_the_node_is_tainted() {
        let node = "hetzner external certificate=vm node-ip=10.0.0.5";
        levels(
            Code::NodeIpUnlisted,
            &[(node, "note"), (&format!("{node} node node.tainted"), "warning")],
        );
        levels(Code::NodeIpv6, &[("hetzner external node-ip=fd00::5", "note")]);
    }

    #[test]
    fn a_pair_that_the_controller_misreads_is_an_error_in_a_private_network() {
        let pair = "exoscale external node-ip=10.0.0.5,fd00::5";
        levels(
            Code::NodeIpUnlisted,
            &[
                (pair, "error"),
                (&format!("{pair} node node.tainted"), "error"),
                (&format!("{pair} node"), "none"),
                ("exoscale external node-ip=192.0.2.5,fd00::5", "warning"),
                ("exoscale external node-ip=10.0.0.5", "none"),
                ("gce external node-ip=10.0.0.5,fd00::5", "none"),
            ],
        );
    }

    #[test]
    fn a_public_address_is_a_note_only_if_we_fell_back_on_it() {
        levels(
            Code::NodeIpPublic,
            &[
                ("hetzner listed= ips=192.0.2.5 | apply --node-ip=ipv4", "note"),
                ("hetzner listed= ips=192.0.2.5 | apply --node-ip=192.0.2.0/24", "none"),
                ("hetzner listed= ips=192.0.2.5 node-ip=192.0.2.5 | apply --node-ip=ipv4", "none"),
                ("hetzner listed= | apply --node-ip=ipv4", "none"),
            ],
        );
    }

    #[test]
    fn no_node_ip_matters_only_while_the_node_may_have_no_address() {
        levels(
            Code::NodeIpUnset,
            &[
                ("gce external", "note"),
                ("gce external node", "none"),
                ("gce", "none"),
                ("proxmox external", "warning"),
                ("proxmox external node", "none"),
            ],
        );
    }

    #[test]
    fn the_hint_offers_a_node_ip_with_what_the_controller_needs_for_it() {
        each(
            |case| run(case).finding(Code::NodeIpUnset).remedy,
            &[
                ("gce external", "use --node-ip ipv4"),
                (
                    "hetzner external",
                    "if HCLOUD_NETWORK names that private network, use --node-ip ipv4",
                ),
            ],
        );
    }

    #[test]
    fn a_lone_ipv4_address_costs_the_ipv6_one_where_the_controller_drops_that() {
        levels(
            Code::NodeIpv6Dropped,
            &[
                ("gce external ips=10.0.0.5,fd00::5 node-ip=10.0.0.5", "note"),
                ("gce external ips=10.0.0.5,fd00::5 node-ip=10.0.0.5,fd00::5", "none"),
                ("hetzner external ips=10.0.0.5,fd00::5 node-ip=10.0.0.5", "none"),
            ],
        );
    }
}
