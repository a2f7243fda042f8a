//! The two output streams. Neither can make a run panic.

use std::{
    io::{self, ErrorKind, Write},
    time::Duration,
};

/// A wait longer than this is announced.
pub const SILENT_WAIT: Duration = Duration::from_secs(1);

/// Writes a line on stderr.
pub fn say(line: impl AsRef<str>) {
    let _ = io::stderr().write_all((printable(line.as_ref()) + "\n").as_bytes());
}

/// Writes data on stdout. A reader that has gone away is no error.
pub fn data(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Keeps outside text from steering the terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}
