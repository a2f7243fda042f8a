//! The record, `node.json`: which machine the saved name belongs to, and how it was chosen.

use super::{
    name::NodeName,
    source::{Field, Source, Sources},
    values::{Cloud, Ec2Api, NodeIpOption, ProviderId, ProviderIdOption},
};
use serde::{Deserialize, Serialize};
use std::{fmt, net::IpAddr, str::FromStr};

pub const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub name: NodeName,
    pub source: Basis,
    /// False for a derived private DNS name that the EC2 API refused to confirm.
    pub confirmed: bool,
    pub chosen_with: Naming,
    pub cloud: Cloud,
    pub instance_id: Option<String>,
    pub fingerprint: Option<String>,
    /// The last real OS hostname, which tells a replaced board from a clone.
    pub hostname: Option<String>,
    /// The cloud's own provider ID, so that `auto` needs no network.
    pub cloud_provider_id: Option<ProviderId>,
    /// The provider ID that we deliver.
    pub provider_id: Option<ProviderId>,
    pub provider_id_option: ProviderIdOption,
    /// The node IPs that we deliver.
    pub node_ips: Vec<IpAddr>,
    pub node_ip_option: NodeIpOption,
    /// Names that a clone inherited or `--name` overruled, while kubelet's flags or serving certificate still hold them.
    pub retired_names: Vec<NodeName>,
}

/// What a choice depended on. A provisional name is chosen again when this changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Naming {
    pub cloud: Cloud,
    pub from: Option<Sources>,
    pub domain: Option<NodeName>,
    pub ec2_api: Ec2Api,
    pub hostname: Option<String>,
}

impl Record {
    pub fn parse(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let text = text.trim_start_matches('\u{feff}');
        match serde_json::from_str::<Header>(text).map_err(|error| error.to_string())?.version {
            VERSION => serde_json::from_str(text).map_err(|error| error.to_string()),
            other => Err(format!("it has format version {other}, and this release reads version {VERSION}")),
        }
    }
}

/// The rule or source that gave a name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Basis {
    Given,
    Credentials,
    Override,
    Saved,
    Running,
    From(Source),
}

serde_as_text!(Basis);

impl Basis {
    pub fn uses(&self, wanted: impl Fn(&Field) -> bool) -> bool {
        matches!(self, Self::From(source) if source.uses(wanted))
    }
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Given => f.write_str("name"),
            Self::Credentials => f.write_str("credentials"),
            Self::Override => f.write_str("hostname-override"),
            Self::Saved => f.write_str("saved"),
            Self::Running => f.write_str("running-kubelet"),
            Self::From(source) => source.fmt(f),
        }
    }
}

impl FromStr for Basis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let rules = [Self::Given, Self::Credentials, Self::Override, Self::Saved, Self::Running];
        rules.into_iter().find(|rule| rule.to_string() == text).map_or_else(|| text.parse().map(Self::From), Ok)
    }
}
