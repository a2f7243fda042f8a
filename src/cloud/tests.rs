//! What can be checked of every cloud without a server. `tests/cli/contract.rs` has the rest.

use super::*;
use crate::{model::join, net::metadata::LINK_LOCAL_V6};

#[test]
fn default_addresses_are_the_documented_ones() {
    for (protocol, others) in [
        (&openstack::PROTOCOL, ""),
        (&gce::PROTOCOL, "[fd20:ce::254]:80"),
        (&azure::PROTOCOL, ""),
        (&hetzner::PROTOCOL, ""),
        (&digitalocean::PROTOCOL, ""),
        (&oci::PROTOCOL, "[fd00:c1::a9fe:a9fe]:80"),
        (&linode::PROTOCOL, "[fd00:a9fe:a9fe::1]:80"),
    ] {
        // How many link-local ones there are depends on the interfaces of the machine that runs this.
        let addresses = (protocol.addresses)().into_iter().filter(|it| it.ip() != LINK_LOCAL_V6);
        assert_eq!(join(addresses, " "), format!("169.254.169.254:80 {others}").trim());
    }
    assert_eq!(LINK_LOCAL_V6.to_string(), "fe80::a9fe:a9fe");
}

#[test]
fn each_controller_has_its_own_grammar() {
    const UUID: &str = "42011234-5678-9abc-def0-123456789abc";
    const GROUP: &str = "azure:///subscriptions/s/resourceGroups/rg/providers/Microsoft.Compute";
    // A provider ID, others for the same instance, and some that the controller refuses.
    let rows: [(&str, &[&str], &[&str]); 9] = [
        ("aws:///z/i-1a", &["i-1a", "aws:///i-1a", "aws://z/i-1a"], &["aws://i-1a", "aws:///z/", "aws:///z/1a"]),
        (
            &format!("openstack:///{UUID}"),
            &[&format!("openstack://region/{UUID}"), &format!("/{UUID}")],
            &[&format!("openstack://{UUID}"), &format!("openstack:///region/{UUID}")],
        ),
        ("gce://p/z/n", &[], &["gce://p/n", "gce:///z/n", "gce://p/z/n/"]),
        (
            &format!("{GROUP}/virtualMachines/vm"),
            &[&format!("{GROUP}/virtualMachines/VM").replace("/rg/", "/RG/")],
            &[&format!("{GROUP}/virtualMachines/vm").replace("resourceGroups", "resourcegroups"), "azure://vm"],
        ),
        ("hcloud://42", &[], &["hcloud:///42", "hcloud://n1"]),
        ("digitalocean://42", &[], &["digitalocean:///42"]),
        (&format!("vsphere://{UUID}"), &["vsphere://34120142-7856-BC9A-DEF0-123456789ABC"], &["vsphere://vm-1"]),
        ("oci://ocid1.instance.a", &["ocid1.instance.a"], &["oci://"]),
        ("linode://42", &[], &["linode://", "linode://n1"]),
    ];
    for (cloud, (id, same, refused)) in ALL.iter().zip(rows) {
        for other in same.iter().chain(refused).chain([&id]) {
            assert_eq!(owner_of(other).map(|it| it.id), Some(cloud.id), "{other}");
            assert_eq!(cloud.is_same_instance(other, id), !refused.contains(other), "{other}");
            assert_eq!((cloud.controller.instance_in)(other).is_none(), refused.contains(other), "{other}");
        }
    }
    assert!(hetzner::CLOUD.is_same_instance("hrobot://7", "hcloud://bm-7"));
    assert!(!hetzner::CLOUD.is_same_instance("hrobot://7", "hcloud://7"));
    assert!(["k3s://n1", "nutanix://a", "kind://docker/a/b"].iter().all(|id| owner_of(id).is_none()));
}
