//! Locked, atomic writes.

use super::plan::Change;
use crate::{
    log::{self, SILENT_WAIT},
    model::{
        code::Code,
        finding::{Exit, Failure},
        paths,
    },
    root::Root,
};
use std::{
    fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError},
    io::{self, ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

/// Held only while files change, never across the network. The kernel drops it when its holder dies.
pub struct Lock {
    _file: File,
}

impl Lock {
    pub fn take(root: &Root, deadline: Instant) -> Result<Self, Failure> {
        // Nobody else may open it, or any user could hold up kubelet.
        let open = |path: &Path| OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(path);
        let file =
            root.locate(paths::LOCK).and_then(|path| in_folder(&path, open)).map_err(|it| failed(paths::LOCK, it))?;
        let start = Instant::now();
        // A run that has used its time on a slow source still gets its turn.
        let deadline = deadline.max(start + SILENT_WAIT / 4);
        let mut announced = false;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self { _file: file }),
                Err(TryLockError::Error(error)) => return Err(failed(paths::LOCK, error)),
                Err(TryLockError::WouldBlock) if Instant::now() >= deadline => {
                    let message = format!("another run still holds {}", paths::LOCK);
                    return Err(
                        Failure::new(Exit::Unanswered, Code::WriteFailed, message).hint("retry once it has ended")
                    );
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(fastrand::u64(1..5))),
            }
            if start.elapsed() > SILENT_WAIT && !std::mem::replace(&mut announced, true) {
                log::say(format!("waiting for another run to release {}", paths::LOCK));
            }
        }
    }
}

/// Writes every new content beside its file before it touches any file, so a full disk changes nothing.
pub fn commit(root: &Root, changes: &[Change]) -> Result<(), Failure> {
    let mut staged = Vec::new();
    for change in changes {
        staged.push(Staged::new(root, change).map_err(|error| failed(&change.path, error))?);
    }
    staged
        .iter_mut()
        .zip(changes)
        .try_for_each(|(file, change)| file.publish().map_err(|error| failed(&change.path, error)))
}

/// Removes what a killed run left behind.
pub fn sweep(root: &Root, _held: &Lock) {
    for path in [paths::CONFIG, paths::NAME, paths::RECORD, paths::DROP_IN, paths::NODE_ENV, paths::KUBELET_ENV] {
        let _ = root.locate(path).and_then(|target| fs::remove_file(temporary(&target)));
    }
}

/// Runs take turns, so one name for each file is enough. Systemd skips hidden files.
fn temporary(target: &Path) -> PathBuf {
    target.with_file_name(format!(".{}.tmp", target.file_name().unwrap_or_default().display()))
}

struct Staged {
    target: PathBuf,
    /// `None` for a removal, and once published.
    temporary: Option<PathBuf>,
    /// Nothing in `/run` outlasts the crash that fsync guards against.
    durable: bool,
}

impl Staged {
    fn new(root: &Root, change: &Change) -> io::Result<Self> {
        let durable = !change.path.starts_with("/run/");
        let Some(content) = &change.content else {
            return Ok(Self { target: root.locate_entry(&change.path)?, temporary: None, durable });
        };
        // The configuration may be a link into a folder of the operator's. Our other files are replaced where they stand.
        let is_config = change.path == paths::CONFIG;
        let mut target = if is_config { root.locate(&change.path)? } else { root.locate_entry(&change.path)? };
        if is_config && let Ok(real) = target.canonicalize() {
            target = real;
        }
        let path = temporary(&target);
        let mode = fs::metadata(&target).ok().filter(|_| durable).map_or(0o644, |old| old.permissions().mode() & 0o666);
        let staged = Self { target, temporary: Some(path.clone()), durable };
        let mut file = in_folder(&path, |path| File::create(path))?;
        file.set_permissions(Permissions::from_mode(mode))?;
        file.write_all(content.as_bytes())?;
        if durable {
            file.sync_all()?;
        }
        Ok(staged)
    }

    fn publish(&mut self) -> io::Result<()> {
        match &self.temporary {
            Some(temporary) => fs::rename(temporary, &self.target)?,
            None => match fs::remove_file(&self.target) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
                result => result?,
            },
        }
        self.temporary = None;
        if self.durable { sync_parent(&self.target) } else { Ok(()) }
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if let Some(temporary) = &self.temporary {
            let _ = fs::remove_file(temporary);
        }
    }
}

/// Opens a file, making its folder if need be.
fn in_folder(path: &Path, open: impl Fn(&Path) -> io::Result<File>) -> io::Result<File> {
    match (open(path), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
            DirBuilder::new().recursive(true).mode(0o755).create(folder)?;
            open(path)
        }
        (result, _) => result,
    }
}

fn sync_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

fn failed(path: &str, error: io::Error) -> Failure {
    Failure::new(Exit::Other, Code::WriteFailed, format!("cannot write {path}")).because(error)
}
