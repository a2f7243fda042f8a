//! `reset` and `uninstall`. Both work offline, and whatever state the configuration is in.

use super::{Outcome, Run, Situation};
use crate::{
    decide::Purpose,
    gather::Gatherer,
    log,
    model::{
        code::Code,
        fact::{Fact, FaultKind},
        facts::{Facts, Need},
        finding::{Exit, Failure},
        kubelet::DropIn,
        paths,
        record::Basis,
    },
    output::{
        plan::Change,
        units::{self, BOOT_UNIT},
        write::{self, Lock},
    },
};

const RENAME_STEPS: &str = "to rename this node:
  1. kubectl drain NAME --ignore-daemonsets && kubectl delete node NAME
  2. kubeadm reset    (or stop kubelet, and delete its kubeconfig and /var/lib/kubelet/pki)
  3. kube-nodename reset
  4. kube-nodename apply    (with the new --from or --name)
  5. kubeadm join ... --node-name \"$(kube-nodename print name)\"";

pub fn reset(run: &Run) -> Outcome {
    let situation = run.look(Purpose::Apply);
    let kubelet = &situation.facts.kubelet;
    match &kubelet.client_certificate {
        Fact::Present { value: name, origin } => {
            let failure = Failure::conflict(Code::ResetRefused, format!("this node is registered as {name}"));
            let steps = RENAME_STEPS.replace("NAME", name.as_str());
            return Err(failure.because(format!("{origin} holds its client certificate")).hint(steps));
        }
        Fact::Failed(fault) if fault.kind == FaultKind::Unreadable => {
            return Err(Failure::lacking("kubelet's credentials", fault));
        }
        Fact::Failed(fault) => {
            let failure =
                Failure::conflict(Code::ResetRefused, "this node may be registered: it has damaged credentials");
            return Err(failure.because(fault).hint(RENAME_STEPS));
        }
        _ => {}
    }
    remove(run, &situation, [paths::NAME, paths::RECORD, paths::NODE_ENV].map(String::from))?;
    if let Some((name, path)) = kubelet.credentials() {
        log::say(format!(
            "warning: {path} still names {name}, and the next start adopts that name unless you delete it"
        ));
    } else if let Some(name) = kubelet.flags.effective_override() {
        log::say(format!(
            "warning: kubelet is still given --hostname-override={name}, and the next start adopts that name"
        ));
    }
    Ok(Exit::Done)
}

pub fn uninstall(run: &Run, force: bool) -> Outcome {
    let mut situation = run.look(Purpose::Check);
    let installed = match situation.facts.kubelet.drop_in.clone() {
        DropIn::Installed(path) | DropIn::Broken(path, _) => Some(path),
        DropIn::Missing | DropIn::Masked => None,
    };
    if installed.is_some() {
        let mut gatherer = Gatherer::new(&run.root, &situation.options, situation.deadline, true);
        gatherer.supply(Need::Interfaces, &mut situation.facts);
        announce_losses(&mut situation, force)?;
    }

    let folders = run.root.list("/etc/systemd/system").unwrap_or_default();
    let links = folders
        .iter()
        .filter(|name| name.ends_with(".wants"))
        .map(|name| format!("/etc/systemd/system/{name}/{BOOT_UNIT}"));
    // The boot unit goes first, or it could put the drop-in back.
    if remove(run, &situation, links.chain(installed).chain([paths::KUBELET_ENV.into()]))? {
        units::reload(&run.root)?;
    }
    Ok(Exit::Done)
}

/// Says what kubelet would lose without us, and refuses if that is its name.
fn announce_losses(situation: &mut Situation, force: bool) -> Result<(), Failure> {
    // This is about the machine as it stands, so options for a new choice have no part in it.
    situation.options.all.name = None;
    let choice = situation.decide_offline().choice.ok().filter(|choice| !matches!(choice.basis, Basis::From(_)));
    let Facts { kubelet, saved, .. } = &situation.facts;
    let known = kubelet.credentials().map(|(name, _)| name.clone()).or_else(|| saved.name.value()?.parse().ok());
    let Some(name) = choice.as_ref().map(|choice| choice.name.clone()).or(known) else { return Ok(()) };
    let flags = choice.map_or_else(|| vec![format!("--hostname-override={name}")], |choice| choice.flags());

    let alone = situation.facts.name_left_alone().unwrap_or_default();
    if name.is(&alone) || kubelet.flags.naming_provider().is_some() {
        if flags.len() > 1 {
            log::say(format!("warning: kubelet keeps its name, but no longer gets {}", flags[1..].join(" ")));
        }
        return Ok(());
    }
    let message = format!("without kube-nodename, kubelet would change its name from {name} to {alone}");
    let remedy =
        format!("add to KUBELET_EXTRA_ARGS in /etc/default/kubelet or /etc/sysconfig/kubelet:\n  {}", flags.join(" "));
    if force {
        log::say(format!("warning: {message}\nhint: {remedy}"));
        return Ok(());
    }
    let hint = format!("{remedy}\nor go on with `kube-nodename uninstall --force`");
    Err(Failure::conflict(Code::UninstallRefused, message).hint(hint))
}

/// Removes those of the files that exist, and says whether any did.
fn remove(run: &Run, situation: &Situation, paths: impl IntoIterator<Item = String>) -> Result<bool, Failure> {
    let exists = |path: &String| run.root.locate_entry(path).and_then(std::fs::symlink_metadata).is_ok();
    let changes: Vec<_> = paths.into_iter().filter(exists).map(|path| Change::remove(&path)).collect();
    if changes.is_empty() {
        log::say("nothing to remove");
        return Ok(false);
    }
    let lock = Lock::take(&run.root, situation.deadline)?;
    write::sweep(&run.root, &lock);
    write::commit(&run.root, &changes)?;
    changes.iter().for_each(|change| log::say(format!("removed {}", change.path)));
    Ok(true)
}
