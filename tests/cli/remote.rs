//! `repair NODE`, against a fake of the API server's pods.

use crate::{harness::*, support::cluster::Cluster};
use serde_json::{Value, json};

/// The requests that changed something come back too, as the method and the body.
fn repair(
    options: &str,
    node: Value,
    charts: usize,
    pod_status: Value,
) -> (Run, Vec<(String, String)>) {
    let container =
        json!({"image": "charts:1", "env": [{"name": "KUBE_NODENAME_NODE_IP", "value": "ipv4"}]});
    let chart = json!({"metadata": {"namespace": "ops"}, "spec": {"template": {"spec": {"containers": [container]}}}});
    let server = Server::start(move |request| {
        let reply = match &request.path {
            path if path.contains("/daemonsets") => json!({"items": vec![chart.clone(); charts]}),
            path if path.contains("/pods") => json!({"status": pod_status}),
            _ => node.clone(),
        };
        Reply::ok(reply.to_string())
    });
    let (laptop, template) = (Machine::new("laptop"), Cluster::start(Vec::new()));
    laptop.write("config", template.kubeconfig().replace(&template.server.url(), &server.url()));
    let run = laptop
        .run(&format!("repair {PDN} --kubeconfig {} {options}", laptop.path("config").display()));
    let writes = server.requests().into_iter().filter(|request| request.method != "GET");
    (run, writes.map(|request| (request.method, request.body)).collect())
}

fn container(state: Value) -> Value {
    json!({"containerStatuses": [{"state": state}]})
}

#[test]
fn it_shows_the_pods_result_and_deletes_the_pod() {
    let ended = container(json!({"terminated": {"exitCode": 4, "message": "# a step\u{1b}[2J\n"}}));
    let (run, writes) = repair("--yes --from tag:$(HOME)", good(), 1, ended);
    run.exits(4).prints("# a step").logs("ops/kube-nodename-repair-").lacks("\u{1b}");
    assert_eq!(writes.iter().map(|write| &write.0).collect::<Vec<_>>(), ["POST", "DELETE"]);
    let pod = serde_json::from_str::<Value>(&writes[0].1).unwrap()["spec"].take();
    assert_eq!(
        (&pod["nodeName"], &pod["automountServiceAccountToken"]),
        (&json!(PDN), &json!(false))
    );
    let container = &pod["containers"][0];
    assert_eq!([&container["image"], &container["env"][0]["value"]], ["charts:1", "ipv4"]);
    assert_eq!(
        container["args"],
        json!(["agent", "repair", PDN, "--yes", "--from", "tag:$$(HOME)"])
    );
}

#[test]
fn a_pod_that_cannot_start_is_deleted_and_the_console_command_is_given() {
    let stuck = container(json!({"waiting": {"reason": "ErrImagePull", "message": "not found"}}));
    let (run, writes) = repair("--yes --image own:1", good(), 0, stuck);
    run.exits(1)
        .logs("ErrImagePull")
        .logs("run `kube-nodename repair --yes` as root on the node's console");
    assert!(writes[0].1.contains("own:1") && writes[1].0 == "DELETE");
}

#[test]
fn no_pod_is_made_where_none_could_run() {
    for (node, charts, code, cause) in [
        (with(good(), "/status/conditions/0/status", "Unknown"), 1, 1, "stopped reporting"),
        (
            with(good(), "/metadata/labels", json!({"kubernetes.io/os": "windows"})),
            1,
            2,
            "runs Windows",
        ),
        (good(), 0, 2, "the chart is not installed"),
        (good(), 2, 2, "more than once"),
    ] {
        let (run, writes) = repair("", node, charts, Value::Null);
        run.exits(code).logs(cause);
        assert_eq!(writes, []);
    }
}
