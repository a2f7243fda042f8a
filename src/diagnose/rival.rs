//! Another live machine on this Node. Both kubelets rewrite the Node every few seconds, so one
//! look at it shows the other machine only half of the time. Its report stays.

use crate::model::{Code, Facts, Node, Problem, Report, differ};
use std::time::{Duration, SystemTime};

/// Longer than the pause between two rounds of a pod, so the other machine gets its turn.
const LASTS: Duration = Duration::from_secs(15 * 60);
/// Two machines' clocks, and a report that was on its way while one of them stopped.
const MARGIN: Duration = Duration::from_secs(5);

/// The report on the Node, if it is recent and was made while this kubelet has been running.
fn recent_report(facts: &Facts, node: &Node, now: SystemTime) -> Option<Report> {
    let since = humantime::parse_rfc3339(facts.health.value()?.running_since.as_ref()?).ok()?;
    let report = Report::published_on(node)?.ok()?;
    let is_recent = report.made()? > since + MARGIN && report.age(now)? < LASTS;
    (is_recent && !differ(report.node_uid.as_ref(), node.uid.as_ref())).then_some(report)
}

fn is_anothers(facts: &Facts, report: &Report) -> bool {
    differ(report.boot_id.as_ref(), facts.boot_id.value())
}

pub fn problem(facts: &Facts, now: SystemTime) -> Option<Problem> {
    let node = facts.node.value()?;
    let report = recent_report(facts, node, now)?;
    let message =
        format!("another machine has reported as {} while this one's kubelet ran", node.name);
    (is_anothers(facts, &report) || report.has(Code::NodeOtherMachine))
        .then(|| Problem::of(Code::NodeOtherMachine, message))
}

/// Whether our own last report is all that shows a rival. Writing it again would keep it true for
/// ever.
pub fn is_only_remembered(facts: &Facts, node: &Node, now: SystemTime) -> bool {
    let is_ours_now = !differ(node.boot_id.as_ref(), facts.boot_id.value());
    recent_report(facts, node, now).is_some_and(|report| {
        is_ours_now && !is_anothers(facts, &report) && report.has(Code::NodeOtherMachine)
    })
}
