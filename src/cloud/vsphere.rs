//! vSphere. It has no metadata service: the VM's UUID is in DMI, and its controller goes by the
//! guest's hostname.
//!
//! <https://github.com/kubernetes/cloud-provider-vsphere>

use super::{
    asking::Asking,
    controller::{Controller, Listing, Search, USUAL_CONTROLLER, uuid_after},
    definition::{
        Cloud, InTree, Involvement,
        Sign::{CloudInit, Dmi, Ignition},
        USUAL,
    },
};
use crate::{
    host::machine,
    model::{Fact, Fault, Field, Instance, Server, first_label, found, is_uuid, missing},
};
use std::net::IpAddr;

pub static CLOUD: Cloud = Cloud {
    id: "vsphere",
    label: "vSphere",
    signs: &[Dmi("product_name", "VMware"), Ignition("vmware"), CloudInit("vmware")],
    is_told_by_serial: true,
    involvement: Involvement::IdOnDemand,
    ask: Some(|asking| Box::pin(ask(asking))),
    default_source: Field::Hostname,
    own_source: |lookup, field| {
        (*field == Field::ServerName).then(|| match lookup.facts.real_hostname() {
            Some(name) => found(name, "vSphere's controller goes by the hostname"),
            None => missing("the hostname is not set"),
        })
    },
    in_tree: Some(InTree { source: Field::Hostname, last_minor: 29 }),
    controller: Controller {
        schemes: &["vsphere"],
        // It reads either case, but only the serial's byte order.
        instance_in: |id| uuid_after("vsphere://", id),
        id_is_machine_uuid: true,
        // VMware Tools may report the hostname with or without its domain.
        finds: |facts, _, name| match facts.real_hostname().map(str::to_ascii_lowercase) {
            Some(hostname) if hostname == name => Search::Finds,
            Some(hostname) if first_label(&hostname) != first_label(name) => Search::Fails,
            _ => Search::Unknown,
        },
        lists: |_, interfaces, ip| match ip {
            IpAddr::V6(_) => Listing::OnlyIf("ipFamily in its cloud config has ipv6"),
            _ if interfaces.addresses.first() == Some(&ip) => Listing::Listed,
            _ => {
                Listing::OnlyIf("internalNetworkSubnetCidr in its cloud config covers that address")
            }
        },
        ..USUAL_CONTROLLER
    },
    ..USUAL
};

/// With no usable serial there is no ID: `product_uuid` may have its bytes swapped, and Cluster API
/// compares the text.
async fn ask(asking: &Asking<'_>) -> Result<Fact<Instance>, Fault> {
    let serial = machine::serial(asking.root);
    if let Some(fault) = serial.fault() {
        return Err(fault.clone());
    }
    let id = serial.value().and_then(|serial| uuid_in(serial));
    let provider_id = id.as_ref().map(|uuid| format!("vsphere://{uuid}"));
    Ok(asking.answer(
        serial.origin(),
        &Server { id: id.unwrap_or_default(), provider_id, ..Server::default() },
    ))
}

/// The serial is `VMware-` and the BIOS UUID's 16 bytes in order, with spaces and a dash between
/// them.
fn uuid_in(serial: &str) -> Option<String> {
    let digits = serial.strip_prefix("VMware-")?.replace([' ', '-'], "").to_ascii_lowercase();
    let fields = [
        digits.get(..8)?,
        digits.get(8..12)?,
        digits.get(12..16)?,
        digits.get(16..20)?,
        digits.get(20..)?,
    ];
    Some(fields.join("-")).filter(|uuid| is_uuid(uuid))
}
