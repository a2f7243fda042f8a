//! What `audit` reads beside the Nodes, and what it returns.

use super::{
    code::Code,
    finding::Finding,
    instance::CloudId,
    labels::LabelSelector,
    level::Level,
    node::Node,
    pod::DaemonSet,
    report::{Mode, Protection},
};
use serde::Serialize;
use std::collections::BTreeMap;

/// The part of the cluster, and of the findings, that an audit is about.
#[derive(Default)]
pub struct Scope {
    /// Empty for all.
    pub names: Vec<String>,
    pub selector: Option<LabelSelector>,
    pub ignored: Vec<Code>,
    pub requires_protection: bool,
}

impl Scope {
    pub fn has_name(&self, name: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|named| named == name)
    }

    pub fn selects(&self, node: &Node) -> bool {
        self.has_name(&node.name) && self.selector.iter().all(|it| it.matches(&node.labels))
    }

    pub fn ignores(&self, finding: &Finding) -> bool {
        self.ignored.contains(&finding.code())
    }
}

/// The chart, as the cluster shows it.
pub struct Installation {
    pub daemon_set: DaemonSet,
    /// Each Node whose pod cannot start, and why.
    pub stuck: Vec<(String, String)>,
}

/// How far the chart has come.
#[derive(Default, Serialize)]
pub struct Rollout {
    /// How many Nodes report each mode and version, such as `protect 0.4.0`.
    pub reporting: BTreeMap<String, usize>,
    /// How many Nodes have a pod of the chart's present values, and how many should. `None` without
    /// the DaemonSet.
    pub updated: Option<u64>,
    pub wanted: Option<u64>,
    /// Each Node at which an update halts, and why.
    pub held_by: BTreeMap<String, String>,
    /// The silent Nodes, which an update passes.
    pub silent: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Forecast {
    KeepsName,
    Refuses,
}

#[derive(Serialize)]
pub struct AuditedNode {
    pub name: String,
    pub protection: Protection,
    /// What the chart's `protect` mode would do, if the node's report says.
    pub if_protected: Option<Forecast>,
    /// Whether it is new, and lacks something that a Node gets in its first minutes.
    pub settling: bool,
    /// These three are as its report says.
    pub tool_version: Option<String>,
    pub mode: Option<Mode>,
    pub options: Option<BTreeMap<String, String>>,
    pub has_report: bool,
    pub report_age_seconds: Option<u64>,
    /// The code of the finding to act on first.
    pub cause: Option<String>,
    /// The gravest first.
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Audit {
    pub cloud: CloudId,
    pub nodes: Vec<AuditedNode>,
    /// Those about the list as a whole.
    pub findings: Vec<Finding>,
    pub rollout: Rollout,
    /// What cannot be told from the outside.
    pub unknown: Vec<String>,
}

impl Audit {
    /// How many Nodes have a finding of this level.
    pub fn count(&self, level: Level) -> usize {
        self.nodes
            .iter()
            .filter(|node| node.findings.iter().any(|finding| finding.level == level))
            .count()
    }

    pub fn with(&self, protection: Protection) -> impl Iterator<Item = &AuditedNode> {
        self.nodes.iter().filter(move |node| node.protection == protection)
    }

    /// Whether it has no finding of this level, or a graver one.
    pub fn is_free_of(&self, level: Level) -> bool {
        self.nodes
            .iter()
            .flat_map(|node| &node.findings)
            .chain(&self.findings)
            .all(|finding| finding.level > level)
    }
}
