//! The chart's options, reports and rollouts, and the audit of a cluster that has them.

use crate::{
    agent::{round, unprotected},
    audit::audit,
    harness::*,
    publish::own_node,
    support::cluster::Cluster,
};
use serde_json::{Value, json};
use std::process::Stdio;

const LAYER: &str = "etc/kube-nodename.chart.toml";
const COPY: &str = "usr/local/bin/kube-nodename";

fn in_pod(machine: &Machine, line: &str, node_ip: &str) -> Run {
    Run::of(machine.prepare(line).env("KUBE_NODENAME_NODE_IP", node_ip))
}

fn condition(cluster: &Cluster) -> Value {
    own_node(cluster)["status"]["conditions"][1]["status"].clone()
}

fn edit_report(node: &mut Value, edit: impl FnOnce(&mut Value)) {
    let text = &mut node["metadata"]["annotations"]["kube-nodename/report"];
    let mut report: Value = serde_json::from_str(text.as_str().unwrap()).unwrap();
    edit(&mut report);
    *text = report.to_string().into();
}

#[test]
fn the_charts_options_are_replaced_whole_and_show_in_the_audit() {
    let (_aws, machine, cluster) = unprotected();
    in_pod(&machine, &round("protect"), "ipv4").ok();
    assert_eq!((machine.print("node-ip").as_str(), machine.read(CONFIG)), ("10.0.0.5", None));
    audit(&[own_node(&cluster)], "-v")
        .prints("node-ip=ipv4")
        .prints(concat!("1 at protect ", env!("CARGO_PKG_VERSION")));
    machine.run(&round("protect")).ok();
    assert!(!machine.print("kubelet-args").contains("--node-ip"));
    machine.start_kubelet(&machine.print("kubelet-args"));
    machine.run(&round("remove")).ok();
    assert!(!machine.path(LAYER).exists() && !machine.path("run/kube-nodename").exists());
}

#[test]
fn an_address_that_is_in_use_outlasts_a_rollback() {
    let (_aws, machine, cluster) = unprotected();
    machine.set_addresses(&["10.0.0.9", "10.0.0.5"]);
    in_pod(&machine, &round("protect"), "10.0.0.5/32").ok();
    machine.run_unchanged(&round("protect"), 4);
    audit(&[own_node(&cluster)], "").prints(&format!("held by {PDN}")).prints("address would move");
}

#[test]
fn a_nodes_own_setting_wins() {
    let (_aws, machine, _cluster) = unprotected();
    in_pod(&machine, &round("protect"), "ipv4").ok();
    in_pod(&machine, &format!("agent mend {PDN} --yes --node-ip 10.0.0.0/24 --timeout 2s"), "ipv4");
    for charts in ["10.0.0.0/24", "192.168.0.0/16"] {
        in_pod(&machine, &round("protect"), charts).ok();
        assert!(machine.read(CONFIG).unwrap().contains("10.0.0.0/24"));
        assert_eq!(machine.print("node-ip"), "10.0.0.5");
    }
}

#[test]
fn a_nodes_own_key_stays_even_where_the_chart_has_the_same() {
    let (_aws, machine, _cluster) = unprotected();
    let own = "# mine\nnode-ip = \"ipv4\"\n";
    machine.write(CONFIG, own);
    in_pod(&machine, &round("protect"), "ipv4").ok();
    machine.run(&round("protect")).ok();
    assert_eq!(machine.read(CONFIG).unwrap(), own);
}

