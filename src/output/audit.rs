//! An audit for people: the Nodes grouped by finding, then a summary.

use super::report::{columns, field, page, plural};
use crate::{
    cloud,
    console::one_line,
    model::{
        audit::{Audit, Entry},
        code::Code,
        finding::Level,
    },
};
use std::collections::BTreeMap;

pub fn audited(audit: &Audit, is_sound: bool) -> String {
    // Causes come before their symptoms, as in `check`.
    let rank = |entry: &Entry| Code::named(&entry.code);
    let mut groups: BTreeMap<_, Vec<(&str, &Entry)>> = BTreeMap::new();
    for node in &audit.nodes {
        for entry in &node.findings {
            groups.entry((entry.level, rank(entry), &entry.code)).or_default().push((&node.name, entry));
        }
    }
    let mut sections: Vec<_> = groups.values().map(|rows| group(rows)).collect();

    let counts: Vec<_> = groups
        .iter()
        .map(|((level, _, code), rows)| [code.to_string(), level.to_string(), node_count(rows).to_string()])
        .collect();
    if !counts.is_empty() {
        let rows = counts.iter().map(|row| row.each_ref().map(String::as_str));
        sections.push(columns([["Finding", "Level", "Nodes"]].into_iter().chain(rows)));
    }
    let (nodes, errors, warnings) =
        (plural(audit.nodes.len(), "Node"), audit.count(Level::Error), audit.count(Level::Warning));
    let verdict = if is_sound { "sound" } else { "not sound" };
    let mut summary = field("Result", &format!("{verdict}: {nodes}, {errors} with errors, {warnings} with warnings"));
    summary += &field("Cloud", cloud::get(&audit.cloud).label);
    summary.extend(audit.unknown.iter().map(|text| field("Not known", text)));
    sections.push(summary);
    page(sections)
}

fn group(rows: &[(&str, &Entry)]) -> String {
    let Some((_, first)) = rows.first() else { return String::new() };
    let [code, consequence, remedy] = [&first.code, &first.consequence, &first.remedy].map(|text| one_line(text));
    let table = columns(rows.iter().map(|(name, entry)| ["", name, &entry.message]));
    format!("{}[{code}]: {}\n{table}  {consequence}\n  hint: {remedy}\n", first.level, plural(node_count(rows), "Node"))
}

/// A Node may have one finding several times.
fn node_count(rows: &[(&str, &Entry)]) -> usize {
    rows.chunk_by(|one, other| one.0 == other.0).count()
}
