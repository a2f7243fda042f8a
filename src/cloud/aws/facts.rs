//! The facts that only AWS has, and the questions that supply them.

use crate::model::{
    cloud_options::CloudOptions,
    fact::{Fact, Fault},
    facts::{Facts, Reach},
    own_fields::OwnFields,
    values::Ec2Api,
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, net::IpAddr};

/// These field names are in saved facts.
#[derive(Serialize, Deserialize)]
#[serde(default)]
pub struct AwsFacts {
    /// Whether the binary that gathered these can call the EC2 API.
    has_ec2_api: bool,
    /// What the VPC's resolver gives for the derived private DNS name.
    pub cloud_dns: Fact<Vec<IpAddr>>,
    /// The private DNS name, from the EC2 API.
    pub private_dns: Fact<String>,
    /// Only those that an option names.
    pub tags: BTreeMap<String, Fact<String>>,
}

impl Default for AwsFacts {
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

#[derive(Serialize, Deserialize)]
#[serde(tag = "question")]
pub enum AwsQuestion {
    Resolver { name: String },
    PrivateDns,
    Tag { key: String, reach: Reach },
}

impl AwsFacts {
    pub fn of(facts: &Facts) -> Self {
        facts.own.read().unwrap_or_default()
    }

    pub fn store(&self, facts: &mut Facts) {
        facts.own.update(self);
    }
}

/// A binary without the API acts as `--ec2-api off`.
pub fn api_in_effect(options: &CloudOptions, facts: &Facts) -> Ec2Api {
    if AwsFacts::of(facts).has_ec2_api { options.ec2_api } else { Ec2Api::Off }
}

pub fn describe(question: &OwnFields) -> String {
    match question.read() {
        Some(AwsQuestion::Resolver { .. }) => "DNS".into(),
        Some(AwsQuestion::Tag { key, .. }) => format!("the AWS tag {key}"),
        Some(AwsQuestion::PrivateDns) | None => "the AWS API".into(),
    }
}

pub fn deny(question: &OwnFields, fault: Fault, facts: &mut Facts) {
    let mut own = AwsFacts::of(facts);
    match question.read() {
        Some(AwsQuestion::Resolver { .. }) => own.cloud_dns = Fact::Failed(fault),
        Some(AwsQuestion::Tag { key, .. }) => _ = own.tags.insert(key, Fact::Failed(fault)),
        Some(AwsQuestion::PrivateDns) | None => own.private_dns = Fact::Failed(fault),
    }
    own.store(facts);
}
