//! The files that a choice changes, in an order that is safe to interrupt. No I/O.

use super::units;
use crate::{
    choose::{alone::name_left_alone, ending::keeps_name_anyway},
    cloud,
    host::systemd::{environment::OUR_VARIABLES, syntax},
    installer,
    installer::{definition::Way, rancher::our_file::render},
    model::{
        Choice, Code, Delivery, DropIn, Fact, Facts, Flags, Kubelet, NAME_VARIABLE,
        NODE_IP_VARIABLE, PROVIDER_ID_VARIABLE, Problem, paths,
    },
    options::{Options, file},
};
use serde::Serialize;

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

    pub fn write_json(path: &str, value: &impl Serialize) -> Result<Self, Problem> {
        let text = serde_json::to_string_pretty(value).map_err(|error| {
            Problem::of(Code::WriteFailed, format!("cannot write {path}")).because(error)
        })?;
        Ok(Self::write(path, text + "\n"))
    }

    fn remove_if_there<T>(path: &str, file: &Fact<T>) -> Option<Self> {
        matches!(file, Fact::Present { .. } | Fact::Failed(_)).then(|| Self::remove(path))
    }

    fn unless_same(path: &str, now: Option<&String>, content: String) -> Option<Self> {
        (now != Some(&content)).then(|| Self::write(path, content))
    }
}

/// Everything that `apply` writes. `binary` is needed only if a drop-in is.
pub fn apply(
    facts: &Facts,
    options: &Options,
    choice: &Choice,
    binary: impl FnOnce() -> Result<String, Problem>,
) -> Result<Vec<Change>, Problem> {
    if choice.awaits_mount {
        return Ok(Vec::from_iter(node_env(facts, Some(choice))));
    }
    // The options go first: a name must not be saved under options that the next start does not
    // have.
    let mut changes = Vec::from_iter(chart_config(facts, options, choice));
    changes.extend(config(facts, options, choice)?);
    changes.extend(saved_files(facts, choice)?);
    changes.extend(node_env(facts, Some(choice)));
    changes.extend(hostname_files(facts, options, choice));
    // The installer's own tools read this file too, and they run outside its unit. A name in it
    // counts as asked for, which the boot unit's is not.
    if facts.kubelet.rancher.our_file.is_some() && !options.is_unattended {
        changes.extend(delivery(facts, choice));
    }

    changes.extend(drop_ins(&facts.kubelet, binary)?);
    Ok(changes)
}

/// A new drop-in is there before an old one goes.
fn drop_ins(
    kubelet: &Kubelet,
    binary: impl FnOnce() -> Result<String, Problem>,
) -> Result<Vec<Change>, Problem> {
    let installer = kubelet.installer();
    let stale = |unit: &str| kubelet.stale_drop_ins.iter().find(|it| it.unit == unit);
    let is_due = |(unit, state): &(&str, &DropIn)| match state {
        DropIn::Missing | DropIn::Broken(..) => true,
        DropIn::Installed(_) => stale(unit).is_some(),
        DropIn::Masked => false,
    };
    let due: Vec<_> = kubelet.drop_ins().filter(is_due).collect();
    if due.is_empty() || !installer.has_drop_in() {
        return Ok(Vec::new());
    }
    let binary = binary()?;
    let mut changes = Vec::new();
    for (unit, _) in due {
        let path = paths::drop_in(unit);
        let old = stale(unit).filter(|old| old.path != path);
        if old.is_some() || stale(unit).is_none_or(|stale| stale.binary != binary) {
            let text = units::drop_in(&installer.way, unit, &binary);
            changes.extend(text.map(|text| Change::write(&path, text)));
        }
        changes.extend(
            old.filter(|old| old.path.ends_with(paths::OLD_DROP_IN_NAME))
                .map(|old| Change::remove(&old.path)),
        );
    }
    Ok(changes)
}

fn chart_config(facts: &Facts, options: &Options, choice: &Choice) -> Option<Change> {
    let stored = options.new_from_chart.as_ref()?.storable(Some(cloud::get(&choice.record.cloud)));
    let now = facts.saved.chart_config.value();
    (now.is_some() || !stored.is_empty())
        .then(|| Change::unless_same(paths::CHART_CONFIG, now, file::for_chart(stored)))?
}

