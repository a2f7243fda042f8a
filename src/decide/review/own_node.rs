//! This machine's Node, beside what the machine itself shows.

use super::{
    controller,
    node::{self, Context},
};
use crate::{
    cloud,
    decide::{Case, provider_id},
    model::{
        code::Code,
        decision::Choice,
        fact::{Fact, FaultKind},
        facts::{Facts, Need, asked},
        finding::Problem,
        join,
        node::Node,
        quoted, swapped_uuid,
        values::{ProviderId, ProviderIdOption},
    },
};

pub fn fact<'a>(case: &Case<'a>, choice: &Choice) -> Result<&'a Fact<Node>, Need> {
    asked(&case.facts.node, Need::Node(choice.name.to_string()))
}

pub fn problems(case: &Case, choice: &Choice) -> Result<Vec<Problem>, Need> {
    let (name, facts) = (&choice.name, case.facts);
    let node = match fact(case, choice)? {
        Fact::Present { value, .. } => value,
        Fact::Failed(fault) if fault.kind == FaultKind::NotRecorded => return Ok(Vec::new()),
        Fact::Failed(fault) => {
            return Ok(vec![Problem::warning(Code::NodeNotSeen, format!("cannot read the Node: {fault}"))]);
        }
        absent => {
            return Ok(vec![Problem::unsound(Code::NodeMissing, format!("{} has no Node {name}", absent.origin()))]);
        }
    };
    if node.name != name.as_str() {
        let message = format!("the Node is {}, and this machine is {name}", quoted(&node.name));
        return Ok(vec![Problem::unsound(Code::NodeNameDiffers, message)]);
    }
    asked(&facts.machine_uuid, Need::MachineUuid)?;
    if is_this_machine(facts, choice, node) == Some(false) {
        let uuid = quoted(node.system_uuid.as_deref().unwrap_or_default());
        let message = format!("the Node {name} was last reported by a machine with another UUID, {uuid}");
        return Ok(vec![Problem::unsound(Code::NodeOtherMachine, message)]);
    }

    let is_external = facts.kubelet.flags.has_external_provider();
    let (cloud, clouds) = (case.standing.cloud, choice.record.cloud_provider_id.as_ref());
    let expected = match (choice.provider_id.value.as_ref(), clouds) {
        // Kubelet's own may have come along in an image, and is then no standard for the Node's.
        (Some(id), Some(_)) if provider_id::foreign(cloud, id, clouds).is_some() => clouds,
        (Some(id), _) if case.installer.has_drop_in() || is_external => Some(id),
        // Where we send none, the cloud's own still shows whether the Node's is another instance's.
        _ => node.provider_id.as_ref().and(clouds),
    };
    let context = Context {
        cloud,
        has_controller: is_external,
        is_found_by_name: controller::finds(case, &node.name),
        provider_id: expected.map(ProviderId::as_str),
    };
    let mut problems = node::judge(node, &context);
    if choice.provider_id.value.is_none() {
        let is_off = choice.record.provider_id_option.known() == Some(&ProviderIdOption::None);
        let option = if is_off { "auto" } else { "TEMPLATE" };
        for problem in problems.iter_mut().filter(|problem| problem.what.code == Code::NodeProviderIdMissing) {
            *problem = problem.clone().hint(format!(
                "see why the controller has set none, or run `kube-nodename repair --provider-id {option}`"
            ));
        }
    }
    asked(&facts.interfaces, Need::Interfaces)?;
    problems.extend(address(case, choice, node));
    problems.extend(label(case, choice, node));
    Ok(problems)
}

/// By the provider ID if that is this instance's, else by the UUID that kubelet reports. `None` if neither tells.
pub fn is_this_machine(facts: &Facts, choice: &Choice, node: &Node) -> Option<bool> {
    if let Some((ours, theirs)) = choice.record.cloud_provider_id.as_ref().zip(node.provider_id.as_ref())
        && cloud::get(&choice.record.cloud).is_same_instance(ours.as_str(), theirs)
    {
        return Some(true);
    }
    let (ours, theirs) = (facts.machine_uuid.value()?, node.system_uuid.as_ref()?.to_ascii_lowercase());
    Some(*ours == theirs || swapped_uuid(ours) == Some(theirs))
}

fn address(case: &Case, choice: &Choice, node: &Node) -> Option<Problem> {
    let listed: Vec<_> = node.ips().collect();
    let ours = choice.node_ips.value.iter().filter(|ip| !ip.is_unspecified());
    if let Some(ip) = ours.clone().find(|ip| !listed.is_empty() && !listed.contains(ip)) {
        let message = format!("the Node has {}, and not the node IP {ip}", join(&listed, ", "));
        let hint = format!(
            "restart {}; if the address stays, see the cloud controller's log, since it must know the node IP",
            case.unit()
        );
        return Some(Problem::unsound(Code::NodeIpDiffers, message).hint(hint));
    }
    // The first one is what the API server dials.
    let (first, interfaces) = (node.internal_ips().next()?, case.facts.interfaces.value()?);
    let is_clouds = case.lookup().known_server().is_some_and(|server| server.addresses.contains(&first));
    if is_clouds || ours.clone().any(|ip| *ip == first) {
        return None;
    }
    let message = match interfaces.primary_beside(first) {
        Some(own) => {
            format!("the Node's InternalIP {first} is a further address beside {own}, and may be a virtual IP")
        }
        None if !interfaces.addresses.contains(&first) => {
            format!("the Node's InternalIP {first} is on no interface here")
        }
        None => format!("the Node's InternalIP is {first}, and not the node IP {}", ours.clone().next()?),
    };
    Some(Problem::warning(Code::NodeIpDiffers, message))
}

fn label(case: &Case, choice: &Choice, node: &Node) -> Option<Problem> {
    let now = node.hostname_label.as_ref()?;
    let next = choice.hostname_label.as_deref().unwrap_or(choice.name.as_str());
    let is_ours_to_set = !case.facts.kubelet.flags.hostname_label && case.installer.has_drop_in();
    let message =
        format!("the label kubernetes.io/hostname is {}, and kubelet's next start makes it {next}", quoted(now));
    (is_ours_to_set && now != next).then(|| Problem::warning(Code::NodeLabelChanges, message))
}
