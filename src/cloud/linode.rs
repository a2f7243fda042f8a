//! Akamai's Linode.
//!
//! <https://github.com/linode/linode-cloud-controller-manager>

use super::{
    Cloud, Controller, Mark, USUAL, USUAL_CONTROLLER,
    asking::Asking,
    detect::Sign::{CloudInit, Dmi, Ignition},
    number_after,
};
use crate::{
    model::{
        fact::{Fact, Fault},
        instance::{Detail, Instance, Server},
    },
    net::{
        http::{filled, json},
        metadata::{LINK_LOCAL, Protocol, Token},
    },
};
use serde::Deserialize;
use std::net::Ipv6Addr;

pub static CLOUD: Cloud = Cloud {
    id: "linode",
    label: "Linode",
    signs: &[Dmi("sys_vendor", "Linode"), Dmi("sys_vendor", "Akamai"), Ignition("akamai"), CloudInit("akamai")],
    fingerprint: Mark::Serial,
    protocol: &PROTOCOL,
    ask: Some(|asking| Box::pin(ask(asking))),
    lists_addresses: true,
    names_are_unique: true,
    controller: Controller {
        scheme: "linode",
        instance_in: |id| number_after("linode://", id),
        deletes_unknown: true,
        ..USUAL_CONTROLLER
    },
    ..USUAL
};

static PROTOCOL: Protocol = Protocol {
    addresses: || vec![LINK_LOCAL, (Ipv6Addr::new(0xfd00, 0xa9fe, 0xa9fe, 0, 0, 0, 0, 1), 80).into()],
    headers: &[("accept", "application/json")],
    token: Some(Token {
        path: "v1/token",
        lifetime: ("metadata-token-expiry-seconds", "300"),
        header: "metadata-token",
        if_silent: "",
        is_waived: |_| Ok(false),
    }),
    ..Protocol::PLAIN
};

/// Only private addresses are listed. Without one, the default route leads to the public address or the VPC's.
async fn ask(asking: &Asking<'_>) -> Result<Fact<Instance>, Fault> {
    let metadata = asking.metadata();
    metadata.open().await?;
    let (linode, network) = tokio::try_join!(
        metadata.required("v1/instance", json::<Linode>),
        metadata.detail(&[Detail::Ipv4], "v1/network", json::<Network>),
    )?;
    let private = network.ipv4.and_then(|ipv4| ipv4.private).unwrap_or_default();
    let name = filled(linode.label);
    metadata.answer(&Server {
        id: linode.id.to_string(),
        provider_id: Some(format!("linode://{}", linode.id)),
        hostname: name.clone(),
        name,
        addresses: private.iter().filter_map(|entry| entry.split('/').next()?.parse().ok()).collect(),
    })
}

#[derive(Deserialize)]
struct Linode {
    id: u64,
    label: Option<String>,
}

#[derive(Default, Deserialize)]
struct Network {
    ipv4: Option<Ipv4Lists>,
}

#[derive(Deserialize)]
struct Ipv4Lists {
    private: Option<Vec<String>>,
}
