//! The variables of a unit, as systemd would set them.

use super::{syntax, syntax::Assignment, unit::Unit};
use crate::{
    model::{
        Fault, FaultKind, NAME_VARIABLE, NODE_IP_VARIABLE, PROVIDER_ID_VARIABLE, paths, quoted,
    },
    root::Root,
};
use std::collections::BTreeMap;

pub const OUR_VARIABLES: [&str; 3] = [NAME_VARIABLE, PROVIDER_ID_VARIABLE, NODE_IP_VARIABLE];

/// A file with more ignored lines than this is no environment file, and listing them would help
/// nobody.
const IGNORED_LIMIT: usize = 10;

pub type Values = BTreeMap<String, String>;

#[derive(Default)]
pub struct Environment {
    /// Without what we write.
    pub values: Values,
    /// The same without what is worked out at each boot: the hostname, and the files in `/run`.
    pub written_values: Values,
    /// Whether the unit reads `kubelet.env`, and whether it reads that or `node.env`.
    pub gets_flags: bool,
    pub gets_name: bool,
    /// The variables that a file sets after ours, and that file.
    pub set_later: BTreeMap<String, String>,
    /// The file that sets each variable.
    pub set_in: BTreeMap<String, String>,
    /// Whether the unit names an environment file that ours comes after, and so overrules.
    pub has_earlier_file: bool,
    pub faults: Vec<Fault>,
}

