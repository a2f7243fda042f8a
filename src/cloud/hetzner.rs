//! Hetzner Cloud. Only single values are asked for, since the whole document may hold a password
//! hash.
//!
//! <https://github.com/hetznercloud/hcloud-cloud-controller-manager>

use super::{
    asking::Asking,
    controller::{Controller, Fate, Listing, USUAL_CONTROLLER, number_after},
    definition::{
        Cloud,
        Sign::{CloudInit, Dmi, Ignition},
        USUAL,
    },
};
use crate::{
    document::{address, items},
    model::{Detail, Fact, Fault, Instance, Server, is_public_ipv4},
    net::{
        http::{number, required},
        metadata::{Protocol, link_local_addresses},
        retry::AttemptError,
    },
    yaml,
};
use serde_json::Value;
use std::net::IpAddr;

pub static CLOUD: Cloud = Cloud {
    id: "hetzner",
    label: "Hetzner",
    signs: &[Dmi("sys_vendor", "Hetzner"), Ignition("hetzner"), CloudInit("hetzner")],
    is_told_by_serial: true,
    protocol: &PROTOCOL,
    ask: Some(|asking| Box::pin(ask(asking))),
    lists_addresses: true,
    names_are_unique: true,
    controller: Controller {
        schemes: &["hcloud", "hrobot"],
        instance_in: |id| {
            let dedicated =
                number_after("hrobot://", id).or_else(|| number_after("hcloud://bm-", id));
            dedicated.map(|number| format!("bm-{number}")).or_else(|| number_after("hcloud://", id))
        },
        without_id: |_| Fate::Deleted,
        id_for_outsiders: Some("hrobot://SERVER-NUMBER"),
        needs_name_for: Some("routes"),
        if_tainted: |node| {
            let is_dedicated =
                node.provider_id.as_ref().is_some_and(|id| id.starts_with("hrobot://"));
            is_dedicated.then_some(
                "give the server the node's name in Robot, since the controller compares the two",
            )
        },
        lists: |server, _, ip| match ip {
            IpAddr::V6(_) => {
                Listing::OnlyIf("HCLOUD_INSTANCES_ADDRESS_FAMILY is dualstack or ipv6")
            }
            _ if server.addresses.contains(&ip) => {
                Listing::OnlyIf("HCLOUD_NETWORK names that private network")
            }
            _ if is_public_ipv4(ip) => Listing::Listed,
            _ => Listing::Never("the public address, and the one in its private network"),
        },
        ..USUAL_CONTROLLER
    },
    ..USUAL
};

static PROTOCOL: Protocol = Protocol { addresses: link_local_addresses, ..Protocol::PLAIN };

/// Only private addresses are listed. Without one, the default route leads to the public address.
async fn ask(asking: &Asking<'_>) -> Result<Fact<Instance>, Fault> {
    let metadata = asking.metadata();
    let (id, name, networks) = tokio::try_join!(
        metadata.required("hetzner/v1/metadata/instance-id", number),
        metadata.detail(&[Detail::Name, Detail::Hostname], "hetzner/v1/metadata/hostname", |it| {
            required(it).map(Some)
        }),
        metadata.detail(&[Detail::Ipv4], "hetzner/v1/metadata/private-networks", |reply| {
            yaml::parse::<Value>(&reply.unwrap_or_default()).map_err(AttemptError::Retryable)
        }),
    )?;
    let provider_id = Some(format!("hcloud://{id}"));
    let addresses = items(&networks).filter_map(|it| address(&it["ip"])).collect();
    metadata.answer(&Server { id, hostname: name.clone(), name, provider_id, addresses })
}
