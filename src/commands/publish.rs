//! `check --publish`, and taking the report back.

use super::run::{Run, Situation};
use crate::{
    cluster::access::Access,
    commands::node_source::NodeSource,
    console,
    diagnose::{publish, publish::RENEWAL, rival},
    host::machine,
    model::{
        Code, Decision, FORMAT, Fact, Fault, FaultKind, Finding, Mode, Node, Patch, Patched,
        Problem, Report, timestamp,
    },
    options::{Given, Options},
    output::json::VERSION,
};
use std::time::{Duration, Instant, SystemTime};

/// The check may have spent its own time on a slow cloud, and that is when its report matters most.
const TIME_TO_PUBLISH: Duration = Duration::from_secs(10);

pub fn own_report(run: &Run, situation: &Situation, decision: &Decision) -> Report {
    let stored = Options::for_machine(&Given::default(), &situation.facts);
    Report {
        options: Some(stored.all.storable(None)),
        version: Some(FORMAT),
        tool_version: Some(VERSION.into()),
        time: Some(timestamp(SystemTime::now())),
        name: decision.choice.as_ref().ok().map(|choice| choice.name.to_string()),
        sound: decision.is_sound(),
        protection: Some(decision.protection()),
        cloud: Some(decision.cloud.clone()),
        has_controller: Some(decision.has_controller),
        boot_id: machine::boot_id(&run.root).value().cloned(),
        machine_uuid: machine::uuid(&run.root).value().cloned(),
        findings: decision.all_findings().collect(),
        ..Report::default()
    }
}

/// Returns whether it was due.
pub fn publish(
    run: &Run,
    source: &NodeSource,
    situation: &Situation,
    decision: &Decision,
    mode: Option<Mode>,
) -> Result<bool, Problem> {
    let (access, node) = own_node(run, source, situation, decision)?;
    // The verdict was made without the Node, and may lack an error that the last report has.
    if let Some(fault) = situation.facts.node.fault().filter(|it| it.kind != FaultKind::NotRecorded)
    {
        return Err(unreachable(fault)
            .because("the check could not read the Node, so the last report stands"));
    }
    let findings = decision.all_findings().map(Finding::for_publishing).collect();
    let report = Report { mode, findings, ..own_report(run, situation, decision) };
    let (now, renewal) = (SystemTime::now(), Duration::from_secs(fastrand::u64(RENEWAL)));
    let stands = rival::is_only_remembered(&situation.facts, &node, now);
    send(&access, publish::publication(report, &node, now, renewal).filter(|_| !stands))
}

pub fn withdraw(run: &Run, situation: &Situation, decision: &Decision) -> Result<(), Problem> {
    let (access, node) = own_node(run, &NodeSource::ApiServer(None), situation, decision)?;
    if send(&access, publish::withdrawal(&node))? {
        console::say("removed the report and the condition from the Node");
    }
    Ok(())
}

fn own_node(
    run: &Run,
    source: &NodeSource,
    situation: &Situation,
    decision: &Decision,
) -> Result<(Access, Node), Problem> {
    let facts = &situation.facts;
    let access =
        source.access(run, situation).ok_or_else(|| refusal("kubelet has no kubeconfig"))?;
    let time = situation.options.all.timeout.unwrap_or(TIME_TO_PUBLISH);
    let access = access.until(Instant::now() + time);
    let name = run.pod_on.as_deref().or(publish::own_name(facts, decision));
    let name = name.ok_or_else(|| refusal("this machine has no node name"))?;
    let node = match facts.node.value().filter(|node| node.name == name) {
        Some(node) => node.clone(),
        None => match access.node(name) {
            Fact::Present { value, .. } => value,
            Fact::Failed(fault) => return Err(unreachable(&fault)),
            _ => return Err(refusal(format!("the cluster has no Node {name}"))),
        },
    };
    if !publish::is_contested(facts, decision) {
        publish::refuse_foreign(&node, decision, machine::uuid(&run.root).value())?;
    }
    Ok((access, node))
}

fn send(access: &Access, patch: Option<Patch>) -> Result<bool, Problem> {
    let Some(patch) = patch else { return Ok(false) };
    match access.patch(&patch).map_err(|fault| unreachable(&fault))? {
        Patched::Done => Ok(true),
        Patched::Conflict => Err(refusal("the Node has been replaced since it was read")),
    }
}

fn refusal(cause: impl ToString) -> Problem {
    Problem::of(Code::NotPublished, "cannot write on this machine's Node").because(cause)
}

fn unreachable(fault: &Fault) -> Problem {
    refusal(fault).with_exit(Problem::lacking("the Node", fault).exit)
}
