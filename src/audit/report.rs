//! What a node's own report still says about it today.

use crate::{
    diagnose::levels::Purpose,
    model::{
        ANNOTATION, AuditedNode, Code, Finding, Forecast, Level, Node, Problem, Protection, Report,
        Tag, differ, in_words,
    },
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
    } else if report.has(Code::NodeOtherMachine) {
        // Two machines take turns on this Node, and either may have written last.
        return Ok(report);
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
pub fn still_true(report: &Report, today: Option<&Node>, now: SystemTime) -> Vec<Finding> {
    let is_unchanged = today.is_some_and(|today| match report.seen_state() {
        Some(then) => then == today.state(),
        None => today.provider_id.is_none(),
    });
    // A cause outlives its node.
    let is_silent = today.is_some_and(Node::is_silent);
    let holds = |finding: &&Finding| {
        finding.level != Level::Note
            && !finding.code().is(Tag::JudgedByAudit)
            && (is_unchanged
                || !finding.code().is(Tag::RestsOnNode)
                || (is_silent && finding.level == Level::Error))
    };
    let age =
        report.age(now).map_or("at an unknown time".into(), |age| format!("{} ago", in_words(age)));
    let dated = |finding: &Finding| Finding {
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

pub fn errors(report: &Report) -> impl Iterator<Item = Finding> {
    let errors = report
        .findings
        .iter()
        .filter(|finding| finding.level == Level::Error && !finding.code().is(Tag::JudgedByAudit));
    errors.map(|finding| {
        filled_in(Finding {
            message: format!("{} (in {})", finding.message, report.origin),
            ..finding.clone()
        })
    })
}

fn forecast(report: &Report) -> Option<Forecast> {
    report.findings.iter().find_map(|finding| match finding.code() {
        Code::ProtectPending => Some(Forecast::KeepsName),
        Code::ProtectRefused | Code::HostUnfit => Some(Forecast::Refuses),
        _ => None,
    })
}

/// An annotation leaves out the texts that the registry has.
fn filled_in(mut finding: Finding) -> Finding {
    if finding.consequence.is_empty() {
        finding.consequence = finding.code().consequence().into();
    }
    if finding.remedy.is_empty() {
        finding.remedy = "run `kube-nodename repair` on the node, which prints the steps".into();
    }
    finding
}

pub fn audited(
    name: &str,
    mut findings: Vec<Finding>,
    report: Option<&Report>,
    now: SystemTime,
) -> AuditedNode {
    findings.sort_by_cached_key(|finding| (finding.level, finding.code()));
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

pub fn as_finding(problem: Problem) -> Finding {
    let level = Purpose::Check.level(problem.gravity);
    problem.into_finding(level)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{
        audits::{audit_of, findings, report},
        sketch,
    };
    use serde_json::{Value, json};

    fn audited(node: &str, minutes: i64, found: &[&str], fields: Value) -> AuditedNode {
        audit_of(node, &[report("a", minutes, found, fields)]).nodes.remove(0)
    }

    #[test]
    fn a_report_shows_protection_for_three_hours() {
        let protection = |minutes| audited("a", minutes, &[], json!({})).protection;
        assert_eq!([180, 181].map(protection), [Protection::Protected, Protection::Unknown]);
        assert_eq!(findings(&audited("a", 181, &[], json!({}))), "warning report-old");
    }

    #[test]
    fn of_a_report_from_the_future_only_the_findings_count() {
        assert_eq!(audited("a", -15, &[], json!({})).protection, Protection::Protected);
        let node = audited("a", -16, &["error locked-out"], json!({}));
        assert_eq!(findings(&node), "error locked-out, warning report-unused");
        assert_eq!((node.protection, node.report_age_seconds), (Protection::Unknown, None));
    }

    #[test]
    fn a_report_about_another_node_machine_or_boot_is_not_used() {
        for key in ["node_uid", "machine_uuid", "boot_id"] {
            let has_report =
                |value| audited("a uuid=u boot=u", 0, &[], json!({key: value})).has_report;
            assert_eq!(["u", "other"].map(has_report), [true, false], "{key}");
        }
    }

    #[test]
    fn a_finding_about_the_node_object_holds_only_while_that_is_unchanged() {
        let seen = json!({"node_state": sketch::node("a").state()});
        let found = ["error node-ip-differs", "error locked-out"];
        let today = |node| findings(&audited(node, 0, &found, seen.clone()));
        assert_eq!(today("a"), "error locked-out, error node-ip-differs");
        assert_eq!(today("a ips=10.0.0.6"), "error locked-out");
    }

    #[test]
    fn notes_and_what_the_audit_sees_for_itself_are_left_out() {
        let found = ["note name-long", "error node-not-ready"];
        assert_eq!(findings(&audited("a", 0, &found, json!({}))), "");
    }

    #[test]
    fn a_silent_node_keeps_the_error_that_it_last_reported() {
        let report =
            report("a", 30, &["error running-name-differs"], json!({"node_state": "then"}));
        let cause = |node| audit_of(node, std::slice::from_ref(&report)).nodes.remove(0).cause;
        assert_eq!(cause("a ready=Unknown").as_deref(), Some("running-name-differs"));
        assert_eq!(cause("a"), None);
    }

    #[test]
    fn only_a_current_report_says_what_protecting_would_do() {
        let forecast = |minutes, finding| audited("a", minutes, &[finding], json!({})).if_protected;
        assert!(forecast(0, "warning protect-pending") == Some(Forecast::KeepsName));
        assert!(forecast(0, "warning host-unfit") == Some(Forecast::Refuses));
        assert!(forecast(181, "warning protect-pending").is_none());
    }
}
