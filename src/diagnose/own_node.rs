//! This machine's Node, beside what the machine itself shows.

use super::{
    controller,
    levels::Review,
    node,
    node::Context,
    ownership::{Ownership, ownership},
};
use crate::{
    choose::id_grammar,
    cloud,
    model::{
        Basis, Choice, Code, Fact, FaultKind, Gravity, Need, Node, Problem, ProviderId,
        ProviderIdOption, asked, join, quoted, shell_words,
    },
};

pub fn fact<'a>(inputs: &Review<'a>, choice: &Choice) -> Result<&'a Fact<Node>, Need> {
    asked(&inputs.facts.node, Need::Node(choice.name.to_string()))
}

pub fn problems(inputs: &Review, choice: &Choice) -> Result<Vec<Problem>, Need> {
    let name = &choice.name;
    let facts = inputs.facts;
    let node = match fact(inputs, choice)? {
        Fact::Present { value, .. } => value,
        Fact::Failed(fault) if fault.kind == FaultKind::NotRecorded => return Ok(Vec::new()),
        Fact::Failed(fault) if fault.kind == FaultKind::OtherNode => {
            let problem =
                Problem::of(Code::CredentialsDiffer, format!("kubelet may not act as {name}"));
            let hint = format!(
                "give that node's name with `kube-nodename apply --name NAME`, and run `systemctl restart {}`",
                inputs.unit()
            );
            return Ok(vec![problem.because(fault).hint(hint)]);
        }
        Fact::Failed(fault) => {
            return Ok(vec![Problem::of(Code::NodeNotSeen, "cannot read the Node").because(fault)]);
        }
        absent => {
            return Ok(vec![Problem::of(
                Code::NodeMissing,
                format!("{} has no Node {name}", absent.origin()),
            )]);
        }
    };
    if node.name != name.as_str() {
        let message = format!("the Node is {}, and this machine is {name}", quoted(&node.name));
        return Ok(vec![Problem::of(Code::NodeNameDiffers, message)]);
    }
    asked(&facts.machine_uuid, Need::MachineUuid)?;
    asked(&facts.interfaces, Need::Interfaces)?;
    if let Ownership::Anothers(mark) = ownership(facts, inputs.state.owner(), choice, node) {
        let message = format!("the Node {name} was last reported by a machine with {mark}");
        return Ok(vec![Problem::of(Code::NodeOtherMachine, message)]);
    }

    let is_external = facts.kubelet.flags.has_external_provider();
    let cloud = inputs.state.cloud;
    let clouds = choice.clouds_provider_id.as_ref();
    let expected = match (choice.provider_id.value.as_ref(), clouds) {
        // Kubelet's own may have come along in an image, and is then no standard for the Node's.
        (Some(id), Some(_)) if id_grammar::foreign(cloud, id, clouds).is_some() => clouds,
        (Some(id), _) if inputs.installer.has_drop_in() || is_external => Some(id),
        // Where we send none, the cloud's own still shows whether the Node's is another instance's.
        _ => node.provider_id.as_ref().and(clouds),
    };
    let context = Context {
        cloud,
        has_controller: inputs.has_controller(),
        search_by_name: controller::finds(inputs, &node.name),
        provider_id: expected.map(ProviderId::as_str),
        is_regional: expected.is_some_and(|id| node::names_region(id.as_str())),
        how_to_set_id: how_to_set_id(inputs, choice),
    };
    let mut problems = node::judge(node, &context);
    if let Some(problem) = installers_provider_id(inputs, node) {
        problems.retain(|other| other.code != Code::NodeProviderIdOther);
        problems.push(problem);
    }
    problems.extend(address(inputs, &choice.arriving(&facts.kubelet), node));
    problems.extend(node::never_initialized(node, cloud).filter(|_| is_external));
    problems.extend(went_without_id(inputs, choice, node));
    problems.extend(label(inputs, choice, node));
    Ok(problems)
}

/// We named this Node, and metadata was away when it registered. With a controller, that is an error
/// among the Node's own.
fn went_without_id(inputs: &Review, choice: &Choice, node: &Node) -> Option<Problem> {
    let is_ours = matches!(choice.record.source.known(), Some(Basis::From(_) | Basis::Given));
    let is_lacking = is_ours
        && node.provider_id.is_none()
        && !inputs.has_controller()
        && inputs.installer.has_drop_in();
    let id = choice.arriving(&inputs.facts.kubelet).added_provider_id().filter(|_| is_lacking)?;
    let problem = Problem::of(
        Code::ProviderIdUnknown,
        format!("the Node has registered without its provider ID, {id}"),
    );
    Some(problem.hint(
        "before you deploy a cloud controller, run `kube-nodename repair --yes --provider-id auto`",
    ))
}

