//! DigitalOcean. Its one document also holds user data and a key, which are dropped as soon as it
//! is parsed.
//!
//! <https://github.com/digitalocean/digitalocean-cloud-controller-manager>

use super::{
    asking::Asking,
    controller::{Controller, Listing, USUAL_CONTROLLER, number_after},
    definition::{
        Cloud,
        Sign::{CloudInit, Dmi, Ignition},
        USUAL,
    },
};
use crate::{
    document::{address, text},
    model::{Fact, Fault, Instance, Server},
    net::{
        http::{json, number},
        retry::AttemptError,
    },
};

pub static CLOUD: Cloud = Cloud {
    id: "digitalocean",
    label: "DigitalOcean",
    signs: &[
        Dmi("sys_vendor", "DigitalOcean"),
        Ignition("digitalocean"),
        CloudInit("digitalocean"),
    ],
    is_told_by_serial: true,
    ask: Some(|asking| Box::pin(ask(asking))),
    lists_addresses: true,
    controller: Controller {
        schemes: &["digitalocean"],
        instance_in: |id| number_after("digitalocean://", id),
        lists: |server, _, ip| match server.addresses.contains(&ip) {
            true => Listing::Listed,
            false => Listing::Never("the droplet's first private address and its public ones"),
        },
        ..USUAL_CONTROLLER
    },
    ..USUAL
};

async fn ask(asking: &Asking<'_>) -> Result<Fact<Instance>, Fault> {
    let metadata = asking.metadata();
    metadata.answer(&metadata.required("metadata/v1.json", parse).await?)
}

/// The anchor address is left out, because the controller does not know it.
fn parse(reply: Option<String>) -> Result<Server, AttemptError> {
    let droplet = json(reply)?;
    let id = number(Some(droplet["droplet_id"].to_string()))?;
    let listed = [("private", "ipv4"), ("public", "ipv4"), ("public", "ipv6")];
    let first = |(side, family)| address(&droplet["interfaces"][side][0][family]["ip_address"]);
    Ok(Server {
        provider_id: Some(format!("digitalocean://{id}")),
        id,
        name: text(&droplet["hostname"]),
        hostname: text(&droplet["hostname"]),
        addresses: listed.into_iter().filter_map(first).collect(),
    })
}
