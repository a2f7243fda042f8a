//! Akamai's Linode.
//!
//! <https://github.com/linode/linode-cloud-controller-manager>

use super::{
    asking::Asking,
    controller::{Controller, Fate, USUAL_CONTROLLER, lists_default_route, number_after},
    definition::{
        Cloud, Lookup,
        Sign::{CloudInit, Dmi, Ignition},
        USUAL,
    },
};
use crate::{
    document::{address, items, text},
    model::{
        Answer, Detail, Fact, Fault, Field, Instance, Node, NodeName, Server, Step, found,
        is_public_ipv4, missing,
    },
    net::{
        http::{json, number},
        metadata::{LINK_LOCAL, Protocol, Token},
    },
};
use serde_json::Value;
use std::net::{IpAddr, Ipv6Addr};

pub static CLOUD: Cloud = Cloud {
    id: "linode",
    label: "Linode",
    signs: &[
        Dmi("sys_vendor", "Linode"),
        Dmi("sys_vendor", "Akamai"),
        Ignition("akamai"),
        CloudInit("akamai"),
    ],
    is_told_by_serial: true,
    protocol: &PROTOCOL,
    ask: Some(|asking| Box::pin(ask(asking))),
    own_source: |lookup, field| (*field == Field::ServerName).then(|| name(lookup)),
    lists_addresses: true,
    names_are_unique: true,
    controller: Controller {
        schemes: &["linode"],
        instance_in: |id| number_after("linode://", id),
        without_id,
        lists: lists_default_route,
        ..USUAL_CONTROLLER
    },
    ..USUAL
};

static PROTOCOL: Protocol = Protocol {
    addresses: || {
        vec![LINK_LOCAL, (Ipv6Addr::new(0xfd00, 0xa9fe, 0xa9fe, 0, 0, 0, 0, 1), 80).into()]
    },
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

async fn ask(asking: &Asking<'_>) -> Result<Fact<Instance>, Fault> {
    let metadata = asking.metadata();
    metadata.open().await?;
    let ((id, name), network) = tokio::try_join!(
        metadata.required("v1/instance", |reply| {
            let linode = json(reply)?;
            Ok((number(Some(linode["id"].to_string()))?, text(&linode["label"])))
        }),
        metadata.detail(&[Detail::Ipv4], "v1/network", json),
    )?;
    let (provider_id, addresses) = (Some(format!("linode://{id}")), addresses(&network));
    metadata.answer(&Server { id, provider_id, hostname: name.clone(), name, addresses })
}

/// A label may have `_`, and a node name may not. Two labels could then give one name, so the ID is
/// added.
fn name(lookup: &Lookup) -> Step<Answer> {
    /// With the ID, that fits into the 63 characters of a hostname label.
    const KEPT: usize = 50;
    let server = lookup.server(&[Detail::Name])?;
    let Some(label) = server.name else { return missing("metadata has no label") };
    if NodeName::fresh(&label).is_ok() {
        return found(label, "it is this server's name in Linode");
    }
    let stem: String =
        label.chars().take(KEPT).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    found(
        format!("{stem}-{}", server.id),
        "the server's label is no valid name, so this is made of it and the ID",
    )
}

/// After the label, the controller tries the Node's public IPv4 addresses. With no address at all
/// it only logs an error.
fn without_id(node: &Node) -> Fate {
    if node.ips().any(is_public_ipv4) {
        Fate::Found
    } else if node.has_ip() {
        Fate::Deleted
    } else {
        Fate::Kept
    }
}

/// The VPC's address, and then the private ones. Without any, the default route leads to the node IP.
fn addresses(network: &Value) -> Vec<IpAddr> {
    let in_vpc = items(&network["interfaces"]).filter(|card| card["purpose"] == "vpc");
    let mut addresses: Vec<_> = in_vpc.filter_map(|card| address(&card["ipam_address"])).collect();
    // Metadata may leave the VPC's address out. The first interface has the default route, so that
    // leads to it.
    if !addresses.is_empty() || network["interfaces"][0]["purpose"] != "vpc" {
        addresses.extend(items(&network["ipv4"]["private"]).filter_map(address));
    }
    addresses
}
