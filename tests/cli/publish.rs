//! `check --publish`, and what `audit` makes of the annotation.

use crate::{audit::audit, harness::*, support::cluster::Cluster};
use serde_json::{Value, json};
use std::time::{Duration, SystemTime};

const ANNOTATION: &str = "kube-nodename/report";

/// A sound node whose kubelet reaches the cluster.
pub fn in_cluster() -> (Aws, Machine, Cluster) {
    let (aws, machine) = sound();
    let cluster = Cluster::start(vec![with(good(), "/status/nodeInfo/bootID", "boot-1")]);
    machine.write(KUBECONFIG, cluster.kubeconfig());
    machine.write("proc/sys/kernel/random/boot_id", "boot-1\n");
    (aws, machine, cluster)
}

pub fn own_node(cluster: &Cluster) -> Value {
    cluster.state().nodes[0].clone()
}

fn report_on(node: &Value) -> Value {
    serde_json::from_str(node["metadata"]["annotations"][ANNOTATION].as_str().unwrap()).unwrap()
}

fn with_report(node: Value, report: impl ToString) -> Value {
    with(node, "/metadata/annotations", json!({ANNOTATION: report.to_string()}))
}

fn with_field(node: &Value, field: &str, value: impl Into<Value>) -> Value {
    with_report(node.clone(), with(report_on(node), &format!("/{field}"), value))
}

fn hours_from_now(hours: i64) -> String {
    let shift = Duration::from_secs(hours.unsigned_abs() * 3600);
    let time = if hours < 0 { SystemTime::now() - shift } else { SystemTime::now() + shift };
    humantime::format_rfc3339_seconds(time).to_string()
}

pub fn protection(node: &Value) -> Value {
    audit(std::slice::from_ref(node), "-o json").json()["nodes"][0]["protection"].clone()
}

#[test]
fn a_report_is_written_on_change_and_when_it_is_due() {
    let (_aws, machine, cluster) = in_cluster();
    let writes = |code| {
        let before = cluster.patches().len();
        machine.run_unchanged("check --publish", code);
        cluster.patches().len() - before
    };
    let condition = || own_node(&cluster)["status"]["conditions"][1].clone();
    assert_eq!([writes(0), writes(0), writes(0)], [1, 0, 0]);
    assert_eq!([&condition()["type"], &condition()["status"]], ["NodeIdentityProblem", "False"]);
    audit(&[own_node(&cluster)], "--require-protected")
        .ok()
        .prints("1 of 1 protected, 0 unprotected, 0 unknown");

    for hours in [-1, 48] {
        let node = with_field(&own_node(&cluster), "renew_after", hours_from_now(hours));
        cluster.state().nodes = vec![node];
        assert_eq!([writes(0), writes(0)], [1, 0]);
        assert_eq!(condition().get("lastTransitionTime"), None);
    }

    machine.set_hostname(PDN);
    machine.remove(DROP_IN);
    assert_eq!([writes(4), writes(4)], [1, 0]);
    assert_eq!(
        condition()["status"],
        "False",
        "a lack of protection is no fault that the node has now"
    );
    assert_eq!(protection(&own_node(&cluster)), "unprotected");
    audit(&[own_node(&cluster)], "--require-protected")
        .exits(4)
        .prints("[drop-in-missing]")
        .prints("[protection-required]");
    assert!(
        cluster.server.requests().iter().all(|request| request.path.contains(PDN)),
        "it lists no Nodes"
    );
}

#[test]
fn a_report_that_is_not_about_today_proves_nothing() {
    let (_aws, machine, cluster) = in_cluster();
    machine.run("check --publish").ok();
    let node = own_node(&cluster);
    let others = [
        (with_field(&node, "time", hours_from_now(-4)), "was made 4"),
        (with_field(&node, "time", hours_from_now(4)), "in the future"),
        (with_field(&node, "version", 2), "format version"),
        (with(node.clone(), "/status/nodeInfo/bootID", "boot-2"), "another boot"),
        (with(node.clone(), "/status/nodeInfo/systemUUID", "other"), "another machine"),
        (with(node.clone(), "/metadata/uid", "new"), "an earlier Node"),
        (with_report(node.clone(), "{"), "not a report"),
        (
            with_report(node.clone(), json!({"version": 1, "sound": true, "findings": []})),
            "does not say",
        ),
        (with_report(node.clone(), "é".repeat(100_000)), "larger than the limit"),
    ];
    for (other, reason) in others {
        assert_eq!(protection(&other), "unknown", "{reason}");
        audit(&[other], "--require-protected").exits(4).prints(reason);
    }
    audit(&[good()], "").ok().prints("0 of 1 protected, 0 unprotected, 1 unknown");
    audit(&[good()], "--require-protected").exits(4);
}

#[test]
fn a_hostile_report_stays_text() {
    let (_aws, machine, cluster) = in_cluster();
    machine.run("check --publish").ok();
    let text = "x\nResult       sound\u{1b}[2J";
    let finding = json!([{"code": text, "level": "error", "message": text, "consequence": text, "remedy": text}]);
    let run = audit(&[with_field(&own_node(&cluster), "findings", finding)], "");
    run.exits(4).lacks("\u{1b}").lacks("\nResult       sound");
}

#[test]
fn a_long_report_is_cut_to_fit_and_keeps_its_verdict() {
    let (_aws, machine, cluster) = in_cluster();
    machine.write(
        CONFIG,
        (0..12).map(|n| format!("key{n}{} = 1\n", "x".repeat(900))).collect::<String>(),
    );
    machine.remove(DROP_IN);
    machine.run("check --publish").exits(4);
    let node = own_node(&cluster);
    assert!(node["metadata"]["annotations"][ANNOTATION].as_str().unwrap().len() <= 4096);
    assert_eq!(protection(&node), "unprotected");
}

#[test]
fn a_clone_does_not_speak_for_the_original() {
    let (aws, machine, cluster) = in_cluster();
    machine.run("check --publish").ok();
    machine.move_to_other_instance(&aws);
    machine.run("check --publish").exits(4).logs("another machine's");
    machine.run("uninstall --force").ok();
    assert_eq!(cluster.patches().len(), 1);
}

#[test]
fn uninstall_takes_the_report_back_if_it_can() {
    let (_aws, machine, cluster) = in_cluster();
    machine.run("check --publish").ok();
    machine.run("uninstall").exits(4);
    cluster.state().faults.push(("PATCH", Reply::page(403)));
    machine.run("uninstall --force").ok().logs("any report stays on the Node");
    machine.run("uninstall").ok().logs("removed the report");
    assert_eq!(own_node(&cluster)["status"]["conditions"].as_array().unwrap().len(), 1);
    assert_eq!(protection(&own_node(&cluster)), "unknown");
}

#[test]
fn the_metrics_are_written_even_if_publishing_fails() {
    let (_aws, machine, cluster) = in_cluster();
    cluster.state().faults.push(("PATCH", Reply::page(403)));
    let line = format!(
        "check --publish -o json --metrics-file {}",
        machine.path("metrics/node.prom").display()
    );
    assert_eq!(
        machine.run(&line).exits(1).logs("patch nodes/status").json()["protection"],
        "protected"
    );
    assert!(machine.read("metrics/node.prom").unwrap().contains("kube_nodename_protected 1\n"));
}
