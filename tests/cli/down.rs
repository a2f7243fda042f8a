//! Why a node is down, and what `audit` says of its remains.

use crate::{
    audit::{audit, codes},
    harness::*,
};
use serde_json::{Value, json};
use std::time::{Duration, SystemTime};

pub const OWN_DROP_IN: &str = "etc/systemd/system/kubelet.service.d/20-own.conf";
const PASSWORD: &str = "etc/rancher/node/password";
const K3S_CONFIG: &str = "etc/rancher/k3s/config.yaml";
const CHECK: &str = "check --node none -o json";

pub fn expire(machine: &Machine) {
    let mut params = rcgen::CertificateParams::default();
    params.distinguished_name.push(rcgen::DnType::CommonName, format!("system:node:{PDN}"));
    params.not_after = rcgen::date_time_ymd(2020, 1, 2);
    let certificate = params.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap();
    machine.write("var/lib/kubelet/pki/kubelet-client-1.pem", certificate.pem());
}

pub fn etcd_manifest(ip: &str) -> String {
    format!(
        "spec:\n  containers:\n  - command:\n    - etcd\n    - --listen-peer-urls=https://{ip}:2380\n"
    )
}

/// A Node of one and the same machine.
pub fn machine(name: &str, ready: &str) -> Value {
    let node = with(node(name, "", "10.0.0.5"), "/status/conditions/0/status", ready);
    with(node, "/status/nodeInfo", json!({"machineID": "m1"}))
}

fn silent(node: Value) -> Value {
    with(node, "/status/conditions/0/status", "Unknown")
}

fn boot(machine: &Machine) {
    machine.write("run/systemd/system/.keep", "");
    machine.write("usr/local/bin/kube-nodename", "");
}

#[track_caller]
fn first_error(run: &Run) -> String {
    let first = &run.exits(4).json()["findings"][0];
    ["code", "message", "remedy"].map(|field| first[field].as_str().unwrap()).join(" | ")
}

#[track_caller]
fn has_all(text: &str, pieces: &[&str]) {
    assert!(pieces.iter().all(|piece| text.contains(piece)), "{text}");
}

fn joined_k3s() -> Machine {
    let machine = Machine::new("edge");
    machine.install("k3s");
    machine.write(PASSWORD, "p");
    machine.write("var/lib/rancher/k3s/agent/client-kubelet.crt", certificate("system:node:edge"));
    machine.run("apply").ok();
    machine.run(CHECK).ok();
    machine
}

#[test]
fn an_expired_certificate_is_named_unless_the_node_reports() {
    let (_aws, machine) = sound();
    expire(&machine);
    has_all(
        &first_error(&machine.run(CHECK)),
        &["locked-out", "2020-01-02", &format!("--client-name system:node:{PDN}")],
    );
    machine.check_with(&good(), "").ok();
}

#[cfg(feature = "cluster")]
#[test]
fn a_401_locks_out_only_if_the_credentials_are_kubelets() {
    let (_aws, machine) = sound();
    let cluster = crate::support::cluster::Cluster::start(vec![good()]);
    machine.write(KUBECONFIG, cluster.kubeconfig_with("token: revoked"));
    has_all(&first_error(&machine.run("check -o json")), &["locked-out", "401"]);
    machine
        .run(&format!("check --kubeconfig {}", machine.path(KUBECONFIG).display()))
        .ok()
        .prints("401");
}

#[test]
fn a_stopped_kubelet_is_an_error_only_on_a_running_node_that_has_joined() {
    let (_aws, machine) = sound();
    machine.remove("proc/812");
    machine.run(CHECK).ok().finds("warning kubelet-not-running");
    boot(&machine);
    machine.run(CHECK).exits(4).finds("error kubelet-not-running");
    machine.remove_all(&["var/lib/kubelet", KUBECONFIG]);
    machine.run(CHECK).finds("warning kubelet-not-running");
}

#[test]
fn a_moved_control_plane_is_named_with_its_files() {
    let (_aws, machine) = sound();
    let api_server =
        "spec: {containers: [{command: [kube-apiserver, --advertise-address=10.0.0.50]}]}";
    machine.write("etc/kubernetes/manifests/kube-apiserver.yaml", api_server);
    machine.check_with(&good(), "-o json").ok().finds("warning control-plane-moved");
    machine.write("etc/kubernetes/manifests/etcd.yaml", etcd_manifest("10.0.0.50"));
    machine.write("etc/kubernetes/admin.conf", "server: https://10.0.0.50:6443");
    machine.write("etc/kubernetes/other.conf", "server: https://10.0.0.5:6443");
    let error = first_error(&machine.run(CHECK));
    has_all(
        &error,
        &["control-plane-moved", "10.0.0.50", "etcd.yaml", "kube-apiserver.yaml", "admin.conf"],
    );
    assert!(!error.contains("other.conf"));
}

