//! Has the running kubelet got the choice?

use super::levels::Review;
use crate::{
    choose::{
        alone::{is_wrapped, name_left_alone},
        ending::keeps_name_anyway,
        name::running_name,
        node_ip,
    },
    cloud,
    installer::rancher::our_file::delivered,
    model::{
        Choice, Code, Delivery, DropIn, Gravity, Need, Node, Problem, Running, asked,
        parse_addresses, settle,
    },
};
use std::collections::BTreeSet;

pub fn problems(inputs: &Review, choice: &Choice) -> Result<Vec<Problem>, Need> {
    let Some(running) = asked(&inputs.facts.running, Need::Running)?.value() else {
        return Ok(Vec::new());
    };
    let mut problems = Vec::from_iter(other_name(inputs, choice, running)?);
    if running.is_embedded {
        problems.extend(lacks_our_address(inputs, choice));
        return Ok(problems);
    }
    if inputs.installer.has_drop_in() {
        let choice = &choice.arriving(&inputs.facts.kubelet);
        let lacks = |flag: &str, has: &Option<String>, ours: Option<String>| {
            let ours = ours.filter(|ours| has.as_ref() != Some(ours))?;
            Some(Problem::of(
                Code::RestartPending,
                format!("the running kubelet lacks {flag}={ours}"),
            ))
        };
        // Kubelet sends the provider ID only when it creates the Node, so a restart is of no use to
        // one that exists.
        if inputs.facts.node.value().is_none() && inputs.has_controller() {
            problems.extend(lacks(
                "--provider-id",
                &running.flags.provider_id,
                choice.added_provider_id(),
            ));
        }
        // K3s may reorder a pair.
        let has = parse_addresses(running.flags.node_ip.as_deref().unwrap_or_default());
        if BTreeSet::from_iter(&has) != BTreeSet::from_iter(&choice.node_ips.value) {
            problems.extend(lacks("--node-ip", &None, choice.added_node_ip()));
        }
    }
    // The address may have gone since kubelet started with it.
    let mut ips = parse_addresses(running.flags.node_ip.as_deref().unwrap_or_default());
    ips.retain(|ip| !choice.node_ips.value.contains(ip));
    for ip in node_ip::absent(inputs.facts, &ips)? {
        problems.push(Problem::new(
            Gravity::Unsound,
            Code::NodeIpMissing,
            format!("the running kubelet's --node-ip {ip} is on no interface"),
        ));
    }
    Ok(problems)
}

/// A kubelet with no flag for it has the hostname of its start, of which today's says nothing.
fn other_name(
    inputs: &Review,
    choice: &Choice,
    running: &Running,
) -> Result<Option<Problem>, Need> {
    let (name, kubelet, node) = (&choice.name, &inputs.facts.kubelet, &inputs.facts.node);
    let differs = |message| Some(Problem::of(Code::RunningNameDiffers, message));
    let is_told = match cloud::in_tree_source(running.flags.cloud_provider.as_deref()) {
        Some(field) => !field.is_hostname(),
        None => running.flags.hostname_override.is_some(),
    };
    if is_told {
        let its = settle(running_name(&inputs.survey_lookup(), running))?.ok().flatten();
        if let Some(its) = its.filter(|its| its != name) {
            return Ok(differs(format!("the running kubelet calls itself {its}, not {name}")));
        }
    }
    // Only a unit that shows kubelet's flags tells what its next start does.
    let is_foreseeable = !is_told || (kubelet.exec_start.value().is_some() && !is_wrapped(kubelet));
    let is_at_risk = is_foreseeable
        && inputs.installer.has_drop_in()
        && !keeps_name_anyway(inputs.facts, choice);
    let Some(next) = name_left_alone(inputs.facts).filter(|next| is_at_risk && !name.is(next))
    else {
        return Ok(None);
    };
    let gets_ours = matches!(kubelet.drop_in, DropIn::Installed(_))
        && kubelet.delivery == Delivery::Works
        && !kubelet.awaits_reload();
    // A Node stays Ready for a while after a restart that has locked kubelet out.
    let since = inputs.facts.health.value().and_then(|it| it.running_since.as_ref());
    let predates_kubelet = |node: &Node| {
        node.heartbeat.as_ref().zip(since).is_some_and(|(heard, since)| heard < since)
    };
    Ok(match node.value() {
        _ if !gets_ours => differs(format!("a start of kubelet takes the name {next}, not {name}")),
        _ if is_told || running.is_embedded => None,
        Some(node) if node.is_reporting() && !predates_kubelet(node) => None,
        Some(_) => differs(format!(
            "the running kubelet has not been given the name {name}, and does not report as it"
        )),
        None => Some(Problem::of(
            Code::RestartPending,
            format!(
                "the running kubelet lacks --hostname-override={name}, so its name is not known"
            ),
        )),
    })
}

