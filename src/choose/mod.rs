//! The decision: a pure function of facts and options.
//!
//! It works out the machine's standing first. Each later stage takes that, returns its value, and
//! reports its problems to the notes, which says which of them stop this command.
//!
//! When a stage meets a fact that has not been gathered, it stops with a `Need`. `supply` gets that
//! fact and decides again. So the rules alone say what is fetched, and a replay takes the same path
//! as a live run.

pub mod alone;
pub mod clones;
pub mod fingerprint;
pub mod id_grammar;
pub mod inputs;
pub mod instance;
pub mod label;
pub mod membership;
pub mod name;
pub mod node_ip;
pub mod notes;
pub mod own_files;
pub mod provider_id;
pub mod record;
pub mod selector;
pub mod signs;
pub mod sources;
pub mod standing;
pub mod start;
pub mod state;

use crate::{
    installer,
    model::{
        decision::Choice,
        facts::{Facts, Need},
        finding::{Failure, Problem},
        occasion::Occasion,
        step::{Step, settle},
    },
    options::Options,
};
use inputs::Inputs;
use notes::Notes;

pub fn choose<'a>(
    facts: &'a Facts,
    options: &'a Options,
    occasion: Occasion,
) -> Result<(Inputs<'a>, Notes, Result<Choice, Failure>), Need> {
    let (state, problems) = standing::assess(facts, options, occasion)?;
    let installer = installer::get(&facts.kubelet.installer);
    let rules = installer::rules(&facts.kubelet);
    let inputs = Inputs { facts, options, occasion, installer, rules, state };
    let mut notes = Notes::new(&inputs);
    let choice = settle(in_stages(&inputs, problems, &mut notes))?;
    Ok((inputs, notes, choice))
}

fn in_stages(inputs: &Inputs, standing_problems: Vec<Problem>, notes: &mut Notes) -> Step<Choice> {
    notes.raise(own_files::problems(inputs))?;
    notes.raise(standing_problems)?;
    let pick = name::pick(inputs, notes)?;
    let label = label::hostname_label(inputs, &pick, notes)?;
    let node_ips = node_ip::choose(inputs, notes)?;
    // This comes last, because it waits only briefly for metadata that no other stage has needed.
    let identity = provider_id::identify(inputs, notes)?;
    Ok(Choice {
        record: record::build(inputs, &pick, &label, &node_ips, &identity)?,
        provisional: inputs.state.is_provisional(),
        has_joined: inputs.state.has_joined(),
        name: pick.name,
        basis: pick.basis,
        reason: pick.reason,
        provider_id: identity.provider_id,
        node_ips: node_ips.delivered,
        hostname_label: label.delivered,
    })
}
