//! Picks a Kubernetes node's name, keeps it, and hands it to kubelet.
//!
//! The interface is the command line, and [`run`] is all of it. Inside, data flows one way: `gather` makes facts,
//! `decide` makes a decision, `output` makes files and reports, and `commands` joins them.

#![forbid(unsafe_code)]

mod cli;
mod commands;
mod config;
mod decide;
mod gather;
mod log;
mod model;
mod output;
mod root;
mod systemd;

use clap::Parser;
use std::{ffi::OsString, process::ExitCode};

/// Runs the program with these arguments, the first being its name.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let exit = match cli::Cli::try_parse_from(arguments) {
        Ok(cli) => commands::run(cli).unwrap_or_else(|failure| {
            log::say(output::report::failure(&failure));
            failure.exit
        }),
        Err(error) => {
            let _ = error.print();
            if error.use_stderr() { model::finding::Exit::Usage } else { model::finding::Exit::Done }
        }
    };
    u8::from(exit).into()
}
