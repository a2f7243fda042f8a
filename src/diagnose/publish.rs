//! When a node writes its report on its Node, and the patches that do so.

use crate::model::{
    ANNOTATION, CONDITION, Code, Decision, DiskOwner, Exit, Facts, Finding, Level, Node, Patch,
    PatchTarget, Problem, Report, SIZE_LIMIT, is_same_uuid, timestamp,
};
use serde_json::{Value, json};
use std::{
    ops::Range,
    time::{Duration, SystemTime},
};

/// After how many seconds an unchanged report is written again. It is jittered widely, so that
/// pods that start together do not write together.
pub const RENEWAL: Range<u64> = 30 * 60..90 * 60;
/// The most characters of a finding's message or remedy.
const TEXT_LIMIT: usize = 400;
const OPTION_LIMIT: usize = 120;

/// The name under which kubelet acts in the cluster, also when no name could be chosen.
pub fn own_name<'a>(facts: &'a Facts, decision: &'a Decision) -> Option<&'a str> {
    let certified = facts.kubelet.certified_name();
    let recorded = facts.record().map(|record| &record.name);
    certified
        .or(decision.choice.as_ref().ok().map(|choice| &choice.name))
        .or(recorded)
        .map(|name| name.as_str())
}

/// Whether this machine's kubelet works as a Node that another machine works as too. Either of them
/// must then say so.
pub fn is_contested(facts: &Facts, decision: &Decision) -> bool {
    decision.has(Code::NodeOtherMachine)
        && !decision.has(Code::RunningNameDiffers)
        && !decision.has(Code::KubeletNotRunning)
        && facts.running.value().is_some()
        && facts.node.value().is_some_and(Node::is_reporting)
}

/// A clone has the original's credentials, and must not speak for it.
pub fn refuse_foreign(
    node: &Node,
    decision: &Decision,
    machine_uuid: Option<&String>,
) -> Result<(), Problem> {
    let is_foreign = match node.firmware_uuid().zip(machine_uuid) {
        Some((nodes, own)) => !is_same_uuid(nodes, own),
        None => {
            matches!(decision.disk, DiskOwner::Another | DiskOwner::Unverified)
                || decision.has(Code::NodeOtherMachine)
        }
    };
    if is_foreign {
        return Err(Problem::of(
            Code::NotPublished,
            format!("the Node {} may be another machine's", node.name),
        )
        .with_exit(Exit::Conflict));
    }
    Ok(())
}

/// `None` while the Node says the same already. `report` is this run's, with every finding.
pub fn publication(
    report: Report,
    node: &Node,
    now: SystemTime,
    renewal: Duration,
) -> Option<Patch> {
    let fault =
        report.first_fault().map(|first| format!("{}: {}", first.name, cut(&first.message)));
    let report = shortened(Report {
        time: Some(timestamp(now)),
        renew_after: Some(timestamp(now + renewal)),
        node_uid: node.uid.clone(),
        node_state: Some(node.state()),
        ..report
    });
    let status = if fault.is_some() { "True" } else { "False" };
    let has_turned = node.identity_problem.as_deref() != Some(status);
    let old = Report::published_on(node).and_then(Result::ok);
    if !has_turned && old.is_some_and(|old| says_the_same(&old, &report) && is_current(&old, now)) {
        return None;
    }
    let mut condition = match fault {
        Some(message) => json!({"reason": "CheckFailed", "message": message}),
        None => {
            json!({"reason": "CheckPassed", "message": "kube-nodename finds no fault on this node"})
        }
    };
    condition["type"] = json!(CONDITION);
    condition["status"] = json!(status);
    condition["lastHeartbeatTime"] = json!(report.time);
    if has_turned {
        condition["lastTransitionTime"] = json!(report.time);
    }
    Some(patch(node, json!(as_text(&report)), condition))
}

/// `None` if the Node has nothing of ours.
pub fn withdrawal(node: &Node) -> Option<Patch> {
    let has_ours = node.report.is_some() || node.identity_problem.is_some();
    has_ours.then(|| patch(node, Value::Null, json!({"type": CONDITION, "$patch": "delete"})))
}

/// One request changes both, and the UID keeps it from a Node that has been made anew.
fn patch(node: &Node, annotation: Value, condition: Value) -> Patch {
    let body = json!({
        "metadata": {"uid": node.uid, "annotations": {ANNOTATION: annotation}},
        "status": {"conditions": [condition]},
    });
    Patch { node: node.name.clone(), target: PatchTarget::Status, body }
}

fn as_text(report: &Report) -> String {
    serde_json::to_string(report).unwrap_or_default()
}

fn cut(text: &str) -> String {
    match text.char_indices().nth(TEXT_LIMIT) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}

/// Leaves out what the reader's own registry has, and then the least grave findings until it fits.
fn shortened(mut report: Report) -> Report {
    let short = |finding: Finding| Finding {
        message: cut(&finding.message),
        // Part of a command would be worse than none.
        remedy: Some(finding.remedy)
            .filter(|remedy| remedy.len() <= TEXT_LIMIT)
            .unwrap_or_default(),
        consequence: String::new(),
        ..finding
    };
    report.findings = report
        .findings
        .into_iter()
        .filter(|finding| finding.level != Level::Note)
        .map(short)
        .collect();
    if let Some(options) = report.options.as_mut() {
        options.retain(|_, value| value.len() <= OPTION_LIMIT);
    }
    while as_text(&report).len() > SIZE_LIMIT && report.findings.pop().is_some() {}
    report
}

