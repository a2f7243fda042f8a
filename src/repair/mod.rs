//! The steps that would make this node sound, in order. A finding makes a step wanted, and only its
//! proof allows it.

pub mod gate;
pub mod proof;
pub mod removal;

use crate::{
    choose::alone::name_left_alone,
    model::{Act, Basis, Code, Decision, Facts, Finding, Level, Problem, Tag},
    repair::gate::{Actor, Approved, Examination},
};
use proof::{SafePatch, SafeRestart};

/// What `apply` would do with the same facts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ApplyWould {
    ChangeFiles,
    ChangeNothing,
    Refuse,
}

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Remedy>,
    /// The errors that no step repairs, and the steps that lack their proof.
    pub left_to_a_person: Vec<Finding>,
}

pub struct Remedy {
    pub action: Action,
    /// Whether its proof holds only once the steps before it are done. Such a step is printed, and
    /// `--yes` looks again before it acts.
    pub is_conditional: bool,
}

/// Each variant holds its proof, which only `gate` or `proof` can make.
pub enum Action {
    Apply(Box<Approved>),
    SetProviderId(SafePatch),
    Restart(SafeRestart),
    ClearAddresses(SafePatch),
}

impl Action {
    pub fn act(&self) -> Act {
        match self {
            Self::Apply(_) => Act::Apply,
            Self::SetProviderId(_) => Act::SetProviderId,
            Self::Restart(_) => Act::Restart,
            Self::ClearAddresses(_) => Act::ClearAddresses,
        }
    }
}

pub fn plan(exam: Examination, apply: ApplyWould) -> Plan {
    let Examination { facts, decision, .. } = exam;
    let kubelet = &facts.kubelet;
    let mut plan = Plan::default();
    if let Ok(choice) = &decision.choice {
        let has_work = apply == ApplyWould::ChangeFiles
            || (apply == ApplyWould::ChangeNothing && kubelet.awaits_reload());
        if has_work && !decision.has(Code::NamePinned) {
            plan.add(
                "the name is not saved",
                false,
                gate::approve(exam, Actor::Repair).map(Box::new).map(Action::Apply),
            );
        }
        if decision.has(Code::NodeProviderIdMissing) && choice.provider_id.value.is_some() {
            plan.add(
                "the provider ID is not set",
                false,
                SafePatch::of_provider_id(exam, choice).map(Action::SetProviderId),
            );
        }
        if decision.findings.iter().any(|it| it.code().is(Tag::NeedsRestart))
            && kubelet.has_credentials()
        {
            let proof = SafeRestart::prove(exam, choice, plan.approved());
            plan.add("kubelet is not restarted", plan.has(Act::Apply), proof.map(Action::Restart));
        }
        let is_stuck =
            facts.node.value().is_some_and(|node| !node.addresses.is_empty() && !node.has_ip());
        if is_stuck && kubelet.flags.has_external_provider() && !choice.node_ips.value.is_empty() {
            let after_restart = plan.has(Act::Restart);
            let proof = SafePatch::of_addresses(exam, choice, after_restart);
            plan.add(
                "the address list is not cleared",
                after_restart,
                proof.map(Action::ClearAddresses),
            );
        }
    }
    let is_left =
        |finding: &Finding| finding.level == Level::Error && !plan.repairs(exam, finding.code());
    let errors: Vec<_> = decision.all_findings().filter(is_left).collect();
    plan.left_to_a_person.splice(..0, errors);
    plan
}

impl Plan {
    /// `otherwise` says what is not done if there is no proof.
    fn add(&mut self, otherwise: &str, is_conditional: bool, action: Result<Action, Problem>) {
        match action {
            Ok(action) => self.steps.push(Remedy { action, is_conditional }),
            Err(lack) => self.leave(otherwise, lack),
        }
    }

    pub fn leave(&mut self, what: &str, lack: Problem) {
        self.left_to_a_person
            .push(gate::refusal(Code::StepUnproven, what, lack).into_finding(Level::Error));
    }

    fn approved(&self) -> Option<&Approved> {
        self.steps.iter().find_map(|step| {
            if let Action::Apply(approved) = &step.action { Some(&**approved) } else { None }
        })
    }

    pub fn has(&self, act: Act) -> bool {
        self.steps.iter().any(|step| step.action.act() == act)
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.left_to_a_person.is_empty()
    }

    fn repairs(&self, exam: Examination, code: Code) -> bool {
        let is_repaired =
            |code: Code| self.steps.iter().any(|step| code.is(Tag::RepairedBy(step.action.act())));
        let follows = exam
            .decision
            .findings
            .iter()
            .any(|cause| is_repaired(cause.code()) && cause.code().explains(code));
        // With no controller, the Node's addresses are kubelet's own word.
        let is_kubelets = self.has(Act::Restart)
            && exam.decision.has(Code::RestartPending)
            && !exam.facts.kubelet.flags.has_external_provider();
        is_repaired(code) || follows || (is_kubelets && code.is(Tag::EndsByItself))
    }
}

/// Whether a finding is left that kubelet or the controller ends, given time.
pub fn is_settling(decision: &Decision) -> bool {
    decision.has(Code::KubeletNotRunning) || decision.has_error(Tag::EndsByItself)
}

