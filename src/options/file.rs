//! The configuration file.

use super::{settings::definition, table::Settings};
use crate::model::{Fact, FaultKind, is_made_of, paths};
use std::{collections::BTreeMap, ops::Range};
use toml_edit::{Document, DocumentMut, Item, Value};

/// A file with more faults than this is not a configuration, and listing them would help nobody.
const PROBLEM_LIMIT: usize = 10;

const CHART_HEADING: &str = "# Written by the kube-nodename chart, which replaces it whole. Your own keys in /etc/kube-nodename.toml win.\n";

pub fn read(file: &Fact<String>, problems: &mut Vec<String>) -> Settings {
    // An unreadable file makes the answer incomplete, and the decision says so.
    problems.extend(
        file.fault().filter(|fault| fault.kind != FaultKind::Unreadable).map(ToString::to_string),
    );
    file.value().map(|text| parse_as(file.origin(), text, problems)).unwrap_or_default()
}

pub fn parse(text: &str, problems: &mut Vec<String>) -> Settings {
    parse_as(paths::CONFIG, text, problems)
}

fn parse_as(path: &str, text: &str, problems: &mut Vec<String>) -> Settings {
    let line_number = |span: Option<Range<usize>>| {
        text.bytes().take(span.map_or(0, |it| it.start)).filter(|it| *it == b'\n').count()
    };
    let place = |span| format!("{path} line {}", line_number(span) + 1);
    let mut settings = Settings::default();
    let document = match Document::parse(text) {
        Ok(document) => document,
        Err(error) => {
            let line = text.lines().nth(line_number(error.span())).unwrap_or_default();
            let cause = missing_quotes(line).unwrap_or_else(|| error.message().into());
            problems.push(format!("{}: not valid TOML: {cause}", place(error.span())));
            return settings;
        }
    };
    let mut faults = 0;
    for (key, item) in document.iter() {
        let Err(cause) = set(&mut settings, key, item) else { continue };
        faults += 1;
        if faults <= PROBLEM_LIMIT {
            problems.push(format!("{}: {key}: {cause}", place(item.span())));
        }
    }
    if faults > PROBLEM_LIMIT {
        problems.push(format!("{path}: and {} more", faults - PROBLEM_LIMIT));
    }
    settings
}

fn set(settings: &mut Settings, key: &str, item: &Item) -> Result<(), String> {
    settings.set(key, &value_text(key, item)?)?;
    match settings.take_literals() {
        Some(key) => Err(format!(
            "this value belongs to one machine, and clones would inherit it; use `apply --{key} VALUE`"
        )),
        None => Ok(()),
    }
}

/// The advice for a line that would be right with quotes around its value.
fn missing_quotes(line: &str) -> Option<String> {
    let (key, value) = line.split('#').next()?.split_once('=')?;
    let key = key.trim();
    let value = value.trim();
    let is_bare = is_made_of(value, "-_.:/,{} ") && value.parse::<Value>().is_err();
    (definition(key).is_some() && is_bare).then(|| format!("add quotes, as in {key} = \"{value}\""))
}

/// A value as its flag would spell it. A list stands for its comma-separated items.
fn value_text(key: &str, item: &Item) -> Result<String, String> {
    let text = match item.as_value() {
        Some(Value::String(text)) => Some(text.value().clone()),
        Some(Value::Integer(number)) => Some(number.value().to_string()),
        Some(Value::Boolean(switch)) if is_switch(key) => Some(switch.value().to_string()),
        Some(Value::Array(items)) => {
            items.iter().map(Value::as_str).collect::<Option<Vec<_>>>().map(|it| it.join(","))
        }
        _ => None,
    };
    text.ok_or_else(|| format!("expected text in quotes, found {}", item.type_name()))
}

fn is_switch(key: &str) -> bool {
    definition(key).is_some_and(|option| option.is_switch())
}

/// The file with the given options in it and its comments kept, or `None` if it says the same
/// already.
pub fn store(text: &str, mut changes: BTreeMap<String, String>) -> Option<String> {
    let stored = parse(text, &mut Vec::new()).storable(None);
    changes.retain(|key, value| stored.get(key) != Some(value));
    if changes.is_empty() {
        return None;
    }
    let mut document: DocumentMut = text.parse().ok()?;
    // In a file of comments alone they count as trailing, and would end up below the new keys.
    let heading =
        if document.is_empty() { std::mem::take(&mut document).to_string() } else { String::new() };
    for (key, text) in changes {
        let mut value =
            if is_switch(&key) { Value::from(text == "true") } else { Value::from(text) };
        if let Some(old) = document.get(&key).and_then(Item::as_value) {
            *value.decor_mut() = old.decor().clone();
        }
        document[&key] = Item::Value(value);
    }
    let separator = if heading.is_empty() || heading.ends_with('\n') { "" } else { "\n" };
    Some(format!("{heading}{separator}{document}"))
}

/// The chart's file with exactly these options.
pub fn for_chart(options: BTreeMap<String, String>) -> String {
    store(CHART_HEADING, options).unwrap_or_else(|| CHART_HEADING.into())
}
