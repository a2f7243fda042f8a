//! Findings about a choice. Nothing here can change it.

mod addresses;
mod controller;
mod delivery;
mod down;
pub mod levels;
mod name;
mod network;
pub mod node;
pub mod own_node;
pub mod ownership;
mod provider_id;
pub mod publish;
pub mod rival;
mod running;
pub mod supply;

use crate::{
    choose::{choose, ending, notes::Notes},
    diagnose::levels::{Purpose, Review},
    model::{Choice, Code, Decision, Facts, Gravity, Need, Problem, Step, asked, settle},
    options::Options,
};

pub fn decide(facts: &Facts, options: &Options, purpose: Purpose) -> Result<Decision, Need> {
    let (inputs, mut notes, choice) = choose(facts, options, purpose.occasion())?;
    let inputs = Review { inputs, purpose };
    let reviewed = settle(review(&inputs, choice.as_ref().ok(), &mut notes))?;

    let for_this_machine = |what: Problem| {
        if inputs.rancher.has_etcd { what.with_etcd() } else { what }.with_unit(inputs.unit())
    };
    let mut findings = Vec::new();
    for what in notes.problems {
        // A node that has registered starts without the answer, so it is only not known.
        let is_unknown = what.code == Code::SourceUnanswered && inputs.state.has_registered();
        let gravity = if is_unknown { Gravity::Warning } else { what.gravity };
        let finding = for_this_machine(what).into_finding(purpose.level(gravity));
        if !findings.contains(&finding) {
            findings.push(finding);
        }
    }
    match purpose {
        Purpose::Check => findings.sort_by_key(|finding| (finding.level, finding.code())),
        _ => findings.sort_by_key(|finding| finding.level),
    }
    Ok(Decision {
        is_owed: ending::is_owed(&inputs, choice.as_ref().err()),
        choice: reviewed.and(choice).map_err(for_this_machine),
        cloud: inputs.state.cloud_id.clone(),
        has_controller: inputs.has_controller(),
        disk: inputs.state.owner(),
        refusal: inputs.state.refusal.clone(),
        candidates: notes.rows,
        findings,
    })
}

fn review(inputs: &Review, choice: Option<&Choice>, notes: &mut Notes) -> Step<()> {
    let disabled_by = inputs.facts.kubelet.disabled_by.as_ref();
    let judges_node = inputs.purpose == Purpose::Check && disabled_by.is_none();
    if let Some(choice) = choice {
        // The Node is asked for first, so that a silent cloud or DNS server cannot use up its time.
        if judges_node {
            own_node::fact(inputs, choice)?;
            asked(&inputs.facts.running, Need::Running)?;
        }
        notes.raise(addresses::kubelets_own(inputs, choice)?)?;
        notes.raise(provider_id::problems(inputs, choice))?;
        notes.raise(name::problems(inputs, choice))?;
        notes.raise(name::provisional(inputs, choice)?)?;
        name::drift(inputs, choice, notes)?;
        notes.raise(controller::problems(inputs, choice)?)?;
        notes.raise(addresses::problems(inputs, choice))?;
    }
    notes.raise(delivery::problems(inputs, choice))?;
    if !inputs.purpose.is_survey() {
        return Ok(());
    }
    network::hostnames(inputs, notes)?;
    let Some(choice) = choice else { return Ok(()) };
    network::dns(inputs, choice, notes)?;
    if let Some(setting) = disabled_by {
        let message = format!("this machine runs no kubelet, and so has no Node: {setting}");
        notes.raise([Problem::of(Code::KubeletDisabled, message)])?;
    }
    if judges_node {
        notes.raise(down::problems(inputs, choice)?)?;
        notes.raise(running::problems(inputs, choice)?)?;
        notes.raise(own_node::problems(inputs, choice)?)?;
    }
    Ok(())
}