/// Whether the cloud was silent, though only it can tell if this Node's name and provider ID are
/// right.
pub fn lacks_the_clouds_word(facts: &Facts, decision: &Decision) -> bool {
    let is_silent = decision.has(Code::CloudUnreachable) || facts.instance.fault().is_some();
    is_silent && decision.has_controller && facts.node.value().is_some()
}

/// Kubelet's own name, if only the cluster can tell whether a stopped node has joined under that
/// and not under ours.
pub fn other_name_to_try(exam: Examination) -> Option<String> {
    let choice = exam.decision.choice.as_ref().ok()?;
    let is_a_guess = (!choice.has_joined || matches!(choice.basis, Basis::From(_)))
        && exam.facts.node.is_absent()
        && exam.options.all.name.is_none();
    name_left_alone(exam.facts).filter(|name| is_a_guess && !choice.name.is(name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::join,
        testing::table::{each, run},
    };

    /// The steps, with `?` after one that is conditional, and then the codes that are left.
    fn planned(case: &str, apply: ApplyWould) -> String {
        let outcome = run(case);
        let plan = plan(outcome.exam(), apply);
        let step = |it: &Remedy| {
            format!("{:?}{}", it.action.act(), if it.is_conditional { "?" } else { "" })
        };
        let left = plan.left_to_a_person.iter().map(|finding| finding.name.clone());
        join(plan.steps.iter().map(step).chain(left), " ")
    }

    fn with_files_in_order(case: &str) -> String {
        planned(case, ApplyWould::ChangeNothing)
    }

    #[test]
    fn a_restart_waits_for_the_apply_that_makes_it_safe() {
        each(
            |case| planned(case, ApplyWould::ChangeFiles),
            &[
                ("certificate=host running=host node", "Apply"),
                ("certificate=a running=b node node.ready=Unknown", "Apply Restart?"),
                ("certificate=a flag=a delivery=unused running=a node", ""),
            ],
        );
    }

    #[test]
    fn files_that_are_in_order_are_applied_only_to_make_systemd_load_them() {
        each(
            with_files_in_order,
            &[("protected node", ""), ("protected node loaded=without-us", "Apply")],
        );
        assert_eq!(
            planned("protected node loaded=without-us", ApplyWould::Refuse),
            "drop-in-not-loaded"
        );
    }

    #[test]
    fn a_provider_id_is_set_only_where_a_controller_needs_one_and_we_have_one() {
        each(
            with_files_in_order,
            &[
                ("hetzner external protected node", "SetProviderId"),
                ("hetzner protected node", ""),
                ("external protected node", "node-provider-id-missing"),
            ],
        );
    }

    #[test]
    fn a_kubelet_with_no_credentials_is_not_restarted() {
        each(
            with_files_in_order,
            &[("protected stopped node", "Restart"), ("applied drop-in", "")],
        );
    }

    #[test]
    fn an_address_list_with_no_ip_is_cleared_only_if_kubelet_would_fill_it() {
        let stuck = "protected node node.id=a://b node.only-hostname";
        each(
            with_files_in_order,
            &[
                (&format!("external --node-ip=ipv4 {stuck}"), "ClearAddresses"),
                (
                    &format!("external --node-ip=ipv4 {stuck} running-ip="),
                    "Restart ClearAddresses?",
                ),
                (&format!("external --node-ip=ipv4 {stuck} node.ips="), "node-no-addresses"),
                (&format!("external --node-ip=ipv4 {stuck} node.ips=10.0.0.5"), ""),
                (&format!("external {stuck}"), "node-no-addresses"),
                (&format!("--node-ip=ipv4 {stuck}"), "node-no-addresses"),
            ],
        );
    }

    #[test]
    fn a_restart_corrects_the_nodes_address_only_where_no_controller_sets_it() {
        let old = "eth1=10.1.0.5 --node-ip=10.1.0.5 protected node node.id=a://b";
        each(
            with_files_in_order,
            &[
                (&format!("{old} running-ip="), "Restart"),
                (&format!("{old} running-ip= external"), "Restart node-ip-differs"),
                (&format!("{old} stopped"), "Restart node-ip-differs"),
            ],
        );
    }

    #[test]
    fn repair_waits_only_for_what_kubelet_or_the_controller_ends() {
        each(
            |case| is_settling(&run(case).decision),
            &[
                ("protected node node.tainted", true),
                ("protected node stopped", true),
                ("protected node node.ready=False", false),
                ("protected node no-drop-in", false),
            ],
        );
    }

    #[test]
    fn a_silent_cloud_leaves_a_node_unjudged_only_under_a_controller() {
        let lacks = |case: &str| {
            let outcome = run(case);
            lacks_the_clouds_word(&outcome.facts, &outcome.decision)
        };
        each(
            lacks,
            &[
                ("hetzner external protected node silent", true),
                ("hetzner external --from=hostname protected node silent", true),
                ("hetzner external protected node", false),
                ("hetzner protected node silent", false),
                ("hetzner external protected silent", false),
            ],
        );
    }

    #[test]
    fn kubelets_own_name_is_tried_where_ours_is_only_a_guess_and_has_no_node() {
        each(
            |case| other_name_to_try(run(case).exam()).unwrap_or_default(),
            &[
                ("hetzner external kubeconfig no-node", "host"),
                ("hetzner kubeconfig", ""),
                ("hetzner kubeconfig no-node | check --name=a", ""),
                ("hetzner certificate=vm no-node", ""),
                ("kubeconfig no-node", ""),
            ],
        );
    }
}
