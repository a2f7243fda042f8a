//! An audit for people: each Node once, under its cause, the worst first.

use super::report::{columns, field, page};
use crate::{
    cloud,
    console::one_line,
    decide::audit::triage::{self, Urgency},
    model::{
        audit::{Audit, AuditFinding, AuditedNode, Forecast},
        finding::Level,
        join, plural,
        report::Protection,
    },
};
use std::collections::{BTreeMap, BTreeSet};

/// How many Nodes are named under one cause.
const SHORT_LIST: usize = 5;

type Member<'a> = (&'a AuditedNode, &'a AuditFinding);

/// `in_full` adds the notes, and cuts no list short.
pub fn audited(audit: &Audit, is_sound: bool, in_full: bool) -> String {
    let mut groups: BTreeMap<(Urgency, &str, &str), Vec<Member>> = BTreeMap::new();
    for node in &audit.nodes {
        if let Some((urgency, cause)) =
            triage::cause(&node.findings).filter(|(it, _)| in_full || it.level != Level::Note)
        {
            groups.entry((urgency, &cause.code, &cause.remedy)).or_default().push((node, cause));
        }
    }
    let about_the_list = audit.findings.iter().map(|finding| section(finding.level, finding, &finding.message, ""));
    let limit = if in_full { usize::MAX } else { SHORT_LIST };
    let by_cause = groups.iter().map(|((urgency, ..), members)| group(urgency.level, members, limit));
    page(about_the_list.chain(by_cause).chain([summary(audit, is_sound)]).collect())
}

fn section(level: Level, finding: &AuditFinding, heading: &str, rows: &str) -> String {
    let [code, consequence, remedy] = [&finding.code, &finding.consequence, &finding.remedy].map(|text| one_line(text));
    format!("{level}[{code}]: {heading}\n{rows}  {consequence}\n  hint: {remedy}\n")
}

fn group(level: Level, members: &[Member], limit: usize) -> String {
    let Some((_, first)) = members.first() else { return String::new() };
    let mut rows = columns(members.iter().take(limit).map(|(node, cause)| ["", &node.name, &cause.message]));
    if members.len() > limit {
        rows += &format!("  and {} more, which -v and --output json list\n", members.len() - limit);
    }
    let findings = members.iter().flat_map(|(node, _)| &node.findings);
    let others: BTreeSet<_> =
        findings.filter(|it| it.level != Level::Note && it.code != first.code).map(|it| &it.code).collect();
    if !others.is_empty() {
        rows += &format!("  also: {}\n", one_line(&join(others, ", ")));
    }
    section(level, first, &plural(members.len(), "Node"), &rows)
}

fn summary(audit: &Audit, is_sound: bool) -> String {
    let verdict = if is_sound { "sound" } else { "not sound" };
    let nodes = plural(audit.nodes.len(), "Node");
    let errors = audit.count(Level::Error);
    let warnings = audit.count(Level::Warning);
    let mut text = field("Result", &format!("{verdict}: {nodes}, {errors} with errors, {warnings} with warnings"));
    let [protected, unprotected, unknown] =
        [Protection::Protected, Protection::Unprotected, Protection::Unknown].map(|it| audit.with(it).count());
    let all = audit.nodes.len();
    text +=
        &field("Protection", &format!("{protected} of {all} protected, {unprotected} unprotected, {unknown} unknown"));
    let [keeps, refuses] = [Forecast::KeepsName, Forecast::Refuses]
        .map(|forecast| audit.nodes.iter().filter(|node| node.if_protected == Some(forecast)).count());
    if keeps + refuses > 0 {
        text +=
            &field("Protecting", &format!("keeps the name of {}, and is refused on {refuses}", plural(keeps, "Node")));
    }
    text += &field("Cloud", cloud::get(&audit.cloud).label);
    text.extend(audit.unknown.iter().map(|line| field("Not known", line)));
    text
}
