//! `repair` on the node itself.

mod assessment;
pub mod remote;

use super::{
    publish,
    run::{Run, Situation},
    save,
    streams::{Outcome, emit},
};
use crate::{
    cli::OwnNode,
    commands::node_source::NodeSource,
    console,
    host::systemd::manager,
    model::{Act, Code, Exit, Fault, FaultKind, Finding, Level, Patch, Patched, Problem, Report},
    output::{repair::comment, report, units},
    repair::{Action, Remedy, is_settling, lacks_the_clouds_word},
};
use assessment::{Assessment, Examined};
use std::{
    sync::Once,
    time::{Duration, Instant},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(500);
const RETRY_LIMIT: usize = 4;

pub fn repair(run: &Run, node: OwnNode, yes: bool) -> Outcome {
    let source = NodeSource::new(node)?;
    let timeout = run.options().all.timeout.unwrap_or(DEFAULT_TIMEOUT);
    let mut repair = Repair {
        run,
        source,
        deadline: run.start + timeout,
        turn_length: timeout / 2,
        history: Vec::new(),
        retries: 0,
    };
    let assessment = if yes { repair.carry_out()? } else { repair.assess()? };
    if !repair.history.is_empty()
        && let Err(failure) = repair.renew_report(&assessment)
    {
        console::say(format!(
            "note: the Node keeps its old report for now: {}",
            failure.in_one_line()
        ));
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
    retries: usize,
}

/// What to do about one assessment.
enum Next<'a> {
    Step(&'a Action),
    Wait,
    Finish,
}

impl Repair<'_> {
    fn assess(&self) -> Result<Assessment, Problem> {
        let turn = self.run.start.elapsed() < self.turn_length;
        Assessment::new(&self.run.restarted(), &self.source, self.deadline, turn)
    }

    /// Assesses the node before each step, so that none rests on an old reading. Returns the last
    /// assessment.
    fn carry_out(&mut self) -> Result<Assessment, Problem> {
        let announce = Once::new();
        loop {
            let assessment = self.assess()?;
            match self.next(&assessment) {
                Next::Step(action) => self.attempt(&assessment, action)?,
                Next::Wait => {
                    announce.call_once(|| console::say("waiting for the Node to follow"));
                    std::thread::sleep(POLL);
                }
                Next::Finish => return Ok(assessment),
            }
        }
    }

    fn next<'a>(&self, assessment: &'a Assessment) -> Next<'a> {
        match assessment.plan.steps.iter().find(|step| self.is_due(assessment, step)) {
            Some(step) => Next::Step(&step.action),
            None if self.has_time() && self.is_worth_waiting(assessment) => Next::Wait,
            None => Next::Finish,
        }
    }

    /// A step that may succeed on a new reading is left for the next turn.
    fn attempt(&mut self, assessment: &Assessment, action: &Action) -> Result<(), Problem> {
        let command = assessment.shell().command(action);
        console::say(format!("doing: {command}"));
        match self.perform(assessment, action) {
            Ok(()) => self.history.push((action.act(), command)),
            Err(StepError::Retryable(_)) if self.retries < RETRY_LIMIT && self.has_time() => {
                self.retries += 1;
                std::thread::sleep(POLL / 5);
            }
            Err(StepError::Retryable(failure) | StepError::Final(failure)) => return Err(failure),
        }
        Ok(())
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
                let mut since_apply =
                    self.history.iter().rev().take_while(|(done, _)| *done != Act::Apply);
                manager::is_reachable(&self.run.root) && since_apply.all(|(done, _)| *done != act)
            }
            Act::SetProviderId | Act::ClearAddresses => {
                assessment.access.is_some() && !self.has_done(act)
            }
        };
        is_open && !step.is_conditional && Instant::now() < self.deadline
    }

    fn is_worth_waiting(&self, assessment: &Assessment) -> bool {
        let is_unread = self.unread(assessment).is_some();
        if is_unread && self.retries > 0 {
            return true;
        }
        if assessment.access.is_none()
            || assessment.plan.steps.iter().any(|step| !self.has_done(step.action.act()))
        {
            return false;
        }
        if is_unread {
            return !self.history.is_empty();
        }
        let has_stirred = self.history.iter().any(|(act, _)| *act != Act::Apply);
        assessment.awaits_controller || (has_stirred && is_settling(&assessment.examined.decision))
    }

    /// Why the API server did not tell us of the Node.
    fn unread<'a>(&self, assessment: &'a Assessment) -> Option<&'a Fault> {
        assessment.examined.situation.facts.node.fault().filter(|_| assessment.access.is_some())
    }

    fn perform(&self, assessment: &Assessment, action: &Action) -> Result<(), StepError> {
        match action {
            Action::Apply(approved) => {
                match save::write_approved(&assessment.examined.run, approved) {
                    Ok(_) => Ok(()),
                    Err(failure) if failure.exit == Exit::Unanswered => {
                        Err(StepError::Retryable(failure))
                    }
                    Err(failure) => Err(StepError::Final(failure)),
                }
            }
            Action::Restart(restart) => {
                units::systemctl(&["restart", restart.unit()], self.deadline)
                    .map_err(StepError::Final)
            }
            Action::SetProviderId(proven) | Action::ClearAddresses(proven) => {
                self.send(assessment, proven.patch())
            }
        }
    }

    fn send(&self, assessment: &Assessment, patch: &Patch) -> Result<(), StepError> {
        let Some(access) = &assessment.access else { return Ok(()) };
        let failure = Problem::of(
            Code::ClusterUnreachable,
            format!("cannot change the Node {}", patch.node),
        )
        .hint("run `kube-nodename repair` again, with --kubeconfig if a permission is missing");
        let deadline = self.deadline.min(Instant::now() + DEFAULT_TIMEOUT / 4);
        match access.until(deadline).patch(patch) {
            Ok(Patched::Done) => Ok(()),
            Ok(Patched::Conflict) => {
                Err(StepError::Retryable(failure.because("the Node has changed since it was read")))
            }
            Err(fault) if fault.kind == FaultKind::Unanswered => {
                Err(StepError::Retryable(failure.because(fault)))
            }
            Err(fault) => Err(StepError::Final(failure.because(fault))),
        }
    }

    /// Only a Node that has a report gets one. Nobody would renew it otherwise.
    fn renew_report(&self, assessment: &Assessment) -> Result<(), Problem> {
        let Examined { run, situation, decision } = &assessment.examined;
        let Some(old) = situation.facts.node.value().and_then(Report::published_on) else {
            return Ok(());
        };
        let mode = old.ok().and_then(|old| old.mode);
        publish::publish(run, &self.source, situation, decision, mode).map(drop)
    }

    fn report(&self, assessment: &Assessment) -> Outcome {
        let (rest, exit) = if assessment.plan.is_empty() {
            let (conclusion, exit) = self.conclusion(assessment);
            (comment(conclusion), exit)
        } else {
            (assessment.shell().script(&assessment.plan), Exit::Conflict)
        };
        emit(&report::page(vec![comment(&summary(assessment)), rest]))?;
        Ok(exit)
    }

    /// What it means that there is no step.
    fn conclusion(&self, assessment: &Assessment) -> (&'static str, Exit) {
        const NODE_UNREAD: &str =
            "Whether the Node needs a step is not known, since it could not be read.";
        const CLOUD_SILENT: &str =
            "Whether the Node needs a step is not known, since the cloud did not answer.";
        const FILES_ONLY: &str =
            "This machine's own files are in order. Its Node was not read from the cluster.";
        let Examined { situation: Situation { facts, .. }, decision, .. } = &assessment.examined;
        // A Node from a file cannot show what our steps have done.
        let is_current =
            report::is_node_seen(facts) && (assessment.access.is_some() || self.history.is_empty());
        match self.unread(assessment) {
            Some(fault) if fault.kind == FaultKind::Unanswered => (NODE_UNREAD, Exit::Unanswered),
            Some(_) => (NODE_UNREAD, Exit::Conflict),
            None if lacks_the_clouds_word(facts, decision) => (CLOUD_SILENT, Exit::Unanswered),
            None if is_current => ("No step is left.", Exit::Done),
            None => (FILES_ONLY, Exit::Done),
        }
    }
}

/// The verdict, the errors that the steps would end, and what could not be asked.
fn summary(assessment: &Assessment) -> String {
    let Examined { situation, decision, .. } = &assessment.examined;
    let mut text = report::result(decision, &situation.facts, decision.is_sound());
    let is_repaired =
        |it: &&Finding| it.level == Level::Error && !assessment.plan.left_to_a_person.contains(it);
    for Finding { name, message, .. } in decision.findings.iter().filter(is_repaired) {
        text += &format!("error[{name}]: {}\n", console::one_line(message));
    }
    let is_silence =
        |it: &&Finding| matches!(it.code(), Code::NodeNotSeen | Code::CloudUnreachable);
    for finding in decision.findings.iter().filter(is_silence) {
        text += &(report::finding(finding, true) + "\n");
    }
    text
}

/// Why a step was not done.
enum StepError {
    /// Another try on a new reading of the Node may succeed.
    Retryable(Problem),
    Final(Problem),
}
