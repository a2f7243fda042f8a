//! The choice: which name, provider ID and address kubelet gets. It is a pure function of facts
//! and options.
//!
//! `assess` works out the node's state first. Each later stage takes that, returns its value, and
//! notes its problems. When a stage meets a fact that has not been gathered, it stops with a
//! `Need`, and the caller gets that fact and asks again. So the rules alone say what is fetched,
//! and a replay takes the same path as a live run.

pub mod alone;
mod assess;
pub mod copies;
pub mod default_name;
pub mod ending;
pub mod fingerprint;
pub mod id_grammar;
pub mod inputs;
mod instance;
mod label;
mod membership;
pub mod name;
pub mod node_ip;
pub mod notes;
mod own_files;
mod provider_id;
mod record;
mod selector;
pub mod signs;
pub mod sources;
pub mod state;

use crate::{
    choose::inputs::Occasion,
    model::{Choice, Facts, Need, Problem, Step, paths, settle},
    options::Options,
};
use inputs::Inputs;
use notes::Notes;
use state::Membership;

pub fn choose<'a>(
    facts: &'a Facts,
    options: &'a Options,
    occasion: Occasion,
) -> Result<(Inputs<'a>, Notes, Result<Choice, Problem>), Need> {
    let (state, problem) = assess::assess(facts, options, occasion)?;
    let installer = facts.kubelet.installer();
    let rancher = &facts.kubelet.rancher;
    let inputs = Inputs { facts, options, occasion, installer, rancher, state };
    let mut notes = Notes::new(&inputs);
    let choice = settle(in_stages(&inputs, problem, &mut notes))?;
    Ok((inputs, notes, choice))
}

fn in_stages(inputs: &Inputs, about_the_disk: Option<Problem>, notes: &mut Notes) -> Step<Choice> {
    notes.raise(own_files::problems(inputs))?;
    notes.raise(about_the_disk)?;
    let pick = name::pick(inputs, notes)?;
    let label = label::hostname_label(inputs, &pick, notes)?;
    let node_ips = node_ip::choose(inputs, notes)?;
    // This comes last, because it waits only briefly for metadata that no other stage has needed.
    let identity = provider_id::identify(inputs, notes)?;
    Ok(Choice {
        record: record::build(inputs, &pick, &label, &node_ips, &identity)?,
        has_joined: inputs.state.has_joined(),
        awaits_mount: inputs.state.membership == Membership::AwaitingMount
            || has_lost_our_folder(inputs.facts),
        name: pick.name,
        basis: pick.basis,
        reason: pick.reason,
        provider_id: identity.provider_id,
        clouds_provider_id: identity.instance.provider_id,
        node_ips: node_ips.delivered,
        hostname_label: label.delivered,
    })
}

/// `/etc/kubernetes` has been moved aside, or is not mounted. If we made it anew, the old one could
/// not be moved back.
fn has_lost_our_folder(facts: &Facts) -> bool {
    facts.saved.lacks_folder
        && facts.pin.value().is_some()
        && facts
            .kubelet
            .flags
            .kubeconfig
            .as_ref()
            .is_some_and(|path| path.starts_with(paths::FOLDER))
        && facts.kubelet.has_credentials()
}
