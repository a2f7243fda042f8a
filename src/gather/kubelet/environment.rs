//! The variables of kubelet's unit, as systemd would set them.

use super::unit::Unit;
use crate::{
    model::{
        fact::{Fact, Fault, FaultKind},
        paths, quoted,
    },
    root::Root,
    systemd::{self, Assignment},
};
use std::collections::BTreeMap;

pub const EXTRA_ARGS: &str = "KUBELET_EXTRA_ARGS";
pub const NODE_NAME: &str = "KUBELET_NODE_NAME";
const OUR_VARIABLES: [&str; 3] = [NODE_NAME, "KUBELET_PROVIDER_ID", "KUBELET_NODE_IP"];

/// What is assumed where no unit starts kubelet.
const KUBEADM_FILES: [&str; 3] =
    ["/var/lib/kubelet/kubeadm-flags.env", "/etc/default/kubelet", "/etc/sysconfig/kubelet"];

/// Where the unit's variables come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variables {
    Files,
    /// We run inside the unit, so our own environment is systemd's last word on them.
    Inherited,
}

pub type Values = BTreeMap<String, String>;

#[derive(Default)]
pub struct Environment {
    /// Without what we write.
    pub values: Values,
    /// The variables that our files would set last.
    pub ours: Vec<&'static str>,
    /// Those that a later file takes back, and that file.
    pub taken_by: BTreeMap<&'static str, String>,
}

impl Environment {
    pub fn read(root: &Root, unit: &Unit, variables: Variables, faults: &mut Vec<Fault>) -> Self {
        let assigned = unit.environment.iter().filter_map(|word| word.split_once('='));
        let values = assigned.map(|(key, value)| (key.into(), value.into())).collect();
        let mut environment = Self { values, ..Self::default() };

        let assumed = KUBEADM_FILES.iter().filter(|_| unit.exec_start.is_none()).copied();
        for pattern in assumed.chain(unit.environment_files.iter().map(|path| path.trim_start_matches('-'))) {
            match pattern {
                paths::KUBELET_ENV => environment.ours = vec![NODE_NAME, EXTRA_ARGS],
                paths::NODE_ENV => environment.ours.push(NODE_NAME),
                _ => matching(root, pattern).iter().for_each(|path| environment.add_file(root, path, faults)),
            }
        }
        if variables == Variables::Inherited {
            let inherited =
                std::env::vars_os().filter_map(|(key, value)| key.into_string().ok().zip(value.into_string().ok()));
            // Our own variables could only be our last output, by way of node.env.
            environment.values.extend(inherited.filter(|(key, _)| !OUR_VARIABLES.contains(&key.as_str())));
        }
        environment
    }

    /// The operator's own `KUBELET_EXTRA_ARGS`.
    pub fn extra_args(&self) -> &str {
        self.values.get(EXTRA_ARGS).map_or("", String::as_str)
    }

    fn add_file(&mut self, root: &Root, path: &str, faults: &mut Vec<Fault>) {
        let file = root.text(path);
        faults.extend(file.fault().cloned());
        let Fact::Present { value: text, .. } = file else { return };
        for Assignment { line, key, value } in systemd::assignments(&text) {
            if systemd::is_variable_name(&key) {
                self.taken_by.extend(self.ours.extract_if(.., |name| *name == key).map(|name| (name, path.into())));
                self.values.insert(key, value);
            } else {
                faults
                    .extend(why_ignored(&key).map(|cause| FaultKind::Damaged.at(format!("{path} line {line}"), cause)));
            }
        }
    }
}

/// Systemd drops a line with a bad key and makes little noise. Only the usual slips are quoted, since any other text
/// before an `=` could be a piece of a secret.
fn why_ignored(key: &str) -> Option<String> {
    let is_name = systemd::is_variable_name;
    let is_flag = key.strip_prefix("--").is_some_and(|flag| is_name(&flag.replace('-', "_")));
    Some(match key.strip_prefix('\u{feff}') {
        Some(key) if key.starts_with(['#', ';']) => return None,
        Some(key) if is_name(key) => {
            format!("a byte-order mark makes systemd ignore the line that sets {}", quoted(key))
        }
        Some(_) => "a byte-order mark makes systemd ignore it".into(),
        None if is_flag || key.strip_prefix("export ").is_some_and(is_name) => {
            format!("systemd ignores the line that starts {}, which is no variable name", quoted(key))
        }
        None => "systemd ignores it, since it has no variable name before its =".into(),
    })
}

/// The files of a pattern with a `*` in its last part.
fn matching(root: &Root, pattern: &str) -> Vec<String> {
    let glob = pattern.rsplit_once('/').and_then(|(folder, name)| Some((folder, name.split_once('*')?)));
    let Some((folder, (start, end))) = glob else { return vec![pattern.into()] };
    let fits =
        |name: &&String| name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)) && !name.starts_with('.');
    root.list(folder).unwrap_or_default().iter().filter(fits).map(|name| format!("{folder}/{name}")).collect()
}
