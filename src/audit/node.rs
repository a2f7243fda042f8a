//! One Node of an audit.

use super::{cluster::Cluster, report, report::as_finding};
use crate::{
    audit::cluster::is_unmanaged,
    cloud,
    cloud::{controller::Search, definition::Cloud},
    diagnose::{node as rules, node::Context},
    model::{
        AuditedNode, Code, Gravity, LABEL_LIMIT, Node, Problem, Protection, Report, Tag,
        first_label, quoted_id,
    },
};
use std::{
    collections::HashSet,
    time::{Duration, SystemTime},
};

/// How long a new Node may take to get its provider ID and address, and to become Ready.
const TIME_TO_SETTLE: Duration = Duration::from_secs(10 * 60);

/// `problems` are those that it has with other Nodes.
pub fn audit(
    cluster: &Cluster,
    node: &Node,
    mut problems: Vec<Problem>,
    from_files: &[&Report],
) -> AuditedNode {
    let report = report::newest(node, from_files.first().copied(), cluster.now, &mut problems);
    let report = report.as_ref();
    if is_unmanaged(node) {
        problems.extend(rules::readiness(node));
    } else {
        problems.extend(rules::judge(node, &context(cluster, node, report)));
        problems.extend(provider_id_beside_others(node, cluster));
        let awaits_controller =
            cluster.has_initialized || report.is_some_and(|it| it.has(Code::NodeUninitialized));
        problems
            .extend(rules::never_initialized(node, cluster.cloud).filter(|_| awaits_controller));
        if cluster.is_all_tainted {
            problems.retain(|it| {
                it.code != Code::NodeProviderIdMissing
                    && !Code::NodeProviderIdMissing.explains(it.code)
            });
            problems.push(no_controller());
        }
        if report::protection(report, cluster.now) != Protection::Protected {
            problems.extend(would_be_renamed(node));
        }
    }
    let settling = excuse_if_new(node, cluster.now, &mut problems);
    if node.is_etcd_server() {
        problems = problems.into_iter().map(Problem::with_etcd).collect();
    }
    let mut findings: Vec<_> = problems.into_iter().map(as_finding).collect();
    if let Some(report) = report {
        let own: HashSet<_> = findings.iter().map(|own| own.name.clone()).collect();
        let reported = report::still_true(report, Some(node), cluster.now);
        findings.extend(reported.into_iter().filter(|finding| !own.contains(&finding.name)));
    }
    // Two files of one name may be from two machines, so an error in either counts.
    if from_files.len() > 1 {
        let mut codes: HashSet<_> = findings.iter().map(|known| known.name.clone()).collect();
        let errors = from_files.iter().flat_map(|it| report::errors(it));
        findings.extend(errors.filter(|error| codes.insert(error.name.clone())));
    }
    AuditedNode { settling, ..report::audited(&node.name, findings, report, cluster.now) }
}

/// Makes a note of what a Node may lack in its first minutes, and says whether there was any.
fn excuse_if_new(node: &Node, now: SystemTime, problems: &mut [Problem]) -> bool {
    let age = node.created.map(|created| now.duration_since(created).unwrap_or_default());
    let is_new = age.is_some_and(|age| age < TIME_TO_SETTLE);
    // Being young excuses no death.
    let is_new = is_new && !node.is_silent();
    let is_usual = |problem: &Problem| is_new && problem.code.is(Tag::UsualWhenNew);
    for problem in problems.iter_mut().filter(|problem| is_usual(problem)) {
        problem.gravity = Gravity::Note;
        problem.message += "; it is only minutes old";
    }
    problems.iter().any(is_usual)
}

fn context<'a>(cluster: &Cluster, node: &Node, report: Option<&Report>) -> Context<'a> {
    let cloud = cluster.cloud;
    let for_outsiders = rules::id_for_outsiders(cloud);
    let how_to_set_id = match report.and_then(|report| report.cloud.as_ref()).map(cloud::get) {
        Some(its_own) if its_own.is_none() => Some(for_outsiders),
        Some(_) => None,
        None => Some(format!("run `kube-nodename repair --yes` on the node; {for_outsiders}")),
    };
    Context {
        cloud,
        has_controller: cluster.has_controller,
        search_by_name: if (cloud.controller.could_find)(&node.name) {
            Search::Unknown
        } else {
            Search::Fails
        },
        provider_id: None,
        is_regional: cluster.is_regional,
        how_to_set_id,
    }
}

fn no_controller() -> Problem {
    let message = "every Node awaits a cloud controller, so none has ever run";
    Problem::of(Code::NodeUninitialized, message).hint(
"install your cloud's controller, and see with `kubectl get pods -A` that it runs; or take --cloud-provider off every kubelet",
)
}

fn provider_id_beside_others(node: &Node, cluster: &Cluster) -> Option<Problem> {
    let cloud = cluster.cloud;
    let id = node.provider_id.as_ref()?;
    let owner = cloud::owner_of(id).unwrap_or(&cloud::NONE);
    if owner.id != cloud.id && cluster.has_controller && cloud.controller.id_for_outsiders.is_none()
    {
        let message = format!(
            "the {} cloud controller cannot use the Node's provider ID {}",
            cloud.label,
            quoted_id(id)
        );
        return Some(
            Problem::of(Code::NodeProviderIdWrong, message).hint(rules::id_for_outsiders(cloud)),
        );
    }
    let owner = cloud::owner_of(id)?;
    if owner.id != cloud.id && !cloud.is_none() {
        let message = format!(
            "the Node's provider ID is for {}, in a cluster on {}",
            owner.label, cloud.label
        );
        return Some(Problem::of(Code::NodeProviderIdOther, message));
    }
    (owner.controller.misfit)(&node.name, id)
}

