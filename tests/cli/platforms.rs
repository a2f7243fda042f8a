//! Detection by strength of evidence, and what serves a fleet on any platform: templates, subnets
//! and interfaces.

use crate::{harness::*, openstack::METADATA, support::cloud::Cloud};

const DRIVE: &str = "media/drive/openstack/latest/meta_data.json";
const CLOUD_ID: &str = "run/cloud-init/cloud-id";
const VENDOR: &str = "sys/class/dmi/id/sys_vendor";
const MACHINE_UUID: &str = "11111111-2222-3333-4444-555555555555";

#[test]
fn a_config_drive_is_openstack_only_if_nothing_says_otherwise() {
    let metal3 =
        METADATA.replace("\"launch_index\"", "\"metal3-name\": \"host\", \"launch_index\"");
    let proxmox = METADATA.replace("d8e02d56-2648-49a3-bf97-6be8f1204f38", &"a".repeat(40));
    for (file, text, platform) in [
        (VENDOR, "Nutanix", "Nutanix"),
        (VENDOR, "KubeVirt", "KubeVirt"),
        ("proc/cmdline", "ro ignition.platform.id=powervs", "IBM Cloud"),
        (CLOUD_ID, "cloudstack", "CloudStack"),
        ("sys/class/dmi/id/chassis_asset_tag", "HUAWEICLOUD", "Huawei"),
        (VENDOR, "oVirt", "oVirt"),
        (DRIVE, &metal3, "Metal3"),
        (DRIVE, &proxmox, "Proxmox"),
    ] {
        let machine = Machine::new("host");
        machine.write(DRIVE, METADATA);
        machine.run("explain --config-drive /media/drive").ok().prints("openstack:///");
        machine.write(file, text);
        machine.run("explain --config-drive /media/drive").ok().prints(platform);
        assert_eq!(
            machine.print("kubelet-args --config-drive /media/drive"),
            "--hostname-override=host",
            "{platform}"
        );
    }
}

#[test]
fn what_a_platform_says_of_itself_beats_a_hint() {
    let (cloud, machine) = Cloud::start("digitalocean");
    machine.write(DRIVE, METADATA);
    machine.write(CLOUD_ID, "openstack");
    machine.write("proc/cmdline", "ignition.platform.id=openstack");
    assert_eq!(
        machine.print("provider-id --config-drive /media/drive"),
        cloud.expected().provider_id
    );
}

#[test]
fn samsungs_cloud_is_openstack() {
    let (cloud, machine) = Cloud::start("openstack");
    machine.remove("sys/class/dmi/id/product_name");
    machine.write("sys/class/dmi/id/chassis_asset_tag", "Samsung Cloud Platform");
    assert_eq!(machine.print("provider-id"), cloud.expected().provider_id);
}

#[test]
fn an_ec2_look_alike_gets_the_hostname() {
    let machine = Machine::new("host");
    machine.write(VENDOR, "Supermicro");
    machine.write(CLOUD_ID, "ec2");
    assert_eq!(machine.print("kubelet-args"), "--hostname-override=host");
}

#[test]
fn a_silent_cloud_names_the_way_out() {
    let machine = Machine::new("host");
    machine.write(VENDOR, "Hetzner");
    machine.run_unchanged("apply --timeout 200ms", 3).logs("use --cloud none");
}

#[test]
fn late_evidence_changes_nothing() {
    for has_joined in [false, true] {
        let (cloud, machine) = Cloud::start("openstack");
        machine.remove("sys/class/dmi/id/product_name");
        machine.write(CLOUD_ID, "openstack");
        machine.run("apply --node-ip ipv4").ok();
        has_joined.then(|| machine.join_with_token());
        machine.remove("run");
        machine.start();
        assert!(
            machine.delivered("KUBELET_EXTRA_ARGS").contains(&cloud.expected().flags()),
            "{has_joined}"
        );
    }
}

#[test]
fn a_node_that_joined_with_no_cloud_stays_so_until_it_is_told() {
    for name in crate::support::cloud::all() {
        named(&name, || {
            let (cloud, machine) = Cloud::start(&name);
            machine.run("apply --cloud none --node-ip ipv4").ok();
            machine.write(KUBECONFIG, kubeconfig("token: secret"));
            machine.write(CONFIG, "node-ip = \"ipv4\"\n");
            machine.start();
            assert_eq!(
                machine.print("kubelet-args"),
                "--hostname-override=os-hostname --node-ip=10.0.2.15"
            );
            assert_eq!(cloud.server.requests().len(), 0);
            let id = cloud.state().fixture.cloud.clone();
            machine.run(&format!("apply --cloud {id}")).ok();
            let sent = if cloud.expected().id_is_the_controllers {
                String::new()
            } else {
                cloud.expected().provider_id
            };
            assert_eq!(machine.print("provider-id"), sent);
            assert_eq!(machine.start(), "os-hostname");
        });
    }
}

