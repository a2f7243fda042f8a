//! Silent Nodes whose machine now reports under another name.

use crate::{
    audit::cluster::is_unmanaged,
    cloud,
    model::{Code, Node, Problem, differ, shell_words},
};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Boards share UUIDs, images share machine IDs, and addresses are reused. So no one mark is proof.
const MARKS_NEEDED: usize = 2;

type Mark = (&'static str, String);

fn marks(node: &Node) -> Vec<Mark> {
    let all = [
        ("UUID", node.firmware_uuid().map(|uuid| uuid.to_ascii_lowercase())),
        ("machine ID", node.machine_id.clone()),
        ("boot ID", node.boot_id.clone()),
        ("instance", instance(node).pop_first()),
        ("address", node.internal_ips().next().map(|ip| ip.to_string())),
    ];
    all.into_iter().filter_map(|(kind, value)| Some((kind, value?))).collect()
}

/// Containers on one host share its UUID, and instances of one image their machine ID.
fn is_vetoed(silent: &Node, live: &Node) -> bool {
    differ(silent.firmware_uuid(), live.firmware_uuid())
        || differ(silent.machine_id.as_ref(), live.machine_id.as_ref())
        || differ(instance(silent).first(), instance(live).first())
}

/// For each Node, the finding if it is a ghost.
pub fn find(nodes: &[Node]) -> Vec<Option<Problem>> {
    let is_silent = |node: &Node| node.is_silent() && !is_unmanaged(node);
    let mut holders: HashMap<Mark, Vec<usize>> = nodes
        .iter()
        .filter(|it| is_silent(it))
        .flat_map(marks)
        .map(|mark| (mark, Vec::new()))
        .collect();
    for (index, node) in nodes.iter().enumerate().filter(|(_, node)| node.is_reporting()) {
        for mark in marks(node) {
            if let Some(holders) = holders.get_mut(&mark) {
                holders.push(index);
            }
        }
    }
    let ghost = |node: &Node| {
        let mut shared: BTreeMap<usize, Vec<&str>> = BTreeMap::new();
        for mark in marks(node) {
            // A mark that several running machines have tells none of them apart.
            if let Some([index]) = holders.get(&mark).map(Vec::as_slice) {
                shared.entry(*index).or_default().push(mark.0);
            }
        }
        let (live, kinds) = shared
            .into_iter()
            .map(|(index, kinds)| (&nodes[index], kinds))
            .find(|(live, kinds)| kinds.len() >= MARKS_NEEDED && !is_vetoed(node, live))?;
        Some(problem(node, live, &kinds))
    };
    nodes.iter().map(|node| if is_silent(node) { ghost(node) } else { None }).collect()
}

fn problem(ghost: &Node, live: &Node, kinds: &[&str]) -> Problem {
    let message = format!(
        "it is silent, and its machine now runs as {} (same {})",
        live.name,
        kinds.join(", ")
    );
    let problem = Problem::of(Code::GhostNode, message);
    if ghost.is_etcd_server() || live.is_etcd_server() {
        return problem.with_etcd();
    }
    problem.hint(format!(
        "run `kubectl delete node {}`. That loses its labels and taints, and the pods on it; a local volume stays bound to the old name",
        shell_words([ghost.name.as_str()])
    ))
}

/// Two spellings of one instance give one value. The same number on two clouds does not.
pub fn instance(node: &Node) -> BTreeSet<String> {
    let on_its_cloud = |id: &str| {
        let owner = cloud::owner_of(id)?;
        Some(format!("{} on {}", (owner.controller.instance_in)(id)?, owner.label))
    };
    node.provider_id.iter().map(|id| on_its_cloud(id).unwrap_or_else(|| id.clone())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node(ready: &str, uuid: &str, machine_id: &str) -> Node {
        let text = |value: &str| Some(value.to_owned());
        Node {
            ready: text(ready),
            system_uuid: text(uuid),
            machine_id: text(machine_id),
            ..Node::default()
        }
    }

    fn is_ghost(others: &[Node]) -> bool {
        let nodes: Vec<_> =
            [node("Unknown", "u", "m")].into_iter().chain(others.iter().cloned()).collect();
        find(&nodes)[0].is_some()
    }

    #[test]
    fn two_marks_make_a_ghost_and_one_does_not() {
        assert!(is_ghost(&[node("True", "U", "m")]));
        assert!(!is_ghost(&[node("True", "u", "another")]));
    }

    #[test]
    fn marks_that_several_running_machines_share_count_for_nothing() {
        assert!(!is_ghost(&[node("True", "u", "m"), node("True", "u", "m")]));
    }

    #[test]
    fn a_node_that_reports_is_no_ghost() {
        assert!(find(&[node("True", "u", "m")])[0].is_none());
    }

    #[test]
    fn a_machine_that_is_silent_under_both_names_has_no_ghost() {
        assert!(!is_ghost(&[node("Unknown", "u", "m")]));
    }

    #[test]
    fn a_copy_with_another_uuid_is_another_machine() {
        let copied = |node: Node| Node { provider_id: Some("metal://a".into()), ..node };
        assert!(
            find(&[node("Unknown", "u", "m"), node("True", "v", "m")].map(copied))[0].is_none()
        );
    }

    #[test]
    fn another_instance_id_or_machine_id_vetoes_a_ghost() {
        let on =
            |id: &str, node: Node| Node { provider_id: Some(format!("aws:///z/{id}")), ..node };
        assert!(
            find(&[on("i-1", node("Unknown", "u", "m")), on("i-2", node("True", "u", "m"))])[0]
                .is_none()
        );
        let in_container = |node: Node| Node { boot_id: Some("the host's".into()), ..node };
        assert!(
            find(&[node("Unknown", "u", "m"), node("True", "u", "n")].map(in_container))[0]
                .is_none()
        );
    }
}
