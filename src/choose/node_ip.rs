//! The node IP, which must be on an interface at every start.

use super::{inputs::Inputs, notes::Notes, selector::address, state::Disk};
use crate::{
    installer::rancher::our_file::delivered,
    model::{
        Code, Facts, Family, Gravity, Need, NodeIpOption, Problem, Selector, Setting, Step, asked,
        parse_addresses, settle,
    },
};
use ipnet::IpNet;
use std::net::IpAddr;

pub struct NodeIps {
    pub option: NodeIpOption,
    pub delivered: Setting<Vec<IpAddr>>,
    /// For the record, which keeps an address while its interface is down.
    pub remembered: Vec<IpAddr>,
}

/// Who decides the node IP. The first that fits wins.
enum Decider<'a> {
    /// Kubelet's own `--node-ip`, with this value.
    KubeletsFlag(&'a str),
    /// The record has an option that only a later release can read, so its result stands.
    LaterRelease,
    /// This setting of the installer's picks an address without naming it.
    InstallersSetting(&'a str),
    /// An etcd member is bound to its address, which its configuration may tell.
    EtcdMember(Option<IpAddr>),
    OurOption,
}

pub fn choose(inputs: &Inputs, notes: &mut Notes) -> Step<NodeIps> {
    let before = before(inputs)?;
    let option =
        inputs.layered(|layer| &layer.node_ip, before.option.as_ref(), NodeIpOption::is_literal);
    let decider = decider(inputs, &before)?;
    let found = match decider {
        Decider::KubeletsFlag(text) => {
            Selection { up: parse_addresses(text), ..Selection::default() }
        }
        Decider::LaterRelease => Selection::of(before.ips),
        Decider::InstallersSetting(setting) => {
            let message =
                format!("{setting} picks the node IP, and --node-ip {option} is not applied");
            let problem =
                (!option.0.is_empty()).then(|| Problem::of(Code::OperatorValueStands, message));
            Selection { problems: Vec::from_iter(problem), ..Selection::default() }
        }
        Decider::EtcdMember(address) => beside_etcd(inputs, address, &option, &before)?,
        Decider::OurOption => {
            let found = find(inputs, &option, &before)?;
            // A member's address may only be late, and nothing but the record knows it.
            let is_members = inputs.rancher.has_etcd
                && inputs.state.has_joined()
                && before.option.as_ref() == Some(&option)
                && !before.ips.is_empty();
            if is_members { Selection { remembered: before.ips.clone(), ..found } } else { found }
        }
    };
    notes.raise(found.problems)?;
    let by_operator = matches!(decider, Decider::KubeletsFlag(_) | Decider::InstallersSetting(_));
    Ok(NodeIps {
        option,
        delivered: Setting { value: found.up, by_operator },
        remembered: found.remembered,
    })
}

fn decider<'a>(inputs: &'a Inputs, before: &Before) -> Result<Decider<'a>, Need> {
    if let Some(text) = &inputs.facts.kubelet.flags.node_ip {
        return Ok(Decider::KubeletsFlag(text));
    }
    if inputs.state.own_record().is_some()
        && before.option.is_none()
        && inputs.options.all.node_ip.is_none()
    {
        return Ok(Decider::LaterRelease);
    }
    let is_member = inputs.rancher.has_etcd && inputs.state.has_joined();
    // K3s writes the address of each start into etcd's configuration, also of one that has failed
    // for want of ours. So an address that we have given it counts for more.
    let written = inputs.rancher.etcd_address;
    let is_ours = written.is_some_and(|ip| before.ips.contains(&ip));
    let address = before.ips.first().copied().filter(|_| !is_ours).or(written);
    // Once the address that we gave it is gone, the installer's own recovery needs one that is
    // here.
    let given = address.filter(|_| !before.ips.is_empty());
    let is_bound = is_member && absent(inputs.facts, given.as_slice())?.is_empty();
    Ok(match &inputs.rancher.address_chosen_by {
        Some(setting) if !is_bound || before.ips.is_empty() => Decider::InstallersSetting(setting),
        _ if is_bound => Decider::EtcdMember(address),
        _ => Decider::OurOption,
    })
}

