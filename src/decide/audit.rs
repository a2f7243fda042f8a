//! Every Node of a cluster, judged from the outside.

use super::{
    Purpose, levels,
    review::node::{self, Context},
};
use crate::{
    cloud::{self, Cloud},
    model::{
        audit::{Audit, AuditedNode, Entry, Report},
        code::{Code, Tag},
        finding::{Level, Problem},
        name::{LABEL_LIMIT, first_label},
        node::Node,
        quoted,
    },
};
use std::collections::{BTreeMap, HashMap, HashSet};

/// The first kubelet that has no in-tree provider at all.
const FIRST_WITHOUT_IN_TREE: u32 = 31;

/// `named` is the cloud that `--cloud` names.
pub fn audit(nodes: &[Node], reports: &[Report], named: Option<&'static Cloud>) -> Audit {
    let cloud = named.unwrap_or_else(|| commonest_cloud(nodes));
    let has_controller = !cloud.is_none() || nodes.iter().any(|node| node.provider_id.is_some());
    let by_name: HashMap<_, _> = reports.iter().map(|report| (report.node_name(), report)).collect();

    let mut audited = Vec::with_capacity(nodes.len());
    for (node, mut problems) in nodes.iter().zip(duplicates(nodes)) {
        let mut report = by_name.get(node.name.as_str()).copied();
        if let Some(old) = report.take_if(|report| report.is_for_another_object(node)) {
            problems.push(Problem::warning(
                Code::ReportUnused,
                format!("{} is about an earlier Node of this name", old.file),
            ));
        }
        let is_found_by_name = (!(cloud.controller.could_find)(&node.name)).then_some(false);
        problems.extend(node::judge(
            node,
            &Context { cloud, has_controller, is_found_by_name, provider_id: None, how_to_set_id: None },
        ));
        problems.extend(provider_id_beside_others(node, cloud));
        if !report.is_some_and(is_protected) {
            problems.extend(would_be_renamed(node));
        }
        audited.push(AuditedNode {
            name: node.name.clone(),
            has_report: report.is_some(),
            findings: entries(problems, report),
        });
    }
    audited.sort_by(|one, other| one.name.cmp(&other.name));
    Audit { cloud: cloud.cloud_id(), unknown: unknown(&audited, reports, cloud), nodes: audited }
}

fn commonest_cloud(nodes: &[Node]) -> &'static Cloud {
    let mut counts = BTreeMap::new();
    for owner in nodes.iter().filter_map(|node| cloud::owner_of(node.provider_id.as_ref()?)) {
        counts.entry(owner.id).or_insert((0, owner)).0 += 1;
    }
    counts.into_values().max_by_key(|(count, _)| *count).map_or(&cloud::NONE, |(_, owner)| owner)
}

fn provider_id_beside_others(node: &Node, cloud: &Cloud) -> Option<Problem> {
    let id = node.provider_id.as_ref()?;
    let owner = cloud::owner_of(id)?;
    if owner.id != cloud.id && !cloud.is_none() {
        let message = format!("the Node's provider ID is for {}, in a cluster on {}", owner.label, cloud.label);
        return Some(Problem::note(Code::NodeProviderIdOther, message));
    }
    (owner.controller.misfit)(&node.name, id)
}

/// Under an in-tree provider, the hostname label holds the name that kubelet would take under an external one.
fn would_be_renamed(node: &Node) -> Option<Problem> {
    let label = node.hostname_label.as_ref().filter(|label| !label.eq_ignore_ascii_case(&node.name))?;
    let could_be_in_tree = node.minor_version().is_none_or(|minor| minor < FIRST_WITHOUT_IN_TREE)
        && node.provider_id.as_ref().is_none_or(|id| cloud::owner_of(id).is_some_and(|it| it.in_tree_source.is_some()));
    // A name that is too long for the label has always had its first label there.
    let is_shortened = node.name.len() > LABEL_LIMIT && first_label(&node.name) == label;
    let message = format!("under an external controller, {} would become {label}", node.name);
    (could_be_in_tree && !is_shortened).then(|| Problem::warning(Code::WouldBeRenamed, message))
}