#[test]
fn an_etcd_server_is_told_when_its_address_or_its_route_has_moved() {
    let machine = joined_k3s();
    machine.write(
        "var/lib/rancher/k3s/server/db/etcd/config",
        "initial-advertise-peer-urls: https://10.0.0.7:2380",
    );
    machine.set_addresses(&["10.0.0.5"]);
    has_all(
        &first_error(&machine.run(CHECK)),
        &["control-plane-moved", "k3s server --cluster-reset"],
    );
    machine.set_addresses(&["10.0.0.5", "10.0.0.7"]);
    machine.run(CHECK).ok().finds("warning control-plane-moved").prints("apply --node-ip 10.0.0.7");
    machine.run("apply --node-ip 10.0.0.7").ok();
    machine.run(CHECK).ok().lacks("control-plane-moved");
}

#[test]
fn a_password_that_is_gone_or_newer_than_the_join_is_named() {
    let machine = joined_k3s();
    let file = std::fs::File::options().write(true).open(machine.path(PASSWORD)).unwrap();
    file.set_modified(SystemTime::now() + Duration::from_secs(3600)).unwrap();
    has_all(
        &first_error(&machine.run(CHECK)),
        &["node-password-rejected", "is newer", "edge.node-password.k3s"],
    );
    machine.remove(PASSWORD);
    has_all(&first_error(&machine.run(CHECK)), &["node-password-rejected", "is gone"]);
}

#[test]
fn an_agent_that_was_installed_again_is_told_of_its_old_password() {
    let agent = joined_k3s();
    agent.remove("var/lib/rancher");
    agent.write("etc/machine-id", "m2\n");
    has_all(
        &first_error(&agent.check_with(&machine("edge", "Unknown"), "-o json")),
        &["edge.node-password.k3s"],
    );
}

#[test]
fn settings_that_would_stop_or_rename_k3s_are_errors() {
    let machine = joined_k3s();
    machine.write(K3S_CONFIG, "with-node-id: true");
    has_all(&first_error(&machine.run(CHECK)), &["installer-renames", "with-node-id"]);
    machine.set_addresses(&["10.0.0.5"]);
    machine.write(K3S_CONFIG, "node-ip: 10.0.0.5\ncluster-cidr: 10.42.0.0/16,fd00:42::/56");
    has_all(&first_error(&machine.run(CHECK)), &["cluster-cidr has fd00:42::/56", K3S_CONFIG]);
}

#[test]
fn repair_offers_k3s_the_way_back_to_an_earlier_name() {
    let machine = joined_k3s();
    machine.remove("etc/kubernetes");
    machine.write("node.json", node("edge", "", "10.0.0.5").to_string());
    let run = machine.run(&format!("repair --node {}", machine.path("node.json").display()));
    run.prints("node-name: OLD")
        .prints("systemctl restart k3s-agent")
        .prints("kubectl delete node edge");
}

#[test]
fn an_absent_environment_file_is_an_error_only_if_the_unit_requires_it() {
    let (_aws, machine) = sound();
    boot(&machine);
    machine.write(OWN_DROP_IN, "[Service]\nEnvironmentFile=-/etc/eks/kubelet/environment\n");
    machine.run(CHECK).lacks("installer-unfinished");
    machine.write(OWN_DROP_IN, "[Service]\nEnvironmentFile=/etc/eks/kubelet/environment\n");
    has_all(
        &first_error(&machine.run(CHECK)),
        &["installer-unfinished", "/etc/eks/kubelet/environment"],
    );
}

#[test]
fn an_operators_value_is_traced_to_its_file() {
    let (_aws, machine) = sound();
    machine.set_exec_start("/bin/kubelet --node-ip=${KUBELET_NODE_IP} $KUBELET_EXTRA_ARGS");
    machine.write(OWN_DROP_IN, "[Service]\nEnvironment=KUBELET_NODE_IP=10.9.9.9\n");
    machine
        .run("explain --node-ip 10.0.0.0/24")
        .prints(&format!("KUBELET_NODE_IP in /{OWN_DROP_IN}"));
}

