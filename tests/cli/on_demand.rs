//! The platforms that count only on a sign that their controller runs.

use crate::{
    audit::audit,
    harness::*,
    support::cloud::{Cloud, Expected},
};

const PLATFORMS: [&str; 8] =
    ["alibaba", "scaleway", "vultr", "exoscale", "upcloud", "nutanix", "proxmox", "kubevirt"];
const CIDATA: &str = "dev/disk/by-label/cidata";
const CONFIG_DRIVE: &str = "dev/disk/by-label/config-2";
const ID: &str = "42421234-5678-9abc-def0-123456789abc";

fn without_controller(case: impl Fn(&Cloud, &Machine) + Sync) {
    for name in PLATFORMS {
        named(name, || {
            let (cloud, machine) = Cloud::start(name);
            machine.write(EXTRA_ARGS, "");
            case(&cloud, &machine);
        });
    }
}

#[test]
fn without_a_controller_the_hostname_is_taken_and_nothing_is_asked() {
    without_controller(|cloud, machine| {
        machine.run("explain -o json").ok().finds("note cloud-not-asked");
        machine.run("apply --node-ip ipv4").ok().lacks("warning");
        assert_eq!(
            machine.print("kubelet-args"),
            "--hostname-override=os-hostname --node-ip=10.0.2.15"
        );
        machine.register("os-hostname");
        machine.start();
        machine.start_kubelet(&machine.print("kubelet-args"));
        machine.check_with(&node("os-hostname", "", "10.0.2.15"), "--strict").ok();
        // A restore onto another VM, as on a machine with no cloud.
        machine.write(UUID, ID.replace("4242", "4343"));
        assert_eq!(machine.start(), "os-hostname");
        assert_eq!(cloud.server.requests().len(), 0);
    });
}

#[test]
fn naming_the_cloud_or_one_of_its_sources_makes_it_count() {
    without_controller(|cloud, machine| {
        let name = cloud.state().fixture.cloud.clone();
        assert_eq!(
            machine.print(&format!("kubelet-args --node-ip ipv4 --cloud {name}")),
            cloud.expected().flags()
        );
        let by_id = format!("--hostname-override=n-{}", cloud.expected().id);
        assert_eq!(machine.print("kubelet-args --from n-{instance-id}"), by_id);
    });
}

#[test]
fn a_joined_node_keeps_its_address_when_a_controller_comes() {
    without_controller(|_, machine| {
        machine.run("apply --node-ip ipv4").ok();
        machine.join_with_token();
        machine.write(EXTRA_ARGS, "KUBELET_EXTRA_ARGS=--cloud-provider=external\n");
        assert_eq!(
            (machine.start(), machine.print("node-ip")),
            ("os-hostname".into(), "10.0.2.15".into())
        );
    });
}

#[test]
fn scaleways_old_zone_names_are_mapped() {
    let (cloud, machine) = Cloud::start("scaleway");
    cloud.edit("\"zone\": \"fr-par-1\",", "");
    assert_eq!(machine.print("provider-id"), cloud.expected().provider_id);
}

#[test]
fn a_stock_proxmox_guest_is_known_by_its_drive_whose_id_tells_no_clone() {
    let machine = Machine::new("host");
    machine.write(EXTRA_ARGS, "KUBELET_EXTRA_ARGS=--cloud-provider=external\n");
    machine.write(CIDATA, include_bytes!("../fixtures/drives/proxmox.iso"));
    assert_eq!(
        machine.run("explain -o json").ok().finds("note provider-id-unknown").json()["cloud"],
        "proxmox"
    );
    machine.register("host");
    machine.start();
    machine.remove(CIDATA);
    machine.write(&format!("{CIDATA}/meta-data"), format!("instance-id: {}\r\n", "b".repeat(40)));
    machine.run("pre-start").ok().lacks("clone");
    machine.write(UUID, ID);
    machine.run("pre-start").ok().logs("taken for a restore");
}

#[test]
fn another_cidata_drive_or_a_config_drive_without_metadata_is_no_cloud() {
    let cloud = |machine: &Machine| machine.run("explain -o json").ok().json()["cloud"].clone();
    let machine = Machine::new("host");
    for text in ["instance-id: iid-local01", "[", ""] {
        machine.write(&format!("{CIDATA}/meta-data"), text);
        assert_eq!(cloud(&machine), "none", "{text}");
    }
    machine.write(CONFIG_DRIVE, include_bytes!("../fixtures/drives/user-data-only.iso"));
    assert_eq!(cloud(&machine), "none");
    machine.write(
        &format!("{CIDATA}/meta-data"),
        format!("instance-id: {ID}\nprovider-id: proxmox://{ID}"),
    );
    assert_eq!(cloud(&machine), "proxmox");
}

#[test]
fn a_qualified_name_on_proxmox_is_a_warning() {
    let (_cloud, machine) = Cloud::start("proxmox");
    machine.set_hostname("vm.example");
    machine.run("explain -o json").ok().finds("warning controller-needs-name");
    machine.run("explain -o json --from short-hostname").ok().lacks("controller-needs-name");
    audit(&[node("vm.example", "proxmox://region/100", "10.0.0.1")], "")
        .ok()
        .prints("controller-needs-name");
}

