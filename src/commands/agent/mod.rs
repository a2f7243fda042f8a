//! The process that a pod starts. It stays in its container, where the readiness probe and the
//! termination message are, and leaves the host to a child. Each round is a new child, so nothing
//! piles up in a pod that runs for months.

mod readiness;
mod round;

use super::{repair, run::Run, streams::Outcome};
use crate::{
    cli::{
        OwnNode, TypedOptions,
        agent::{RepairArguments, Round, Task},
    },
    console,
    host::{child::output_by, pod},
    model::{Code, Exit, Problem},
    net::backoff::Backoff,
    output::{binary, repair::termination_message},
};
use readiness::Readiness;
use std::{
    fs, io,
    path::Path,
    process::Command,
    thread,
    time::{Duration, Instant},
};

const RETRIES: Backoff = Backoff::between([5000, 3_600_000]);
/// The pause while two pods share the node, and the one after that.
const SHARED_INTERVAL: Duration = Duration::from_secs(15);
const ROUND_LIMIT: Duration = Duration::from_secs(180);

pub fn run(run: Run, task: Task) -> Outcome {
    match task {
        Task::Run { round, interval, ready_file } => {
            keep_running(&run, &round, interval, &Readiness(ready_file))
        }
        Task::Round(Round { mode, node }) => {
            // All that a round is told comes from the chart.
            let run = Run { variables: run.given(), typed: TypedOptions::default(), ..run };
            round::perform(&on_host(run, node)?, mode)
        }
        Task::Ready { ready_file } if Readiness(ready_file.clone()).is_ready() => Ok(Exit::Done),
        Task::Ready { .. } => {
            console::say(
                "the last round has not gone well; `kubectl nodename` or this pod's log says why",
            );
            Ok(Exit::Conflict)
        }
        Task::Repair { arguments, result_file } => {
            let output = child(&run, "mend", arguments.words())
                .output()
                .map_err(|error| broken("start a child", error))?;
            let [mut log, steps] =
                [&output.stderr, &output.stdout].map(|bytes| String::from_utf8_lossy(bytes));
            if output.status.code().is_none() {
                log.to_mut().push_str(&format!(
                    "error: repair was killed, perhaps for want of memory: {}\n",
                    output.status
                ));
            }
            let _ = console::data(&format!("{log}{steps}"));
            fs::write(result_file, termination_message(&log, &steps))
                .map_err(|error| broken("leave its result", error))?;
            Ok(Exit::of_child(output.status.code()))
        }
        Task::RepairOnHost(RepairArguments { node, yes }) => {
            repair::repair(&on_host(run, node)?.with_stored_naming(), OwnNode::default(), yes)
        }
    }
}

/// In an update, the new pod starts beside the old one. The old one then rests, and stays Ready,
/// which is what halts the update if the new one fails. Only a pod that is Ready rests, since
/// an old one that has restarted looks like the new one.
fn keep_running(run: &Run, round: &Round, interval: Duration, readiness: &Readiness) -> Outcome {
    let record =
        |result: io::Result<()>| result.map_err(|error| broken("say whether it is ready", error));
    record(readiness.begin())?;
    let mut retries = RETRIES;
    let mut is_ready = false;
    loop {
        let (was_ready, is_shared) = (is_ready, pod::has_successor(&run.root));
        if !(is_shared && is_ready) {
            is_ready = run_round(run, round).map_err(|error| broken("start a child", error))?;
        }
        record(readiness.set(is_ready))?;
        if is_ready {
            retries = RETRIES;
        }
        let usual = if is_ready { interval } else { retries.pause().min(interval) };
        let pause = if is_shared { usual.min(SHARED_INTERVAL) } else { usual };
        // Pods that start together must not write together. The pause is never longer, since two
        // machines on one Node may show only in the next round.
        let spread = if is_ready && !was_ready { 1.0 } else { 0.2 };
        thread::sleep(pause.mul_f64(1.0 - spread * fastrand::f64()));
    }
}

/// Returns whether it has gone well.
fn run_round(run: &Run, round: &Round) -> io::Result<bool> {
    let output = output_by(Instant::now() + ROUND_LIMIT, &mut child(run, "round", round.words()))?;
    if output.is_none() {
        console::say("warning: this round has hung, and is ended");
    }
    Ok(output.is_some_and(|it| it.status.success()))
}

/// This program again, with the same options.
fn child(run: &Run, task: &str, words: Vec<String>) -> Command {
    let mut command = Command::new(binary::OWN);
    command
        .args(["agent", task])
        .args(words)
        .args(run.typed.words())
        .args(run.is_verbose.then_some("-v"));
    command.args(run.root.folder().into_iter().flat_map(|folder| [Path::new("--root"), folder]));
    // Kubelet's credential plugin may look there.
    command.env("HOME", "/root");
    command
}

/// Under `--root`, that folder stands for the host.
fn on_host(run: Run, node: String) -> Result<Run, Problem> {
    if run.root.is_live() {
        pod::enter_host().map_err(|error| {
            broken("enter its host", error).hint("run it privileged, with hostPID")
        })?;
    }
    Ok(run.in_pod(node))
}

fn broken(what: &str, error: io::Error) -> Problem {
    Problem::of(Code::WriteFailed, format!("the pod cannot {what}")).because(error)
}
