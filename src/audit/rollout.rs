//! How far the chart has come, and what holds it.

use crate::model::{
    AuditedNode, Code, Installation, Level, Mode, Problem, Rollout, Tag, shell_words,
};
use std::collections::HashSet;

/// Why the chart is installed, and no Node has a report.
pub fn failure(nodes: &[AuditedNode], installation: &Installation) -> Option<Problem> {
    let Installation { daemon_set, stuck } = installation;
    if daemon_set.mode == Some(Mode::Remove) || nodes.iter().any(|node| node.has_report) {
        return None;
    }
    let cause = match stuck.first() {
        Some((_, reason)) => format!("its pods cannot start, with {}", first_part(reason)),
        None if daemon_set.uncreated > 0 => {
            "its pods are not created, as where Pod Security forbids privileged ones".into()
        }
        None => return None,
    };
    let selection =
        shell_words(["-n", &daemon_set.namespace, "-l", "app.kubernetes.io/name=kube-nodename"]);
    let problem = Problem::of(Code::NoPod, format!("the chart is installed, but {cause}"));
    Some(problem.hint(format!("read the events in `kubectl describe daemonset,pod {selection}`")))
}

fn first_part(reason: &str) -> &str {
    reason.split(':').next().unwrap_or_default()
}

pub fn rollout(
    nodes: &[AuditedNode],
    silent: &HashSet<&str>,
    installation: Option<&Installation>,
) -> Rollout {
    let mut rollout = Rollout::default();
    let set = installation.map(|it| &it.daemon_set);
    rollout.updated = set.map(|set| set.updated);
    rollout.wanted = set.map(|set| set.wanted);
    for node in nodes {
        if silent.contains(node.name.as_str()) {
            rollout.silent.push(node.name.clone());
            continue;
        }
        if let Some(version) = &node.tool_version {
            let label = node.mode.map_or(version.clone(), |mode| format!("{mode} {version}"));
            *rollout.reporting.entry(label).or_default() += 1;
        }
        if let Some(refusal) =
            node.findings.iter().find(|it| it.level == Level::Error && it.code().is(Tag::FromChart))
        {
            rollout
                .held_by
                .insert(node.name.clone(), format!("its pod refuses: {}", refusal.message));
        }
    }
    for (node, reason) in installation
        .iter()
        .flat_map(|it| &it.stuck)
        .filter(|(node, _)| !silent.contains(node.as_str()))
    {
        let reason = first_part(reason);
        rollout.held_by.insert(node.clone(), format!("its pod cannot start, with {reason}"));
    }
    rollout
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::DaemonSet,
        testing::audits::{audit_of, report},
    };
    use serde_json::json;

    #[test]
    fn running_nodes_are_counted_by_mode_and_version_and_a_refusal_holds_the_rest() {
        let pod = |name, finding| {
            report(name, 0, &[finding], json!({"mode": "protect", "tool_version": "1"}))
        };
        let reports = [
            pod("a", "error protect-refused"),
            pod("b", "error locked-out"),
            pod("c", "warning protect-refused"),
            pod("d", "error protect-refused"),
        ];
        let rollout = audit_of("a; b; c; d ready=Unknown", &reports).rollout;
        assert_eq!(rollout.reporting, [("protect 1".into(), 3)].into());
        assert_eq!(Vec::from_iter(rollout.held_by.keys()), ["a"]);
        assert_eq!(rollout.silent, ["d"]);
    }

    #[test]
    fn a_pod_that_cannot_start_holds_the_update_unless_its_node_is_silent() {
        let stuck = ["a", "b"].map(|node| (node.into(), "ErrImagePull: details".into())).into();
        let installation = Installation { daemon_set: DaemonSet::default(), stuck };
        let held_by = rollout(&[], &["b"].into(), Some(&installation)).held_by;
        assert_eq!(
            held_by,
            [("a".into(), "its pod cannot start, with ErrImagePull".into())].into()
        );
    }
}
