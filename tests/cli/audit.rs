//! `audit`.

use crate::harness::*;
use serde_json::{Value, json};
use snapbox::{assert_data_eq, file};

const LABEL: &str = "/metadata/labels/kubernetes.io~1hostname";

fn on_aws(number: usize) -> Value {
    let (name, ip) = (
        format!("ip-10-0-{number}-5.ec2.internal"),
        format!("10.{}.{}.5", number / 256, number % 256),
    );
    initialised(node(&name, &format!("aws:///us-east-1a/i-{number}"), &ip))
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
pub fn codes(run: &Run) -> Vec<String> {
    let of = |node: &Value| {
        node["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["code"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    };
    run.json()["nodes"].as_array().unwrap().iter().map(of).collect()
}

#[test]
fn a_list_may_share_one_anchor() {
    let item = |number| format!("- {{metadata: {{name: n{number}}}, status: *status}}\n");
    let head =
        "kind: List\nstatus: &status {conditions: [{type: Ready, status: 'True'}]}\nitems:\n";
    audit_bytes(head.to_owned() + &(0..101).map(item).collect::<String>(), "")
        .prints(": 101 Nodes");
}

#[test]
fn many_ghosts_make_one_section() {
    let ghost = |number| {
        let renamed = with(on_aws(number), "/metadata/name", format!("old-{number}"));
        [with(renamed, "/status/conditions/0/status", "Unknown"), on_aws(number)]
    };
    let run = audit(&(0..250).flat_map(ghost).collect::<Vec<_>>(), "");
    assert_eq!(run.prints("250 Nodes").stdout.matches("error[ghost-node]").count(), 1);
}

#[test]
fn only_the_nodes_that_a_switch_would_rename_are_named() {
    let in_tree =
        |number| if number < 4 { with(on_aws(number), LABEL, "short") } else { on_aws(number) };
    let run = audit(&(0..8).map(in_tree).collect::<Vec<_>>(), "-o json");
    assert_eq!(codes(run.ok()), [["would-be-renamed"; 4], [""; 4]].concat());
    audit(&[in_tree(0)], "--strict").exits(4);
    let external = with(in_tree(0), "/status/nodeInfo/kubeletVersion", "v1.31.4");
    audit(&[external], "--strict").ok();
}

#[test]
fn a_broken_cluster_is_grouped_by_cause() {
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
    let nodes = [initialised(node("a", "gce://p/z/a", "10.0.0.1")), node("b", "", "10.0.0.2")];
    assert_eq!(
        codes(audit(&nodes, "-o json").exits(4)),
        ["", "node-provider-id-missing would-be-deleted"]
    );
}

#[test]
fn with_no_sign_of_a_controller_no_node_needs_a_provider_id() {
    let nodes = [node("a", "gce://p/z/a", "10.0.0.1"), node("b", "", "10.0.0.2")];
    audit(&nodes, "--strict").ok().prints("No Node shows a cloud controller");
    audit(&nodes, "--cloud gce").exits(4).prints("node-provider-id-missing");
}

#[test]
fn one_private_address_behind_two_nats_is_only_a_warning() {
    let behind = |name, external: &str| {
        let address = json!({"type": "ExternalIP", "address": external});
        with(node(name, "", "10.0.0.1"), "/status/addresses/1", address)
    };
    audit(&[behind("a", "192.0.2.1"), behind("b", "192.0.2.2")], "")
        .ok()
        .prints("warning[duplicate-address]");
    audit(&[behind("a", "192.0.2.1"), behind("b", "192.0.2.1")], "")
        .exits(4)
        .prints("error[duplicate-address]");
}

#[test]
fn an_id_for_a_controller_that_we_do_not_know_is_no_fault() {
    let nodes = [node("a", "k3s://a", "10.0.0.1"), node("b", "metal://b", "10.0.0.2")];
    audit(&nodes, "--strict").ok().lacks("No provider ID");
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
        audit(
            std::slice::from_ref(&in_tree),
            &format!("--reports {}", machine.path("reports").display()),
        )
    };
    with_report().exits(4).prints("would-be-renamed").prints("drop-in-missing");
    machine.run("apply").ok();
    machine.write("reports/failed.json", "");
    with_report()
        .ok()
        .lacks("would-be-renamed")
        .lacks("Not known")
        .logs("\"failed.json\" is skipped");
}

#[test]
fn a_file_of_nodes_reads_the_same_in_any_form() {
    let nodes = [on_aws(1), with(on_aws(2), "/spec/providerID", "")];
    let (list, yaml) = (json!({"kind": "List", "items": nodes}), |it: &Value| {
        serde_saphyr::to_string(it).unwrap()
    });
    let utf16 = |text: String| {
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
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
        assert_eq!(
            codes(&audit_bytes(bytes, "-o json")),
            ["", "node-provider-id-missing would-be-deleted"],
            "row {row}"
        );
    }
    for (text, cause) in [
        ("\n", "kubectl has probably failed"),
        ("{\"kind\": \"List\", \"items\": [{\"kind\": \"Pod\"}]}", "not a Node"),
        ("{\"items\": [", "not JSON"),
        ("NAME STATUS\nsecret Ready\n", "holds no Nodes"),
    ] {
        audit_bytes(text, "").exits(2).logs(cause);
    }
}

#[test]
fn a_file_past_the_limit_is_refused_unread() {
    let machine = Machine::new("laptop");
    std::fs::File::create(machine.path("nodes")).unwrap().set_len((2 << 30) + 1).unwrap();
    machine
        .run(&format!("audit --nodes {}", machine.path("nodes").display()))
        .exits(2)
        .logs("limit of 2 GiB");
}

#[test]
fn no_nodes_or_part_of_a_list_is_not_sound() {
    let page = |token: &str| json!({"kind": "NodeList", "metadata": {"continue": token}, "items": [on_aws(token.len())]});
    audit(&[], "").exits(4).prints("error[no-nodes]").prints("not sound");
    audit(&[on_aws(1)], "--selector a=b").exits(4).prints("none of the 1 Nodes");
    audit_bytes(page("more").to_string(), "-o json").exits(4).finds("error list-incomplete");
    audit_bytes(format!("{}{}", page("more"), page("")), "").ok();
}

#[test]
fn only_nodes_are_taken_from_a_list() {
    audit(&[json!({"kind": "Service", "metadata": {"name": "s"}}), on_aws(1)], "")
        .ok()
        .prints("sound: 1 Node,")
        .logs("warning: left out 1 of the file's objects");
    let mut typed = on_aws(2);
    typed["kind"] = json!("node ");
    audit(&[typed, on_aws(1)], "").ok().prints("sound: 2 Nodes,");
    for kind in ["list", "NODELIST", " List "] {
        audit_bytes(json!({"kind": kind, "items": [on_aws(1)]}).to_string(), "")
            .ok()
            .prints("sound: 1 Node,");
    }
    let pods = json!({"items": [{"metadata": {"name": "p"}}], "kind": "PodList"});
    audit_bytes(pods.to_string(), "").exits(2).logs("holds no Nodes");
}

#[test]
fn a_report_is_judged_by_todays_node_and_shows_its_age() {
    let (_aws, machine) = sound();
    let with_report =
        |nodes: &[Value]| audit(nodes, &format!("--reports {}", machine.path("reports").display()));
    let elsewhere = node(PDN, PROVIDER_ID, "10.0.0.99");
    let mut report = machine.check_with(&elsewhere, "-o json").json();
    machine.write("reports/a.json", report.to_string());
    with_report(&[elsewhere]).exits(4).prints("node-ip-differs").prints(" ago)");
    with_report(&[good()]).ok().lacks("warning[");
    with_report(&[on_aws(1)]).exits(4).prints("error[node-missing]").prints(PDN);

    let then = std::time::SystemTime::now() - std::time::Duration::from_secs(740 * 86_400);
    report["time"] = humantime::format_rfc3339_seconds(then).to_string().into();
    machine.write("reports/a.json", report.to_string());
    with_report(&[good()]).ok().prints("report-old").prints("2 years ago");
}

#[test]
fn a_node_with_no_machine_or_no_controller_is_spared() {
    let labelled = |name, key: &str, value: &str| {
        with(node(name, "", "10.0.0.1"), "/metadata/labels", json!({key: value}))
    };
    let fargate = node(
        "fargate-ip-10-0-0-9",
        "aws:///us-east-1a/0a1b/fargate-ip-10-0-0-9.ec2.internal",
        "10.0.0.9",
    );
    audit(&[on_aws(1), fargate], "--strict").ok();
    let virtual_nodes = [
        labelled("aci", "kubernetes.azure.com/managed", "false"),
        labelled("vk", "type", "virtual-kubelet"),
    ];
    audit(&virtual_nodes, "--strict --cloud azure").ok();
    audit(
        &[node("a", "hcloud://42", "10.0.0.1"), node("b", "linode://42", "10.0.0.2")],
        "--strict",
    )
    .ok();
}

#[test]
fn a_node_that_is_minutes_old_gets_time_to_settle() {
    for (minutes, code) in [(2, 0), (60, 4)] {
        let mut new = tainted(node("ip-10-0-0-9.ec2.internal", "", ""));
        let created = std::time::SystemTime::now() - std::time::Duration::from_secs(minutes * 60);
        new["metadata"]["creationTimestamp"] =
            humantime::format_rfc3339_seconds(created).to_string().into();
        audit(&[on_aws(1), new], "--strict").exits(code);
    }
}

#[test]
fn many_nodes_with_one_cause_fit_a_screen_and_the_dead_come_first() {
    let unset = (0..30).map(|number| tainted(node(&format!("worker-{number:02}"), "", "")));
    let dead =
        (40..42).map(|number| with(on_aws(number), "/status/conditions/0/status", "Unknown"));
    let nodes: Vec<_> = unset.chain(dead).collect();
    let text = audit(&nodes, "").exits(4).prints("and 25 more").stdout.clone();
    assert!(
        text.starts_with("error[node-not-ready]: 2 Nodes") && text.lines().count() <= 24,
        "{text}"
    );
    assert_eq!(text.matches("  worker-00").count(), 1);
    audit(&nodes, "-v").prints("worker-29");
    let report = audit(&nodes, "-o json").json();
    assert_eq!(report["nodes"][31]["cause"], "node-provider-id-missing");
    assert_eq!(report["nodes"][31]["findings"].as_array().unwrap().len(), 5);
}

#[test]
fn an_audit_can_be_narrowed_to_names_labels_and_codes() {
    let nodes =
        [on_aws(1), with(node("b", "", "10.0.0.2"), "/metadata/labels", json!({"pool": "edge"}))];
    audit(&nodes, "ip-10-0-1-5.ec2.internal").ok().prints("sound: 1 Node");
    audit(&nodes, "typo").exits(4).prints("error[node-missing]");
    audit(&nodes, "-l pool!=edge -n kube-system").ok().prints("sound: 1 Node");
    audit(&nodes, "--ignore node-provider-id-missing,controller-cannot-find").ok();
    audit(&nodes, "--ignore typo").exits(2).logs("no finding has this code");
}

#[test]
fn a_long_provider_id_is_shown_whole() {
    let id = format!(
        "azure:///subscriptions/{}/resourceGroups/g/providers/Microsoft.Compute/virtualMachine/a",
        "0".repeat(90)
    );
    audit(&[initialised(node("a", &id, "10.0.0.1"))], "").exits(4).prints(&id);
}

#[test]
fn hardware_among_a_clouds_nodes_is_told_how_to_get_an_id() {
    audit(&[initialised(node("a", "hcloud://1", "10.0.0.1")), node("metal", "", "10.0.0.2")], "")
        .prints("--provider-id hrobot://");
}

#[test]
fn yaml_needs_no_more_memory_than_json_and_aliases_have_a_limit() {
    let machine = Machine::new("laptop");
    let capped = |text: String| {
        machine.write("nodes", text);
        let script = format!(
            "ulimit -d 65536 && exec \"$0\" audit --nodes {} \"$@\"",
            machine.path("nodes").display()
        );
        Run::of(&mut machine.command("/bin/sh", &["-c", &script, BINARY]))
    };
    let images = "    - names: [a, b]\n".repeat(400);
    let item =
        |number| format!("- metadata: {{name: n{number}}}\n  status:\n    images:\n{images}");
    capped(format!("items:\n{}kind: List\n", (0..400).map(item).collect::<String>()))
        .prints("400 Nodes");
    let level =
        |depth: usize| format!("a{}: &a{0} [{}]\n", depth + 1, format!("*a{depth},").repeat(9));
    capped(format!("a0: &a0 [x]\n{}items: []\n", (0..12).map(level).collect::<String>()))
        .exits(2)
        .logs("aliases");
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
        let (cluster, mut machine) =
            (Cluster::start((0..count).map(on_aws).collect()), Machine::new("laptop"));
        machine.write("home/.kube/config", cluster.kubeconfig());
        machine.env.insert("HOME", machine.path("home").display().to_string());
        (cluster, machine)
    }

    #[test]
    fn a_listing_comes_in_pages_and_starts_again_when_it_expires() {
        let (cluster, machine) = cluster_of(1100);
        cluster.state().faults.push(("continue=1000", Reply::page(410)));
        machine.run("audit -v").ok().prints("sound: 1100 Nodes").logs("starts again");
        assert_eq!(
            cluster.server.requests().iter().filter(|it| it.path.contains("/nodes")).count(),
            6
        );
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
        machine.run("audit").exits(1).logs("the permission to list nodes");
        machine.run("audit --timeout 500ms").exits(3).logs("timed out");
        machine.run("audit --context other").exits(3).logs("127.0.0.1:9");
        machine.run("audit --context unknown").exits(2).logs("unknown");
    }

    #[test]
    fn a_servers_name_is_looked_up_by_us_and_a_proxy_is_obeyed() {
        let (cluster, machine) = cluster_of(1);
        let address = cluster.server.address();
        machine.write(
            "home/.kube/config",
            cluster.kubeconfig().replace(&address.ip().to_string(), "api.example"),
        );
        machine
            .run(&format!(
                "audit --dns-server {}",
                dns::serve(&[("api.example", cluster.server.ipv4())])
            ))
            .ok();
        assert_eq!(
            cluster.server.requests()[0].headers["host"],
            format!("api.example:{}", address.port())
        );

        let proxy = Server::start(|_| Reply::page(502));
        let with_proxy = format!("https://api.example', proxy-url: '{}", proxy.url());
        machine.write(
            "home/.kube/config",
            cluster.kubeconfig().replace(&cluster.server.url(), &with_proxy),
        );
        machine.run("audit").exits(3);
        assert_eq!(
            (&*proxy.requests()[0].method, &*proxy.requests()[0].path),
            ("CONNECT", "api.example:443")
        );
    }

    #[test]
    fn a_hosts_file_may_be_long_and_have_any_comment() {
        let (cluster, machine) = cluster_of(1);
        let ip = cluster.server.ipv4().to_string();
        machine.write("home/.kube/config", cluster.kubeconfig().replace(&ip, "api.example"));
        let blocked = "0.0.0.0 blocked.example\n".repeat(80_000);
        machine.write(
            "etc/hosts",
            [b"# caf\xe9\n", blocked.as_bytes(), ip.as_bytes(), b" API.example\n"].concat(),
        );
        machine.run("audit").ok();
    }

    #[test]
    fn loopback_is_not_sent_through_the_environments_proxy() {
        let (_cluster, mut machine) = cluster_of(1);
        machine.env.insert("HTTPS_PROXY", "http://127.0.0.1:9".into());
        machine.run("audit").ok();
    }

    #[test]
    fn a_kubeconfig_is_read_as_kubectl_reads_it() {
        let (cluster, mut machine) = cluster_of(1);
        machine.write("home/.kube/token", format!("{BEARER}\r\n"));
        machine.write("home/.kube/config", cluster.kubeconfig_with("tokenFile: token"));
        machine.run("audit").ok();
        machine.write("home/.kube/token", "secret\nsecond line");
        machine.run("audit").exits(2).logs("--nodes -");

        let plain = format!(
            "clusters: [{{name: c, cluster: {{server: '{}'}}}}]\n",
            cluster.server.address()
        );
        machine.write("first", format!("current-context: \"\"\n{plain}"));
        machine.write("second", cluster.kubeconfig());
        machine.env.insert(
            "KUBECONFIG",
            format!("{}:{}", machine.path("first").display(), machine.path("second").display()),
        );
        machine.env.extend([
            ("HTTPS_PROXY", "http://127.0.0.1:9".into()),
            ("NO_PROXY", "corp.example,".into()),
        ]);
        machine.run("audit").ok();
    }

    #[test]
    fn a_certificate_that_the_library_cannot_use_is_named_with_the_way_round() {
        let (cluster, machine) = cluster_of(1);
        let key = rcgen::KeyPair::generate().unwrap().serialize_pem();
        machine.write("home/.kube/key", key);
        machine.write("home/.kube/crt", include_str!("../fixtures/version-1.crt"));
        machine.write(
            "home/.kube/config",
            cluster.kubeconfig_with("client-certificate: crt, client-key: key"),
        );
        machine.run("audit").exits(2).logs("X.509 version 1").logs("audit --nodes -");
    }

    /// A plugin runs only on the real root, of which `audit` reads nothing for a server with an
    /// address.
    #[test]
    fn as_a_kubectl_plugin_it_audits_and_runs_a_credential_plugin() {
        let (cluster, machine) = cluster_of(1);
        machine.link("kubectl-nodename", BINARY);
        let audit_with = |script: &str| {
            machine.write("plugin.sh", script);
            let (version, path) = ("client.authentication.k8s.io/v1", machine.path("plugin.sh"));
            let user = format!(
                "exec: {{apiVersion: {version}, command: /bin/sh, args: [{}]}}",
                path.display()
            );
            machine.write("home/.kube/config", cluster.kubeconfig_with(&user));
            Run::of(
                std::process::Command::new(machine.path("kubectl-nodename"))
                    .env_clear()
                    .envs(&machine.env),
            )
        };
        audit_with(&format!("echo '{{\"status\": {{\"token\": \"{BEARER}\"}}}}'"))
            .ok()
            .prints("sound: 1 Node");
        let plugin = |word: &str| {
            Run::of(
                std::process::Command::new(machine.path("kubectl-nodename"))
                    .env_clear()
                    .envs(&machine.env)
                    .arg(word),
            )
        };
        plugin("-V").ok().prints(env!("CARGO_PKG_VERSION"));
        plugin("ip-10-0-0-5.ec2.internal").ok().prints("sound: 1 Node");
        let log = machine.path("log");
        audit_with(&format!(
            "echo ran >>{}; echo '{{\"status\": {{\"token\": \"{BEARER}\"}}}}'",
            log.display()
        ))
        .ok();
        assert_eq!(machine.read("log").unwrap(), "ran\n", "once for all requests");
        audit_with("echo secret-token; exit 1").exits(2).logs("gave no credentials");
    }
}
