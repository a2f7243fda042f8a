//! `apply` and `pre-start`.

use super::{Outcome, Run, Situation, emit, log_warnings};
use crate::{
    decide::Purpose,
    gather::{self, BRIEF},
    log,
    model::{
        decision::Decision,
        finding::{Exit, Failure, Level},
        paths,
    },
    output::{
        plan, report, units,
        write::{self, Lock},
    },
};
use std::time::Instant;

/// A decision that still holds now that we have the lock, or have failed to get it.
fn decide_and_lock(run: &Run, purpose: Purpose) -> (Situation, Decision, Result<Lock, Failure>) {
    loop {
        let mut situation = run.look(purpose);
        let decision = situation.decide(&run.root);
        let lock = match &decision.choice {
            Err(failure) => Err(failure.clone()),
            Ok(choice) if choice.is_working && purpose == Purpose::PreStart => {
                Lock::take(&run.root, Instant::now() + BRIEF)
            }
            Ok(_) => Lock::take(&run.root, situation.deadline),
        };
        if let Ok(lock) = &lock {
            // Another run has saved something since we looked, and its choice now counts.
            if gather::saved(&run.root) != situation.facts.saved {
                continue;
            }
            write::sweep(&run.root, lock);
        }
        log_warnings(&decision);
        return (situation, decision, lock);
    }
}

pub fn apply(run: &Run) -> Outcome {
    let (Situation { facts, options, .. }, decision, lock) = decide_and_lock(run, Purpose::Apply);
    let (choice, lock) = (decision.choice.as_ref().map_err(Failure::clone)?, lock?);
    let mut changes = plan::apply(&facts, &options.given, choice, || units::binary_path(&run.root))?;
    // A run that held the lock before us may have installed the drop-in.
    changes.retain(|change| {
        change.path != paths::DROP_IN || run.root.text(paths::DROP_IN).value() != change.content.as_ref()
    });
    write::commit(&run.root, &changes)?;
    drop(lock);

    let files = plan::written(&changes);
    if files.contains(&paths::DROP_IN) {
        units::reload(&run.root)?;
    }
    emit(&report::applied(&decision, &files))
}

pub fn pre_start(run: &Run) -> Outcome {
    let (Situation { facts, .. }, decision, lock) = decide_and_lock(run, Purpose::PreStart);
    let choice = decision.choice?;
    let saved = plan::saved_files(&facts, &choice);
    let environment: Vec<_> =
        plan::node_env(&facts, &choice).into_iter().chain([plan::kubelet_env(&facts, &choice)]).collect();

    if choice.is_working {
        // Its name does not depend on being saved, nor on being delivered if kubelet would take it anyway.
        let warn = |failure: Failure| log::say(report::finding(&failure.into_finding(Level::Warning), false));
        lock.as_ref().map_err(Failure::clone).and_then(|_| write::commit(&run.root, &saved)).unwrap_or_else(warn);
        match write::commit(&run.root, &environment) {
            Err(failure) if facts.name_left_alone().is_some_and(|name| choice.name.is(&name)) => warn(failure),
            result => result?,
        }
    } else {
        let _lock = lock?;
        write::commit(&run.root, &saved.into_iter().chain(environment).collect::<Vec<_>>())?;
    }
    log::say(format!("node name {}: {}", choice.name, choice.reason));
    Ok(Exit::Done)
}