#[test]
fn vsphere_gets_a_provider_id_only_on_a_sign_of_its_controller() {
    let (cloud, machine) = Cloud::start("vsphere");
    machine.write(EXTRA_ARGS, "");
    assert_eq!(machine.print("provider-id"), "");
    assert_eq!(machine.print("provider-id --cloud vsphere"), cloud.expected().provider_id);
    machine.write("sys/class/dmi/id/product_serial", "None");
    machine
        .run("print kubelet-args --cloud vsphere")
        .ok()
        .logs("no vSphere provider ID")
        .lacks("--provider-id=");
}

#[test]
fn azure_asks_for_the_reply_with_user_data_only_when_the_names_differ() {
    for (name, requests) in [("azure-vm", 1), ("azure-uniform", 1), ("azure-flexible", 2)] {
        let (cloud, machine) = Cloud::start(name);
        machine.start();
        assert_eq!(cloud.server.requests().len(), requests, "{name}");
    }
    let (cloud, machine) = Cloud::start("azure-vm");
    cloud.edit("\"computerName\": \"Worker-1\"", "\"computerName\": \"other\"");
    assert_eq!(machine.print("name"), "worker-1");
}

#[test]
fn azures_empty_values_are_awaited() {
    let (cloud, machine) = Cloud::start("azure-vm");
    cloud.edit("\"resourceId\": \"", "\"resourceId\": \"\", \"later\": \"");
    let fill = || cloud.edit("resourceId", "resourceId");
    while_waiting(&machine, "print provider-id", "the Azure metadata service", fill)
        .ok()
        .prints("azure:///");
}

#[test]
fn another_name_is_a_finding_only_where_the_controller_needs_the_name() {
    for name in crate::support::cloud::all() {
        let (_cloud, machine) = Cloud::start(&name);
        let findings = machine.run("explain -o json --name custom").ok().findings();
        let matters =
            ["gce", "azure", "hetzner", "proxmox"].iter().any(|cloud| name.starts_with(cloud));
        assert_eq!(findings.contains(&"warning controller-needs-name".into()), matters, "{name}");
    }
}

#[test]
fn a_provider_id_template_is_stored_and_follows_each_machine() {
    let machine = Machine::new("host");
    machine.run("apply --provider-id nutanix://{machine-uuid}").ok();
    assert!(machine.read(CONFIG).unwrap().contains("provider-id = \"nutanix://{machine-uuid}\""));
    assert_eq!(machine.print("provider-id"), format!("nutanix://{MACHINE_UUID}"));
    machine.write(UUID, MACHINE_UUID.replace('1', "A"));
    assert_eq!(
        machine.print("provider-id"),
        format!("nutanix://{}", MACHINE_UUID.replace('1', "a"))
    );
    machine.remove("etc/kubernetes");
    machine.remove(UUID);
    machine.run_unchanged("apply", 4).logs("DMI has no UUID");

    let (cloud, machine) = Cloud::start("openstack");
    let regional =
        machine.run("print provider-id --provider-id openstack://Region-A/{instance-id}");
    regional.ok().prints(&format!("openstack://Region-A/{}", cloud.expected().id)).lacks("warning");
}

#[test]
fn a_node_ip_is_chosen_by_subnet_or_interface() {
    let machine = Machine::new("host");
    machine.set_addresses(&["10.0.2.15", "192.168.56.4", "2001:db8::5"]);
    machine.add_route("eth0", [10, 0, 2, 0]);
    machine.add_route("eth1", [192, 168, 56, 0]);
    for (option, ips) in [
        ("ipv4", "10.0.2.15"),
        ("interface:eth1", "192.168.56.4"),
        ("192.168.0.0/16", "192.168.56.4"),
        ("172.16.0.0/12,192.168.0.0/16,10.0.0.0/8", "192.168.56.4"),
        ("192.168.0.0/16,2001:db8::/32", "192.168.56.4,2001:db8::5"),
    ] {
        assert_eq!(machine.print(&format!("node-ip --node-ip {option}")), ips, "{option}");
    }
    for option in ["172.16.0.0/12", "interface:eth9"] {
        machine
            .run(&format!("explain --node-ip {option}"))
            .exits(4)
            .logs("10.0.2.15 on eth0, 192.168.56.4 on eth1");
    }
    machine.run("apply --node-ip interface:eth1").ok();
    assert!(machine.read(CONFIG).unwrap().contains("node-ip = \"interface:eth1\""));
}

#[test]
fn an_assigned_ipv6_address_beats_a_slaac_one() {
    let (slaac, assigned) = (
        "20010db80000000002163efffe000001 02 40 00 00 eth0\n",
        "20010db8000000000000000000000005 02 80 00 00 eth0\n",
    );
    for table in [[slaac, assigned], [assigned, slaac]] {
        let machine = Machine::new("host");
        machine.write("proc/net/if_inet6", table.concat());
        assert_eq!(machine.print("node-ip --node-ip ipv6"), "2001:db8::5");
    }
}
