//! One look at the node, and the plan that follows from it.

use crate::{
    cluster::{access::Access, target::Kubeconfig},
    commands::{
        node_source::NodeSource,
        run::{EXAMINATION_LIMIT, Run, Situation},
        streams::bad_input,
    },
    diagnose::levels::Purpose,
    model::{Decision, Fact, Facts, Problem, paths},
    options::Options,
    output::{plan, repair::Shell},
    repair,
    repair::{ApplyWould, Plan, gate, gate::Examination, proof},
};
use std::time::Instant;

pub struct Assessment {
    pub examined: Examined,
    pub plan: Plan,
    /// Whether a node IP would be added once the controller has had its turn.
    pub awaits_controller: bool,
    pub access: Option<Access>,
}

/// The node under one set of options: those typed, and any that the repair adds.
pub struct Examined {
    pub run: Run,
    pub situation: Situation,
    pub decision: Decision,
}

impl Assessment {
    /// The controller gets some time to give the Node an address, before we do.
    pub fn new(
        run: &Run,
        source: &NodeSource,
        deadline: Instant,
        is_controllers_turn: bool,
    ) -> Result<Self, Problem> {
        let mut situation = run.read_machine(Purpose::Check);
        situation.deadline = deadline.min(Instant::now() + EXAMINATION_LIMIT);
        let decision = source.decide(run, &mut situation);
        let mut examined = Examined { run: run.clone(), situation, decision };
        proof::real_node(examined.exam())?;

        if let Some(name) = repair::other_name_to_try(examined.exam()) {
            let other = examined.with(source, "name", name)?;
            if gate::own_node(other.exam()).is_ok() {
                examined = other;
            }
        }
        let mut awaits_controller = false;
        let mut no_address = None;
        if let Some(option) = proof::node_ip_to_try(examined.exam()) {
            let other = examined.with(source, "node-ip", option.to_string())?;
            let is_tainted =
                examined.situation.facts.node.value().is_some_and(|it| it.uninitialized);
            match proof::node_ip_is_listed(other.exam()) {
                Ok(()) if is_controllers_turn && is_tainted => awaits_controller = true,
                Ok(()) => examined = other,
                Err(lack) => no_address = Some(lack),
            }
        }
        proof::real_node(examined.exam())?;
        let mut plan = repair::plan(examined.exam(), examined.apply_would());
        if let Some(lack) = no_address.filter(|_| plan.steps.is_empty()) {
            plan.leave("kubelet is given no node IP", lack);
        }
        Ok(Self {
            access: source.access(run, &examined.situation),
            examined,
            plan,
            awaits_controller,
        })
    }

    pub fn shell(&self) -> Shell {
        let run = &self.examined.run;
        let kubeconfig = self.access.as_ref().and_then(|access| match &access.target.kubeconfig {
            Kubeconfig::OfKubelet { path, .. } => run.root.locate_entry(path).ok(),
            Kubeconfig::Given(path) => Some(path.clone()),
            Kubeconfig::Usual => None,
        });
        let mut apply = vec!["kube-nodename".into(), "apply".into()];
        apply.extend(run.typed.words());
        apply.extend(
            run.root
                .folder()
                .into_iter()
                .flat_map(|folder| ["--root".into(), folder.display().to_string()]),
        );
        Shell { apply, kubeconfig: kubeconfig.map(|path| path.display().to_string()) }
    }
}

impl Examined {
    fn exam(&self) -> Examination<'_> {
        self.situation.exam(&self.decision)
    }

    /// The same facts under one more option. Only those that it newly needs are gathered.
    fn with(&self, source: &NodeSource, key: &'static str, value: String) -> Result<Self, Problem> {
        let mut run = self.run.clone();
        run.typed.0.set(key, &value).map_err(bad_input)?;
        let mut situation = self.situation.clone();
        let facts = &mut situation.facts;
        situation.options = Options::for_machine(&run.given(), facts);
        if facts.node.is_absent() {
            facts.node = Fact::Unasked;
        }
        let decision = source.decide(&run, &mut situation);
        Ok(Self { run, situation, decision })
    }

    fn apply_would(&self) -> ApplyWould {
        let Situation { facts, options, .. } = &self.situation;
        // The Node's spelling of its provider ID is no reason for a step.
        let Ok(choice) = gate::proposal(&Facts { node: Fact::Unasked, ..facts.clone() }, options)
        else {
            return ApplyWould::Refuse;
        };
        let Ok(changes) = plan::apply(facts, options, &choice, || self.run.binary_path()) else {
            return ApplyWould::Refuse;
        };
        let record = facts.saved.record.value();
        // Every start renews these.
        let is_routine = |path: &str| {
            path == paths::NODE_ENV
                || path == paths::SPARE_RECORD
                || (path == paths::RECORD && record.is_some())
        };
        let has_new_literal =
            options.given.clone().take_literals().is_some() && record != Some(&choice.record);
        let has_new_id = record.is_some_and(|old| {
            old.cloud_provider_id.is_some()
                && old.cloud_provider_id != choice.record.cloud_provider_id
        });
        let sets_hostname = plan::running_hostname(facts, options, &choice).is_some();
        if has_new_literal
            || has_new_id
            || sets_hostname
            || !changes.iter().all(|change| is_routine(&change.path))
        {
            ApplyWould::ChangeFiles
        } else {
            ApplyWould::ChangeNothing
        }
    }
}
