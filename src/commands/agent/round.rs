//! One round of the chart's pod, on its host. It succeeds when the pod may be Ready.

use crate::{
    commands::{
        node_source::NodeSource,
        protect, publish, remove,
        run::{EXAMINATION_LIMIT, Run, Situation},
        streams::{Outcome, show},
    },
    diagnose::levels::Purpose,
    host::{pod, systemd::unit::Units},
    model::{Code, Decision, Exit, Finding, Level, Loaded, Mode, Problem, Protection, Tag, paths},
    output::{binary, plan::Change, report, units, write, write::Lock},
    repair::gate::Approved,
};
use std::{fs, path::Path, time::Instant};

pub fn perform(run: &Run, mode: Mode) -> Outcome {
    match mode {
        Mode::Observe => {
            let finding = forecast(run).unwrap_or_else(|failure| Some(refusal(failure)));
            check_and_publish(run, mode, finding.map(|it| it.into_finding(Level::Warning)))
                .map(|_| Exit::Done)
        }
        Mode::Protect => {
            let finding =
                protect(run).err().map(|failure| refusal(failure).into_finding(Level::Error));
            let is_refused = finding.is_some();
            let protection = check_and_publish(run, mode, finding)?;
            Ok(if protection == Protection::Protected && !is_refused {
                Exit::Done
            } else {
                Exit::Conflict
            })
        }
        Mode::Remove => match remove_from_host(run) {
            Ok(()) => {
                let mut situation = remove::read_offline(run);
                let decision = situation.decide_offline();
                publish::withdraw(run, &situation, &decision).map(|()| Exit::Done)
            }
            Err(failure) => check_and_publish(run, mode, Some(failure.into_finding(Level::Error)))
                .map(|_| Exit::Conflict),
        },
    }
}

/// Whatever has kept us from protecting the node, with its own hint.
fn refusal(failure: Problem) -> Problem {
    let hint = failure.remedy();
    if failure.code == Code::HostUnfit {
        failure
    } else {
        failure.hint(hint).with_code(Code::ProtectRefused)
    }
}

fn pending(run: &Run) -> Result<(Option<Approved>, Decision), Problem> {
    if let Some(reason) = pod::unfitness(&run.root) {
        return Err(Problem::of(
            Code::HostUnfit,
            format!("this host cannot be protected: {reason}"),
        ));
    }
    let (situation, decision) = protect::examine(run);
    Ok((protect::pending(run, &situation, &decision)?, decision))
}

/// A dry run of `protect`: what it has left to do, or why it would stop.
fn forecast(run: &Run) -> Result<Option<Problem>, Problem> {
    let (Some(approved), _) = pending(run)? else { return Ok(None) };
    let (.., choice) = approved.parts();
    let added =
        choice.flags_beside_the_name().iter().map(|flag| format!(" {flag}")).collect::<String>();
    let added = if added.is_empty() {
        added
    } else {
        format!(", and from kubelet's next start add{added}")
    };
    Ok(Some(Problem::of(
        Code::ProtectPending,
        format!("protecting would keep the name {}{added}", choice.name),
    )))
}

fn protect(run: &Run) -> Result<(), Problem> {
    if let (Some(approved), decision) = pending(run)? {
        return protect::write(run, &approved, &decision);
    }
    let lock = Lock::take(&run.root, Instant::now() + EXAMINATION_LIMIT)?;
    let is_needed = has_drop_in(run) || run.root.has(run.binary_path()?);
    if is_needed { binary::update(&run.root, &[], &lock) } else { Ok(()) }
}

fn has_drop_in(run: &Run) -> bool {
    !Units::new(&run.root).our_drop_ins().is_empty()
}

/// The binary goes last, under the lock, and only once systemd is known not to need it.
fn remove_from_host(run: &Run) -> Result<(), Problem> {
    let (before, _) = remove::remove_delivery(run, false)?;
    // An earlier pod may have been killed between removing the drop-in and telling systemd.
    let is_loaded = |situation: &Situation| {
        situation.facts.kubelet.loaded.value().is_some_and(|it| *it != Loaded::WithoutUs)
    };
    if is_loaded(&before) {
        units::reload(&run.root, before.deadline)?;
    }
    let lock = Lock::take(&run.root, Instant::now() + EXAMINATION_LIMIT)?;
    let after = run.restarted().read_machine(Purpose::Check);
    let kubelet = &after.facts.kubelet;
    if is_loaded(&after) || kubelet.loaded.fault().is_some() || has_drop_in(run) {
        let failure = Problem::of(
            Code::UninstallRefused,
            format!("{} may still run the binary", kubelet.unit()),
        );
        return Err(failure.hint(format!(
            "see `systemctl cat {}`, and remove the line that runs it",
            kubelet.unit()
        )));
    }
    binary::remove(&run.root, &lock)?;
    write::commit(&run.root, &[Change::remove(paths::CHART_CONFIG)], Some(&lock))?;
    let folder_of = |file: &str| run.root.locate(Path::new(file).with_file_name(""));

    // The lock's own file goes last, since another run may begin as soon as it has gone.
    let _ =
        write::commit(&run.root, &[paths::NODE_ENV, paths::LOCK].map(Change::remove), Some(&lock));
    let _ = folder_of(paths::LOCK).and_then(fs::remove_dir);
    Ok(())
}

/// Checks the node as it stands, and publishes that with what the round has to add. The chart's
/// naming options may have been refused, so they have no part in it.
fn check_and_publish(
    run: &Run,
    mode: Mode,
    addition: Option<Finding>,
) -> Result<Protection, Problem> {
    let run = run.restarted().with_stored_naming();
    let source = NodeSource::ApiServer(None);
    let (situation, mut decision) = source.examine(&run);
    if mode == Mode::Observe {
        for finding in
            decision.findings.iter_mut().filter(|finding| finding.code().is(Tag::Unprotected))
        {
            finding.level = finding.level.max(Level::Warning);
        }
    }
    decision.findings.extend(addition);
    decision.findings.sort_by_key(|finding| (finding.level, finding.code()));
    if publish::publish(&run, &source, &situation, &decision, Some(mode))? {
        show(&report::checked(&decision, &situation.facts, decision.is_sound(), run.is_verbose))?;
    }
    Ok(decision.protection())
}
