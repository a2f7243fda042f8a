//! UpCloud. A server's ID is its firmware's UUID.
//!
//! <https://github.com/UpCloudLtd/upcloud-cloud-controller-manager>

use super::{
    asking::Asking,
    controller::{Controller, Search, USUAL_CONTROLLER, uuid_after},
    definition::{
        Cloud, ON_DEMAND,
        Sign::{CloudInit, Dmi, Ignition},
    },
};
use crate::{
    document::{address, items, text},
    model::{Code, Detail, Fact, Fault, Gravity, Instance, Problem, Server, quoted},
    net::http::json,
};
use std::net::IpAddr;

/// It does have four slashes.
const PREFIX: &str = "upcloud:////";

pub static CLOUD: Cloud = Cloud {
    id: "upcloud",
    label: "UpCloud",
    signs: &[Dmi("sys_vendor", "UpCloud"), Ignition("upcloud"), CloudInit("upcloud")],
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

async fn ask(asking: &Asking<'_>) -> Result<Fact<Instance>, Fault> {
    let server = asking.server_in_firmware(Some(PREFIX))?;
    let metadata = asking.metadata();
    let document =
        metadata.detail(&[Detail::Hostname, Detail::Ipv4], "metadata/v1.json", json).await?;
    let first_address = |kind| {
        let cards = items(&document["network"]["interfaces"]).filter(|card| card["type"] == kind);
        cards
            .flat_map(|card| items(&card["ip_addresses"]))
            .filter_map(|ip| address(&ip["address"]))
            .find(IpAddr::is_ipv4)
    };
    let addresses = ["private", "public"].into_iter().filter_map(first_address).collect();
    metadata.answer(&Server { hostname: text(&document["hostname"]), addresses, ..server })
}
