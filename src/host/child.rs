//! Other programs, run under a deadline.

use rustix::process::{Pid, Signal, kill_process};
use std::{
    io,
    process::{Command, Output},
    sync::mpsc,
    thread,
    time::Instant,
};

/// `None` if it has been killed at the deadline. Only the streams that are piped are kept.
pub fn output_by(deadline: Instant, command: &mut Command) -> io::Result<Option<Output>> {
    let child = command.spawn()?;
    let pid = Pid::from_child(&child);
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(child.wait_with_output()))?;
    let output = receiver.recv_timeout(deadline.saturating_duration_since(Instant::now()));
    output.inspect_err(|_| _ = kill_process(pid, Signal::KILL)).ok().transpose()
}
