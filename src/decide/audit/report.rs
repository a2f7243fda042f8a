//! What a node's own report still says about it today.

use super::as_finding;
use crate::model::{
    audit::{AuditFinding, AuditedNode, Forecast},
    code::{Code, Tag},
    differ,
    finding::{Level, Problem},
    in_words,
    node::Node,
    report::{ANNOTATION, Protection, Report},
};
use std::time::{Duration, SystemTime};

/// A node that publishes does so about once an hour, so it has then missed two turns.
const SHELF_LIFE: Duration = Duration::from_secs(3 * 3600);

const CLOCK_TOLERANCE: Duration = Duration::from_secs(15 * 60);

fn is_old(report: &Report, now: SystemTime) -> bool {
    report.age(now).is_some_and(|age| age > SHELF_LIFE)
}

/// The newest of a Node's annotation and its report from a file. Those that cannot be used become
/// problems.
pub fn newest(
    node: &Node,
    from_file: Option<&Report>,
    now: SystemTime,
    problems: &mut Vec<Problem>,
) -> Option<Report> {
    let published = Report::published_on(node).map(|read| {
        read.map_err(|cause| format!("the annotation {ANNOTATION} cannot be used: {cause}"))
    });
    let mut usable = Vec::new();
    for report in published.into_iter().chain(from_file.cloned().map(Ok)) {
        match report.and_then(|report| if_about(node, report)) {
            Ok(report) if report.made().is_some_and(|made| made > now + CLOCK_TOLERANCE) => {
                let message =
                    format!("{} is dated in the future, so only its findings count", report.origin);
                problems.push(Problem::of(Code::ReportUnused, message));
                usable.push(Report { time: None, protection: Some(Protection::Unknown), ..report });
            }
            Ok(report) => usable.push(report),
            Err(message) => problems.push(Problem::of(Code::ReportUnused, message)),
        }
    }
    usable.into_iter().max_by_key(Report::made)
}

fn if_about(node: &Node, report: Report) -> Result<Report, String> {
    let objection = if differ(report.seen_uid(), node.uid.as_ref()) {
        "is about an earlier Node of this name"
    } else if differ(report.machine_uuid.as_ref(), node.firmware_uuid()) {
        "is from another machine"
    } else if differ(report.boot_id.as_ref(), node.boot_id.as_ref()) {
        "is from another boot than the one that kubelet has last reported"
    } else {
        return Ok(report);
    };
    Err(format!("{} {objection}", report.origin))
}

pub fn protection(report: Option<&Report>, now: SystemTime) -> Protection {
    report.filter(|report| !is_old(report, now)).map_or(Protection::Unknown, Report::protection)
}

/// What it says of the Node object counts only while that is as it was then.
pub fn still_true(report: &Report, today: Option<&Node>, now: SystemTime) -> Vec<AuditFinding> {
    let is_unchanged = today.is_some_and(|today| match report.seen_state() {
        Some(then) => then == today.state(),
        None => today.provider_id.is_none(),
    });
    let holds = |finding: &&AuditFinding| {
        finding.level != Level::Note
            && !finding.is(Tag::JudgedByAudit)
            && (is_unchanged || !finding.is(Tag::RestsOnNode))
    };
    let age =
        report.age(now).map_or("at an unknown time".into(), |age| format!("{} ago", in_words(age)));
    // The pods of release 0.3.0 give the lack of a drop-in as an error, also where they are only to
    // observe.
    let is_observed =
        report.findings.iter().any(|it| it.is(Tag::FromChart) && it.level == Level::Warning);
    let dated = |finding: &AuditFinding| AuditFinding {
        level: if is_observed && finding.is(Tag::Unprotected) {
            Level::Warning
        } else {
            finding.level
        },
        message: format!("{} (reported {age})", finding.message),
        ..finding.clone()
    };
    let old = is_old(report, now)
        .then(|| Problem::of(Code::ReportOld, format!("its last report was made {age}")));
    report
        .findings
        .iter()
        .filter(holds)
        .map(dated)
        .map(filled_in)
        .chain(old.map(as_finding))
        .collect()
}

pub fn errors(report: &Report) -> impl Iterator<Item = AuditFinding> {
    let errors = report
        .findings
        .iter()
        .filter(|finding| finding.level == Level::Error && !finding.is(Tag::JudgedByAudit));
    errors.map(|finding| {
        filled_in(AuditFinding {
            message: format!("{} (in {})", finding.message, report.origin),
            ..finding.clone()
        })
    })
}

fn forecast(report: &Report) -> Option<Forecast> {
    report.findings.iter().find_map(|finding| match finding.known_code()? {
        Code::ProtectPending => Some(Forecast::KeepsName),
        Code::ProtectRefused | Code::HostUnfit => Some(Forecast::Refuses),
        _ => None,
    })
}

/// An annotation leaves out the texts that the registry has.
fn filled_in(mut finding: AuditFinding) -> AuditFinding {
    if let Some(code) = finding.known_code() {
        if finding.consequence.is_empty() {
            finding.consequence = code.consequence().into();
        }
        if finding.remedy.is_empty() {
            finding.remedy =
                "run `kube-nodename repair` on the node, which prints the steps".into();
        }
    }
    finding
}

pub fn audited(
    name: &str,
    mut findings: Vec<AuditFinding>,
    report: Option<&Report>,
    now: SystemTime,
) -> AuditedNode {
    findings.sort_by_cached_key(|finding| (finding.level, finding.known_code()));
    AuditedNode {
        name: name.into(),
        protection: protection(report, now),
        if_protected: report.filter(|report| !is_old(report, now)).and_then(forecast),
        settling: false,
        tool_version: report.and_then(|report| report.tool_version.clone()),
        mode: report.and_then(|report| report.mode),
        options: report.and_then(|report| report.options.clone()),
        has_report: report.is_some(),
        report_age_seconds: report.and_then(|report| report.age(now)).map(|age| age.as_secs()),
        cause: None,
        findings,
    }
}
