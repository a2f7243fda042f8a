//! A service and its drop-ins, merged as systemd merges them.

use super::{manager, syntax};
use crate::{
    model::{
        DropIn, Fact, Fault, KUBELET_UNIT, StaleDropIn, paths,
        paths::{DROP_IN_NAME, OLD_DROP_IN_NAME},
    },
    root::Root,
};
use std::{
    cell::OnceCell,
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

pub const ADMIN_FOLDER: &str = "/etc/systemd/system";

/// Systemd's search path, the strongest first.
const FOLDERS: [&str; 13] = [
    "/etc/systemd/system.control",
    "/run/systemd/system.control",
    "/run/systemd/transient",
    "/run/systemd/generator.early",
    ADMIN_FOLDER,
    "/etc/systemd/system.attached",
    "/run/systemd/system",
    "/run/systemd/system.attached",
    "/run/systemd/generator",
    "/usr/local/lib/systemd/system",
    "/usr/lib/systemd/system",
    "/lib/systemd/system",
    "/run/systemd/generator.late",
];

const OUR_NAMES: [&str; 2] = [DROP_IN_NAME, OLD_DROP_IN_NAME];

/// Programs that units often run first, and that write no environment file.
const WRITE_NO_FILE: [&str; 12] = [
    "chcon",
    "chmod",
    "chown",
    "ip6tables",
    "iptables",
    "mkdir",
    "modprobe",
    "restorecon",
    "sleep",
    "swapoff",
    "sysctl",
    "true",
];

#[derive(Clone)]
pub struct Directive {
    pub value: String,
    pub file: String,
}

/// The unit as it is with our drop-in, whether or not that is installed yet. Specifiers are not
/// expanded.
#[derive(Clone, Default)]
pub struct Unit {
    pub name: String,
    pub exec_start: Option<Directive>,
    pub exec_start_pre: Vec<String>,
    pub environment: Vec<Directive>,
    pub unset_environment: Vec<String>,
    pub environment_files: Vec<String>,
    /// Those of them without which systemd starts nothing.
    pub required_files: Vec<String>,
    pub working_directory: String,
    pub drop_in: DropIn,
    pub stale_drop_in: Option<StaleDropIn>,
    /// A later drop-in that empties a list which ours added to.
    pub undone_by: Option<String>,
    /// A later drop-in with a command that runs after ours, and may write an environment file.
    pub later_command: Option<String>,
    pub faults: Vec<Fault>,
}

/// The folders of the search path that this machine has.
pub struct Units<'a> {
    root: &'a Root,
    folders: Vec<&'static str>,
    wants: OnceCell<Vec<String>>,
    /// Whether a unit is read as systemd is running it, and not as `apply` would leave it.
    pub as_it_runs: bool,
}

impl<'a> Units<'a> {
    pub fn new(root: &'a Root) -> Self {
        Self {
            root,
            as_it_runs: false,
            wants: OnceCell::new(),
            folders: FOLDERS
                .into_iter()
                .filter(|folder| root.exists(folder) != Ok(false))
                .collect(),
        }
    }

    /// The unit's own file.
    pub fn find(&self, name: &str) -> Option<String> {
        self.folders
            .iter()
            .map(|folder| format!("{folder}/{name}"))
            .find(|path| self.root.has(path))
    }

    /// The unit that this name stands for, which is another if it is an alias.
    pub fn real_name(&self, name: &str) -> String {
        let link = self
            .folders
            .iter()
            .map(|folder| format!("{folder}/{name}"))
            .find(|it| self.root.has_entry(it));
        let target =
            link.and_then(|link| self.root.locate_entry(link).and_then(std::fs::read_link).ok());
        let real = target.and_then(|target| Some(target.file_name()?.to_str()?.to_owned()));
        real.filter(|real| real.ends_with(".service") && self.find(real).is_some())
            .unwrap_or(name.into())
    }

    /// The plain services, other than aliases and templates.
    pub fn services(&self) -> BTreeSet<String> {
        let is_service = |name: &String| name.ends_with(".service") && !name.contains('@');
        let in_folder = |folder: &&str| {
            self.root.list(folder).unwrap_or_default().into_iter().filter(is_service)
        };
        let is_its_own_file = |name: &String| {
            let real = self
                .find(name)
                .and_then(|path| self.root.locate(path).and_then(std::fs::canonicalize).ok());
            real.is_some_and(|real| real.ends_with(name))
        };
        self.folders.iter().flat_map(in_folder).filter(is_its_own_file).collect()
    }

