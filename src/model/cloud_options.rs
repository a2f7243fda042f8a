//! The options that bear on asking a cloud.

use super::{name::NodeName, values::Ec2Api};
use std::{fmt, net::SocketAddr, path::PathBuf, str::FromStr};

#[derive(Clone, Debug, Default)]
pub struct CloudOptions {
    pub domain: Option<NodeName>,
    /// The keys of the tags that `--from` and `--provider-id` name.
    pub tags: Vec<String>,
    /// As it was given, whether or not this binary can call the API.
    pub ec2_api: Ec2Api,
    pub metadata_endpoint: Option<Endpoint>,
    pub openstack_endpoint: Option<Endpoint>,
    pub config_drive: Option<PathBuf>,
    pub dns_server: Option<DnsServer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DnsServer {
    None,
    At(SocketAddr),
}

impl FromStr for DnsServer {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("none") {
            return Ok(Self::None);
        }
        let address = text.parse().or_else(|_| text.parse().map(|ip| SocketAddr::new(ip, 53)));
        address.map(Self::At).map_err(|_| "expected ADDR:PORT or none".into())
    }
}

impl fmt::Display for DnsServer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::None => f.write_str("none"),
            Self::At(address) => address.fmt(f),
        }
    }
}

/// The base URL of a metadata service.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint(reqwest::Url);

impl Endpoint {
    pub fn url(&self) -> &reqwest::Url {
        &self.0
    }
}

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = reqwest::Url::parse(text).map_err(|error| format!("not a URL: {error}"))?;
        if url.scheme() != "http" {
            return Err("a metadata endpoint starts with http://".into());
        }
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err("a metadata endpoint holds no user, password or query".into());
        }
        Ok(Self(url))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}
