//! The operator's settings for k3s or RKE2, merged as those programs merge them. Our own file is left out.
//!
//! The main file comes first, then `*.yaml` and `*.yml` in its `.d` folder by name. A later key replaces an earlier one,
//! and `KEY+` appends. The result goes in front of the command line, so a flag beats a file, which beats a variable, and
//! lists add up.

use crate::{
    host::systemd::{
        command,
        environment::{Environment, Values},
    },
    model::{
        fact::{Fact, Fault, FaultKind},
        kubelet::go_bool,
    },
    root::Root,
    yaml,
};
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::Value;
use std::{collections::BTreeMap, fmt};

/// It must sort after the operator's files.
const OUR_FILE: &str = "zzzz-kube-nodename.yaml";

#[derive(Clone)]
pub struct Found {
    pub value: String,
    /// The key and where it is set.
    pub setting: String,
}

pub struct Settings {
    files: BTreeMap<String, Vec<Found>>,
    arguments: Vec<String>,
    variables: Values,
    /// `K3S` or `RKE2`.
    prefix: String,
    pub our_path: String,
    /// A file after ours that replaces a list which ours adds to.
    pub erased_by: Option<String>,
    pub faults: Vec<Fault>,
}

impl Settings {
    pub fn read(root: &Root, program: &str, arguments: Vec<String>, environment: &Environment) -> Self {
        let prefix = program.to_ascii_uppercase();
        let main = (environment.get(&format!("{prefix}_CONFIG_FILE")).map(str::to_owned))
            .or_else(|| command::values_of(&arguments, &["config", "c"]).into_iter().next())
            .unwrap_or(format!("/etc/rancher/{program}/config.yaml"));
        let mut settings = Self {
            files: BTreeMap::new(),
            arguments,
            variables: environment.values.clone(),
            prefix,
            our_path: format!("{main}.d/{OUR_FILE}"),
            erased_by: None,
            faults: Vec::new(),
        };
        settings.merge(root.text(&main), false);
        for name in root.list(&format!("{main}.d")).map_err(|fault| settings.faults.push(fault)).unwrap_or_default() {
            let (path, lower) = (format!("{main}.d/{name}"), name.to_ascii_lowercase());
            let is_folder = || root.locate(&path).is_ok_and(|real| real.is_dir());
            if name == OUR_FILE || !(lower.ends_with(".yaml") || lower.ends_with(".yml")) || is_folder() {
                continue;
            }
            match root.text(&path) {
                Fact::Absent { .. } => {
                    let cause = format!("it is a dangling link, which makes {program} ignore all of its configuration");
                    settings.faults.push(FaultKind::Damaged.at(&path, cause));
                }
                file => settings.merge(file, name.as_str() > OUR_FILE),
            }
        }
        settings
    }

    fn merge(&mut self, file: Fact<String>, is_after_ours: bool) {
        let file = file.parse(|text| yaml::first_document::<Entries>(&text).map(Some));
        self.faults.extend(file.fault().cloned());
        let Fact::Present { value: Entries(entries), origin } = file else { return };
        for (key, value) in entries {
            let list = self.files.entry(key.trim_end_matches('+').into()).or_default();
            if !key.ends_with('+') {
                list.clear();
                if is_after_ours && key == "kubelet-arg" {
                    self.erased_by = Some(origin.clone());
                }
            }
            let items = if let Value::Array(items) = value { items } else { vec![value] };
            let texts = items.into_iter().filter(|item| !item.is_null());
            let texts = texts.map(|item| item.as_str().map_or_else(|| item.to_string(), str::to_owned));
            list.extend(texts.map(|value| Found { value, setting: format!("{key} in {origin}") }));
        }
    }

    /// Every value of a flag, under any of its names. An empty one counts as unset.
    pub fn all(&self, names: &[&str]) -> Vec<Found> {
        let mut found: Vec<_> = names.iter().filter_map(|name| self.files.get(*name)).flatten().cloned().collect();
        let setting = format!("--{} in the unit's ExecStart", names[0]);
        let given = command::values_of(&self.arguments, names).into_iter();
        found.extend(given.map(|value| Found { value, setting: setting.clone() }));
        found.retain(|it| !it.value.trim().is_empty());
        found
    }

    /// The value that wins. `variable` is the flag's variable without its prefix, if it has one.
    pub fn last(&self, names: &[&str], variable: Option<&str>) -> Option<Found> {
        self.all(names).pop().or_else(|| self.variable(variable?))
    }

    /// Where a boolean flag is turned on, if it is.
    pub fn switch(&self, name: &str, variable: Option<&str>) -> Option<String> {
        let given = self.arguments.iter().rev().find_map(|word| {
            let rest = word.strip_prefix('-')?.trim_start_matches('-').strip_prefix(name)?;
            let value = if rest.is_empty() { "true" } else { rest.strip_prefix('=')? };
            Some(Found { value: value.into(), setting: format!("--{name} in the unit's ExecStart") })
        });
        let found = given.or_else(|| self.files.get(name)?.last().cloned()).or_else(|| self.variable(variable?))?;
        (go_bool(&found.value) == Some(true)).then_some(found.setting)
    }

    fn variable(&self, name: &str) -> Option<Found> {
        let name = format!("{}_{name}", self.prefix);
        let value = self.variables.get(&name).filter(|value| !value.is_empty())?.clone();
        Some(Found { value, setting: format!("{name} in the unit's environment") })
    }
}

/// A file's keys in their order, which matters where it has both `KEY` and `KEY+`.
#[derive(Default)]
struct Entries(Vec<(String, Value)>);

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Entries {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}
