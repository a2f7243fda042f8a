//! `reset` and `uninstall`. Both work offline, and whatever state the configuration is in.

use super::{Outcome, Run, Situation};
use crate::{
    console,
    decide::{Purpose, removal},
    gather::Gatherer,
    host::systemd::unit::Units,
    installer,
    model::{
        facts::Need,
        finding::{Exit, Failure},
        kubelet::DropIn,
        paths,
    },
    output::{
        plan::Change,
        units::{self, BOOT_UNIT},
        write::{self, Lock},
    },
};

pub fn reset(run: &Run) -> Outcome {
    let situation = look(run);
    let warnings = removal::reset(&situation.facts)?;
    let ours =
        [paths::NAME, paths::RECORD, paths::SPARE_RECORD, paths::NODE_ENV, paths::KEEP_HOSTNAME].map(String::from);
    remove(run, &situation, ours.into_iter().chain(delivered_file(&situation)))?;
    warn(&warnings);
    Ok(Exit::Done)
}

pub fn uninstall(run: &Run, force: bool) -> Outcome {
    let mut situation = look(run);
    let kubelet = &situation.facts.kubelet;
    let is_installed = matches!(kubelet.drop_in, DropIn::Installed(_) | DropIn::Broken(..));
    let has_file = installer::terms(kubelet).our_file.is_some_and(|file| file.content.is_some());
    if (is_installed && installer::get(&kubelet.installer).has_drop_in()) || has_file {
        // This is about the machine as it stands, so options for a new choice have no part in it.
        situation.options.all.name = None;
        let choice = situation.decide_offline().choice.ok();
        warn(&removal::uninstall(&situation.facts, choice, force)?);
    }
    // The boot unit goes first, or it could put the drop-in back.
    let units = Units::new(&run.root);
    let files = units.links_to(BOOT_UNIT).into_iter().chain(units.our_drop_ins());
    if remove(run, &situation, files.chain(delivered_file(&situation)).chain([paths::KUBELET_ENV.into()]))? {
        units::reload(&run.root, situation.deadline)?;
    }
    Ok(Exit::Done)
}

/// Every fact that needs no network.
fn look(run: &Run) -> Situation {
    let mut situation = run.look(Purpose::Check);
    let mut gatherer = Gatherer::new(&run.root, &situation.options, situation.deadline, true);
    for need in [Need::Evidence, Need::Serial, Need::MachineUuid, Need::Interfaces] {
        gatherer.supply(need, &mut situation.facts);
    }
    drop(gatherer);
    situation
}

fn delivered_file(situation: &Situation) -> Option<String> {
    installer::terms(&situation.facts.kubelet).our_file.map(|file| file.path)
}

fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| console::say(format!("warning: {warning}")));
}

/// Removes those of the files that exist, and says whether any did.
fn remove(run: &Run, situation: &Situation, paths: impl Iterator<Item = String>) -> Result<bool, Failure> {
    let changes: Vec<_> = paths.filter(|path| run.root.has_entry(path)).map(|path| Change::remove(&path)).collect();
    if changes.is_empty() {
        console::say("nothing to remove");
        return Ok(false);
    }
    let lock = Lock::take(&run.root, situation.deadline)?;
    write::sweep(&run.root, &situation.facts.kubelet, &lock);
    write::commit(&run.root, &changes, Some(&lock))?;
    changes.iter().for_each(|change| console::say(format!("removed {}", change.path)));
    Ok(true)
}