fn says_the_same(old: &Report, new: &Report) -> bool {
    let timeless = |report: &Report| Report {
        origin: String::new(),
        time: None,
        renew_after: None,
        ..report.clone()
    };
    // The timer has no mode, and must not take turns with a pod.
    timeless(old) == Report { mode: new.mode.or(old.mode), ..timeless(new) }
}

/// One whose renewal is too far ahead was written under a wrong clock.
fn is_current(report: &Report, now: SystemTime) -> bool {
    let due = report.renew_after.as_ref().and_then(|time| humantime::parse_rfc3339(time).ok());
    due.and_then(|due| due.duration_since(now).ok())
        .is_some_and(|left| left.as_secs() <= RENEWAL.end)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{
        sketch,
        table::{each, run},
    };

    fn report(error: Code) -> Report {
        let findings = [Problem::of(error, "").into_finding(Level::Error)];
        serde_json::from_value(
            json!({"version": 1, "sound": false, "protection": "protected", "findings": findings}),
        )
        .unwrap()
    }

    fn published(error: Code, node: &Node, seconds: u64) -> Option<Value> {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        Some(publication(report(error), node, now, Duration::from_secs(RENEWAL.start))?.body)
    }

    #[test]
    fn a_lack_of_protection_leaves_the_condition_false() {
        let status = |error| {
            published(error, &Node::default(), 0).unwrap()["status"]["conditions"][0]["status"]
                .clone()
        };
        assert_eq!([status(Code::DropInMissing), status(Code::NodeIpDiffers)], ["False", "True"]);
    }

    #[test]
    fn a_report_is_written_again_only_if_it_has_changed_or_is_due() {
        let mut node = Node {
            uid: Some("u".into()),
            identity_problem: Some("True".into()),
            ..Node::default()
        };
        let first = published(Code::NodeIpDiffers, &node, 0).unwrap();
        node.report = first["metadata"]["annotations"][ANNOTATION].as_str().map(String::from);
        assert!(published(Code::NodeIpDiffers, &node, 60).is_none());
        assert!(published(Code::NodeNoAddresses, &node, 60).is_some());
        assert!(published(Code::NodeIpDiffers, &node, RENEWAL.start + 1).is_some());
    }

    #[test]
    fn a_machine_writes_only_on_a_node_that_may_be_its_own() {
        let writes = |case: &str| {
            let (machine, node) = case.split_once(';').unwrap();
            let outcome = run(machine);
            let uuid = outcome.facts.machine_uuid.value();
            refuse_foreign(&sketch::node(node), &outcome.decision, uuid).is_ok()
        };
        each(
            writes,
            &[
                ("protected; host", true),
                ("protected uuid=a; host uuid=b", false),
                ("protected cloned hostname=new; host", false),
                ("protected cloned hostname=new uuid=a; host uuid=a", true),
                ("protected machine-id=a node node.ips=10.9.9.9 node.machine-id=b; host", false),
            ],
        );
    }

    #[test]
    fn either_the_report_or_the_condition_is_reason_to_withdraw() {
        let ours = || Some(String::new());
        assert!(withdrawal(&Node::default()).is_none());
        assert!(withdrawal(&Node { report: ours(), ..Node::default() }).is_some());
        assert!(withdrawal(&Node { identity_problem: ours(), ..Node::default() }).is_some());
    }

    #[test]
    fn a_report_loses_its_last_findings_until_it_fits_and_a_remedy_is_never_cut() {
        let mut long = report(Code::LockedOut);
        let finding = |length| Finding { remedy: "x".repeat(length), ..long.findings[0].clone() };
        long.findings = [TEXT_LIMIT + 1].into_iter().chain([TEXT_LIMIT; 20]).map(finding).collect();
        let short = shortened(long);
        assert!((SIZE_LIMIT - 2 * TEXT_LIMIT..=SIZE_LIMIT).contains(&as_text(&short).len()));
        assert_eq!([0, 1].map(|index| short.findings[index].remedy.len()), [0, TEXT_LIMIT]);
    }

    #[test]
    fn a_published_report_has_the_nodes_state_and_short_texts() {
        let mut long = report(Code::LockedOut);
        long.findings[0].message = "x".repeat(TEXT_LIMIT * 2);
        let node = sketch::node("a");
        let body = publication(long, &node, SystemTime::UNIX_EPOCH, Duration::ZERO).unwrap().body;
        let text = body["metadata"]["annotations"][ANNOTATION].as_str().unwrap();
        let short: Report = serde_json::from_str(text).unwrap();
        assert_eq!(short.node_state, Some(node.state()));
        let finding = &short.findings[0];
        assert_eq!((finding.message.len(), finding.consequence.len()), (TEXT_LIMIT + 3, 0));
    }

    #[test]
    fn the_timer_does_not_overwrite_a_pods_report_for_want_of_a_mode() {
        let timers = report(Code::LockedOut);
        let pods = Report { mode: Some(crate::model::Mode::Protect), ..timers.clone() };
        assert!(says_the_same(&pods, &timers) && !says_the_same(&timers, &pods));
    }
}
