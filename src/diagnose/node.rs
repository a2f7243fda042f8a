//! The rules for a Node object. `check` and `audit` share them.

use crate::{
    choose::{id_grammar::misspelt, signs::shows_controller},
    cloud,
    cloud::{
        controller::{Fate, Search},
        definition::Cloud,
    },
    model::{
        Code, Gravity, Node, Problem, UNINITIALIZED, is_same_uuid, is_uuid, quoted, quoted_id,
        shell_words,
    },
};

/// What is known beside the Node itself.
pub struct Context<'a> {
    pub cloud: &'static Cloud,
    /// Whether there is a sign that a controller looks after this Node.
    pub has_controller: bool,
    /// Whether that controller finds the instance by the Node's name alone.
    pub search_by_name: Search,
    /// The provider ID that it should have.
    pub provider_id: Option<&'a str>,
    /// Whether its provider ID should name a region, as the configured one or those of other Nodes
    /// do.
    pub is_regional: bool,
    /// The remedy for a missing provider ID, if it is not the usual one.
    pub how_to_set_id: Option<String>,
}

pub fn judge(node: &Node, context: &Context) -> Vec<Problem> {
    let mut problems = match &node.provider_id {
        Some(id) => {
            let problem = provider_id(id, context).or_else(|| other_machines(node, id, context));
            let problem = problem.map(|problem| weighed(problem, context.has_controller));
            Vec::from_iter(problem.or_else(|| misspelt(id)).or_else(|| without_region(id, context)))
        }
        None if context.has_controller => without_provider_id(node, context),
        None => Vec::new(),
    };
    // Whoever shares a list of Nodes may have blanked out the addresses.
    if !node.addresses.iter().any(|it| it.kind.ends_with("IP") && !it.address.is_empty()) {
        problems.push(Problem::of(Code::NodeNoAddresses, "the Node has no IP address"));
    }
    if node.uninitialized {
        problems.push(tainted(node, context));
    }
    problems.extend(readiness(node));
    problems
}

fn tainted(node: &Node, context: &Context) -> Problem {
    let problem = Problem::of(
        Code::NodeUninitialized,
        format!("the Node still has the taint {UNINITIALIZED}"),
    );
    let cloud = node.provider_id.as_deref().and_then(cloud::owner_of).unwrap_or(context.cloud);
    (cloud.controller.if_tainted)(node).into_iter().fold(problem, Problem::hint)
}

/// A controller works only on a Node with its taint, which kubelet sets only when it creates one.
pub fn never_initialized(node: &Node, cloud: &Cloud) -> Option<Problem> {
    // The controllers of the other platforms need not set a label.
    let sets_labels = !cloud.is_none() && !cloud.is_optional();
    let is_clouds = sets_labels && cloud::owner_of(node.provider_id.as_ref()?)?.id == cloud.id;
    let message =
        "the controller has never initialized this Node, so it has no zone or instance type";
    let hint = format!(
        "once the controller runs, run `kubectl taint node {} {UNINITIALIZED}=true:NoSchedule`; it then does, and removes the taint",
        shell_words([node.name.as_str()])
    );
    (is_clouds && !shows_controller(node))
        .then(|| Problem::of(Code::NodeUninitialized, message).hint(hint))
}

pub fn readiness(node: &Node) -> Option<Problem> {
    match node.ready.as_deref()? {
        "Unknown" => Some(Problem::of(
            Code::NodeNotReady,
            "the Node's Ready is Unknown: kubelet has stopped reporting",
        )),
        // Kubelet does report, so the cause is none of name, provider ID or address.
        "False" => Some(Problem::new(
            Gravity::Warning,
            Code::NodeNotReady,
            "kubelet reports that the Node is not Ready",
        )),
        _ => None,
    }
}