#[test]
fn kubevirts_name_comes_from_either_drive() {
    for (file, text) in [
        (
            format!("{CONFIG_DRIVE}/openstack/latest/meta_data.json"),
            r#"{"instance_id": "vm-1.tenant", "hostname": "h"}"#,
        ),
        (format!("{CIDATA}/meta-data"), r#"{"instance-id": "1", "local-hostname": "vm-1"}"#),
    ] {
        let (_cloud, machine) = Cloud::start("kubevirt");
        machine.write(&file, text);
        machine.run("explain -o json").ok().finds("warning controller-needs-name");
        assert_eq!(machine.print("name --from server-name"), "vm-1");
        let run = machine.run("print provider-id --provider-id kubevirt://{server-name}");
        match file.starts_with(CIDATA) {
            true => run.exits(4).logs("does not tell the server's name"),
            false => run.ok().prints("kubevirt://vm-1"),
        };
    }
}

#[test]
fn kubevirt_is_known_by_its_drive_alone_and_a_drive_that_fails_saves_nothing() {
    let machine = Machine::new("host");
    machine.write("sys/class/dmi/id/product_uuid", ID);
    let file = format!("{CONFIG_DRIVE}/openstack/latest/meta_data.json");
    machine.write(&file, format!(r#"{{"instance_id": "vm-1.tenant", "uuid": "{ID}"}}"#));
    machine.run("explain").ok().prints("KubeVirt").lacks("openstack:///");
    machine.remove(CONFIG_DRIVE);
    machine.write(CONFIG_DRIVE, "no file system");
    machine.run_unchanged("apply --cloud kubevirt --from server-name,hostname", 1);
}

#[test]
fn a_field_that_only_the_node_ip_needs_may_have_any_shape() {
    for (name, field) in
        [("scaleway", "public_ips"), ("vultr", "ipv4"), ("digitalocean", "interfaces")]
    {
        let (cloud, machine) = Cloud::start(name);
        cloud.edit(
            &format!("\"{field}\":"),
            &format!("\"{field}\": [{{\"address\": null}}, 7], \"old\":"),
        );
        assert_eq!(
            machine.print("provider-id --timeout 2s"),
            cloud.expected().provider_id,
            "{name}"
        );
    }
}

#[test]
fn a_pair_of_addresses_is_judged_by_what_each_controller_lists() {
    for (name, is_listed) in [
        ("alibaba", false),
        ("scaleway", false),
        ("upcloud", false),
        ("exoscale", false),
        ("nutanix", true),
    ] {
        let (_cloud, machine) = Cloud::start(name);
        machine.set_addresses(&["10.0.2.15", "2001:db8::5"]);
        let findings =
            machine.run("check --node none -o json --node-ip 10.0.2.15,2001:db8::5").findings();
        assert_eq!(
            !findings.contains(&"error node-ip-unlisted".into()),
            is_listed,
            "{name}: {findings:?}"
        );
    }
}

#[test]
fn what_a_platform_needs_beside_the_provider_id_is_a_warning() {
    Cloud::start("proxmox").1.run("explain -o json").finds("warning node-ip-unset");
    let (cloud, machine) = Cloud::start("upcloud");
    cloud.edit("worker-1", "worker-1.example");
    machine.run("explain --name worker-1").prints("CSI driver");
    machine.run("explain --from metadata-hostname").lacks("CSI driver");
    let (_cloud, machine) = Cloud::start("vultr");
    machine.run("explain").lacks("bare metal");
    machine.write("sys/class/dmi/id/sys_vendor", "Supermicro");
    machine.write("run/cloud-init/cloud-id", "vultr");
    machine.run("explain").prints("vultr.com/baremetal=true");
}

#[test]
fn a_carriers_address_is_not_public() {
    let (_cloud, machine) = Cloud::start("hetzner");
    machine.set_addresses(&["100.64.0.5"]);
    machine.run("check --node none -o json --node-ip 100.64.0.5").finds("error node-ip-unlisted");
    let nodes = [initialised(node("a", "linode://1", "10.0.0.1")), node("b", "", "100.64.0.5")];
    audit(&nodes, "").prints("would-be-deleted");
}

#[test]
fn audit_follows_alibaba_proxmox_and_kubevirt() {
    let ours = |id: &str| initialised(node("a", id, "10.0.0.1"));
    audit(&[ours("alicloud://cn-beijing.i-1")], "").prints("provider-id-spelling");
    let mut excluded = node("b", "", "10.0.0.2");
    excluded["metadata"]["labels"]["service.alibabacloud.com/exclude-node"] = "true".into();
    audit(&[ours("cn-beijing.i-1"), excluded], "--strict").ok();
    audit(&[ours("proxmox://pve/100"), node("b", "", "10.0.0.2")], "")
        .prints("proxmox://{machine-uuid}")
        .lacks("metal://");
    audit(&[ours("kubevirt://other")], "").prints("controller-needs-name");
}

#[test]
fn where_ids_have_no_one_spelling_the_hint_gives_the_template() {
    for (name, template) in
        [("proxmox", "proxmox://{machine-uuid}"), ("kubevirt", "kubevirt://{server-name}")]
    {
        let (cloud, machine) = Cloud::start(name);
        let Expected { name, ip, .. } = cloud.expected();
        machine.run("apply").ok();
        machine.check_with(&node(&name, "", &ip), "").exits(4).prints(template);
    }
}

#[test]
fn audit_knows_the_ids_of_platforms_that_we_never_ask() {
    let beside = |one: &str, other: &str| {
        audit(&[node("a", one, "10.0.0.1"), node("b", other, "10.0.0.2")].map(initialised), "")
    };
    for other in ["cloudstack:///", "cloudstack://"] {
        beside(&format!("external-cloudstack://{ID}"), &format!("{other}{ID}"))
            .prints("duplicate-provider-id");
    }
    beside("metal3://space/host/machine", &format!("metal3://{ID}")).ok();
    beside(&format!("harvester://{ID}"), "kubevirt://b").ok();
    for refused in ["cloudstack://vm-1", "metal3://space/host"] {
        beside("k3s://a", refused).exits(4).prints("node-provider-id-wrong");
    }
}
