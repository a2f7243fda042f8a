//! Delivery through a variable of kubelet's unit: kubelet's flags without ours, and whether ours
//! would arrive.

use super::{
    definition::{Installer, Way},
    probe::Probe,
};
use crate::{
    host::{
        kubelet,
        systemd::{
            command,
            command::SAVED_NAME,
            environment,
            environment::{Environment, OUR_VARIABLES},
            syntax, unit,
            unit::Unit,
        },
    },
    model::{
        Delivery, Flags, InstallerName, KUBELET_UNIT, Kubelet, NAME_VARIABLE, NODE_IP_VARIABLE,
        PROVIDER_ID_VARIABLE, paths,
    },
};

/// Stands for our name while we trace it. No file can hold it.
const MARKER: &str = "\0";

/// An installer's usual unit, which is assumed where there is none yet.
pub struct Layout {
    pub exec_start: &'static str,
    pub environment_files: &'static [&'static str],
    /// These count only when kubelet's flags name no kubeconfig.
    pub kubeconfigs: &'static [&'static str],
}

pub fn read(probe: &Probe, installer: &Installer, layout: &Layout) -> Kubelet {
    let mut unit = probe.kubelet_unit().clone();
    let has_unit = unit.exec_start.is_some();
    if !has_unit {
        unit.environment_files
            .splice(..0, layout.environment_files.iter().map(|path| path.to_string()));
    }
    let exec_start = unit.exec_start.as_ref().map_or(layout.exec_start, |setting| &setting.value);
    let mut environment = probe.environment(&unit);
    let mut kubelet = from_command(probe, &unit, exec_start, &environment, layout.kubeconfigs);

    kubelet.own_variables = OUR_VARIABLES
        .into_iter()
        .filter(|name| environment.get(name).is_some())
        .map(String::from)
        .collect();
    kubelet.later_command = unit.later_command.clone().filter(|_| environment.has_earlier_file);
    kubelet.reads_our_name = exec_start.contains(paths::NAME)
        || (exec_start.contains(NAME_VARIABLE) && environment.get(NAME_VARIABLE).is_none());
    if let Way::Variable(variable) = installer.way {
        let line = unit.expand_specifiers(exec_start, Some(probe.hostname));
        environment.gets_flags &= kubelet.later_command.is_none();
        kubelet.whole_extra_args = environment.get(variable).unwrap_or_default().into();
        kubelet.delivery = trace(&unit, &line, &environment, variable);
        kubelet.late_override = late_override(&unit, exec_start, &environment, variable);
        if kubelet.delivery == Delivery::Works {
            kubelet.unused_variables = unused_variables(&line, &environment, variable);
        }
    }
    if let Some(setting) = installer.names_node_by {
        take_as_installers(&mut kubelet, setting);
    }
    kubelet
}

/// Kubelet as this command line of the unit starts it.
pub fn from_command(
    probe: &Probe,
    unit: &Unit,
    line: &str,
    environment: &Environment,
    kubeconfigs: &[&str],
) -> Kubelet {
    let flags_with = |hostname, values| {
        Flags::parse(&command::expand(&unit.expand_specifiers(line, hostname), values))
    };
    let mut flags = flags_with(Some(probe.hostname), &environment.values);
    let as_written = flags_with(None, &environment.written_values).hostname_override;
    let is_computed = flags
        .hostname_override
        .as_ref()
        .is_some_and(|name| as_written.as_ref() != Some(name) || name.contains(['$', '%']));
    for path in
        [&mut flags.kubeconfig, &mut flags.config, &mut flags.config_dir, &mut flags.cert_dir]
    {
        if let Some(relative) = path.as_mut().filter(|path| !path.starts_with('/')) {
            *relative = format!("{}/{relative}", unit.working_directory.trim_end_matches('/'));
        }
    }
    // Only the shell knows such a path, so it is as good as none.
    flags.kubeconfig.take_if(|path| path.contains('$'));

    let in_use = flags.kubeconfig.is_none().then(|| probe.running_kubeconfig()).flatten();
    let kubeconfigs = [in_use.as_deref().as_slice(), kubeconfigs].concat();
    let mut kubelet = kubelet::follow(probe.root, flags, &kubeconfigs);
    kubelet.faults.extend(unit.faults.iter().chain(&environment.faults).cloned());
    let place_of = |value: &Option<String>| place_of(value.as_ref()?, unit, line, environment);
    Kubelet {
        node_ip_set_in: place_of(&kubelet.flags.node_ip),
        provider_id_set_in: place_of(&kubelet.flags.provider_id)
            .or_else(|| kubelet.flags.config.clone()),
        missing_files: environment::missing_files(probe.root, unit, probe.hostname),
        override_is_computed: is_computed,
        exec_start: unit.program(),
        unit: Some(unit.name.clone()).filter(|name| name != KUBELET_UNIT),
        drop_in: unit.drop_in.clone(),
        stale_drop_ins: Vec::from_iter(unit.stale_drop_in.clone()),
        ..kubelet
    }
}

