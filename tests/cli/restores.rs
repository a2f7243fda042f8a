//! The rows of the clone table that ask the cluster.

use crate::{
    harness::*,
    support::{cloud::Cloud, cluster::Cluster},
};
use serde_json::json;

const SIGHTING: &str = "etc/kubernetes/node.clone.json";
const OLD_UUID: &str = "11111111-2222-3333-4444-555555555555";
const NEW_UUID: &str = "99999999-2222-3333-4444-555555555555";
const READY: &str = "/status/conditions/0/status";

/// Joins this machine under its hostname, and returns its cluster.
fn join(machine: &Machine, options: &str) -> Cluster {
    let name = machine.read(HOSTNAME).unwrap().trim().to_owned();
    let cluster = Cluster::start(vec![with(
        node(&name, "", "10.0.0.5"),
        "/status/nodeInfo/systemUUID",
        OLD_UUID,
    )]);
    cluster.state().leases.insert(name.clone(), 1);
    machine.register(&name);
    machine.write(KUBECONFIG, cluster.kubeconfig());
    machine.run(&format!("apply {options}")).ok();
    cluster
}

fn copied(options: &str) -> (Machine, Cluster) {
    let machine = Machine::new("vm-1");
    let cluster = join(&machine, options);
    machine.write(UUID, NEW_UUID);
    (machine, cluster)
}

fn fall_silent(cluster: &Cluster) {
    cluster.state().renewing.clear();
    *cluster.state().nodes[0].pointer_mut(READY).unwrap() = "Unknown".into();
}

#[test]
fn a_copy_that_has_seen_the_original_alive_stays_refused_until_it_is_told() {
    let (machine, cluster) = copied("");
    cluster.state().renewing.insert("vm-1".into());
    machine.run("pre-start").exits(4).logs("renew its Lease");
    fall_silent(&cluster);
    machine.run_unchanged("pre-start", 4).logs("renew its Lease");
    cluster.server.stop();
    machine.run_unchanged("pre-start", 4);

    machine.run("apply --name vm-1").ok();
    assert_eq!((machine.start(), machine.read(SIGHTING)), ("vm-1".into(), None));
}

#[test]
fn a_still_lease_is_watched_once_whatever_the_node_says() {
    let (machine, cluster) = copied("");
    machine.run("pre-start").ok().logs("nothing renews its Lease");
    let requests = cluster.server.requests();
    assert!(requests.len() > 2 && requests.iter().all(|it| it.path.contains("/leases/vm-1")));
    cluster.state().renewing.insert("vm-1".into());
    machine.run("pre-start").ok().lacks("warning");
    assert_eq!(cluster.server.requests().len(), requests.len());
}

#[test]
fn a_watch_that_fails_or_is_cut_short_is_made_again_at_the_next_start() {
    for (line, faults) in [("pre-start --timeout 1s", 0), ("pre-start", 999)] {
        let (machine, cluster) = copied("");
        cluster.state().faults = vec![("GET", Reply::page(503)); faults];
        machine.run(line).ok().logs("the cluster cannot be asked");
        cluster.state().faults.clear();
        cluster.state().renewing.insert("vm-1".into());
        machine.run("apply").ok().lacks("warning");
        machine.run("pre-start").exits(4).logs("renew its Lease");
    }
}

#[test]
fn what_one_copy_has_seen_does_not_hold_for_its_own_copy() {
    let (machine, cluster) = copied("");
    cluster.state().renewing.insert("vm-1".into());
    machine.run("pre-start").exits(4);
    fall_silent(&cluster);
    machine.write(UUID, NEW_UUID.replace('9', "8"));
    machine.run("pre-start").ok();
}

#[test]
fn a_still_or_missing_lease_is_a_restore_and_later_starts_ask_nothing() {
    for (options, is_gone) in [("", true), ("--set-hostname", false)] {
        let (machine, cluster) = copied(options);
        if is_gone {
            cluster.state().leases.clear()
        }
        machine.run("pre-start").ok().logs("warning: this is taken for a restore");
        let asked = cluster.server.requests().len();
        machine.run("pre-start").ok().lacks("warning");
        assert_eq!(cluster.server.requests().len(), asked);
    }
}

#[test]
fn a_run_that_starts_no_kubelet_leaves_the_question_open() {
    let (machine, cluster) = copied("");
    machine.run("apply").ok().logs("next start will watch");
    assert!(cluster.server.requests().is_empty());
    cluster.state().renewing.insert("vm-1".into());
    machine.run("pre-start").exits(4);
}

#[test]
fn credentials_that_turn_up_after_a_late_mount_are_judged_then() {
    let (machine, cluster) = copied("");
    cluster.state().renewing.insert("vm-1".into());
    machine.remove_all(&["var/lib/kubelet", KUBECONFIG]);
    machine.run("apply").ok();
    machine.start();
    machine.register("vm-1");
    machine.write(KUBECONFIG, cluster.kubeconfig());
    machine.run("pre-start").exits(4).logs("renew its Lease");
}

#[test]
fn a_passing_fault_of_the_api_server_lets_no_copy_through() {
    let (machine, cluster) = copied("");
    cluster.state().renewing.insert("vm-1".into());
    cluster.state().faults = vec![("GET", Reply::page(503)); 2];
    machine.run("pre-start").exits(4);
}

