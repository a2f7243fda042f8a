//! Audits of sketched Nodes, at a fixed time.

use super::sketch::node;
use crate::{
    audit::{Surroundings, audit},
    model::{Audit, AuditedNode, Node, NodeList, Report, Scope, join, timestamp},
};
use serde_json::{Value, json};
use std::time::{Duration, SystemTime};

pub fn minutes_ago(minutes: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(((1_000_000 - minutes) * 60).unsigned_abs())
}

/// The Nodes are separated by semicolons.
pub fn nodes(descriptions: &str) -> Vec<Node> {
    descriptions.split_terminator(';').map(node).collect()
}

/// A protected node's report of this age, with other fields, and findings such as `error CODE`.
pub fn report(name: &str, minutes: i64, findings: &[&str], fields: Value) -> Report {
    let finding = |text: &&str| {
        let (level, code) = text.split_once(' ').unwrap();
        json!({"level": level, "code": code})
    };
    let mut report = json!({
        "version": 1,
        "name": name,
        "time": timestamp(minutes_ago(minutes)),
        "sound": true,
        "protection": "protected",
        "findings": findings.iter().map(finding).collect::<Vec<_>>(),
    });
    report.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap_or_default());
    serde_json::from_value(report).unwrap()
}

pub fn audit_in(scope: &Scope, nodes: Vec<Node>, reports: &[Report]) -> Audit {
    let now = minutes_ago(0);
    let surroundings =
        Surroundings { reports, named_cloud: None, installation: None, program: "plugin", now };
    audit(&NodeList { nodes, is_partial: false }, scope, &surroundings)
}

pub fn audit_of(descriptions: &str, reports: &[Report]) -> Audit {
    audit_in(&Scope::default(), nodes(descriptions), reports)
}

/// Each finding as `level code`.
pub fn findings(node: &AuditedNode) -> String {
    join(node.findings.iter().map(|it| format!("{} {}", it.level, it.name)), ", ")
}

/// Those of the first Node by name, where no node has a report.
pub fn first_findings(descriptions: &str) -> String {
    findings(&audit_of(descriptions, &[]).nodes[0])
}
