//! Scaleway's instances.
//!
//! <https://github.com/scaleway/scaleway-cloud-controller-manager>

use super::{
    asking::Asking,
    controller::{Controller, Fate, USUAL_CONTROLLER, uuid_after},
    definition::{
        Cloud, ON_DEMAND,
        Sign::{CloudInit, Dmi, Ignition},
    },
};
use crate::{
    document::{address, items, text},
    model::{Fact, Fault, Instance, Server, is_made_of, is_uuid},
    net::{
        http::{field, json, shaped},
        metadata::Protocol,
        retry::AttemptError,
    },
};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

pub static CLOUD: Cloud = Cloud {
    id: "scaleway",
    label: "Scaleway",
    signs: &[Dmi("sys_vendor", "Scaleway"), Ignition("scaleway"), CloudInit("scaleway")],
    protocol: &PROTOCOL,
    ask: Some(|asking| Box::pin(ask(asking))),
    controller: Controller {
        schemes: &["scaleway"],
        instance_in: |id| match id.strip_prefix("scaleway://")?.split('/').collect::<Vec<_>>()[..] {
            [uuid] | ["instance" | "baremetal", _, uuid] => uuid_after("", uuid),
            _ => None,
        },
        without_id: |_| Fate::Deleted,
        spares: |node| node.labels.get("k8s.scw.cloud/disable-lifecycle").is_some(),
        lists: super::controller::lists_only_ipv4,
        ..USUAL_CONTROLLER
    },
    ..ON_DEMAND
};

static PROTOCOL: Protocol = Protocol {
    addresses: || {
        vec![
            (Ipv4Addr::new(169, 254, 42, 42), 80).into(),
            (Ipv6Addr::new(0xfd00, 0x42, 0, 0, 0, 0, 0, 0x42), 80).into(),
        ]
    },
    ..Protocol::PLAIN
};

async fn ask(asking: &Asking<'_>) -> Result<Fact<Instance>, Fault> {
    let metadata = asking.metadata();
    metadata.answer(&metadata.required("conf?format=json", parse).await?)
}

/// The controller lists the first public IPv4 address, and those in private networks, which
/// metadata does not show.
fn parse(reply: Option<String>) -> Result<Server, AttemptError> {
    let document = json(reply)?;
    let id = field(&document["id"], "an instance's metadata", is_uuid)?;
    let zone =
        text(&document["zone"]).or(text(&document["location"]["zone_id"])).unwrap_or_default();
    let zone = match shaped(zone, "metadata with a zone", |zone| is_made_of(zone, "-"))?.as_str() {
        "par1" => "fr-par-1".into(),
        "ams1" => "nl-ams-1".into(),
        zone => zone.to_owned(),
    };
    let public = items(&document["public_ips"])
        .filter_map(|ip| address(&ip["address"]))
        .find(IpAddr::is_ipv4);
    Ok(Server {
        provider_id: Some(format!("scaleway://instance/{zone}/{id}")),
        id,
        name: text(&document["name"]),
        hostname: text(&document["hostname"]),
        addresses: Vec::from_iter(public),
    })
}
