//! The two output streams, and the log that `-v` turns on. None of them can make a run panic.

use crate::model::without_logins;
use anstyle::{AnsiColor, Style};
use std::{
    io,
    io::{ErrorKind, Write},
    time::Duration,
};

/// A wait longer than this is announced.
pub const SILENT_WAIT: Duration = Duration::from_secs(1);

/// Shows our own log lines. Those of libraries stay off, since some of them quote tokens and keys.
pub fn start_log() {
    let _ = env_logger::Builder::new()
        .filter_module(env!("CARGO_CRATE_NAME"), log::LevelFilter::Debug)
        .format(|out, record| {
            writeln!(out, "debug: {}", one_line(&without_logins(&record.args().to_string())))
        })
        .try_init();
}

/// Writes a line on stderr.
pub fn say(line: impl AsRef<str>) {
    let _ = anstream::stderr().write_all(painted(&format!("{}\n", line.as_ref())).as_bytes());
}

/// Writes a report for people on stdout.
pub fn show(text: &str) -> io::Result<()> {
    write_out(anstream::stdout(), &painted(text))
}

/// Writes data on stdout.
pub fn data(text: &str) -> io::Result<()> {
    write_out(io::stdout(), text)
}

/// A reader that has gone away is no error.
fn write_out(mut stream: impl Write, text: &str) -> io::Result<()> {
    match stream.write_all(text.as_bytes()).and_then(|()| stream.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Colours the word that starts an error or a warning. Anstream takes the colour out again unless
/// the stream is a terminal and `NO_COLOR` is unset.
fn painted(text: &str) -> String {
    let paint = |line: &str| {
        let line = escaped(&without_logins(line), &['\n', '\t']);
        let (word, rest) = line.split_at(line.find([':', '[']).unwrap_or(0));
        let colour = match word {
            "error" => AnsiColor::Red,
            "warning" => AnsiColor::Yellow,
            _ => return line,
        };
        let style = Style::new().fg_color(Some(colour.into())).bold();
        format!("{style}{word}{style:#}{rest}")
    };
    text.split_inclusive('\n').map(paint).collect()
}

/// Keeps outside text from starting a line of its own, or steering the terminal.
pub fn one_line(text: &str) -> String {
    escaped(text, &['\t'])
}

fn escaped(text: &str, allowed: &[char]) -> String {
    let mut result = String::with_capacity(text.len());
    for c in text.chars() {
        let steers =
            c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if steers && !allowed.contains(&c) {
            result.extend(c.escape_default())
        } else {
            result.push(c)
        }
    }
    result
}
