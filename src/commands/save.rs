//! `apply`, and the writing that it shares with `pre-start`, `repair` and the chart.

use super::{
    run::{EXAMINATION_LIMIT, Run, Situation},
    streams::{Outcome, log_warnings, show},
};
use crate::{
    cli::{Format, TypedOptions},
    commands::streams::tolerate,
    diagnose::levels::Purpose,
    gather,
    gather::BRIEF,
    model::{Choice, Code, Decision, Exit, Facts, Problem, Refusal, paths},
    options::{Given, Options},
    output::{binary, json, plan, plan::Change, report, units, write, write::Lock},
    repair::gate::Approved,
};
use std::time::Instant;

/// How often a run decides again because others keep changing our files.
const ROUNDS: usize = 100;

/// Decides without the lock, and then takes it. If another run has changed our files meanwhile, it
/// decides again.
pub fn decide_and_lock(
    run: &Run,
    purpose: Purpose,
) -> (Situation, Decision, Result<Lock, Problem>) {
    let mut rounds = 0;
    loop {
        let mut situation = run.read_machine(purpose);
        let decision = situation.decide(&run.root);
        let mut lock = match &decision.choice {
            Err(failure) => Err(failure.clone()),
            Ok(_) if purpose == Purpose::PreStart && !decision.is_owed => {
                Lock::take(&run.root, situation.deadline.min(Instant::now() + BRIEF))
            }
            Ok(_) => Lock::take(&run.root, situation.deadline),
        };
        // Another run has saved something since we looked, and its choice now counts.
        if lock.is_ok() && gather::saved(&run.root) != situation.facts.saved {
            rounds += 1;
            if rounds < ROUNDS {
                continue;
            }
            lock = Err(changed_meanwhile());
        }
        if let Ok(lock) = &lock {
            write::sweep(&run.root, &situation.facts.kubelet, lock);
        }
        tolerate(note_refusal(run, &decision));
        log_warnings(&decision);
        return (situation, decision, lock);
    }
}

/// All that a copy writes which does not get the original's name.
fn note_refusal(run: &Run, decision: &Decision) -> Result<(), Problem> {
    match &decision.refusal {
        Some(Refusal::Hold(Some(seen))) => {
            write::commit(&run.root, &[Change::write_json(paths::LEASE_SEEN, seen)?], None)
        }
        Some(Refusal::StepAside(Some(name))) => {
            write::set_running_hostname(&run.root, name.as_str())?;
            let hostname = Change::write(paths::STATIC_HOSTNAME, format!("{name}\n"));
            write::commit(&run.root, &[hostname], None)
        }
        _ => Ok(()),
    }
}

fn changed_meanwhile() -> Problem {
    let message = "another run has changed our files meanwhile";
    Problem::of(Code::WriteFailed, message).with_exit(Exit::Unanswered).hint("run it again")
}

pub fn apply(run: &Run, format: Format) -> Outcome {
    let (Situation { facts, options, deadline, .. }, decision, lock) =
        decide_and_lock(run, Purpose::Apply);
    let choice = match &decision.choice {
        Ok(choice) => choice,
        // What is only late is no reason for a failed unit, since kubelet's own start asks again.
        Err(failure)
            if options.is_unattended && failure.exit == Exit::Unanswered && !decision.is_owed =>
        {
            tolerate(Err(failure.clone()));
            return Ok(Exit::Done);
        }
        Err(failure) => return Err(failure.clone()),
    };
    let Written { files, has_changed } =
        write_choice(run, (&facts, &options, choice), lock?, deadline)?;
    show(&match format {
        Format::Text => report::applied(&decision, &files),
        Format::Json => json::applied(&decision, &files, has_changed, &facts),
    })
}

/// Writes what the gate has approved, and nothing else. If our files have changed since, that proof
/// is void.
pub fn write_approved(run: &Run, approved: &Approved) -> Result<Written, Problem> {
    let (facts, _, choice) = approved.parts();
    run.refuse_rename(choice)?;
    let deadline = Instant::now() + EXAMINATION_LIMIT;
    let lock = Lock::take(&run.root, deadline)?;
    if gather::saved(&run.root) != facts.saved {
        return Err(changed_meanwhile());
    }
    write::sweep(&run.root, &facts.kubelet, &lock);
    if run.pod_on.is_some() {
        bring_binary(run, &lock)?;
    }
    write_choice(run, approved.parts(), lock, deadline)
}

pub struct Written {
    pub files: Vec<String>,
    pub has_changed: bool,
}

fn write_choice(
    run: &Run,
    (facts, options, choice): (&Facts, &Options, &Choice),
    lock: Lock,
    deadline: Instant,
) -> Result<Written, Problem> {
    let mut changes = plan::apply(facts, options, choice, || run.binary_path())?;
    let is_drop_in = |change: &Change| change.path.ends_with("-kube-nodename.conf");
    // A run that held the lock before us may have installed the drop-in.
    changes.retain(|change| {
        !is_drop_in(change) || run.root.text(&change.path).value() != change.content.as_ref()
    });
    write::commit(&run.root, &changes, Some(&lock))?;
    let pin = plan::pin(facts, choice)?;
    tolerate(write::commit(&run.root, &pin, Some(&lock)).map(|()| changes.extend(pin)));
    let hostname = plan::running_hostname(facts, options, choice);
    if let Some(name) = hostname {
        write::set_running_hostname(&run.root, name)?;
    }
    drop(lock);

    let reloads = changes.iter().any(is_drop_in) || facts.kubelet.awaits_reload();
    if reloads {
        units::reload(&run.root, deadline)?;
    }
    Ok(Written {
        files: plan::written(&changes, hostname),
        has_changed: reloads || hostname.is_some() || !changes.is_empty(),
    })
}

/// A drop-in may name only a binary that is on the host, and that systemd has been seen to run with
/// these options.
fn bring_binary(run: &Run, lock: &Lock) -> Result<(), Problem> {
    let Given { settings, chart, .. } = run.given();
    let options = TypedOptions(settings.over(chart.unwrap_or_default())).words();
    binary::update(&run.root, &options, lock)?;
    binary::try_out(&run.root, &run.binary_path()?, &options)
}
