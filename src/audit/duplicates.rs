//! What two Nodes must not share.

use super::ghosts;
use crate::{
    audit::{cluster::is_unmanaged, ghosts::instance},
    diagnose::node::weighed,
    model::{Code, Gravity, Node, Problem},
};
use std::collections::{BTreeMap, BTreeSet};

/// For each Node, what it shares with another. A ghost is its machine's own past, so it is no
/// duplicate of anything.
pub fn find(nodes: &[Node], has_controller: bool) -> Vec<Vec<Problem>> {
    let mut problems: Vec<_> = ghosts::find(nodes).into_iter().map(Vec::from_iter).collect();
    let counts =
        |(index, node): &(usize, &Node)| problems[*index].is_empty() && !is_unmanaged(node);
    let members: &Vec<_> = &nodes.iter().enumerate().filter(counts).collect();
    for (index, _, message) in sharing(members, "instance", instance) {
        problems[index]
            .push(weighed(Problem::of(Code::DuplicateProviderId, message), has_controller));
    }
    let uuid =
        |node: &Node| node.firmware_uuid().iter().map(|uuid| uuid.to_ascii_lowercase()).collect();
    for (index, _, message) in sharing(members, "machine UUID", uuid) {
        problems[index].push(Problem::of(Code::DuplicateMachine, message));
    }
    for (index, _, message) in
        sharing(members, "machine ID", |node| node.machine_id.iter().cloned().collect())
    {
        problems[index].push(Problem::of(Code::DuplicateMachineId, message));
    }
    let addresses = |node: &Node| node.internal_ips().map(|ip| ip.to_string()).collect();
    for (index, other, message) in sharing(members, "address", addresses) {
        let excuse = match other.is_silent() {
            true => Some(", which is silent"),
            false => are_behind_different_nats(&nodes[index], other)
                .then_some(", which has another external address"),
        };
        let gravity = if excuse.is_some() { Gravity::Warning } else { Gravity::Unsound };
        problems[index].push(Problem::new(
            gravity,
            Code::DuplicateAddress,
            message + excuse.unwrap_or(""),
        ));
    }
    problems
}

/// Each Node that shares a value, another that has it, and the message that says so.
fn sharing<'a>(
    members: &[(usize, &'a Node)],
    what: &str,
    values: impl Fn(&Node) -> BTreeSet<String>,
) -> Vec<(usize, &'a Node, String)> {
    let mut holders: BTreeMap<String, Vec<(usize, &Node)>> = BTreeMap::new();
    for member in members {
        for value in values(member.1) {
            holders.entry(value).or_default().push(*member);
        }
    }
    let mut shared = Vec::new();
    for (value, group) in &holders {
        let more =
            if group.len() > 2 { format!(" and {} more", group.len() - 2) } else { String::new() };
        for &(index, _) in group {
            let Some(&(_, other)) = group.iter().find(|(other, _)| *other != index) else {
                continue;
            };
            let message = format!("it shares the {what} {value} with {}{more}", other.name);
            shared.push((index, other, message));
        }
    }
    shared
}

fn are_behind_different_nats(one: &Node, other: &Node) -> bool {
    let [ones, others] = [one, other].map(|node| BTreeSet::from_iter(node.external_ips()));
    !ones.is_empty() && !others.is_empty() && ones.is_disjoint(&others)
}

#[cfg(test)]
mod tests {
    use crate::testing::{
        audits::{audit_of, first_findings},
        table::each,
    };

    #[test]
    fn two_spellings_of_one_instance_are_a_duplicate_and_one_number_on_two_clouds_is_not() {
        each(
            first_findings,
            &[
                (
                    "a id=aws:///z/i-1 tainted; b ips=10.0.0.6 id=aws:///y/i-1",
                    "error duplicate-provider-id, error node-uninitialized",
                ),
                (
                    "a id=aws:///z/i-1; b ips=10.0.0.6 id=aws:///y/i-1",
                    "warning duplicate-provider-id",
                ),
                ("a id=linode://1; b ips=10.0.0.6 id=hcloud://1", ""),
                ("a id=metal://a; b ips=10.0.0.6 id=metal://b", ""),
            ],
        );
    }

    #[test]
    fn a_shared_uuid_or_machine_id_is_a_warning() {
        each(
            first_findings,
            &[
                ("a uuid=U; b ips=10.0.0.6 uuid=u", "warning duplicate-machine"),
                ("a machine-id=m; b ips=10.0.0.6 machine-id=m", "warning duplicate-machine-id"),
            ],
        );
    }

    #[test]
    fn a_shared_address_is_only_a_warning_behind_different_nats() {
        each(
            first_findings,
            &[
                ("a; b", "error duplicate-address"),
                ("a external-ips=192.0.2.1; b external-ips=192.0.2.2", "warning duplicate-address"),
                ("a external-ips=192.0.2.1; b external-ips=192.0.2.1", "error duplicate-address"),
                ("a external-ips=192.0.2.1; b", "error duplicate-address"),
                ("a; b external-ips=192.0.2.2", "error duplicate-address"),
                ("a; b eks.amazonaws.com/compute-type=fargate", ""),
            ],
        );
    }

    #[test]
    fn the_message_names_one_other_node_and_counts_the_rest() {
        let message = |nodes: &str| {
            let message = audit_of(nodes, &[]).nodes[0].findings[0].message.clone();
            message.replace("it shares the address 10.0.0.5 ", "")
        };
        each(message, &[("a; b", "with b"), ("a; b; c; d; e", "with b and 3 more")]);
    }
}
