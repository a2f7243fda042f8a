//! Will the cloud controller find this node, and what would a switch to one do?

use super::{
    levels::{Purpose, Review},
    node::cannot_find,
};
use crate::{
    choose::alone::{is_in_tree, name_left_alone},
    cloud::controller::Search,
    model::{Choice, Code, Delivery, DropIn, Gravity, Need, NodeName, Problem, quoted},
};

pub fn problems(inputs: &Review, choice: &Choice) -> Result<Vec<Problem>, Need> {
    let name = choice.name.as_str();
    let cloud = inputs.state.cloud;
    let flags = &inputs.facts.kubelet.flags;
    // A survey shows what the controller would do even where nothing else has needed the cloud.
    if inputs.purpose.is_survey() && !cloud.is_none() {
        let _ = inputs.lookup().try_instance(&[])?;
    }
    let mut problems = Vec::new();
    let expected_search = expects_controller(inputs).then(|| finds(inputs, name));
    if expected_search == Some(Search::Fails) {
        problems.extend(not_found(inputs, choice));
    }
    if inputs.purpose == Purpose::Explain {
        problems.extend(not_found_without_us(inputs, name));
    }
    problems.extend(expected_search.and_then(|search| needs_name(inputs, choice, search)));
    // Only a first start or a survey has the metadata, which keeps this out of the log of every
    // restart.
    let lookup = inputs.lookup();
    if let Some(server) =
        lookup.known_server().filter(|_| flags.has_external_provider() || !choice.has_joined)
    {
        problems.extend((cloud.controller.caveat)(inputs.facts, &server, name));
    }
    problems.extend(unsupported_platform(inputs, choice));
    problems.extend(
        left_to_the_controller(inputs, choice).filter(|_| inputs.purpose == Purpose::Explain),
    );
    problems.extend(would_be_renamed(inputs, choice));
    Ok(problems)
}

/// An error only where kubelet is waiting for the controller.
fn gravity(inputs: &Review) -> Gravity {
    if inputs.facts.kubelet.flags.has_external_provider() {
        Gravity::Unsound
    } else {
        Gravity::Warning
    }
}

/// For a name that the controller does not find. If the Node has been read, `own_node` reports this
/// instead, by the Node's actual provider ID.
fn not_found(inputs: &Review, choice: &Choice) -> Option<Problem> {
    let has_id = choice.provider_id.value.is_some() || choice.provider_id.by_operator;
    (!has_id && inputs.facts.node.value().is_none())
        .then(|| cannot_find(gravity(inputs), inputs.state.cloud, choice.name.as_str()))
}

fn not_found_without_us(inputs: &Review, name: &str) -> Option<Problem> {
    let default = name_left_alone(inputs.facts).filter(|default| default != name)?;
    let goes_by_name =
        inputs.facts.kubelet.flags.provider_id.is_none() && !is_in_tree(inputs.facts);
    let message = format!(
        "left alone, kubelet would register as {default}, which the {} cloud controller cannot find",
        inputs.state.cloud.label
    );
    (goes_by_name && finds(inputs, &default) == Search::Fails)
        .then(|| Problem::of(Code::DefaultNameNotFound, message))
}

/// Whether the controller finds this machine by that name alone. Unknown without metadata.
pub fn finds(inputs: &Review, name: &str) -> Search {
    let lookup = inputs.lookup();
    lookup.known_server().map_or(Search::Unknown, |server| {
        (lookup.cloud.controller.finds)(inputs.facts, &server, name)
    })
}

/// Until the node has joined, and in a dry run, we also say what a controller would do on a cloud
/// where most clusters have one.
pub fn expects_controller(inputs: &Review) -> bool {
    let looks_ahead = !inputs.state.has_joined() || inputs.purpose == Purpose::Explain;
    inputs.has_controller() || (looks_ahead && !inputs.state.cloud.is_optional())
}

/// Whether anything goes by a name that the node does not have, whatever its provider ID.
fn needs_name(inputs: &Review, choice: &Choice, search: Search) -> Option<Problem> {
    let name = choice.name.as_str();
    let cloud = inputs.state.cloud;
    let is_in_use = cloud.controller.needs_name_for_disks
        || inputs.facts.node.value().is_some_and(|node| node.is_routed);
    let gravity = if is_in_use { gravity(inputs) } else { Gravity::Warning };
    let Some(things) = cloud.controller.needs_name_for.filter(|_| search == Search::Fails) else {
        let misfit = (cloud.controller.misfit)(name, choice.clouds_provider_id.as_ref()?.as_str())?;
        return Some(if misfit.code == Code::ControllerNeedsName {
            misfit.with_gravity(gravity)
        } else {
            misfit
        });
    };
    let message = format!("{} {things} go by the server's name, which is not {name}", cloud.label);
    let problem = Problem::new(gravity, Code::ControllerNeedsName, message);
    let servers_name =
        inputs.lookup().known_server().and_then(|server| server.name).unwrap_or_default();
    let could_be_nodes = NodeName::fresh(&servers_name)
        .is_ok_and(|valid| finds(inputs, valid.as_str()) == Search::Finds);
    let hint = format!(
        "rename the server to {name}, since no node can be called {}",
        quoted(&servers_name)
    );
    Some(if could_be_nodes { problem } else { problem.hint(hint) })
}

fn unsupported_platform(inputs: &Review, choice: &Choice) -> Option<Problem> {
    let platform = &inputs.facts.platform;
    let message = format!(
        "this is {} ({}), which we recognise and do not support",
        platform.value()?,
        platform.origin()
    );
    (inputs.state.cloud.is_none() && choice.provider_id.value.is_none())
        .then(|| Problem::of(Code::PlatformUnsupported, message))
}

