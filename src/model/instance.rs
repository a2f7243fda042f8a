//! What a cloud says about this machine.

use super::{fact::Fault, name::normalise, own_fields::OwnFields, text::is_default};
use derive_more::Display;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{collections::BTreeMap, net::IpAddr};

/// A cloud's name as `--cloud` spells it. A stored one may be of a cloud that only a later release
/// knows.
#[derive(Clone, Debug, Display, PartialEq, Eq, Serialize, Deserialize)]
pub struct CloudId(pub String);

/// A cloud's answer, in the form that the cloud's own module gives it. That module turns it into a
/// [`Server`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instance {
    pub cloud: CloudId,
    /// The details that did not come, as opposed to those that the instance does not have.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gaps: BTreeMap<Detail, Fault>,
    #[serde(flatten)]
    fields: OwnFields,
}

impl Instance {
    pub fn new(cloud: CloudId, answer: &impl Serialize) -> Self {
        Self { cloud, gaps: BTreeMap::new(), fields: OwnFields::new(answer) }
    }

    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        self.fields.read()
    }
}

/// A part of the answer that only some choices need. The instance ID is none, since all of them do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Detail {
    Name,
    Hostname,
    Region,
    ProviderId,
    Ipv4,
    Ipv6,
    /// One that a later release has added.
    #[serde(other)]
    Later,
}

/// This machine in the terms that all clouds share.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Server {
    /// Empty if the cloud does not tell.
    pub id: String,
    /// The name that the cloud's controller looks for.
    pub name: Option<String>,
    pub hostname: Option<String>,
    pub provider_id: Option<String>,
    /// Those that the controller accepts as a node IP, the best first.
    pub addresses: Vec<IpAddr>,
}

impl Server {
    /// The metadata hostname's first label, and the domains after it. With several DHCP domains,
    /// AWS sends `host.a.example b.example`.
    pub fn host_and_domains(&self) -> Option<(String, Vec<String>)> {
        let hostname = normalise(self.hostname.as_deref()?);
        let (host, rest) = hostname.split_once(['.', ' ']).unwrap_or((&hostname, ""));
        Some((
            host.into(),
            rest.split([' ', ',']).map(normalise).filter(|domain| !domain.is_empty()).collect(),
        ))
    }
}
