//! `check` with an API server.

use crate::{harness::*, support::cluster::Cluster};
use serde_json::Value;

/// A token node under an external controller, whose Node is this one.
pub fn joined(node: Value, options: &str) -> (Aws, Cluster, Machine) {
    let ((aws, machine), cluster) = (default_vpc(), Cluster::start(vec![node]));
    machine.write(EXTRA_ARGS, "KUBELET_EXTRA_ARGS=--cloud-provider=external\n");
    machine.run(&format!("apply {options}")).ok();
    machine.write(KUBECONFIG, cluster.kubeconfig());
    machine.start();
    machine.start_kubelet(&machine.print("kubelet-args"));
    (aws, cluster, machine)
}

#[test]
fn plain_check_reads_the_node_with_kubelets_kubeconfig() {
    let (_aws, cluster, machine) = joined(good(), "");
    let report = machine.run_unchanged("check -v -o json --strict", 0).json();
    assert_eq!(
        (&report["node_seen"], &report["node"]["provider_id"]),
        (&true.into(), &PROVIDER_ID.into())
    );
    assert_eq!(report["tool_version"], env!("CARGO_PKG_VERSION"));
    humantime::parse_rfc3339(report["time"].as_str().unwrap()).unwrap();

    cluster.state().nodes.clear();
    machine.run("check").exits(4).prints("not sound").prints("error[node-missing]");
    let metrics = machine.run("check -o prometheus");
    metrics
        .prints("kube_nodename_sound 0\n")
        .prints("kube_nodename_finding{code=\"node-missing\",level=\"error\"} 1\n");
}

#[test]
fn a_node_that_was_not_seen_is_a_warning_and_the_result_says_so() {
    for (reply, cause) in [
        (Reply::page(403), "the permission to get nodes"),
        (Reply::page(404), "HTTP 404"),
        (Reply::page(200), "holds no Nodes"),
        (Reply::Hang, "timed out"),
        (Reply::Reset, "reset"),
    ] {
        let (_aws, cluster, machine) = joined(good(), "");
        cluster.state().faults = vec![("GET", reply); 2];
        machine.run("check --timeout 2s").ok().prints("the Node was not seen").prints(cause);
        machine.run("check --timeout 2s --strict").exits(4);
    }
}

#[test]
fn the_boot_path_never_asks_the_api_server() {
    let (_aws, cluster, machine) = joined(node(PDN, "", ""), "");
    for command in ["pre-start", "apply", "explain", "print name", "check --node none"] {
        machine.run(command).ok();
    }
    assert_eq!(cluster.server.requests().len(), 0);
}

#[test]
fn no_credential_plugin_runs_under_root() {
    let (_aws, cluster, machine) = joined(good(), "");
    let plugin = format!(
        "exec: {{apiVersion: v1, command: touch, args: [{}]}}",
        machine.path("ran").display()
    );
    machine.write(KUBECONFIG, cluster.kubeconfig_with(&plugin));
    machine.run("check").ok().prints("none is run under --root");
    assert_eq!(machine.read("ran"), None);
}

#[test]
fn with_no_dmi_another_machine_id_and_address_show_another_machine() {
    let (_aws, machine) = default_vpc();
    machine.remove(UUID);
    machine.write("etc/machine-id", "ours\n");
    machine.run("apply --cloud none").ok();
    for (id, ip, is_anothers) in
        [("theirs", "10.9.9.9", true), ("ours", "10.9.9.9", false), ("theirs", "10.0.0.5", false)]
    {
        let mut node = node("ip-10-0-0-5", "", ip);
        node["status"]["nodeInfo"]["machineID"] = id.into();
        let findings = machine.check_with(&node, "-o json").findings();
        assert_eq!(findings.contains(&"error node-other-machine".into()), is_anothers, "{id} {ip}");
    }
}
