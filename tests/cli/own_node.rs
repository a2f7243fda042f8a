//! `check` and `repair` with an API server.

use crate::{harness::*, support::cluster::Cluster};
use serde_json::Value;

/// A token node under an external controller, whose Node is this one.
fn joined(node: Value, options: &str) -> (Aws, Cluster, Machine) {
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
    assert_eq!((&report["node_seen"], &report["node"]["provider_id"]), (&true.into(), &PROVIDER_ID.into()));
    assert_eq!(report["tool_version"], env!("CARGO_PKG_VERSION"));
    humantime::parse_rfc3339(report["time"].as_str().unwrap()).unwrap();

    cluster.state().nodes.clear();
    machine.run("check").exits(4).says("not sound").says("error[node-missing]");
    let metrics = machine.run("check -o prometheus");
    metrics.says("kube_nodename_sound 0\n").says("kube_nodename_finding{code=\"node-missing\",level=\"error\"} 1\n");
}

#[test]
fn a_node_that_was_not_seen_is_a_warning_and_the_result_says_so() {
    for (reply, cause) in [
        (Reply::page(401), "does not accept these credentials"),
        (Reply::page(403), "the permission to get nodes"),
        (Reply::page(404), "HTTP 404"),
        (Reply::page(200), "holds no Nodes"),
        (Reply::Hang, "timed out"),
        (Reply::Reset, "reset"),
    ] {
        let (_aws, cluster, machine) = joined(good(), "");
        cluster.state().faults = vec![("GET", reply); 2];
        machine.run("check --timeout 2s").ok().says("the Node was not seen").says(cause);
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
    let plugin = format!("exec: {{apiVersion: v1, command: touch, args: [{}]}}", machine.path("ran").display());
    machine.write(KUBECONFIG, cluster.kubeconfig_with(&plugin));
    machine.run("check").ok().says("none is run under --root");
    assert_eq!(machine.read("ran"), None);
}

#[test]
fn repair_prints_and_then_does_the_safe_steps_once() {
    let (_aws, cluster, machine) = joined(node(PDN, "", ""), "");
    let script = machine.run_unchanged("repair", 4).stdout;
    let commands: Vec<_> = script.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let pieces = ["kube-nodename apply --node-ip ipv4", PROVIDER_ID, "systemctl restart kubelet", "/status/addresses"];
    assert!(commands.len() == 4 && commands.iter().zip(pieces).all(|(line, piece)| line.contains(piece)), "{script}");
    assert_eq!(cluster.patches().len(), 0);

    // Nothing is restarted under --root, so that step remains.
    machine.run("repair --yes").exits(4).says("systemctl restart kubelet");
    assert_eq!(cluster.state().nodes[0]["spec"]["providerID"], PROVIDER_ID);
    assert_eq!(cluster.state().nodes[0]["status"]["addresses"], Value::Null);
    machine.start_kubelet(&machine.print("kubelet-args"));
    cluster.state().nodes[0] = good();
    machine.run_unchanged("repair --yes", 0).says("No step is left");
    assert_eq!(cluster.patches().len(), 2);
}

#[test]
fn a_patch_fails_if_the_node_has_changed_or_a_permission_is_missing() {
    for broken in [node(PDN, "", "10.0.0.5"), node(PDN, PROVIDER_ID, "")] {
        let (_aws, cluster, machine) = joined(broken.clone(), "--node-ip ipv4");
        cluster.state().faults.push(("PATCH", Reply::page(403)));
        machine.run("repair --yes").exits(4).says("the permission to patch nodes");
        cluster.state().is_busy = true;
        machine.run("repair --yes").exits(4).says("the Node has changed since it was read");
        let now = cluster.state().nodes[0].clone();
        assert_eq!((&now["spec"], &now["status"]), (&broken["spec"], &broken["status"]));
    }
}

#[test]
fn repair_leaves_another_machines_node_alone() {
    for other in [
        with(node(PDN, "", ""), "/status/nodeInfo/systemUUID", "99999999-2222-3333-4444-555555555555"),
        node(PDN, &PROVIDER_ID.replace(ID, OTHER_ID), ""),
        node(PDN, "", "10.9.9.9"),
    ] {
        let (_aws, cluster, machine) = joined(other, "--node-ip ipv4");
        machine.run_unchanged("repair --yes", 4).lacks("kubectl --kubeconfig");
        assert_eq!(cluster.patches().len(), 0);
    }
}
