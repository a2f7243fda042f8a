//! How far the chart has come, and what holds it.

use crate::model::{
    audit::{AuditedNode, Installation, Rollout},
    code::Tag,
    finding::Level,
};
use std::collections::HashSet;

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
            let label =
                node.mode.map_or(version.clone(), |mode| format!("{} {version}", mode.as_str()));
            *rollout.reporting.entry(label).or_default() += 1;
        }
        if let Some(refusal) =
            node.findings.iter().find(|it| it.level == Level::Error && it.is(Tag::FromChart))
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
        let reason = reason.split(':').next().unwrap_or_default();
        rollout.held_by.insert(node.clone(), format!("its pod cannot start, with {reason}"));
    }
    rollout
}
