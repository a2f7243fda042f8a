//! The file through which a pod's rounds answer its readiness probe.

use std::{
    fs, io,
    io::ErrorKind,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

/// A pod that hangs leaves its last file behind.
const READY_FOR: Duration = Duration::from_secs(3600);
/// The probe waits this long for the first round, since each failed probe is a warning event.
const FIRST_ROUND_LIMIT: Duration = Duration::from_secs(12);

/// The file is there while the last round has gone well.
pub struct Readiness(pub PathBuf);

impl Readiness {
    /// This one is there during the first round.
    fn starting(&self) -> PathBuf {
        self.0.with_added_extension("starting")
    }

    pub fn begin(&self) -> io::Result<()> {
        fs::write(self.starting(), "").and_then(|()| remove(&self.0))
    }

    pub fn set(&self, is_ready: bool) -> io::Result<()> {
        if is_ready { fs::write(&self.0, "ready\n") } else { remove(&self.0) }?;
        remove(&self.starting())
    }

    pub fn is_ready(&self) -> bool {
        let start = Instant::now();
        while self.starting().exists() && start.elapsed() < FIRST_ROUND_LIMIT {
            thread::sleep(Duration::from_millis(50));
        }
        let written = fs::metadata(&self.0).and_then(|file| file.modified());
        written.is_ok_and(|time| time.elapsed().unwrap_or_default() < READY_FOR)
    }
}

fn remove(file: &Path) -> io::Result<()> {
    fs::remove_file(file)
        .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
