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
        http::{json, number, text},
        metadata::{LINK_LOCAL, Protocol, Token},
    },
};
use serde_json::Value;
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
        is_waived: |_| Ok(false),
    }),
    ..Protocol::PLAIN
};

/// Only private addresses are listed. Without one, the default route leads to the public address or the VPC's.
async fn ask(asking: &Asking<'_>) -> Result<Fact<Instance>, Fault> {
    let metadata = asking.metadata();
    metadata.open().await?;
    let ((id, name), addresses) = tokio::try_join!(
        metadata.required("v1/instance", |reply| {
            let instance: Value = json(reply)?;
            Ok((number(Some(instance["id"].to_string()))?, text(&instance["label"])))
        }),
        metadata.detail(&[Detail::Ipv4], "v1/network", |reply| {
            let network: Value = json(reply)?;
            let listed = network["ipv4"]["private"].as_array().into_iter().flatten();
            Ok(listed.filter_map(|entry| entry.as_str()?.split('/').next()?.parse().ok()).collect())
        }),
    )?;
    let provider_id = Some(format!("linode://{id}"));
    metadata.answer(&Server { id, hostname: name.clone(), name, provider_id, addresses })
}
