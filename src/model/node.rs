//! The parts of a Node object that we judge. Parsing skips the rest, which is most of it.

use serde::{Deserialize, Serialize};
use std::net::IpAddr;

pub const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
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
        self.addresses.iter().filter(|it| kinds.contains(&it.kind.as_str())).filter_map(|it| it.address.parse().ok())
    }

    pub fn ips(&self) -> impl Iterator<Item = IpAddr> {
        self.ips_of(&["InternalIP", "ExternalIP"])
    }

    pub fn internal_ips(&self) -> impl Iterator<Item = IpAddr> {
        self.ips_of(&["InternalIP"])
    }

    pub fn has_ip(&self) -> bool {
        self.ips().next().is_some()
    }

    /// The 25 of `v1.25.3`.
    pub fn minor_version(&self) -> Option<u32> {
        self.kubelet_version.as_ref()?.split('.').nth(1)?.parse().ok()
    }
}

/// A Node or a list of them, as the API server and kubectl write it.
#[derive(Default, Deserialize)]
pub struct Object {
    kind: Option<String>,
    metadata: Option<Metadata>,
    spec: Option<Spec>,
    status: Option<Status>,
    items: Option<Vec<Item>>,
}

/// A member of a list, cut down as soon as it is parsed.
#[derive(Deserialize)]
#[serde(try_from = "Object")]
struct Item(Node);

impl TryFrom<Object> for Item {
    type Error = String;

    fn try_from(object: Object) -> Result<Self, String> {
        object.into_node().map(Self)
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    labels: Option<Labels>,
    #[serde(rename = "continue")]
    next_page: Option<String>,
}

#[derive(Deserialize)]
struct Labels {
    #[serde(rename = "kubernetes.io/hostname")]
    hostname: Option<String>,
}

#[derive(Default, Deserialize)]
struct Spec {
    #[serde(rename = "providerID")]
    provider_id: Option<String>,
    taints: Option<Vec<Taint>>,
}

#[derive(Deserialize)]
struct Taint {
    key: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    addresses: Option<Vec<NodeAddress>>,
    conditions: Option<Vec<Condition>>,
    node_info: Option<Info>,
}

#[derive(Deserialize)]
struct Condition {
    #[serde(rename = "type")]
    kind: Option<String>,
    status: Option<String>,
}

#[derive(Default, Deserialize)]
struct Info {
    #[serde(rename = "kubeletVersion")]
    kubelet_version: Option<String>,
    #[serde(rename = "systemUUID")]
    system_uuid: Option<String>,
    #[serde(rename = "machineID")]
    machine_id: Option<String>,
}

impl Object {
    /// The token that asks for the rest of a list.
    #[cfg_attr(not(feature = "cluster"), expect(dead_code))]
    pub fn next_page(&self) -> Option<&str> {
        self.metadata.as_ref()?.next_page.as_deref().filter(|token| !token.is_empty())
    }

    pub fn into_nodes(self) -> Result<Vec<Node>, String> {
        match self.items {
            Some(items) => Ok(items.into_iter().map(|Item(node)| node).collect()),
            None if matches!(self.kind.as_deref(), Some("List" | "NodeList")) => Ok(Vec::new()),
            None => self.into_node().map(|node| vec![node]),
        }
    }

    pub fn into_node(self) -> Result<Node, String> {
        let (metadata, spec, status) =
            (self.metadata.unwrap_or_default(), self.spec.unwrap_or_default(), self.status.unwrap_or_default());
        let (Some(name), None | Some("Node")) = (metadata.name, self.kind.as_deref()) else {
            return Err("it is not a Node".into());
        };
        let filled = |text: Option<String>| text.filter(|text| !text.is_empty());
        let ready = status.conditions.into_iter().flatten().find(|it| it.kind.as_deref() == Some("Ready"));
        let info = status.node_info.unwrap_or_default();
        Ok(Node {
            name,
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            provider_id: filled(spec.provider_id),
            addresses: status.addresses.unwrap_or_default(),
            uninitialized: spec.taints.into_iter().flatten().any(|taint| taint.key.as_deref() == Some(UNINITIALIZED)),
            ready: ready.and_then(|condition| condition.status),
            hostname_label: filled(metadata.labels.and_then(|labels| labels.hostname)),
            kubelet_version: filled(info.kubelet_version),
            system_uuid: filled(info.system_uuid),
            machine_id: filled(info.machine_id),
        })
    }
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
    /// Its status, by a JSON patch.
    StatusByOperations,
}

#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(not(feature = "cluster"), expect(dead_code))]
pub enum Patched {
    Done,
    /// The Node is no longer as the patch expects.
    Conflict,
}
