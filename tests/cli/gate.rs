//! The one gate of `repair`, `protect`, `remove` and the packages.

use crate::{
    agent::{round, unprotected},
    audit::audit,
    harness::*,
    publish::own_node,
    support::{cloud::Cloud, cluster::Cluster},
};

type Change = fn(&Machine, &Cluster);

fn with_second_network(machine: &Machine) {
    machine.set_addresses(&["10.0.0.5", "192.0.2.10"]);
}

#[test]
fn protect_and_the_package_write_nothing_where_the_node_would_not_stay_as_it_is() {
    let rows: [(&str, &str, Change); 6] = [
        ("--node-ip 192.0.2.0/24", "would move from 10.0.0.5 to 192.0.2.10", |it, _| {
            with_second_network(it)
        }),
        ("", "may be another machine's", |_, cluster| {
            cluster.state().nodes[0]["spec"]["providerID"] =
                PROVIDER_ID.replace(ID, OTHER_ID).into();
        }),
        ("", "uses none of our variables", |it, _| {
            it.set_exec_start(&format!("kubelet --kubeconfig=/{KUBECONFIG} $FLAGS"))
        }),
        ("", "change the label", |_, cluster| {
            cluster.state().nodes[0]["metadata"]["labels"]["kubernetes.io/hostname"] = "old".into();
        }),
        ("--provider-id metal://{hostname}", "would not read the provider ID", |_, _| {}),
        ("", "the Node was not read", |_, cluster| {
            cluster.state().faults = vec![("GET", Reply::page(500)); 99]
        }),
    ];
    for (options, reason, change) in rows {
        let (_aws, machine, cluster) = unprotected();
        machine.write(INSTALLED, "");
        change(&machine, &cluster);
        machine.run_unchanged(&format!("apply --adopt {options}"), 4).logs(reason);
        let before = machine.files();
        assert_ne!(
            machine.run(&format!("{} {options}", round("protect"))).code,
            Some(0),
            "{reason}"
        );
        assert!(machine.files() == before && !machine.path("usr/local/bin").exists(), "{reason}");
    }
}

#[test]
fn observe_says_beforehand_that_an_address_would_move_and_a_first_address_is_no_move() {
    let (_aws, machine, cluster) = unprotected();
    with_second_network(&machine);
    machine.run(&format!("{} --node-ip 192.0.2.0/24", round("observe"))).ok();
    audit(&[own_node(&cluster)], "").prints("[protect-refused]").prints("would move");

    cluster.state().nodes[0]["status"]["addresses"] = serde_json::Value::Null;
    machine.run(&format!("{} --node-ip 192.0.2.0/24", round("protect"))).ok();
    assert_eq!(machine.print("node-ip"), "192.0.2.10");
}

#[test]
fn repair_may_move_an_address_and_remove_may_not() {
    let (_aws, machine, _cluster) = unprotected();
    with_second_network(&machine);
    machine.write(INSTALLED, "");
    machine.run("repair --yes --node-ip 192.0.2.0/24");
    assert_eq!(machine.print("node-ip"), "192.0.2.10");
    machine
        .run_unchanged("uninstall", 4)
        .logs("only we give it 192.0.2.10")
        .logs("--node-ip=192.0.2.10");
    machine.run_unchanged(&round("remove"), 4);
}

#[test]
fn an_option_needs_the_same_proof_as_a_flag_a_variable_or_a_key() {
    let ways: [fn(&mut Machine, &str, &str) -> String; 3] = [
        |_, key, value| format!("--{key} {value}"),
        |machine, key, value| {
            let variable = if key == "node-ip" {
                "KUBE_NODENAME_NODE_IP"
            } else {
                "KUBE_NODENAME_PROVIDER_ID"
            };
            machine.env.insert(variable, value.into());
            String::new()
        },
        |machine, key, value| {
            machine.write(CONFIG, format!("{key} = \"{value}\""));
            String::new()
        },
    ];
    for give in ways {
        for (key, value, code, reason) in [
            ("node-ip", "10.0.2.0/24", 4, "lists only"),
            ("provider-id", "hcloud://x{instance-id}", 2, "is refused"),
        ] {
            let (cloud, mut machine) = Cloud::start("hetzner");
            let instance = cloud.expected();
            let cluster =
                Cluster::start(vec![node(&instance.name, &instance.provider_id, &instance.ip)]);
            machine.register(&instance.name);
            machine.write(KUBECONFIG, cluster.kubeconfig());
            let flag = give(&mut machine, key, value);
            machine.run_unchanged(&format!("repair --yes {flag}"), code).says(reason);
            machine.run_unchanged(&format!("apply --adopt {flag}"), 4);
        }
    }
}

#[test]
fn a_node_that_is_made_again_gets_its_provider_id_in_its_own_spelling() {
    let (cloud, machine) = Cloud::start("openstack");
    let instance = cloud.expected();
    let regional = format!("openstack://RegionOne/{}", instance.id);
    let cluster = Cluster::start(vec![node(&instance.name, &regional, &instance.ip)]);
    machine.register(&instance.name);
    machine.write(KUBECONFIG, cluster.kubeconfig());
    machine.run("apply --adopt").ok();
    cluster.state().nodes.clear();
    machine.run("repair --yes").exits(4).prints("systemctl restart kubelet");
    machine.remove(RECORD);
    machine.start();
    assert_eq!(machine.delivered("KUBELET_PROVIDER_ID"), regional);
}

#[test]
fn our_own_record_is_no_proof() {
    let (_aws, machine, cluster) = unprotected();
    machine.write(INSTALLED, "");
    machine.run("apply").ok();
    machine.remove(DROP_IN);
    cluster.state().faults = vec![("GET", Reply::page(403)); 99];
    machine.run_unchanged("repair --yes", 4).prints("the Node was not read");
}

#[test]
fn a_machine_that_has_not_joined_has_nothing_to_adopt_or_to_lose() {
    let (_aws, machine) = default_vpc();
    machine.run_unchanged("apply --adopt", 0).logs("has not joined");
    machine.run("apply").ok();
    machine.run("uninstall").ok();
    assert_eq!(machine.read(DROP_IN), None);
}

#[test]
fn uninstall_keeps_a_label_and_an_etcd_servers_address() {
    let long = format!("{0}.{0}", "a".repeat(40));
    let machine = Machine::new(&long);
    machine.register(&long);
    machine.run("apply").ok();
    machine.run_unchanged("uninstall", 4).logs("label kubernetes.io/hostname");

    let machine = Machine::new("server");
    machine.install("k3s");
    machine.run("apply --node-ip ipv4").ok();
    machine
        .write("var/lib/rancher/k3s/agent/client-kubelet.crt", certificate("system:node:server"));
    machine.write("var/lib/rancher/k3s/server/db/etcd/member/wal", "");
    machine.run_unchanged("uninstall", 4).logs("node-ip: \"10.0.0.5\"");
}
