//! The files that a choice changes, in an order that is safe to interrupt. No I/O.

use super::units;
use crate::{
    choose::{alone::name_left_alone, start::keeps_name_anyway},
    cloud,
    host::systemd::syntax,
    installer::{self, Way},
    model::{
        code::Code,
        decision::{Choice, Decision},
        fact::Fact,
        facts::Facts,
        finding::{Exit, Failure},
        kubelet::{
            Delivery, DropIn, Flags, Kubelet, NAME_VARIABLE, NODE_IP_VARIABLE, PROVIDER_ID_VARIABLE,
        },
        paths,
        report::Report,
    },
    options::{Options, file},
};

const KEEP_HOSTNAME: &str = "# Written by kube-nodename, which has set the hostname to the node name.\npreserve_hostname: true\n";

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

    fn unless_same(path: &str, now: Option<&String>, content: String) -> Option<Self> {
        (now != Some(&content)).then(|| Self::write(path, content))
    }
}

/// Everything that `apply` writes. `binary` is needed only if a drop-in is.
pub fn apply(
    facts: &Facts,
    options: &Options,
    choice: &Choice,
    binary: impl FnOnce() -> Result<String, Failure>,
) -> Result<Vec<Change>, Failure> {
    // The options go first: a name must not be saved under options that the next start does not
    // have.
    let mut changes = Vec::from_iter(chart_config(facts, options, choice));
    changes.extend(config(facts, options, choice)?);
    changes.extend(saved_files(facts, choice));
    changes.extend(node_env(facts, choice));
    changes.extend(hostname_files(facts, options, choice));
    // The installer's own tools read this file too, and they run outside its unit.
    if installer::rules(&facts.kubelet).our_file.is_some() {
        changes.extend(delivery(facts, choice));
    }

    let installer = installer::get(&facts.kubelet.installer);
    let lacking = facts
        .kubelet
        .drop_ins()
        .filter(|(_, state)| matches!(state, DropIn::Missing | DropIn::Broken(..)));
    let lacking: Vec<_> = lacking.map(|(unit, _)| unit).collect();
    if installer.has_drop_in() && !lacking.is_empty() {
        let binary = binary()?;
        let drop_in = |unit| {
            Some(Change::write(
                &paths::drop_in(unit),
                units::drop_in(&installer.way, unit, &binary)?,
            ))
        };
        changes.extend(lacking.into_iter().filter_map(drop_in));
    }
    Ok(changes)
}

fn chart_config(facts: &Facts, options: &Options, choice: &Choice) -> Option<Change> {
    let stored = options.new_from_chart.as_ref()?.storable(Some(cloud::get(&choice.record.cloud)));
    let now = facts.saved.chart_config.value();
    (now.is_some() || !stored.is_empty())
        .then(|| Change::unless_same(paths::CHART_CONFIG, now, file::for_chart(stored)))?
}

fn config(facts: &Facts, options: &Options, choice: &Choice) -> Result<Option<Change>, Failure> {
    let given = options.given.storable(Some(cloud::get(&choice.record.cloud)));
    let old = facts.saved.config.value().map_or("", String::as_str);
    let moved = may_hold_charts_keys(facts)
        .then(|| file::without(old, &options.new_from_chart.as_ref()?.storable(None)))
        .flatten();
    let Some(text) = file::store(moved.as_deref().unwrap_or(old), given).or(moved) else {
        return Ok(None);
    };
    if let Some(line) = old.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER)) {
        let failure = Failure::new(
            Exit::Usage,
            Code::ConfigInvalid,
            "the options cannot be stored without changing a comment",
        );
        return Err(failure
            .because(format!("{} line {} is not UTF-8", paths::CONFIG, line + 1))
            .hint("save it as UTF-8"));
    }
    Ok(Some(Change::write(paths::CONFIG, text)))
}

/// The pods of release 0.3.0 copied the chart's options into the node's own configuration. One may
/// have done so again while it ran beside its successor, and has then left its report.
fn may_hold_charts_keys(facts: &Facts) -> bool {
    let report = facts.node.value().and_then(Report::published_on).and_then(Result::ok);
    facts.saved.chart_config.is_absent() || report.is_some_and(|report| report.options.is_none())
}

