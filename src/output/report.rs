//! Reports for people and for programs.

use crate::{
    log::printable,
    model::{
        code::Code,
        decision::{Candidate, Choice, Decision},
        facts::{FORMAT, Facts},
        finding::{Failure, Finding, Level},
        join,
    },
};
use serde_json::{Value, json};

/// The answer first, then the sources, the findings and the files.
pub fn explanation(decision: &Decision, files: &[&str]) -> String {
    let mut sections = vec![headline(decision), table(&decision.candidates), findings(&decision.findings, false)];
    if decision.choice.is_ok() {
        sections.push(file_list("Would write", files));
    }
    page(sections)
}

pub fn applied(decision: &Decision, files: &[&str]) -> String {
    let advice = decision.findings.iter().filter(|finding| finding.code == Code::KubeadmNodeName);
    page(vec![headline(decision) + &file_list("Wrote", files), advice.map(|it| finding(it, false) + "\n").collect()])
}

pub fn checked(decision: &Decision) -> String {
    let count = |level| decision.findings.iter().filter(|finding| finding.level == level).count();
    let plural = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let (errors, warnings) = (count(Level::Error), count(Level::Warning));
    let verdict = if errors == 0 { "sound" } else { "not sound" };
    let result = field("Result", &format!("{verdict}: {}, {}", plural(errors, "error"), plural(warnings, "warning")));
    page(vec![result + &headline(decision), findings(&decision.findings, true)])
}

fn page(sections: Vec<String>) -> String {
    printable(&join(sections.iter().filter(|section| !section.is_empty()), "\n"))
}

fn field(label: &str, value: &str) -> String {
    format!("{label:<12} {value}\n")
}

fn file_list(label: &str, files: &[&str]) -> String {
    if files.is_empty() {
        return field(label, "nothing: all files are up to date");
    }
    let mut lines: Vec<String> = Vec::new();
    for file in files {
        match lines.last_mut().filter(|line| line.len() + file.len() < 85) {
            Some(line) => *line += &format!("  {file}"),
            None => lines.push(file.to_string()),
        }
    }
    field(label, &lines.join(&format!("\n{:13}", "")))
}

fn is_incomplete(decision: &Decision) -> bool {
    decision.findings.iter().any(|finding| finding.code == Code::Incomplete)
}

fn headline(decision: &Decision) -> String {
    let Ok(choice) = &decision.choice else { return field("Node name", "none") };
    let caveat = if is_incomplete(decision) { "  (incomplete: run as root)" } else { "" };
    let mut text = field("Node name", &format!("{}{caveat}", choice.name)) + &field("Because", &choice.reason);
    for (label, value, by_operator) in [
        ("Provider ID", choice.provider_id_text(), choice.provider_id.by_operator),
        ("Node IP", choice.node_ip_text(), choice.node_ips.by_operator),
    ] {
        if !value.is_empty() {
            text += &field(label, &format!("{value}{}", if by_operator { "  (kubelet's own setting)" } else { "" }));
        }
    }
    text
}

fn table(candidates: &[Candidate]) -> String {
    if candidates.is_empty() {
        return String::new();
    }
    let cells = candidates.iter().map(|row| [&row.source, row.value.as_deref().unwrap_or("-"), &row.verdict]);
    let rows: Vec<[&str; 3]> = [["Source", "Value", "Verdict"]].into_iter().chain(cells).collect();
    // One very long value overflows its cell, and leaves the other rows readable.
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).filter(|it| *it <= 56).max().unwrap_or(0);
    let (source, value) = (width(0), width(1));
    rows.iter().map(|[a, b, c]| format!("{a:<source$}  {b:<value$}  {c}\n")).collect()
}

fn findings(findings: &[Finding], in_full: bool) -> String {
    findings.iter().map(|it| finding(it, in_full) + "\n").collect()
}

/// In brief, a note is one line and no code is shown.
pub fn finding(finding: &Finding, in_full: bool) -> String {
    let Finding { level, message, consequence, remedy, code } = finding;
    match (in_full, level) {
        (true, _) => format!("{level}[{}]: {message}\n  {consequence}\n  hint: {remedy}", code.as_str()),
        (false, Level::Note) => format!("{level}: {message}"),
        (false, _) => format!("{level}: {message}\n  {consequence}\n  hint: {remedy}"),
    }
}

pub fn failure(failure: &Failure) -> String {
    let causes: String = failure.causes.iter().map(|cause| format!("\n  caused by: {cause}")).collect();
    format!("error: {}{causes}\nhint: {}", failure.message, failure.hint)
}

fn summary(decision: &Decision) -> Value {
    let choice = decision.choice.as_ref().ok();
    json!({
        "version": FORMAT,
        "name": choice.map(|it| &it.name),
        "source": choice.map(|it| &it.basis),
        "reason": choice.map(|it| &it.reason),
        "provisional": choice.map(|it| it.provisional),
        "cloud": decision.cloud,
        "provider_id": choice.map(|it| &it.provider_id.value),
        "node_ips": choice.map_or(&[][..], |it| &it.node_ips.value),
        "kubelet_args": choice.map(Choice::flags).unwrap_or_default(),
        "incomplete": is_incomplete(decision),
        "findings": decision.findings,
    })
}

pub fn explanation_json(decision: &Decision, files: &[&str], facts: &Facts) -> String {
    let mut report = summary(decision);
    report["error"] = json!(decision.choice.as_ref().err());
    report["candidates"] = json!(decision.candidates);
    report["files"] = json!(files);
    report["facts"] = json!(facts);
    format!("{report:#}\n")
}

pub fn checked_json(decision: &Decision) -> String {
    let mut report = summary(decision);
    report["sound"] = json!(decision.findings.iter().all(|finding| finding.level != Level::Error));
    format!("{report:#}\n")
}
