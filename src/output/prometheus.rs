//! `check` for the node exporter's textfile collector.

use super::{json::VERSION, report::is_node_seen};
use crate::{
    diagnose::publish,
    model::{Decision, Facts, Level, Protection, join},
};
use std::{collections::BTreeMap, time::SystemTime};

pub fn checked(decision: &Decision, facts: &Facts, is_sound: bool, now: SystemTime) -> String {
    let name = decision.choice.as_ref().ok().map(|choice| choice.name.as_str());
    // An alert needs a name most when none could be chosen.
    let name = name.or(publish::own_name(facts, decision)).unwrap_or_default();
    let installer = facts.kubelet.installer().id;
    let info = labels(&[
        ("name", name),
        ("cloud", &decision.cloud.0),
        ("installer", installer),
        ("version", VERSION),
    ]);
    let count =
        |level: Level| (labels(&[("level", &level.to_string())]), decision.count(level) as u64);
    let mut findings = BTreeMap::new();
    for finding in decision.all_findings() {
        *findings
            .entry(labels(&[("code", &finding.name), ("level", &finding.level.to_string())]))
            .or_default() += 1;
    }
    let plain = |value: u64| vec![(String::new(), value)];
    let seconds = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs();
    [
        gauge("sound", "Whether the check passed.", plain(is_sound.into())),
        gauge(
            "protected",
            "Whether kubelet is known to get the saved name at its next start.",
            plain((decision.protection() == Protection::Protected).into()),
        ),
        gauge(
            "node_seen",
            "Whether the API server was asked about the Node, and answered.",
            plain(is_node_seen(facts).into()),
        ),
        gauge(
            "findings",
            "How many findings there are of each level.",
            [Level::Error, Level::Warning, Level::Note].map(count).into(),
        ),
        gauge(
            "finding",
            "How many findings there are with each code.",
            findings.into_iter().collect(),
        ),
        gauge("info", "The node, and the release that checked it.", vec![(info, 1)]),
        gauge("check_timestamp_seconds", "When the check ran.", plain(seconds)),
    ]
    .concat()
}

fn gauge(name: &str, help: &str, samples: Vec<(String, u64)>) -> String {
    let samples: String = samples
        .iter()
        .map(|(labels, value)| format!("kube_nodename_{name}{labels} {value}\n"))
        .collect();
    format!("# HELP kube_nodename_{name} {help}\n# TYPE kube_nodename_{name} gauge\n{samples}")
}

fn labels(pairs: &[(&str, &str)]) -> String {
    let escape =
        |value: &str| value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    format!(
        "{{{}}}",
        join(pairs.iter().map(|(key, value)| format!("{key}=\"{}\"", escape(value))), ",")
    )
}