fn is_protected(report: &Report) -> bool {
    report.name.is_some() && !report.findings.iter().any(|entry| entry.is(Tag::Unprotected))
}

/// For each Node, what it shares with another.
fn duplicates(nodes: &[Node]) -> Vec<Vec<Problem>> {
    type Keys = fn(&Node) -> Vec<String>;
    type Raise = fn(String) -> Problem;
    let kinds: [(&str, Keys, Raise); 3] = [
        ("provider ID", instance_keys, |message| Problem::unsound(Code::DuplicateProviderId, message)),
        // Cheap boards share one UUID, so this alone proves nothing.
        (
            "machine UUID",
            |node| node.system_uuid.iter().map(|it| it.to_ascii_lowercase()).collect(),
            |message| Problem::warning(Code::DuplicateMachine, message),
        ),
        (
            "address",
            |node| node.internal_ips().map(|ip| ip.to_string()).collect(),
            |message| Problem::unsound(Code::DuplicateAddress, message),
        ),
    ];
    let mut problems = vec![Vec::new(); nodes.len()];
    for (what, keys, problem) in kinds {
        let mut owners: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (index, node) in nodes.iter().enumerate() {
            for key in keys(node) {
                let group = owners.entry(key).or_default();
                if group.last() != Some(&index) {
                    group.push(index);
                }
            }
        }
        for (key, group) in owners.iter().filter(|(_, group)| group.len() > 1) {
            for index in group {
                let other = &nodes[group[usize::from(*index == group[0])]].name;
                let more = if group.len() > 2 { format!(" and {} more", group.len() - 2) } else { String::new() };
                problems[*index].push(problem(format!("it shares the {what} {} with {other}{more}", quoted(key))));
            }
        }
    }
    problems
}

/// Two spellings of one instance are one key.
fn instance_keys(node: &Node) -> Vec<String> {
    let key =
        |id: &String| cloud::owner_of(id).and_then(|owner| (owner.controller.instance_in)(id)).unwrap_or(id.clone());
    node.provider_id.iter().map(key).collect()
}

/// What the report says of the Node object is left out, since we have a newer copy of that.
fn entries(problems: Vec<Problem>, report: Option<&Report>) -> Vec<Entry> {
    let level = |problem: &Problem| levels::level(problem.gravity, Purpose::Check, true).unwrap_or(Level::Error);
    let mut findings: Vec<_> = problems.into_iter().map(|problem| (level(&problem), problem.what)).collect();
    findings.sort_by_key(|(level, what)| (*level, what.code));
    let mut entries: Vec<_> = findings.into_iter().map(|(level, what)| Entry::from(what.into_finding(level))).collect();

    let own_codes: HashSet<_> = entries.iter().map(|entry| entry.code.clone()).collect();
    let reported = report.into_iter().flat_map(|report| &report.findings);
    entries.extend(
        reported
            .filter(|it| it.level != Level::Note && !own_codes.contains(&it.code) && !it.is(Tag::JudgedByAudit))
            .cloned(),
    );
    entries.sort_by_key(|entry| entry.level);
    entries
}

fn unknown(nodes: &[AuditedNode], reports: &[Report], cloud: &Cloud) -> Vec<String> {
    let mut unknown = Vec::new();
    let without = nodes.iter().filter(|node| !node.has_report).count();
    if without > 0 {
        unknown.push(format!(
            "{without} of {} Nodes have no report. Only a node's own `kube-nodename check --output json` (see --reports) \
             shows whether its name is protected, and whether its name and provider ID are really its instance's.",
            nodes.len()
        ));
    }
    if cloud.is_none() && !nodes.is_empty() {
        unknown.push("No provider ID tells the cloud, so no controller's rules were applied (see --cloud).".into());
    }
    let names: HashSet<_> = nodes.iter().map(|node| node.name.as_str()).collect();
    let orphans = reports.iter().filter(|report| !names.contains(report.node_name()));
    unknown.extend(
        orphans
            .map(|report| format!("{} is about {}, which is no Node here.", report.file, quoted(report.node_name()))),
    );
    unknown
}
