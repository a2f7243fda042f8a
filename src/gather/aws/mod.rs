//! AWS: instance metadata first, and the EC2 API only for what metadata cannot tell.

#[cfg(feature = "ec2-api")]
mod ec2;
mod imds;

use super::dns::Dns;
use crate::model::{
    fact::{Fact, Fault, FaultKind},
    facts::{AwsInstance, Instance},
    options::Options,
    values::Ec2Api,
};
use imds::Imds;
use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

/// A new role's credentials reach the metadata service within this time.
const ROLE_WAIT: Duration = Duration::from_secs(10);

pub struct Aws {
    imds: Imds,
    dns: Dns,
    ec2_api: Ec2Api,
    dry_run: bool,
    described: Option<Description>,
}

/// What DescribeInstances says.
#[derive(Clone)]
struct Description {
    origin: String,
    private_dns: Option<String>,
    tags: BTreeMap<String, String>,
}

/// One DescribeInstances question.
#[cfg_attr(not(feature = "ec2-api"), expect(dead_code))]
struct Query<'a> {
    imds: &'a Imds,
    dns: &'a Dns,
    instance: &'a AwsInstance,
    /// Whether an empty private DNS name means "ask again".
    needs_name: bool,
    /// After this, having no role counts as a refusal.
    role_deadline: Instant,
    deadline: Instant,
}

impl Aws {
    pub fn new(dns: Dns, options: &Options, dry_run: bool) -> Result<Self, Fault> {
        Ok(Self { imds: Imds::new(dns.clone())?, dns, ec2_api: options.ec2_api(), dry_run, described: None })
    }

    pub async fn instance(&self, deadline: Instant) -> Result<Fact<Instance>, Fault> {
        let instance = self.imds.instance(deadline).await?;
        Ok(Fact::present(self.imds.origin(), Instance::Aws(instance)))
    }

    pub async fn private_dns(&mut self, instance: &AwsInstance, deadline: Instant) -> Result<Fact<String>, Fault> {
        let description = self.describe(instance, true, deadline).await?;
        Ok(Fact::new(description.origin, Ok(description.private_dns)))
    }

    pub async fn tag(&mut self, instance: &AwsInstance, key: &str, deadline: Instant) -> Result<Fact<String>, Fault> {
        if let Some(value) = self.imds.tag(key, deadline).await? {
            return Ok(Fact::new(self.imds.origin(), Ok(value)));
        }
        if self.ec2_api == Ec2Api::Off {
            return Ok(Fact::absent("instance metadata, which shows no tags, and the EC2 API is off"));
        }
        let mut description = self.describe(instance, false, deadline).await?;
        Ok(Fact::new(description.origin, Ok(description.tags.remove(key))))
    }

    async fn describe(
        &mut self,
        instance: &AwsInstance,
        needs_name: bool,
        deadline: Instant,
    ) -> Result<Description, Fault> {
        if let Some(known) = self.described.as_ref().filter(|known| !needs_name || known.private_dns.is_some()) {
            return Ok(known.clone());
        }
        let now = Instant::now();
        let role_wait =
            if self.dry_run { ROLE_WAIT.min(deadline.saturating_duration_since(now) / 2) } else { ROLE_WAIT };
        let query =
            Query { imds: &self.imds, dns: &self.dns, instance, needs_name, role_deadline: now + role_wait, deadline };
        Ok(self.described.insert(query.run().await?).clone())
    }
}

#[cfg(not(feature = "ec2-api"))]
impl Query<'_> {
    async fn run(self) -> Result<Description, Fault> {
        Err(FaultKind::Refused.at("the EC2 API", "this binary was built without the ec2-api feature"))
    }
}

/// One of the standard AWS variables. An empty one is unset.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn is_true(name: &str) -> bool {
    variable(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

fn bad_variable(name: &str, cause: impl ToString) -> Fault {
    FaultKind::Misconfigured.at(name, cause)
}
