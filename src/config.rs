//! The layers of options: flags, `KUBE_NODENAME_*` variables and the configuration file.

use crate::model::{
    fact::{Fact, FaultKind},
    options::{Options, Settings},
    paths,
    values::Ec2Api,
};
use toml_edit::{Document, DocumentMut, Item, Value};

/// Resolves the layers. A bad value becomes a problem and not an error, since a working node must start in spite of it.
pub fn resolve(flags: &Settings, file: &Fact<String>) -> Options {
    let mut problems = Vec::new();
    let given = flags.clone().over(from_variables(&mut problems));
    // An unreadable file makes the answer incomplete, and the decision says so.
    problems.extend(file.fault().filter(|fault| fault.kind != FaultKind::Unreadable).map(ToString::to_string));
    let stored = file.value().map(|text| from_file(text, &mut problems)).unwrap_or_default();
    let all = given.clone().over(stored);
    if !cfg!(feature = "ec2-api") && all.ec2_api == Some(Ec2Api::Required) {
        problems.push("ec2-api is required, and this binary was built without the ec2-api feature".into());
    }
    Options { given, all, problems }
}

fn from_variables(problems: &mut Vec<String>) -> Settings {
    let mut settings = Settings::default();
    for key in Settings::KEYS {
        let variable = format!("KUBE_NODENAME_{}", key.to_ascii_uppercase().replace('-', "_"));
        if let Some(value) = std::env::var_os(&variable).filter(|value| !value.is_empty())
            && let Err(cause) = settings.set(key, &value.to_string_lossy())
        {
            problems.push(format!("{variable}: {cause}"));
        }
    }
    settings
}

pub fn from_file(text: &str, problems: &mut Vec<String>) -> Settings {
    let text = text.trim_start_matches('\u{feff}');
    let place = |span: Option<std::ops::Range<usize>>| {
        let line = text.bytes().take(span.map_or(0, |span| span.start)).filter(|byte| *byte == b'\n').count() + 1;
        format!("{} line {line}", paths::CONFIG)
    };
    let mut settings = Settings::default();
    let document = match Document::parse(text) {
        Ok(document) => document,
        Err(error) => {
            problems.push(format!("{}: not valid TOML: {}", place(error.span()), error.message()));
            return settings;
        }
    };
    for (key, item) in document.iter() {
        let result = value_text(item).and_then(|value| settings.set(key, &value)).and_then(|()| {
            settings.take_literals().map_or(Ok(()), |key| {
                Err(format!(
                    "this value belongs to one machine, and clones would inherit it; use `apply --{key} VALUE`"
                ))
            })
        });
        if let Err(cause) = result {
            problems.push(format!("{}: {key}: {cause}", place(item.span())));
        }
    }
    settings
}

/// A value as its flag would spell it. A list stands for its comma-separated items.
fn value_text(item: &Item) -> Result<String, String> {
    let text = match item.as_value() {
        Some(Value::String(text)) => Some(text.value().clone()),
        Some(Value::Integer(number)) => Some(number.value().to_string()),
        Some(Value::Array(items)) => items.iter().map(Value::as_str).collect::<Option<Vec<_>>>().map(|it| it.join(",")),
        _ => None,
    };
    text.ok_or_else(|| format!("expected text in quotes, found {}", item.type_name()))
}

/// The options that belong in the file, as text.
fn storable(settings: &Settings) -> Vec<(String, String)> {
    let mut shared = settings.clone();
    shared.take_literals();
    let Ok(serde_json::Value::Object(fields)) = serde_json::to_value(shared) else { return Vec::new() };
    fields.into_iter().filter_map(|(key, value)| Some((key, value.as_str()?.to_owned()))).collect()
}

/// The file with the given naming options in it and its comments kept, or `None` if it says the same already.
pub fn store(text: &str, given: &Settings) -> Option<String> {
    let stored = storable(&from_file(text, &mut Vec::new()));
    let changes: Vec<_> = storable(given).into_iter().filter(|pair| !stored.contains(pair)).collect();
    if changes.is_empty() {
        return None;
    }
    let mut document: DocumentMut = text.trim_start_matches('\u{feff}').parse().ok()?;
    // In a file of comments alone they count as trailing, and would end up below the new keys.
    let heading = if document.is_empty() { std::mem::take(&mut document).to_string() } else { String::new() };
    for (key, text) in changes {
        let mut value = Value::from(text);
        if let Some(old) = document.get(&key).and_then(Item::as_value) {
            *value.decor_mut() = old.decor().clone();
        }
        document[&key] = Item::Value(value);
    }
    let separator = if heading.is_empty() || heading.ends_with('\n') { "" } else { "\n" };
    Some(format!("{heading}{separator}{document}"))
}