/// The old name goes before the record changes, and the new one comes after. Whenever both files
/// exist, they belong together. A damaged record stays for a person to see, and the spare takes its
/// place. A record that could not be made again has a spare at all times.
pub fn saved_files(facts: &Facts, choice: &Choice) -> Vec<Change> {
    let saved = &facts.saved;
    let is_damaged = saved.record.fault().is_some();
    let (path, old) = if is_damaged {
        (paths::SPARE_RECORD, &saved.spare_record)
    } else {
        (paths::RECORD, &saved.record)
    };
    let write_record =
        |path| Some(Change::write(path, serde_json::to_string_pretty(&choice.record).ok()? + "\n"));
    let mut changes = Vec::new();
    if old.value() != Some(&choice.record) {
        if !saved.name.is_absent() && !saved.name.value().is_some_and(|old| choice.name.is(old)) {
            changes.push(Change::remove(paths::NAME));
        }
        changes.extend(write_record(path));
    }
    changes.extend(Change::unless_same(
        paths::NAME,
        saved.name.value(),
        format!("{}\n", choice.name),
    ));
    if !saved.sighting.is_absent()
        && !saved.sighting.is_unasked()
        && choice.record.inherited.is_none()
    {
        changes.push(Change::remove(paths::SIGHTING));
    }
    match &saved.spare_record {
        _ if is_damaged => {}
        spare if choice.record.is_irreplaceable() => {
            changes.extend(
                write_record(paths::SPARE_RECORD).filter(|_| spare.value() != Some(&choice.record)),
            );
        }
        Fact::Present { .. } | Fact::Failed(_) => changes.push(Change::remove(paths::SPARE_RECORD)),
        Fact::Absent { .. } | Fact::Unasked => {}
    }
    changes
}

/// The one file that a refused run writes.
pub fn sighting(facts: &Facts, decision: &Decision) -> Option<Change> {
    let new = decision.sighting.as_ref().filter(|new| facts.saved.sighting.value() != Some(new))?;
    Some(Change::write(paths::SIGHTING, serde_json::to_string_pretty(new).ok()? + "\n"))
}

fn hostname_files(facts: &Facts, options: &Options, choice: &Choice) -> Vec<Change> {
    if !options.all.sets_hostname() {
        return Vec::from_iter(
            facts.keep_hostname.value().map(|_| Change::remove(paths::KEEP_HOSTNAME)),
        );
    }
    let keep = Change::unless_same(
        paths::KEEP_HOSTNAME,
        facts.keep_hostname.value(),
        KEEP_HOSTNAME.into(),
    );
    let name = Change::unless_same(
        paths::STATIC_HOSTNAME,
        facts.static_hostname.value(),
        format!("{}\n", choice.name),
    );
    keep.into_iter().chain(name).collect()
}

/// The name that `apply` gives the running kernel, if it has another.
pub fn running_hostname<'a>(
    facts: &Facts,
    options: &Options,
    choice: &'a Choice,
) -> Option<&'a str> {
    let name = choice.name.as_str();
    (options.all.sets_hostname() && facts.hostname.value().is_none_or(|now| now != name))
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

pub fn node_env(facts: &Facts, choice: &Choice) -> Option<Change> {
    let lines = variables(choice).map(|(name, value, _)| format!("{name}={value}\n"));
    Change::unless_same(paths::NODE_ENV, facts.saved.node_env.value(), lines.concat())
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
    match &installer::get(&kubelet.installer).way {
        Way::Variable(usual) => {
            let value = syntax::quote_value(&arguments(facts, choice));
            let flags = kubelet
                .carrier
                .variable(usual)
                .map_or(String::new(), |variable| format!("{variable}={value}\n"));
            Some(Change::write(paths::KUBELET_ENV, variables_for_unit(kubelet, choice) + &flags))
        }
        Way::ConfigFile { render, .. } => {
            let file = installer::rules(kubelet).our_file?;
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
        Way::Hostname => {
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
