//! Where this machine's Node comes from.

use crate::{
    cli::OwnNode,
    cluster,
    cluster::{
        access::Access,
        target::{Kubeconfig, Target},
    },
    commands::{
        run::{Run, Situation},
        streams::unusable,
    },
    diagnose::{levels::Purpose, rival},
    model::{Decision, Fact, Fault, FaultKind, Level, Node, Problem},
};
use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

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