/// The flags of an embedded kubelet cannot be seen, but its Node and our file show which address it
/// has.
fn lacks_our_address(inputs: &Review, choice: &Choice) -> Option<Problem> {
    let ours = choice.added_node_ip().filter(|_| inputs.rancher.our_file.is_some())?;
    let has: Vec<_> = match inputs.facts.node.value() {
        Some(node) => node.ips().collect(),
        None => parse_addresses(&delivered(inputs.rancher, "node-ip").unwrap_or_default()),
    };
    let message = format!("{} has not started with the node IP {ours}", inputs.installer.label);
    choice
        .node_ips
        .value
        .iter()
        .any(|ip| !has.contains(ip))
        .then(|| Problem::of(Code::RestartPending, message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::table::levels;

    #[test]
    fn the_running_kubelet_must_have_the_chosen_name() {
        levels(
            Code::RunningNameDiffers,
            &[
                ("certificate=a running=b", "error"),
                ("certificate=a running", "error"),
                ("certificate=a running=a", "error"),
                ("certificate=a running=a drop-in", "none"),
                ("certificate=a running=a wrapper", "none"),
                ("k3s our-file=a certificate=a embedded", "none"),
                ("certificate=a embedded", "error"),
                ("certificate=host embedded", "none"),
                ("protected running hostname=new node", "none"),
                ("protected running hostname=new", "none"),
                ("protected running hostname=new node node.ready=Unknown", "error"),
            ],
        );
    }

    #[test]
    fn a_restart_is_pending_for_a_provider_id_only_if_a_controller_awaits_a_new_node() {
        levels(
            Code::RestartPending,
            &[
                ("hetzner external protected running-id= no-node", "warning"),
                ("hetzner external protected running-id= node", "none"),
                ("hetzner external protected no-node", "none"),
                ("hetzner protected running-id= no-node", "none"),
            ],
        );
    }

    #[test]
    fn a_restart_is_pending_for_another_address_but_not_for_another_order() {
        let dual = "ips=10.0.0.5,fd00::5 --node-ip=dual protected";
        levels(
            Code::RestartPending,
            &[
                (&format!("{dual} running-ip=10.0.0.5"), "warning"),
                (&format!("{dual} running-ip=fd00::5,10.0.0.5"), "none"),
            ],
        );
    }

    #[test]
    fn the_address_of_a_kubelet_inside_k3s_is_seen_on_its_node_or_in_our_file() {
        let k3s = "k3s eth1=10.1.0.5 --node-ip=10.1.0.5 protected embedded";
        levels(
            Code::RestartPending,
            &[
                (&format!("{k3s} our-file=host,10.1.0.5 node"), "warning"),
                (&format!("{k3s} our-file=host node node.ips=10.1.0.5"), "none"),
                (&format!("{k3s} our-file=host"), "warning"),
                (&format!("{k3s} our-file=host,10.1.0.5"), "none"),
            ],
        );
    }

    #[test]
    fn an_address_that_has_gone_since_kubelet_started_is_an_error() {
        levels(
            Code::NodeIpMissing,
            &[
                ("protected running-ip=10.9.9.9", "error"),
                ("protected running-ip=10.0.0.5", "none"),
            ],
        );
    }
}