/// A joined server gets no address but its etcd member's.
fn beside_etcd(
    inputs: &Inputs,
    address: Option<IpAddr>,
    option: &NodeIpOption,
    before: &Before,
) -> Result<Selection, Need> {
    let is_new_option = before.option.as_ref() != Some(option);
    let is_as_before = !before.ips.is_empty() && address.is_none_or(|ip| before.ips.contains(&ip));
    if is_as_before && !is_new_option {
        return Ok(Selection::of(before.ips.clone()));
    }
    if let Some(address) = address {
        let found = find(inputs, option, before)?;
        let by_route =
            inputs.facts.interfaces.value().is_some_and(|it| it.default_route.contains(&address));
        if found.problems.is_empty()
            && (found.up.contains(&address) || (option.0.is_empty() && by_route))
        {
            return Ok(found);
        }
    }
    let kept = if is_as_before || before.ips.is_empty() {
        before.ips.clone()
    } else {
        Vec::from_iter(address)
    };
    let label = inputs.installer.label;
    let message = format!(
        "--node-ip {option} is not applied, because this {label} server has an etcd member at another address"
    );
    let problem = Problem::new(
        if is_new_option { Gravity::Warning } else { Gravity::Note },
        Code::NodeIpKept,
        message,
    );
    let is_silent = option.0.is_empty() && kept.is_empty();
    Ok(Selection {
        problems: Vec::from_iter((!is_silent).then_some(problem)),
        ..Selection::of(kept)
    })
}

/// The option of the last start, and the addresses that it gave.
#[derive(Default)]
struct Before {
    option: Option<NodeIpOption>,
    ips: Vec<IpAddr>,
}

fn before(inputs: &Inputs) -> Result<Before, Need> {
    if let Some(record) = inputs.state.own_record() {
        let mut ips = record.node_ips.clone();
        if matches!(inputs.state.disk, Disk::Restored(_)) {
            let left_behind = absent(inputs.facts, &ips)?;
            ips.retain(|ip| !left_behind.contains(ip));
        }
        return Ok(Before { option: record.node_ip_option.known().cloned(), ips });
    }
    // The record is lost, but our file among the installer's configuration still shows what the
    // node has.
    let ips = parse_addresses(&delivered(inputs.rancher, "node-ip").unwrap_or_default());
    let is_a_members = inputs.rancher.has_etcd;
    if ips.is_empty() || inputs.state.is_clone() || !inputs.state.has_joined() {
        return Ok(Before::default());
    }
    if !is_a_members && !absent(inputs.facts, &ips)?.is_empty() {
        return Ok(Before::default());
    }
    let as_literal = NodeIpOption(ips.iter().copied().map(Selector::Address).collect());
    let stored =
        inputs.options.all.node_ip.clone().filter(|_| inputs.options.given.node_ip.is_none());
    Ok(Before { option: Some(stored.unwrap_or(as_literal)), ips })
}

/// What an option gives on this machine today.
#[derive(Default)]
struct Selection {
    up: Vec<IpAddr>,
    /// Those, and the earlier ones that are missing for now.
    remembered: Vec<IpAddr>,
    problems: Vec<Problem>,
}

impl Selection {
    fn of(ips: Vec<IpAddr>) -> Self {
        Self { up: ips.clone(), remembered: ips, problems: Vec::new() }
    }
}

