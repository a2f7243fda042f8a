//! `check`.

use super::{Outcome, Run, Situation, emit, publish, show, unusable};
use crate::{
    cli::{Check, CheckFormat, OwnNode},
    cluster,
    cluster::{
        access::Access,
        target::{Kubeconfig, Target},
    },
    diagnose::{levels::Purpose, rival},
    model::{
        decision::Decision,
        fact::{Fact, Fault, FaultKind},
        finding::Problem,
        level::{Exit, Level},
        node::Node,
        report::Report,
    },
    output::{json, prometheus, report, write},
};
use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

/// Where this machine's Node comes from.
pub enum NodeSource {
    Skipped,
    File(String, Vec<Node>),
    /// With this kubeconfig, or else kubelet's.
    ApiServer(Option<PathBuf>),
}

impl NodeSource {
    pub fn new(arguments: OwnNode) -> Result<Self, Problem> {
        Ok(match arguments.node {
            None => Self::ApiServer(arguments.kubeconfig),
            Some(path) if path == Path::new("none") => Self::Skipped,
            Some(path) => {
                let hint = "give it the output of `kubectl get node NAME -o json`";
                let nodes = cluster::file::read(&path)
                    .map_err(|cause| unusable("--node", &path, cause, hint))?;
                Self::File(format!("--node {}", path.display()), nodes.nodes)
            }
        })
    }

    /// `None` if the Node does not come from the API server, or there is no kubeconfig to ask it
    /// with.
    pub fn access(&self, run: &Run, situation: &Situation) -> Option<Access> {
        let Self::ApiServer(given) = self else { return None };

        let kubeconfig = given
            .clone()
            .map(Kubeconfig::Given)
            .or_else(|| Kubeconfig::of(&situation.facts.kubelet))?;
        let target = Target::new(kubeconfig, &run.root, situation.options.all.dns_server);
        Some(Access::new(target, situation.deadline))
    }

    pub fn examine(&self, run: &Run) -> (Situation, Decision) {
        let mut situation = run.read_machine(Purpose::Check);
        let decision = self.decide(run, &mut situation);
        (situation, decision)
    }

    pub fn decide(&self, run: &Run, situation: &mut Situation) -> Decision {
        let access = self.access(run, situation);
        let mut decision = situation.decide_with_node(&run.root, |name| match (self, &access) {
            (Self::Skipped, _) => Fact::Failed(Fault::not_recorded()),
            // A single Node of another name is a finding of its own.
            (Self::File(origin, nodes), _) => Fact::new(
                origin,
                Ok(nodes.iter().find(|node| node.name == name || nodes.len() == 1).cloned()),
            ),
            (_, Some(access)) => match (access.node(name), &access.target.kubeconfig) {
                // That other credentials are rejected says nothing about kubelet's.
                (Fact::Failed(fault), Kubeconfig::Given(_))
                    if matches!(fault.kind, FaultKind::Unauthorized | FaultKind::OtherNode) =>
                {
                    Fact::Failed(Fault { kind: FaultKind::Refused, ..fault })
                }
                (node, _) => node,
            },
            (_, None) => Fact::Failed(
                FaultKind::Refused.at("kubelet", "it has no kubeconfig, so it has not joined"),
            ),
        });
        if let Some(rival) = rival::problem(&situation.facts, SystemTime::now())
            && !decision.has(rival.code)
        {
            decision.findings.insert(
                0,
                rival.with_unit(situation.facts.kubelet.unit()).into_finding(Level::Error),
            );
        }
        decision
    }
}

pub fn check(run: &Run, arguments: Check) -> Outcome {
    let source = NodeSource::new(arguments.node)?;
    let (situation, decision) = source.examine(run);
    let facts = &situation.facts;
    let is_sound = decision.is_sound() && !(arguments.strict && decision.count(Level::Warning) > 0);
    let own = Report { sound: is_sound, ..publish::own_report(run, &situation, &decision) };
    let metrics = || prometheus::checked(&decision, facts, is_sound, SystemTime::now());
    match arguments.output {
        CheckFormat::Text => show(&report::checked(&decision, facts, is_sound, run.is_verbose))?,
        CheckFormat::Json => emit(&json::checked(&decision, facts, &own))?,
        CheckFormat::Prometheus => emit(&metrics())?,
    };
    // The verdict has been printed, so these two fail on stderr alone, and neither keeps the other
    // from its turn.
    let written = arguments.metrics_file.map(|path| write::replace(&path, metrics()));
    let published = arguments
        .publish
        .then(|| publish::publish(run, &source, &situation, &decision, None).map(drop));
    let failures = [written, published].into_iter().flatten().filter_map(Result::err);
    let exits: Vec<_> = failures.map(|failure| report::fail(&failure)).collect();
    Ok(match &decision.choice {
        _ if is_sound => exits.first().copied().unwrap_or(Exit::Done),
        Err(failure) if failure.exit == Exit::Unanswered && decision.count(Level::Error) == 1 => {
            Exit::Unanswered
        }
        _ => Exit::Conflict,
    })
}
