//! OpenStack: `meta_data.json` from the config drive, else from the metadata service.
//!
//! <https://github.com/kubernetes/cloud-provider-openstack>

use super::{
    asking::Asking,
    controller::{Controller, Fate, Search, USUAL_CONTROLLER, lists_default_route},
    definition::{
        Cloud, InTree, Lookup,
        Sign::{CloudInit, Dmi, Drive, Ignition},
        USUAL,
    },
    drive::{CONFIG_DRIVE, parse_json},
};
use crate::{
    document::text,
    model::{Answer, Fact, Fault, Field, Instance, Problem, Server, Step, found, is_uuid, missing},
    net::{
        http::{Location, required},
        metadata::{Protocol, link_local_addresses},
        retry::AttemptError,
    },
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, time::Duration};

pub static CLOUD: Cloud = Cloud {
    id: "openstack",
    label: "OpenStack",
    signs: &[
        Dmi("product_name", "OpenStack"),
        Dmi("chassis_asset_tag", "OpenStack"),
        Dmi("chassis_asset_tag", "OpenTelekomCloud"),
        Dmi("chassis_asset_tag", "SAP CCloud VM"),
        Dmi("chassis_asset_tag", "Samsung Cloud Platform"),
        Ignition("openstack"),
        CloudInit("openstack"),
        Drive,
    ],
    protocol: &PROTOCOL,
    ask: Some(|asking| Box::pin(ask(asking))),
    read: |instance| instance.read().map(NovaServer::into_server),
    own_source: |lookup, field| {
        if let Field::Tag(key) = field { Some(tag(lookup, key)) } else { None }
    },
    in_tree: Some(InTree { source: Field::ServerName, last_minor: 25 }),
    controller: Controller {
        schemes: &["openstack"],
        instance_in,
        finds: |_, server, name| {
            Search::by(server.name.as_deref(), |its| its.eq_ignore_ascii_case(name))
        },
        names_region: |id| {
            id.strip_prefix("openstack://").is_some_and(|rest| !rest.starts_with('/'))
        },
        without_id: |node| Fate::in_tree_until(25, node),
        lists: lists_default_route,
        drops_ipv6: true,
        ..USUAL_CONTROLLER
    },
    ..USUAL
};

static PROTOCOL: Protocol = Protocol { addresses: link_local_addresses, ..Protocol::PLAIN };

/// These field names are in saved facts.
#[derive(Serialize, Deserialize)]
pub struct NovaServer {
    uuid: String,
    name: Option<String>,
    hostname: Option<String>,
    /// Only the keys that an option names: others may hold secrets.
    meta: BTreeMap<String, Option<String>>,
}

impl NovaServer {
    /// Metadata may hold no address, or a floating one that is on no interface, so none is listed.
    fn into_server(self) -> Server {
        let provider_id = Some(format!("openstack:///{}", self.uuid));
        Server {
            id: self.uuid,
            name: self.name,
            hostname: self.hostname,
            provider_id,
            addresses: Vec::new(),
        }
    }
}

async fn ask(asking: &Asking<'_>) -> Result<Fact<Instance>, Fault> {
    let settings = asking.options;
    let tags = &settings.tags;
    let from_drive = || {
        let text = CONFIG_DRIVE.read(asking.root, settings.config_drive.as_deref());
        text.parse(|text| Ok(Some(Instance::new(CLOUD.cloud_id(), &parse(&text, tags)?))))
    };
    let drive = from_drive();
    if drive.value().is_some() || settings.config_drive.is_some() {
        return Ok(drive);
    }
    let late_drive = async {
        loop {
            // Udev may not have labelled it yet.
            tokio::time::sleep(Duration::from_millis(100)).await;
            if let found @ Fact::Present { .. } = from_drive() {
                return found;
            }
        }
    };
    let location = settings
        .openstack_endpoint
        .clone()
        .map_or(Location::WellKnown(PROTOCOL.addresses), Location::Given);
    let metadata = asking.metadata_at(location);
    tokio::select! {
        found = late_drive => Ok(found),
        answer = metadata.required(CONFIG_DRIVE.file, |text| parse(&required(text)?, tags).map_err(AttemptError::Retryable)) => {
            match (answer, drive.fault()) {
                (Ok(server), _) => metadata.answer(&server),
                (Err(fault), None) => Err(fault),
                (Err(fault), Some(drive)) => {
                    Err(Fault { cause: format!("{}; and the config drive {drive}", fault.cause), ..fault })
                }
            }
        }
    }
}

/// The document also holds a password and a random seed, so nothing of it is quoted or kept beyond
/// what is asked for.
pub fn parse(json: &str, tags: &[String]) -> Result<NovaServer, String> {
    let document = parse_json(json)?;
    let uuid = text(&document["uuid"]).filter(|uuid| is_uuid(uuid));
    let tag = |key: &String| (key.clone(), document["meta"][key].as_str().map(String::from));
    Ok(NovaServer {
        uuid: uuid.ok_or("meta_data.json has no valid uuid")?,
        name: text(&document["name"]),
        hostname: text(&document["hostname"]),
        meta: tags.iter().map(tag).collect(),
    })
}

fn tag(lookup: &Lookup, key: &str) -> Step<Answer> {
    match lookup.instance::<NovaServer>(&[])?.meta.remove(key) {
        Some(Some(value)) => found(value, format!("it is the value of the tag {key}")),
        Some(None) => missing("no such key in the server's metadata"),
        None => Err(Problem::lacking(&format!("the tag {key}"), &Fault::not_recorded()).into()),
    }
}

/// `openstack://REGION/UUID`, where the region may be empty, or `/UUID`.
fn instance_in(provider_id: &str) -> Option<String> {
    let (region, id) =
        provider_id.strip_prefix("openstack://").unwrap_or(provider_id).split_once('/')?;
    let is_whole = provider_id.starts_with("openstack://") || (region.is_empty() && is_uuid(id));
    (is_whole && !id.is_empty() && !id.contains('/')).then(|| id.to_ascii_lowercase())
}
