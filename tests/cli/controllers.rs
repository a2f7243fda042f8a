//! Each cloud controller's own rules, where they differ from the usual ones.

use crate::{
    audit::audit,
    harness::*,
    support::cloud::{self, Cloud},
};
use serde_json::{Value, json};

const PROVIDER_ID: &str = "/spec/providerID";
const VERSION: &str = "/status/nodeInfo/kubeletVersion";
const SYSTEM_UUID: &str = "/status/nodeInfo/systemUUID";

/// Joins the machine with these options, and returns the Node that its kubelet would register.
fn join(cloud: &Cloud, machine: &Machine, options: &str) -> Value {
    machine.run(&format!("apply {options}")).ok();
    let name = machine.print("name");
    machine.register(&name);
    machine.start_kubelet(&machine.print("kubelet-args"));
    let ips = machine.print("node-ip");
    let ip = ips.split(',').find(|ip| !ip.is_empty()).map_or(cloud.expected().ip, String::from);
    initialised(node(&name, &machine.print("provider-id"), &ip))
}

fn remedy(run: &Run, code: &str) -> String {
    let findings = run.json()["findings"].as_array().unwrap().clone();
    let finding = findings
        .iter()
        .find(|it| it["code"] == code)
        .unwrap_or_else(|| panic!("no {code} in {findings:#?}"));
    finding["remedy"].as_str().unwrap().into()
}

#[test]
fn oci_gets_the_bare_ocid_and_a_joined_node_keeps_the_prefix() {
    for has_joined in [false, true] {
        let (cloud, machine) = Cloud::start("oci");
        let ocid = cloud.expected().id;
        machine.run("apply").ok();
        has_joined.then(|| machine.join_with_token());
        let as_released =
            machine.read(RECORD).unwrap().replace("provider_id\": \"", "provider_id\": \"oci://");
        machine.write(RECORD, as_released);
        machine.start();
        assert_eq!(
            machine.print("provider-id"),
            if has_joined { format!("oci://{ocid}") } else { ocid }
        );
    }
}

#[test]
fn oci_needs_a_provider_id_whatever_the_name() {
    let (cloud, machine) = Cloud::start("oci");
    join(&cloud, &machine, "--provider-id none");
    machine.run("check --node none -o json").exits(4).finds("error controller-cannot-find");
}

#[test]
fn vsphere_reads_only_the_serials_byte_order() {
    let (cloud, machine) = Cloud::start("vsphere");
    let node = join(&cloud, &machine, "");
    let swapped = format!("vsphere://{}", cloud.state().fixture.dmi["product_uuid"]);
    machine
        .check_with(&with(node, PROVIDER_ID, swapped), "-o json")
        .finds("error node-provider-id-wrong");
}

#[test]
fn a_plain_azure_vm_with_another_computer_name_needs_vm_type() {
    for name in ["azure-vm", "azure-uniform", "azure-flexible"] {
        Cloud::start(name).1.run("explain -o json").ok().lacks("vmType");
    }
    let (cloud, machine) = Cloud::start("azure-vm");
    cloud.edit("\"computerName\": \"Worker-1\"", "\"computerName\": \"other\"");
    let node = join(&cloud, &machine, "");
    assert!(
        remedy(&machine.check_with(&node, "-o json"), "controller-needs-setting")
            .contains("vmType: standard")
    );
}

#[test]
fn a_hetzner_server_with_capitals_must_be_renamed() {
    let (cloud, machine) = Cloud::start("hetzner");
    assert!(
        remedy(&machine.run("explain -o json --name other"), "controller-needs-name")
            .contains("server-name")
    );
    cloud.edit("worker-1", "Worker-1");
    let hint = remedy(&machine.run("explain -o json"), "controller-needs-name");
    assert!(hint.starts_with("rename the server to worker-1"), "{hint}");
}

#[test]
fn a_name_that_only_routes_need_is_an_error_only_with_routes() {
    for (fixture, name) in [("gce", "worker-1.c.my-project.internal"), ("hetzner", "other")] {
        let (cloud, machine) = Cloud::start(fixture);
        let mut node = join(&cloud, &machine, &format!("--name {name}"));
        machine.check_with(&node, "-o json").ok().finds("warning controller-needs-name");
        let routed = serde_json::json!({"type": "NetworkUnavailable", "status": "False", "reason": "RouteCreated"});
        node["status"]["conditions"].as_array_mut().unwrap().push(routed);
        machine.check_with(&node, "-o json").exits(4).finds("error controller-needs-name");
    }
}

