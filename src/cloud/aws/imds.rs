//! The EC2 instance metadata service.

use crate::{
    cloud::{
        asking::{Asking, Metadata},
        aws::instance::{Ec2Instance, bad_variable, is_instance_id, is_true, variable},
    },
    model::{Detail, Fact, Fault, Instance, is_made_of},
    net::{
        backoff,
        http::{Location, first_address, required, shaped},
        metadata::{LINK_LOCAL, Protocol, Token},
        retry::AttemptError,
    },
};
use reqwest::StatusCode;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};

const IPV6: SocketAddr =
    SocketAddr::new(IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)), 80);

const ENDPOINT: &str = "AWS_EC2_METADATA_SERVICE_ENDPOINT";
const MODE: &str = "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE";
const DISABLED: &str = "AWS_EC2_METADATA_DISABLED";
const V1_DISABLED: &str = "AWS_EC2_METADATA_V1_DISABLED";

pub const REGION: &str = "latest/meta-data/placement/region";

pub static PROTOCOL: Protocol = Protocol {
    addresses: || vec![LINK_LOCAL, IPV6],
    token: Some(Token {
        path: "latest/api/token",
        lifetime: ("x-aws-ec2-metadata-token-ttl-seconds", "21600"),
        header: "x-aws-ec2-metadata-token",
        if_silent: "; in a container, the instance's PUT response hop limit may be too low",
        is_waived: offers_only_v1,
    }),
    policy: backoff::HOST_METADATA,
    ..Protocol::PLAIN
};

fn offers_only_v1(status: StatusCode) -> Result<bool, AttemptError> {
    match status {
        StatusCode::FORBIDDEN => {
            Err(AttemptError::Refused("HTTP 403: metadata is disabled for this instance".into()))
        }
        StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED if is_true(V1_DISABLED) => Err(
            AttemptError::Refused(format!("it offers IMDSv1 only, which {V1_DISABLED} forbids")),
        ),
        _ => Ok(matches!(status, StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED)),
    }
}

fn well_known(mode: Option<&str>) -> Result<fn() -> Vec<SocketAddr>, Fault> {
    match mode.map(str::to_ascii_lowercase).as_deref() {
        None => Ok(PROTOCOL.addresses),
        Some("ipv4") => Ok(|| vec![LINK_LOCAL]),
        Some("ipv6") => Ok(|| vec![IPV6]),
        Some(_) => Err(bad_variable(MODE, "expected IPv4 or IPv6")),
    }
}

pub fn connect<'a>(asking: &'a Asking) -> Result<Metadata<'a>, Fault> {
    if is_true(DISABLED) {
        return Err(bad_variable(DISABLED, "it turns the metadata service off"));
    }
    let location = match variable(ENDPOINT) {
        Some(url) => {
            Location::Given(url.parse().map_err(|cause: String| bad_variable(ENDPOINT, cause))?)
        }
        None => Location::WellKnown(well_known(variable(MODE).as_deref())?),
    };
    Ok(asking.metadata_at(location))
}

/// Two round trips: the token, then everything else at once.
pub async fn instance(asking: &Asking<'_>) -> Result<Fact<Instance>, Fault> {
    let metadata = connect(asking)?;
    metadata.open().await?;
    let place = |value| place(value).map(Some);
    let (id, region, zone, local_hostname, ipv4, ipv6) = tokio::try_join!(
        metadata.required("latest/meta-data/instance-id", |id| shaped(
            required(id)?,
            "an instance ID",
            is_instance_id
        )),
        metadata.detail(&[Detail::Region], REGION, place),
        metadata.detail(
            &[Detail::ProviderId],
            "latest/meta-data/placement/availability-zone",
            place
        ),
        metadata.detail(&[Detail::Hostname], "latest/meta-data/local-hostname", |name| {
            name.map(|name| shaped(name, "a hostname", |name| is_made_of(name, "-._ ,")))
                .transpose()
        }),
        metadata.detail(&[Detail::Ipv4], "latest/meta-data/local-ipv4", first_address),
        metadata.detail(&[Detail::Ipv6], "latest/meta-data/ipv6", first_address),
    )?;
    metadata.answer(&Ec2Instance { id, region, zone, local_hostname, ipv4, ipv6 })
}

pub fn place(value: Option<String>) -> Result<String, AttemptError> {
    shaped(required(value)?, "a region or zone", |text| is_made_of(text, "-"))
}

#[cfg(test)]
#[test]
fn default_addresses_follow_the_endpoint_mode() {
    let listed = |mode| crate::model::join(well_known(mode).unwrap()(), " ");
    assert_eq!(listed(None), "169.254.169.254:80 [fd00:ec2::254]:80");
    assert_eq!(listed(Some("IPv4")), "169.254.169.254:80");
    assert_eq!(listed(Some("IPv6")), "[fd00:ec2::254]:80");
    assert!(well_known(Some("v6")).is_err());
}