    /// The links that start this unit at boot.
    pub fn links_to(&self, name: &str) -> Vec<String> {
        let targets = self.wants.get_or_init(|| {
            let names = self.root.list(ADMIN_FOLDER).unwrap_or_default().into_iter();
            names.filter(|it| it.ends_with(".wants")).collect()
        });
        targets
            .iter()
            .map(|target| format!("{ADMIN_FOLDER}/{target}/{name}"))
            .filter(|link| self.root.has_entry(link))
            .collect()
    }

    /// Every copy of our drop-in, for any unit. A mask is the operator's, and is left out.
    pub fn our_drop_ins(&self) -> Vec<String> {
        let in_folder = |folder: &&'static str| {
            let names = self.root.list(folder).unwrap_or_default().into_iter();
            let folder = *folder;
            names
                .filter(|name| name.ends_with(".service.d"))
                .flat_map(move |name| OUR_NAMES.map(|file| format!("{folder}/{name}/{file}")))
        };
        let is_ours = |path: &String| {
            self.root.has_entry(path) && self.inspect(path, false) != DropIn::Masked
        };
        self.folders.iter().flat_map(in_folder).filter(is_ours).collect()
    }

    pub fn read(&self, name: &str) -> Unit {
        self.merge(name, false)
    }

    /// For a unit that runs kubelet itself, to which our drop-in adds an environment file.
    pub fn read_kubelets(&self, name: &str) -> Unit {
        self.merge(name, true)
    }

    fn merge(&self, name: &str, has_variable: bool) -> Unit {
        let mut unit = Unit { name: name.into(), ..Unit::default() };
        let mut drop_ins = self.drop_ins(name, &mut unit.faults);
        let ours = self.find_ours(&mut unit, &mut drop_ins, has_variable);

        let mut is_after_ours = false;
        for path in self.find(name).iter().chain(drop_ins.values()) {
            if *path == ours && !matches!(unit.drop_in, DropIn::Installed(_)) {
                unit.environment_files.extend(has_variable.then(|| paths::KUBELET_ENV.into()));
            } else {
                let file = self.content(path);
                unit.faults.extend(file.fault().cloned());
                for (key, value) in
                    syntax::service_settings(file.value().map_or("", String::as_str))
                {
                    let empties_ours =
                        key == "ExecStartPre" || (has_variable && key == "EnvironmentFile");
                    if is_after_ours && value.is_empty() && empties_ours {
                        unit.undone_by = Some(path.clone());
                    }
                    if is_after_ours && key == "ExecStartPre" && may_write_a_file(&value) {
                        unit.later_command = Some(path.clone());
                    }
                    unit.apply(&key, Directive { value, file: path.clone() });
                }
            }
            is_after_ours |= *path == ours;
        }
        unit
    }

    /// Fills in the state of our drop-in, and returns the path that it has or is going to have.
    fn find_ours(
        &self,
        unit: &mut Unit,
        drop_ins: &mut BTreeMap<String, String>,
        has_variable: bool,
    ) -> String {
        let [new, old] = OUR_NAMES.map(|file| {
            drop_ins.get(file).map(|path| (path.clone(), self.inspect(path, has_variable)))
        });
        let stale =
            |found: &Option<(String, DropIn)>| self.as_stale(&unit.name, &found.as_ref()?.0);
        let in_home =
            |it: &StaleDropIn| ["/root/", "/home/"].iter().any(|home| it.binary.starts_with(home));
        let stale_old = stale(&old).filter(|it| it.path.starts_with(ADMIN_FOLDER));
        let is_replaced = stale_old.is_some() && !self.as_it_runs;
        unit.stale_drop_in = stale_old.or_else(|| stale(&new).filter(in_home));
        // What comes after the old name does not come after the new one.
        let mut later = drop_ins
            .iter()
            .filter(|(file, _)| (OLD_DROP_IN_NAME..DROP_IN_NAME).contains(&file.as_str()))
            .skip(1);
        let may_undo = |path: &String| {
            self.content(path).value().is_some_and(|text| {
                text.contains("ExecStartPre") || text.contains("EnvironmentFile")
            })
        };
        let undone = later.find(|(_, path)| is_replaced && may_undo(path));
        let (file, state) = match (new, old, undone) {
            (_, Some((_, DropIn::Masked)), _) => (OLD_DROP_IN_NAME, DropIn::Masked),
            (Some((_, state)), ..) => (DROP_IN_NAME, state),
            (_, Some((path, DropIn::Installed(_))), Some((_, later))) => (
                DROP_IN_NAME,
                DropIn::Broken(
                    path,
                    format!("it has an earlier release's name, and {later} comes after it"),
                ),
            ),
            (_, Some((_, state @ DropIn::Installed(_))), _) => (OLD_DROP_IN_NAME, state),
            (_, old, _) => (DROP_IN_NAME, old.map_or(DropIn::Missing, |(_, state)| state)),
        };
        unit.drop_in = state;
        if is_replaced && file == DROP_IN_NAME {
            drop_ins.remove(OLD_DROP_IN_NAME);
        }
        drop_ins.entry(file.into()).or_insert_with(|| paths::drop_in(&unit.name)).clone()
    }

    /// `None` if the operator has edited it, or masked it.
    fn as_stale(&self, unit: &str, path: &str) -> Option<StaleDropIn> {
        let settings = syntax::service_settings(self.content(path).value()?);
        let is_ours = |value: &String| {
            value.ends_with(paths::KUBELET_ENV)
                || value.ends_with(" pre-start")
                || value.contains("\"$$0\" pre-start;")
        };
        let binary =
            binary_in(&settings).filter(|_| settings.iter().all(|(_, value)| is_ours(value)))?;
        Some(StaleDropIn { unit: unit.into(), path: path.into(), binary })
    }

    /// By file name. Of two with one name, the unit's own beats one for `prefix-.service` or for
    /// every service.
    fn drop_ins(&self, name: &str, faults: &mut Vec<Fault>) -> BTreeMap<String, String> {
        let alias = (name != KUBELET_UNIT && self.real_name(KUBELET_UNIT) == name)
            .then(|| KUBELET_UNIT.into());
        let prefixes = name.rmatch_indices('-').map(|(at, _)| format!("{}.service", &name[..=at]));
        let names: Vec<_> = [name.to_owned()].into_iter().chain(alias).chain(prefixes).collect();
        let own = self
            .folders
            .iter()
            .flat_map(|folder| names.iter().map(move |name| format!("{folder}/{name}.d")));
        let mut drop_ins = BTreeMap::new();
        for folder in own.chain(self.folders.iter().map(|folder| format!("{folder}/service.d"))) {
            match self.root.list(&folder) {
                Ok(files) => {
                    for file in files
                        .into_iter()
                        .filter(|file| file.ends_with(".conf") && !file.starts_with('.'))
                    {
                        drop_ins.entry(file).or_insert_with_key(|file| format!("{folder}/{file}"));
                    }
                }
                Err(fault) => faults.push(fault),
            }
        }
        drop_ins
    }

    /// A link to `/dev/null` masks a file, and reads as empty.
    fn content(&self, path: &str) -> Fact<String> {
        let is_masked = || {
            self.root
                .locate_entry(path)
                .and_then(std::fs::read_link)
                .is_ok_and(|it| it == Path::new("/dev/null"))
        };
        match self.root.plain_text(path) {
            fact @ Fact::Present { .. } => fact,
            _ if is_masked() => Fact::present(path, String::new()),
            fact => fact,
        }
    }

    /// Any drop-in that does the job is left alone, so the operator may edit it.
    fn inspect(&self, path: &str, has_variable: bool) -> DropIn {
        let broken = |cause: &str| DropIn::Broken(path.into(), cause.into());
        let settings = match self.content(path) {
            Fact::Present { value, .. } if value.is_empty() => return DropIn::Masked,
            Fact::Present { value, .. } => syntax::service_settings(&value),
            other => {
                return broken(other.fault().map_or("it is a dangling link", |fault| &fault.cause));
            }
        };
        let line = |wanted: &str, text: &str| {
            settings.iter().find(|(key, value)| key == wanted && value.contains(text))
        };
        let passes_variable = ["ExecStartPre", "EnvironmentFile"]
            .iter()
            .all(|it| line(it, paths::KUBELET_ENV).is_some());
        let Some(program) = binary_in(&settings).filter(|_| passes_variable || !has_variable)
        else {
            return broken("it lacks a line that we need");
        };
        // An image may get its binary after its drop-in.
        if manager::is_booted(self.root)
            && program.starts_with('/')
            && self.root.exists(&program) == Ok(false)
        {
            return broken(&format!("it runs {program}, which does not exist"));
        }
        DropIn::Installed(path.into())
    }
}