#[test]
fn with_no_sign_of_a_controller_a_node_with_no_provider_id_is_sound_on_every_cloud() {
    for name in cloud::all() {
        let (_cloud, machine) = Cloud::start(&name);
        machine.write(EXTRA_ARGS, "");
        machine.register("os-hostname");
        machine.start_kubelet("");
        machine.run("apply").ok();
        machine.check_with(&node("os-hostname", "", "10.0.2.15"), "--strict").ok();
        machine
            .run(&format!("repair --node {}", machine.path("node.json").display()))
            .ok()
            .lacks("providerID");
    }
}

#[test]
fn dual_is_advised_only_where_the_controller_lists_ipv6_unasked() {
    for name in cloud::all() {
        let (cloud, machine) = Cloud::start(&name);
        machine.set_addresses(&[&cloud.expected().ip, "2001:db8::5"]);
        let advises_dual =
            machine.run("explain -o json --node-ip ipv4").ok().stdout.contains("dual");
        assert_eq!(advises_dual, ["gce", "openstack"].contains(&name.as_str()), "{name}");
        machine.run("explain -o json").ok().lacks("dual");
    }
    for (name, setting) in
        [("hetzner", "ADDRESS_FAMILY"), ("vsphere", "ipFamily"), ("oci", "ip-family-ipv6")]
    {
        let (_cloud, machine) = Cloud::start(name);
        machine.set_addresses(&["192.0.2.10", "2001:db8::5"]);
        assert!(
            remedy(&machine.run("explain -o json --node-ip dual"), "node-ipv6").contains(setting),
            "{name}"
        );
    }
}

#[test]
fn the_address_that_a_hint_offers_is_listed_or_comes_with_its_condition() {
    for name in cloud::all() {
        let (_cloud, machine) = Cloud::start(&name);
        let hint = remedy(&machine.run("explain -o json"), "node-ip-unset");
        let has_condition =
            machine.run("explain -o json --node-ip ipv4").ok().stdout.contains("node-ip-unlisted");
        assert_eq!(hint.starts_with("if "), has_condition, "{name}: {hint}");
    }
}

#[test]
fn an_address_on_a_second_interface_explains_the_taint() {
    for (name, level) in [("azure-vm", "error"), ("oci", "error"), ("vsphere", "warning")] {
        let (cloud, machine) = Cloud::start(name);
        machine.set_addresses(&[&cloud.expected().ip, "198.51.100.7"]);
        let node = join(&cloud, &machine, "--node-ip 198.51.100.7");
        machine
            .check_with(&tainted(node.clone()), "-o json")
            .finds(&format!("{level} node-ip-unlisted"));
        machine.check_with(&node, "").ok().lacks("node-ip-unlisted");
    }
}

#[test]
fn linode_deletes_only_a_misnamed_node_whose_addresses_are_all_private() {
    for (ip, is_deleted) in [("192.168.130.4", true), ("203.0.113.9", false), ("", false)] {
        let (cloud, machine) = Cloud::start("linode");
        join(&cloud, &machine, "--name custom");
        let findings = machine.check_with(&node("custom", "", ip), "-o json").findings();
        assert_eq!(findings.contains(&"error would-be-deleted".into()), is_deleted, "{ip}");
    }
}

#[test]
fn linode_prefers_the_vpc_and_mends_a_label() {
    for (card, ip) in [
        (json!({"purpose": "vpc", "ipam_address": "10.8.0.2/24"}), "10.8.0.2"),
        (json!({"purpose": "vpc"}), "10.0.2.15"),
        (json!({"purpose": "vlan", "ipam_address": "10.8.0.2/24"}), "192.0.2.10"),
    ] {
        let (cloud, machine) = Cloud::start("linode");
        machine.set_addresses(&["10.0.2.15", "192.0.2.10", "10.8.0.2"]);
        cloud.edit("\"ipv4\": {", &format!("\"interfaces\": [{card}], \"ipv4\": {{"));
        assert_eq!(machine.print("node-ip --node-ip ipv4"), ip, "{card}");
    }
    let (cloud, machine) = Cloud::start("linode");
    cloud.edit("worker-1", "Worker_1");
    assert_eq!(
        machine.print("kubelet-args"),
        "--hostname-override=worker-1-4242 --provider-id=linode://4242"
    );
}

