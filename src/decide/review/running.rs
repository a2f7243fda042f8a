//! Has the running kubelet got the choice?

use crate::{
    decide::{Case, name::running_name, node_ip},
    model::{
        code::Code,
        decision::Choice,
        facts::{Need, asked},
        finding::{Gravity, Problem},
        network::parse_addresses,
        step::settle,
    },
};
use std::collections::BTreeSet;

pub fn problems(case: &Case, choice: &Choice) -> Result<Vec<Problem>, Need> {
    let Some(running) = asked(&case.facts.running, Need::Running)?.value() else {
        return Ok(Vec::new());
    };
    if running.is_embedded {
        return Ok(Vec::from_iter(lacks_our_address(case, choice)));
    }
    let mut problems = Vec::new();
    if let Ok(Some(name)) = settle(running_name(&case.survey_lookup(), running))?
        && name != choice.name
    {
        let message = format!("the running kubelet calls itself {name}, not {}", choice.name);
        problems.push(Problem::of(Code::RunningNameDiffers, message));
    }
    if case.installer.has_drop_in() {
        let choice = &choice.arriving(&case.facts.kubelet);
        let lacks = |flag: &str, has: &Option<String>, ours: Option<String>| {
            let ours = ours.filter(|ours| has.as_ref() != Some(ours))?;
            Some(Problem::of(
                Code::RestartPending,
                format!("the running kubelet lacks {flag}={ours}"),
            ))
        };
        // Kubelet sends the provider ID only when it creates the Node, so a restart is of no use to
        // one that exists.
        if case.facts.node.value().is_none() && case.has_controller() {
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
    for ip in node_ip::absent(case.facts, &ips)? {
        problems.push(Problem::new(
            Gravity::Unsound,
            Code::NodeIpMissing,
            format!("the running kubelet's --node-ip {ip} is on no interface"),
        ));
    }
    Ok(problems)
}

/// The flags of an embedded kubelet cannot be seen, but its Node and our file show which address it
/// has.
fn lacks_our_address(case: &Case, choice: &Choice) -> Option<Problem> {
    let ours = choice.added_node_ip().filter(|_| case.terms.our_file.is_some())?;
    let has: Vec<_> = match case.facts.node.value() {
        Some(node) => node.ips().collect(),
        None => case.installer.delivered(&case.terms).node_ips,
    };
    let message = format!("{} has not started with the node IP {ours}", case.installer.label);
    choice
        .node_ips
        .value
        .iter()
        .any(|ip| !has.contains(ip))
        .then(|| Problem::of(Code::RestartPending, message))
}
