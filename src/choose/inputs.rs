//! What each stage of the choice is given.

use super::{
    signs,
    state::{Membership, NodeState},
};
use crate::{
    cloud::definition::Lookup,
    installer::definition::Installer,
    model::{Facts, Naming, NodeName, Open, Patience, Problem, Rancher, Reach},
    options::{Options, Settings},
};

/// All that the choice is told of the command that asks for it.
#[derive(Clone, Copy)]
pub struct Occasion {
    /// Kubelet is stopped, and starts with this choice.
    pub is_start: bool,
    /// The rules after the winning one are heard too.
    pub compares: bool,
    /// It may come every minute on every node, so a comparison is not worth a rate-limited call.
    pub spares_api: bool,
    /// If the Node has been read, its own spelling of the provider ID is taken over.
    pub adopts_node: bool,
    /// Whether the choice goes on past this problem, on a node that has or has not registered.
    pub tolerates: fn(&Problem, bool) -> bool,
}

/// All that a stage may look at. Nothing in it changes.
pub struct Inputs<'a> {
    pub facts: &'a Facts,
    pub options: &'a Options,
    pub occasion: Occasion,
    pub installer: &'static Installer,
    pub rancher: &'a Rancher,
    pub state: NodeState<'a>,
}

impl<'a> Inputs<'a> {
    /// The unit that starts kubelet, as people type it.
    pub fn unit(&self) -> &'a str {
        self.facts.kubelet.short_unit()
    }

    /// The name in the client certificate, unless that is another machine's and about to be
    /// replaced.
    pub fn certified_name(&self) -> Option<&'a NodeName> {
        let is_certified = matches!(self.state.membership, Membership::Certified(..));
        self.facts.kubelet.client_certificate.value().filter(|_| is_certified)
    }

    /// What a name that is chosen now depends on.
    pub fn naming(&self) -> Naming {
        Naming {
            cloud: self.state.cloud_id.clone(),
            from: self.options.all.from.clone().map(Open::Known),
            domain: self.options.all.domain.clone(),
            ec2_api: Open::Known(self.facts.ec2.in_effect(self.options.for_cloud.ec2_api)),
            hostname: self.facts.real_hostname().map(str::to_owned),
            later: Default::default(),
        }
    }

    pub fn has_controller(&self) -> bool {
        signs::has_controller(self.facts, self.options)
    }

    /// The cloud, for something that the choice needs.
    pub fn lookup(&self) -> Lookup<'a> {
        let Self { facts, options, occasion, state, .. } = self;
        let patience = patience(facts, options, state.has_registered());
        Lookup {
            awaits_hostname: occasion.is_start && state.registers,
            ..Lookup::new(state.cloud, facts, &options.for_cloud, patience)
        }
    }

    pub fn is_name_asked_for(&self) -> bool {
        is_name_asked_for(self.facts, self.options)
    }

    /// The cloud, for something that is only compared. `check` may run every minute on every node,
    /// so it spares the rate-limited API unless the name is still unconfirmed.
    pub fn survey_lookup(&self) -> Lookup<'a> {
        let is_confirmed = self.state.own_record().is_some_and(|record| record.confirmed);
        let reach =
            if self.occasion.spares_api && is_confirmed { Reach::Metadata } else { Reach::Api };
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

fn is_name_asked_for(facts: &Facts, options: &Options) -> bool {
    options.all.has_name_option() || facts.kubelet.reads_our_name
}

/// A registered node can start without the cloud, and so can a new one that nothing obliges.
pub fn patience(facts: &Facts, options: &Options, has_registered: bool) -> Patience {
    let has_address_option = options.all.node_ip.as_ref().is_some_and(|it| !it.0.is_empty());
    if has_registered {
        Patience::Brief
    } else if signs::has_controller(facts, options)
        || is_name_asked_for(facts, options)
        || has_address_option
    {
        Patience::Full
    } else {
        Patience::Bounded
    }
}

#[cfg(test)]
mod tests {
    use crate::{
        choose::alone::name_left_alone,
        model::Code,
        testing::table::{each, run},
    };

    #[test]
    fn a_restart_asks_for_nothing() {
        assert_eq!(run("aws protected | pre-start").needs, []);
    }

    #[test]
    fn check_spares_the_clouds_api_once_the_name_is_confirmed() {
        let follow_ups = |case: &str| {
            run(case).needs.iter().filter(|it| matches!(it, crate::model::Need::Ec2(_))).count()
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
