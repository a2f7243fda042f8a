//! What EC2 tells beyond its metadata's own answer, and the questions that supply it.

use super::{fact::Fact, values::Ec2Api};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, net::IpAddr};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Ec2Facts {
    /// Whether the binary that gathered these can call the EC2 API.
    pub has_ec2_api: bool,
    /// What the VPC's resolver gives for the derived private DNS name.
    pub cloud_dns: Fact<Vec<IpAddr>>,
    /// From the EC2 API.
    pub private_dns: Fact<String>,
    /// Only those that an option names.
    pub tags: BTreeMap<String, Fact<String>>,
}

impl Default for Ec2Facts {
    fn default() -> Self {
        let has_ec2_api = cfg!(feature = "ec2-api");
        Self {
            has_ec2_api,
            cloud_dns: Fact::Unasked,
            private_dns: Fact::Unasked,
            tags: BTreeMap::new(),
        }
    }
}

impl Ec2Facts {
    /// A binary without the API acts as `--ec2-api off`.
    pub fn in_effect(&self, option: Ec2Api) -> Ec2Api {
        if self.has_ec2_api { option } else { Ec2Api::Off }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ec2Question {
    Resolver(String),
    PrivateDns,
    Tag(String, Reach),
}

/// Whether an answer is worth a call to the cloud's rate-limited API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Metadata,
    Api,
}
