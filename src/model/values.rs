//! The values that both options and the record hold.

use super::{
    network::is_usable,
    source::Source,
    text::{join, quoted},
};
use crate::model::text::PROVIDER_ID_LIMIT;
use derive_more::Display;
use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use std::{fmt, net::IpAddr, str::FromStr};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ec2Api {
    #[default]
    Auto,
    Required,
    Off,
}

/// What happens to a copy of a joined node's disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnClone {
    Auto,
    Refuse,
    Warn,
}

const PROVIDER_ID_PUNCTUATION: &str = ":/._-@=+,%";

/// A provider ID that is one word to systemd and to a shell.
#[derive(Clone, Debug, Display, PartialEq, Eq)]
pub struct ProviderId(String);

serde_as_text!(ProviderId);

impl ProviderId {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether it has the form that Kubernetes documents, `provider://instance`.
    pub fn has_scheme(&self) -> bool {
        self.0.split_once("://").is_some_and(|(scheme, rest)| {
            scheme.starts_with(|c: char| c.is_ascii_lowercase())
                && !rest.trim_matches('/').is_empty()
        })
    }
}

impl FromStr for ProviderId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text
            .chars()
            .find(|c| !c.is_ascii_alphanumeric() && !PROVIDER_ID_PUNCTUATION.contains(*c))
        {
            Some(bad) => Err(format!("a provider ID cannot contain {bad:?}")),
            None if text.is_empty() || text.len() > PROVIDER_ID_LIMIT => {
                Err(format!("a provider ID has 1 to {PROVIDER_ID_LIMIT} characters"))
            }
            None => Ok(Self(text.into())),
        }
    }
}

#[derive(Clone, Debug, Display, Default, PartialEq, Eq)]
#[display(rename_all = "lowercase")]
pub enum ProviderIdOption {
    #[default]
    Auto,
    None,
    Literal(ProviderId),
    #[display("{}", _0.braced())]
    Template(Source),
}

serde_as_text!(ProviderIdOption);

impl FromStr for ProviderIdOption {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "none" => Ok(Self::None),
            _ if text.contains('{') => {
                Source::template(text, PROVIDER_ID_PUNCTUATION, "provider ID").map(Self::Template)
            }
            _ => text.parse().map(Self::Literal),
        }
    }
}

/// One address for kubelet, or a way to find it.
#[derive(Clone, Debug, Display, PartialEq, Eq)]
pub enum Selector {
    /// This machine's main address of a family.
    #[display("{}", _0.to_string().to_lowercase())]
    Main(Family),
    Address(IpAddr),
    Subnet(IpNet),
    /// The interface's IPv4 address, or its IPv6 address if it has no other.
    #[display("interface:{_0}")]
    Interface(String),
}

#[derive(Clone, Copy, Debug, Display, PartialEq, Eq)]
pub enum Family {
    #[display("IPv4")]
    Ipv4,
    #[display("IPv6")]
    Ipv6,
}

impl Family {
    pub fn of(ip: IpAddr) -> Self {
        if ip.is_ipv4() { Self::Ipv4 } else { Self::Ipv6 }
    }
}

impl Selector {
    pub fn family(&self) -> Option<Family> {
        match self {
            Self::Main(family) => Some(*family),
            Self::Address(ip) => Some(Family::of(*ip)),
            Self::Subnet(subnet) => Some(Family::of(subnet.addr())),
            Self::Interface(_) => None,
        }
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        match text.to_ascii_lowercase().as_str() {
            "ipv4" => return Ok(Self::Main(Family::Ipv4)),
            "ipv6" => return Ok(Self::Main(Family::Ipv6)),
            word @ ("none" | "dual") => return Err(format!("{word} cannot be part of a list")),
            _ => {}
        }
        if let Some((_, name)) =
            text.split_once(':').filter(|(kind, _)| kind.eq_ignore_ascii_case("interface"))
        {
            let name = name.trim();
            if name.len() > 15 || !super::text::is_made_of(name, "._-@+") {
                return Err(format!("{} is not the name of an interface", quoted(name)));
            }
            return Ok(Self::Interface(name.into()));
        }
        if let Ok(subnet) = text.parse::<IpNet>() {
            return Ok(Self::Subnet(subnet.trunc()));
        }
        match text.parse::<IpAddr>() {
            Ok(ip) if is_usable(ip) => Ok(Self::Address(ip)),
            Ok(ip) => Err(format!(
                "kubelet refuses {ip}: it is loopback, link-local, multicast or unspecified"
            )),
            Err(_) => Err(format!(
                "{} is not none, ipv4, ipv6, dual, an IP address, a subnet or interface:NAME",
                quoted(text)
            )),
        }
    }
}

/// What `--node-ip` asks for. Empty for `none`. Several subnets of one family are tried in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeIpOption(pub Vec<Selector>);

serde_as_text!(NodeIpOption);

const DUAL: [Selector; 2] = [Selector::Main(Family::Ipv4), Selector::Main(Family::Ipv6)];

impl NodeIpOption {
    /// Whether it names an address, and so belongs to one machine.
    pub fn is_literal(&self) -> bool {
        self.0.iter().any(|selector| matches!(selector, Selector::Address(_)))
    }

    /// One list of alternatives for each address that kubelet is to get.
    pub fn groups(&self) -> Vec<Vec<&Selector>> {
        let mut groups: Vec<Vec<&Selector>> = Vec::new();
        for selector in &self.0 {
            match groups.iter_mut().find(|group| group[0].family() == selector.family()) {
                Some(group) => group.push(selector),
                None => groups.push(vec![selector]),
            }
        }
        groups
    }
}

impl FromStr for NodeIpOption {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let option = Self(match text.to_ascii_lowercase().as_str() {
            "none" => vec![],
            "dual" => DUAL.into(),
            _ => text.split(',').map(str::parse).collect::<Result<_, _>>()?,
        });
        let groups = option.groups();
        let has_second_address = |group: &Vec<&Selector>| {
            group.len() > 1 && group.iter().any(|selector| matches!(selector, Selector::Address(_)))
        };
        if groups.len() > 2 || groups.iter().any(has_second_address) {
            return Err("kubelet takes one address, or one of each family".into());
        }
        Ok(option)
    }
}

impl fmt::Display for NodeIpOption {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0.as_slice() {
            [] => f.write_str("none"),
            both if both == DUAL => f.write_str("dual"),
            selectors => f.write_str(&join(selectors, ",")),
        }
    }
}
