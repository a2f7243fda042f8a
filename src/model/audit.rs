//! What `audit` reads beside the Nodes, and what it returns.

use super::{
    code::{Code, Tag},
    finding::{Finding, Level},
    instance::CloudId,
    labels::LabelSelector,
    node::Node,
};
use serde::{Deserialize, Serialize};
use std::time::{Duration, SystemTime};

/// The part of the cluster, and of the findings, that an audit is about.
#[derive(Default)]
pub struct Scope {
    /// Empty for all.
    pub names: Vec<String>,
    pub selector: Option<LabelSelector>,
    pub ignored: Vec<Code>,
}

/// A node's own `check --output json`.
#[derive(Deserialize)]
pub struct Report {
    /// The file that it came from.
    #[serde(skip)]
    pub origin: String,
    /// `None` if that run could choose no name.
    pub name: Option<String>,
    pub findings: Vec<AuditFinding>,
    pub cloud: Option<CloudId>,
    /// The Node as that run saw it.
    pub node: Option<Node>,
    time: Option<String>,
    #[serde(rename = "sound")]
    _is_from_check: bool,
}

impl Report {
    /// A report with no name is matched by its file's.
    pub fn node_name(&self) -> &str {
        self.name.as_deref().unwrap_or(self.origin.strip_suffix(".json").unwrap_or(&self.origin))
    }

    pub fn is_for_another_object(&self, node: &Node) -> bool {
        let then = self.node.as_ref().and_then(|seen| seen.uid.as_ref());
        then.zip(node.uid.as_ref()).is_some_and(|(then, now)| then != now)
    }

    /// `None` if it does not say when it was made.
    pub fn age(&self, now: SystemTime) -> Option<Duration> {
        Some(now.duration_since(humantime::parse_rfc3339(self.time.as_ref()?).ok()?).unwrap_or_default())
    }
}

/// A finding whose code may come from another release.
#[derive(Clone, Serialize, Deserialize)]
pub struct AuditFinding {
    pub code: String,
    pub level: Level,
    #[serde(default)]
    pub message: String,
    #[serde(default)]
    pub consequence: String,
    #[serde(default)]
    pub remedy: String,
}

impl AuditFinding {
    pub fn known_code(&self) -> Option<Code> {
        Code::named(&self.code)
    }

    pub fn is(&self, tag: Tag) -> bool {
        self.known_code().is_some_and(|code| code.is(tag))
    }

    pub fn explains(&self, other: &Self) -> bool {
        self.known_code().zip(other.known_code()).is_some_and(|(cause, symptom)| cause.explains(symptom))
    }
}

impl From<Finding> for AuditFinding {
    fn from(Finding { code, level, message, consequence, remedy }: Finding) -> Self {
        Self { code: code.as_str().into(), level, message, consequence: consequence.into(), remedy }
    }
}

#[derive(Serialize)]
pub struct AuditedNode {
    pub name: String,
    pub has_report: bool,
    pub report_age_seconds: Option<u64>,
    /// The code of the finding to act on first.
    pub cause: Option<String>,
    /// The gravest first.
    pub findings: Vec<AuditFinding>,
}

pub struct Audit {
    pub cloud: CloudId,
    pub nodes: Vec<AuditedNode>,
    /// Those about the list as a whole.
    pub findings: Vec<AuditFinding>,
    /// What cannot be told from the outside.
    pub unknown: Vec<String>,
}

impl Audit {
    /// How many Nodes have a finding of this level.
    pub fn count(&self, level: Level) -> usize {
        self.nodes.iter().filter(|node| node.findings.iter().any(|finding| finding.level == level)).count()
    }

    /// Whether it has no finding of this level, or a graver one.
    pub fn is_free_of(&self, level: Level) -> bool {
        self.nodes.iter().flat_map(|node| &node.findings).chain(&self.findings).all(|finding| finding.level > level)
    }
}