/// Under an in-tree provider, the hostname label holds the name that kubelet would take under an
/// external one.
fn would_be_renamed(node: &Node) -> Option<Problem> {
    let label =
        node.hostname_label.as_ref().filter(|label| !label.eq_ignore_ascii_case(&node.name))?;
    let last_minor = |cloud: &Cloud| Some(cloud.in_tree.as_ref()?.last_minor);
    let last_in_tree = match &node.provider_id {
        Some(id) => last_minor(cloud::owner_of(id)?)?,
        None => cloud::ALL.iter().copied().filter_map(last_minor).max()?,
    };
    let could_be_in_tree = node.minor_version().is_none_or(|minor| minor <= last_in_tree);
    // A name that is too long for the label has always had its first label there.
    let is_shortened = node.name.len() > LABEL_LIMIT && first_label(&node.name) == label;
    let message = format!("under an external controller, {} would become {label}", node.name);
    (could_be_in_tree && !is_shortened).then(|| Problem::of(Code::WouldBeRenamed, message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::Scope,
        testing::{
            audits,
            audits::{audit_in, audit_of, findings, first_findings, minutes_ago},
            sketch,
            table::each,
        },
    };
    use serde_json::json;

    #[test]
    fn a_node_has_ten_minutes_to_settle() {
        let aged = |minutes| {
            let node = Node { created: Some(minutes_ago(minutes)), ..sketch::node("a ips=") };
            let audited = audit_in(&Scope::default(), vec![node], &[]).nodes.remove(0);
            (findings(&audited), audited.settling)
        };
        assert_eq!(aged(9), ("note node-no-addresses".into(), true));
        assert_eq!(aged(10), ("error node-no-addresses".into(), false));
    }

    #[test]
    fn a_node_with_no_machine_of_the_clouds_is_judged_only_by_its_readiness() {
        each(
            first_findings,
            &[
                ("a ips= eks.amazonaws.com/compute-type=fargate", ""),
                ("a ready=Unknown eks.amazonaws.com/compute-type=fargate", "error node-not-ready"),
            ],
        );
    }

    #[test]
    fn another_clouds_id_is_a_note() {
        let on_hetzner = "b ips=10.0.0.6 id=hcloud://1; c ips=10.0.0.7 id=hcloud://2";
        each(
            first_findings,
            &[(&format!("a id=linode://1; {on_hetzner}"), "note node-provider-id-other")],
        );
        each(first_findings, &[("i-2 id=aws:///z/i-1", "warning route-misread")]);
    }

    #[test]
    fn a_hostname_label_that_is_not_the_name_shows_an_in_tree_provider_only_where_one_can_run() {
        let long = "b".repeat(LABEL_LIMIT - 2);
        each(
            first_findings,
            &[
                ("a label=b id=aws:///z/i-1 kubelet=v1.26.0", "warning would-be-renamed"),
                ("a label=b id=aws:///z/i-1 kubelet=v1.27.0", ""),
                ("a label=A id=aws:///z/i-1", ""),
                ("a label=b id=hcloud://1", ""),
                (&format!("a.{long} label=a"), "warning would-be-renamed"),
                (&format!("a.{long}b label=a"), ""),
                (&format!("a.{long}b label=c"), "warning would-be-renamed"),
            ],
        );
        let protected = audit_of("a label=b", &[audits::report("a", 0, &[], json!({}))]);
        assert_eq!(findings(&protected.nodes[0]), "");
    }

    #[test]
    fn an_error_in_either_of_two_reports_of_one_name_counts_once() {
        let report = |age, findings: &[&str]| audits::report("a", age, findings, json!({}));
        let older = report(2, &["error locked-out", "error config-invalid", "warning name-drift"]);
        let audit = audit_of("a", &[report(1, &["error locked-out"]), older]);
        assert_eq!(findings(&audit.nodes[0]), "error config-invalid, error locked-out");
    }

    #[test]
    fn the_hint_for_a_missing_id_follows_the_cloud_in_the_nodes_report() {
        let needs_own_id = |cloud: &str| {
            let report =
                audits::report("a", 0, &[], json!({"cloud": cloud, "has_controller": true}));
            audit_of("a", &[report]).nodes[0].findings[0].remedy.contains("--provider-id")
        };
        each(needs_own_id, &[("none", true), ("aws", false)]);
    }

    #[test]
    fn being_young_excuses_no_death() {
        let node = Node { created: Some(minutes_ago(2)), ..sketch::node("a ready=Unknown") };
        assert_eq!(
            findings(&audit_in(&Scope::default(), vec![node], &[]).nodes[0]),
            "error node-not-ready"
        );
    }

    #[test]
    fn a_running_controller_has_work_to_do() {
        let done = "b ips=10.0.0.6 id=aws:///z/i-2 node.kubernetes.io/instance-type=large";
        each(
            first_findings,
            &[
                (&format!("a id=aws:///z/i-1; {done}"), "error node-uninitialized"),
                (&format!("a id=metal://a; {done}"), "error node-provider-id-wrong"),
                ("a id=aws:///z/i-1; b ips=10.0.0.6 id=aws:///z/i-2", ""),
                ("a tainted; b ips=10.0.0.6 tainted", "error node-uninitialized"),
            ],
        );
        let remedy = |list: &str| {
            audit_of(list, &[])
                .nodes
                .remove(0)
                .findings
                .into_iter()
                .rfind(|it| it.name.contains("-id-") || it.name.contains("uninit"))
                .unwrap()
                .remedy
        };
        assert!(!remedy(&format!("a; {done}")).contains("--provider-id"));
        assert!(remedy(&format!("a ready=Unknown; {done}")).starts_with("if its machine is gone"));
        assert!(
            remedy("a tainted; b ips=10.0.0.6 tainted")
                .starts_with("install your cloud's controller")
        );
    }
}
