//! `check --publish`, and taking the report back.

use super::{Run, Situation, check::NodeSource};
use crate::{
    cluster::access::Access,
    diagnose::{publish, publish::RENEWAL, rival},
    host::machine,
    model::{
        code::Code,
        decision::Decision,
        fact::{Fact, Fault, FaultKind},
        facts::FORMAT,
        finding::{Finding, Problem},
        node::{Node, Patch, Patched},
        report::Report,
        timestamp,
    },
    options::{Given, Options},
    output::json::VERSION,
};
use std::time::{Duration, Instant, SystemTime};

/// The check may have spent its own time on a slow cloud, and that is when its report matters most.
const TIME_TO_PUBLISH: Duration = Duration::from_secs(10);

pub fn own_report(run: &Run, situation: &Situation, decision: &Decision, is_sound: bool) -> Report {
    let stored = Options::for_machine(&Given::default(), &situation.facts);
    Report {
        mode: None,
        options: Some(stored.all.storable(None)),
        origin: String::new(),
        version: Some(FORMAT),
        tool_version: Some(VERSION.into()),
        time: Some(timestamp(SystemTime::now())),
        renew_after: None,
        name: decision.choice.as_ref().ok().map(|choice| choice.name.to_string()),
        sound: is_sound,
        protection: Some(decision.protection()),
        cloud: Some(decision.cloud.clone()),
        has_controller: Some(decision.has_controller),
        boot_id: machine::boot_id(&run.root).value().cloned(),
        machine_uuid: machine::uuid(&run.root).value().cloned(),
        node_uid: None,
        node_state: None,
        node: None,
        findings: decision.all_findings().collect(),
    }
}

/// This machine's Node, and the means to write on it.
pub struct Publisher {
    access: Access,
    node: Node,
    /// Why the verdict was made without the Node. It may then lack an error that the last report
    /// has.
    unseen: Option<Fault>,
    findings: Vec<Finding>,
    /// Whether the report on the Node is to stay as it is.
    stands: bool,
}

impl Publisher {
    pub fn find(
        run: &Run,
        source: &NodeSource,
        situation: &Situation,
        decision: &Decision,
    ) -> Result<Self, Problem> {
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
        let unseen =
            facts.node.fault().filter(|fault| fault.kind != FaultKind::NotRecorded).cloned();
        let findings = decision.all_findings().map(Finding::for_publishing).collect();
        let stands = rival::is_only_remembered(facts, &node, SystemTime::now());
        Ok(Self { access, node, unseen, findings, stands })
    }

    /// Returns whether it was due.
    pub fn publish(&self, report: Report) -> Result<bool, Problem> {
        if let Some(fault) = &self.unseen {
            return Err(unreachable(fault)
                .because("the check could not read the Node, so the last report stands"));
        }
        let renewal = Duration::from_secs(fastrand::u64(RENEWAL));
        let report = Report { findings: self.findings.clone(), ..report };
        let patch = publish::publication(report, &self.node, SystemTime::now(), renewal);
        self.send(patch.filter(|_| !self.stands))
    }

    /// Returns whether there was a report.
    pub fn withdraw(&self) -> Result<bool, Problem> {
        self.send(publish::withdrawal(&self.node))
    }

    fn send(&self, patch: Option<Patch>) -> Result<bool, Problem> {
        let Some(patch) = patch else { return Ok(false) };
        match self.access.patch(&patch).map_err(|fault| unreachable(&fault))? {
            Patched::Done => Ok(true),
            Patched::Conflict => Err(refusal("the Node has been replaced since it was read")),
        }
    }
}

fn refusal(cause: impl ToString) -> Problem {
    Problem::of(Code::NotPublished, "cannot write on this machine's Node").because(cause)
}

fn unreachable(fault: &Fault) -> Problem {
    refusal(fault).with_exit(Problem::lacking("the Node", fault).exit)
}