/// `None` if a plain `repair` sets it.
fn how_to_set_id(inputs: &Review, choice: &Choice) -> Option<String> {
    const OR: &str = "see why the controller has set none, or";
    let cloud = inputs.state.cloud;
    let detected =
        inputs.facts.cloud.value().map(cloud::get).filter(|_| inputs.options.all.cloud.is_none());
    let option = match (choice.record.provider_id_option.known(), cloud.controller.id_advice) {
        (Some(ProviderIdOption::Template(template)), _) => {
            format!("--provider-id {}", shell_words([template.braced().as_str()]))
        }
        _ if choice.provider_id.value.is_some() => return None,
        (_, Some(advice)) => {
            return Some(format!("{OR}, {advice} with `kube-nodename repair --yes`"));
        }
        _ if !cloud.is_none() => "--provider-id auto".into(),
        _ => match detected {
            Some(detected) => format!("--cloud {}", detected.id),
            None => return Some(node::id_for_outsiders(cloud)),
        },
    };
    Some(format!("{OR} run `kube-nodename repair --yes {option}`"))
}

/// An ID from the installer's own controller is a fault once another controller has taken over.
fn installers_provider_id(inputs: &Review, node: &Node) -> Option<Problem> {
    let label = inputs.installer.label;
    let id = node.provider_id.as_ref().filter(|id| inputs.installer.owns_provider_id(id))?;
    let (gravity, state) = match inputs.rancher.controller_is_off {
        true => (Gravity::Unsound, "that controller is off"),
        false
            if inputs.facts.kubelet.flags.has_external_provider()
                && inputs.installer.reissues_certificates() =>
        {
            (Gravity::Warning, "kubelet expects another controller")
        }
        false => return None,
    };
    let message = format!(
        "the Node's provider ID {} is for {label}'s own controller, and {state}",
        quoted(id)
    );
    Some(Problem::new(gravity, Code::NodeProviderIdWrong, message))
}

fn address(inputs: &Review, choice: &Choice, node: &Node) -> Option<Problem> {
    let listed: Vec<_> = node.ips().collect();
    let ours = choice.node_ips.value.iter().filter(|ip| !ip.is_unspecified());
    if let Some(ip) = ours.clone().find(|ip| !listed.is_empty() && !listed.contains(ip)) {
        let message = format!("the Node has {}, and not the node IP {ip}", join(&listed, ", "));
        let hint = format!(
            "restart {}; if the address stays, see the cloud controller's log, since it must know the node IP",
            inputs.unit()
        );
        return Some(Problem::of(Code::NodeIpDiffers, message).hint(hint));
    }
    // The first one is what the API server dials.
    let first = node.internal_ips().next()?;
    let interfaces = inputs.facts.interfaces.value()?;
    let is_clouds =
        inputs.lookup().known_server().is_some_and(|server| server.addresses.contains(&first));
    if is_clouds || ours.clone().any(|ip| *ip == first) {
        return None;
    }
    let message = match interfaces.primary_beside(first) {
        Some(own) => {
            format!(
                "the Node's InternalIP {first} is a further address beside {own}, and may be a virtual IP"
            )
        }
        None if !interfaces.addresses.contains(&first) => {
            format!("the Node's InternalIP {first} is on no interface here")
        }
        None => format!(
            "the Node's InternalIP is {first}, and not the node IP {}",
            ours.clone().next()?
        ),
    };
    Some(Problem::new(Gravity::Warning, Code::NodeIpDiffers, message))
}

