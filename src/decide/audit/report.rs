//! What a node's own report still says about it today.

use super::as_finding;
use crate::model::{
    audit::{AuditFinding, AuditedNode, Report},
    code::{Code, Tag},
    finding::{Level, Problem},
    in_words,
    node::Node,
};
use std::time::{Duration, SystemTime};

/// A node that publishes does so about once an hour, so it has then missed two turns.
const SHELF_LIFE: Duration = Duration::from_secs(3 * 3600);

fn is_old(report: &Report, now: SystemTime) -> bool {
    report.age(now).is_some_and(|age| age > SHELF_LIFE)
}

pub fn shows_protection(report: &Report, now: SystemTime) -> bool {
    report.name.is_some() && !is_old(report, now) && !report.findings.iter().any(|finding| finding.is(Tag::Unprotected))
}

/// What it says of the Node object counts only while that is as it was then.
pub fn still_true(report: &Report, today: Option<&Node>, now: SystemTime) -> Vec<AuditFinding> {
    let is_unchanged = today.is_some_and(|today| match &report.node {
        Some(then) => is_same_state(then, today),
        None => today.provider_id.is_none(),
    });
    let holds = |finding: &&AuditFinding| {
        finding.level != Level::Note
            && !finding.is(Tag::JudgedByAudit)
            && (is_unchanged || !finding.is(Tag::RestsOnNode))
    };
    let age = report.age(now).map_or("at an unknown time".into(), |age| format!("{} ago", in_words(age)));
    let dated = |finding: &AuditFinding| AuditFinding {
        message: format!("{} (reported {age})", finding.message),
        ..finding.clone()
    };
    let old = is_old(report, now).then(|| Problem::warning(Code::ReportOld, format!("its last report was made {age}")));
    report.findings.iter().filter(holds).map(dated).chain(old.map(as_finding)).collect()
}

fn is_same_state(then: &Node, today: &Node) -> bool {
    then.provider_id == today.provider_id
        && then.addresses == today.addresses
        && then.hostname_label == today.hostname_label
        && then.system_uuid == today.system_uuid
        && then.ready == today.ready
}

pub fn audited(name: &str, mut findings: Vec<AuditFinding>, report: Option<&Report>, now: SystemTime) -> AuditedNode {
    findings.sort_by_cached_key(|finding| (finding.level, finding.known_code()));
    AuditedNode {
        name: name.into(),
        has_report: report.is_some(),
        report_age_seconds: report.and_then(|report| report.age(now)).map(|age| age.as_secs()),
        cause: None,
        findings,
    }
}
