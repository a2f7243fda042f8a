//! `repair`: each act, with and without its proof.

use crate::{
    harness::*,
    own_node::joined,
    support::{
        cloud::{self, Cloud},
        cluster::Cluster,
        installer,
    },
};
use serde_json::Value;
use std::{thread, time::Duration};

const MACHINE_UUID: &str = "11111111-2222-3333-4444-555555555555";

fn reported_here(node: Value) -> Value {
    with(node, "/status/nodeInfo/systemUUID", MACHINE_UUID)
}

fn commands(run: &Run) -> Vec<&str> {
    run.stdout.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect()
}

/// A certified node under this installer, with its Node in the cluster and its kubelet stopped.
fn certified(id: &str) -> (Aws, Cluster, Machine) {
    let (aws, machine) = default_vpc();
    let cluster = Cluster::start(vec![reported_here(node("edge-7", PROVIDER_ID, "10.0.0.5"))]);
    machine.install(id);
    machine.write(installer::get(id).certificate, certificate("system:node:edge-7"));
    machine.write(installer::get(id).kubeconfig, cluster.kubeconfig());
    (aws, cluster, machine)
}

#[test]
fn repair_prints_and_then_does_the_safe_steps_once() {
    let (_aws, cluster, machine) = joined(node(PDN, "", ""), "");
    let script = machine.run_unchanged("repair", 4).stdout;
    let commands: Vec<_> =
        script.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let pieces = [
        "kube-nodename apply --node-ip ipv4",
        PROVIDER_ID,
        "systemctl restart kubelet",
        "/status/addresses",
    ];
    assert!(
        commands.len() == 4
            && commands.iter().zip(pieces).all(|(line, piece)| line.contains(piece)),
        "{script}"
    );
    assert_eq!(cluster.patches().len(), 0);

    // Nothing is restarted under --root, so that step remains, and so does the one that needs it.
    machine.run("repair --yes").exits(4).prints("systemctl restart kubelet");
    assert_eq!(
        (cluster.patches().len(), &cluster.state().nodes[0]["spec"]["providerID"]),
        (1, &PROVIDER_ID.into())
    );
    machine.start_kubelet(&machine.print("kubelet-args"));
    machine.run("repair --yes --timeout 3s").exits(4).prints("node-no-addresses");
    assert_eq!(cluster.state().nodes[0]["status"]["addresses"], Value::Null);
    cluster.state().nodes[0] = good();
    machine.run_unchanged("repair --yes", 0).prints("No step is left");
    assert_eq!(cluster.patches().len(), 2);
}

#[test]
fn a_patch_fails_if_the_node_has_changed_or_a_permission_is_missing() {
    for broken in [node(PDN, "", "10.0.0.5"), node(PDN, PROVIDER_ID, "")] {
        let (_aws, cluster, machine) = joined(broken.clone(), "--node-ip ipv4");
        cluster.state().faults.push(("PATCH", Reply::page(403)));
        machine.run("repair --yes").exits(4).logs("the permission to patch nodes");
        cluster.state().is_busy = true;
        machine.run("repair --yes").exits(4).logs("the Node has changed since it was read");
        let now = cluster.state().nodes[0].clone();
        assert_eq!((&now["spec"], &now["status"]), (&broken["spec"], &broken["status"]));
    }
}

#[test]
fn repair_leaves_another_machines_node_alone() {
    for other in [
        with(
            node(PDN, "", ""),
            "/status/nodeInfo/systemUUID",
            "99999999-2222-3333-4444-555555555555",
        ),
        node(PDN, &PROVIDER_ID.replace(ID, OTHER_ID), ""),
        node(PDN, "", "10.9.9.9"),
    ] {
        let (_aws, cluster, machine) = joined(other, "--node-ip ipv4");
        machine.run_unchanged("repair --yes", 4).lacks("kubectl --kubeconfig");
        assert_eq!(cluster.patches().len(), 0);
    }
}

#[test]
fn a_stopped_token_node_gets_its_nodes_name_or_no_step() {
    let (_aws, machine) = default_vpc();
    let cluster = Cluster::start(Vec::new());
    machine.write(KUBECONFIG, cluster.kubeconfig());
    assert_eq!(
        commands(machine.run_unchanged("repair --yes", 4).prints("no certificate shows")),
        [""; 0]
    );

    cluster.state().nodes.push(reported_here(node("ip-10-0-0-5", "", "10.0.0.5")));
    assert_eq!(commands(machine.run("repair --yes").exits(4)), ["systemctl restart kubelet"]);
    assert_eq!(machine.start(), "ip-10-0-0-5");
}

#[test]
fn a_rename_by_the_installers_settings_is_left_to_a_person() {
    let (_aws, _cluster, machine) = certified("k3s");
    machine.run("apply").ok();
    machine.write("etc/rancher/k3s/config.yaml", "node-name: edge-typo\n");
    assert_eq!(commands(machine.run_unchanged("repair --yes", 4).prints("second Node")), [""; 0]);
}

