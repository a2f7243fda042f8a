//! A fake of the API server's Nodes and their Leases. The end-to-end suite has the real one.

use super::http::{Reply, Request, Server};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

pub const BEARER: &str = "secret-bearer";

pub struct Cluster {
    pub server: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    pub nodes: Vec<Value>,
    /// A piece of `METHOD path`, and the reply that the next such request gets.
    pub faults: Vec<(&'static str, Reply)>,
    /// Whether someone else changes a Node after each read.
    pub is_busy: bool,
    pub latency: Duration,
    /// How often each Node's Lease has been renewed.
    pub leases: BTreeMap<String, u32>,
    /// The Nodes whose kubelets renew their Leases between any two reads.
    pub renewing: BTreeSet<String>,
}

/// A Ready Node. An empty provider ID or address is left out.
pub fn node(name: &str, provider_id: &str, ip: &str) -> Value {
    let internal = (!ip.is_empty()).then(|| json!({"type": "InternalIP", "address": ip}));
    let addresses: Vec<_> =
        internal.into_iter().chain([json!({"type": "Hostname", "address": name})]).collect();
    json!({
        "kind": "Node",
        "metadata": {"name": name, "uid": format!("uid-{name}"), "resourceVersion": "1", "annotations": {},
            "labels": {"kubernetes.io/hostname": name}},
        "spec": {"providerID": provider_id, "taints": []},
        "status": {
            "addresses": addresses,
            "conditions": [{"type": "Ready", "status": "True"}],
            "nodeInfo": {"kubeletVersion": "v1.25.3", "systemUUID": "", "bootID": ""},
        },
    })
}

/// The same Node before the cloud controller has initialised it.
pub fn tainted(node: Value) -> Value {
    with(node, "/spec/taints", json!([{"key": "node.cloudprovider.kubernetes.io/uninitialized"}]))
}

/// The same Node after it.
pub fn initialised(mut node: Value) -> Value {
    node["metadata"]["labels"]["node.kubernetes.io/instance-type"] = "large".into();
    node
}

/// The same Node with the value at this JSON pointer replaced.
pub fn with(mut node: Value, pointer: &str, value: impl Into<Value>) -> Value {
    *node.pointer_mut(pointer).unwrap() = value.into();
    node
}

impl Cluster {
    pub fn start(nodes: Vec<Value>) -> Self {
        let state = Arc::new(Mutex::new(State { nodes, ..State::default() }));
        let shared = state.clone();
        Self { server: Server::start(move |request| shared.lock().unwrap().answer(request)), state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn kubeconfig(&self) -> String {
        self.kubeconfig_with(&format!("token: {BEARER}"))
    }

    pub fn kubeconfig_with(&self, user: &str) -> String {
        // Without one, the client would load this machine's.
        let authority =
            BASE64_STANDARD.encode(rcgen::generate_simple_self_signed([]).unwrap().cert.pem());
        let cluster =
            |url: &str| format!("{{certificate-authority-data: '{authority}', server: '{url}'}}");
        format!(
            "kind: Config\ncurrent-context: default\nclusters:\n- {{name: c, cluster: {}}}\n- {{name: other, cluster: {}}}\n\
             contexts:\n- {{name: default, context: {{cluster: c, user: u}}}}\n\
             - {{name: other, context: {{cluster: other, user: u}}}}\nusers:\n- {{name: u, user: {{{user}}}}}\n",
            cluster(&self.server.url()),
            cluster("http://127.0.0.1:9")
        )
    }

    pub fn patches(&self) -> Vec<Request> {
        self.server.requests().into_iter().filter(|request| request.method == "PATCH").collect()
    }
}

fn status(code: u16) -> Reply {
    Reply::Text(
        code,
        json!({"kind": "Status", "code": code, "message": "secret-message"}).to_string(),
    )
}

/// Applies a strategic merge patch of one annotation and one condition.
fn merge_report(node: &mut Value, patch: &Value) {
    node["metadata"]["annotations"] = patch["metadata"]["annotations"].clone();
    let condition = &patch["status"]["conditions"][0];
    let conditions = node["status"]["conditions"].as_array_mut().unwrap();
    conditions.retain(|other| other["type"] != condition["type"]);
    conditions.extend(condition.get("$patch").is_none().then(|| condition.clone()));
}

impl State {
    fn lease(&mut self, name: &str) -> Reply {
        if self.renewing.contains(name) {
            *self.leases.entry(name.into()).or_default() += 1;
        }
        let Some(renewals) = self.leases.get(name) else { return status(404) };
        let time = format!("2026-01-01T00:00:00.{renewals:06}Z");
        Reply::ok(
            json!({"kind": "Lease", "spec": {"holderIdentity": name, "renewTime": time, "leaseDurationSeconds": 1}})
                .to_string(),
        )
    }

    fn answer(&mut self, request: &Request) -> Reply {
        std::thread::sleep(self.latency);
        let line = format!("{} {}", request.method, request.path);
        if let Some(index) = self.faults.iter().position(|(piece, _)| line.contains(piece)) {
            return self.faults.remove(index).1;
        }
        if request.headers.get("authorization") != Some(&format!("Bearer {BEARER}")) {
            return status(401);
        }
        if let Some((_, name)) = request.path.split_once("/namespaces/kube-node-lease/leases/") {
            return self.lease(name.trim_end_matches('?'));
        }
        let Some((_, rest)) = request.path.split_once("/api/v1/nodes") else { return status(403) };
        if let Some(query) = rest.strip_prefix('?') {
            let number = |key: &str| {
                query.split('&').find_map(|it| it.strip_prefix(key)?.parse::<usize>().ok())
            };
            let (start, limit) = (number("continue=").unwrap_or(0), number("limit=").unwrap());
            let end = self.nodes.len().min(start + limit);
            let next = if end < self.nodes.len() { end.to_string() } else { String::new() };
            let page = json!({"kind": "NodeList", "metadata": {"continue": next}, "items": self.nodes[start..end]});
            return Reply::ok(page.to_string());
        }
        let name = rest.split(['/', '?']).nth(1).unwrap();
        let Some(node) = self.nodes.iter_mut().find(|node| node["metadata"]["name"] == name) else {
            return status(404);
        };
        match serde_json::from_str(&request.body).unwrap_or_default() {
            Value::Null => {}
            Value::Array(steps) => {
                let holds = |step: &Value| {
                    node.pointer(step["path"].as_str().unwrap()) == Some(&step["value"])
                };
                if !steps.iter().filter(|step| step["op"] == "test").all(holds) {
                    return status(422);
                }
                node["status"]["addresses"] = Value::Null;
            }
            patch if request.headers["content-type"].contains("strategic") => {
                merge_report(node, &patch)
            }
            merge
                if merge["metadata"]["resourceVersion"] != node["metadata"]["resourceVersion"] =>
            {
                return status(409);
            }
            merge => node["spec"]["providerID"] = merge["spec"]["providerID"].clone(),
        }
        let reply = Reply::ok(node.to_string());
        if self.is_busy {
            node["metadata"]["resourceVersion"] = fastrand::u32(2..).to_string().into();
            node["metadata"]["uid"] = fastrand::u32(..).to_string().into();
        }
        reply
    }
}
