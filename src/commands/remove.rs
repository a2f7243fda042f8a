//! `reset` and `uninstall`. Both work without a network, and whatever state the configuration is
//! in.

use super::{
    publish,
    run::{Run, Situation},
    streams::Outcome,
};
use crate::{
    commands::node_source::NodeSource,
    console,
    diagnose::levels::Purpose,
    gather::{BRIEF, Gatherer},
    host::systemd::{manager, unit::Units},
    installer,
    model::{Code, Decision, DropIn, Exit, Need, Problem, paths},
    output::{
        plan::Change,
        units,
        units::{BOOT_UNIT, CHECK_TIMER},
        write,
        write::Lock,
    },
    repair::removal,
};
use std::path::Path;

pub fn reset(run: &Run) -> Outcome {
    let situation = read_offline(run);
    // Only a refusal asks the cluster, so that its steps spare another machine's Node.
    let is_contested = || NodeSource::ApiServer(None).examine(run).1.has(Code::NodeOtherMachine);
    let warnings = removal::reset(&situation.facts, is_contested)?;
    let ours = [
        paths::NAME,
        paths::RECORD,
        paths::SPARE_RECORD,
        paths::LEASE_SEEN,
        paths::NODE_ENV,
        paths::KEEP_HOSTNAME,
    ]
    .map(String::from);
    let pin = [installer::pin_path(&situation.facts.kubelet)];
    remove(run, &situation, pin.into_iter().chain(ours).chain(delivered_file(&situation)))?;
    warn(&warnings);
    Ok(Exit::Done)
}

pub fn uninstall(run: &Run, force: bool) -> Outcome {
    let (mut situation, decision) = remove_delivery(run, force)?;
    // Without a kubeconfig, nothing was published.
    if situation.facts.kubelet.kubeconfig.is_some() {
        situation.options.all.timeout.get_or_insert(BRIEF);
        match publish::withdraw(run, &situation, &decision) {
            Err(failure) if failure.exit == Exit::Usage => log::debug!("{}", failure.in_one_line()),
            Err(failure) => console::say(format!(
                "note: any report stays on the Node: {}",
                failure.in_one_line()
            )),
            Ok(()) => {}
        }
    }
    Ok(Exit::Done)
}

/// The part of `uninstall` that is on the machine. It returns how the machine stood before.
pub fn remove_delivery(run: &Run, force: bool) -> Result<(Situation, Decision), Problem> {
    let mut situation = read_offline(run);
    // This is about the machine as it stands, so options for a new choice have no part in it.
    situation.options.all.name = None;
    let decision = situation.clone().decide_offline();
    let kubelet = &situation.facts.kubelet;
    let is_installed = matches!(kubelet.drop_in, DropIn::Installed(_) | DropIn::Broken(..));
    let has_file = kubelet.rancher.our_text().is_some();
    if (is_installed && kubelet.installer().has_drop_in()) || has_file {
        warn(&removal::uninstall(&situation.facts, decision.choice.clone().ok(), force)?);
    }
    // Our own units go first, or they could put the drop-in and the report back.
    let units = Units::new(&run.root);
    let timer = units.links_to(CHECK_TIMER);
    if !timer.is_empty() && manager::is_reachable(&run.root) {
        units::systemctl(&["stop", CHECK_TIMER], situation.deadline)?;
    }
    let files = timer.into_iter().chain(units.links_to(BOOT_UNIT)).chain(units.our_drop_ins());
    if remove(
        run,
        &situation,
        files
            .chain(delivered_file(&situation))
            .chain([paths::KUBELET_ENV, paths::KEEP_HOSTNAME].map(String::from)),
    )? {
        units::reload(&run.root, situation.deadline)?;
    }
    Ok((situation, decision))
}

/// Every fact that needs no network.
pub fn read_offline(run: &Run) -> Situation {
    let mut situation = run.read_machine(Purpose::Check);
    let mut gatherer = Gatherer::new(&run.root, &situation.options, situation.deadline, true);
    for need in [Need::Evidence, Need::Serial, Need::MachineUuid, Need::Interfaces, Need::Running] {
        gatherer.supply(need, &mut situation.facts);
    }
    drop(gatherer);
    situation
}

fn delivered_file(situation: &Situation) -> Option<String> {
    situation.facts.kubelet.rancher.our_file.clone().map(|file| file.path)
}

fn warn(warnings: &[String]) {
    for warning in warnings {
        console::say(format!("warning: {warning}"));
    }
}

/// Removes those of the files that exist, and says whether any did.
fn remove(
    run: &Run,
    situation: &Situation,
    paths: impl Iterator<Item = String>,
) -> Result<bool, Problem> {
    let changes: Vec<_> =
        paths.filter(|path| run.root.has_entry(path)).map(|path| Change::remove(&path)).collect();
    if changes.is_empty() {
        console::say("nothing to remove");
        return Ok(false);
    }
    let lock = Lock::take(&run.root, situation.deadline)?;
    write::sweep(&run.root, &situation.facts.kubelet, &lock);
    write::commit(&run.root, &changes, Some(&lock))?;
    for change in &changes {
        console::say(format!("removed {}", change.path));
        // This fails, as it should, if the folder has another file.
        let folder = Path::new(&change.path).parent().filter(|it| {
            it.ends_with("config.yaml.d") || it.to_string_lossy().ends_with(".service.d")
        });
        let _ = folder.map(|folder| run.root.locate(folder).and_then(std::fs::remove_dir));
    }
    Ok(true)
}
