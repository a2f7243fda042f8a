//! Alibaba Cloud. Its controller finds a machine by the provider ID alone.
//!
//! <https://github.com/kubernetes/cloud-provider-alibaba-cloud>

use super::{
    asking::Asking,
    controller::{Controller, Search, USUAL_CONTROLLER},
    definition::{
        Cloud, ON_DEMAND,
        Sign::{CloudInit, Dmi, Ignition},
    },
};
use crate::{
    model::{Detail, Fact, Fault, Instance, Server, is_made_of},
    net::{
        http::{first_address, required, shaped},
        metadata::{Protocol, Token},
    },
};
use std::net::Ipv4Addr;

pub static CLOUD: Cloud = Cloud {
    id: "alibaba",
    label: "Alibaba Cloud",
    signs: &[Dmi("product_name", "Alibaba Cloud ECS"), Ignition("aliyun"), CloudInit("aliyun")],
    protocol: &PROTOCOL,
    ask: Some(|asking| Box::pin(ask(asking))),
    lists_addresses: true,
    controller: Controller {
        schemes: &["alicloud"],
        // `REGION.INSTANCE`, which usually has no scheme.
        instance_in: |id| {
            let (region, instance) =
                id.strip_prefix("alicloud://").unwrap_or(id).split_once('.')?;
            (is_region(region) && is_instance_id(instance)).then(|| instance.into())
        },
        finds: |_, _, _| Search::Fails,
        could_find: |_| false,
        misspelt: |id| {
            id.starts_with("alicloud://").then_some("cluster-autoscaler reads only REGION.INSTANCE")
        },
        spares: |node| {
            let labels = [
                "service.alibabacloud.com/exclude-node",
                "service.beta.kubernetes.io/exclude-node",
            ];
            labels.into_iter().any(|key| node.labels.get(key).is_some())
        },
        lists: super::controller::lists_only_ipv4,
        ..USUAL_CONTROLLER
    },
    ..ON_DEMAND
};

static PROTOCOL: Protocol = Protocol {
    addresses: || vec![(Ipv4Addr::new(100, 100, 100, 200), 80).into()],
    token: Some(Token {
        path: "latest/api/token",
        lifetime: ("x-aliyun-ecs-metadata-token-ttl-seconds", "300"),
        header: "x-aliyun-ecs-metadata-token",
        if_silent: "",
        is_waived: |_| Ok(false),
    }),
    ..Protocol::PLAIN
};

fn is_region(text: &str) -> bool {
    is_made_of(text, "-")
}

fn is_instance_id(text: &str) -> bool {
    text.strip_prefix("i-").is_some_and(|rest| is_made_of(rest, ""))
}

async fn ask(asking: &Asking<'_>) -> Result<Fact<Instance>, Fault> {
    let metadata = asking.metadata();
    metadata.open().await?;
    let (id, region, hostname, ip) = tokio::try_join!(
        metadata.required("latest/meta-data/instance-id", |it| shaped(
            required(it)?,
            "an instance ID",
            is_instance_id
        )),
        metadata.detail(&[Detail::ProviderId], "latest/meta-data/region-id", |it| {
            shaped(required(it)?, "a region", is_region).map(Some)
        }),
        metadata.detail(&[Detail::Hostname], "latest/meta-data/hostname", Ok),
        metadata.detail(&[Detail::Ipv4], "latest/meta-data/private-ipv4", first_address),
    )?;
    let provider_id = region.map(|region| format!("{region}.{id}"));
    metadata.answer(&Server {
        id,
        name: None,
        hostname,
        provider_id,
        addresses: Vec::from_iter(ip),
    })
}