fn config(facts: &Facts, options: &Options, choice: &Choice) -> Result<Option<Change>, Problem> {
    let given = options.given.storable(Some(cloud::get(&choice.record.cloud)));
    let old = facts.saved.config.value().map_or("", String::as_str);
    let Some(text) = file::store(old, given) else {
        return Ok(None);
    };
    if let Some(line) = old.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER)) {
        let failure = Problem::of(
            Code::ConfigInvalid,
            "the options cannot be stored without changing a comment",
        );
        return Err(failure
            .because(format!("{} line {} is not UTF-8", paths::CONFIG, line + 1))
            .hint("save it as UTF-8"));
    }
    Ok(Some(Change::write(paths::CONFIG, text)))
}

/// The old name goes before the record changes, and the new one comes after. Whenever both files
/// exist, they belong together. A damaged record stays for a person to see.
pub fn saved_files(facts: &Facts, choice: &Choice) -> Result<Vec<Change>, Problem> {
    let saved = &facts.saved;
    let is_damaged = saved.record.fault().is_some();
    // With no record, a new node's name would pass for one that a person has saved.
    if choice.awaits_mount || (is_damaged && !choice.has_joined) {
        return Ok(Vec::new());
    }
    let mut changes = Vec::new();
    // An earlier life's pin goes first, since it would outrank the new record.
    if choice.record.is_provisional {
        changes.extend(Change::remove_if_there(&installer::pin_path(&facts.kubelet), &facts.pin));
        changes.extend(Change::remove_if_there(paths::SPARE_RECORD, &saved.spare_record));
    }
    if !is_damaged && saved.record.value() != Some(&choice.record) {
        if !saved.name.is_absent() && !saved.name.value().is_some_and(|old| choice.name.is(old)) {
            changes.push(Change::remove(paths::NAME));
        }
        changes.push(Change::write_json(paths::RECORD, &choice.record)?);
    }
    changes.extend(Change::unless_same(
        paths::NAME,
        saved.name.value(),
        format!("{}\n", choice.name),
    ));
    // The original's certificate may yet turn up, and the copy is then held as before.
    if !choice.record.is_provisional && !choice.record.owes_watch {
        changes.extend(Change::remove_if_there(paths::LEASE_SEEN, &saved.lease_seen));
    }
    Ok(changes)
}

/// Apart from the other files, since a pin that cannot be written stops nothing.
pub fn pin(facts: &Facts, choice: &Choice) -> Result<Vec<Change>, Problem> {
    let mut changes = Vec::new();
    if choice.awaits_mount || choice.record.is_provisional {
        return Ok(changes);
    }
    if facts.pin.value() != Some(&choice.record) {
        changes.push(Change::write_json(&installer::pin_path(&facts.kubelet), &choice.record)?);
    }
    changes.extend(Change::remove_if_there(paths::SPARE_RECORD, &facts.saved.spare_record));
    Ok(changes)
}

/// What a start writes that has no choice. Those who read `node.env` then take the hostname, as
/// kubelet does.
pub fn step_aside(facts: &Facts) -> Vec<Change> {
    let our_file = facts.kubelet.rancher.our_file.clone().filter(|file| file.content.is_some());
    let ours = our_file.map(|file| Change::remove(&file.path));
    let emptied = node_env(facts, None).filter(|_| facts.saved.node_env.value().is_some());
    ours.into_iter().chain(emptied).collect()
}

fn hostname_files(facts: &Facts, options: &Options, choice: &Choice) -> Vec<Change> {
    let name = format!("{}\n", choice.name);
    let hostname = Change::unless_same(paths::STATIC_HOSTNAME, facts.static_hostname.value(), name);
    let old = Change::remove_if_there(paths::KEEP_HOSTNAME, &facts.keep_hostname);
    hostname.filter(|_| options.all.sets_hostname()).into_iter().chain(old).collect()
}

