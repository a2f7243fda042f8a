//! Picks a Kubernetes node's name, keeps it, and hands it to kubelet.
//!
//! The interface is the command line, and [`run`] is all of it. Inside, data flows one way: `gather` makes facts,
//! `decide` makes a decision, `output` makes files and reports, and `commands` joins them.

#![forbid(unsafe_code)]

mod cli;
mod cloud;
mod cluster;
mod commands;
mod console;
mod decide;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod gather;
mod host;
mod installer;
mod model;
mod net;
mod options;
mod output;
#[cfg(test)]
mod properties;
mod root;
mod yaml;

use model::finding::Exit;
use std::{ffi::OsString, process::ExitCode};

/// Runs the program with these arguments, the first being its name.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let exit = match cli::Cli::read(arguments.into_iter().collect()) {
        Ok(cli) => commands::run(cli).unwrap_or_else(|failure| {
            console::say(output::report::failure(&failure));
            failure.exit
        }),
        Err(error) => {
            let _ = error.print();
            if error.use_stderr() { Exit::Usage } else { Exit::Done }
        }
    };
    u8::from(exit).into()
}
