//! The values that options take.

use super::{join, quoted};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use std::{
    fmt,
    net::{IpAddr, SocketAddr},
    str::FromStr,
    time::Duration,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cloud {
    Aws,
    OpenStack,
    None,
}

impl fmt::Display for Cloud {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Aws => "AWS",
            Self::OpenStack => "OpenStack",
            Self::None => "none",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CloudOption {
    Auto,
    Aws,
    Openstack,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ec2Api {
    Auto,
    Required,
    Off,
}

/// A provider ID that is one word to systemd and to a shell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProviderId(String);

serde_as_text!(ProviderId);

impl ProviderId {
    /// A controller reads the scheme and the last segment. The zone or region between them is optional.
    pub fn is_same_instance(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.0, &other.0);
        ours.split(':').next() == theirs.split(':').next() && ours.rsplit('/').next() == theirs.rsplit('/').next()
    }
}

impl FromStr for ProviderId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.chars().find(|c| !c.is_ascii_alphanumeric() && !":/._-@=+,%".contains(*c)) {
            Some(bad) => Err(format!("a provider ID cannot contain {bad:?}")),
            None if text.is_empty() || text.len() > 1024 => Err("a provider ID has 1 to 1024 characters".into()),
            None => Ok(Self(text.into())),
        }
    }
}

impl fmt::Display for ProviderId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ProviderIdOption {
    #[default]
    Auto,
    None,
    Literal(ProviderId),
}

serde_as_text!(ProviderIdOption);

impl FromStr for ProviderIdOption {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "none" => Ok(Self::None),
            _ => text.parse().map(Self::Literal),
        }
    }
}

impl fmt::Display for ProviderIdOption {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::None => f.write_str("none"),
            Self::Literal(id) => id.fmt(f),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum NodeIpOption {
    #[default]
    None,
    Ipv4,
    Ipv6,
    Dual,
    Literal(Vec<IpAddr>),
}

serde_as_text!(NodeIpOption);

impl FromStr for NodeIpOption {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let address = |word: &str| match word.trim().parse::<IpAddr>() {
            Ok(ip) if is_usable(ip) => Ok(ip),
            Ok(ip) => Err(format!("kubelet refuses {ip}: it is loopback, link-local, multicast or unspecified")),
            Err(_) => Err(format!("{} is not none, ipv4, ipv6, dual or an IP address", quoted(word))),
        };
        match text.to_ascii_lowercase().as_str() {
            "none" => Ok(Self::None),
            "ipv4" => Ok(Self::Ipv4),
            "ipv6" => Ok(Self::Ipv6),
            "dual" => Ok(Self::Dual),
            _ => match *text.split(',').map(address).collect::<Result<Vec<_>, _>>()? {
                [one] => Ok(Self::Literal(vec![one])),
                [one, two] if one.is_ipv4() != two.is_ipv4() => Ok(Self::Literal(vec![one, two])),
                _ => Err("kubelet takes one address, or one of each family".into()),
            },
        }
    }
}

impl fmt::Display for NodeIpOption {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::None => f.write_str("none"),
            Self::Ipv4 => f.write_str("ipv4"),
            Self::Ipv6 => f.write_str("ipv6"),
            Self::Dual => f.write_str("dual"),
            Self::Literal(ips) => f.write_str(&join(ips, ",")),
        }
    }
}

/// Whether kubelet would take this address as a node IP.
pub fn is_usable(ip: IpAddr) -> bool {
    let link_local = match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    };
    !(link_local || ip.is_loopback() || ip.is_multicast() || ip.is_unspecified())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DnsServer {
    None,
    At(SocketAddr),
}

impl FromStr for DnsServer {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "none" {
            return Ok(Self::None);
        }
        let address = text.parse().or_else(|_| text.parse().map(|ip| SocketAddr::new(ip, 53)));
        address.map(Self::At).map_err(|_| "expected ADDR:PORT or none".into())
    }
}

/// The base URL of a metadata service.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint(reqwest::Url);

serde_as_text!(Endpoint);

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

/// A duration such as `90s` or `1m 30s`. A bare number is seconds.
pub fn parse_timeout(text: &str) -> Result<Duration, String> {
    let parsed = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
    match parsed {
        Ok(timeout) if !timeout.is_zero() && timeout <= Duration::from_secs(24 * 3600) => Ok(timeout),
        Ok(_) => Err("the timeout must be above zero and at most 24h".into()),
        Err(error) => Err(format!("{error}; write a duration such as 30s")),
    }
}