impl Environment {
    pub fn read(root: &Root, unit: &Unit, hostname: &str) -> Self {
        let assigned = |hostname| {
            let words =
                unit.environment.iter().map(|word| unit.expand_specifiers(&word.value, hostname));
            words
                .filter_map(|word| {
                    word.split_once('=').map(|(key, value)| (key.into(), value.into()))
                })
                .collect()
        };
        let places = unit
            .environment
            .iter()
            .filter_map(|word| Some((word.value.split_once('=')?.0.into(), word.file.clone())));
        let mut environment = Self {
            values: assigned(Some(hostname)),
            written_values: assigned(None),
            set_in: places.collect(),
            ..Self::default()
        };

        for pattern in
            unit.environment_files.iter().map(|path| unit.expand_specifiers(path, Some(hostname)))
        {
            match pattern.as_str() {
                paths::KUBELET_ENV => {
                    environment.gets_flags = true;
                    environment.gets_name |= environment.get(NAME_VARIABLE).is_none();
                    environment.set_later.clear();
                }
                paths::NODE_ENV => {
                    environment.gets_name = true;
                    environment.set_later.remove(NAME_VARIABLE);
                }
                _ => {
                    environment.has_earlier_file |= !environment.gets_flags;
                    for path in matching(root, &pattern) {
                        environment.add_file(root, &path);
                    }
                }
            }
        }
        for word in &unit.unset_environment {
            environment.unset(word, &unit.name);
        }
        environment
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn add_file(&mut self, root: &Root, path: &str) {
        let file = root.plain_text(path);
        self.faults.extend(file.fault().cloned());
        let assignments = syntax::assignments(file.value().map_or("", String::as_str));
        let fault = |line, cause: &str| FaultKind::Damaged.at(format!("{path} line {line}"), cause);
        let is_binary = |text: &String| text.contains([char::REPLACEMENT_CHARACTER, '\0']);
        if let Some(bad) = assignments.iter().find(|it| is_binary(&it.key) || is_binary(&it.value))
        {
            return self
                .faults
                .push(fault(bad.line, "it is not UTF-8, so systemd ignores the whole file"));
        }

        let mut ignored = Vec::new();
        for Assignment { line, key, value, continues_comment } in assignments {
            if continues_comment {
                ignored.push((
                    line,
                    "the comment above ends in a backslash, so systemd before 254 ignores it"
                        .into(),
                ));
            } else if syntax::is_variable_name(&key) {
                self.set_later.insert(key.clone(), path.into());
                self.set_in.insert(key.clone(), path.into());
                if !path.starts_with("/run/") && !path.starts_with("/var/run/") {
                    self.written_values.insert(key.clone(), value.clone());
                }
                self.values.insert(key, value);
            } else {
                ignored.extend(why_ignored(&key).map(|cause| (line, cause)));
            }
        }
        self.faults
            .extend(ignored.iter().take(IGNORED_LIMIT).map(|(line, cause)| fault(*line, cause)));
        if ignored.len() > IGNORED_LIMIT {
            let cause = format!("systemd ignores {} more lines", ignored.len() - IGNORED_LIMIT);
            self.faults.push(FaultKind::Damaged.at(path, cause));
        }
    }

    /// `NAME` unsets the variable, and `NAME=VALUE` does so only if it has that value.
    fn unset(&mut self, word: &str, unit: &str) {
        let (name, only) =
            word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
        if only.is_none() {
            self.set_later.insert(name.into(), format!("UnsetEnvironment= in {unit}"));
        }
        if only.is_none() || only == self.get(name) {
            self.values.remove(name);
            self.written_values.remove(name);
        }
    }

    /// For a run inside the unit, whose own environment is systemd's last word on them.
    pub fn inherit(&mut self) {
        for (key, value) in std::env::vars_os() {
            let (Ok(key), Ok(value)) = (key.into_string(), value.into_string()) else { continue };
            // Our own variables could only be our last output, by way of node.env.
            if !OUR_VARIABLES.contains(&key.as_str()) && self.values.get(&key) != Some(&value) {
                // Systemd works out `%H` when it loads the unit, so the hostname may have changed
                // since.
                if self.written_values.get(&key) == self.values.get(&key) {
                    self.written_values.insert(key.clone(), value.clone());
                }
                self.values.insert(key, value);
            }
        }
    }
}

/// The environment files that the unit requires, and that are absent. Ours are written by
/// `pre-start`.
pub fn missing_files(root: &Root, unit: &Unit, hostname: &str) -> Vec<String> {
    let patterns =
        unit.required_files.iter().map(|path| unit.expand_specifiers(path, Some(hostname)));
    let is_theirs = |path: &String| {
        path.starts_with('/')
            && !path.contains('%')
            && ![paths::KUBELET_ENV, paths::NODE_ENV].contains(&path.as_str())
    };
    let is_absent = |pattern: &String| {
        matching(root, pattern).iter().all(|path| root.exists(path) == Ok(false))
    };
    patterns.filter(is_theirs).filter(is_absent).collect()
}

/// Systemd drops a line with a bad key and makes little noise. Only the usual slips are quoted,
/// since any other text before an `=` could be a piece of a secret.
fn why_ignored(key: &str) -> Option<String> {
    let is_name = syntax::is_variable_name;
    let is_flag = key.strip_prefix("--").is_some_and(|flag| is_name(&flag.replace('-', "_")));
    Some(match key.strip_prefix('\u{feff}') {
        Some(key) if key.starts_with(['#', ';']) => return None,
        Some(key) if is_name(key) => {
            format!("a byte-order mark makes systemd ignore the line that sets {}", quoted(key))
        }
        Some(_) => "a byte-order mark makes systemd ignore it".into(),
        None if is_flag || key.strip_prefix("export ").is_some_and(is_name) => {
            format!(
                "systemd ignores the line that starts {}, which is no variable name",
                quoted(key)
            )
        }
        None => "systemd ignores it, since it has no variable name before its =".into(),
    })
}

/// The files of a pattern, in order. A path that is not absolute has none.
fn matching(root: &Root, pattern: &str) -> Vec<String> {
    let Some(relative) = pattern.strip_prefix('/') else { return Vec::new() };
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    relative.split('/').fold(vec![String::new()], |folders, part| {
        let wildcard =
            if part.contains(['*', '?', '[']) { glob::Pattern::new(part).ok() } else { None };
        let inside = |folder: String| {
            let mut names = vec![part.to_owned()];
            if let Some(wildcard) = &wildcard {
                names = root.list(&format!("{folder}/")).unwrap_or_default();
                names.retain(|name| wildcard.matches_with(name, options));
            }
            names.into_iter().map(move |name| format!("{folder}/{name}"))
        };
        folders.into_iter().flat_map(inside).collect()
    })
}
