//! What the commands read from their arguments' files, and write on stdout and stderr.

use crate::{
    console,
    model::{Code, Decision, Exit, Level, Problem},
    output::report,
    root,
    root::MIB,
};
use std::{fs::File, io, path::Path};

pub type Outcome = Result<Exit, Problem>;

const INPUT_LIMIT: u64 = 16 * MIB;

pub fn log_warnings(decision: &Decision) {
    for finding in decision.findings.iter().filter(|finding| finding.level != Level::Note) {
        console::say(report::finding(finding, false));
    }
}

/// A file named on the command line, or stdin for `-`. It may be a pipe, and `--root` does not
/// apply.
pub fn read_input(path: &Path) -> Result<String, String> {
    let bytes = match path.to_str() {
        Some("-") => root::read_limited(io::stdin(), INPUT_LIMIT),
        _ => File::open(path).and_then(|file| root::read_limited(file, INPUT_LIMIT)),
    };
    bytes.map(|bytes| root::decode(&bytes)).map_err(|error| error.to_string())
}

pub fn unusable(flag: &str, path: &Path, cause: String, hint: &str) -> Problem {
    bad_input(format!("cannot use {flag} {}", path.display())).because(cause).hint(hint)
}

/// Writes data on stdout.
pub fn emit(text: &str) -> Outcome {
    written(console::data(text))
}

/// Writes a report for people on stdout.
pub fn show(text: &str) -> Outcome {
    written(console::show(text))
}

fn written(result: io::Result<()>) -> Outcome {
    let failure = Problem::of(Code::WriteFailed, "cannot write to stdout");
    result
        .map(|()| Exit::Done)
        .map_err(|error| failure.because(error).hint("see where it is redirected"))
}

pub fn bad_input(message: impl Into<String>) -> Problem {
    Problem::of(Code::InputInvalid, message)
}

/// Turns a failure into a warning.
pub fn tolerate(result: Result<(), Problem>) {
    if let Err(failure) = result {
        console::say(report::finding(&failure.into_finding(Level::Warning), false));
    }
}