#[test]
fn an_id_that_the_autoscaler_cannot_read_is_a_finding() {
    for (id, is_read) in [
        ("aws:///us-east-1a/i-1", true),
        ("aws:////i-1", true),
        ("aws://us-east-1a/i-1", false),
        ("i-1", false),
        ("ocid1.instance.oc1.phx.a", true),
        ("oci://ocid1.instance.oc1.phx.a", false),
    ] {
        let report = audit(&[node("a", id, "10.0.0.1")], "").ok().stdout.clone();
        assert_eq!(!report.contains("provider-id-spelling"), is_read, "{id}");
    }
}

#[test]
fn an_openstack_id_without_a_region_beside_one_with_is_a_finding() {
    let (cloud, machine) = Cloud::start("openstack");
    let own = join(&cloud, &machine, "--provider-id openstack://region-a/{instance-id}");
    machine.check_with(&own, "--strict").ok();
    let plain = with(own, PROVIDER_ID, cloud.expected().provider_id);
    machine.check_with(&plain, "-o json").finds("warning provider-id-spelling");

    let other = node("z", "openstack://region-b/other", "10.0.0.2");
    audit(std::slice::from_ref(&plain), "").lacks("provider-id-spelling");
    audit(&[plain, other], "").prints("provider-id-spelling");
}

#[test]
fn a_tainted_dedicated_server_is_sent_to_robot() {
    audit(&[tainted(node("a", "hrobot://7", "10.0.0.1"))], "")
        .exits(4)
        .prints("Robot")
        .lacks("cluster-cidr");
}

#[test]
fn a_node_is_in_tree_only_up_to_its_providers_last_version() {
    let uuid = "42421234-5678-9abc-def0-123456789abc";
    for (id, last) in [
        ("aws:///a/i-1".into(), 26),
        (format!("openstack:///{uuid}"), 25),
        (format!("vsphere://{uuid}"), 29),
    ] {
        let labelled = with(
            node("a.example", &id, "10.0.0.1"),
            "/metadata/labels/kubernetes.io~1hostname",
            "a",
        );
        let at =
            |minor: u32| audit(&[with(labelled.clone(), VERSION, format!("v1.{minor}.0"))], "");
        at(last).prints("would-be-renamed");
        at(last + 1).lacks("would-be-renamed");
    }
}

#[test]
fn the_in_tree_providers_delete_what_their_successors_keep() {
    for cloud in ["aws", "openstack"] {
        let at = |version| {
            audit(
                &[with(node("a", "", "10.0.0.1"), VERSION, version)],
                &format!("--cloud {cloud} -o json"),
            )
        };
        at("v1.25.3").prints("would-be-deleted");
        at("v1.31.0").lacks("would-be-deleted");
        assert_eq!(at("v1.37.0").stdout.contains("would-be-deleted"), cloud == "aws");
    }
}

#[test]
fn audit_compares_an_id_that_is_a_uuid_with_the_machines() {
    let uuid = "42421234-5678-9abc-def0-123456789abc";
    for (prefix, exit) in [
        ("vsphere://", 4),
        ("exoscale://", 4),
        ("upcloud:////", 4),
        ("proxmox://", 4),
        ("nutanix://", 0),
    ] {
        let beside = |reported| {
            audit(
                &[with(
                    initialised(node("a", &format!("{prefix}{uuid}"), "10.0.0.1")),
                    SYSTEM_UUID,
                    reported,
                )],
                "",
            )
        };
        beside(uuid).ok().lacks("node-provider-id-wrong");
        beside("34124242-7856-BC9A-DEF0-123456789ABC").ok().lacks("node-provider-id-wrong");
        beside("43431234-5678-9abc-def0-123456789abc").exits(exit).prints("node-provider-id-wrong");
    }
}

#[test]
fn nodeadm_is_expected_to_set_the_private_dns_name() {
    let (_aws, machine) = default_vpc();
    machine.set_hostname("other");
    machine.install("nodeadm");
    machine.remove("etc/eks/kubelet/environment");
    assert_eq!(machine.print("name"), PDN);
}
