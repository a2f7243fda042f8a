//! The decision: a pure function of facts and options.
//!
//! When it meets a fact that has not been gathered, it stops with a `Need`. The caller supplies that fact and asks again.
//! So the rules alone say what is fetched, and a replay takes the same path as a live run.

mod choose;
mod clones;
mod node_ip;
mod precedence;
#[cfg(test)]
mod properties;
mod provider_id;
mod review;
mod sources;

use crate::model::{
    code::Code,
    decision::{Candidate, Decision},
    fact::{Fact, Fault, FaultKind},
    facts::{Facts, Instance, Need, Patience},
    finding::{Failure, Finding, Level},
    name::{NodeName, is_placeholder},
    options::Options,
    record::{Basis, Naming, Record},
    values::{Cloud, CloudOption},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Never stops a working node.
    PreStart,
    Apply,
    /// Like `Apply`, with a look at every source.
    Explain,
    /// Like `Explain`, going on past every fault that it can.
    Check,
}

impl Purpose {
    pub fn is_survey(self) -> bool {
        matches!(self, Self::Explain | Self::Check)
    }
}

pub fn decide(facts: &Facts, options: &Options, purpose: Purpose) -> Result<Decision, Need> {
    let mut case = Case::new(facts, options, purpose);
    let choice = settle(case.choose())?;
    case.review(choice.as_ref().ok())?;
    case.findings.sort_by_key(|finding| finding.level);
    Ok(Decision { choice, cloud: case.cloud, candidates: case.candidates, findings: case.findings })
}

enum Stop {
    Need(Need),
    Fail(Failure),
}

type Step<T> = Result<T, Stop>;

impl From<Need> for Stop {
    fn from(need: Need) -> Self {
        Self::Need(need)
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Fail(failure)
    }
}

/// Passes a need on, and leaves a failure to the caller.
fn settle<T>(step: Step<T>) -> Result<Result<T, Failure>, Need> {
    match step {
        Ok(value) => Ok(Ok(value)),
        Err(Stop::Fail(failure)) => Ok(Err(failure)),
        Err(Stop::Need(need)) => Err(need),
    }
}

fn asked<T>(fact: &Fact<T>, need: Need) -> Result<&Fact<T>, Need> {
    if matches!(fact, Fact::Unasked) { Err(need) } else { Ok(fact) }
}

/// A name, and why.
struct Pick {
    name: NodeName,
    basis: Basis,
    reason: String,
    /// Why the EC2 API did not confirm it.
    unconfirmed: Option<String>,
}

/// One decision in the making.
struct Case<'a> {
    facts: &'a Facts,
    options: &'a Options,
    purpose: Purpose,
    cloud: Cloud,
    /// The record, unless it belongs to another machine.
    own: Option<&'a Record>,
    is_clone: bool,
    /// Set when the clone check got no answer.
    unverified: bool,
    /// Old names whose copies count for nothing.
    retired: Vec<NodeName>,
    candidates: Vec<Candidate>,
    findings: Vec<Finding>,
}

impl<'a> Case<'a> {
    fn new(facts: &'a Facts, options: &'a Options, purpose: Purpose) -> Self {
        let own = facts.saved.record.value();
        let cloud = match (options.all.cloud, own) {
            (Some(CloudOption::Aws), _) => Cloud::Aws,
            (Some(CloudOption::Openstack), _) => Cloud::OpenStack,
            (Some(CloudOption::None), _) => Cloud::None,
            // The setting may be among those that could not be read.
            (None, Some(record)) if !options.problems.is_empty() && facts.cloud.value().is_none() => record.cloud,
            _ => facts.cloud.value().copied().unwrap_or(Cloud::None),
        };
        let retired = own.map(|record| record.retired_names.clone()).unwrap_or_default();
        let (candidates, findings) = Default::default();
        Self { facts, options, purpose, cloud, own, is_clone: false, unverified: false, retired, candidates, findings }
    }

    fn naming(&self) -> Naming {
        let all = &self.options.all;
        Naming {
            cloud: self.cloud,
            from: all.from.clone(),
            domain: all.domain.clone(),
            ec2_api: self.options.ec2_api(),
            hostname: self.real_hostname(),
        }
    }

    fn real_hostname(&self) -> Option<String> {
        self.facts.hostname.value().filter(|name| !is_placeholder(name)).cloned()
    }

    /// The name in kubelet's credentials, and their file.
    fn credentials(&self) -> Option<(&'a NodeName, &'a str)> {
        let kubelet = &self.facts.kubelet;
        kubelet
            .credentials()
            .filter(|(name, _)| kubelet.client_certificate.value().is_some() || !self.retired.contains(name))
    }

    /// Whether this node is, as far as we can tell, part of a cluster.
    fn is_working(&self) -> bool {
        self.credentials().is_some() || (self.facts.kubelet.joined && self.own.is_some())
    }

    /// The cloud's view of this machine, or why there is none.
    fn instance(&self, patience: Patience) -> Result<Result<&'a Instance, Fault>, Need> {
        Ok(match asked(&self.facts.instance, Need::Instance(self.cloud, patience))? {
            Fact::Present { value, .. } if value.cloud() == self.cloud => Ok(value),
            Fact::Failed(fault) => Err(fault.clone()),
            other => Err(FaultKind::NotRecorded.at(other.origin(), format!("it is not {} metadata", self.cloud))),
        })
    }

    /// The same, where nothing can be decided without it.
    fn needed_instance(&self) -> Step<&'a Instance> {
        let patience = if self.is_working() { Patience::Brief } else { Patience::Full };
        Ok(self.instance(patience)?.map_err(|fault| Failure::lacking(&format!("{} metadata", self.cloud), &fault))?)
    }

    /// An option as given, else this machine's own literal, else as configured.
    fn layered<T: Clone + Default>(
        &self,
        given: &Option<T>,
        all: &Option<T>,
        recorded: Option<&T>,
        is_literal: bool,
    ) -> T {
        let stand_in = recorded.filter(|_| !self.options.problems.is_empty());
        given.as_ref().or(recorded.filter(|_| is_literal)).or(all.as_ref()).or(stand_in).cloned().unwrap_or_default()
    }

    /// Promise 4: what stops `apply` is only a warning when a working node starts.
    fn tolerate(&mut self, failure: Failure) -> Step<()> {
        let level = match self.purpose {
            Purpose::Check => Level::Error,
            Purpose::PreStart if self.is_working() => Level::Warning,
            _ => return Err(failure.into()),
        };
        self.report(failure.into_finding(level));
        Ok(())
    }

    fn report(&mut self, finding: Finding) {
        if !self.findings.iter().any(|known| known.code == finding.code && known.message == finding.message) {
            self.findings.push(finding);
        }
    }

    fn note(&mut self, code: Code, message: impl Into<String>) {
        self.report(Finding::new(Level::Note, code, message));
    }

    fn warn(&mut self, code: Code, message: impl Into<String>) {
        self.report(Finding::new(Level::Warning, code, message));
    }

    /// The level of something that fails `check` but stops no other command.
    fn unsound(&self) -> Level {
        if self.purpose == Purpose::Check { Level::Error } else { Level::Warning }
    }

    fn fault(&mut self, code: Code, message: impl Into<String>) {
        self.report(Finding::new(self.unsound(), code, message));
    }
}
