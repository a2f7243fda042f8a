//! What `check` says of a node whose files alone would mislead it, and that its hints do no harm.

use crate::{
    audit::audit,
    harness::*,
    publish::{in_cluster, own_node},
    support::cluster::Cluster,
};
use serde_json::json;
use std::time::{Duration, SystemTime};

/// A second machine with the same name and credentials. Both kubelets have run for an hour.
fn two_machines() -> ([Machine; 2], Cluster) {
    let cluster = Cluster::start(vec![node("host", "", "10.0.0.5")]);
    let an_hour_ago = SystemTime::now() - Duration::from_secs(3600);
    let boot = an_hour_ago.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs();
    let machine = |number: u8| {
        let machine = Machine::new("host");
        machine.write(UUID, uuid(number));
        machine.write("proc/sys/kernel/random/boot_id", format!("boot-{number}"));
        machine.register("host");
        machine.run("apply").ok();
        machine.write(KUBECONFIG, cluster.kubeconfig());
        machine.start_kubelet("--hostname-override=host");
        machine.write("proc/stat", format!("btime {boot}\n"));
        machine.write("proc/812/stat", format!("812 (kubelet){}", " 1".repeat(30)));
        machine
    };
    ([machine(0), machine(1)], cluster)
}

fn uuid(number: u8) -> String {
    format!("1111111{number}-2222-3333-4444-555555555555")
}

fn kubelet_reports(cluster: &Cluster, number: u8) {
    cluster.state().nodes[0]["status"]["nodeInfo"] =
        json!({"systemUUID": uuid(number), "bootID": format!("boot-{number}")});
}

#[test]
fn two_machines_on_one_node_fail_every_audit_whichever_has_written_last() {
    for turns in 0..16_u8 {
        let (machines, cluster) = two_machines();
        kubelet_reports(&cluster, 0);
        machines[0].run("check --publish").ok();
        for round in 0..4 {
            kubelet_reports(&cluster, turns >> round & 1);
            machines[1 - round % 2].run("check --publish").exits(4);
            for last in [0, 1] {
                kubelet_reports(&cluster, last);
                audit(&[own_node(&cluster)], "").exits(4).prints("error[node-other-machine]");
            }
            assert_eq!(own_node(&cluster)["status"]["conditions"][1]["status"], "True");
        }
    }
}

#[test]
fn the_error_ends_when_the_machine_that_stays_restarts_its_kubelet() {
    let (machines, cluster) = two_machines();
    kubelet_reports(&cluster, 0);
    machines[1].run("check --publish").exits(4);
    let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs();
    machines[0].write("proc/stat", format!("btime {now}\n"));
    machines[0].run("check --publish").ok();
    audit(&[own_node(&cluster)], "").ok();
}

#[test]
fn a_node_that_is_still_ready_from_before_a_lock_out_proves_nothing() {
    let ([machine, _], cluster) = two_machines();
    kubelet_reports(&cluster, 0);
    machine.start_kubelet("");
    machine.set_hostname("renamed");
    for (heartbeat, code) in [("2020-01-01T00:00:00Z", 4), ("9000-01-01T00:00:00Z", 0)] {
        cluster.state().nodes[0]["status"]["conditions"][0]["lastHeartbeatTime"] = heartbeat.into();
        machine.run("check").exits(code);
    }
}

#[test]
fn a_certificate_that_k3s_keeps_in_its_own_place_is_not_gone() {
    let machine = Machine::new("host");
    let k3s = crate::support::installer::get("k3s");
    machine.install("k3s");
    machine.write(k3s.certificate, certificate("system:node:host"));
    machine.write(k3s.kubeconfig, "");
    machine.write("run/systemd/system/.keep", "");
    machine.run("check --node none").lacks("locked-out");
}

#[test]
fn no_step_for_an_impostor_deletes_the_node() {
    let (machines, cluster) = two_machines();
    kubelet_reports(&cluster, 0);
    machines[1]
        .run("reset")
        .exits(4)
        .logs("another machine works as this Node")
        .lacks("delete node");
    machines[0].run("reset").exits(4).logs("delete node");
}

#[test]
fn a_new_hostname_under_a_kubelet_that_started_before_us_raises_nothing() {
    let (_aws, machine, cluster) = in_cluster();
    machine.start_kubelet("--node-ip=10.0.0.5");
    machine.set_hostname("renamed");
    machine.run("check --strict --publish").ok();
    audit(&[own_node(&cluster)], "--strict --require-protected").ok();
}

