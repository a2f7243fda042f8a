//! `audit`.

use crate::harness::*;
use serde_json::{Value, json};
use snapbox::{assert_data_eq, file};

const LABEL: &str = "/metadata/labels/kubernetes.io~1hostname";

fn on_aws(number: usize) -> Value {
    let (name, ip) = (format!("ip-10-0-{number}-5.ec2.internal"), format!("10.{}.{}.5", number / 256, number % 256));
    node(&name, &format!("aws:///us-east-1a/i-{number}"), &ip)
}

fn audit_bytes(bytes: impl AsRef<[u8]>, options: &str) -> Run {
    let machine = Machine::new("laptop");
    machine.write("nodes", bytes);
    machine.run(&format!("audit --nodes {} {options}", machine.path("nodes").display()))
}

pub fn audit(nodes: &[Value], options: &str) -> Run {
    audit_bytes(json!({"kind": "List", "items": nodes}).to_string(), options)
}

/// The codes of each Node, in the order of their names.
fn codes(run: &Run) -> Vec<String> {
    let of = |node: &Value| {
        node["findings"].as_array().unwrap().iter().map(|it| it["code"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    run.json()["nodes"].as_array().unwrap().iter().map(of).collect()
}

#[test]
fn only_the_nodes_that_a_switch_would_rename_are_named() {
    let in_tree = |number| if number < 4 { with(on_aws(number), LABEL, "short") } else { on_aws(number) };
    let run = audit(&(0..8).map(in_tree).collect::<Vec<_>>(), "-o json");
    assert_eq!(codes(run.ok()), [["would-be-renamed"; 4], [""; 4]].concat());
    audit(&[in_tree(0)], "--strict").exits(4);
    let external = with(in_tree(0), "/status/nodeInfo/kubeletVersion", "v1.31.4");
    audit(&[external], "--strict").ok();
}

#[test]
fn a_broken_cluster_is_grouped_by_finding() {
    let nodes = [
        on_aws(1),
        with(on_aws(2), LABEL, "ip-10-0-2-5"),
        with(on_aws(3), "/spec/providerID", "i-1"),
        with(on_aws(4), "/spec/providerID", "aws://i-4"),
        with(
            node("worker", "", ""),
            "/spec/taints",
            json!([{"key": "node.cloudprovider.kubernetes.io/uninitialized"}]),
        ),
    ];
    assert_data_eq!(audit(&nodes, "").exits(4).stdout.as_str(), file!["snapshots/audit.txt"].raw());
}

#[test]
fn a_controller_that_deletes_what_it_cannot_find_is_named() {
    let nodes = [node("a", "gce://p/z/a", "10.0.0.1"), node("b", "", "10.0.0.2")];
    assert_eq!(codes(audit(&nodes, "-o json").exits(4)), ["", "node-provider-id-missing would-be-deleted"]);
}

#[test]
fn an_id_for_a_controller_that_we_do_not_know_is_no_fault() {
    let nodes = [node("a", "k3s://a", "10.0.0.1"), node("b", "nutanix://b", "10.0.0.2")];
    audit(&nodes, "--strict").ok().says("no controller's rules were applied");
}

#[test]
fn a_report_clears_a_protected_node_and_adds_what_only_the_node_sees() {
    let (_aws, machine) = default_vpc();
    let in_tree = with(node(PDN, PROVIDER_ID, "10.0.0.5"), LABEL, "ip-10-0-0-5");
    machine.write(EXTRA_ARGS, "KUBELET_EXTRA_ARGS=--cloud-provider=aws\n");
    machine.register(PDN);
    machine.start_kubelet("--cloud-provider=aws");
    let with_report = || {
        machine.write("reports/a.json", machine.check_with(&in_tree, "-o json").stdout);
        audit(std::slice::from_ref(&in_tree), &format!("--reports {}", machine.path("reports").display()))
    };
    with_report().exits(4).says("would-be-renamed").says("drop-in-missing");
    machine.run("apply").ok();
    machine.write("reports/failed.json", "");
    with_report().ok().lacks("would-be-renamed").lacks("Not known").says("\"failed.json\" is skipped");
}

#[test]
fn a_file_of_nodes_reads_the_same_in_any_form() {
    let nodes = [on_aws(1), with(on_aws(2), "/spec/providerID", "")];
    let (list, yaml) = (json!({"kind": "List", "items": nodes}), |it: &Value| serde_saphyr::to_string(it).unwrap());
    let utf16 = |text: String| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms: [Vec<u8>; 8] = [
        format!("\u{feff}\r\n{list:#}").replace('\n', "\r\n").into(),
        json!(nodes).to_string().into(),
        format!("{}\n{}", nodes[0], nodes[1]).into(),
        yaml(&list).into(),
        format!("\u{feff}\n{}", yaml(&list)).replace('\n', "\r\n").into(),
        format!("---\n{}---\n{}", yaml(&nodes[0]), yaml(&nodes[1])).into(),
        utf16(format!("{list:#}")),
        utf16(yaml(&list)),
    ];
    for (row, bytes) in forms.iter().enumerate() {
        assert_eq!(codes(&audit_bytes(bytes, "-o json")), ["", "node-provider-id-missing"], "row {row}");
    }
    for (text, cause) in [
        ("\n", "kubectl has probably failed"),
        ("{\"kind\": \"List\", \"items\": [{\"kind\": \"Pod\"}]}", "not a Node"),
        ("{\"items\": [", "not JSON"),
        ("NAME STATUS\nsecret Ready\n", "holds no Nodes"),
    ] {
        audit_bytes(text, "").exits(2).says(cause);
    }
}

#[test]
fn a_file_past_the_limit_is_refused_unread() {
    let machine = Machine::new("laptop");
    std::fs::File::create(machine.path("nodes")).unwrap().set_len((2 << 30) + 1).unwrap();
    machine.run(&format!("audit --nodes {}", machine.path("nodes").display())).exits(2).says("limit of 2 GiB");
}

#[cfg(feature = "cluster")]
mod api {
    use super::on_aws;
    use crate::{
        harness::*,
        support::{
            cluster::{BEARER, Cluster},
            dns,
        },
    };

    fn cluster_of(count: usize) -> (Cluster, Machine) {
        let (cluster, mut machine) = (Cluster::start((0..count).map(on_aws).collect()), Machine::new("laptop"));
        machine.write("home/.kube/config", cluster.kubeconfig());
        machine.env.insert("HOME", machine.path("home").display().to_string());
        (cluster, machine)
    }

    #[test]
    fn a_listing_comes_in_pages_and_starts_again_when_it_expires() {
        let (cluster, machine) = cluster_of(1100);
        cluster.state().faults.push(("continue=1000", Reply::page(410)));
        machine.run("audit -v").ok().says("sound: 1100 Nodes").says("starts again");
        assert_eq!(cluster.server.requests().len(), 6);
    }

    #[test]
    fn a_long_listing_shows_progress() {
        let (cluster, machine) = cluster_of(501);
        cluster.state().latency = std::time::Duration::from_millis(1100);
        assert_eq!(machine.run("audit").ok().stderr, "read 500 Nodes so far\n");
    }

    #[test]
    fn a_refusal_names_the_permission_and_silence_ends_at_the_deadline() {
        let (cluster, machine) = cluster_of(1);
        cluster.state().faults = vec![("GET", Reply::page(403)), ("GET", Reply::Hang)];
        machine.run("audit").exits(1).says("the permission to list nodes");
        machine.run("audit --timeout 500ms").exits(3).says("timed out");
        machine.run("audit --context other").exits(3).says("127.0.0.1:9");
        machine.run("audit --context unknown").exits(2).says("unknown");
    }

    #[test]
    fn a_servers_name_is_looked_up_by_us_and_a_proxy_is_obeyed() {
        let (cluster, machine) = cluster_of(1);
        let address = cluster.server.address();
        machine.write("home/.kube/config", cluster.kubeconfig().replace(&address.ip().to_string(), "api.example"));
        machine.run(&format!("audit --dns-server {}", dns::serve(&[("api.example", cluster.server.ipv4())]))).ok();
        assert_eq!(cluster.server.requests()[0].headers["host"], format!("api.example:{}", address.port()));

        let proxy = Server::start(|_| Reply::page(502));
        let with_proxy = format!("https://api.example', proxy-url: '{}", proxy.url());
        machine.write("home/.kube/config", cluster.kubeconfig().replace(&cluster.server.url(), &with_proxy));
        machine.run("audit").exits(3);
        assert_eq!((&*proxy.requests()[0].method, &*proxy.requests()[0].path), ("CONNECT", "api.example:443"));
    }

    #[test]
    fn loopback_is_not_sent_through_the_environments_proxy() {
        let (_cluster, mut machine) = cluster_of(1);
        machine.env.insert("HTTPS_PROXY", "http://127.0.0.1:9".into());
        machine.run("audit").ok();
    }

    /// A plugin runs only on the real root, of which `audit` reads nothing for a server with an address.
    #[test]
    fn as_a_kubectl_plugin_it_audits_and_runs_a_credential_plugin() {
        let (cluster, machine) = cluster_of(1);
        machine.link("kubectl-nodename", BINARY);
        let audit_with = |script: &str| {
            machine.write("plugin.sh", script);
            let (version, path) = ("client.authentication.k8s.io/v1", machine.path("plugin.sh"));
            let user = format!("exec: {{apiVersion: {version}, command: /bin/sh, args: [{}]}}", path.display());
            machine.write("home/.kube/config", cluster.kubeconfig_with(&user));
            Run::of(std::process::Command::new(machine.path("kubectl-nodename")).env_clear().envs(&machine.env))
        };
        audit_with(&format!("echo '{{\"status\": {{\"token\": \"{BEARER}\"}}}}'")).ok().says("sound: 1 Node");
        audit_with("echo secret-token; exit 1").exits(2).says("gave no credentials");
    }
}
