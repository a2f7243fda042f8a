//! What a disk that is on another machine has learnt about the machine that it came from.

use super::own_fields::OwnFields;
use serde::{Deserialize, Serialize};

/// What one whole watch of its Lease has shown.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Original {
    /// Each `renewTime` that it has had. The times are only compared, so no clock matters.
    pub renewals: Vec<String>,
    /// Fields of another release.
    #[serde(flatten)]
    pub other: OwnFields,
}

/// `node.clone.json`: what an earlier start on this machine has seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeaseSeen {
    /// The fingerprint or instance ID of the machine that has looked. A copy of its disk has seen
    /// nothing.
    pub seen_from: String,
    pub last_renewal: String,
    pub is_original_alive: bool,
}
