//! What `repair NODE` needs to know of the chart's DaemonSet, and of its own pod.

use serde_json::Value;

/// What the one-off pod takes from the DaemonSet.
#[derive(Clone, Default)]
pub struct Template {
    pub namespace: String,
    pub image: String,
    /// The chart's options, as the pod's `env`.
    pub variables: Vec<Value>,
    pub pull_secrets: Vec<Value>,
}

#[cfg_attr(not(feature = "cluster"), expect(dead_code))]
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
