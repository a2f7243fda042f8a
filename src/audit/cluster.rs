//! What is true of the cluster as a whole.

use crate::{
    choose::signs,
    cloud,
    cloud::definition::Cloud,
    diagnose::node::names_region,
    model::{Node, Report},
};
use std::{collections::BTreeMap, time::SystemTime};

pub struct Cluster {
    pub cloud: &'static Cloud,
    pub has_controller: bool,
    /// Whether any provider ID names a region.
    pub is_regional: bool,
    /// Whether there are several Nodes, and each awaits a controller.
    pub is_all_tainted: bool,
    /// Whether a controller has given any Node its labels.
    pub has_initialized: bool,
    pub now: SystemTime,
}

impl Cluster {
    pub fn of(
        nodes: &[Node],
        reports: &[Report],
        named_cloud: Option<&'static Cloud>,
        now: SystemTime,
    ) -> Self {
        let reports_one = |report: &Report| report.has_controller == Some(true);
        let shows_one = |node: &Node| {
            signs::shows_controller(node)
                || Report::published_on(node)
                    .and_then(Result::ok)
                    .is_some_and(|it| reports_one(&it))
        };
        Self {
            cloud: named_cloud.unwrap_or_else(|| commonest_cloud(nodes)),
            has_controller: named_cloud.is_some_and(|cloud| !cloud.is_none())
                || reports.iter().any(reports_one)
                || nodes.iter().filter(|node| !is_unmanaged(node)).any(shows_one),
            is_regional: nodes.iter().filter_map(|it| it.provider_id.as_deref()).any(names_region),
            is_all_tainted: nodes.len() > 1 && nodes.iter().all(|node| node.uninitialized),
            has_initialized: nodes
                .iter()
                .any(|node| !node.uninitialized && signs::shows_controller(node)),
            now,
        }
    }
}

fn commonest_cloud(nodes: &[Node]) -> &'static Cloud {
    let mut counts = BTreeMap::new();
    let owners = nodes.iter().filter_map(|node| cloud::owner_of(node.provider_id.as_ref()?));
    for owner in owners.filter(|owner| !owner.is_none()) {
        counts.entry(owner.id).or_insert((0, owner)).0 += 1;
    }
    counts.into_values().max_by_key(|(count, _)| *count).map_or(&cloud::NONE, |(_, owner)| owner)
}

/// Whether it has no machine, or its cloud's controller is told to leave it alone.
pub fn is_unmanaged(node: &Node) -> bool {
    node.labels.get("type") == Some("virtual-kubelet")
        || cloud::ALL.iter().any(|cloud| (cloud.controller.spares)(node))
}