#[test]
fn a_literal_override_protects_the_name_without_us() {
    let machine = Machine::new("host");
    machine.register("worker");
    machine.set_exec_start(&format!(
        "/bin/kubelet --kubeconfig=/{KUBECONFIG} --hostname-override=worker"
    ));
    machine.start_kubelet("--hostname-override=worker");
    let run = machine.run(&format!("{CHECK} --strict"));
    assert_eq!(run.ok().finds("note name-pinned").json()["protection"], "protected");
    machine.run_unchanged("apply --adopt", 0);
    machine
        .set_exec_start(&format!("/bin/kubelet --kubeconfig=/{KUBECONFIG} --hostname-override=%H"));
    machine.run(CHECK).exits(4);
}

#[test]
fn a_ghost_is_named_with_its_removal_and_the_live_node_is_spared() {
    let nodes = [machine("new", "True"), machine("old", "Unknown")];
    assert_eq!(codes(&audit(&nodes, "-o json")), ["", "ghost-node node-not-ready"]);
    audit(&nodes, "")
        .exits(4)
        .prints("error[ghost-node]")
        .prints("`kubectl delete node old`")
        .prints("labels and taints");

    let mut servers = nodes.clone();
    servers[1]["metadata"]["labels"]["node-role.kubernetes.io/etcd"] = "true".into();
    audit(&servers, "").prints("ghost-node").lacks("delete node old");
}

#[test]
fn a_machine_id_alone_makes_no_ghost() {
    let off = with(machine("b", "Unknown"), "/status/addresses/0/address", "10.0.0.6");
    let run = audit(&[machine("a", "True"), off], "-o json");
    assert_eq!(codes(&run), ["duplicate-machine-id", "node-not-ready duplicate-machine-id"]);
}

#[test]
fn the_cause_that_will_cost_the_node_comes_first() {
    let nodes =
        [initialised(node("a", "gce://p/z/a", "10.0.0.1")), silent(node("b", "", "10.0.0.2"))];
    assert_eq!(audit(&nodes, "-o json").json()["nodes"][1]["cause"], "node-provider-id-missing");
}

#[test]
fn nodes_that_are_no_ec2_instances_and_redacted_addresses_are_sound() {
    let nodes = [
        initialised(node("i-1", "aws:///us-east-1a/i-1", "10.x.x.x")),
        node("hyperpod-i-2", "aws:///use1-az2/sagemaker/cluster/hyperpod-abc-i-2", "10.0.0.2"),
        node("mi-3", "eks-hybrid:///us-east-1/cluster/mi-3", "10.0.0.3"),
    ];
    assert_eq!(codes(&audit(&nodes, "-o json")), ["", "", ""]);
}

#[test]
fn of_two_reports_for_one_name_the_failing_one_counts() {
    let (_aws, machine) = sound();
    machine.write(NAME, "other\n");
    machine.write("reports/a.json", &machine.run(CHECK).exits(4).stdout);
    machine.write(NAME, format!("{PDN}\n"));
    machine.write("reports/b.json", &machine.run(CHECK).ok().stdout);
    audit(&[good()], &format!("--reports {}", machine.path("reports").display()))
        .exits(4)
        .prints("a.json");
}

#[cfg(feature = "cluster")]
#[test]
fn a_refused_patch_shows_the_servers_message() {
    for status in [400, 422] {
        let (_aws, machine) = sound();
        let cluster = crate::support::cluster::Cluster::start(vec![good()]);
        machine.write(KUBECONFIG, cluster.kubeconfig());
        let body = json!({"kind": "Status", "message": "denied by policy"}).to_string();
        cluster.state().faults = vec![("PATCH", Reply::Text(status, body))];
        machine.run("check --publish").exits(1).logs("denied by policy");
    }
}

#[test]
fn the_troubleshooting_page_names_only_codes_that_exist() {
    let page = include_str!("../../docs/troubleshooting.md");
    let in_tables =
        page.lines().filter(|line| line.starts_with("| ") && !line.contains("`check` says"));
    let cells = in_tables
        .filter(|line| line.matches(" | ").count() == 2)
        .filter_map(|line| line.split(" | ").nth(1));
    let in_prose = page.split("`check` says ").skip(1).filter(|rest| rest.starts_with('`'));
    let sentences = in_prose.map(|rest| rest.split(['.', ':', '\n']).next().unwrap());
    let named: Vec<_> =
        cells.chain(sentences).flat_map(|text| text.split('`').skip(1).step_by(2)).collect();
    assert!(named.len() > 20, "{named:?}");
    for code in named {
        assert!(
            include_str!("../../docs/findings.md").contains(&format!("| `{code}` |")),
            "{code}"
        );
    }
}
