//! The files that a choice changes, in an order that is safe to interrupt. No I/O.

use super::units;
use crate::{
    config,
    model::{
        decision::Choice,
        facts::Facts,
        kubelet::{Delivery, DropIn, Flags},
        options::Settings,
        paths,
        values::Cloud,
    },
    systemd,
};

#[derive(Debug, PartialEq)]
pub struct Change {
    pub path: String,
    /// `None` removes the file.
    pub content: Option<String>,
}

impl Change {
    pub fn write(path: &str, content: String) -> Self {
        Self { path: path.into(), content: Some(content) }
    }

    pub fn remove(path: &str) -> Self {
        Self { path: path.into(), content: None }
    }
}

/// Everything that `apply` writes. `binary` is needed only if the drop-in is.
pub fn apply<E>(
    facts: &Facts,
    given: &Settings,
    choice: &Choice,
    binary: impl FnOnce() -> Result<String, E>,
) -> Result<Vec<Change>, E> {
    let mut given = given.clone();
    if choice.record.as_ref().is_some_and(|record| record.cloud != Cloud::OpenStack) {
        (given.openstack_endpoint, given.config_drive) = (None, None);
    }
    // The options go first: a name must not be saved under options that the next start does not have.
    let config = config::store(facts.saved.config.value().map_or("", String::as_str), &given);
    let mut changes = Vec::from_iter(config.map(|text| Change::write(paths::CONFIG, text)));
    changes.extend(saved_files(facts, choice));
    changes.extend(node_env(facts, choice));
    if matches!(facts.kubelet.drop_in, DropIn::Missing | DropIn::Broken(..)) {
        changes.push(Change::write(paths::DROP_IN, units::drop_in(&binary()?)));
    }
    Ok(changes)
}

/// The old name goes before the record changes, and the new one comes after. Whenever both files exist, they belong
/// together.
pub fn saved_files(facts: &Facts, choice: &Choice) -> Vec<Change> {
    let (Some(record), saved) = (&choice.record, &facts.saved) else { return Vec::new() };
    let mut changes = Vec::new();
    if saved.record.value() != Some(record)
        && let Ok(json) = serde_json::to_string_pretty(record)
    {
        if !saved.name.is_absent() && !saved.name.value().is_some_and(|old| choice.name.is(old)) {
            changes.push(Change::remove(paths::NAME));
        }
        changes.push(Change::write(paths::RECORD, json + "\n"));
    }
    let line = format!("{}\n", choice.name);
    if saved.name.value() != Some(&line) {
        changes.push(Change::write(paths::NAME, line));
    }
    changes
}

fn variables(choice: &Choice) -> String {
    let (name, id, ip) = (&choice.name, choice.provider_id_text(), choice.node_ip_text());
    format!("KUBELET_NODE_NAME={name}\nKUBELET_PROVIDER_ID={id}\nKUBELET_NODE_IP={ip}\n")
}

pub fn node_env(facts: &Facts, choice: &Choice) -> Option<Change> {
    let text = variables(choice);
    (facts.saved.node_env.value() != Some(&text)).then(|| Change::write(paths::NODE_ENV, text))
}

pub fn kubelet_env(facts: &Facts, choice: &Choice) -> Change {
    let theirs = &facts.kubelet.extra_args;
    let mut flags = choice.flags();
    if Flags::parse(&systemd::split(theirs)).hostname_override.is_some_and(|name| name == choice.name.as_str()) {
        flags.remove(0);
    }
    // As one word, our flags would all end up in the name.
    let value =
        if facts.kubelet.delivery == Delivery::Unsplit { theirs.clone() } else { systemd::append(theirs, &flags) };
    Change::write(
        paths::KUBELET_ENV,
        format!("{}KUBELET_EXTRA_ARGS={}\n", variables(choice), systemd::quote_value(&value)),
    )
}

/// The files that end up written, for a report.
pub fn written(changes: &[Change]) -> Vec<&str> {
    changes.iter().filter(|change| change.content.is_some()).map(|change| change.path.as_str()).collect()
}