/// Why a platform that we know gets no provider ID.
fn left_to_the_controller(inputs: &Review, choice: &Choice) -> Option<Problem> {
    if choice.provider_id.value.is_some() {
        return None;
    }
    if let Some(cloud) = inputs.state.unasked_cloud() {
        let message = format!(
            "nothing shows that a {} cloud controller runs, so the cloud is not asked",
            cloud.label
        );
        return Some(
            Problem::of(Code::CloudNotAsked, message)
                .hint(format!("if one does, use --cloud {}", cloud.id)),
        );
    }
    let cloud = inputs.state.cloud;
    let message = format!(
        "provider IDs on {} have no one spelling, so the controller is left to set it",
        cloud.label
    );
    Some(
        Problem::new(Gravity::Note, Code::ProviderIdUnknown, message)
            .hint(cloud.controller.id_advice?),
    )
}

/// An in-tree provider ignores the hostname and the override, and an external controller does not.
fn would_be_renamed(inputs: &Review, choice: &Choice) -> Option<Problem> {
    let kubelet = &inputs.facts.kubelet;
    if !inputs.purpose.is_survey() || !is_in_tree(inputs.facts) || !inputs.state.has_joined() {
        return None;
    }
    let then = match (&kubelet.drop_in, &kubelet.delivery) {
        (_, Delivery::Outvoted(name)) => name.clone(),
        (DropIn::Installed(_), Delivery::Works)
            if inputs.facts.saved.name.value().is_some() || kubelet.certified_name().is_some() =>
        {
            return None;
        }
        _ => name_left_alone(inputs.facts)?,
    };
    let message = format!("under an external controller, {} would become {then}", choice.name);
    (!choice.name.is(&then)).then(|| Problem::of(Code::WouldBeRenamed, message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::table::{each, levels, run};

    #[test]
    fn a_node_with_neither_the_clouds_name_nor_an_id_cannot_be_found() {
        levels(
            Code::ControllerCannotFind,
            &[
                ("hetzner external | check --name=a --provider-id=none", "error"),
                ("hetzner | check --name=a --provider-id=none", "warning"),
                ("hetzner external | check --provider-id=none", "none"),
                ("hetzner external | check --name=a", "none"),
                ("hetzner external provider-id=$ID | check --name=a", "none"),
            ],
        );
    }

    #[test]
    fn with_no_sign_of_a_controller_only_a_new_node_or_a_dry_run_is_warned() {
        levels(
            Code::ControllerCannotFind,
            &[
                ("hetzner certificate=a | check --provider-id=none", "none"),
                ("hetzner certificate=a | explain --provider-id=none", "warning"),
                ("vsphere | explain --name=a", "none"),
            ],
        );
    }

    #[test]
    fn the_dry_run_says_if_kubelets_own_name_would_not_be_found() {
        levels(
            Code::DefaultNameNotFound,
            &[
                ("hetzner | explain", "warning"),
                ("hetzner | check", "none"),
                ("hetzner hostname=vm | explain --name=a", "none"),
                ("hetzner | explain --name=host", "none"),
                ("hetzner provider-id=hcloud://1 | explain", "none"),
                ("aws in-tree | explain", "none"),
            ],
        );
    }

    #[test]
    fn a_name_that_routes_or_disks_go_by_is_an_error_only_where_they_are_in_use() {
        levels(
            Code::ControllerNeedsName,
            &[
                ("hetzner external certificate=a", "warning"),
                ("hetzner external certificate=a node node.routed", "error"),
                ("hetzner external certificate=vm node node.routed", "none"),
                ("hetzner certificate=a", "none"),
                ("azure external certificate=a", "error"),
                ("gce external certificate=vm.example node node.routed", "error"),
            ],
        );
        levels(Code::RouteMisread, &[("aws external certificate=i-2 node node.routed", "warning")]);
    }

    #[test]
    fn a_server_whose_name_no_node_can_have_must_be_renamed_itself() {
        let renames_server = |server: &str| {
            let outcome = run(&format!("hetzner server={server} external certificate=a"));
            outcome.finding(Code::ControllerNeedsName).remedy.starts_with("rename the server")
        };
        each(renames_server, &[("vm", false), ("VM", true), ("my_vm", true)]);
    }

    #[test]
    fn a_controllers_caveat_is_given_before_the_join_or_under_an_external_provider() {
        levels(
            Code::ControllerNeedsName,
            &[
                ("proxmox | apply --cloud=proxmox --name=a", "warning"),
                ("proxmox external certificate=a", "warning"),
                ("proxmox certificate=a | check --cloud=proxmox", "none"),
            ],
        );
    }

    #[test]
    fn the_dry_run_says_why_there_is_no_provider_id() {
        levels(Code::CloudNotAsked, &[("vultr | explain", "note"), ("vultr | apply", "none")]);
        levels(Code::ProviderIdUnknown, &[("proxmox external | explain", "note")]);
        levels(
            Code::PlatformUnsupported,
            &[("platform=oVirt", "note"), ("platform=oVirt | check --provider-id=a://b", "none")],
        );
    }

    #[test]
    fn an_in_tree_node_would_be_renamed_unless_our_drop_in_holds_its_name() {
        levels(
            Code::WouldBeRenamed,
            &[
                ("aws in-tree certificate=a", "warning"),
                ("aws in-tree certificate=a | apply", "none"),
                ("aws in-tree certificate=host", "none"),
                ("aws in-tree", "none"),
                ("aws certificate=a", "none"),
                ("aws in-tree certificate=a drop-in", "none"),
                ("aws in-tree kubeconfig saved=a drop-in", "none"),
                ("aws in-tree kubeconfig drop-in", "warning"),
                ("aws in-tree certificate=a drop-in outvoted=b", "warning"),
                ("aws in-tree certificate=a outvoted=a", "none"),
            ],
        );
    }
}
