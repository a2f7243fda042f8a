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
pub mod publish;
mod running;
pub mod supply;

use crate::{
    choose::{choose, notes::Notes},
    diagnose::levels::{Purpose, Review},
    model::{
        code::Code,
        decision::{Choice, Decision},
        facts::{Facts, Need},
        finding::{Failure, Problem},
        step::{Step, settle},
    },
    options::Options,
};

pub fn decide(facts: &Facts, options: &Options, purpose: Purpose) -> Result<Decision, Need> {
    let (case, mut notes, choice) = choose(facts, options, purpose.occasion())?;
    let case = Review { case, purpose };
    let reviewed = settle(review(&case, choice.as_ref().ok(), &mut notes))?;

    let for_this_machine = |what: Failure| {
        if case.terms.etcd.is_some() { what.with_etcd() } else { what }.with_unit(case.unit())
    };
    let mut findings = Vec::new();
    for Problem { gravity, what } in notes.problems {
        let finding = for_this_machine(what).into_finding(purpose.level(gravity));
        if !findings.contains(&finding) {
            findings.push(finding);
        }
    }
    match purpose {
        Purpose::Check => findings.sort_by_key(|finding| (finding.level, finding.code)),
        _ => findings.sort_by_key(|finding| finding.level),
    }
    Ok(Decision {
        choice: reviewed.and(choice).map_err(for_this_machine),
        cloud: case.standing.cloud_id.clone(),
        has_controller: case.has_controller(),
        disk: case.standing.disk.owner(),
        sighting: case.standing.sighting.clone(),
        candidates: notes.rows,
        findings,
    })
}

fn review(case: &Review, choice: Option<&Choice>, notes: &mut Notes) -> Step<()> {
    let disabled_by = case.facts.kubelet.disabled_by.as_ref();
    let judges_node = case.purpose == Purpose::Check && disabled_by.is_none();
    if let Some(choice) = choice {
        // The Node is asked for first, so that a silent cloud or DNS server cannot use up its time.
        if judges_node {
            own_node::fact(case, choice)?;
        }
        notes.raise(name::problems(case, choice))?;
        name::drift(case, choice, notes)?;
        notes.raise(controller::problems(case, choice)?)?;
        notes.raise(addresses::problems(case, choice))?;
    }
    notes.raise(delivery::problems(case, choice))?;
    if !case.purpose.is_survey() {
        return Ok(());
    }
    network::hostnames(case, notes)?;
    let Some(choice) = choice else { return Ok(()) };
    network::dns(case, choice, notes)?;
    if let Some(setting) = disabled_by {
        let message = format!("this machine runs no kubelet, and so has no Node: {setting}");
        notes.raise([Problem::of(Code::KubeletDisabled, message)])?;
    }
    if judges_node {
        notes.raise(down::problems(case, choice)?)?;
        notes.raise(running::problems(case, choice)?)?;
        notes.raise(own_node::problems(case, choice)?)?;
    }
    Ok(())
}
