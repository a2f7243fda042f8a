//! What a disk that is on another machine has learnt about the machine that it came from.

use super::node::Node;
use serde::{Deserialize, Serialize};

/// The cluster's answer in this run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Original {
    /// `None` if the cluster has no Node of this name.
    pub node: Option<Node>,
    /// Each `renewTime` that its Lease has had while we looked.
    pub renewals: Vec<String>,
}

/// `node.clone.json`: what earlier runs on this machine have seen. The times are only compared, so
/// no clock matters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeaseSeen {
    /// The fingerprint or instance ID of the machine that has looked. A copy of its disk has seen
    /// nothing.
    pub seen_from: String,
    pub last_renewal: String,
    pub is_original_alive: bool,
}
