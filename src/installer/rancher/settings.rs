//! The operator's settings for k3s or RKE2, merged as those programs merge them. Our own file is
//! left out.
//!
//! The main file comes first, then `*.yaml` and `*.yml` in its `.d` folder by name. A later key
//! replaces an earlier one, and `KEY+` appends. The result goes in front of the command line, so a
//! flag beats a file, which beats a variable, and lists add up.

use crate::{
    host::systemd::{
        command,
        environment::{Environment, Values},
    },
    model::{Fact, Fault, FaultKind, go_bool},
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
pub struct ConfigValue {
    pub value: String,
    /// The key and where it is set.
    pub setting: String,
    pub place: Place,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Variable,
    File,
    CommandLine,
}

pub struct Config {
    files: BTreeMap<String, Vec<ConfigValue>>,
    arguments: Vec<String>,
    variables: Values,
    /// `K3S` or `RKE2`.
    prefix: String,
    pub our_path: String,
    /// A file after ours that replaces a list which ours adds to.
    pub erased_by: Option<String>,
    pub faults: Vec<Fault>,
}

impl Config {
    pub fn read(
        root: &Root,
        program: &str,
        arguments: Vec<String>,
        environment: &Environment,
    ) -> Self {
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
        let names = match root.list(&format!("{main}.d")) {
            Ok(names) => names,
            Err(fault) => {
                settings.faults.push(fault);
                return settings;
            }
        };
        for name in names {
            let path = format!("{main}.d/{name}");
            let lower = name.to_ascii_lowercase();
            let is_folder = || root.locate(&path).is_ok_and(|real| real.is_dir());
            if name == OUR_FILE
                || !(lower.ends_with(".yaml") || lower.ends_with(".yml"))
                || is_folder()
            {
                continue;
            }
            match root.text(&path) {
                Fact::Absent { .. } => {
                    let cause = format!(
                        "it is a dangling link, which makes {program} ignore all of its configuration"
                    );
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
            let found = |item| ConfigValue {
                value: as_text(item),
                setting: format!("{key} in {origin}"),
                place: Place::File,
            };
            list.extend(items.into_iter().map(found));
        }
    }

    /// Each value of a flag, under any of its names, in the order of the command line that k3s
    /// builds.
    fn given(&self, names: &[&str]) -> Vec<ConfigValue> {
        let mut found: Vec<_> =
            names.iter().filter_map(|name| self.files.get(*name)).flatten().cloned().collect();
        found.extend(
            command::values_of(&self.arguments, names)
                .into_iter()
                .map(|value| on_command_line(names[0], value)),
        );
        found
    }

    /// The entries of a list, without empty ones.
    pub fn all(&self, names: &[&str]) -> Vec<ConfigValue> {
        self.given(names).into_iter().filter(|found| !found.value.trim().is_empty()).collect()
    }

    /// The value that wins, which may be empty. `variable` is the flag's variable without its
    /// prefix, if it has one.
    pub fn last(&self, names: &[&str], variable: Option<&str>) -> Option<ConfigValue> {
        self.given(names).pop().or_else(|| self.variable(variable?))
    }

    /// The same, for a flag that an empty value unsets.
    pub fn filled(&self, names: &[&str], variable: Option<&str>) -> Option<ConfigValue> {
        self.last(names, variable).filter(|found| !found.value.trim().is_empty())
    }

    /// Where a boolean flag is turned on, if it is.
    pub fn switch(&self, name: &str, variable: Option<&str>) -> Option<String> {
        let given = self.arguments.iter().rev().find_map(|word| {
            let rest = word.strip_prefix('-')?.trim_start_matches('-').strip_prefix(name)?;
            let value = if rest.is_empty() { "true" } else { rest.strip_prefix('=')? };
            Some(on_command_line(name, value.into()))
        });
        let found = given
            .or_else(|| self.files.get(name)?.last().cloned())
            .or_else(|| self.variable(variable?))?;
        (go_bool(&found.value) == Some(true)).then_some(found.setting)
    }

    fn variable(&self, name: &str) -> Option<ConfigValue> {
        let name = format!("{}_{name}", self.prefix);
        let value = self.variables.get(&name).filter(|value| !value.is_empty())?.clone();
        Some(ConfigValue {
            value,
            setting: format!("{name} in the unit's environment"),
            place: Place::Variable,
        })
    }
}

fn on_command_line(name: &str, value: String) -> ConfigValue {
    ConfigValue {
        value,
        setting: format!("--{name} in the unit's ExecStart"),
        place: Place::CommandLine,
    }
}

/// As Go prints it. YAML makes a number of `089`, and Go prints that as `89`.
fn as_text(item: Value) -> String {
    match item {
        Value::String(text) => text,
        Value::Null => String::new(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        // A key that is indented by mistake lands here, and may be the token.
        Value::Object(_) | Value::Array(_) => "map[...]".into(),
        other => other.to_string(),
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
