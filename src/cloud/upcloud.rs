//! UpCloud. A server's ID is its firmware's UUID.
//!
//! <https://github.com/UpCloudLtd/upcloud-cloud-controller-manager>

use super::{
    Cloud, Controller, ON_DEMAND, Search, USUAL_CONTROLLER,
    asking::Asking,
    detect::Sign::{CloudInit, Dmi, Ignition},
    uuid_after,
};
use crate::{
    model::{
        code::Code,
        fact::{Fact, Fault},
        finding::Problem,
        instance::{Detail, Instance, Server},
        level::Gravity,
        quoted,
    },
    net::{
        http::{filled, json},
        metadata::{KIB, Protocol},
    },
};
use serde::Deserialize;
use std::net::IpAddr;

/// It does have four slashes.
const PREFIX: &str = "upcloud:////";

pub static CLOUD: Cloud = Cloud {
    id: "upcloud",
    label: "UpCloud",
    signs: &[Dmi("sys_vendor", "UpCloud"), Ignition("upcloud"), CloudInit("upcloud")],
    protocol: &PROTOCOL,
    ask: Some(|asking| Box::pin(ask(asking))),
    lists_addresses: true,
    controller: Controller {
        schemes: &["upcloud"],
        instance_in: |id| uuid_after(PREFIX, id),
        id_is_machine_uuid: true,
        // It also takes a server whose title has the name in it, and metadata does not show the
        // title.
        finds: |_, server, name| {
            if server.hostname.as_deref() == Some(name) { Search::Finds } else { Search::Unknown }
        },
        if_tainted: |_| {
            Some(
                "see that the server is in a private network, which the controller demands; then read its log",
            )
        },
        // The OS keeps only the first label of such a hostname.
        caveat: |_, server, name| {
            let hostname = server
                .hostname
                .as_ref()
                .filter(|hostname| *hostname != name && hostname.contains('.'))?;
            let message = format!(
                "UpCloud's CSI driver finds the server by its whole hostname {}, and the node is {name}",
                quoted(hostname)
            );
            let hint = format!(
                "if you use that driver, change the server's hostname to {name}; on a new node, use --from metadata-hostname"
            );
            Some(Problem::new(Gravity::Warning, Code::ControllerNeedsName, message).hint(hint))
        },
        lists: super::controller::lists_only_ipv4,
        ..USUAL_CONTROLLER
    },
    ..ON_DEMAND
};

/// The document also holds user data, which is dropped as soon as it is parsed.
static PROTOCOL: Protocol = Protocol { reply_limit: 1024 * KIB, ..Protocol::PLAIN };

async fn ask(asking: &Asking<'_>) -> Result<Fact<Instance>, Fault> {
    let server = asking.server_in_firmware(Some(PREFIX))?;
    let metadata = asking.metadata();
    let document = metadata
        .detail(&[Detail::Hostname, Detail::Ipv4], "metadata/v1.json", json::<Document>)
        .await?;
    let first_address = |kind| {
        let cards = document.network.interfaces.iter().filter(|card| card.kind == kind);
        cards
            .flat_map(|card| card.ip_addresses.iter().flatten())
            .filter_map(|ip| ip.address.parse().ok())
            .find(IpAddr::is_ipv4)
    };
    let addresses = ["private", "public"].into_iter().filter_map(first_address).collect();
    metadata.answer(&Server { hostname: filled(document.hostname), addresses, ..server })
}

#[derive(Default, Deserialize)]
struct Document {
    hostname: Option<String>,
    #[serde(default, deserialize_with = "crate::net::http::lenient")]
    network: Network,
}

#[derive(Default, Deserialize)]
struct Network {
    interfaces: Vec<Card>,
}

#[derive(Deserialize)]
struct Card {
    #[serde(rename = "type")]
    kind: String,
    ip_addresses: Option<Vec<CardAddress>>,
}

#[derive(Deserialize)]
struct CardAddress {
    #[serde(default)]
    address: String,
}
