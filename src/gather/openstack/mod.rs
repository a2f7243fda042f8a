//! OpenStack: `meta_data.json` from the config drive, else from the metadata service.

pub mod drive;

use super::{
    backoff,
    dns::Dns,
    http::{Location, Service, required},
    interfaces,
    retry::Miss,
};
use crate::{
    model::{
        fact::{Fact, Fault},
        facts::{Instance, OpenStackServer},
        options::Settings,
        source::{Field, Part},
    },
    root::Root,
};
use reqwest::{Method, header::HeaderMap};
use serde_json::Value;
use std::{
    net::{Ipv6Addr, SocketAddr, SocketAddrV6},
    time::{Duration, Instant},
};

const METADATA: &str = "openstack/latest/meta_data.json";
const METADATA_LIMIT: usize = 1024 * 1024;

pub async fn server(root: &Root, settings: &Settings, dns: Dns, deadline: Instant) -> Result<Fact<Instance>, Fault> {
    let parts = settings.from.iter().flat_map(|from| from.iter()).flat_map(|source| source.parts());
    let tags: Vec<_> =
        parts.filter_map(|part| if let Part::Field(Field::Tag(key)) = part { Some(&**key) } else { None }).collect();
    let from_drive = || drive::read(root, settings.config_drive.as_deref()).parse(|text| parse(&text, &tags).map(Some));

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
    let location = match &settings.openstack_endpoint {
        Some(endpoint) => Location::Given(endpoint.clone()),
        None => Location::WellKnown(Box::new(|| well_known(&interfaces::ipv6_links()))),
    };
    let service = Service::new(location, dns, backoff::OPENSTACK_METADATA, METADATA_LIMIT);
    let path: Vec<_> = METADATA.split('/').collect();
    let attempt = async || {
        let reply = service.send(Method::GET, &path, HeaderMap::new()).await?;
        parse(&required(reply.value()?)?, &tags).map_err(Miss::Passing)
    };
    tokio::select! {
        found = late_drive => Ok(found),
        answer = service.retry(METADATA, deadline, attempt) => match (answer, drive.fault()) {
            (Ok(server), _) => Ok(Fact::present(service.origin(), server)),
            (Err(fault), None) => Err(fault),
            (Err(fault), Some(drive)) => Err(Fault { cause: format!("{}; and the config drive {drive}", fault.cause), ..fault }),
        },
    }
}

fn well_known(links: &[u32]) -> Vec<SocketAddr> {
    let link_local = Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 0xa9fe, 0xa9fe);
    let ipv6 = links.iter().map(|link| SocketAddrV6::new(link_local, 80, 0, *link).into());
    std::iter::once(SocketAddr::from(([169, 254, 169, 254], 80))).chain(ipv6).collect()
}

/// The document also holds a password and a random seed, so nothing of it is quoted or kept beyond what is asked for.
pub fn parse(text: &str, tags: &[&str]) -> Result<Instance, String> {
    let document: Value = serde_json::from_str(text).map_err(|error| format!("meta_data.json is not JSON: {error}"))?;
    let string = |value: &Value| value.as_str().map(str::to_owned);
    let uuid = string(&document["uuid"])
        .filter(|uuid| uuid.len() == 36 && uuid.chars().all(|c| c.is_ascii_hexdigit() || c == '-'))
        .ok_or("meta_data.json has no valid uuid")?;
    let meta = tags.iter().map(|key| (key.to_string(), string(&document["meta"][key]))).collect();
    Ok(Instance::OpenStack(OpenStackServer {
        uuid,
        name: string(&document["name"]),
        hostname: string(&document["hostname"]),
        meta,
    }))
}

#[cfg(test)]
#[test]
fn default_addresses_cover_ipv6_only_networks() {
    assert_eq!(crate::model::join(well_known(&[2]), " "), "169.254.169.254:80 [fe80::a9fe:a9fe%2]:80");
}