#[test]
fn a_chart_none_of_whose_pods_runs_is_an_error_that_names_the_cause() {
    let list = |items: Value| Reply::ok(json!({"items": items}).to_string());
    let waiting = json!({"spec": {"nodeName": PDN}, "status": {"containerStatuses": [{"state": {"waiting": {"reason": "ImagePullBackOff"}}}]}});
    let terms = json!({"nodeSelectorTerms": [{"matchFields": [{"values": [PDN]}]}]});
    let crowded_out = json!({"spec": {"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}},
        "status": {"conditions": [{"reason": "Unschedulable"}]}});
    for (pods, cause) in [
        (json!([waiting]), "ImagePullBackOff"),
        (json!([crowded_out]), "no room"),
        (json!([]), "Pod Security"),
    ] {
        let (_aws, machine, cluster) = unprotected();
        let set = json!({"metadata": {"namespace": "n"}, "status": {"desiredNumberScheduled": 1, "currentNumberScheduled": 0}});
        cluster.state().faults = vec![("daemonsets", list(json!([set]))), ("pods", list(pods))];
        let run =
            machine.run(&format!("audit --kubeconfig {}", machine.path(KUBECONFIG).display()));
        run.exits(4).prints("error[no-pod]").prints(cause).lacks("Install the chart");
    }
}

#[test]
fn the_plugin_takes_flags_before_its_command() {
    let (_aws, machine, _cluster) = unprotected();
    machine.link("kubectl-nodename", BINARY);
    let kubeconfig = machine.path(KUBECONFIG).display().to_string();
    let words = ["--kubeconfig", &kubeconfig, "--context", "default", "repair", "w1"];
    Run::of(&mut machine.command(machine.path("kubectl-nodename"), &words))
        .logs("no pod can start on w1");
}

#[test]
fn remove_beside_protect_leaves_both_the_drop_in_and_the_binary_or_no_drop_in() {
    for delay in 0..12 {
        let (_aws, machine, _cluster) = unprotected();
        let start = |mode| {
            machine
                .prepare(&round(mode))
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap()
        };
        let [mut first, mut second] = [start("protect"), start("protect")];
        std::thread::sleep(std::time::Duration::from_millis(delay * 15));
        for pod in [&mut start("remove"), &mut first, &mut second] {
            pod.wait().unwrap();
        }
        assert!(machine.read(DROP_IN).is_none() || machine.path(COPY).exists());
    }
}

#[test]
fn a_healthy_node_that_is_only_observed_has_no_problem() {
    let (_aws, machine, cluster) = unprotected();
    machine.run(&round("observe")).ok();
    assert_eq!(condition(&cluster), "False");
    audit(&[own_node(&cluster)], "").ok().lacks(PDN);
    let locked_out = with(own_node(&cluster), "/status/conditions/0/status", "Unknown");
    assert!(
        audit(&[locked_out], "")
            .exits(4)
            .stdout
            .starts_with(&format!("error[node-not-ready]: 1 Node\n  {PDN}"))
    );
}

#[test]
fn an_error_that_is_still_true_is_never_cleared_or_passed_over() {
    let (_aws, machine, cluster) = unprotected();
    cluster.state().nodes[0]["spec"]["providerID"] = format!("aws:///us-west-2a/{OTHER_ID}").into();
    machine.run(&round("observe")).ok();
    assert_eq!(condition(&cluster), "True");
    cluster.state().faults = vec![("GET", Reply::page(500))];
    machine.run("check --publish").logs("the last report stands");
    assert_eq!(condition(&cluster), "True");

    audit(&[with(own_node(&cluster), "/status/addresses/0/address", "10.0.0.6")], "").exits(4);
    let mut ahead = own_node(&cluster);
    edit_report(&mut ahead, |report| report["time"] = "9000-01-01T00:00:00Z".into());
    audit(&[ahead], "").exits(4).prints("node-provider-id-wrong");
}

#[test]
fn a_repair_names_its_errors_and_renews_the_report() {
    let (_aws, machine, cluster) = unprotected();
    cluster.state().nodes[0]["spec"]["providerID"] = "".into();
    machine.run(&round("observe")).ok();
    audit(&[own_node(&cluster)], "").prints(&format!("`kube-nodename repair {PDN}"));
    machine.run(&format!("agent mend {PDN}")).prints("# error[node-provider-id-missing]");
    machine.run(&format!("agent mend {PDN} --yes"));
    assert_eq!(condition(&cluster), "False");
    audit(&[own_node(&cluster)], "--require-protected").ok();
}

#[test]
fn the_audit_says_how_far_the_rollout_is_and_what_holds_it() {
    let (_aws, machine, cluster) = unprotected();
    machine.run(&round("observe")).ok();
    cluster.state().nodes.push(with(
        node("dead", "aws:///us-west-2a/i-2", "10.0.0.2"),
        "/status/conditions/0/status",
        "Unknown",
    ));
    let list = |item: Value| Reply::ok(json!({"items": [item]}).to_string());
    let set = json!({"metadata": {"namespace": "n"}, "status": {"desiredNumberScheduled": 2, "updatedNumberScheduled": 1},
        "spec": {"template": {"spec": {"containers": [{"args": ["agent", "run", "protect"]}]}}}});
    let pod = json!({"spec": {"nodeName": PDN}, "status": {"containerStatuses": [{"state": {"waiting": {"reason": "ErrImagePull"}}}]}});
    cluster.state().faults = vec![("daemonsets", list(set)), ("pods", list(pod))];
    let run = machine.run(&format!("audit --kubeconfig {}", machine.path(KUBECONFIG).display()));
    run.prints("1 of 2 pods updated").prints("passes the silent dead").lacks("helm upgrade");
    run.prints(&format!("held by {PDN}: its pod cannot start, with ErrImagePull"));
}

#[test]
fn a_new_node_is_counted_as_settling() {
    let mut new = node("new", "", "");
    new["metadata"]["creationTimestamp"] = "9000-01-01T00:00:00Z".into();
    audit(&[new], "").ok().prints("still settling: new");
}

#[test]
fn a_server_that_never_ends_its_list_or_its_refusals_is_named() {
    let page =
        json!({"kind": "NodeList", "metadata": {"continue": "same"}, "items": []}).to_string();
    for (reply, cause) in [(Reply::ok(page), "repeats a page"), (Reply::page(429), "HTTP 429")] {
        let (_aws, machine, cluster) = unprotected();
        cluster.state().faults = vec![("GET", reply); 100];
        machine
            .run(&format!("audit --timeout 3s --kubeconfig {}", machine.path(KUBECONFIG).display()))
            .logs(cause);
    }
}

#[test]
fn a_metrics_file_is_written_through_a_link_and_never_over_a_device() {
    let (_aws, machine) = sound();
    let write = |file: &str| {
        machine.run(&format!("check --node none --metrics-file {}", machine.path(file).display()))
    };
    machine.write("real.prom", "");
    machine.write(".real.prom.4194305.tmp", "left by a killed run");
    machine.link("link.prom", "real.prom");
    write("link.prom").ok();
    assert!(
        machine.path("link.prom").is_symlink()
            && machine.read("real.prom").unwrap().contains("kube_nodename_sound")
    );
    assert!(!machine.path(".real.prom.4194305.tmp").exists());
    assert!(
        std::process::Command::new("mkfifo").arg(machine.path("fifo")).status().unwrap().success()
    );
    write("fifo").exits(1).logs("not a regular file");
}

#[test]
fn a_name_in_a_report_cannot_forge_a_line() {
    let machine = Machine::new("laptop");
    machine.write(
        "reports/a.json",
        json!({"name": "a\nhint: rm\u{9b}\u{202e}", "sound": true, "findings": []}).to_string(),
    );
    let run = audit(&[good()], &format!("--reports {}", machine.path("reports").display()));
    run.prints("a\\nhint: rm").lacks("\nhint: rm").lacks("\u{9b}").lacks("\u{202e}");
}

#[test]
fn the_readme_shows_what_the_plugin_prints() {
    let on_aws = |name: &str, id: &str, ip: &str| {
        initialised(node(name, &format!("aws:///us-west-2a/{id}"), ip))
    };
    let nodes = [
        on_aws("ip-10-0-0-4", "i-04", "10.0.0.4"),
        on_aws("web-1", "i-05", "10.0.0.5"),
        with(on_aws("ip-10-0-0-5", "i-05", "10.0.0.5"), "/status/conditions/0/status", "Unknown"),
        tainted(on_aws("ip-10-0-0-6", "i-06", "")),
    ];
    let machine = Machine::new("laptop");
    machine.write("nodes.json", json!({"kind": "List", "items": nodes}).to_string());
    machine.link("kubectl-nodename", BINARY);
    let file = machine.path("nodes.json").display().to_string();
    let printed =
        Run::of(&mut machine.command(machine.path("kubectl-nodename"), &["--nodes", &file])).stdout;
    let shown: String = printed.split_inclusive('\n').take(2).collect();
    assert!(shown.starts_with("error[ghost-node]"), "{printed}");
    assert!(include_str!("../../README.md").contains(&shown), "{shown}");
    Run::of(&mut machine.command(machine.path("kubectl-nodename"), &["--help"]))
        .prints("kubectl nodename repair NODE");
}
