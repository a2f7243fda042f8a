//! `kubelet.service` and its drop-ins, merged as systemd merges them. Reading the files works under `--root`, inside a
//! starting unit, and without D-Bus.

use crate::{
    model::{
        fact::{Fact, Fault},
        kubelet::DropIn,
        name::first_label,
        paths,
    },
    root::Root,
    systemd,
};
use std::{collections::BTreeMap, path::Path};

/// The strongest first.
const FOLDERS: [&str; 5] = [
    "/etc/systemd/system",
    "/run/systemd/system",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
];
const OURS: &str = "90-kube-nodename.conf";

pub struct Setting {
    pub value: String,
    pub file: String,
}

/// The unit as it is with our drop-in, whether or not that is installed yet.
#[derive(Default)]
pub struct Unit {
    pub exec_start: Option<Setting>,
    pub environment: Vec<String>,
    pub environment_files: Vec<String>,
    pub drop_in: DropIn,
    /// A later drop-in that empties a list which ours added to.
    pub undone_by: Option<String>,
}

pub fn read(root: &Root, hostname: &str, faults: &mut Vec<Fault>) -> Unit {
    let mut drop_ins = BTreeMap::new();
    let mut main = None;
    for folder in FOLDERS {
        let path = format!("{folder}/kubelet.service");
        main = main.or_else(|| (root.exists(&path) == Ok(true)).then(|| path.clone()));
        for name in root.list(&format!("{path}.d")).map_err(|fault| faults.push(fault)).unwrap_or_default() {
            if name.ends_with(".conf") {
                drop_ins.entry(name).or_insert_with_key(|name| format!("{path}.d/{name}"));
            }
        }
    }
    let mut unit =
        Unit { drop_in: drop_ins.get(OURS).map_or(DropIn::Missing, |path| inspect(root, path)), ..Unit::default() };
    drop_ins.entry(OURS.into()).or_insert_with(|| paths::DROP_IN.into());

    let mut after_ours = false;
    for path in main.iter().chain(drop_ins.values()) {
        let is_ours = path.ends_with(&format!("/{OURS}"));
        let text = match content(root, path) {
            _ if is_ours && !matches!(unit.drop_in, DropIn::Installed(_)) => {
                format!("[Service]\nEnvironmentFile=-{}", paths::KUBELET_ENV)
            }
            Fact::Present { value, .. } => value,
            other => {
                faults.extend(other.fault().cloned());
                continue;
            }
        };
        for (key, value) in service_settings(&text) {
            unit.apply(&key, Setting { value: expand_specifiers(&value, hostname), file: path.clone() }, after_ours);
        }
        after_ours |= is_ours;
    }
    unit
}

impl Unit {
    fn apply(&mut self, key: &str, setting: Setting, after_ours: bool) {
        let resets = setting.value.is_empty();
        if after_ours && resets && matches!(key, "EnvironmentFile" | "ExecStartPre") {
            self.undone_by = Some(setting.file.clone());
        }
        match key {
            "ExecStart" => self.exec_start = (!resets).then_some(setting),
            "Environment" if resets => self.environment.clear(),
            "Environment" => self.environment.extend(systemd::split(&setting.value)),
            "EnvironmentFile" if resets => self.environment_files.clear(),
            "EnvironmentFile" => self.environment_files.push(setting.value),
            _ => {}
        }
    }
}

/// A link to `/dev/null` masks a file, and reads as empty.
fn content(root: &Root, path: &str) -> Fact<String> {
    let is_masked =
        || root.locate_entry(path).and_then(std::fs::read_link).is_ok_and(|it| it == Path::new("/dev/null"));
    match root.text(path) {
        fact @ Fact::Present { .. } => fact,
        _ if is_masked() => Fact::present(path, String::new()),
        fact => fact,
    }
}

/// Any drop-in that does the job is left alone, so the operator may edit it.
fn inspect(root: &Root, path: &str) -> DropIn {
    let broken = |cause: &str| DropIn::Broken(path.into(), cause.into());
    let settings = match content(root, path) {
        Fact::Present { value, .. } if value.is_empty() => return DropIn::Masked,
        Fact::Present { value, .. } => service_settings(&value),
        other => return broken(other.fault().map_or("it is a dangling link", |fault| &fault.cause)),
    };
    let has = |wanted: &str, text: &str| settings.iter().find(|(key, value)| key == wanted && value.contains(text));
    let (Some((_, command)), Some(_), Some(_)) = (
        has("ExecStartPre", " pre-start"),
        has("ExecStartPre", paths::KUBELET_ENV),
        has("EnvironmentFile", paths::KUBELET_ENV),
    ) else {
        return broken("it lacks a line that we need");
    };
    let words = systemd::split(command);
    let program = words.first().map_or("", |word| word.trim_start_matches(['-', '+', '!', ':']));
    // An image may get its binary after its drop-in.
    if root.is_live() && program.starts_with('/') && root.exists(program) == Ok(false) {
        return broken(&format!("it runs {program}, which does not exist"));
    }
    DropIn::Installed(path.into())
}

/// The assignments of the `[Service]` section, in order.
pub fn service_settings(text: &str) -> Vec<(String, String)> {
    let mut settings = Vec::new();
    let (mut in_service, mut line) = (false, String::new());
    let pieces =
        text.trim_start_matches('\u{feff}').lines().filter(|piece| !piece.trim_start().starts_with(['#', ';']));
    for piece in pieces.chain([""]) {
        line.push_str(piece);
        if piece.chars().rev().take_while(|c| *c == '\\').count() % 2 == 1 {
            line.pop();
            line.push(' ');
            continue;
        }
        match std::mem::take(&mut line).trim() {
            section if section.starts_with('[') => in_service = section == "[Service]",
            assignment if in_service => {
                settings
                    .extend(assignment.split_once('=').map(|(key, value)| (key.trim().into(), value.trim().into())));
            }
            _ => {}
        }
    }
    settings
}

/// Expands the specifiers that name the host. Others stay, and make a name that holds them invalid.
fn expand_specifiers(value: &str, hostname: &str) -> String {
    let pieces = value.split("%%").map(|piece| piece.replace("%H", hostname).replace("%l", first_label(hostname)));
    crate::model::join(pieces, "%")
}