fn label(inputs: &Review, choice: &Choice, node: &Node) -> Option<Problem> {
    let now = node.hostname_label.as_ref()?;
    let next = choice.hostname_label.as_deref().unwrap_or(choice.name.as_str());
    let is_ours_to_set =
        !inputs.facts.kubelet.flags.hostname_label && inputs.installer.has_drop_in();
    let message = format!(
        "the label kubernetes.io/hostname is {}, and kubelet's next start makes it {next}",
        quoted(now)
    );
    (is_ours_to_set && now != next).then(|| Problem::of(Code::NodeLabelChanges, message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::table::{each, levels, run};

    #[test]
    fn a_node_that_is_absent_misnamed_or_another_machines_is_an_error() {
        levels(
            Code::NodeMissing,
            &[("protected no-node", "error"), ("protected no-node disabled", "none")],
        );
        levels(Code::NodeNotSeen, &[("protected", "warning")]);
        levels(Code::NodeNameDiffers, &[("protected node node.name=b", "error")]);
        levels(Code::NodeOtherMachine, &[("protected uuid=a node node.uuid=b", "error")]);
    }

    #[test]
    fn the_nodes_provider_id_must_be_this_instances_whatever_kubelet_is_given() {
        let node = |rest: &str| {
            run(&format!("hetzner certificate=vm node {rest}")).level(Code::NodeProviderIdWrong)
        };
        each(
            node,
            &[
                ("external node.id=hcloud://1", "none"),
                ("external node.id=hcloud://2", "error"),
                ("provider-id=hcloud://2 node.id=hcloud://2", "error"),
                ("provider-id=hcloud://2 node.id=hcloud://1", "none"),
                ("external node.id=hcloud://2 | check --provider-id=none", "error"),
            ],
        );
    }

    #[test]
    fn an_id_of_ours_is_the_standard_only_where_it_reaches_kubelet() {
        let level = |machine: &str| {
            let case =
                format!("{machine} certificate=a node node.id=a://b | check --provider-id=a://c");
            run(&case).level(Code::NodeProviderIdWrong)
        };
        each(level, &[("", "error"), ("k0s external", "error"), ("k0s", "none")]);
    }

    #[test]
    fn an_id_from_k3ss_own_controller_is_wrong_once_that_is_off() {
        let node = "k3s certificate=a node node.id=k3s://a";
        levels(
            Code::NodeProviderIdWrong,
            &[
                (node, "none"),
                (&format!("{node} external"), "warning"),
                (&format!("{node} controller-off"), "error"),
            ],
        );
        levels(
            Code::NodeProviderIdOther,
            &[(&format!("aws {node}"), "note"), (&format!("aws {node} controller-off"), "none")],
        );
    }

    #[test]
    fn the_hint_for_a_missing_id_has_the_option_that_would_give_one() {
        let hint = |machine: &str| {
            let outcome = run(&format!("external certificate=vm node {machine}"));
            let remedy = outcome.finding(Code::NodeProviderIdMissing).remedy;
            remedy.split_once("repair --yes ").map_or(String::new(), |it| it.1.replace('`', ""))
        };
        each(
            hint,
            &[
                ("hetzner", ""),
                ("hetzner | check --provider-id=none", "--provider-id auto"),
                ("| check --provider-id=a://{hostname}", "--provider-id 'a://{hostname}'"),
                ("applied hetzner", "--cloud hetzner"),
                ("", "--provider-id 'metal://{hostname}'"),
            ],
        );
    }

    #[test]
    fn a_node_without_our_address_is_an_error() {
        levels(
            Code::NodeIpDiffers,
            &[
                ("eth1=10.1.0.5 --node-ip=10.1.0.5 protected node", "error"),
                ("--node-ip=10.0.0.5 protected node", "none"),
                ("--node-ip=10.0.0.5 protected node node.ips=", "none"),
                ("node-ip=:: protected node", "none"),
            ],
        );
    }

    #[test]
    fn a_first_address_that_is_virtual_absent_or_not_ours_is_a_warning() {
        levels(
            Code::NodeIpDiffers,
            &[
                ("ips=10.0.0.4,10.0.0.5 protected node", "warning"),
                ("ips=10.0.0.4,10.0.0.5 hetzner protected node", "none"),
                ("ips=10.0.0.4,10.0.0.5 --node-ip=10.0.0.5 protected node", "none"),
                ("ips=10.0.0.4 protected node", "warning"),
                (
                    "eth1=10.1.0.5 --node-ip=10.1.0.5 protected node node.ips=10.0.0.5,10.1.0.5",
                    "warning",
                ),
                ("protected node", "none"),
            ],
        );
    }

    #[test]
    fn a_hostname_label_that_our_override_would_change_is_a_warning() {
        levels(
            Code::NodeLabelChanges,
            &[
                ("protected node node.label=other", "warning"),
                ("protected node node.label=host", "none"),
                ("protected node node.label=other own-label", "none"),
                ("protected node node.label=other k0s", "none"),
            ],
        );
    }
}