#[test]
fn the_unit_to_restart_is_the_one_that_runs_or_has_left_its_data() {
    let (_aws, _cluster, machine) = certified("rke2");
    machine.run("apply").ok();
    assert_eq!(commands(&machine.run("repair")), ["systemctl restart rke2-agent"]);
    machine.write("var/lib/rancher/rke2/server/tls/ca", "");
    assert_eq!(commands(&machine.run("repair")), ["systemctl restart rke2-server"]);
    machine.link("run/systemd/units/invocation:rke2-agent.service", "1");
    assert_eq!(commands(&machine.run("repair")), ["systemctl restart rke2-agent"]);
}

#[test]
fn a_disk_with_no_record_gets_no_step_while_its_node_cannot_be_read() {
    let (_aws, cluster, machine) = certified("kubeadm");
    cluster.state().faults = vec![("GET", Reply::page(503)); 99];
    assert_eq!(
        commands(
            machine.run_unchanged("repair --yes --timeout 1s", 4).prints("the Node was not read")
        ),
        [""; 0]
    );
}

#[test]
fn a_restart_that_would_not_keep_the_node_as_it_is_is_no_step() {
    type Harm = fn(&Cluster, &Machine);
    let harms: [(&str, Harm); 4] = [
        ("might not have the name", |_, it| {
            it.set_exec_start(&format!("kubelet --kubeconfig=/{KUBECONFIG}"))
        }),
        ("drop-in is not installed", |_, it| it.write(DROP_IN, "")),
        ("would change the label", |cluster, _| {
            cluster.state().nodes[0]["metadata"]["labels"]["kubernetes.io/hostname"] = "old".into();
        }),
        ("may be another instance's", |cluster, it| {
            cluster.state().nodes.clear();
            it.write(EXTRA_ARGS, format!("KUBELET_EXTRA_ARGS=--provider-id={OTHER_ID}"));
        }),
    ];
    for (cause, harm) in harms {
        let (_aws, cluster, machine) = certified("kubeadm");
        machine.run("apply").ok();
        harm(&cluster, &machine);
        assert_eq!(commands(machine.run("repair").exits(4).prints(cause)), [""; 0]);
    }
}

#[test]
fn no_platform_takes_another_clouds_provider_id_even_with_no_controller() {
    for name in cloud::all() {
        let (cloud, machine) = Cloud::start(&name);
        let other = if cloud.expected().provider_id.starts_with("aws:") {
            "hcloud://1"
        } else {
            PROVIDER_ID
        };
        let cluster = Cluster::start(Vec::new());
        machine.register("edge-7");
        machine.write(KUBECONFIG, cluster.kubeconfig());
        machine.write(EXTRA_ARGS, "");
        machine.run("apply").ok();
        machine.run_unchanged(&format!("repair --yes --provider-id {other}"), 2).logs("is refused");

        machine.write(EXTRA_ARGS, format!("KUBELET_EXTRA_ARGS=--provider-id={other}"));
        assert_eq!(
            commands(machine.run("repair").exits(4).prints("may be another instance's")),
            [""; 0],
            "{name}"
        );
    }
}

#[test]
fn a_provider_id_is_set_only_from_the_cloud_or_the_command_line() {
    let (aws, cluster, machine) = joined(node(PDN, "", "10.0.0.5"), "");
    for id in [
        "TEMPLATE",
        "other://a",
        "aws://i-1",
        &PROVIDER_ID.replace(ID, OTHER_ID),
        "SCHEME://{machine-uuid}",
    ] {
        machine.run_unchanged(&format!("repair --yes --provider-id {id}"), 2).logs("is refused");
    }
    aws.fail("instance-id", Reply::page(503), usize::MAX);
    machine.run("repair --yes").exits(4).prints("no cloud has confirmed");
    machine.remove_all(&["etc/kubernetes/node.json", NAME]);
    machine.write(EXTRA_ARGS, format!("KUBELET_EXTRA_ARGS=--provider-id={OTHER_ID}"));
    machine.run("repair --yes").exits(4).prints("no cloud has confirmed");
    assert_eq!(cluster.patches().len(), 0);
}

#[test]
fn hardware_with_no_provider_id_is_given_a_remedy_that_works() {
    let machine = Machine::new("metal-1");
    let cluster = Cluster::start(vec![reported_here(node("metal-1", "", "10.0.0.5"))]);
    machine.write(EXTRA_ARGS, "KUBELET_EXTRA_ARGS=--cloud-provider=external\n");
    machine.write(KUBECONFIG, cluster.kubeconfig());
    machine.start_kubelet("--cloud-provider=external");
    let advice = machine.run("check").stdout;
    let remedy =
        advice.split_once("`kube-nodename repair --yes").unwrap().1.split('`').next().unwrap();
    machine.run(&format!("repair --yes {}", remedy.replace('\'', ""))).ok();
    assert_eq!(cluster.state().nodes[0]["spec"]["providerID"], "metal://metal-1");
}

