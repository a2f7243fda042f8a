//! Picks a Kubernetes node's name, keeps it, and hands it to kubelet.
//!
//! The interface is the command line, and [`run`] is all of it. Inside, data flows one way:
//! `gather` makes facts, `decide` makes a decision, `output` makes files and reports, and
//! `commands` joins them.

#![forbid(unsafe_code)]

mod audit;
mod choose;
mod cli;
mod cloud;
mod cluster;
mod commands;
mod console;
mod diagnose;
mod document;
mod gather;
mod host;
mod installer;
mod model;
mod net;
mod options;
mod output;
mod repair;
mod root;
#[cfg(any(test, fuzzing))]
mod testing;
mod yaml;

use crate::model::Exit;
use model::{Code, Problem};
use std::{ffi::OsString, process::ExitCode};
#[cfg(fuzzing)]
pub use testing::fuzz;

/// Runs the program with these arguments, the first being its name.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let arguments: Vec<_> = arguments.into_iter().collect();
    let wants_json = cli::wants_json(&arguments);
    let tell_programs = |failure: &Problem| {
        if wants_json {
            let _ = console::data(&output::json::failed(failure));
        }
    };
    let exit = match cli::Cli::read(arguments) {
        Ok(cli) => commands::run(cli)
            .inspect_err(tell_programs)
            .unwrap_or_else(|failure| output::report::fail(&failure)),
        Err(error) => {
            let _ = error.print();
            if error.use_stderr() {
                tell_programs(
                    &Problem::of(Code::InputInvalid, "the command line is invalid").because(error),
                );
                Exit::Usage
            } else {
                Exit::Done
            }
        }
    };
    ExitCode::from(exit as u8)
}