fn without_provider_id(node: &Node, context: &Context) -> Vec<Problem> {
    let expected = context.provider_id.map_or(String::new(), |id| format!("; it should be {id}"));
    let mut problems = vec![Problem::of(
        Code::NodeProviderIdMissing,
        format!("the Node has no provider ID{expected}"),
    )];
    let fate = (context.cloud.controller.without_id)(node);
    let is_lost = context.search_by_name == Search::Fails && fate != Fate::Found;
    if is_lost {
        problems.push(cannot_find(Gravity::Unsound, context.cloud, &node.name));
    }
    let may_delete = matches!(fate, Fate::Deleted | Fate::MayBeDeleted);
    if may_delete && context.search_by_name != Search::Finds {
        let label = context.cloud.label;
        let name = &node.name;
        let (gravity, message) = match (fate, is_lost) {
            (Fate::Deleted, true) => {
                (Gravity::Unsound, format!("the {label} cloud controller takes {name} for gone"))
            }
            (_, true) => {
                (Gravity::Warning, format!("the {label} cloud controller may take {name} for gone"))
            }
            (_, false) => (
                Gravity::Warning,
                format!(
                    "unless {name} is a server's name, the {label} cloud controller takes it for gone"
                ),
            ),
        };
        problems.push(Problem::new(gravity, Code::WouldBeDeleted, message));
    }
    match &context.how_to_set_id {
        Some(hint) => problems.into_iter().map(|problem| problem.hint(hint)).collect(),
        None => problems,
    }
}

/// The remedy for a machine that gets no provider ID from a cloud, in a cluster on this one.
pub fn id_for_outsiders(cloud: &Cloud) -> String {
    let Some(example) = cloud.controller.id_for_outsiders else {
        return format!(
            "a machine that is not on {} has no place under this controller, whatever its provider ID: take it out of this cluster",
            cloud.label
        );
    };
    let whom = match cloud.controller.id_advice {
        Some(_) => "if the controller uses this spelling, give it the ID",
        None => "a machine that is on no cloud needs an ID from you",
    };
    format!("{whom}: on it, run `kube-nodename repair --yes --provider-id {example}`")
}

pub fn cannot_find(gravity: Gravity, cloud: &Cloud, name: &str) -> Problem {
    let message = format!(
        "with no provider ID, the {} cloud controller will not find the node {name}",
        cloud.label
    );
    Problem::new(gravity, Code::ControllerCannotFind, message)
}

/// Judged by the grammar of the controller that it is meant for.
fn provider_id(id: &str, context: &Context) -> Option<Problem> {
    let owner = cloud::owner_of(id);
    if let Some(owner) = owner.filter(|owner| (owner.controller.instance_in)(id).is_none()) {
        let message = format!(
            "the {} cloud controller does not accept the Node's provider ID {}",
            owner.label,
            quoted_id(id)
        );
        return Some(Problem::of(Code::NodeProviderIdWrong, message));
    }
    let ours = context
        .provider_id
        .filter(|ours| !owner.unwrap_or(&cloud::NONE).is_same_instance(id, ours))?;
    let scheme = |id: &str| id.split(':').next().map(str::to_ascii_lowercase);
    let message = format!("the Node's provider ID is {}, not {ours}", quoted_id(id));
    Some(match owner.filter(|owner| !owner.is_none()) {
        None if scheme(id) != scheme(ours) => Problem::of(Code::NodeProviderIdOther, message),
        None if id.eq_ignore_ascii_case(ours) => return None,
        _ => Problem::new(
            owner.unwrap_or(&cloud::NONE).controller.wrong_id,
            Code::NodeProviderIdWrong,
            message,
        ),
    })
}

/// Where a provider ID is the machine's UUID, the Node alone shows whether it is another machine's.
/// Firmware and kernels disagree on the byte order, so either one passes.
fn other_machines(node: &Node, id: &str, context: &Context) -> Option<Problem> {
    let controller = &cloud::owner_of(id)?.controller;
    let uuid = (controller.instance_in)(id)
        .filter(|uuid| controller.id_is_machine_uuid && is_uuid(uuid))?;
    let reported = node.firmware_uuid().filter(|uuid| is_uuid(uuid))?.to_ascii_lowercase();

    let message = format!(
        "the Node's provider ID is {}, and its machine's UUID is {}",
        quoted_id(id),
        quoted(&reported)
    );
    (!is_same_uuid(&uuid, &reported) && context.provider_id.is_none())
        .then(|| Problem::new(controller.wrong_id, Code::NodeProviderIdWrong, message))
}

pub fn names_region(id: &str) -> bool {
    cloud::owner_of(id).is_some_and(|owner| (owner.controller.names_region)(id))
}

