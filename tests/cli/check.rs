//! `check`.

use crate::{
    harness::*,
    support::cloud::{Cloud, Expected},
};
use serde_json::{Value, json};
use snapbox::{assert_data_eq, file};

fn check_node(machine: &Machine, node: &Value, format: &str) -> Run {
    machine.write("node.json", node.to_string());
    Run::of(
        machine
            .prepare(&format!("check --node - -o {format}"))
            .stdin(std::fs::File::open(machine.path("node.json")).unwrap()),
    )
}

#[test]
fn a_sound_node_has_no_findings() {
    let (_aws, machine) = sound();
    machine.run_unchanged("check --node none", 0).prints("sound: 0 errors, 0 warnings");
    let run = check_node(&machine, &json!({"kind": "List", "items": [good()]}), "json");
    assert_eq!((run.ok().findings(), &run.json()["sound"]), (vec![], &true.into()));
}

#[test]
fn each_fault_on_the_machine_is_found() {
    type Damage = fn(&Aws, &Machine);
    let faults: [(&str, Damage); 11] = [
        ("error saved-name-differs", |_, machine| machine.write(NAME, "other\n")),
        ("error running-name-differs", |_, machine| {
            machine.start_kubelet("--hostname-override=other")
        }),
        ("warning restart-pending", |_, machine| {
            machine.start_kubelet(&format!("--hostname-override={PDN}"))
        }),
        ("warning kubelet-not-running", |_, machine| machine.remove("proc/812")),
        ("warning name-drift", |aws, _| aws.set("local-hostname", OTHER_PDN)),
        ("error drop-in-missing", |_, machine| machine.remove(DROP_IN)),
        ("error drop-in-missing", |_, machine| machine.write(DROP_IN, "[Service]\n")),
        ("error node-ip-missing", |_, machine| machine.set_addresses(&["10.0.0.6"])),
        ("error node-ip-missing", |_, machine| {
            machine.write(EXTRA_ARGS, "KUBELET_EXTRA_ARGS=--node-ip=10.9.9.9")
        }),
        ("error provider-id-foreign", |_, machine| {
            machine.write(EXTRA_ARGS, "KUBELET_EXTRA_ARGS=--provider-id=aws:///z/i-0")
        }),
        ("error controller-cannot-find", |_, machine| {
            machine.write(CONFIG, "provider-id = \"none\"");
            machine.register("custom");
        }),
    ];
    for (finding, damage) in faults {
        let (aws, machine) = sound();
        damage(&aws, &machine);
        let run = machine
            .run_unchanged("check -o json", if finding.starts_with("error") { 4 } else { 0 });
        for finding in run.finds(finding).json()["findings"].as_array().unwrap() {
            assert!(
                ["message", "consequence", "remedy"].iter().all(|key| finding[key]
                    .as_str()
                    .unwrap()
                    .len()
                    > 10)
            );
        }
    }
}

#[test]
fn each_fault_in_the_node_object_is_found() {
    let (_aws, machine) = sound();
    for (pointer, value, finding) in [
        ("/metadata/name", json!("other"), "error node-name-differs"),
        ("/spec/providerID", json!(""), "error node-provider-id-missing"),
        (
            "/spec/providerID",
            json!(format!("aws:///us-west-2a/{OTHER_ID}")),
            "error node-provider-id-wrong",
        ),
        (
            "/status/addresses",
            json!([{"type": "Hostname", "address": PDN}]),
            "error node-no-addresses",
        ),
    ] {
        let mut node = good();
        *node.pointer_mut(pointer).unwrap() = value;
        assert_eq!(check_node(&machine, &node, "json").exits(4).findings(), [finding]);
    }
    check_node(&machine, &json!({"kind": "Pod", "metadata": {"name": "p"}}), "json")
        .exits(2)
        .prints("not a Node");
}

#[test]
fn a_node_that_has_kubelets_foreign_provider_id_is_wrong_too() {
    let (_aws, machine) = sound();
    machine.write(EXTRA_ARGS, format!("KUBELET_EXTRA_ARGS=--provider-id={OTHER_ID}\n"));
    let run = machine.check_with(&with(good(), "/spec/providerID", OTHER_ID), "-o json");
    assert_eq!(
        run.exits(4).findings(),
        ["error provider-id-foreign", "error node-provider-id-wrong"]
    );
}

#[test]
fn a_provider_id_is_judged_by_its_own_controllers_grammar() {
    let (_aws, machine) = sound();
    machine.check_with(&with(good(), "/spec/providerID", ID), "").ok().lacks("drain");
    for id in ["k3s://a", "metal://a"] {
        machine.check_with(&with(good(), "/spec/providerID", id), "--strict").ok().lacks("drain");
    }
    let (cloud, machine) = Cloud::start("openstack");
    machine.run("apply").ok();
    let Expected { id, name, ip, .. } = cloud.expected();
    for (prefix, code) in [("openstack:///", 0), ("openstack://region/", 0), ("openstack://", 4)] {
        machine
            .check_with(&initialised(node(&name, &format!("{prefix}{id}"), &ip)), "")
            .exits(code);
    }
}

#[test]
fn an_external_controller_needs_a_provider_id_on_any_platform() {
    let (machine, node) = (Machine::new("host"), node("host", "", "10.0.0.5"));
    machine.run("apply").ok();
    machine.check_with(&node, "").ok();
    machine.write(EXTRA_ARGS, "KUBELET_EXTRA_ARGS=--cloud-provider=external\n");
    machine.check_with(&node, "-o json").exits(4).finds("error node-provider-id-missing");
}

#[test]
fn a_virtual_ip_on_the_node_is_a_finding() {
    let machine = Machine::new("host");
    machine.set_addresses(&["10.0.0.5", "10.0.0.100"]);
    machine.add_route("eth0", [10, 0, 0, 0]);
    machine.run("apply").ok();
    machine.check_with(&node("host", "", "10.0.0.5"), "").lacks("node-ip-differs");
    machine.check_with(&node("host", "", "10.0.0.100"), "").prints("may be a virtual IP");
}

#[test]
fn uninitialised_node_screen() {
    let (_aws, machine) = sound();
    let mut node = good();
    node["spec"]["taints"] = json!([{"key": "node.cloudprovider.kubernetes.io/uninitialized"}]);
    node["status"] = json!({});
    assert_data_eq!(
        check_node(&machine, &node, "text").exits(4).stdout.as_str(),
        file!["snapshots/check.txt"].raw()
    );
}

#[test]
fn a_sound_node_fits_in_a_few_lines() {
    let (aws, machine) = sound();
    machine.set_dhcp_domain(&aws, "corp.example");
    let brief = machine.check_with(&good(), "");
    assert!(brief.ok().prints("dhcp-domain").stdout.lines().count() <= 6, "{}", brief.stdout);
    machine.check_with(&good(), "-v").ok().prints("note[dhcp-domain]");
}

#[test]
fn help_leads_with_the_commands_own_options() {
    let machine = Machine::new("host");
    for (command, own) in [("check", "--strict"), ("repair", "--yes")] {
        machine
            .run(&format!("{command} --help"))
            .ok()
            .prints(own)
            .prints("apply --help")
            .lacks("--ec2-api");
    }
}
