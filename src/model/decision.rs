//! What `decide` returns.

use super::{
    finding::{Failure, Finding},
    join,
    name::NodeName,
    record::{Basis, Record},
    values::{Cloud, ProviderId},
};
use serde::Serialize;
use std::net::IpAddr;

#[derive(Debug, PartialEq)]
pub struct Decision {
    pub choice: Result<Choice, Failure>,
    pub cloud: Cloud,
    pub candidates: Vec<Candidate>,
    /// The gravest first.
    pub findings: Vec<Finding>,
}

#[derive(Debug, PartialEq)]
pub struct Choice {
    pub name: NodeName,
    pub basis: Basis,
    pub reason: String,
    /// Whether the name may still be chosen again, because the node has not joined.
    pub provisional: bool,
    /// Whether the node is, as far as we can tell, part of a cluster under this name.
    pub is_working: bool,
    pub provider_id: Setting<Option<ProviderId>>,
    pub node_ips: Setting<Vec<IpAddr>>,
    /// The value that we give `kubernetes.io/hostname`.
    pub hostname_label: Option<String>,
    /// `None` while our own files are damaged: they stay as they are for a person to see.
    pub record: Option<Record>,
}

/// A value that kubelet ends up with.
#[derive(Debug, PartialEq)]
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
    pub fn new(source: impl ToString, value: Option<impl ToString>, verdict: impl ToString) -> Self {
        Self { source: source.to_string(), value: value.map(|it| it.to_string()), verdict: verdict.to_string() }
    }
}

impl Choice {
    pub fn provider_id_text(&self) -> String {
        join(&self.provider_id.value, "")
    }

    pub fn node_ip_text(&self) -> String {
        join(&self.node_ips.value, ",")
    }

    /// The flags that we add. The types of their parts leave nothing that needs quoting.
    pub fn flags(&self) -> Vec<String> {
        let flags = [
            ("--hostname-override=", self.name.to_string(), false),
            ("--provider-id=", self.provider_id_text(), self.provider_id.by_operator),
            ("--node-ip=", self.node_ip_text(), self.node_ips.by_operator),
            ("--node-labels=kubernetes.io/hostname=", join(&self.hostname_label, ""), false),
        ];
        let ours = flags.into_iter().filter(|(_, value, by_operator)| !value.is_empty() && !by_operator);
        ours.map(|(flag, value, _)| format!("{flag}{value}")).collect()
    }
}