fn without_region(id: &str, context: &Context) -> Option<Problem> {
    let is_clouds = cloud::owner_of(id)?.id == context.cloud.id;
    let message = format!(
        "the provider ID {} names no region where others do, so another region's controller takes the Node for gone",
        quoted_id(id)
    );
    (is_clouds && context.is_regional && !names_region(id))
        .then(|| Problem::of(Code::ProviderIdSpelling, message))
}

/// A problem that only a controller would mind is no error while there is no sign of one.
pub fn weighed(problem: Problem, has_controller: bool) -> Problem {
    if has_controller || problem.gravity != Gravity::Unsound {
        return problem;
    }
    let hint = "nothing to do while no cloud controller runs; before you deploy one, `kube-nodename check --cloud NAME` gives the steps";
    problem.hint(hint).with_gravity(Gravity::Warning)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::NodeAddress,
        testing::{
            audits::first_findings,
            table::{each, levels},
        },
    };

    fn problems(cloud: &'static Cloud, has_controller: bool, node: Node) -> Vec<(Code, Gravity)> {
        let context = Context {
            cloud,
            has_controller,
            search_by_name: Search::Fails,
            provider_id: None,
            is_regional: false,
            how_to_set_id: None,
        };
        let address = NodeAddress { kind: "InternalIP".into(), address: "10.0.0.1".into() };
        let node = Node { addresses: vec![address], ..node };
        judge(&node, &context).into_iter().map(|problem| (problem.code, problem.gravity)).collect()
    }

    #[test]
    fn with_no_controller_a_node_needs_no_provider_id() {
        assert_eq!(problems(&cloud::gce::CLOUD, false, Node::default()), []);
    }

    #[test]
    fn only_a_controller_that_deletes_what_it_cannot_find_dooms_the_node() {
        let is_doomed = |cloud| {
            problems(cloud, true, Node::default())
                .contains(&(Code::WouldBeDeleted, Gravity::Unsound))
        };
        assert!(is_doomed(&cloud::gce::CLOUD) && !is_doomed(&cloud::digitalocean::CLOUD));
    }

    #[test]
    fn a_malformed_provider_id_is_an_error_only_under_a_controller() {
        let node = || Node { provider_id: Some("gce://x".into()), ..Node::default() };
        assert_eq!(
            problems(&cloud::gce::CLOUD, true, node()),
            [(Code::NodeProviderIdWrong, Gravity::Unsound)]
        );
        assert_eq!(
            problems(&cloud::gce::CLOUD, false, node()),
            [(Code::NodeProviderIdWrong, Gravity::Warning)]
        );
    }

    #[test]
    fn a_silent_kubelet_is_an_error_and_one_that_reports_is_not() {
        let gravity = |ready: &str| {
            readiness(&Node { ready: Some(ready.into()), ..Node::default() }).map(|it| it.gravity)
        };
        assert_eq!(
            ["Unknown", "False", "True"].map(gravity),
            [Some(Gravity::Unsound), Some(Gravity::Warning), None]
        );
    }

    #[test]
    fn an_id_that_is_a_machines_uuid_must_be_the_one_that_kubelet_reports() {
        const UUID: &str = "00112233-4455-6677-8899-aabbccddeeff";
        let other = UUID.replace('f', "0");
        each(
            first_findings,
            &[
                (&format!("a id=vsphere://{UUID} uuid={UUID}"), ""),
                (&format!("a id=vsphere://{UUID} uuid={other}"), "warning node-provider-id-wrong"),
                (&format!("a id=openstack:///{UUID} uuid={other}"), ""),
            ],
        );
    }

    #[test]
    fn an_id_needs_a_region_if_another_of_the_clusters_has_one() {
        let id = |region, last| {
            format!("id=openstack://{region}/00112233-4455-6677-8899-aabbccddeef{last}")
        };
        let beside =
            |region| first_findings(&format!("a {}; b ips=10.0.0.6 {}", id("", 0), id(region, 1)));
        assert_eq!(["east", ""].map(beside), ["warning provider-id-spelling", ""]);
    }

    #[test]
    fn letter_case_does_not_matter_in_an_id_for_a_controller_that_we_do_not_know() {
        levels(
            Code::NodeProviderIdWrong,
            &[("node node.id=a://B | check --provider-id=a://b", "none")],
        );
    }
}
