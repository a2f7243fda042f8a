//! DigitalOcean. Its one document also holds user data and a key, which are dropped as soon as it is parsed.
//!
//! <https://github.com/digitalocean/digitalocean-cloud-controller-manager>

use super::{
    Cloud, Controller, Listing, Mark, USUAL, USUAL_CONTROLLER,
    asking::Asking,
    detect::Sign::{CloudInit, Dmi, Ignition},
    number_after,
};
use crate::{
    model::{
        fact::{Fact, Fault},
        instance::{Instance, Server},
    },
    net::{
        http::{json, number, text},
        metadata::{KIB, Protocol},
        retry::Miss,
    },
};
use serde_json::Value;

pub static CLOUD: Cloud = Cloud {
    id: "digitalocean",
    label: "DigitalOcean",
    signs: &[Dmi("sys_vendor", "DigitalOcean"), Ignition("digitalocean"), CloudInit("digitalocean")],
    fingerprint: Mark::Serial,
    protocol: &PROTOCOL,
    ask: Some(|asking| Box::pin(ask(asking))),
    lists_addresses: true,
    controller: Controller {
        scheme: "digitalocean",
        instance_in: |id| number_after("digitalocean://", id),
        lists: |server, _, ip| match server.addresses.contains(&ip) {
            true => Listing::Listed,
            false => Listing::Never("the droplet's first private address and its public ones"),
        },
        ..USUAL_CONTROLLER
    },
    ..USUAL
};

static PROTOCOL: Protocol = Protocol { reply_limit: 1024 * KIB, ..Protocol::PLAIN };

async fn ask(asking: &Asking<'_>) -> Result<Fact<Instance>, Fault> {
    let metadata = asking.metadata();
    metadata.answer(&metadata.required("metadata/v1.json", parse).await?)
}

/// The anchor address is left out, because the controller does not know it.
fn parse(reply: Option<String>) -> Result<Server, Miss> {
    let droplet: Value = json(reply)?;
    let id = number(Some(droplet["droplet_id"].to_string()))?;
    let address = |(side, family)| droplet["interfaces"][side][0][family]["ip_address"].as_str()?.parse().ok();
    let places: [(&str, &str); 3] = [("private", "ipv4"), ("public", "ipv4"), ("public", "ipv6")];
    Ok(Server {
        provider_id: Some(format!("digitalocean://{id}")),
        id,
        name: text(&droplet["hostname"]),
        hostname: text(&droplet["hostname"]),
        addresses: places.into_iter().filter_map(address).collect(),
    })
}
