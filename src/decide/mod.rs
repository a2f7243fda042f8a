//! The decision: a pure function of facts and options.
//!
//! It works out the machine's standing first. Each later stage takes that and returns a value with its problems, and
//! `levels` says which of those stop this command.
//!
//! When a stage meets a fact that has not been gathered, it stops with a `Need`. The caller supplies that fact and asks
//! again. So the rules alone say what is fetched, and a replay takes the same path as a live run.

pub mod audit;
mod clones;
mod label;
mod levels;
mod name;
mod node_ip;
mod own_files;
mod ownership;
mod provider_id;
mod record;
pub mod removal;
pub mod repair;
mod review;
mod sources;
mod standing;
pub mod start;
pub mod supply;

use crate::{
    cloud::{self, lookup::Lookup},
    installer::{self, Installer, Terms},
    model::{
        decision::{Candidate, Choice, Decision},
        facts::{Facts, Need, Patience, Reach},
        finding::Problem,
        name::normalise,
        step::{Step, settle},
    },
    options::Options,
};
use levels::Ledger;
use standing::Standing;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Never stops a joined node.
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

fn decide(facts: &Facts, options: &Options, purpose: Purpose) -> Result<Decision, Need> {
    let (standing, problems) = standing::assess(facts, options, purpose)?;
    let installer = installer::get(&facts.kubelet.installer);
    let case = Case { facts, options, purpose, installer, terms: installer::terms(&facts.kubelet), standing };
    let mut ledger = Ledger::new(&case);
    let choice = settle(choose(&case, problems, &mut ledger))?;
    let review = review::review(&case, choice.as_ref().ok(), &ledger.rows)?;
    Ok(ledger.close(choice, review))
}

fn choose(case: &Case, standing_problems: Vec<Problem>, ledger: &mut Ledger) -> Step<Choice> {
    ledger.take(Staged::with((), own_files::problems(case)))?;
    ledger.take(Staged::with((), standing_problems))?;
    let pick = ledger.take(name::pick(case)?)??;
    let label = ledger.take(label::hostname_label(case, &pick)?)?;
    let node_ips = ledger.take(node_ip::choose(case)?)?;
    // This comes last, because it waits only briefly for metadata that no other stage has needed.
    let identity = ledger.take(provider_id::identify(case)?)?;
    Ok(Choice {
        record: record::build(case, &pick, &label, &node_ips, &identity)?,
        provisional: case.standing.is_provisional(),
        has_joined: case.standing.has_joined(),
        name: pick.name,
        basis: pick.basis,
        reason: pick.reason,
        provider_id: identity.provider_id,
        node_ips: node_ips.delivered,
        hostname_label: label.delivered,
    })
}

/// All that a stage may look at. Nothing in it changes.
struct Case<'a> {
    facts: &'a Facts,
    options: &'a Options,
    purpose: Purpose,
    installer: &'static Installer,
    terms: Terms,
    standing: Standing<'a>,
}

/// What a stage returns: its value, what is wrong, and its rows for the table in `explain`.
struct Staged<T> {
    value: T,
    problems: Vec<Problem>,
    rows: Vec<Candidate>,
}

impl<T> Staged<T> {
    fn with(value: T, problems: impl IntoIterator<Item = Problem>) -> Self {
        Self { value, problems: problems.into_iter().collect(), rows: Vec::new() }
    }
}

impl<'a> Case<'a> {
    /// The unit that starts kubelet, as people type it.
    fn unit(&self) -> &'a str {
        self.facts.kubelet.short_unit()
    }

    /// The cloud, for something that the choice needs. A joined node does not wait long even for that.
    fn lookup(&self) -> Lookup<'a> {
        let patience = if self.standing.has_joined() { Patience::Brief } else { Patience::Full };
        Lookup {
            cloud: self.standing.cloud,
            facts: self.facts,
            options: &self.options.for_cloud,
            patience,
            reach: Reach::Api,
        }
    }

    /// The cloud, for something that is only compared. `check` may run every minute on every node, so it spares the
    /// rate-limited API unless the name is still unconfirmed.
    fn survey_lookup(&self) -> Lookup<'a> {
        let is_confirmed = self.standing.own_record().is_some_and(|record| record.confirmed);
        let reach = if self.purpose == Purpose::Check && is_confirmed { Reach::Metadata } else { Reach::Api };
        Lookup { reach, ..self.lookup() }
    }

    /// An option as given, else this machine's own literal, else as configured. While the configuration has a fault,
    /// the recorded option stands in for one that may be among those that could not be read.
    fn layered<T: Clone + Default>(
        &self,
        [given, configured]: [&Option<T>; 2],
        recorded: Option<&T>,
        is_literal: fn(&T) -> bool,
    ) -> T {
        let literal = recorded.filter(|option| is_literal(option));
        let stand_in = if self.options.problems.is_empty() { None } else { recorded };
        given.as_ref().or(literal).or(configured.as_ref()).or(stand_in).cloned().unwrap_or_default()
    }
}

/// Kubelet's in-tree provider, if it has one that names the node and so ignores the override.
fn in_tree_provider(facts: &Facts) -> Option<&str> {
    facts.kubelet.flags.cloud_provider.as_deref().filter(|name| cloud::in_tree_source(Some(name)).is_some())
}

fn is_in_tree(facts: &Facts) -> bool {
    in_tree_provider(facts).is_some()
}

/// Kubelet's own `--hostname-override`, unless its provider ignores that.
fn heeded_override(facts: &Facts) -> Option<&str> {
    if is_in_tree(facts) { None } else { facts.kubelet.flags.hostname_override.as_deref() }
}

/// What kubelet would call itself without us, once no in-tree provider names it. `None` if only its start will tell.
pub fn name_left_alone(facts: &Facts) -> Option<String> {
    let kubelet = &facts.kubelet;
    let name = match &kubelet.installer_name {
        Some(set) => set.value.as_ref()?,
        None => kubelet.flags.hostname_override.as_ref().or(facts.hostname.value())?,
    };
    let suffix = installer::terms(kubelet).name_suffix.map_or(Some(String::new()), |suffix| suffix.value)?;
    (!name.contains(['$', '%'])).then(|| normalise(name) + &suffix)
}
