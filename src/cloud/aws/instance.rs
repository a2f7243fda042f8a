//! What EC2 says of an instance, and the standard variables that say how to ask.

use crate::model::{Fault, FaultKind, Server, is_made_of};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, net::IpAddr};

/// What metadata says. These field names are in saved facts.
#[derive(Serialize, Deserialize)]
pub struct Ec2Instance {
    pub id: String,
    pub region: Option<String>,
    pub zone: Option<String>,
    pub local_hostname: Option<String>,
    pub ipv4: Option<IpAddr>,
    pub ipv6: Option<IpAddr>,
}

impl Ec2Instance {
    pub fn into_server(self) -> Server {
        Server {
            provider_id: self.zone.map(|zone| format!("aws:///{zone}/{}", self.id)),
            id: self.id,
            name: None,
            hostname: self.local_hostname,
            addresses: self.ipv4.into_iter().chain(self.ipv6).collect(),
        }
    }
}

pub fn is_instance_id(text: &str) -> bool {
    text.strip_prefix("i-").is_some_and(|rest| is_made_of(rest, ""))
}

/// One of the standard AWS variables. An empty one is unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub fn is_true(name: &str) -> bool {
    variable(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

pub fn bad_variable(name: &str, cause: impl ToString) -> Fault {
    FaultKind::Misconfigured.at(name, cause)
}

/// What DescribeInstances says.
pub struct Description {
    pub origin: String,
    pub private_dns: Option<String>,
    pub tags: BTreeMap<String, String>,
}