/// The program that these settings run as `pre-start`, directly or as the `$0` of a shell.
fn binary_in(settings: &[(String, String)]) -> Option<String> {
    let (_, command) = settings
        .iter()
        .find(|(key, value)| key == "ExecStartPre" && value.contains(" pre-start"))?;
    let words = syntax::split_setting(&command.replace("%%", "%"));
    if command.contains("$$0") {
        words.last().cloned()
    } else {
        Some(syntax::program(&words).into())
    }
}

pub fn may_write_a_file(command: &str) -> bool {
    let words = syntax::split_setting(command);
    !command.is_empty()
        && !WRITE_NO_FILE.iter().any(|name| Path::new(syntax::program(&words)).ends_with(name))
}

impl Unit {
    fn apply(&mut self, key: &str, setting: Directive) {
        let resets = setting.value.is_empty();
        let (list, items) = match key {
            "ExecStart" => return self.exec_start = (!resets).then_some(setting),
            "WorkingDirectory" => {
                return self.working_directory = setting.value.trim_start_matches('-').into();
            }
            "ExecStartPre" => (&mut self.exec_start_pre, vec![setting.value]),
            "Environment" if resets => return self.environment.clear(),
            "Environment" => {
                let in_file = |value| Directive { value, file: setting.file.clone() };
                return self
                    .environment
                    .extend(syntax::split_setting(&setting.value).into_iter().map(in_file));
            }
            "UnsetEnvironment" => {
                (&mut self.unset_environment, syntax::split_setting(&setting.value))
            }
            "EnvironmentFile" => {
                if resets {
                    self.required_files.clear();
                } else if !setting.value.starts_with('-') {
                    self.required_files.push(setting.value.clone());
                }
                (&mut self.environment_files, vec![setting.value.trim_start_matches('-').into()])
            }
            _ => return,
        };
        if resets { list.clear() } else { list.extend(items) }
    }

