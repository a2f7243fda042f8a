//! Akamai's Linode.
//!
//! <https://github.com/linode/linode-cloud-controller-manager>

use super::{
    Cloud, Controller, Fate, Mark, USUAL, USUAL_CONTROLLER,
    asking::Asking,
    detect::Sign::{CloudInit, Dmi, Ignition},
    lists_default_route,
    lookup::Lookup,
    number_after,
};
use crate::{
    model::{
        fact::{Fact, Fault},
        instance::{Detail, Instance, Server},
        name::NodeName,
        network::is_public_ipv4,
        node::Node,
        source::Field,
        step::{Answer, Step, found, missing},
    },
    net::{
        http::{filled, json},
        metadata::{LINK_LOCAL, Protocol, Token},
    },
};
use serde::Deserialize;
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
    fingerprint: Mark::Serial,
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
    let (linode, network) = tokio::try_join!(
        metadata.required("v1/instance", json::<Linode>),
        metadata.detail(&[Detail::Ipv4], "v1/network", json::<Network>),
    )?;
    let name = filled(linode.label);
    metadata.answer(&Server {
        id: linode.id.to_string(),
        provider_id: Some(format!("linode://{}", linode.id)),
        hostname: name.clone(),
        name,
        addresses: network.into_addresses(),
    })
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

#[derive(Deserialize)]
struct Linode {
    id: u64,
    label: Option<String>,
}

#[derive(Default, Deserialize)]
struct Network {
    interfaces: Option<Vec<Card>>,
    ipv4: Option<Ipv4Lists>,
}

impl Network {
    /// The VPC's address, and then the private ones. Without any, the default route leads to the
    /// node IP.
    fn into_addresses(self) -> Vec<IpAddr> {
        let cards = self.interfaces.unwrap_or_default();
        let is_vpc = |card: &Card| card.purpose.as_deref() == Some("vpc");
        let address = |entry: &String| entry.split('/').next()?.parse().ok();
        let mut addresses: Vec<_> = cards
            .iter()
            .filter(|card| is_vpc(card))
            .filter_map(|card| address(card.ipam_address.as_ref()?))
            .collect();
        // Metadata may leave the VPC's address out. The first interface has the default route, so
        // that leads to it.
        if addresses.is_empty() && cards.first().is_some_and(is_vpc) {
            return addresses;
        }
        addresses
            .extend(self.ipv4.and_then(|ipv4| ipv4.private).iter().flatten().filter_map(address));
        addresses
    }
}

#[derive(Deserialize)]
struct Card {
    purpose: Option<String>,
    ipam_address: Option<String>,
}

#[derive(Deserialize)]
struct Ipv4Lists {
    private: Option<Vec<String>>,
}
