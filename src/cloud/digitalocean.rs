//! DigitalOcean. Its one document also holds user data and a key, which are dropped as soon as it
//! is parsed.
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
        http::{filled, json},
        metadata::{KIB, Protocol},
        retry::AttemptError,
    },
};
use serde::Deserialize;

pub static CLOUD: Cloud = Cloud {
    id: "digitalocean",
    label: "DigitalOcean",
    signs: &[
        Dmi("sys_vendor", "DigitalOcean"),
        Ignition("digitalocean"),
        CloudInit("digitalocean"),
    ],
    fingerprint: Mark::Serial,
    protocol: &PROTOCOL,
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

static PROTOCOL: Protocol = Protocol { reply_limit: 1024 * KIB, ..Protocol::PLAIN };

async fn ask(asking: &Asking<'_>) -> Result<Fact<Instance>, Fault> {
    let metadata = asking.metadata();
    metadata.answer(&metadata.required("metadata/v1.json", parse).await?)
}

#[derive(Deserialize)]
struct Droplet {
    droplet_id: u64,
    hostname: Option<String>,
    #[serde(default, deserialize_with = "crate::net::http::lenient")]
    interfaces: Option<Sides>,
}

#[derive(Default, Deserialize)]
struct Sides {
    private: Option<Vec<Card>>,
    public: Option<Vec<Card>>,
}

/// The anchor address is left out, because the controller does not know it.
#[derive(Default, Deserialize)]
struct Card {
    ipv4: Option<CardAddress>,
    ipv6: Option<CardAddress>,
}

#[derive(Deserialize)]
struct CardAddress {
    ip_address: Option<String>,
}

fn parse(reply: Option<String>) -> Result<Server, AttemptError> {
    let droplet: Droplet = json(reply)?;
    let first = |cards: Option<Vec<Card>>| cards.into_iter().flatten().next().unwrap_or_default();
    let sides = droplet.interfaces.unwrap_or_default();
    let private = first(sides.private);
    let public = first(sides.public);
    let listed = [private.ipv4, public.ipv4, public.ipv6].into_iter().flatten();
    let name = filled(droplet.hostname);
    Ok(Server {
        id: droplet.droplet_id.to_string(),
        provider_id: Some(format!("digitalocean://{}", droplet.droplet_id)),
        hostname: name.clone(),
        name,
        addresses: listed.filter_map(|address| address.ip_address?.parse().ok()).collect(),
    })
}
