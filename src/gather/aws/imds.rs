//! The EC2 instance metadata service.

use super::{bad_variable, is_true, variable};
use crate::{
    gather::{
        backoff,
        dns::Dns,
        http::{Location, Service, required},
        retry::{HUNG, Miss},
    },
    model::{fact::Fault, facts::AwsInstance},
};
use reqwest::{
    Method, StatusCode,
    header::{HeaderMap, HeaderValue},
};
use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Instant,
};
use tokio::sync::Mutex;

const IPV4: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(169, 254, 169, 254)), 80);
const IPV6: SocketAddr = SocketAddr::new(IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)), 80);
const REPLY_LIMIT: usize = 64 * 1024;

const ENDPOINT: &str = "AWS_EC2_METADATA_SERVICE_ENDPOINT";
const MODE: &str = "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE";
const DISABLED: &str = "AWS_EC2_METADATA_DISABLED";
const V1_DISABLED: &str = "AWS_EC2_METADATA_V1_DISABLED";

pub struct Imds {
    service: Service,
    /// The headers of each GET: a token, or none for IMDSv1. Unset until the service has said which.
    session: Mutex<Option<HeaderMap>>,
}

fn well_known(mode: Option<&str>) -> Result<Vec<SocketAddr>, Fault> {
    match mode.map(str::to_ascii_lowercase).as_deref() {
        None => Ok(vec![IPV4, IPV6]),
        Some("ipv4") => Ok(vec![IPV4]),
        Some("ipv6") => Ok(vec![IPV6]),
        Some(_) => Err(bad_variable(MODE, "expected IPv4 or IPv6")),
    }
}

impl Imds {
    pub fn new(dns: Dns) -> Result<Self, Fault> {
        if is_true(DISABLED) {
            return Err(bad_variable(DISABLED, "it turns the metadata service off"));
        }
        let location = match variable(ENDPOINT) {
            Some(url) => Location::Given(url.parse().map_err(|cause: String| bad_variable(ENDPOINT, cause))?),
            None => {
                let addresses = well_known(variable(MODE).as_deref())?;
                Location::WellKnown(Box::new(move || addresses.clone()))
            }
        };
        Ok(Self { service: Service::new(location, dns, backoff::AWS_METADATA, REPLY_LIMIT), session: Mutex::new(None) })
    }

    pub fn origin(&self) -> String {
        self.service.origin()
    }

    /// Two round trips: the token, then everything else at once.
    pub async fn instance(&self, deadline: Instant) -> Result<AwsInstance, Fault> {
        self.service.retry("latest/api/token", deadline, async || self.session().await).await.map_err(
            |mut fault| {
                if fault.cause == HUNG {
                    fault.cause += "; in a container, the instance's PUT response hop limit may be too low";
                }
                fault
            },
        )?;
        let place = |value: Option<String>| shaped(required(value)?, "a region or zone", |text| is_made_of(text, "-"));
        let (id, region, zone, local_hostname, ipv4, ipv6) = tokio::try_join!(
            self.get(&["instance-id"], deadline, |id| {
                shaped(required(id)?, "an instance ID", |id| id.strip_prefix("i-").is_some_and(|id| is_made_of(id, "")))
            }),
            self.get(&["placement", "region"], deadline, place),
            self.get(&["placement", "availability-zone"], deadline, place),
            self.get(&["local-hostname"], deadline, |name| {
                name.map(|name| shaped(name, "a hostname", |name| is_made_of(name, "-._ ,"))).transpose()
            }),
            self.get(&["local-ipv4"], deadline, address),
            self.get(&["ipv6"], deadline, address),
        )?;
        Ok(AwsInstance { id, region, zone, local_hostname, ipv4, ipv6 })
    }

    /// `None` if metadata shows no tags at all, which is the default; else the tag, if the instance has it.
    pub async fn tag(&self, key: &str, deadline: Instant) -> Result<Option<Option<String>>, Fault> {
        let Some(keys) = self.get(&["tags", "instance"], deadline, Ok).await? else { return Ok(None) };
        if !keys.lines().any(|listed| listed == key) {
            return Ok(Some(None));
        }
        self.get(&["tags", "instance", key], deadline, |value| required(value).map(|value| Some(Some(value)))).await
    }

    /// Gets a path under `meta-data` until `check` accepts the reply, which is `None` for a 404.
    pub async fn get<T>(
        &self,
        path: &[&str],
        deadline: Instant,
        check: impl Fn(Option<String>) -> Result<T, Miss>,
    ) -> Result<T, Fault> {
        let path = [&["latest", "meta-data"], path].concat();
        let attempt = async || {
            let session = self.session().await?;
            let reply = self.service.send(Method::GET, &path, session.clone()).await?;
            if reply.status == StatusCode::UNAUTHORIZED {
                self.session.lock().await.take_if(|current| *current == session);
            }
            check(reply.value()?)
        };
        self.service.retry(&path.join("/"), deadline, attempt).await
    }

    async fn session(&self) -> Result<HeaderMap, Miss> {
        let mut session = self.session.lock().await;
        if let Some(headers) = &*session {
            return Ok(headers.clone());
        }
        let mut ttl = HeaderMap::new();
        ttl.insert("x-aws-ec2-metadata-token-ttl-seconds", HeaderValue::from_static("21600"));
        ttl.insert("content-length", HeaderValue::from_static("0"));
        let reply = self.service.send(Method::PUT, &["latest", "api", "token"], ttl).await?;
        let mut headers = HeaderMap::new();
        match reply.status {
            StatusCode::FORBIDDEN => {
                return Err(Miss::Refused("HTTP 403: metadata is disabled for this instance".into()));
            }
            StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED if is_true(V1_DISABLED) => {
                return Err(Miss::Refused(format!("it offers IMDSv1 only, which {V1_DISABLED} forbids")));
            }
            StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => {}
            _ => {
                let token = shaped(required(reply.value()?)?, "a token", |token| is_made_of(token, "+/=-_."))?;
                let mut token = HeaderValue::try_from(token).map_err(|_| Miss::Passing("an unusable token".into()))?;
                token.set_sensitive(true);
                headers.insert("x-aws-ec2-metadata-token", token);
            }
        }
        Ok(session.insert(headers).clone())
    }
}

pub fn is_made_of(text: &str, punctuation: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

pub fn shaped(value: String, what: &str, fits: impl Fn(&str) -> bool) -> Result<String, Miss> {
    if fits(&value) { Ok(value) } else { Err(Miss::Passing(format!("the reply is not {what}"))) }
}

fn address(value: Option<String>) -> Result<Option<IpAddr>, Miss> {
    let first = value.as_deref().and_then(|text| text.lines().next());
    first.map(|text| text.parse().map_err(|_| Miss::Passing("the reply is not an IP address".into()))).transpose()
}

#[cfg(test)]
#[test]
fn default_addresses_follow_the_endpoint_mode() {
    let listed = |mode| crate::model::join(well_known(mode).unwrap(), " ");
    assert_eq!(listed(None), "169.254.169.254:80 [fd00:ec2::254]:80");
    assert_eq!(listed(Some("IPv4")), "169.254.169.254:80");
    assert_eq!(listed(Some("IPv6")), "[fd00:ec2::254]:80");
    assert!(well_known(Some("v6")).is_err());
}
