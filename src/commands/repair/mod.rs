//! `repair` on the node itself.

mod assessment;
pub mod remote;

use super::{Outcome, Run, check::NodeSource, emit, save};
use crate::{
    cli::{Format, OwnNode},
    cluster::Access,
    console,
    decide::repair::{Action, Remedy, is_settling, lacks_the_clouds_word},
    host::systemd::manager,
    model::{
        code::{Act, Code},
        fact::{Fault, FaultKind},
        finding::{Exit, Failure, Level},
        node::{Patch, Patched},
    },
    output::{repair::comment, report, units},
};
use assessment::{Assessment, ControllersTurn};
use std::time::{Duration, Instant};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(500);
/// How often a patch is tried, each time on a new reading of the Node.
const PATCH_TRIES: usize = 5;

pub fn repair(run: &Run, node: OwnNode, yes: bool) -> Outcome {
    let source = NodeSource::new(node)?;
    let timeout = run.options().all.timeout.unwrap_or(DEFAULT_TIMEOUT);
    let mut repair =
        Repair { run, source, deadline: run.start + timeout, turn_length: timeout / 2, history: Vec::new() };
    let mut assessment = repair.look()?;
    if yes {
        assessment = repair.mend(assessment)?;
    }
    repair.report(&assessment)
}

struct Repair<'a> {
    run: &'a Run,
    source: NodeSource,
    deadline: Instant,
    /// How long the controller gets to give the Node an address, before we give kubelet one.
    turn_length: Duration,
    /// Each step that was done, and its command.
    history: Vec<(Act, String)>,
}

