//! Findings about a choice. Nothing here can change it.

mod addresses;
mod controller;
mod delivery;
mod down;
mod name;
mod network;
pub mod node;
pub mod own_node;
pub mod ownership;
pub mod publish;
mod running;
pub mod supply;

use crate::{
    choose::{Case, Purpose, choose, levels::Ledger, standing},
    installer,
    model::{
        code::Code,
        decision::{Choice, Decision},
        facts::{Facts, Need},
        finding::Problem,
        step::{Step, settle},
    },
    options::Options,
};

fn decide(facts: &Facts, options: &Options, purpose: Purpose) -> Result<Decision, Need> {
    let (standing, problems) = standing::assess(facts, options, purpose)?;
    let installer = installer::get(&facts.kubelet.installer);
    let case = Case {
        facts,
        options,
        purpose,
        installer,
        terms: installer::terms(&facts.kubelet),
        standing,
    };
    let mut ledger = Ledger::new(&case);
    let choice = settle(choose(&case, problems, &mut ledger))?;
    let reviewed = settle(review(&case, choice.as_ref().ok(), &mut ledger))?;
    Ok(ledger.close(reviewed.and(choice)))
}

fn review(case: &Case, choice: Option<&Choice>, ledger: &mut Ledger) -> Step<()> {
    let disabled_by = case.facts.kubelet.disabled_by.as_ref();
    let judges_node = case.purpose == Purpose::Check && disabled_by.is_none();
    if let Some(choice) = choice {
        // The Node is asked for first, so that a silent cloud or DNS server cannot use up its time.
        if judges_node {
            own_node::fact(case, choice)?;
        }
        ledger.raise(name::problems(case, choice))?;
        name::drift(case, choice, ledger)?;
        ledger.raise(controller::problems(case, choice)?)?;
        ledger.raise(addresses::problems(case, choice))?;
    }
    ledger.raise(delivery::problems(case, choice))?;
    if !case.purpose.is_survey() {
        return Ok(());
    }
    network::hostnames(case, ledger)?;
    let Some(choice) = choice else { return Ok(()) };
    network::dns(case, choice, ledger)?;
    if let Some(setting) = disabled_by {
        let message = format!("this machine runs no kubelet, and so has no Node: {setting}");
        ledger.raise([Problem::of(Code::KubeletDisabled, message)])?;
    }
    if judges_node {
        ledger.raise(down::problems(case, choice)?)?;
        ledger.raise(running::problems(case, choice)?)?;
        ledger.raise(own_node::problems(case, choice)?)?;
    }
    Ok(())
}