#[test]
fn a_node_that_a_late_controller_has_never_worked_on_is_not_sound() {
    let (_aws, machine, cluster) = in_cluster();
    cluster.state().nodes = vec![node(PDN, PROVIDER_ID, "10.0.0.5")];
    machine.run("check --publish").exits(4).prints("kubectl taint node");
    audit(&[own_node(&cluster)], "").exits(4).prints("error[node-uninitialized]");
    audit(&[initialised(own_node(&cluster))], "").ok();
}

#[test]
fn credentials_of_another_node_are_an_error_that_names_it() {
    let (_aws, machine, cluster) = in_cluster();
    let message =
        format!("nodes is forbidden: node 'other' cannot read '{PDN}', only its own Node object");
    let refusal = Reply::Text(403, json!({"kind": "Status", "message": message}).to_string());
    cluster.state().faults = vec![("GET", refusal)];
    machine.run("check").exits(4).prints("error[credentials-differ]").prints("the node other");
}

#[test]
fn a_certificate_that_is_gone_is_named_with_a_remedy_that_keeps_the_server() {
    let (_aws, machine) = sound();
    machine.write("run/systemd/system/.keep", "");
    machine.remove("var/lib/kubelet/pki");
    let run = machine.run("check");
    run.exits(4).prints("error[locked-out]: the client certificate").prints("s|server: .*|");
}

#[test]
fn an_override_that_each_start_works_out_anew_is_no_protection() {
    let (_aws, machine) = sound();
    machine.set_exec_start("/usr/bin/kubelet $KUBELET_EXTRA_ARGS --hostname-override=${X}");
    machine.write(
        "etc/systemd/system/kubelet.service.d/30-own.conf",
        "[Service]\nEnvironmentFile=/run/own.env\n",
    );
    machine.write("run/own.env", format!("X={PDN}\n"));
    let run = machine.run("check -o json");
    assert_eq!(run.finds("error drop-in-overridden").json()["protection"], "unprotected");
    for command in ["explain", "apply"] {
        machine.run(command).says("take that flag out of ExecStart");
    }
}

#[test]
fn a_kube_proxy_that_goes_by_another_hostname_is_a_warning() {
    let (_aws, machine) = sound();
    let unit = |flag| format!("[Service]\nExecStart=/usr/bin/kube-proxy {flag}\n");
    machine.write("etc/systemd/system/kube-proxy.service", unit(""));
    machine.run("check").ok().prints("kube-proxy.service goes by the hostname");
    machine.write(
        "etc/systemd/system/kube-proxy.service",
        unit("--hostname-override=${KUBELET_NODE_NAME}"),
    );
    machine.run("check").ok().lacks("kube-proxy");
}

#[test]
fn a_node_ip_that_is_no_address_is_named() {
    let machine = Machine::new("host");
    machine.write(EXTRA_ARGS, "KUBELET_EXTRA_ARGS=--node-ip=${ADDRESS}\n");
    machine.run("apply --node-ip ipv4").says("is no address");
}

#[test]
fn a_packages_own_unit_is_not_to_be_edited() {
    let machine = Machine::new("host");
    machine.remove("usr/lib/systemd/system/kubelet.service.d");
    machine.write(
        "usr/lib/systemd/system/kubelet.service",
        "[Service]\nExecStart=/usr/bin/kubelet $KUBELET_ARGS\n",
    );
    machine.run("explain").says("systemctl edit kubelet");
}

#[test]
fn a_kubelet_behind_snap_run_is_judged_by_its_process() {
    let cluster = Cluster::start(vec![node("host", "", "10.0.0.5")]);
    let machine = Machine::new("host");
    machine.set_exec_start("/usr/bin/snap run kubelet.daemon");
    machine.write("root/cdk/kubeconfig", cluster.kubeconfig());
    machine.start_kubelet("--kubeconfig=/root/cdk/kubeconfig");
    assert_eq!(machine.run("check -o json").lacks("has not joined").json()["node_seen"], true);
}

#[test]
fn an_expired_certificate_in_the_kubeconfig_yields_to_the_rotated_one() {
    let (_aws, machine, cluster) = in_cluster();
    let stale =
        "client-certificate-data: c3RhbGU=, client-key-data: c3RhbGU=, token: secret-bearer";
    machine.write(KUBECONFIG, cluster.kubeconfig_with(stale));
    assert_eq!(machine.run("check -o json").json()["node_seen"], true);
}