    pub fn exec_start_has(&self, text: &str) -> bool {
        self.exec_start.as_ref().is_some_and(|setting| setting.value.contains(text))
    }

    /// Whether `ExecStart` starts a program of this name.
    pub fn starts(&self, name: &str) -> bool {
        self.program().value().is_some_and(|program| Path::new(program).ends_with(name))
    }

    /// Directly, or by way of a shell or a wrapper that is given kubelet's flags.
    pub fn runs_kubelet(&self) -> bool {
        let words =
            || self.exec_start.iter().flat_map(|line| line.value.split([' ', '\t', '\'', '"']));
        let names_kubelet =
            words().any(|word| Path::new(word).ends_with("kubelet") && !word.starts_with('-'));
        let has_flags = words()
            .any(|word| word.starts_with("--bootstrap-kubeconfig") || word.contains("KUBELET_"));
        let is_executed = words().zip(words().skip(1)).any(|(first, second)| {
            (first == "exec" || first.ends_with("hyperkube"))
                && Path::new(second).ends_with("kubelet")
        });
        self.starts("kubelet")
            || self.starts("kubelet-wrapper")
            || is_executed
            || (names_kubelet && has_flags)
    }

    /// The program of `ExecStart`, and the file that sets it.
    pub fn program(&self) -> Fact<String> {
        let Some(Directive { value, file }) = &self.exec_start else {
            return Fact::absent(&self.name);
        };
        Fact::present(file, syntax::program(&syntax::split_setting(value)).into())
    }

    /// Expands the specifiers whose value we know. Those of the hostname stay if none is given.
    pub fn expand_specifiers(&self, text: &str, hostname: Option<&str>) -> String {
        let mut result = String::new();
        let mut chars = text.chars();
        while let Some(c) = chars.next() {
            let Some(letter) = (c == '%').then(|| chars.next()).flatten() else {
                result.push(c);
                continue;
            };
            let value = match letter {
                '%' => Some("%"),
                'H' => hostname,
                'l' => hostname.and_then(|name| name.split('.').next()),
                'n' => Some(self.name.as_str()),
                'N' | 'p' => self.name.strip_suffix(".service"),
                'C' => Some("/var/cache"),
                'E' => Some("/etc"),
                'L' => Some("/var/log"),
                'S' => Some("/var/lib"),
                'h' => Some("/root"),
                't' => Some("/run"),
                _ => None,
            };
            match value {
                Some(value) => result.push_str(value),
                None => result.extend(['%', letter]),
            }
        }
        result
    }
}