#[test]
fn a_control_plane_that_is_restored_to_a_new_instance_starts_unless_told_not_to() {
    for (fixture, options, code) in
        [("aws", "", 0), ("aws", "--on-clone refuse", 4), ("hetzner", "", 0)]
    {
        let (cloud, machine) = Cloud::start(fixture);
        let cluster = join(&machine, options);
        cloud.clone_onto_other_instance(&machine);
        machine.set_hostname("os-hostname");
        cluster.server.stop();
        machine.run("pre-start").exits(code);
        let id = (code == 0).then(|| cloud.expected().provider_id);
        assert_eq!(machine.read(KUBELET_ENV).map(|_| machine.delivered("KUBELET_PROVIDER_ID")), id);
    }
}

#[test]
fn the_hostname_that_we_set_on_the_original_gives_way_on_a_new_instance() {
    for command in ["apply", "pre-start"] {
        let (aws, machine) = default_vpc();
        machine.run("apply --set-hostname").ok();
        let _cluster = join(&machine, "");
        machine.move_to_other_instance(&aws);
        machine.run(command).logs(&format!("apply --name {PDN}"));
        let hostnames =
            || [HOSTNAME, "etc/hostname"].map(|file| machine.read(file).unwrap().trim().to_owned());
        assert_eq!(hostnames(), [OTHER_PDN; 2]);
        machine.steps_aside("");
        machine.run(&format!("apply --name {PDN}")).ok();
        assert_eq!((machine.start(), hostnames()), (PDN.into(), [PDN; 2].map(String::from)));
    }
}

#[test]
fn a_vm_that_is_made_again_under_its_name_starts_even_with_a_controller() {
    let (cloud, machine) = Cloud::start("gce");
    let cluster = join(&machine, "");
    cloud.edit(&cloud.expected().id, "77");
    machine.write(UUID, NEW_UUID);
    cluster.state().faults = vec![("GET", Reply::page(401))];
    machine.run("pre-start").ok().logs("taken for a restore");
}

#[test]
fn a_restore_is_told_of_its_old_provider_id_but_never_to_leave_etcd() {
    let (aws, machine) = default_vpc();
    machine.install("k3s");
    machine.write("var/lib/rancher/k3s/server/db/etcd/member/wal", "");
    machine.write(
        "var/lib/rancher/k3s/agent/client-kubelet.crt",
        certificate("system:node:ip-10-0-0-5"),
    );
    machine.run("apply").ok();
    machine.move_to_other_instance(&aws);
    machine.run("pre-start").ok();
    let old = node("ip-10-0-0-5", PROVIDER_ID, "10.0.0.5");
    machine.check_with(&old, "").ok().prints("warning[node-provider-id-wrong]").lacks("delete it");
    machine.write("etc/rancher/k3s/config.yaml", "kubelet-arg: [cloud-provider=external]");
    machine.check_with(&old, "").exits(4).prints("out of etcd").lacks("delete it");
}

#[test]
fn a_k3s_agent_asks_its_server_and_with_a_new_hostname_joins_as_itself() {
    let machine = Machine::new("pi-1");
    let mut original = node("pi-1", "k3s://pi-1", "10.0.0.4");
    original["status"]["nodeInfo"]["machineID"] = json!("first");
    let cluster = Cluster::start(vec![original]);
    cluster.state().renewing.insert("pi-1".into());
    machine.install("k3s");
    machine.remove(UUID);
    machine.write("etc/machine-id", "first\n");
    machine.write("etc/rancher/k3s/config.yaml", format!("server: {}", cluster.server.url()));
    machine.write("var/lib/rancher/k3s/agent/client-kubelet.crt", certificate("system:node:pi-1"));
    let through_proxy = cluster.kubeconfig().replace(&cluster.server.url(), "http://127.0.0.1:9");
    machine.write("var/lib/rancher/k3s/agent/kubelet.kubeconfig", through_proxy);
    machine.run("pre-start").ok();

    // The server that it has joined is gone, and it knows another.
    let known = cluster.server.url().replace("http://", "");
    let balancer = "var/lib/rancher/k3s/agent/etc/k3s-agent-load-balancer.json";
    machine.write(balancer, json!({"ServerAddresses": [known]}).to_string());
    machine.write("etc/rancher/k3s/config.yaml", "server: https://127.0.0.1:9");
    machine.write("etc/machine-id", "second\n");
    machine.run("pre-start").ok().logs(&format!("cannot be asked: https://{known}"));
    machine.write("etc/rancher/k3s/config.yaml", format!("server: {}", cluster.server.url()));
    machine.run("pre-start").exits(4).logs("renew its Lease");

    machine.write("etc/machine-id", "third\n");
    machine.set_hostname("pi-2");
    let ours = || machine.read("etc/rancher/k3s/config.yaml.d/zzzz-kube-nodename.yaml");
    machine.steps_aside("");
    assert_eq!(ours(), None);
    machine.write("var/lib/rancher/k3s/agent/client-kubelet.crt", certificate("system:node:pi-2"));
    machine.run("pre-start").ok();
    assert!(ours().unwrap().contains("\"pi-2\""));
}

#[test]
fn a_stock_uuid_proves_nothing() {
    const STOCK: &str = "03000200-0400-0500-0006-000700080009";
    let machine = Machine::new("nuc");
    machine.write(UUID, STOCK);
    machine.write("etc/machine-id", "ours\n");
    machine.run("apply").ok();
    assert_eq!(machine.record()["fingerprint"], "machine-id:ours");
    let mut other = with(node("nuc", "", "10.9.9.9"), "/status/nodeInfo/systemUUID", STOCK);
    other["status"]["nodeInfo"]["machineID"] = json!("theirs");
    machine.check_with(&other, "-o json").exits(4).finds("error node-other-machine");
}
