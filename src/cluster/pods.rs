//! The requests of `repair NODE`, which are made with the operator's own credentials.

use super::{
    access::{Access, JSON},
    target::Request,
};
use crate::{
    document::items,
    model::{DaemonSet, Fault, OneOff, Progress},
};
use reqwest::Method;
use serde_json::{Value, json};

const OURS: &str = "labelSelector=app.kubernetes.io/name%3Dkube-nodename";
/// The reasons for which a container waits that are no sign of trouble.
const STARTING: [&str; 2] = ["ContainerCreating", "PodInitializing"];

fn pods(namespace: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/pods")
}

impl Access {
    /// One for each DaemonSet of the chart, in this namespace or in any.
    pub fn daemon_sets(&self, namespace: Option<&str>) -> Result<Vec<DaemonSet>, Fault> {
        let scope = namespace.map_or(String::new(), |namespace| format!("/namespaces/{namespace}"));
        let list: Value = self
            .get(format!("/apis/apps/v1{scope}/daemonsets?{OURS}"))?
            .parse("list daemonsets")?;
        Ok(items(&list["items"]).map(template).collect())
    }

    /// The chart's pods that have not started, each with its Node and the reason.
    pub fn stuck_pods(&self, namespace: &str) -> Result<Vec<(String, String)>, Fault> {
        let path =
            format!("{}?{OURS}&fieldSelector=status.phase%3DPending&limit=100", pods(namespace));
        let list: Value = self.get(path)?.parse("list pods")?;
        let stuck = |pod: &Value| match progress(&pod["status"]) {
            Progress::Stuck(reason) => Some((text(&pod["spec"]["nodeName"]), reason)),
            _ => unschedulable(pod),
        };
        Ok(items(&list["items"]).filter_map(stuck).collect())
    }

    pub fn create_pod(&self, pod: &OneOff) -> Result<(), Fault> {
        let (path, body) = (pods(&pod.like.namespace), manifest(pod).to_string());
        let reply = self.send(Request { method: Method::POST, path, content_type: JSON, body })?;
        // An admission policy gives its reason only in its message, which quotes nothing but our own pod.
        let explain =
            |fault: Fault| Fault { cause: reply.message().unwrap_or(fault.cause), ..fault };
        reply.parse::<Value>("create pods").map(drop).map_err(explain)
    }

    pub fn pod_progress(&self, namespace: &str, name: &str) -> Result<Progress, Fault> {
        Ok(match self.get(format!("{}/{name}", pods(namespace)))?.found::<Value>("get pods")? {
            Some(pod) => progress(&pod["status"]),
            None => Progress::Stuck("someone else has deleted it".into()),
        })
    }

    /// With no grace period, the pod goes even if its kubelet is dead.
    pub fn delete_pod(&self, namespace: &str, name: &str) -> Result<(), Fault> {
        let (path, body) =
            (format!("{}/{name}", pods(namespace)), json!({"gracePeriodSeconds": 0}).to_string());
        let reply =
            self.send(Request { method: Method::DELETE, path, content_type: JSON, body })?;
        reply.found::<Value>("delete pods").map(drop)
    }
}

/// Until it is scheduled, a DaemonSet's pod names its Node only in its affinity.
fn unschedulable(pod: &Value) -> Option<(String, String)> {
    const NODE: &str = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0/matchFields/0/values/0";
    let conditions = pod["status"]["conditions"].as_array()?;
    conditions.iter().find(|condition| condition["reason"] == "Unschedulable")?;
    Some((text(pod.pointer(NODE)?), "no room on its Node".into()))
}

fn manifest(pod: &OneOff) -> Value {
    // Kubelet would expand `$(NAME)`.
    let mut arguments = vec!["agent".to_owned(), "repair".into()];
    arguments.extend(pod.arguments.iter().map(|word| word.replace('$', "$$")));
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": pod.name, "labels": {"app.kubernetes.io/name": "kube-nodename-repair"}},
        "spec": {
            "nodeName": pod.node,
            "restartPolicy": "Never",
            "activeDeadlineSeconds": pod.lifetime.as_secs(),
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "hostNetwork": true,
            "hostPID": true,
            "tolerations": [{"operator": "Exists"}],
            "imagePullSecrets": pod.like.pull_secrets,
            "containers": [{
                "name": "repair",
                "image": pod.like.image,
                "args": arguments,
                "env": pod.like.variables,
                "securityContext": {"privileged": true},
                "terminationMessagePolicy": "FallbackToLogsOnError",
            }],
        },
    })
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn template(daemon_set: &Value) -> DaemonSet {
    let pod = &daemon_set["spec"]["template"]["spec"];
    let container = &pod["containers"][0];
    let count = |field: &str| daemon_set["status"][field].as_u64().unwrap_or_default();
    let annotation =
        |key: &str| daemon_set["metadata"]["annotations"][key].as_str().map(String::from);
    DaemonSet {
        release: text(&daemon_set["metadata"]["name"]),
        chart: annotation("kube-nodename/chart").zip(annotation("kube-nodename/chart-version")),
        mode: serde_json::from_value(container["args"][2].clone()).ok(),
        wanted: count("desiredNumberScheduled"),
        uncreated: count("desiredNumberScheduled").saturating_sub(
            daemon_set["status"]["currentNumberScheduled"].as_u64().unwrap_or(u64::MAX),
        ),
        updated: count("updatedNumberScheduled"),
        namespace: text(&daemon_set["metadata"]["namespace"]),
        image: text(&container["image"]),
        variables: items(&container["env"]).cloned().collect(),
        pull_secrets: items(&pod["imagePullSecrets"]).cloned().collect(),
    }
}

fn progress(status: &Value) -> Progress {
    let state = &status["containerStatuses"][0]["state"];
    let why = |part: &Value| format!("{}: {}", text(&part["reason"]), text(&part["message"]));
    let ended = &state["terminated"];
    if ended["reason"] == "StartError" || ended["reason"] == "OOMKilled" {
        Progress::Stuck(why(ended))
    } else if let Some(code) = ended["exitCode"].as_i64() {
        Progress::Ended { code: code.try_into().ok(), message: text(&ended["message"]) }
    } else if state["waiting"]["reason"].as_str().is_some_and(|reason| !STARTING.contains(&reason))
    {
        Progress::Stuck(why(&state["waiting"]))
    } else if status["phase"] == "Failed" {
        Progress::Stuck(why(status))
    } else if state.is_null() {
        Progress::Unseen
    } else if state["running"].is_null() {
        Progress::Starting
    } else {
        Progress::Running
    }
}
