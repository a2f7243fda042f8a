//! Nodes as the API server and kubectl write them. Parsing skips what we do not judge, which is
//! most of a Node.

use crate::model::{
    CONDITION, HOSTNAME_LABEL, Labels, Node, NodeAddress, NodeList, SIZE_LIMIT, UNINITIALIZED,
};
use serde::Deserialize;

/// Any object, or a list of them.
#[derive(Default, Deserialize)]
pub struct Object {
    kind: Option<String>,
    metadata: Option<Metadata>,
    spec: Option<Spec>,
    status: Option<Status>,
    items: Option<Vec<Item>>,
}

/// A member of a list, cut down as soon as it is parsed. `None` if it is of another kind.
#[derive(Deserialize)]
#[serde(from = "Object")]
struct Item(Option<Node>);

impl From<Object> for Item {
    fn from(object: Object) -> Self {
        Self(object.into_node())
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    creation_timestamp: Option<String>,
    labels: Option<Labels>,
    annotations: Option<Annotations>,
    #[serde(rename = "continue")]
    next_page: Option<String>,
}

#[derive(Deserialize)]
struct Annotations {
    #[serde(rename = "kube-nodename/report")]
    report: Option<String>,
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
    reason: Option<String>,
    #[serde(rename = "lastHeartbeatTime")]
    heartbeat: Option<String>,
}

#[derive(Default, Deserialize)]
struct Info {
    #[serde(rename = "kubeletVersion")]
    kubelet_version: Option<String>,
    #[serde(rename = "systemUUID")]
    system_uuid: Option<String>,
    #[serde(rename = "machineID")]
    machine_id: Option<String>,
    #[serde(rename = "bootID")]
    boot_id: Option<String>,
}

impl Object {
    /// The token that asks for the rest of a list.
    pub fn next_page(&self) -> Option<&str> {
        self.metadata.as_ref()?.next_page.as_deref().filter(|token| !token.is_empty())
    }

    /// Whether it is of this kind, or does not say.
    fn may_be(&self, kind: &str) -> bool {
        self.kind.as_ref().is_none_or(|own| own.trim().eq_ignore_ascii_case(kind))
    }

    /// Adds its Nodes to the list, and returns how many objects of another kind it has. An item of
    /// a `PodList` need not say that it is a pod.
    pub fn add_to(self, list: &mut NodeList) -> usize {
        // A file may hold several pages, so the last one counts.
        list.is_partial = self.next_page().is_some();
        let is_for_nodes = self.may_be("List") || self.may_be("NodeList");
        let members: Vec<_> = match self.items {
            Some(_) if !is_for_nodes => vec![None],
            Some(items) => items.into_iter().map(|Item(node)| node).collect(),
            None if is_for_nodes && self.kind.is_some() => Vec::new(),
            None => vec![self.into_node()],
        };
        let others = members.iter().filter(|member| member.is_none()).count();
        list.nodes.extend(members.into_iter().flatten());
        others
    }

    pub fn into_node(self) -> Option<Node> {
        let is_node = self.may_be("Node");
        let metadata = self.metadata.filter(|_| is_node)?;
        let spec = self.spec.unwrap_or_default();
        let status = self.status.unwrap_or_default();
        let labels = metadata.labels.unwrap_or_default();
        let filled = |text: Option<String>| text.filter(|text| !text.is_empty());
        let conditions = status.conditions.unwrap_or_default();
        let condition = |kind| conditions.iter().find(|it| it.kind.as_deref() == Some(kind));
        // One character past the limit is enough to refuse it by.
        let cut = |text: String| {
            if text.len() > SIZE_LIMIT { text.chars().take(SIZE_LIMIT + 1).collect() } else { text }
        };
        let info = status.node_info.unwrap_or_default();
        Some(Node {
            name: metadata.name?,
            created: metadata
                .creation_timestamp
                .and_then(|time| humantime::parse_rfc3339(&time).ok()),
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            provider_id: filled(spec.provider_id),
            addresses: status.addresses.unwrap_or_default(),
            uninitialized: spec
                .taints
                .into_iter()
                .flatten()
                .any(|taint| taint.key.as_deref() == Some(UNINITIALIZED)),
            ready: condition("Ready").and_then(|it| it.status.clone()),
            heartbeat: condition("Ready").and_then(|it| it.heartbeat.clone()),
            is_routed: conditions
                .iter()
                .any(|it| matches!(it.reason.as_deref(), Some("RouteCreated" | "NoRouteCreated"))),
            identity_problem: condition(CONDITION).and_then(|it| it.status.clone()),
            report: metadata.annotations.and_then(|annotations| annotations.report).map(cut),
            boot_id: filled(info.boot_id),
            hostname_label: filled(labels.get(HOSTNAME_LABEL).map(String::from)),
            labels,
            kubelet_version: filled(info.kubelet_version),
            system_uuid: filled(info.system_uuid),
            machine_id: filled(info.machine_id),
        })
    }
}
