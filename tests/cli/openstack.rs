//! OpenStack.

use crate::harness::*;
use std::fs;

const DRIVES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/drives");
pub const METADATA: &str = include_str!("../fixtures/drives/meta_data.json");
const FLAGS: &str =
    "--hostname-override=worker-1 --provider-id=openstack:///d8e02d56-2648-49a3-bf97-6be8f1204f38";

pub fn server_at(service: &Server) -> Machine {
    let mut machine = Machine::new("worker-1.novalocal");
    machine.write("sys/class/dmi/id/product_name", "OpenStack Nova\n");
    machine.env.remove("KUBE_NODENAME_METADATA_ENDPOINT");
    machine.env.insert("KUBE_NODENAME_OPENSTACK_ENDPOINT", service.url());
    machine
}

fn server(metadata: String) -> (Server, Machine) {
    let service = Server::start(move |request| match request.path.as_str() {
        "/openstack/latest/meta_data.json" => Reply::ok(&metadata),
        _ => Reply::page(404),
    });
    let machine = server_at(&service);
    (service, machine)
}

fn attach(machine: &Machine, image: &[u8], label: &str) {
    machine.write("dev/sr0", image);
    machine.link(&format!("dev/disk/by-label/{label}"), "../../sr0");
}

fn image(name: &str) -> Vec<u8> {
    fs::read(format!("{DRIVES}/{name}")).unwrap()
}

#[test]
fn the_metadata_service_gives_every_source() {
    let (service, machine) = server(METADATA.into());
    assert_eq!(machine.print("name --from instance-id"), "d8e02d56-2648-49a3-bf97-6be8f1204f38");
    assert_eq!(
        machine.print("name --from private-dns,tag:missing,{tag:role}-{server-name}"),
        "edge-worker-1"
    );
    assert_eq!(machine.print("name --from metadata-hostname"), "worker-1.novalocal");
    machine
        .run("explain -o json")
        .ok()
        .finds("warning default-name-not-found")
        .finds("note name-not-unique");
    machine.run("apply").ok();
    service.stop();
    assert_eq!(machine.print("kubelet-args"), FLAGS);
}

#[test]
fn an_invalid_server_name_gives_way_to_the_hostname_which_needs_the_provider_id() {
    let (_service, machine) = server(
        METADATA.replace("Worker-1", "my_cluster worker").replace("worker-1", "my-cluster-worker"),
    );
    assert_eq!(machine.print("kubelet-args"), FLAGS.replace("worker-1", "my-cluster-worker"));
    machine.run("explain -o json --provider-id none").ok().finds("warning controller-cannot-find");
}

#[test]
fn behind_a_floating_ip_the_node_ip_is_the_fixed_one() {
    let (_service, machine) = server(
        METADATA.replace("\"launch_index\"", "\"public-ipv4\": \"203.0.113.9\", \"launch_index\""),
    );
    assert_eq!(machine.print("node-ip --node-ip ipv4"), "10.0.0.5");
    machine.run_unchanged("explain --node-ip 203.0.113.9", 4).logs("on no interface");
}

#[test]
fn a_config_drive_from_any_maker_is_evidence_and_source_at_once() {
    for (name, label) in [
        ("genisoimage.iso", "config-2"),
        ("joliet-only.iso", "config-2"),
        ("rock-ridge-only.iso", "config-2"),
        ("fat12.img", "CONFIG-2"),
    ] {
        let machine = Machine::new("localhost");
        assert_eq!(
            machine.print(&format!("kubelet-args --config-drive {DRIVES}/{name}")),
            FLAGS,
            "{name}"
        );
        attach(&machine, &image(name), label);
        assert_eq!(machine.print("kubelet-args"), FLAGS, "{name}");
    }
}

#[test]
fn a_mounted_config_drive_is_stored_as_an_option() {
    let machine = Machine::new("host");
    machine.write("media/configdrive/openstack/latest/meta_data.json", METADATA);
    machine.run("apply --config-drive /media/configdrive").ok();
    machine.remove("etc/kubernetes");
    assert_eq!(machine.start(), "worker-1");
}

#[test]
fn the_drive_comes_first_even_when_late() {
    let (service, machine) = server(METADATA.into());
    service.stop();
    let plug_in = || attach(&machine, &image("genisoimage.iso"), "config-2");
    while_waiting(&machine, "print name", "the OpenStack metadata service", plug_in)
        .ok()
        .prints("worker-1");
    service.resume();
    assert_eq!((machine.print("name"), service.requests().len()), ("worker-1".into(), 0));
}

#[test]
fn a_damaged_drive_gives_way_to_the_service_or_is_named() {
    let (service, machine) = server(METADATA.into());
    attach(&machine, &image("genisoimage.iso")[..0x8800], "config-2");
    assert_eq!(machine.print("name"), "worker-1");
    machine.run_unchanged("apply --config-drive /dev/sr0", 1).logs("/dev/sr0: as ISO 9660");
    machine.run_unchanged("apply --config-drive /no/such/drive", 1).logs("/no/such/drive");
    service.stop();
    machine
        .run_unchanged("apply --timeout 1s", 3)
        .logs("Connection refused")
        .logs("config-2: as ISO 9660");
}

#[test]
fn public_clouds_are_known_by_their_asset_tag_and_a_rebuilt_disk_is_a_clone() {
    let (_service, mut machine) = server(METADATA.into());
    machine.remove("sys/class/dmi/id/product_name");
    machine.write("sys/class/dmi/id/chassis_asset_tag", "SAP CCloud VM\n");
    assert_eq!(machine.start(), "worker-1");

    let (other, _) =
        server(METADATA.replace("d8e02d56", "00000000").replace("Worker-1", "worker-2"));
    machine.env.insert("KUBE_NODENAME_OPENSTACK_ENDPOINT", other.url());
    machine.write(UUID, "00000000-2648-49a3-bf97-6be8f1204f38");
    assert_eq!(machine.start(), "worker-2");
}

#[test]
fn the_in_tree_provider_used_the_server_name() {
    let (_service, machine) = server(METADATA.into());
    machine.write(KUBECONFIG, kubeconfig("token: secret"));
    machine.start_kubelet("--cloud-provider=openstack --hostname-override=ignored");
    assert_eq!(machine.print("name --from instance-id"), "worker-1");
}
