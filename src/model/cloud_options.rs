//! The options that bear on asking a cloud.

use super::{name::NodeName, values::Ec2Api};
use derive_more::Display;
use std::{net::SocketAddr, path::PathBuf, str::FromStr};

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

#[derive(Clone, Copy, Debug, Display, PartialEq, Eq)]
#[display(rename_all = "lowercase")]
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

/// The base URL of a metadata service.
#[derive(Clone, Debug, Display, PartialEq, Eq)]
#[display("{}", _0.as_str().trim_end_matches('/'))]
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
