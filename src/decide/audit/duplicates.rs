//! What two Nodes must not share.

use super::node::is_unmanaged;
use crate::{
    cloud,
    model::{
        code::Code,
        finding::{Gravity, Problem},
        node::Node,
    },
};
use std::collections::{BTreeMap, BTreeSet};

struct Identifier {
    what: &'static str,
    of: fn(&Node) -> BTreeSet<String>,
    code: Code,
    gravity: Gravity,
}

const IDENTIFIERS: [Identifier; 3] = [
    Identifier { what: "instance", of: instance, code: Code::DuplicateProviderId, gravity: Gravity::Unsound },
    // Cheap boards share one UUID, so this alone proves nothing.
    Identifier {
        what: "machine UUID",
        of: |node| node.system_uuid.iter().map(|uuid| uuid.to_ascii_lowercase()).collect(),
        code: Code::DuplicateMachine,
        gravity: Gravity::Warning,
    },
    Identifier {
        what: "address",
        of: |node| node.internal_ips().map(|ip| ip.to_string()).collect(),
        code: Code::DuplicateAddress,
        gravity: Gravity::Unsound,
    },
];

/// For each Node, what it shares with another.
pub fn find(nodes: &[Node]) -> Vec<Vec<Problem>> {
    let mut problems = vec![Vec::new(); nodes.len()];
    for Identifier { what, of, code, gravity } in IDENTIFIERS {
        let mut holders: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (index, node) in nodes.iter().enumerate().filter(|(_, node)| !is_unmanaged(node)) {
            of(node).into_iter().for_each(|value| holders.entry(value).or_default().push(index));
        }
        for (value, group) in &holders {
            let more = if group.len() > 2 { format!(" and {} more", group.len() - 2) } else { String::new() };
            for index in group {
                let Some(other) = group.iter().find(|other| *other != index) else { continue };
                let message = format!("it shares the {what} {value} with {}{more}", nodes[*other].name);
                problems[*index].push(Problem::new(gravity, code, message));
            }
        }
    }
    problems
}

/// Two spellings of one instance give one value. The same number on two clouds does not.
fn instance(node: &Node) -> BTreeSet<String> {
    let on_its_cloud = |id: &str| {
        let owner = cloud::owner_of(id)?;
        Some(format!("{} on {}", (owner.controller.instance_in)(id)?, owner.label))
    };
    node.provider_id.iter().map(|id| on_its_cloud(id).unwrap_or_else(|| id.clone())).collect()
}
