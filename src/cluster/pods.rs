//! The requests of `repair NODE`, which are made with the operator's own credentials.

use super::Access;
use crate::model::{
    fact::{Fault, FaultKind},
    pod::{DaemonSet, OneOff, Progress},
};
use k8s_openapi::api::core::v1::{Container, Pod, PodSpec, SecurityContext, Toleration};
use kube::core::{
    ObjectMeta, Request,
    params::{DeleteParams, GetParams, ListParams, PostParams},
};
use serde_json::Value;

const CHART_LABEL: &str = "app.kubernetes.io/name=kube-nodename";
/// The reasons for which a container waits that are no sign of trouble.
const STARTING: [&str; 2] = ["ContainerCreating", "PodInitializing"];

fn pods(namespace: &str) -> Request {
    Request::new(format!("/api/v1/namespaces/{namespace}/pods"))
}

impl Access {
    /// One for each DaemonSet of the chart, in this namespace or in any.
    pub fn daemon_sets(&self, namespace: Option<&str>) -> Result<Vec<DaemonSet>, Fault> {
        let scope = namespace.map_or(String::new(), |namespace| format!("/namespaces/{namespace}"));
        let request = Request::new(format!("/apis/apps/v1{scope}/daemonsets"))
            .list(&ListParams::default().labels(CHART_LABEL));
        let list: Value =
            self.run(async |server| server.parse(&server.send(request).await?, "list daemonsets"))?;
        Ok(items(&list["items"]).iter().map(template).collect())
    }

    /// The chart's pods that have not started, each with its Node and the reason.
    pub fn stuck_pods(&self, namespace: &str) -> Result<Vec<(String, String)>, Fault> {
        let pending =
            ListParams::default().labels(CHART_LABEL).fields("status.phase=Pending").limit(100);
        let request = pods(namespace).list(&pending);
        let list: Value =
            self.run(async |server| server.parse(&server.send(request).await?, "list pods"))?;
        let stuck = |pod: &Value| match progress(&pod["status"]) {
            Progress::Stuck(reason) => Some((text(&pod["spec"]["nodeName"]), reason)),
            _ => unschedulable(pod),
        };
        Ok(items(&list["items"]).iter().filter_map(stuck).collect())
    }

    pub fn create_pod(&self, pod: &OneOff) -> Result<(), Fault> {
        let body = manifest(pod).and_then(|manifest| serde_json::to_vec(&manifest));
        let body = body.map_err(|_| {
            FaultKind::Damaged.at("the chart's DaemonSet", "its variables or secrets are malformed")
        })?;
        let request = pods(&pod.like.namespace).create(&PostParams::default(), body);
        self.run(async |server| {
            let reply = server.send(request).await?;
            // An admission policy gives its reason only in its message, which quotes nothing but
            // our own pod.
            let explain = |fault: Fault| match reply.message() {
                Some(message) => Fault { cause: message, ..fault },
                None => fault,
            };
            server.parse::<Value>(&reply, "create pods").map(drop).map_err(explain)
        })
    }

    pub fn pod_progress(&self, namespace: &str, name: &str) -> Result<Progress, Fault> {
        let request = pods(namespace).get(name, &GetParams::default());
        self.run(async |server| {
            let reply = server.send(request).await?;
            if reply.says_not_found() {
                return Ok(Progress::Stuck("someone else has deleted it".into()));
            }
            Ok(progress(&server.parse::<Value>(&reply, "get pods")?["status"]))
        })
    }

    /// With no grace period, the pod goes even if its kubelet is dead.
    pub fn delete_pod(&self, namespace: &str, name: &str) -> Result<(), Fault> {
        let request = pods(namespace).delete(name, &DeleteParams::default().grace_period(0));
        self.run(async |server| {
            let reply = server.send(request).await?;
            if reply.says_not_found() {
                Ok(())
            } else {
                server.parse::<Value>(&reply, "delete pods").map(drop)
            }
        })
    }
}

/// Until it is scheduled, a DaemonSet's pod names its Node only in its affinity.
fn unschedulable(pod: &Value) -> Option<(String, String)> {
    const NODE: &str = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0/matchFields/0/values/0";
    let conditions = pod["status"]["conditions"].as_array()?;
    conditions.iter().find(|condition| condition["reason"] == "Unschedulable")?;
    Some((text(pod.pointer(NODE)?), "no room on its Node".into()))
}

fn manifest(pod: &OneOff) -> serde_json::Result<Pod> {
    // Kubelet would expand `$(NAME)`.
    let arguments = pod.arguments.iter().map(|word| word.replace('$', "$$"));
    let container = Container {
        name: "repair".into(),
        image: Some(pod.like.image.clone()),
        args: Some(["agent".into(), "repair".into()].into_iter().chain(arguments).collect()),
        env: Some(serde_json::from_value(pod.like.variables.clone().into())?),
        security_context: Some(SecurityContext {
            privileged: Some(true),
            ..SecurityContext::default()
        }),
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        ..Container::default()
    };
    let spec = PodSpec {
        node_name: Some(pod.node.into()),
        restart_policy: Some("Never".into()),
        active_deadline_seconds: pod.lifetime.as_secs().try_into().ok(),
        automount_service_account_token: Some(false),
        enable_service_links: Some(false),
        host_network: Some(true),
        host_pid: Some(true),

        tolerations: Some(vec![Toleration {
            operator: Some("Exists".into()),
            ..Toleration::default()
        }]),
        image_pull_secrets: Some(serde_json::from_value(pod.like.pull_secrets.clone().into())?),
        containers: vec![container],
        ..PodSpec::default()
    };
    let labels = [("app.kubernetes.io/name".into(), "kube-nodename-repair".into())];
    let metadata = ObjectMeta {
        name: Some(pod.name.into()),
        labels: Some(labels.into()),
        ..ObjectMeta::default()
    };
    Ok(Pod { metadata, spec: Some(spec), status: None })
}

fn items(list: &Value) -> Vec<Value> {
    list.as_array().cloned().unwrap_or_default()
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
        variables: items(&container["env"]),
        pull_secrets: items(&pod["imagePullSecrets"]),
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