impl Repair<'_> {
    fn look(&self) -> Result<Assessment, Failure> {
        let turn =
            if self.run.start.elapsed() < self.turn_length { ControllersTurn::NotOver } else { ControllersTurn::Over };
        Assessment::new(&self.run.restarted(), &self.source, self.deadline, turn)
    }

    /// Looks again after each step, so that none rests on an old reading of the Node.
    fn mend(&mut self, mut assessment: Assessment) -> Result<Assessment, Failure> {
        let mut failed_patches = 0;
        let mut has_announced = false;
        loop {
            if let Some(step) = assessment.plan.steps.iter().find(|step| self.is_due(&assessment, step)) {
                let command = assessment.shell().command(&step.action);
                console::say(format!("doing: {command}"));
                match self.perform(&assessment, &step.action) {
                    Ok(()) => self.history.push((step.action.act(), command)),
                    Err(Setback::Passing(_)) if failed_patches + 1 < PATCH_TRIES && self.has_time() => {
                        failed_patches += 1;
                        std::thread::sleep(POLL / 5);
                    }
                    Err(Setback::Passing(failure) | Setback::Lasting(failure)) => return Err(failure),
                }
            } else if self.has_time()
                && (self.is_worth_waiting(&assessment) || (failed_patches > 0 && self.unread(&assessment).is_some()))
            {
                if !std::mem::replace(&mut has_announced, true) {
                    console::say("waiting for kubelet and the cloud controller");
                }
                std::thread::sleep(POLL);
            } else {
                return Ok(assessment);
            }
            assessment = self.look()?;
        }
    }

    /// Enough for a pause, and a look after it.
    fn has_time(&self) -> bool {
        Instant::now() + POLL * 2 < self.deadline
    }

    fn has_done(&self, act: Act) -> bool {
        self.history.iter().any(|(done, _)| *done == act)
    }

    fn is_due(&self, assessment: &Assessment, step: &Remedy) -> bool {
        let act = step.action.act();
        let is_open = match act {
            Act::Apply => !self.history.contains(&(act, assessment.shell().command(&step.action))),
            // Only new values are a reason for a second restart.
            Act::Restart => {
                let mut since_apply = self.history.iter().rev().take_while(|(done, _)| *done != Act::Apply);
                manager::is_reachable(&self.run.root) && since_apply.all(|(done, _)| *done != act)
            }
            Act::SetProviderId | Act::ClearAddresses => assessment.access.is_some() && !self.has_done(act),
        };
        is_open && !step.is_conditional && Instant::now() < self.deadline
    }

    fn is_worth_waiting(&self, assessment: &Assessment) -> bool {
        if assessment.access.is_none() || assessment.plan.steps.iter().any(|step| !self.has_done(step.action.act())) {
            return false;
        }
        if self.unread(assessment).is_some() {
            return !self.history.is_empty();
        }
        let has_stirred = self.history.iter().any(|(act, _)| *act != Act::Apply);
        assessment.awaits_controller || (has_stirred && is_settling(&assessment.look.decision))
    }

    /// Why the API server did not tell us of the Node.
    fn unread<'a>(&self, assessment: &'a Assessment) -> Option<&'a Fault> {
        assessment.look.situation.facts.node.fault().filter(|_| assessment.access.is_some())
    }

    fn perform(&self, assessment: &Assessment, action: &Action) -> Result<(), Setback> {
        match action {
            Action::Apply(_) => {
                let run = Run { cutoff: Some(self.deadline), ..assessment.look.run.restarted() };
                save::apply(&run, Format::Text).map(drop).map_err(Setback::Lasting)
            }
            Action::Restart(restart) => {
                units::systemctl(&["restart", restart.unit()], self.deadline).map_err(Setback::Lasting)
            }
            Action::SetProviderId(proven) => self.send(assessment, proven.patch()),
            Action::ClearAddresses(proven) => self.send(assessment, proven.patch()),
        }
    }

    fn send(&self, assessment: &Assessment, patch: &Patch) -> Result<(), Setback> {
        let Some(access) = assessment.access.clone() else { return Ok(()) };
        let failure = Failure::conflict(Code::ClusterUnreachable, format!("cannot change the Node {}", patch.node))
            .hint("run `kube-nodename repair` again, with --kubeconfig if a permission is missing");
        let deadline = self.deadline.min(Instant::now() + DEFAULT_TIMEOUT / 4);
        match (Access { deadline, ..access }).patch(patch) {
            Ok(Patched::Done) => Ok(()),
            Ok(Patched::Conflict) => Err(Setback::Passing(failure.because("the Node has changed since it was read"))),
            Err(fault) if fault.kind == FaultKind::Unanswered => Err(Setback::Passing(failure.because(fault))),
            Err(fault) => Err(Setback::Lasting(failure.because(fault))),
        }
    }

    fn report(&self, assessment: &Assessment) -> Outcome {
        let facts = &assessment.look.situation.facts;
        let decision = &assessment.look.decision;
        let mut head = report::result(decision, facts, decision.count(Level::Error) == 0);
        for finding in
            decision.findings.iter().filter(|it| matches!(it.code, Code::NodeNotSeen | Code::CloudUnreachable))
        {
            head += &(report::finding(finding, true) + "\n");
        }
        let is_current = report::is_node_seen(facts) && (assessment.access.is_some() || self.history.is_empty());
        let (rest, exit) = match self.unread(assessment) {
            _ if !assessment.plan.is_empty() => (assessment.shell().script(&assessment.plan), Exit::Conflict),
            Some(fault) => {
                let exit = if fault.kind == FaultKind::Unanswered { Exit::Unanswered } else { Exit::Conflict };
                (comment("Whether the Node needs a step is not known, since it could not be read."), exit)
            }
            None if lacks_the_clouds_word(facts, decision) => (
                comment("Whether the Node needs a step is not known, since the cloud did not answer."),
                Exit::Unanswered,
            ),
            None if is_current => (comment("No step is left."), Exit::Done),
            None => {
                (comment("This machine's own files are in order. Its Node was not read from the cluster."), Exit::Done)
            }
        };
        emit(&report::page(vec![comment(&head), rest]))?;
        Ok(exit)
    }
}

/// Why a step was not done.
enum Setback {
    /// Another try on a new reading of the Node may succeed.
    Passing(Failure),
    Lasting(Failure),
}
