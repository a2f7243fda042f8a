//! What a workstation needs to know of the chart's DaemonSet, and of the pod of `repair NODE`.

use super::report::Mode;
use serde_json::Value;

/// The chart's DaemonSet.
#[derive(Clone, Default)]
pub struct DaemonSet {
    pub release: String,
    /// The address and version of a chart that came from a registry.
    pub chart: Option<(String, String)>,
    pub mode: Option<Mode>,
    /// How many Nodes are to run a pod, and how many have one of the chart's present values.
    pub wanted: u64,
    pub updated: u64,
    /// How many have no pod at all.
    pub uncreated: u64,
    pub namespace: String,
    pub image: String,
    /// The chart's options, as the pod's `env`.
    pub variables: Vec<Value>,
    pub pull_secrets: Vec<Value>,
}

pub enum Progress {
    /// Kubelet has said nothing about it.
    Unseen,
    Starting,
    Running,
    /// It will not start, for this reason.
    Stuck(String),
    Ended {
        code: Option<i32>,
        message: String,
    },
}

/// The one-off pod of `repair NODE`.
pub struct OneOff<'a> {
    pub name: &'a str,
    pub node: &'a str,
    /// It has the image, the namespace and the options of this one.
    pub like: &'a DaemonSet,
    /// They follow `agent repair`.
    pub arguments: &'a [String],
    /// It ends by itself after this, even if nobody is left to delete it.
    pub lifetime: std::time::Duration,
}
