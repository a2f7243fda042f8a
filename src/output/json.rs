//! Reports for programs. A field that has been released stays.

use super::report::is_node_seen;
use crate::model::{Audit, Choice, Code, Decision, FORMAT, Facts, Problem, Report, timestamp};
use serde::Serialize;
use serde_json::{Value, json};
use std::time::SystemTime;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

fn summary(decision: &Decision, facts: &Facts) -> Value {
    let choice = decision.choice.as_ref().ok();
    json!({
        "version": FORMAT,
        "name": choice.map(|it| &it.name),
        "source": choice.map(|it| &it.basis),
        "reason": choice.map(|it| &it.reason),
        "provisional": choice.map(|it| it.record.is_provisional),
        "cloud": decision.cloud,
        "installer": facts.kubelet.installer().id,
        "provider_id": choice.map(|it| &it.provider_id.value),
        "node_ips": choice.map_or(&[][..], |it| &it.node_ips.value),
        "kubelet_args": choice.map(Choice::flags).unwrap_or_default(),
        "incomplete": decision.has(Code::Incomplete),
    })
}

fn error(failure: &Problem) -> Value {
    let Problem { code, exit, message, causes, .. } = failure;
    json!({ "code": code.as_str(), "exit_code": *exit as u8, "message": message, "causes": causes, "hint": failure.remedy() })
}

/// In place of any command's report, when the run has failed before it had one.
pub fn failed(failure: &Problem) -> String {
    text(&json!({ "version": FORMAT, "tool_version": VERSION, "error": error(failure) }))
}

/// The facts hold the configuration as it was typed.
fn text(report: &Value) -> String {
    crate::model::without_logins(&format!("{report:#}\n"))
}

pub fn explanation(
    decision: &Decision,
    files: &Result<Vec<String>, Problem>,
    facts: &Facts,
) -> String {
    let mut report = summary(decision, facts);
    report["findings"] = json!(decision.findings);
    report["error"] = json!(files.as_ref().err().map(error));
    report["candidates"] = json!(decision.candidates);
    report["files"] = json!(files.as_deref().unwrap_or_default());
    report["changed"] = json!(files.as_ref().is_ok_and(|files| !files.is_empty()));
    report["facts"] = json!(facts);
    text(&report)
}

pub fn applied(decision: &Decision, files: &[String], has_changed: bool, facts: &Facts) -> String {
    let mut report = summary(decision, facts);
    report["findings"] = json!(decision.findings);
    report["files"] = json!(files);
    report["changed"] = json!(has_changed);
    text(&report)
}

pub fn checked(decision: &Decision, facts: &Facts, own: &Report) -> String {
    let mut report = summary(decision, facts);
    report["findings"] = json!(own.findings);
    report["sound"] = json!(own.sound);
    report["protection"] = json!(own.protection);
    report["has_controller"] = json!(own.has_controller);
    report["options"] = json!(own.options);
    report["time"] = json!(own.time);
    report["boot_id"] = json!(own.boot_id);
    report["machine_uuid"] = json!(own.machine_uuid);
    report["tool_version"] = json!(VERSION);
    report["node_seen"] = json!(is_node_seen(facts));
    report["node"] = json!(facts.node.value());
    text(&report)
}

/// Written straight from the audit, since a copy as a JSON value would double the memory of a large
/// one.
pub fn audited(audit: &Audit, is_sound: bool, now: SystemTime) -> String {
    #[derive(Serialize)]
    struct Whole<'a> {
        version: u32,
        tool_version: &'a str,
        time: String,
        sound: bool,
        #[serde(flatten)]
        audit: &'a Audit,
    }
    let report = Whole {
        version: FORMAT,
        tool_version: VERSION,
        time: timestamp(now),
        sound: is_sound,
        audit,
    };
    serde_json::to_string_pretty(&report).unwrap_or_default() + "\n"
}
