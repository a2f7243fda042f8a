//! Google Compute Engine. Only single values are asked for, since the instance's document holds its
//! user data.
//!
//! <https://github.com/kubernetes/cloud-provider-gcp>

use super::{
    asking::Asking,
    controller::{Controller, Fate, Search, USUAL_CONTROLLER},
    definition::{
        Cloud,
        Sign::{CloudInit, Dmi, Ignition},
        USUAL,
    },
};
use crate::{
    model::{
        Code, Detail, Fact, Fault, Gravity, Instance, Problem, Server, first_label, is_made_of,
    },
    net::{
        backoff,
        http::{first_address, number, required, shaped},
        metadata::{LINK_LOCAL, Protocol},
    },
};
use std::net::Ipv6Addr;

pub static CLOUD: Cloud = Cloud {
    id: "gce",
    label: "GCE",
    signs: &[
        Dmi("product_name", "Google Compute Engine"),
        Dmi("product_serial", "GoogleCloud-"),
        Ignition("gcp"),
        Ignition("gce"),
        CloudInit("gce"),
    ],
    protocol: &PROTOCOL,
    ask: Some(|asking| Box::pin(ask(asking))),
    lists_addresses: true,
    names_are_unique: true,
    controller: Controller {
        schemes: &["gce"],
        instance_in: |id| instance_name(id).map(|_| id.into()),
        finds: |_, server, name| Search::by(server.name.as_deref(), |its| its == first_label(name)),
        without_id: |_| Fate::Deleted,
        needs_name_for: Some("load balancers and routes"),
        misfit: |name, provider_id| {
            let instance = instance_name(provider_id).filter(|instance| *instance != name)?;
            let message = format!(
                "GCE's load balancers and routes go by the name {instance}, and the node is {name}"
            );
            Some(Problem::new(Gravity::Warning, Code::ControllerNeedsName, message))
        },
        drops_ipv6: true,
        ..USUAL_CONTROLLER
    },
    ..USUAL
};

static PROTOCOL: Protocol = Protocol {
    addresses: || vec![LINK_LOCAL, (Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254), 80).into()],
    headers: &[("metadata-flavor", "Google")],
    policy: backoff::HOST_METADATA,
    ..Protocol::PLAIN
};

async fn ask(asking: &Asking<'_>) -> Result<Fact<Instance>, Fault> {
    let metadata = asking.metadata();
    // The zone comes as projects/NUMBER/zones/ZONE. An old project's ID has a domain and a colon in
    // front.
    let word = |value: Option<String>| {
        let last = required(value)?.rsplit('/').next().unwrap_or_default().to_owned();
        shaped(last, "a name", |text| is_made_of(text, "-.:")).map(Some)
    };
    let (id, name, zone, project, hostname, ip) = tokio::try_join!(
        metadata.required("computeMetadata/v1/instance/id", number),
        metadata.detail(
            &[Detail::Name, Detail::ProviderId],
            "computeMetadata/v1/instance/name",
            word
        ),
        metadata.detail(&[Detail::ProviderId], "computeMetadata/v1/instance/zone", word),
        metadata.detail(&[Detail::ProviderId], "computeMetadata/v1/project/project-id", word),
        metadata.detail(&[Detail::Hostname], "computeMetadata/v1/instance/hostname", Ok),
        metadata.detail(
            &[Detail::Ipv4],
            "computeMetadata/v1/instance/network-interfaces/0/ip",
            first_address
        ),
    )?;
    let provider_id = project
        .zip(zone)
        .zip(name.as_ref())
        .map(|((project, zone), name)| format!("gce://{project}/{zone}/{name}"));
    metadata.answer(&Server { id, name, hostname, provider_id, addresses: Vec::from_iter(ip) })
}

/// The last part of `gce://PROJECT/ZONE/NAME`.
fn instance_name(provider_id: &str) -> Option<&str> {
    let parts: Vec<_> = provider_id.strip_prefix("gce://")?.split('/').collect();
    (parts.len() == 3 && !parts.contains(&"")).then(|| parts[2])
}
