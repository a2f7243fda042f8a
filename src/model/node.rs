//! The parts of a Node object that we judge.

use super::{labels::Labels, text::is_stock_uuid};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::{net::IpAddr, time::SystemTime};

pub const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    pub name: String,
    pub uid: Option<String>,
    pub resource_version: Option<String>,
    pub provider_id: Option<String>,
    pub addresses: Vec<NodeAddress>,
    /// Whether the cloud controller has yet to remove its taint.
    pub uninitialized: bool,
    /// `True`, `False` or `Unknown`.
    pub ready: Option<String>,
    pub hostname_label: Option<String>,
    pub kubelet_version: Option<String>,
    pub system_uuid: Option<String>,
    pub machine_id: Option<String>,
    pub boot_id: Option<String>,
    /// Whether a cloud controller makes a route to it, or has tried.
    #[serde(skip)]
    pub is_routed: bool,
    /// Our annotation, as outside text.
    #[serde(skip)]
    pub report: Option<String>,
    /// The status of our condition.
    #[serde(skip)]
    pub identity_problem: Option<String>,
    /// When its kubelet has last written the status, by that machine's clock.
    #[serde(skip)]
    pub heartbeat: Option<String>,
    #[serde(skip)]
    pub labels: Labels,
    #[serde(skip)]
    pub created: Option<SystemTime>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeAddress {
    #[serde(rename = "type")]
    pub kind: String,
    pub address: String,
}

impl Node {
    fn ips_of(&self, kinds: &'static [&str]) -> impl Iterator<Item = IpAddr> {
        self.addresses
            .iter()
            .filter(|it| kinds.contains(&it.kind.as_str()))
            .filter_map(|it| it.address.parse().ok())
    }

    pub fn ips(&self) -> impl Iterator<Item = IpAddr> {
        self.ips_of(&["InternalIP", "ExternalIP"])
    }

    pub fn internal_ips(&self) -> impl Iterator<Item = IpAddr> {
        self.ips_of(&["InternalIP"])
    }

    pub fn external_ips(&self) -> impl Iterator<Item = IpAddr> {
        self.ips_of(&["ExternalIP"])
    }

    pub fn has_ip(&self) -> bool {
        self.ips().next().is_some()
    }

    /// Only one that tells machines apart. Without a UUID in DMI, kubelet reports the machine ID in
    /// its place.
    pub fn firmware_uuid(&self) -> Option<&String> {
        self.system_uuid
            .as_ref()
            .filter(|uuid| Some(*uuid) != self.machine_id.as_ref() && !is_stock_uuid(uuid))
    }

    /// Whether a kubelet has reported within the last minute or so. The cluster sets `Ready` to
    /// `Unknown` otherwise.
    pub fn is_reporting(&self) -> bool {
        matches!(self.ready.as_deref(), Some("True" | "False"))
    }

    pub fn is_silent(&self) -> bool {
        self.ready.as_deref() == Some("Unknown")
    }

    /// K3s and RKE2 remove the etcd member of a Node with this label when the Node is deleted.
    pub fn is_etcd_server(&self) -> bool {
        self.labels.get("node-role.kubernetes.io/etcd") == Some("true")
    }

    /// A digest of what `check` compares with the machine.
    pub fn state(&self) -> String {
        let parts = (
            &self.provider_id,
            &self.addresses,
            &self.hostname_label,
            &self.system_uuid,
            &self.ready,
        );
        hex::encode(&Sha256::digest(serde_json::to_vec(&parts).unwrap_or_default())[..8])
    }

    /// The 25 of `v1.25.3`.
    pub fn minor_version(&self) -> Option<u32> {
        self.kubelet_version.as_ref()?.split('.').nth(1)?.parse().ok()
    }
}

/// The Nodes of a file or of a cluster.
#[derive(Default)]
pub struct NodeList {
    pub nodes: Vec<Node>,
    /// Whether it says that there are more.
    pub is_partial: bool,
}

/// A change to a Node.
#[derive(Clone, PartialEq)]
pub struct Patch {
    pub node: String,
    pub target: PatchTarget,
    pub body: serde_json::Value,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PatchTarget {
    /// The Node, by a merge patch.
    Node,
    /// Its status and annotations, by a strategic merge patch, which keeps the other conditions.
    Status,
    /// Its status, by a JSON patch.
    StatusByOperations,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Patched {
    Done,
    /// The Node is no longer as the patch expects.
    Conflict,
}
