//! Every Node of a cluster, judged from the outside.

mod cluster;
mod duplicates;
mod ghosts;
mod hints;
mod node;
mod report;
mod rollout;
pub mod triage;

use crate::{
    audit::{cluster::Cluster, report::as_finding},
    cloud::definition::Cloud,
    model::{
        Audit, AuditedNode, Code, Finding, Installation, NodeList, Problem, Protection, Report,
        Scope, quoted, some_of,
    },
};
use std::{
    collections::{HashMap, HashSet},
    time::{Duration, SystemTime},
};

/// What an audit knows beside the Nodes.
pub struct Surroundings<'a> {
    pub reports: &'a [Report],
    /// The cloud that `--cloud` names.
    pub named_cloud: Option<&'static Cloud>,
    pub installation: Option<&'a Installation>,
    /// This program, as hints must spell it.
    pub program: &'a str,
    pub now: SystemTime,
}

/// Nodes outside the scope still count as duplicates of those in it.
pub fn audit(list: &NodeList, scope: &Scope, surroundings: &Surroundings) -> Audit {
    let Surroundings { reports, named_cloud, installation, program, now } = *surroundings;
    let cluster = Cluster::of(&list.nodes, reports, named_cloud, now);
    let by_name = newest_first(reports, now);
    let reports_of = |name: &str| by_name.get(name).map_or(&[][..], Vec::as_slice);

    let shared = duplicates::find(&list.nodes, cluster.has_controller);
    let mut nodes: Vec<_> = (list.nodes.iter().zip(shared))
        .filter(|(node, _)| scope.selects(node))
        .map(|(node, shared)| node::audit(&cluster, node, shared, reports_of(&node.name)))
        .collect();
    let mut findings = about_the_list(list, nodes.len());
    findings.extend(installation.and_then(|it| rollout::failure(&nodes, it)).map(as_finding));
    let unknown = unknown(&nodes, &cluster, installation.is_some());
    for name in absent_names(list, scope, by_name.keys().copied()) {
        nodes.push(missing(name, reports_of(name).first().copied(), now));
    }
    nodes.sort_by(|one, other| one.name.cmp(&other.name));

    let silent: HashSet<_> =
        list.nodes.iter().filter(|node| node.is_silent()).map(|node| node.name.as_str()).collect();
    let members: HashSet<_> =
        list.nodes.iter().filter(|it| it.is_etcd_server()).map(|it| it.name.as_str()).collect();
    let reader = hints::Reader::new(program, installation, &nodes);
    for node in &mut nodes {
        let is_missing = node.findings.iter().any(|it| it.code() == Code::NodeMissing);
        let runs_pods = !is_missing && !silent.contains(node.name.as_str());
        reader.adapt(node, runs_pods, members.contains(node.name.as_str()));
        node.findings.retain(|finding| !scope.ignores(finding));
        node.cause = triage::cause(&node.findings).map(|(_, cause)| cause.name.clone());
    }
    findings.extend(lack_of_protection(&nodes).filter(|_| scope.requires_protection));
    let rollout = rollout::rollout(&nodes, &silent, installation);
    Audit { cloud: cluster.cloud.cloud_id(), nodes, findings, rollout, unknown }
}

/// Those that were asked for or have a report, and have no Node. A Node that is gone has no labels
/// to select it by.
fn absent_names<'a>(
    list: &NodeList,
    scope: &'a Scope,
    reported: impl Iterator<Item = &'a str>,
) -> HashSet<&'a str> {
    let reported = reported.filter(|name| scope.has_name(name) && scope.selector.is_none());
    let mut names: HashSet<_> = reported.chain(scope.names.iter().map(String::as_str)).collect();
    for node in &list.nodes {
        names.remove(node.name.as_str());
    }
    names
}

/// The reports of each name. Two machines may claim one.
fn newest_first(reports: &[Report], now: SystemTime) -> HashMap<&str, Vec<&Report>> {
    let mut sorted: Vec<_> = reports.iter().rev().collect();
    sorted.sort_by_cached_key(|report| report.age(now).unwrap_or(Duration::MAX));
    let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
    for report in sorted {
        by_name.entry(report.node_name()).or_default().push(report);
    }
    by_name
}

fn about_the_list(list: &NodeList, selected: usize) -> Vec<Finding> {
    let empty = match list.nodes.len() {
        0 => "the list has no Nodes".into(),
        all => format!("none of the {all} Nodes is among those that were asked for"),
    };
    let empty = (selected == 0).then(|| Problem::of(Code::NoNodes, empty));
    let partial = list
        .is_partial
        .then(|| Problem::of(Code::ListIncomplete, "the list says that it has a further page"));
    empty.into_iter().chain(partial).map(as_finding).collect()
}

fn lack_of_protection(nodes: &[AuditedNode]) -> Option<Finding> {
    let lacking = nodes.iter().filter(|node| node.protection != Protection::Protected);
    let lacking: Vec<_> = lacking.map(|node| &node.name).collect();
    let (count, names) = (lacking.len(), some_of(&lacking));
    let message =
        format!("{count} of {} Nodes are not known to be protected: {names}", nodes.len());
    (!lacking.is_empty()).then(|| as_finding(Problem::of(Code::ProtectionRequired, message)))
}

