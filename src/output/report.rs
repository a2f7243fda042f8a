//! Reports for people.

use crate::{
    cloud, console,
    console::one_line,
    installer,
    model::{Candidate, Code, Decision, Exit, Fact, Facts, Finding, Level, Problem, join, plural},
};

/// The answer first, then the sources, the findings and the files.
pub fn explanation(decision: &Decision, files: Option<&[String]>, facts: &Facts) -> String {
    let findings = decision.findings.iter().map(|it| finding(it, false) + "\n").collect();
    let mut sections = vec![
        headline(decision) + &evidence(decision, facts),
        table(&decision.candidates),
        findings,
    ];
    sections.extend(files.map(|files| file_list("Would write", files)));
    page(sections)
}

pub fn applied(decision: &Decision, files: &[String]) -> String {
    let advice = decision
        .findings
        .iter()
        .filter(|finding| [Code::KubeadmNodeName, Code::NameProvisional].contains(&finding.code()));
    page(vec![
        headline(decision) + &file_list("Wrote", files),
        advice.map(|it| finding(it, false) + "\n").collect(),
    ])
}

/// Notes ask for nothing, so they are only named unless `in_full` is set.
pub fn checked(decision: &Decision, facts: &Facts, is_sound: bool, in_full: bool) -> String {
    let (shown, notes): (Vec<_>, Vec<_>) =
        decision.all_findings().partition(|it| in_full || it.level != Level::Note);
    let mut summary = result(decision, facts, is_sound) + &headline(decision);
    if !notes.is_empty() {
        let codes = join(notes.iter().map(|note| &note.name), ", ");
        summary += &field("Notes", &format!("{codes}  (-v shows them)"));
    }
    page(vec![summary, shown.iter().map(|it| finding(it, true) + "\n").collect()])
}

pub fn result(decision: &Decision, facts: &Facts, is_sound: bool) -> String {
    let errors = plural(decision.count(Level::Error), "error");
    let warnings = plural(decision.count(Level::Warning), "warning");
    let verdict = if is_sound { "sound" } else { "not sound" };
    let caveat =
        if is_node_seen(facts) { "" } else { "  (this machine only: the Node was not seen)" };
    field("Result", &format!("{verdict}: {errors}, {warnings}{caveat}"))
}

/// Whether the cluster has answered, with the Node or without.
pub fn is_node_seen(facts: &Facts) -> bool {
    matches!(facts.node, Fact::Present { .. } | Fact::Absent { .. })
}

pub fn page(sections: Vec<String>) -> String {
    join(sections.iter().filter(|section| !section.is_empty()), "\n")
}

pub fn field(label: &str, value: &str) -> String {
    format!("{label:<12} {}\n", one_line(value))
}

/// The cloud and the installer, unless there is nothing to say.
fn evidence(decision: &Decision, facts: &Facts) -> String {
    let cloud = cloud::get(&decision.cloud);
    let installer = facts.kubelet.installer();
    let name = if cloud.is_none() { &decision.cloud.0 } else { cloud.label };
    let mut text = match &facts.cloud {
        Fact::Present { value, origin } if *value == decision.cloud => {
            field("Cloud", &format!("{name}, by {origin}"))
        }
        Fact::Present { value, origin } => field(
            "Cloud",
            &format!(
                "{name}, as configured or recorded, though {origin} says {}",
                cloud::get(value).label
            ),
        ),
        _ if cloud.is_none() => String::new(),
        _ => field("Cloud", &format!("{name}, as configured or recorded")),
    };
    if installer.id != installer::DEFAULT.id {
        text += &field("Installer", installer.label);
    }
    text
}

fn file_list(label: &str, files: &[String]) -> String {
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
    lines
        .iter()
        .enumerate()
        .map(|(index, line)| field(if index == 0 { label } else { "" }, line))
        .collect()
}

fn headline(decision: &Decision) -> String {
    let Ok(choice) = &decision.choice else { return field("Node name", "none") };
    let caveat = if decision.has(Code::Incomplete) { "  (incomplete: run as root)" } else { "" };
    let mut text =
        field("Node name", &format!("{}{caveat}", choice.name)) + &field("Because", &choice.reason);
    for (label, value, by_operator) in [
        ("Provider ID", choice.provider_id_text(), choice.provider_id.by_operator),
        ("Node IP", choice.node_ip_text(), choice.node_ips.by_operator),
        ("Host label", join(&choice.record.hostname_label, ""), false),
    ] {
        if !value.is_empty() {
            text += &field(
                label,
                &format!("{value}{}", if by_operator { "  (kubelet's own setting)" } else { "" }),
            );
        }
    }
    text
}

fn table(candidates: &[Candidate]) -> String {
    if candidates.is_empty() {
        return String::new();
    }
    let cells = candidates
        .iter()
        .map(|row| [&row.source, row.value.as_deref().unwrap_or("-"), &row.verdict]);
    columns([["Source", "Value", "Verdict"]].into_iter().chain(cells))
}

pub fn columns<'a, const N: usize>(rows: impl Iterator<Item = [&'a str; N]>) -> String {
    let rows: Vec<_> = rows.map(|row| row.map(one_line)).collect();
    // One very long value overflows its cell, and leaves the other rows readable.
    let width = |column: usize| {
        rows.iter().map(|row| row[column].chars().count()).filter(|it| *it <= 56).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..N).map(width).collect();
    let line = |row: &[String; N]| {
        join(row.iter().zip(&widths).map(|(cell, width)| format!("{cell:<width$}")), "  ")
    };
    rows.iter().map(|row| format!("{}\n", line(row).trim_end())).collect()
}

/// In brief, a note is one line and no code is shown.
pub fn finding(finding: &Finding, in_full: bool) -> String {
    let Finding { level, consequence, name, .. } = finding;
    let message = one_line(&finding.message);
    let remedy = indented(&finding.remedy, "    ");
    match (in_full, level) {
        (true, _) => {
            format!("{level}[{name}]: {message}\n  {consequence}\n  hint: {remedy}")
        }
        (false, Level::Note) => format!("{level}: {message}"),
        (false, _) => format!("{level}: {message}\n  {consequence}\n  hint: {remedy}"),
    }
}

/// Says why the run has failed, and returns its exit code.
pub fn fail(failure: &Problem) -> Exit {
    console::say(failure_text(failure));
    failure.exit
}

fn failure_text(failure: &Problem) -> String {
    let causes: String =
        failure.causes.iter().map(|cause| format!("\n  caused by: {}", one_line(cause))).collect();
    format!(
        "error: {}{causes}\nhint: {}",
        one_line(&failure.message),
        indented(&failure.remedy(), "  ")
    )
}

/// A hint may have several lines, and none of them can pass for one of the report's own.
fn indented(hint: &str, margin: &str) -> String {
    hint.replace('\n', &format!("\n{margin}"))
}
