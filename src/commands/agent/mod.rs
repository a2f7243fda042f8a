//! The process that a pod starts. It stays in its container, where the readiness probe and the termination message are,
//! and leaves the host to a child. Each round is a new child, so nothing piles up in a pod that runs for months.

mod round;

use super::{Outcome, Run, repair};
use crate::{
    cli::{
        OwnNode,
        agent::{Mend, Round, Task},
    },
    console,
    host::pod,
    model::{
        code::Code,
        finding::{Exit, Failure},
    },
    output::{binary, pod::termination_message},
};
use std::{
    fs,
    io::{self, ErrorKind},
    path::Path,
    process::Command,
    time::Duration,
};

const FIRST_RETRY: Duration = Duration::from_secs(5);
/// A round that hangs leaves the last one's file behind.
const READY_FOR: Duration = Duration::from_secs(3600);

pub fn run(run: Run, task: Task) -> Outcome {
    match task {
        Task::Run { round, interval, ready_file } => keep_running(&run, &round, interval, &ready_file),
        Task::Round(Round { mode, node }) => round::perform(&on_host(run, node)?, mode),
        Task::Ready { ready_file } => {
            let written = fs::metadata(ready_file).and_then(|file| file.modified());
            if written.is_ok_and(|time| time.elapsed().unwrap_or_default() < READY_FOR) {
                return Ok(Exit::Done);
            }
            console::say("the last round has not gone well; `kubectl nodename` or this pod's log says why");
            Ok(Exit::Conflict)
        }
        Task::Repair { mend, result_file } => {
            let output = child(&run, "mend", mend.words()).output().map_err(|error| broken("start a child", error))?;
            let [log, steps] = [&output.stderr, &output.stdout].map(|bytes| String::from_utf8_lossy(bytes));
            let _ = console::data(&format!("{log}{steps}"));
            fs::write(result_file, termination_message(&log, &steps))
                .map_err(|error| broken("leave its result", error))?;
            Ok(Exit::of_child(output.status.code()))
        }
        Task::Mend(Mend { node, yes }) => repair::repair(&on_host(run, node)?, OwnNode::default(), yes),
    }
}

fn keep_running(run: &Run, round: &Round, interval: Duration, ready_file: &Path) -> Outcome {
    set_ready(ready_file, false)?;
    let mut retry = FIRST_RETRY;
    loop {
        let status = child(run, "round", round.words()).status().map_err(|error| broken("start a child", error))?;
        set_ready(ready_file, status.success())?;
        let pause = if status.success() { interval } else { retry.min(interval) };
        retry = if status.success() { FIRST_RETRY } else { pause * 2 };
        std::thread::sleep(pause.mul_f64(0.8 + 0.4 * fastrand::f64()));
    }
}

fn set_ready(file: &Path, is_ready: bool) -> Result<(), Failure> {
    match if is_ready { fs::write(file, "ready\n") } else { fs::remove_file(file) } {
        Err(error) if is_ready || error.kind() != ErrorKind::NotFound => Err(broken("say whether it is ready", error)),
        _ => Ok(()),
    }
}

/// This program again, with the same options.
fn child(run: &Run, task: &str, words: Vec<String>) -> Command {
    let mut command = Command::new(binary::OWN);
    command.args(["agent", task]).args(words).args(run.typed.words()).args(run.is_verbose.then_some("-v"));
    command.args(run.root.folder().into_iter().flat_map(|folder| [Path::new("--root"), folder]));
    command
}

/// Under `--root`, that folder stands for the host.
fn on_host(run: Run, node: String) -> Result<Run, Failure> {
    if run.root.is_live() {
        pod::enter_host().map_err(|error| broken("enter its host", error).hint("run it privileged, with hostPID"))?;
    }
    Ok(Run { pod_on: Some(node), ..run })
}

fn broken(what: &str, error: io::Error) -> Failure {
    Failure::new(Exit::Other, Code::WriteFailed, format!("the pod cannot {what}")).because(error)
}