/// The name that `apply` gives the running kernel, if it has another.
pub fn running_hostname<'a>(
    facts: &Facts,
    options: &Options,
    choice: &'a Choice,
) -> Option<&'a str> {
    let name = choice.name.as_str();
    (options.all.sets_hostname()
        && !choice.awaits_mount
        && facts.hostname.value().is_none_or(|now| now != name))
    .then_some(name)
}

/// Each of our variables with its value, and whether that value is ours to give.
fn variables(choice: &Choice) -> [(&'static str, String, bool); 3] {
    [
        (NAME_VARIABLE, choice.name.to_string(), true),
        (PROVIDER_ID_VARIABLE, choice.provider_id_text(), choice.added_provider_id().is_some()),
        (NODE_IP_VARIABLE, choice.node_ip_text(), choice.added_node_ip().is_some()),
    ]
}

pub fn node_env(facts: &Facts, choice: Option<&Choice>) -> Option<Change> {
    let values =
        choice.map(|choice| variables(choice).map(|(_, value, _)| value)).unwrap_or_default();
    let lines = OUR_VARIABLES.iter().zip(values).map(|(name, value)| format!("{name}={value}\n"));
    Change::unless_same(paths::NODE_ENV, facts.saved.node_env.value(), lines.collect())
}

/// Kubelet's unit gets none that it sets itself, or that its later command may be about to set.
fn variables_for_unit(kubelet: &Kubelet, choice: &Choice) -> String {
    let is_free = |name: &str, is_ours: bool| {
        !kubelet.own_variables.iter().any(|own| own == name)
            && (is_ours || kubelet.later_command.is_none())
    };
    let free = variables(choice).into_iter().filter(|(name, _, is_ours)| is_free(name, *is_ours));
    free.map(|(name, value, _)| format!("{name}={value}\n")).collect()
}

/// What hands the choice to kubelet, in the installer's way.
pub fn delivery(facts: &Facts, choice: &Choice) -> Option<Change> {
    let kubelet = &facts.kubelet;
    match &kubelet.installer().way {
        // Our copy of the variable would overrule what a later command writes.
        Way::Variable(variable) if kubelet.later_command.is_none() => {
            let flags = format!("{variable}={}\n", syntax::quote_value(&arguments(facts, choice)));
            Some(Change::write(paths::KUBELET_ENV, variables_for_unit(kubelet, choice) + &flags))
        }
        Way::ConfigFile => {
            let file = kubelet.rancher.our_file.as_ref()?;
            if kubelet.delivery != Delivery::Withheld {
                return Change::unless_same(
                    &file.path,
                    file.content.as_ref(),
                    render(choice, kubelet),
                );
            }
            let is_stale = file.content.is_some() && !keeps_name_anyway(facts, choice);
            is_stale.then(|| Change::remove(&file.path))
        }
        // A drop-in from the packages may still run us, and units may read our variables.
        Way::Variable(_) | Way::Hostname => {
            Some(Change::write(paths::KUBELET_ENV, variables_for_unit(kubelet, choice)))
        }
    }
}

/// The operator's value of the variable, intact, and then our flags.
fn arguments(facts: &Facts, choice: &Choice) -> String {
    let kubelet = &facts.kubelet;
    let name = choice.name.as_str();
    // Systemd would pass the variable as one word, so kubelet would take all of our flags for the
    // name.
    if kubelet.delivery == Delivery::Unsplit {
        return kubelet.whole_extra_args.clone();
    }
    let is_installers =
        kubelet.installer_name.is_some() && name_left_alone(facts).as_deref() == Some(name);
    let is_there =
        Flags::parse(&syntax::split(&kubelet.whole_extra_args)).hostname_override.as_deref()
            == Some(name);
    let flags =
        if is_installers || is_there { choice.flags_beside_the_name() } else { choice.flags() };
    syntax::append(&kubelet.whole_extra_args, &flags)
}

/// The files that end up written, for a report.
pub fn written(changes: &[Change], running_hostname: Option<&str>) -> Vec<String> {
    let files =
        changes.iter().filter(|change| change.content.is_some()).map(|change| change.path.clone());
    files.chain(running_hostname.map(|_| paths::RUNNING_HOSTNAME.into())).collect()
}
