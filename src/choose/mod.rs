//! The decision: a pure function of facts and options.
//!
//! It works out the machine's standing first. Each later stage takes that, returns its value, and
//! reports its problems to the ledger, which says which of them stop this command.
//!
//! When a stage meets a fact that has not been gathered, it stops with a `Need`. `supply` gets that
//! fact and decides again. So the rules alone say what is fetched, and a replay takes the same path
//! as a live run.

pub mod clones;
pub mod fingerprint;
pub mod instance;
pub mod label;
pub mod levels;
pub mod membership;
pub mod name;
pub mod node_ip;
pub mod own_files;
pub mod provider_id;
pub mod record;
pub mod selector;
pub mod signs;
pub mod sources;
pub mod standing;
pub mod start;

use crate::{
    cloud::{self, lookup::Lookup},
    installer::{self, Installer, Terms},
    model::{
        decision::Choice,
        facts::{Facts, Patience, Reach},
        finding::Problem,
        name::{NodeName, normalise},
        step::Step,
    },
    options::{Options, Settings},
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

pub fn choose(case: &Case, standing_problems: Vec<Problem>, ledger: &mut Ledger) -> Step<Choice> {
    ledger.raise(own_files::problems(case))?;
    ledger.raise(standing_problems)?;
    let pick = name::pick(case, ledger)?;
    let label = label::hostname_label(case, &pick, ledger)?;
    let node_ips = node_ip::choose(case, ledger)?;
    // This comes last, because it waits only briefly for metadata that no other stage has needed.
    let identity = provider_id::identify(case, ledger)?;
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
pub struct Case<'a> {
    pub facts: &'a Facts,
    pub options: &'a Options,
    pub purpose: Purpose,
    pub installer: &'static Installer,
    pub terms: Terms,
    pub standing: Standing<'a>,
}

impl<'a> Case<'a> {
    /// The unit that starts kubelet, as people type it.
    pub fn unit(&self) -> &'a str {
        self.facts.kubelet.short_unit()
    }

    /// The name in the client certificate, unless that is another machine's and about to be
    /// replaced.
    pub fn certified_name(&self) -> Option<&'a NodeName> {
        let is_certified =
            matches!(self.standing.membership, membership::Membership::Certified(..));
        self.facts.kubelet.client_certificate.value().filter(|_| is_certified)
    }

    pub fn has_controller(&self) -> bool {
        signs::has_controller(self.facts, self.options)
    }

    /// The cloud, for something that the choice needs. A joined node waits only briefly, since it
    /// can start without it.
    pub fn lookup(&self) -> Lookup<'a> {
        let patience = if self.standing.has_joined() { Patience::Brief } else { Patience::Full };
        Lookup {
            cloud: self.standing.cloud,
            facts: self.facts,
            options: &self.options.for_cloud,
            patience,
            reach: Reach::Api,
        }
    }

    /// The cloud, for something that is only compared. `check` may run every minute on every node,
    /// so it spares the rate-limited API unless the name is still unconfirmed.
    pub fn survey_lookup(&self) -> Lookup<'a> {
        let is_confirmed = self.standing.own_record().is_some_and(|record| record.confirmed);
        let reach = if self.purpose == Purpose::Check && is_confirmed {
            Reach::Metadata
        } else {
            Reach::Api
        };
        Lookup { reach, ..self.lookup() }
    }

    /// The option from the command line, else the fixed value in this machine's record, else the
    /// configured one. If the configuration has an error, the option may be among those that could
    /// not be read, so the recorded one is used.
    pub fn layered<T: Clone + Default>(
        &self,
        option: impl Fn(&Settings) -> &Option<T>,
        recorded: Option<&T>,
        is_literal: fn(&T) -> bool,
    ) -> T {
        let literal = recorded.filter(|option| is_literal(option));
        let stand_in = if self.options.problems.is_empty() { None } else { recorded };
        let given = option(&self.options.given).as_ref();
        given
            .or(literal)
            .or(option(&self.options.all).as_ref())
            .or(stand_in)
            .cloned()
            .unwrap_or_default()
    }
}

/// Kubelet's in-tree provider, if it has one that names the node and so ignores the override.
pub fn in_tree_provider(facts: &Facts) -> Option<&str> {
    facts
        .kubelet
        .flags
        .cloud_provider
        .as_deref()
        .filter(|name| cloud::in_tree_source(Some(name)).is_some())
}

pub fn is_in_tree(facts: &Facts) -> bool {
    in_tree_provider(facts).is_some()
}

/// Kubelet's own `--hostname-override`, unless its provider ignores that.
pub fn heeded_override(facts: &Facts) -> Option<&str> {
    if is_in_tree(facts) { None } else { facts.kubelet.flags.hostname_override.as_deref() }
}

/// What kubelet would call itself without us, once no in-tree provider names it. `None` if only its
/// start will tell.
pub fn name_left_alone(facts: &Facts) -> Option<String> {
    let kubelet = &facts.kubelet;
    let name = match &kubelet.installer_name {
        Some(set) => set.value.as_ref()?,
        None if installer::get(&kubelet.installer).takes_clouds_name => {
            kubelet.flags.hostname_override.as_ref()?
        }
        None => kubelet.flags.hostname_override.as_ref().or(facts.hostname.value())?,
    };
    let suffix =
        installer::terms(kubelet).name_suffix.map_or(Some(String::new()), |suffix| suffix.value)?;
    (!name.contains(['$', '%'])).then(|| normalise(name) + &suffix)
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::{
        model::{code::Code, facts::Question},
        testing::table::{each, run},
    };

    #[test]
    fn a_restart_asks_for_nothing() {
        assert_eq!(run("aws protected | pre-start").needs, []);
    }

    #[test]
    fn check_spares_the_clouds_api_once_the_name_is_confirmed() {
        let follow_ups = |case: &str| {
            run(case).questions().iter().filter(|it| matches!(it, Question::FollowUp(_))).count()
        };
        // The resolver, and then the API.
        each(
            follow_ups,
            &[("aws protected", 1), ("aws protected | explain", 2), ("aws certificate=a", 2)],
        );
    }

    #[test]
    fn only_a_start_can_tell_a_name_that_is_computed_or_comes_from_the_cloud() {
        let alone =
            |machine: &str| name_left_alone(&run(machine).facts).unwrap_or("unknown".into());
        each(
            alone,
            &[("", "host"), ("flag=F", "f"), ("computed=%H", "unknown"), ("nodeadm", "unknown")],
        );
    }

    #[test]
    fn a_remedy_names_the_unit() {
        let remedy = run("protected running=other").finding(Code::RunningNameDiffers).remedy;
        assert!(remedy.contains("`systemctl restart kubelet`"), "{remedy}");
    }
}