fn find(inputs: &Inputs, option: &NodeIpOption, before: &Before) -> Result<Selection, Need> {
    let groups = option.groups();
    let is_named = |family| groups.iter().any(|group| group[0].family() == Some(family));
    // An address that another kind of selector found says nothing about this one.
    let may_stay =
        |ip: &IpAddr| before.option.as_ref().is_some_and(|old| is_same_way(old, option, *ip));
    let mut found = Selection::default();
    for group in &groups {
        // An interface gives the family that no other selector names.
        let is_its = |ip: &IpAddr| {
            group[0].family().map_or(!is_named(Family::of(*ip)), |family| family == Family::of(*ip))
        };
        let kept = before.ips.iter().copied().filter(may_stay).find(is_its);
        match settle(address(inputs, group, kept))? {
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
    if let Some(range) = uncovered_range(inputs, &found.up) {
        let label = inputs.installer.label;
        let family = Family::of(range.addr());
        let message = format!(
            "--node-ip {option} is not applied: cluster-cidr has {range}, so {label} would exit without an {family} address"
        );
        let hint = format!(
            "give --node-ip an address of each family in cluster-cidr, or leave it to {label} with --node-ip none"
        );
        found.problems.push(Problem::of(Code::OperatorValueStands, message).hint(hint));
        found.up.clear();
    }
    Ok(found)
}

/// A range of pod addresses whose family these node IPs lack.
pub fn uncovered_range(inputs: &Inputs, ips: &[IpAddr]) -> Option<IpNet> {
    let is_covered = |range: &IpNet| ips.iter().any(|ip| ip.is_ipv4() == range.addr().is_ipv4());
    inputs.rancher.pod_ranges().find(|range| !ips.is_empty() && !is_covered(range))
}

/// Whether both options find this address's family by the same selectors.
fn is_same_way(old: &NodeIpOption, new: &NodeIpOption, ip: IpAddr) -> bool {
    let fits =
        |selector: &&Selector| selector.family().is_none_or(|family| family == Family::of(ip));
    old.0.iter().filter(fits).eq(new.0.iter().filter(fits))
}

/// Those that are on no interface, leaving out `0.0.0.0` and `::`, which only state a preferred
/// family.
pub fn absent(facts: &Facts, ips: &[IpAddr]) -> Result<Vec<IpAddr>, Need> {
    let Some(interfaces) = asked(&facts.interfaces, Need::Interfaces)?.value() else {
        return Ok(Vec::new());
    };
    Ok(ips
        .iter()
        .copied()
        .filter(|ip| !ip.is_unspecified() && !interfaces.addresses.contains(ip))
        .collect())
}

#[cfg(test)]
mod tests {
    use crate::{
        model::{Choice, Code, join},
        testing::table::{choices, levels},
    };

    #[test]
    fn an_address_stays_while_it_is_up_and_the_option_is_the_same() {
        choices(
            Choice::node_ip_text,
            &[
                ("--node-ip=ipv4 applied ips=10.0.0.6,10.0.0.5 | pre-start", "10.0.0.5"),
                ("--node-ip=ipv4 applied ips=10.0.0.6 | pre-start", "10.0.0.6"),
                (
                    "--node-ip=ipv4 applied ips=10.0.0.6,10.0.0.5 | apply --node-ip=10.0.0.0/8",
                    "10.0.0.6",
                ),
                (
                    "--node-ip=ipv4 applied ips=10.0.0.6,10.0.0.5,fd00::5 | apply --node-ip=dual",
                    "10.0.0.5,fd00::5",
                ),
            ],
        );
    }

    #[test]
    fn an_interface_gives_the_family_that_no_other_selector_names() {
        let moved =
            "eth1=fd00::7 --node-ip=ipv4,interface:eth1 applied ips=10.0.0.5 eth1=fd00::8,fd00::7";
        choices(
            Choice::node_ip_text,
            &[
                (&format!("{moved} | pre-start"), "10.0.0.5,fd00::7"),
                ("eth1=10.1.0.7 | apply --node-ip=ipv4,interface:eth1", "10.0.0.5"),
            ],
        );
    }

    #[test]
    fn a_joined_node_starts_without_a_missing_address_and_remembers_it() {
        let case = "--node-ip=10.0.0.0/24 protected ips=10.1.0.5 | pre-start";
        choices(Choice::node_ip_text, &[(case, "")]);
        choices(|choice| join(&choice.record.node_ips, ","), &[(case, "10.0.0.5")]);
    }

    #[test]
    fn kubelets_own_address_beats_the_option_with_a_warning_where_they_differ() {
        choices(Choice::node_ip_text, &[("node-ip=10.1.0.5 | apply --node-ip=ipv4", "10.1.0.5")]);
        levels(
            Code::OperatorValueStands,
            &[
                ("node-ip=10.0.0.5 | apply --node-ip=10.1.0.0/16", "warning"),
                ("node-ip=10.0.0.5 | apply --node-ip=10.0.0.0/16", "none"),
                ("node-ip=10.0.0.5 | apply --node-ip=ipv4", "none"),
            ],
        );
    }

    #[test]
    fn kubelets_own_address_must_be_here_unless_it_only_names_a_family() {
        levels(
            Code::NodeIpMissing,
            &[("node-ip=10.9.9.9", "error"), ("node-ip=10.0.0.5", "none"), ("node-ip=::", "none")],
        );
    }

    #[test]
    fn an_installers_setting_that_picks_the_address_beats_the_option() {
        choices(Choice::node_ip_text, &[("k3s flannel-iface | apply --node-ip=ipv4", "")]);
        levels(
            Code::OperatorValueStands,
            &[
                ("k3s flannel-iface | apply --node-ip=ipv4", "warning"),
                ("k3s flannel-iface | apply", "none"),
            ],
        );
    }

    #[test]
    fn k3s_gets_an_address_for_each_family_of_its_pods_or_none() {
        let dual = "k3s ips=10.0.0.5,fd00::5 cluster-cidr=10.42.0.0/16,fd42::/56";
        choices(
            Choice::node_ip_text,
            &[
                (&format!("{dual} | apply --node-ip=dual"), "10.0.0.5,fd00::5"),
                (&format!("{dual} | apply --node-ip=ipv4"), ""),
            ],
        );
        levels(Code::OperatorValueStands, &[(dual, "none")]);
        levels(Code::NodeIpMissing, &[(&format!("{dual} node-ip=10.0.0.5"), "error")]);
    }

    const SERVER: &str = "k3s eth1=10.1.0.5 certificate=host";

    #[test]
    fn a_joined_server_gets_no_address_but_its_etcd_members() {
        choices(
            Choice::node_ip_text,
            &[
                (&format!("{SERVER} etcd=10.0.0.5 | apply --node-ip=interface:eth1"), ""),
                (&format!("{SERVER} etcd=10.1.0.5 | apply --node-ip=interface:eth1"), "10.1.0.5"),
                (&format!("{SERVER} etcd | apply --node-ip=interface:eth1"), ""),
                ("k3s eth1=10.1.0.5 etcd=10.0.0.5 | apply --node-ip=interface:eth1", "10.1.0.5"),
            ],
        );
    }

    #[test]
    fn a_server_keeps_the_address_that_we_gave_its_member_until_that_is_gone() {
        let given = format!("{SERVER} --node-ip=interface:eth1 applied");
        choices(
            Choice::node_ip_text,
            &[
                (&format!("{given} etcd=10.1.0.5 | apply --node-ip=ipv4"), "10.1.0.5"),
                (&format!("{given} etcd=10.1.0.5 | apply --node-ip=none"), "10.1.0.5"),
                (&format!("{given} etcd=10.1.0.5 flannel-iface | pre-start"), "10.1.0.5"),
                (&format!("{given} etcd=10.0.0.5 | pre-start"), "10.1.0.5"),
                (
                    &format!(
                        "{given} etcd=10.1.0.5 ips=10.0.0.5 started etcd=10.0.0.5 eth1=10.1.0.5 | pre-start"
                    ),
                    "10.1.0.5",
                ),
                (
                    &format!("{given} etcd=10.1.0.5 ips=10.0.0.5 eth1=10.1.0.6 | pre-start"),
                    "10.1.0.6",
                ),
                (
                    &format!(
                        "{SERVER} --node-ip=ipv4 applied etcd=10.0.0.5 | apply --node-ip=none"
                    ),
                    "",
                ),
            ],
        );
    }

    #[test]
    fn an_option_that_etcd_overrules_is_a_warning_once_and_then_a_note() {
        let server = format!("{SERVER} etcd=10.0.0.5");
        levels(
            Code::NodeIpKept,
            &[
                (&format!("{server} | apply --node-ip=interface:eth1"), "warning"),
                (&format!("{server} --node-ip=interface:eth1 applied | pre-start"), "note"),
                (&format!("{SERVER} etcd=10.1.0.5 | apply"), "none"),
                (&format!("{SERVER} --node-ip=ipv4 applied etcd | pre-start"), "none"),
            ],
        );
    }

    #[test]
    fn without_a_record_a_joined_node_keeps_the_address_in_our_file_for_k3s() {
        choices(
            Choice::node_ip_text,
            &[
                (&format!("{SERVER} our-file=host,10.1.0.5 | pre-start"), "10.1.0.5"),
                (&format!("{SERVER} our-file=host,10.9.9.9 | apply"), ""),
                ("k3s eth1=10.1.0.5 our-file=host,10.1.0.5 | pre-start", ""),
                ("k3s applied cloned certificate=own our-file=host,10.0.0.5 | pre-start", ""),
            ],
        );
    }
}
