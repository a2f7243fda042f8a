//! One round of the chart's pod, on its host. It succeeds when the pod may be Ready.

use crate::{
    cli::{TypedOptions, agent::Mode},
    commands::{
        Outcome, Run, Situation,
        check::NodeSource,
        protect,
        publish::{Publisher, own_report},
        remove, show,
    },
    decide::{Purpose, gate::Approved},
    host::pod,
    model::{
        code::Code,
        decision::Decision,
        finding::{Exit, Failure, Finding, Level},
        kubelet::{DropIn, Loaded},
        paths,
        report::Protection,
    },
    options::Given,
    output::{binary, report, units},
};
use std::{fs, path::Path};

pub fn perform(run: &Run, mode: Mode) -> Outcome {
    let (result, level) = match mode {
        Mode::Observe => (forecast(run), Level::Warning),
        Mode::Protect => (protect(run).map(|()| None), Level::Error),
        Mode::Remove => match remove_from_host(run) {
            Ok(()) => return withdraw(run),
            Err(failure) => return tell(run, Some(failure.into_finding(Level::Error))).map(|_| Exit::Conflict),
        },
    };
    let is_refused = result.is_err();
    let finding = match result {
        Ok(pending) => pending.map(|what| what.into_finding(level)),
        Err(failure) if matches!(failure.code, Code::HostUnfit) => Some(failure.into_finding(level)),
        Err(failure) => {
            Some(failure.clone().hint(failure.remedy()).with_code(Code::ProtectRefused).into_finding(level))
        }
    };
    let is_protected = tell(run, finding)? == Protection::Protected;
    Ok(if mode == Mode::Observe || (is_protected && !is_refused) { Exit::Done } else { Exit::Conflict })
}

fn pending(run: &Run) -> Result<(Option<Approved>, Decision), Failure> {
    if let Some(reason) = pod::unfitness(&run.root) {
        return Err(Failure::conflict(Code::HostUnfit, format!("this host cannot be protected: {reason}")));
    }
    let (situation, decision) = protect::examine(run);
    Ok((protect::pending(run, &situation, &decision)?, decision))
}

/// A dry run of `protect`: what it has left to do, or why it would stop.
fn forecast(run: &Run) -> Result<Option<Failure>, Failure> {
    let (Some(approved), _) = pending(run)? else { return Ok(None) };
    let (.., choice) = approved.parts();
    let added = choice.flags_beside_the_name().iter().map(|flag| format!(" {flag}")).collect::<String>();
    let added = if added.is_empty() { added } else { format!(", and from kubelet's next start add{added}") };
    Ok(Some(Failure::conflict(Code::ProtectPending, format!("protecting would keep the name {}{added}", choice.name))))
}

fn protect(run: &Run) -> Result<(), Failure> {
    match pending(run)? {
        (Some(approved), decision) => protect::write(run, &approved, &decision),
        (None, _) => binary::update(&run.root, &[]),
    }
}

/// The binary goes last, and only once systemd is known not to need it.
fn remove_from_host(run: &Run) -> Result<(), Failure> {
    let (before, _) = remove::remove_delivery(run, false)?;
    // An earlier pod may have been killed between removing the drop-in and telling systemd.
    let is_loaded =
        |situation: &Situation| situation.facts.kubelet.loaded.value().is_some_and(|it| *it != Loaded::WithoutUs);
    if is_loaded(&before) {
        units::reload(&run.root, before.deadline)?;
    }
    let after = run.restarted().look(Purpose::Check);
    let kubelet = &after.facts.kubelet;
    if is_loaded(&after) || kubelet.loaded.fault().is_some() || matches!(kubelet.drop_in, DropIn::Installed(_)) {
        let failure = Failure::conflict(Code::UninstallRefused, format!("{} may still run the binary", kubelet.unit()));
        return Err(failure.hint(format!("see `systemctl cat {}`, and remove the line that runs it", kubelet.unit())));
    }
    binary::remove(&run.root)?;
    let folder_of = |file: &str| run.root.locate(Path::new(file).with_file_name(""));
    let _ = folder_of(paths::LOCK).and_then(fs::remove_dir_all);
    // This fails, as it should, if the folder has another drop-in.
    kubelet.drop_ins().for_each(|(unit, _)| _ = folder_of(&paths::drop_in(unit)).and_then(fs::remove_dir));
    Ok(())
}

fn withdraw(run: &Run) -> Outcome {
    let mut situation = remove::look(run);
    let decision = situation.decide_offline();
    remove::withdraw_report(run, &situation, &decision).map(|()| Exit::Done)
}

/// Checks the node as it stands, and publishes that with what the round has to add. The chart's naming options may
/// have been refused, so they have no part in it.
fn tell(run: &Run, addition: Option<Finding>) -> Result<Protection, Failure> {
    let given = run.given();
    let variables = Given { settings: given.settings.for_looking(), ..given };
    let run = Run { typed: TypedOptions::default(), variables, ..run.restarted() };
    let source = NodeSource::ApiServer(None);
    let (situation, mut decision) = source.examine(&run);
    add(&mut decision, addition);
    let is_sound = decision.count(Level::Error) == 0;
    if Publisher::find(&run, &source, &situation, &decision)?.publish(own_report(&run, &decision, is_sound))? {
        show(&report::checked(&decision, &situation.facts, is_sound, run.is_verbose))?;
    }
    Ok(decision.protection())
}

fn add(decision: &mut Decision, addition: Option<Finding>) {
    decision.findings.extend(addition);
    decision.findings.sort_by_key(|finding| (finding.level, finding.code));
}
