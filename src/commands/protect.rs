//! Taking over a running node through the gate: the chart's `protect`, and `apply --adopt`.

use super::{
    run::{EXAMINATION_LIMIT, Run, Situation},
    save,
    streams::{Outcome, show},
};
use crate::{
    commands::node_source::NodeSource,
    console,
    diagnose::levels::Purpose,
    model::{Code, Decision, Exit, Problem},
    output::{plan, report, write},
    repair::{
        gate,
        gate::{Actor, Approved},
    },
};

pub fn examine(run: &Run) -> (Situation, Decision) {
    let mut situation = run.read_machine(Purpose::Check);
    situation.deadline = run.start + situation.options.all.timeout.unwrap_or(EXAMINATION_LIMIT);
    let decision = NodeSource::ApiServer(None).decide(run, &mut situation);
    (situation, decision)
}

/// What is left to write, or why that is refused. `None` if the node has all of it.
pub fn pending(
    run: &Run,
    situation: &Situation,
    decision: &Decision,
) -> Result<Option<Approved>, Problem> {
    if let Ok(choice) = &decision.choice
        && decision.has(Code::NamePinned)
    {
        return run.refuse_rename(choice).map(|()| None);
    }
    let Situation { facts, options, .. } = situation;
    let choice = gate::proposal(facts, options)?;
    run.refuse_rename(&choice)?;
    let changes = plan::apply(facts, options, &choice, || run.binary_path())?;
    if changes.is_empty()
        && !facts.kubelet.awaits_reload()
        && plan::running_hostname(facts, options, &choice).is_none()
    {
        return Ok(None);
    }
    write::refuse_read_only(&run.root, &changes)?;
    let approved = gate::approve(situation.exam(decision), Actor::Protect);
    approved
        .map(Some)
        .map_err(|lack| gate::refusal(Code::ProtectRefused, "this node is left as it is", lack))
}

pub fn write(run: &Run, approved: &Approved, decision: &Decision) -> Result<(), Problem> {
    let written = save::write_approved(run, approved)?;
    show(&report::applied(
        &Decision { choice: Ok(approved.parts().2.clone()), ..decision.clone() },
        &written.files,
    ))
    .map(drop)
}

pub fn adopt(run: &Run) -> Outcome {
    let kubelet = run.read_machine(Purpose::Apply).facts.kubelet;
    if !kubelet.has_credentials() {
        console::say("this machine has not joined a cluster, so there is no name to adopt");
        return Ok(Exit::Done);
    }
    let (situation, decision) = examine(run);
    match pending(run, &situation, &decision)? {
        Some(approved) => write(run, &approved, &decision)?,
        None => console::say("all files are up to date"),
    }
    Ok(Exit::Done)
}
