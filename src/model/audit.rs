//! What `audit` reads beside the Nodes, and what it returns.

use super::{
    code::{Code, Tag},
    finding::{Finding, Level},
    instance::CloudId,
    node::Node,
};
use serde::{Deserialize, Serialize};

/// A node's own `check --output json`.
#[derive(Deserialize)]
pub struct Report {
    #[serde(skip)]
    pub file: String,
    /// `None` if that run could choose no name.
    pub name: Option<String>,
    pub findings: Vec<Entry>,
    node: Option<Seen>,
    #[serde(rename = "sound")]
    _is_from_check: bool,
}

#[derive(Deserialize)]
struct Seen {
    uid: Option<String>,
}

impl Report {
    pub fn in_file(self, file: String) -> Self {
        Self { file, ..self }
    }

    /// A report with no name is matched by its file's.
    pub fn node_name(&self) -> &str {
        self.name.as_deref().unwrap_or(self.file.strip_suffix(".json").unwrap_or(&self.file))
    }

    pub fn is_for_another_object(&self, node: &Node) -> bool {
        let then = self.node.as_ref().and_then(|seen| seen.uid.as_ref());
        then.zip(node.uid.as_ref()).is_some_and(|(then, now)| then != now)
    }
}

/// A finding whose code may come from another release.
#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub code: String,
    pub level: Level,
    #[serde(default)]
    pub message: String,
    #[serde(default)]
    pub consequence: String,
    #[serde(default)]
    pub remedy: String,
}

impl Entry {
    pub fn is(&self, tag: Tag) -> bool {
        Code::named(&self.code).is_some_and(|code| code.is(tag))
    }
}

impl From<Finding> for Entry {
    fn from(Finding { code, level, message, consequence, remedy }: Finding) -> Self {
        Self { code: code.as_str().into(), level, message, consequence: consequence.into(), remedy }
    }
}

#[derive(Serialize)]
pub struct AuditedNode {
    pub name: String,
    pub has_report: bool,
    pub findings: Vec<Entry>,
}

pub struct Audit {
    pub cloud: CloudId,
    pub nodes: Vec<AuditedNode>,
    /// What cannot be told from the outside.
    pub unknown: Vec<String>,
}

impl Audit {
    /// How many Nodes have a finding of this level.
    pub fn count(&self, level: Level) -> usize {
        self.nodes.iter().filter(|node| node.findings.iter().any(|entry| entry.level == level)).count()
    }
}
