//! `pre-start`: it delivers our flags, steps aside, or holds kubelet by failing.

use super::{run::Run, save::decide_and_lock, streams::Outcome};
use crate::{
    choose::{alone::name_left_alone, ending},
    commands::streams::tolerate,
    console,
    diagnose::levels::Purpose,
    model::{Choice, DropIn, Exit, Facts, Problem},
    output::{plan, plan::Change, write, write::Lock},
};

pub fn pre_start(run: &Run) -> Outcome {
    let (situation, decision, lock) = decide_and_lock(run, Purpose::PreStart);
    let facts = &situation.facts;
    let holds = ending::holds(facts, &decision);
    let delivered = match &decision.choice {
        // A mask of our drop-in's old name leaves the new one running.
        _ if facts.kubelet.drop_in == DropIn::Masked => Ok(None),
        Ok(choice) => deliver(run, facts, choice, &lock, holds).map(|()| Some(choice)),
        Err(failure) => Err(failure.clone()),
    };
    match delivered {
        Ok(Some(choice)) => {
            console::say(format!(
                "node name {}: {}",
                choice.name,
                console::one_line(&choice.reason)
            ));
            return Ok(Exit::Done);
        }
        Err(failure) if holds => return Err(failure),
        other => tolerate(other.map(drop)),
    }
    // A file of the last start that could not be renewed is still better than none.
    if decision
        .choice
        .as_ref()
        .is_ok_and(|choice| choice.has_joined && ending::keeps_name_anyway(facts, choice))
        && facts.kubelet.drop_in != DropIn::Masked
    {
        return Ok(Exit::Done);
    }
    tolerate(write::commit(&run.root, &plan::step_aside(facts), None));
    console::say("kubelet starts as it would without kube-nodename");
    Ok(Exit::Done)
}

fn deliver(
    run: &Run,
    facts: &Facts,
    choice: &Choice,
    lock: &Result<Lock, Problem>,
    is_owed: bool,
) -> Result<(), Problem> {
    let save = |changes: &[Change]| {
        write::commit(&run.root, changes, Some(lock.as_ref().map_err(Problem::clone)?))
    };
    let mut saved = plan::saved_files(facts, choice)?;
    let delivery: Vec<_> = plan::node_env(facts, Some(choice))
        .into_iter()
        .chain(plan::delivery(facts, choice))
        .collect();
    // A node must not register under a name that its next start would not know.
    let is_known_anyway =
        choice.has_joined || name_left_alone(facts).is_some_and(|alone| choice.name.is(&alone));
    if is_owed || !is_known_anyway {
        // All or nothing, so that a full disk changes no file.
        saved.extend(delivery);
        save(&saved)?;
    } else {
        tolerate(save(&saved));
        write::commit(&run.root, &delivery, lock.as_ref().ok())?;
    }
    if lock.is_ok() {
        tolerate(plan::pin(facts, choice).and_then(|pin| save(&pin)));
    }
    Ok(())
}
