//! What `decide` returns.

use super::{
    code::{Code, Tag},
    finding::{Finding, Problem},
    instance::CloudId,
    kubelet::{Kubelet, NODE_IP_VARIABLE, PROVIDER_ID_VARIABLE},
    level::Level,
    name::{HOSTNAME_LABEL, NodeName},
    original::LeaseSeen,
    record::{Basis, Record},
    report::Protection,
    text::join,
    values::ProviderId,
};
use serde::Serialize;
use std::net::IpAddr;

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub choice: Result<Choice, Problem>,
    pub cloud: CloudId,
    pub has_controller: bool,
    pub disk: DiskOwner,
    pub refusal: Option<Refusal>,
    /// Whether the node has not registered, and must not do so without this choice.
    pub is_owed: bool,
    pub candidates: Vec<Candidate>,
    /// The gravest first.
    pub findings: Vec<Finding>,
}

/// What becomes of a copy that has the original's credentials, and does not get its name.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    /// With what this start has seen of the original, for the next one.
    Hold(Option<LeaseSeen>),
    /// With the hostname that must take the place of the one that we gave the original.
    StepAside(Option<NodeName>),
}

/// Whose disk this is, by the record on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiskOwner {
    Unrecorded,
    ThisNode,
    /// The cloud could not be asked, or no start has watched the Lease yet.
    Unverified,
    Another,
}

impl Decision {
    /// The findings, after the failure to choose if there was one.
    pub fn all_findings(&self) -> impl Iterator<Item = Finding> {
        let failure =
            self.choice.as_ref().err().map(|failure| failure.clone().into_finding(Level::Error));
        failure.into_iter().chain(self.findings.iter().cloned())
    }

    /// Whether a finding has this code. A failure to choose is none.
    pub fn has(&self, code: Code) -> bool {
        self.findings.iter().any(|finding| finding.code() == code)
    }

    pub fn has_error(&self, tag: Tag) -> bool {
        self.findings.iter().any(|finding| finding.level == Level::Error && finding.code().is(tag))
    }

    pub fn protection(&self) -> Protection {
        let awaits_watch = self.disk == DiskOwner::Unverified && self.has(Code::BoardReplaced);
        match Protection::of(self.choice.is_ok(), self.all_findings().map(|finding| finding.code()))
        {
            Protection::Protected if awaits_watch => Protection::Unknown,
            protection => protection,
        }
    }

    pub fn is_sound(&self) -> bool {
        self.count(Level::Error) == 0
    }

    pub fn count(&self, level: Level) -> usize {
        self.all_findings().filter(|finding| finding.level == level).count()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    pub name: NodeName,
    pub basis: Basis,
    pub reason: String,
    /// If not, the name may still be chosen again.
    pub has_joined: bool,
    /// Whether kubelet's files are not there yet, so that none of ours may change.
    pub awaits_mount: bool,
    pub provider_id: Setting<Option<ProviderId>>,
    /// This instance's own. Until a start, the record on a moved disk has the old machine's.
    pub clouds_provider_id: Option<ProviderId>,
    pub node_ips: Setting<Vec<IpAddr>>,
    /// The value that we give `kubernetes.io/hostname`.
    pub hostname_label: Option<String>,
    pub record: Record,
}

/// A value that kubelet ends up with.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting<T> {
    pub value: T,
    /// If so, kubelet has it already and we add no flag.
    pub by_operator: bool,
}

/// One source, and what became of its value.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Candidate {
    pub source: String,
    pub value: Option<String>,
    pub verdict: String,
}

impl Candidate {
    pub fn new(
        source: impl ToString,
        value: Option<impl ToString>,
        verdict: impl ToString,
    ) -> Self {
        Self {
            source: source.to_string(),
            value: value.map(|it| it.to_string()),
            verdict: verdict.to_string(),
        }
    }
}

impl Choice {
    /// This choice without the values that kubelet's unit does not take from us.
    pub fn arriving(&self, kubelet: &Kubelet) -> Self {
        let is_unused =
            |variable: &str| kubelet.unused_variables.iter().any(|unused| unused == variable);
        let mut choice = self.clone();
        if is_unused(PROVIDER_ID_VARIABLE) && !choice.provider_id.by_operator {
            choice.provider_id.value = None;
        }
        if is_unused(NODE_IP_VARIABLE) && !choice.node_ips.by_operator {
            choice.node_ips.value.clear();
        }
        if !kubelet.unused_variables.is_empty() {
            choice.hostname_label = None;
        }
        choice
    }

    pub fn provider_id_text(&self) -> String {
        join(&self.provider_id.value, "")
    }

    pub fn node_ip_text(&self) -> String {
        join(&self.node_ips.value, ",")
    }

    /// The provider ID, unless kubelet has its own.
    pub fn added_provider_id(&self) -> Option<String> {
        Some(self.provider_id_text()).filter(|id| !id.is_empty() && !self.provider_id.by_operator)
    }

    /// The node IPs, unless kubelet has its own.
    pub fn added_node_ip(&self) -> Option<String> {
        Some(self.node_ip_text()).filter(|ips| !ips.is_empty() && !self.node_ips.by_operator)
    }

    pub fn added_label(&self) -> Option<String> {
        self.hostname_label.as_ref().map(|label| format!("{HOSTNAME_LABEL}={label}"))
    }

    /// The flags that we add. The types of their parts leave nothing that needs quoting.
    pub fn flags(&self) -> Vec<String> {
        [vec![format!("--hostname-override={}", self.name)], self.flags_beside_the_name()].concat()
    }

    pub fn flags_beside_the_name(&self) -> Vec<String> {
        let flags = [
            ("--provider-id", self.added_provider_id()),
            ("--node-ip", self.added_node_ip()),
            ("--node-labels", self.added_label()),
        ];
        flags.into_iter().filter_map(|(flag, value)| Some(format!("{flag}={}", value?))).collect()
    }
}
