//! Local evidence of why a node is down. Only `check` asks for it.

use serde::{Deserialize, Serialize};
use std::net::IpAddr;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Health {
    /// Whether systemd runs this root. It does not run an image, or a disk on a rescue machine.
    pub is_booted: bool,
    /// When kubelet's client certificate expired, if it has.
    pub expired: Option<String>,
    /// When the kubelet that is running now has started.
    pub running_since: Option<String>,
    /// `None` if the unit runs steadily, or systemd was not asked.
    pub unit: Option<UnitTrouble>,
    pub advertised: Vec<Advertised>,
    pub password: Option<PasswordTrouble>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnitTrouble {
    pub state: TroubledState,
    /// From the journal, without anything that looks like a credential.
    pub last_words: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TroubledState {
    Stopped,
    Starting,
    Failed,
    Looping,
}

/// An address in the static pods of a control plane.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Advertised {
    pub ip: IpAddr,
    /// Etcd listens on its address. The API server's may belong to a NAT or a load balancer.
    pub is_etcds: bool,
    /// The manifests and kubeconfigs that hold it.
    pub files: Vec<String>,
}

/// The node password of k3s or RKE2, beside the certificate that it last earned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PasswordTrouble {
    Gone,
    NewerThanCertificate,
}