fn missing(name: &str, report: Option<&Report>, now: SystemTime) -> AuditedNode {
    let message = match report {
        Some(report) => format!(
            "{} is about this node, and the cluster has no such Node",
            quoted(&report.origin)
        ),
        None => "the cluster has no such Node".into(),
    };
    let mut findings = vec![as_finding(Problem::of(Code::NodeMissing, message))];
    findings.extend(report.iter().flat_map(|report| report::still_true(report, None, now)));
    AuditedNode { protection: Protection::Unknown, ..report::audited(name, findings, report, now) }
}

fn unknown(nodes: &[AuditedNode], cluster: &Cluster, has_chart: bool) -> Vec<String> {
    let mut unknown = Vec::new();
    let without = nodes.iter().filter(|node| !node.has_report).count();
    if without > 0 {
        let advice = if has_chart { "" } else { " Install the chart, or give --reports." };
        unknown.push(format!(
            "{without} of {} Nodes have no report. Only a node itself can tell whether its name is protected, and whether its \
             name and provider ID are really its instance's.{advice}",
            nodes.len()
        ));
    }
    if cluster.cloud.is_none() && cluster.has_controller {
        unknown.push(
            "No provider ID tells the cloud, so no controller's rules were applied (see --cloud)."
                .into(),
        );
    } else if !cluster.cloud.is_none() && !cluster.has_controller && !nodes.is_empty() {
        unknown.push(
            "No Node shows a cloud controller, so none needs a provider ID (see --cloud).".into(),
        );
    }
    unknown
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::join,
        testing::{
            audits::{audit_in, audit_of, findings, first_findings, nodes, report},
            table::each,
        },
    };
    use serde_json::json;

    #[test]
    fn the_commonest_provider_id_tells_the_cloud() {
        let cloud = |nodes: &str| audit_of(nodes, &[]).cloud.0;
        each(
            cloud,
            &[
                ("a id=linode://1; b id=hcloud://1; c id=hcloud://2", "hetzner"),
                ("a id=k3s://a; b id=k3s://b; c id=linode://1", "linode"),
            ],
        );
    }

    #[test]
    fn one_sign_of_a_controller_counts_for_every_node() {
        each(
            first_findings,
            &[
                ("a; b ips=10.0.0.6 tainted", "error node-provider-id-missing"),
                ("a; b tainted eks.amazonaws.com/compute-type=fargate", ""),
            ],
        );
        let found = |sign| {
            findings(
                &audit_of("a", &[report("b", 0, &[], json!({"has_controller": sign}))]).nodes[0],
            )
        };
        assert_eq!([true, false].map(found), ["error node-provider-id-missing", ""]);
    }

    #[test]
    fn a_name_that_is_asked_for_or_has_a_report_must_have_a_node() {
        let missing = |names: &[&str], selector: Option<&str>| {
            let names = names.iter().map(ToString::to_string).collect();
            let scope = Scope {
                names,
                selector: selector.map(|it| it.parse().unwrap()),
                ..Scope::default()
            };
            let audit = audit_in(&scope, nodes("a"), &[report("gone", 0, &[], json!({}))]);
            let absent = audit.nodes.iter().filter(|node| findings(node) == "error node-missing");
            join(absent.map(|node| format!("{} {:?}", node.name, node.protection)), ", ")
        };
        assert_eq!(missing(&[], None), "gone Unknown");
        assert_eq!(missing(&["a", "b"], None), "b Unknown");
        assert_eq!(missing(&[], Some("!x")), "");
    }

    #[test]
    fn required_protection_names_five_of_the_nodes_that_lack_it() {
        let scope = Scope { requires_protection: true, ..Scope::default() };
        let lacking = |list: &str| {
            let audit = audit_in(&scope, nodes(list), &[report("a", 0, &[], json!({}))]);
            join(audit.findings.iter().filter_map(|it| Some(it.message.split_once(": ")?.1)), "")
        };
        each(
            lacking,
            &[
                ("a", ""),
                ("a;b;c;d;e;f", "b, c, d, e, f"),
                ("a;b;c;d;e;f;g", "b, c, d, e, f and 1 more"),
            ],
        );
    }

    #[test]
    fn the_audit_says_what_it_cannot_know() {
        let first_words = |list: &str| {
            let unknown = audit_of(list, &[report("a", 0, &[], json!({}))]).unknown;
            join(unknown.iter().map(|line| &line[..7]), "|")
        };
        each(
            first_words,
            &[
                ("", ""),
                ("a", ""),
                ("a tainted", "No prov"),
                ("a id=hcloud://1", "No Node"),
                ("a id=hcloud://1 tainted", ""),
                ("a id=hcloud://1 tainted; b", "1 of 2 "),
            ],
        );
    }

    #[test]
    fn a_node_that_runs_no_pods_gets_no_hint_that_needs_one() {
        let is_remote = |list: &str| {
            let audit = audit_of(list, &[report("a", 0, &["error drop-in-missing"], json!({}))]);
            audit.nodes[0].findings.iter().any(|it| it.remedy.contains("plugin repair a"))
        };
        each(is_remote, &[("a", true), ("a ready=Unknown", false), ("b", false)]);
    }
}
