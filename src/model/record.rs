//! The record, `node.json`: which machine the saved name belongs to, and how it was chosen.

use super::{
    instance::CloudId,
    name::NodeName,
    source::{Field, Source, Sources},
    text::is_default,
    values::{Ec2Api, NodeIpOption, ProviderId, ProviderIdOption},
};
use derive_more::Display;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::{net::IpAddr, str::FromStr};

pub const RECORD_VERSION: u32 = 1;

/// What a fingerprint starts with, unless it is from DMI.
pub const BOARD_SERIAL: &str = "board-serial:";
pub const MACHINE_ID: &str = "machine-id:";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    pub name: NodeName,
    pub source: Open<Basis>,
    /// False for a derived private DNS name that the EC2 API refused to confirm.
    pub confirmed: bool,
    pub chosen_with: Naming,
    pub cloud: CloudId,
    pub instance_id: Option<String>,
    pub fingerprint: Option<String>,
    /// The last real OS hostname, which tells a replaced board from a clone.
    pub hostname: Option<String>,
    /// The cloud's own provider ID, so that `auto` needs no network.
    pub cloud_provider_id: Option<ProviderId>,
    /// The provider ID that we deliver.
    pub provider_id: Option<ProviderId>,
    pub provider_id_option: Open<ProviderIdOption>,
    /// The node IPs that we deliver.
    pub node_ips: Vec<IpAddr>,
    pub node_ip_option: Open<NodeIpOption>,
    /// Names that a clone inherited or `--name` overruled, while kubelet's flags or serving
    /// certificate still hold them.
    pub retired_names: Vec<NodeName>,
    /// Whether it was saved before kubelet had credentials.
    #[serde(default, rename = "provisional", skip_serializing_if = "is_default")]
    pub is_provisional: bool,
    /// Whether the disk came from another machine, and the cluster has not told a start since
    /// whether that one is alive.
    #[serde(default, skip_serializing_if = "is_default")]
    pub owes_watch: bool,
    /// The end of the name, if k3s or RKE2 has appended it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name_suffix: Option<String>,
    /// The Node's provider ID at adoption, where that was not the cloud's in our spelling.
    #[serde(default, skip_serializing_if = "is_default")]
    pub adopted_provider_id: Option<ProviderId>,
    /// The Node's `kubernetes.io/hostname`, where it was not the name at adoption.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hostname_label: Option<NodeName>,
    /// The name that we had chosen, if the node then joined under another.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overruled_name: Option<NodeName>,
    /// Whether the cloud was recognised by something that appears only part of the way through a
    /// boot.
    #[serde(default, skip_serializing_if = "is_default")]
    pub evidence_may_be_late: bool,
    /// The record of the joined machine that this disk came from. Its credentials may be on a disk
    /// that is not mounted yet, so this is kept until this machine joins.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inherited: Option<Box<Record>>,
    /// Fields of another release, which are written back as they are.
    #[serde(flatten)]
    pub later: Map<String, Value>,
}

/// What a choice depended on. Before the node joins, its name is chosen again when this changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Naming {
    pub cloud: CloudId,
    pub from: Option<Open<Sources>>,
    pub domain: Option<NodeName>,
    pub ec2_api: Open<Ec2Api>,
    pub hostname: Option<String>,
    #[serde(flatten)]
    pub later: Map<String, Value>,
}

/// A stored word that a later release may have added to the language.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Open<T> {
    Known(T),
    Later(String),
}

impl<T> Open<T> {
    pub fn known(&self) -> Option<&T> {
        match self {
            Self::Known(value) => Some(value),
            Self::Later(_) => None,
        }
    }
}

impl Record {
    pub fn parse(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        match serde_json::from_str::<Header>(text).map_err(|error| error.to_string())?.version {
            RECORD_VERSION => serde_json::from_str(text).map_err(|error| error.to_string()),
            other => Err(format!(
                "it has format version {other}, and this release reads version {RECORD_VERSION}"
            )),
        }
    }

    pub fn has_source(&self, basis: &Basis) -> bool {
        self.source.known() == Some(basis)
    }

    pub fn source_uses(&self, wanted: impl Fn(&Field) -> bool) -> bool {
        self.source.known().is_some_and(|basis| basis.uses(wanted))
    }
}

/// The rule or source that gave a name.
#[derive(Clone, Debug, Display, PartialEq, Eq)]
#[display(rename_all = "lowercase")]
pub enum Basis {
    #[display("name")]
    Given,
    Credentials,
    Installer,
    #[display("hostname-override")]
    Override,
    Saved,
    #[display("running-kubelet")]
    Running,
    #[display("stopped-kubelet")]
    Stopped,
    From(Source),
}

serde_as_text!(Basis);

impl Basis {
    /// Whether kubelet or its installer had the name already, and nobody asked us for it.
    pub fn is_adopted(&self) -> bool {
        matches!(
            self,
            Self::Credentials | Self::Installer | Self::Override | Self::Running | Self::Stopped
        )
    }

    pub fn uses(&self, wanted: impl Fn(&Field) -> bool) -> bool {
        matches!(self, Self::From(source) if source.uses(wanted))
    }
}

impl FromStr for Basis {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let rules = [
            Self::Given,
            Self::Credentials,
            Self::Installer,
            Self::Override,
            Self::Saved,
            Self::Running,
            Self::Stopped,
        ];
        rules
            .into_iter()
            .find(|rule| rule.to_string() == text)
            .map_or_else(|| text.parse().map(Self::From), Ok)
    }
}
