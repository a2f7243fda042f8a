//! Scaleway's instances.
//!
//! <https://github.com/scaleway/scaleway-cloud-controller-manager>

use super::{
    Cloud, Controller, Fate, ON_DEMAND, USUAL_CONTROLLER,
    asking::Asking,
    detect::Sign::{CloudInit, Dmi, Ignition},
    uuid_after,
};
use crate::{
    model::{
        fact::{Fact, Fault},
        instance::{Instance, Server},
        is_made_of, is_uuid,
    },
    net::{
        http::{filled, json, shaped},
        metadata::{KIB, Protocol},
        retry::AttemptError,
    },
};
use serde::Deserialize;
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
    reply_limit: 1024 * KIB,
    ..Protocol::PLAIN
};

async fn ask(asking: &Asking<'_>) -> Result<Fact<Instance>, Fault> {
    let metadata = asking.metadata();
    metadata.answer(&metadata.required("conf?format=json", parse).await?)
}

#[derive(Deserialize)]
struct Document {
    id: String,
    name: Option<String>,
    hostname: Option<String>,
    zone: Option<String>,
    location: Option<Location>,
    #[serde(default, deserialize_with = "crate::net::http::lenient")]
    public_ips: Option<Vec<PublicIp>>,
}

#[derive(Deserialize)]
struct Location {
    zone_id: Option<String>,
}

#[derive(Deserialize)]
struct PublicIp {
    address: Option<IpAddr>,
}

/// The controller lists the first public IPv4 address, and those in private networks, which
/// metadata does not show.
fn parse(reply: Option<String>) -> Result<Server, AttemptError> {
    let document: Document = json(reply)?;
    let id = shaped(document.id, "an instance's metadata", is_uuid)?;
    let zone = filled(document.zone)
        .or(document.location.and_then(|location| location.zone_id))
        .unwrap_or_default();
    let zone = match shaped(zone, "metadata with a zone", |zone| is_made_of(zone, "-"))?.as_str() {
        "par1" => "fr-par-1".into(),
        "ams1" => "nl-ams-1".into(),
        zone => zone.to_owned(),
    };
    let public =
        document.public_ips.into_iter().flatten().filter_map(|ip| ip.address).find(IpAddr::is_ipv4);
    Ok(Server {
        provider_id: Some(format!("scaleway://instance/{zone}/{id}")),
        id,
        name: filled(document.name),
        hostname: filled(document.hostname),
        addresses: Vec::from_iter(public),
    })
}
