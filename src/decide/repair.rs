//! The steps that would make this node sound, in order.

use super::{review::own_node::is_this_machine, start};
use crate::model::{
    code::{Code, Tag},
    decision::{Choice, Decision},
    facts::Facts,
    finding::{Finding, Level},
    node::{Node, Patch},
    values::{Family, NodeIpOption, Selector},
};
use serde_json::json;

pub struct Plan {
    pub steps: Vec<Step>,
    /// The errors that no safe step mends.
    pub left_to_a_person: Vec<Finding>,
}

pub struct Step {
    pub why: String,
    pub action: Action,
}

#[derive(PartialEq)]
pub enum Action {
    Apply,
    SetProviderId(Patch),
    Restart,
    ClearAddresses(Patch),
}

/// The `--node-ip` that a Node with no IP needs, if nothing gives kubelet one yet.
pub fn needed_node_ip(facts: &Facts, decision: &Decision) -> Option<NodeIpOption> {
    let choice = decision.choice.as_ref().ok()?;
    let has_none = choice.record.node_ip_option.known()?.0.is_empty() && !choice.node_ips.by_operator;
    let first = facts.interfaces.value()?.default_route.first().map_or(Family::Ipv4, |ip| Family::of(*ip));
    (has_none && decision.has(Code::NodeNoAddresses)).then(|| NodeIpOption(vec![Selector::Main(first)]))
}

/// `decision` is `check`'s. `apply` is what `apply` would say of the same facts: that it has files to change, or not,
/// or `None` if it would refuse.
pub fn plan(facts: &Facts, decision: &Decision, apply: Option<bool>) -> Plan {
    let (mut steps, mut mended) = (Vec::new(), Vec::new());
    let is_anothers = decision.has_any(Tag::ForeignNode);
    if let (Ok(choice), false) = (&decision.choice, is_anothers) {
        let mut add = |why: &str, action, mends: &[Code]| {
            steps.push(Step { why: why.into(), action });
            mended.extend_from_slice(mends);
        };
        let node = facts.node.value().filter(|node| is_surely_ours(facts, choice, node));
        if apply == Some(true) {
            add(
                "Save the name and options, and install the drop-in.",
                Action::Apply,
                &[Code::SavedNameDiffers, Code::DropInMissing],
            );
        }
        if let Some(patch) = node.and_then(|node| provider_id_patch(node, decision, choice)) {
            let mends = [Code::NodeProviderIdMissing, Code::ControllerCannotFind, Code::WouldBeDeleted];
            add(
                "Set the provider ID. Kubelet sends it only when it creates the Node.",
                Action::SetProviderId(patch),
                &mends,
            );
        }
        // Without a working drop-in, a restart could change the name.
        let will_deliver =
            start::can_deliver(facts, decision) && (apply.is_some() || !decision.has(Code::DropInMissing));
        let will_deliver = will_deliver && !decision.has(Code::DropInOverridden);
        if needs_restart(facts, decision) && (will_deliver || start::keeps_name_anyway(facts, choice)) {
            let mut mends = vec![Code::RunningNameDiffers, Code::NodeMissing, Code::NodeNotReady];
            if decision.has(Code::RestartPending) && !facts.kubelet.flags.has_external_provider() {
                mends.extend([Code::NodeNoAddresses, Code::NodeIpDiffers]);
            }
            add("Restart kubelet, so that it runs with these values.", Action::Restart, &mends);
        }
        if let Some(patch) = node.and_then(|node| addresses_patch(facts, node, choice)) {
            let why = "Clear the address list. Under an external controller, kubelet fills only an empty one.";
            add(why, Action::ClearAddresses(patch), &[Code::NodeNoAddresses]);
        }
    }
    let errors =
        decision.all_findings().filter(|finding| finding.level == Level::Error && !mended.contains(&finding.code));
    Plan { left_to_a_person: errors.collect(), steps }
}

/// Whether a finding is left that kubelet mends by itself once it has had the time.
pub fn is_settling(decision: &Decision) -> bool {
    let passing =
        [Code::NodeMissing, Code::NodeNoAddresses, Code::NodeIpDiffers, Code::NodeNotReady, Code::RunningNameDiffers];
    decision.has(Code::KubeletNotRunning)
        || decision.findings.iter().any(|finding| finding.level == Level::Error && passing.contains(&finding.code))
}

/// With no UUID or provider ID to go by, a Node whose addresses are all elsewhere may be another machine's.
fn is_surely_ours(facts: &Facts, choice: &Choice, node: &Node) -> bool {
    let is_here = |ip| facts.interfaces.value().is_some_and(|interfaces| interfaces.addresses.contains(&ip));
    is_this_machine(facts, choice, node).unwrap_or_else(|| !node.has_ip() || node.ips().any(is_here))
}

fn needs_restart(facts: &Facts, decision: &Decision) -> bool {
    let is_down = decision.has(Code::KubeletNotRunning) && facts.kubelet.kubeconfig.is_some();
    is_down
        || [Code::RunningNameDiffers, Code::RestartPending, Code::NodeMissing].iter().any(|code| decision.has(*code))
}

/// The API server refuses it if the Node has changed at all since we read it.
fn provider_id_patch(node: &Node, decision: &Decision, choice: &Choice) -> Option<Patch> {
    if !decision.has(Code::NodeProviderIdMissing) || decision.has(Code::ProviderIdForeign) {
        return None;
    }
    let id = choice.provider_id.value.as_ref()?;
    let body =
        json!({ "metadata": { "resourceVersion": node.resource_version.as_ref()? }, "spec": { "providerID": id } });
    Some(Patch { node: node.name.clone(), is_status: false, body })
}

/// The restart before it changes the Node's version, so this one tests the Node's identity and the list itself.
fn addresses_patch(facts: &Facts, node: &Node, choice: &Choice) -> Option<Patch> {
    let is_stuck = facts.kubelet.flags.has_external_provider() && !node.addresses.is_empty() && !node.has_ip();
    let body = json!([
        { "op": "test", "path": "/metadata/uid", "value": node.uid.as_ref()? },
        { "op": "test", "path": "/status/addresses", "value": node.addresses },
        { "op": "remove", "path": "/status/addresses" },
    ]);
    (is_stuck && !choice.node_ips.value.is_empty()).then(|| Patch { node: node.name.clone(), is_status: true, body })
}