#[test]
fn a_passing_fault_after_or_at_a_patch_costs_only_time() {
    let faults = [
        ("PATCH", Reply::Text(409, "{}".into())),
        ("PATCH", Reply::page(503)),
        ("GET", Reply::page(500)),
    ];
    for (method, reply) in faults {
        let (_aws, cluster, machine) = joined(initialised(node(PDN, "", "10.0.0.5")), "");
        let first_read = Reply::ok(cluster.state().nodes[0].to_string());
        cluster.state().faults = vec![("GET", first_read), (method, reply)];
        machine.run("repair --yes").ok().prints("No step is left").lacks("not seen");
        assert_eq!(cluster.state().nodes[0]["spec"]["providerID"], PROVIDER_ID);
    }
}

#[test]
fn nothing_is_called_done_without_reading_the_node() {
    let (_aws, cluster, machine) = joined(good(), "");
    cluster.state().faults = vec![("GET", Reply::page(500))];
    machine.run("repair --yes").exits(3).lacks("No step is left");
    machine.run("repair --yes --node none").ok().lacks("No step is left");
}

#[test]
fn the_controller_gets_its_turn_before_a_node_ip_is_added() {
    let (_aws, cluster, machine) = joined(tainted(node(PDN, "", "")), "");
    thread::scope(|scope| {
        scope.spawn(|| {
            for _ in (0..600).take_while(|_| cluster.patches().is_empty()) {
                thread::sleep(Duration::from_millis(50));
            }
            thread::sleep(Duration::from_secs(2));
            cluster.state().nodes[0] = good();
        });
        machine.run("repair --yes").ok().prints("No step is left").lacks("--node-ip");
    });

    let (_aws, _cluster, machine) = joined(tainted(node(PDN, PROVIDER_ID, "")), "");
    machine
        .run("repair --yes --timeout 6s")
        .exits(4)
        .logs("doing: kube-nodename apply")
        .logs("--node-ip ipv4");
}

#[test]
fn no_node_ip_is_added_against_the_operator_or_the_controllers_rules() {
    let (_aws, _cluster, machine) = joined(node(PDN, PROVIDER_ID, ""), "--node-ip none");
    assert_eq!(commands(&machine.run_unchanged("repair --yes", 4)), [""; 0]);

    for (name, is_added) in [("hetzner", false), ("openstack", true), ("azure-vm", true)] {
        let (cloud, machine) = Cloud::start(name);
        let cluster =
            Cluster::start(vec![node(&cloud.expected().name, &cloud.expected().provider_id, "")]);
        machine.run("apply").ok();
        machine.write(KUBECONFIG, cluster.kubeconfig());
        machine.run("repair --yes").exits(4);
        assert_eq!(
            machine.read(CONFIG).unwrap_or_default().contains("node-ip"),
            is_added,
            "{name}"
        );
    }
}

#[test]
fn nothing_is_done_on_a_workstation_or_with_a_broken_configuration() {
    let machine = Machine::new("laptop");
    machine.remove("usr/lib/systemd");
    machine.write("node.json", node("laptop", "", "").to_string());
    machine
        .run_unchanged(&format!("repair --yes --node {}", machine.path("node.json").display()), 4)
        .logs("this is not a node");

    let (_aws, cluster, machine) = joined(node(PDN, "", ""), "");
    machine.write(CONFIG, "provider_id = \"none\"");
    machine.run_unchanged("repair --yes", 4).logs("unknown key");
    assert_eq!(cluster.patches().len(), 0);
}

#[test]
fn with_no_dmi_and_no_address_only_this_boots_id_shows_that_the_node_is_ours() {
    for (boot, is_proven) in [("this-boot", true), ("another-boot", false)] {
        let (_aws, machine) = default_vpc();
        machine.remove(UUID);
        machine.write("etc/machine-id", "ours\n");
        machine.write("proc/sys/kernel/random/boot_id", "this-boot\n");
        machine.register(PDN);
        machine.write(EXTRA_ARGS, "KUBELET_EXTRA_ARGS=--cloud-provider=external\n");
        let mut node = with(node(PDN, "", ""), "/status/nodeInfo/bootID", boot);
        node["status"]["nodeInfo"]["machineID"] = "ours".into();
        machine.write("node.json", node.to_string());
        let plan = machine.run(&format!("repair --node {}", machine.path("node.json").display()));
        assert_eq!(plan.exits(4).stdout.contains("providerID"), is_proven, "{}", plan.stdout);
    }
}
