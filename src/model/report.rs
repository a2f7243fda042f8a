//! A node's own word on itself: the output of `check --output json`, or the short form that it
//! publishes on its Node.

use super::{
    code::{Code, Tag},
    facts::FORMAT,
    finding::Finding,
    instance::CloudId,
    level::Level,
    node::Node,
};
use derive_more::Display;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

pub const ANNOTATION: &str = "kube-nodename/report";
pub const CONDITION: &str = "NodeIdentityProblem";
/// The most bytes that the annotation may have.
pub const SIZE_LIMIT: usize = 4096;

/// Whether kubelet gets the saved name from us at its next start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protection {
    Protected,
    Unprotected,
    #[serde(other)]
    Unknown,
}

/// What the chart's pods do.
#[derive(Clone, Copy, Debug, Display, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[display(rename_all = "lowercase")]
pub enum Mode {
    Observe,
    Protect,
    Remove,
}

impl Protection {
    pub fn of(has_name: bool, codes: impl IntoIterator<Item = Code>) -> Self {
        let codes: Vec<_> = codes.into_iter().collect();
        let is_lost = |code: &Code| code.is(Tag::Unprotected) || *code == Code::InstallerRenames;
        let is_unclear = |code: &Code| {
            matches!(
                code,
                Code::InstallerAmbiguous | Code::KubeletFileUnclear | Code::NameMayChange
            )
        };
        if codes.contains(&Code::Incomplete) {
            Self::Unknown
        } else if !has_name || codes.iter().any(is_lost) {
            Self::Unprotected
        } else if codes.iter().any(is_unclear) {
            Self::Unknown
        } else {
            Self::Protected
        }
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// The file that it came from, or the annotation.
    #[serde(skip)]
    pub origin: String,
    pub version: Option<u32>,
    pub tool_version: Option<String>,
    pub time: Option<String>,
    /// When its node will publish it again, even if nothing has changed.
    pub renew_after: Option<String>,
    /// `None` if that run could choose no name.
    pub name: Option<String>,
    pub sound: bool,
    /// Release 0.2.0 does not say.
    pub protection: Option<Protection>,
    pub cloud: Option<CloudId>,
    /// Whether the node shows a sign of a cloud controller. Releases up to 0.3.0 do not say.
    pub has_controller: Option<bool>,
    /// `None` if it is not from the chart's pod. Releases up to 0.3.0 do not say.
    pub mode: Option<Mode>,
    /// The stored options that kubelet's next start has, by their keys.
    pub options: Option<BTreeMap<String, String>>,
    pub boot_id: Option<String>,
    pub machine_uuid: Option<String>,
    pub node_uid: Option<String>,
    /// The [`Node::state`] that the run saw. The whole Node may not fit in an annotation.
    pub node_state: Option<String>,
    #[serde(skip_serializing)]
    pub node: Option<Box<Node>>,
    pub findings: Vec<Finding>,
}

impl Report {
    /// `None` if the Node has none. The error is why its annotation cannot be used.
    pub fn published_on(node: &Node) -> Option<Result<Self, String>> {
        node.report.as_deref().map(Self::from_annotation)
    }

    fn from_annotation(text: &str) -> Result<Self, String> {
        if text.len() > SIZE_LIMIT {
            return Err(format!("it is larger than the limit of {SIZE_LIMIT} bytes"));
        }
        let report: Self = serde_json::from_str(text)
            .map_err(|_| "it is not a report that this release can read")?;
        if report.version != Some(FORMAT) {
            return Err(format!("its format version is not {FORMAT}, which this release reads"));
        }
        if report.made().is_none() || report.node_uid.is_none() || report.protection.is_none() {
            return Err(
                "it does not say when it was made, for which Node, or whether that is protected"
                    .into(),
            );
        }
        Ok(Self { origin: format!("the annotation {ANNOTATION}"), ..report })
    }

    /// A report with no name is matched by its file's.
    pub fn node_name(&self) -> &str {
        self.name.as_deref().unwrap_or(self.origin.strip_suffix(".json").unwrap_or(&self.origin))
    }

    pub fn protection(&self) -> Protection {
        let codes = self.findings.iter().map(Finding::code);
        self.protection.unwrap_or_else(|| Protection::of(self.name.is_some(), codes))
    }

    /// The first error that is not merely a lack of protection: something that is wrong with the
    /// node now.
    pub fn first_fault(&self) -> Option<&Finding> {
        self.findings
            .iter()
            .find(|finding| finding.level == Level::Error && !finding.code().is_about_protection())
    }

    pub fn has(&self, code: Code) -> bool {
        self.findings.iter().any(|finding| finding.code() == code)
    }

    pub fn seen_uid(&self) -> Option<&String> {
        self.node_uid.as_ref().or_else(|| self.node.as_ref()?.uid.as_ref())
    }

    pub fn seen_state(&self) -> Option<String> {
        self.node_state.clone().or_else(|| Some(self.node.as_ref()?.state()))
    }

    pub fn made(&self) -> Option<SystemTime> {
        humantime::parse_rfc3339(self.time.as_ref()?).ok()
    }

    /// `None` if it does not say when it was made.
    pub fn age(&self, now: SystemTime) -> Option<Duration> {
        Some(now.duration_since(self.made()?).unwrap_or_default())
    }
}
