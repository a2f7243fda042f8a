//! An audit for people: each Node once, under its cause, the worst first.

use super::report::{columns, field, page};
use crate::{
    audit::{triage, triage::Urgency},
    cloud,
    console::one_line,
    model::{
        Audit, AuditedNode, Code, Finding, Forecast, Level, Protection, Rollout, join, plural,
        some_of,
    },
};
use std::collections::{BTreeMap, BTreeSet};

/// How many Nodes are named under one cause. Broken ones are all named, as long as they fit on a
/// screen.
const SHORT_LIST: usize = 5;
const SCREEN: usize = 20;

type Member<'a> = (&'a AuditedNode, &'a Finding);

/// `in_full` adds the notes, and cuts no list short.
pub fn audited(audit: &Audit, is_sound: bool, in_full: bool) -> String {
    let mut groups: BTreeMap<(Urgency, &str, String), Vec<Member>> = BTreeMap::new();
    for node in &audit.nodes {
        if let Some((urgency, cause)) =
            triage::cause(&node.findings).filter(|(it, _)| in_full || it.level != Level::Note)
        {
            // One hint serves for all Nodes whose hints differ only in the name.
            let remedy = cause.remedy.split([' ', '`']).filter(|word| *word != node.name).collect();
            groups.entry((urgency, &cause.name, remedy)).or_default().push((node, cause));
        }
    }
    let about_the_list =
        audit.findings.iter().map(|finding| section(finding.level, finding, &finding.message, ""));
    let by_cause =
        groups.iter().map(|((urgency, ..), members)| group(urgency.level, members, in_full));
    let table = if in_full { what_each_runs(audit) } else { String::new() };
    page(about_the_list.chain(by_cause).chain([table, summary(audit, is_sound)]).collect())
}

fn what_each_runs(audit: &Audit) -> String {
    let row = |node: &AuditedNode| {
        let options = node.options.iter().flatten().map(|(key, value)| format!("{key}={value}"));
        let mode = node.mode.map_or("-".into(), |mode| mode.to_string());
        Some([node.name.clone(), node.tool_version.clone()?, mode, join(options, " ")])
    };
    let rows: Vec<_> = audit.nodes.iter().filter_map(row).collect();
    let cells = rows.iter().map(|row| row.each_ref().map(String::as_str));
    if rows.is_empty() {
        String::new()
    } else {
        columns([["Node", "Version", "Mode", "Options"]].into_iter().chain(cells))
    }
}

fn section(level: Level, finding: &Finding, heading: &str, rows: &str) -> String {
    let [code, consequence, remedy] =
        [&finding.name, &finding.consequence, &finding.remedy].map(|text| one_line(text));
    format!("{level}[{code}]: {heading}\n{rows}  {consequence}\n  hint: {remedy}\n")
}

fn group(level: Level, members: &[Member], in_full: bool) -> String {
    let Some((_, first)) = members.first() else { return String::new() };
    let heading = plural(members.len(), "Node");
    if first.code() == Code::ProtectPending && !in_full {
        return section(level, first, &heading, "");
    }
    let limit = if in_full || (level == Level::Error && members.len() <= SCREEN) {
        usize::MAX
    } else {
        SHORT_LIST
    };
    let mut rows =
        columns(members.iter().take(limit).map(|(node, cause)| ["", &node.name, &cause.message]));
    if members.len() > limit {
        rows += &format!("  and {} more, which -v and --output json list\n", members.len() - limit);
    }
    let is_worth_naming = |other: &Finding| {
        in_full
            || other.level == Level::Error
            || first.code().is_about_protection()
            || !other.code().is_about_protection()
    };
    let findings = members.iter().flat_map(|(node, _)| &node.findings);
    let others: BTreeSet<_> = findings
        .filter(|it| it.level != Level::Note && it.name != first.name && is_worth_naming(it))
        .map(|it| &it.name)
        .collect();
    if !others.is_empty() {
        rows += &format!("  also: {}\n", one_line(&join(others, ", ")));
    }
    section(level, first, &heading, &rows)
}

fn summary(audit: &Audit, is_sound: bool) -> String {
    let verdict = if is_sound { "sound" } else { "not sound" };
    let nodes = plural(audit.nodes.len(), "Node");
    let errors = audit.count(Level::Error);
    let warnings = audit.count(Level::Warning);
    let mut text = field(
        "Result",
        &format!("{verdict}: {nodes}, {errors} with errors, {warnings} with warnings"),
    );
    let settling: Vec<_> =
        audit.nodes.iter().filter(|node| node.settling).map(|node| &node.name).collect();
    if !settling.is_empty() {
        text += &field(
            "Settling",
            &format!("under ten minutes old, and still settling: {}", some_of(&settling)),
        );
    }
    let [protected, unprotected, unknown] =
        [Protection::Protected, Protection::Unprotected, Protection::Unknown]
            .map(|it| audit.with(it).count());
    let all = audit.nodes.len();
    text += &field(
        "Protection",
        &format!("{protected} of {all} protected, {unprotected} unprotected, {unknown} unknown"),
    );
    let [keeps, refuses] = [Forecast::KeepsName, Forecast::Refuses].map(|forecast| {
        audit.nodes.iter().filter(|node| node.if_protected == Some(forecast)).count()
    });
    if keeps + refuses > 0 {
        text += &field(
            "Protecting",
            &format!("keeps the name of {}, and is refused on {refuses}", plural(keeps, "Node")),
        );
    }
    text += &rollout(&audit.rollout);
    text += &field("Cloud", cloud::get(&audit.cloud).label);
    text.extend(audit.unknown.iter().map(|line| field("Not known", line)));
    text
}

fn rollout(rollout: &Rollout) -> String {
    if rollout.reporting.is_empty() && rollout.wanted.is_none() {
        return String::new();
    }
    let counts = rollout.reporting.iter().map(|(label, count)| format!("{count} at {label}"));
    let updated = rollout
        .updated
        .zip(rollout.wanted)
        .map(|(updated, wanted)| format!("{updated} of {wanted} pods updated"));
    let mut text = field("Rollout", &join(updated.into_iter().chain(counts), ", "));
    for (node, reason) in rollout.held_by.iter().take(SHORT_LIST) {
        text += &field("Rollout", &format!("held by {node}: {reason}"));
    }
    if !rollout.silent.is_empty() {
        text += &field("Rollout", &format!("passes the silent {}", some_of(&rollout.silent)));
    }
    text
}
