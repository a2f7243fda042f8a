//! Vultr. Without a provider ID its controller goes by the server's label, which metadata does not
//! show.
//!
//! <https://github.com/vultr/vultr-cloud-controller-manager>

use super::{
    asking::Asking,
    controller::{Controller, Fate, USUAL_CONTROLLER, uuid_after},
    definition::{
        Cloud, ON_DEMAND,
        Sign::{CloudInit, Dmi, Ignition},
    },
};
use crate::{
    document::{address, items, text},
    model::{Code, Fact, Fault, Instance, Problem, Server, is_uuid},
    net::{
        http::{field, json},
        metadata::Protocol,
        retry::AttemptError,
    },
};

const BARE_METAL: &str = "vultr.com/baremetal";

pub static CLOUD: Cloud = Cloud {
    id: "vultr",
    label: "Vultr",
    signs: &[Dmi("sys_vendor", "Vultr"), Ignition("vultr"), CloudInit("vultr")],
    protocol: &PROTOCOL,
    ask: Some(|asking| Box::pin(ask(asking))),
    lists_addresses: true,
    controller: Controller {
        schemes: &["vultr"],
        instance_in: |id| uuid_after("vultr://", id),
        without_id: |_| Fate::Deleted,
        if_tainted: |node| {
            let hint = "if this is bare metal, give the Node the label vultr.com/baremetal=true; if not, read the cloud controller's log";
            node.labels.get(BARE_METAL).is_none().then_some(hint)
        },
        // Bare metal has its maker's name in DMI.
        caveat: |facts, _, _| {
            let is_vm = facts.cloud.is_unasked() || facts.cloud.origin().ends_with("sys_vendor");
            let has_label =
                facts.node.value().is_some_and(|node| node.labels.get(BARE_METAL) == Some("true"));
            let message = format!(
                "this seems to be bare metal, which Vultr's controller finds only with the label {BARE_METAL}=true"
            );
            let hint = format!("give kubelet --node-labels={BARE_METAL}=true");
            (!is_vm && !has_label)
                .then(|| Problem::of(Code::ControllerNeedsSetting, message).hint(hint))
        },
        ..USUAL_CONTROLLER
    },
    ..ON_DEMAND
};

/// The document also holds user data, which is dropped as soon as it is parsed.
static PROTOCOL: Protocol =
    Protocol { headers: &[("metadata-token", "cloudinit")], ..Protocol::PLAIN };

async fn ask(asking: &Asking<'_>) -> Result<Fact<Instance>, Fault> {
    let metadata = asking.metadata();
    metadata.answer(&metadata.required("v1.json", parse).await?)
}

fn parse(reply: Option<String>) -> Result<Server, AttemptError> {
    let document = json(reply)?;
    // The controller does not know the numeric `instanceid`.
    let id = field(&document["instance-v2-id"], "a server's metadata", is_uuid)?;
    let first_address = |kind| {
        let card = items(&document["interfaces"]).find(|card| card["network-type"] == kind)?;
        address(&card["ipv4"]["address"])
    };
    Ok(Server {
        provider_id: Some(format!("vultr://{id}")),
        id,
        name: None,
        hostname: text(&document["hostname"]),
        addresses: ["private", "public"].into_iter().filter_map(first_address).collect(),
    })
}
