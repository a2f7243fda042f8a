//! `apply` and `pre-start`.

use super::{EXAMINATION_LIMIT, Outcome, Run, Situation, log_warnings};
use crate::{
    choose::start::{Failed, stops_kubelet},
    cli::{Format, TypedOptions},
    console,
    diagnose::levels::Purpose,
    gather::{self, BRIEF},
    model::{
        code::Code,
        decision::{Choice, Decision},
        facts::Facts,
        finding::{Exit, Failure, Level},
        paths::DROP_IN_NAME,
    },
    options::{Given, Options},
    output::{
        binary, json,
        plan::{self, Change},
        report, units,
        write::{self, Lock},
    },
    repair::gate::Approved,
};
use std::time::Instant;

/// Decides without the lock, and then takes it. If another run has changed our files meanwhile, it
/// decides again.
fn decide_and_lock(run: &Run, purpose: Purpose) -> (Situation, Decision, Result<Lock, Failure>) {
    loop {
        let mut situation = run.read_machine(purpose);
        let decision = situation.decide(&run.root);
        let lock = match &decision.choice {
            Err(failure) => Err(failure.clone()),
            Ok(choice) if choice.has_joined && purpose == Purpose::PreStart => {
                Lock::take(&run.root, Instant::now() + BRIEF)
            }
            Ok(_) => Lock::take(&run.root, situation.deadline),
        };
        if let Ok(lock) = &lock {
            // Another run has saved something since we looked, and its choice now counts.
            if gather::saved(&run.root) != situation.facts.saved {
                continue;
            }
            write::sweep(&run.root, &situation.facts.kubelet, lock);
        }
        if let Some(change) = plan::sighting(&situation.facts, &decision)
            && let Err(failure) = write::commit(&run.root, &[change], None)
        {
            console::say(report::finding(&failure.into_finding(Level::Warning), false));
        }
        log_warnings(&decision);
        return (situation, decision, lock);
    }
}

/// Returns the report.
pub fn apply(run: &Run, format: Format) -> Result<String, Failure> {
    let (Situation { facts, options, deadline, .. }, decision, lock) =
        decide_and_lock(run, Purpose::Apply);
    let choice = decision.choice.as_ref().map_err(Failure::clone)?;
    let Written { files, has_changed } =
        write_choice(run, (&facts, &options, choice), lock?, deadline)?;
    Ok(match format {
        Format::Text => report::applied(&decision, &files),
        Format::Json => json::applied(&decision, &files, has_changed, &facts),
    })
}

/// Writes what the gate has approved, and nothing else. If our files have changed since, that proof
/// is void.
pub fn write_approved(run: &Run, approved: &Approved) -> Result<Written, Failure> {
    let (facts, _, choice) = approved.parts();
    run.refuse_rename(choice)?;
    let deadline = Instant::now() + EXAMINATION_LIMIT;
    let lock = Lock::take(&run.root, deadline)?;
    if gather::saved(&run.root) != facts.saved {
        let failure = Failure::new(
            Exit::Unanswered,
            Code::WriteFailed,
            "another run has changed our files meanwhile",
        );
        return Err(failure.hint("run it again"));
    }
    write::sweep(&run.root, &facts.kubelet, &lock);
    if run.pod_on.is_some() {
        bring_binary(run, facts, &lock)?;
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
) -> Result<Written, Failure> {
    let mut changes = plan::apply(facts, options, choice, || run.binary_path())?;
    let is_drop_in = |change: &Change| change.path.ends_with(DROP_IN_NAME);
    // A run that held the lock before us may have installed the drop-in.
    changes.retain(|change| {
        !is_drop_in(change) || run.root.text(&change.path).value() != change.content.as_ref()
    });
    write::commit(&run.root, &changes, Some(&lock))?;
    let hostname = plan::running_hostname(facts, options, choice);
    if let Some(name) = hostname {
        write::set_running_hostname(&run.root, name, &lock)?;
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
fn bring_binary(run: &Run, facts: &Facts, lock: &Lock) -> Result<(), Failure> {
    let Given { settings, chart, .. } = run.given();
    let mut chart = chart.unwrap_or_default();
    if !chart.storable(None).is_empty() {
        // A package that is too old to read the chart's file does not know this flag either.
        chart.unit.get_or_insert(facts.kubelet.unit().into());
    }
    let options = TypedOptions(settings.over(chart)).words();
    binary::update(&run.root, &options, lock)?;
    binary::try_out(&run.root, &run.binary_path()?, &options)
}

pub fn pre_start(run: &Run) -> Outcome {
    let (Situation { facts, options, .. }, decision, lock) =
        decide_and_lock(run, Purpose::PreStart);
    let tolerate = |failed, result: Result<(), Failure>| match result {
        Err(failure) if !stops_kubelet(&facts, &options, &decision, failed) => {
            console::say(report::finding(&failure.into_finding(Level::Warning), false));
            Ok(())
        }
        result => result,
    };
    let choice = match &decision.choice {
        Ok(choice) => choice,
        Err(failure) => {
            return tolerate(Failed::Choosing, Err(failure.clone())).map(|()| Exit::Done);
        }
    };
    let commit_locked = |changes: &[Change]| {
        lock.as_ref()
            .map_err(Failure::clone)
            .and_then(|lock| write::commit(&run.root, changes, Some(lock)))
    };
    let mut saved = plan::saved_files(&facts, choice);
    let delivered: Vec<_> =
        plan::node_env(&facts, choice).into_iter().chain(plan::delivery(&facts, choice)).collect();

    if stops_kubelet(&facts, &options, &decision, Failed::Saving) {
        // All or nothing, so that a full disk changes no file.
        saved.extend(delivered);
        commit_locked(&saved)?;
    } else {
        tolerate(Failed::Saving, commit_locked(&saved))?;
        tolerate(Failed::Delivering, write::commit(&run.root, &delivered, lock.as_ref().ok()))?;
    }
    console::say(format!("node name {}: {}", choice.name, console::one_line(&choice.reason)));
    Ok(Exit::Done)
}