/// The last variable of the command line that holds this value, and its file. Else the file of the
/// line itself.
fn place_of(value: &str, unit: &Unit, line: &str, environment: &Environment) -> Option<String> {
    let holders = environment.values.iter().filter(|(_, text)| text.contains(value));
    let last = holders.filter_map(|(name, _)| Some((line.rfind(name.as_str())?, name))).max();
    match last {
        Some((_, name)) => Some(format!("{name} in {}", environment.set_in.get(name)?)),
        None => unit.exec_start.as_ref().filter(|_| line.contains(value)).map(|it| it.file.clone()),
    }
}

/// Marks kubelet's override as the installer's own choice, which the operator changes in `setting`.
pub fn take_as_installers(kubelet: &mut Kubelet, setting: &str) {
    if !kubelet.override_is_computed
        && let Some(value) = kubelet.flags.hostname_override.clone()
    {
        kubelet.installer_name =
            Some(InstallerName { value: Some(value), setting: setting.into() });
    }
}

/// An override after our flags whose value is worked out at each start: by systemd, by a shell, or
/// by whatever writes its variable.
fn late_override(
    unit: &Unit,
    exec_start: &str,
    environment: &Environment,
    variable: &str,
) -> Option<String> {
    let after_ours = exec_start.rsplit(variable).next()?;
    let (_, rest) = after_ours.rsplit_once("--hostname-override")?;
    let value = rest.trim_start_matches(['=', ' ', '"']).split([' ', '"', '\'']).next()?;
    let is_ours = [NAME_VARIABLE, paths::NAME, "print name"].iter().any(|it| rest.contains(it));
    let file = environment.set_in.get(value.trim_matches(['$', '{', '}']));
    let is_fixed = file.is_some_and(|file| {
        !file.starts_with("/run/")
            && !unit
                .exec_start_pre
                .iter()
                .any(|it| unit::may_write_a_file(it) && !it.contains(" pre-start"))
    });
    (value.contains(['$', '%']) && !is_ours && !is_fixed).then(|| value.into())
}

/// None if the unit passes on `variable`, which holds all of our flags.
fn unused_variables(exec_start: &str, environment: &Environment, variable: &str) -> Vec<String> {
    let is_used = |name: &str| {
        let mut values = environment.values.clone();
        values.insert(name.into(), MARKER.into());
        let is_units_own = OUR_VARIABLES.contains(&name) && environment.get(name).is_some();
        !is_units_own
            && !environment.set_later.contains_key(name)
            && command::expand(exec_start, &values).concat().contains(MARKER)
    };
    if environment.gets_flags && is_used(variable) {
        return Vec::new();
    }
    let names = [variable, PROVIDER_ID_VARIABLE, NODE_IP_VARIABLE].into_iter();
    names.filter(|name| *name == variable || !is_used(name)).map(String::from).collect()
}

/// Follows a marker from our variables to the command line.
fn trace(unit: &Unit, exec_start: &str, environment: &Environment, variable: &str) -> Delivery {
    if let Some(file) = &unit.undone_by {
        return Delivery::Overridden(file.clone());
    }
    let expand_with = |changes: &[(&str, String)]| {
        let mut values = environment.values.clone();
        values.extend(changes.iter().map(|(name, value)| (name.to_string(), value.clone())));
        command::expand(exec_start, &values)
    };
    let has_markers =
        |words: &[String], count| words.iter().any(|word| word.matches(MARKER).count() >= count);

    let our_flags = syntax::append(
        environment.get(variable).unwrap_or_default(),
        &[format!("--hostname-override={MARKER}")],
    );
    let mut written =
        Vec::from_iter(environment.gets_name.then(|| (NAME_VARIABLE, MARKER.to_owned())));
    written.extend(environment.gets_flags.then_some((variable, our_flags)));
    let (taken_back, ours): (Vec<_>, Vec<_>) =
        written.into_iter().partition(|(name, _)| environment.set_later.contains_key(*name));

    let sets_flags = ours.iter().any(|(name, _)| *name == variable);
    if sets_flags && has_markers(&expand_with(&[(variable, format!("{MARKER} {MARKER}"))]), 2) {
        return Delivery::Unsplit;
    }
    let traced = expand_with(&ours);
    match Flags::parse(&traced).hostname_override {
        Some(last) if last == MARKER || last == SAVED_NAME => Delivery::Works,
        Some(last) if has_markers(&traced, 1) => Delivery::Outvoted(last),
        None if has_markers(&traced, 1) => Delivery::Works,
        _ => {
            let culprit = taken_back
                .into_iter()
                .find(|change| has_markers(&expand_with(std::slice::from_ref(change)), 1));
            culprit.map_or(Delivery::Unused, |(name, _)| {
                Delivery::Overridden(environment.set_later[name].clone())
            })
        }
    }
}
