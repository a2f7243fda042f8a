//! Locked, atomic writes.

use super::plan::Change;
use crate::{
    console,
    console::SILENT_WAIT,
    installer,
    model::{Code, Exit, Kubelet, Problem, paths},
    root::Root,
};
use std::{
    fs,
    fs::{File, OpenOptions, Permissions, TryLockError},
    io,
    io::{ErrorKind, Write},
    os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

/// Held only while files change, never across the network. The kernel drops it when its holder
/// dies.
pub struct Lock {
    _file: File,
}

impl Lock {
    pub fn take(root: &Root, deadline: Instant) -> Result<Self, Problem> {
        // Nobody else may open it, or any user could hold up kubelet.
        let open = |path: &Path| for_writing().truncate(false).mode(0o600).open(path);
        let path = root.locate(paths::LOCK).map_err(|error| failed(paths::LOCK, error))?;
        let mut file = in_folder(&path, open).map_err(|error| failed(paths::LOCK, error))?;
        let start = Instant::now();
        // A run that has used its time on a slow source still gets its turn.
        let deadline = deadline.max(start + SILENT_WAIT / 4);
        let mut announced = false;
        loop {
            match file.try_lock() {
                // The chart's `remove` deletes the file while it holds it, and a lock on that one
                // keeps nobody out.
                Ok(()) if file.metadata().is_ok_and(|it| it.nlink() == 0) => {
                    file = in_folder(&path, open).map_err(|error| failed(paths::LOCK, error))?;
                }
                Ok(()) => return Ok(Self { _file: file }),
                Err(TryLockError::Error(error)) => return Err(failed(paths::LOCK, error)),
                Err(TryLockError::WouldBlock) if Instant::now() >= deadline => {
                    let message = format!("another run still holds {}", paths::LOCK);
                    return Err(Problem::of(Code::WriteFailed, message)
                        .with_exit(Exit::Unanswered)
                        .hint("retry once it has ended"));
                }
                Err(TryLockError::WouldBlock) => {
                    thread::sleep(Duration::from_millis(fastrand::u64(1..5)))
                }
            }
            if start.elapsed() > SILENT_WAIT && !std::mem::replace(&mut announced, true) {
                console::say(format!("waiting for another run to release {}", paths::LOCK));
            }
        }
    }
}

/// Writes and flushes every new content beside its file before it touches any file, so a full disk
/// changes nothing.
///
/// A writer without the lock, such as `pre-start` on a joined node, gives its temporary files names
/// of their own.
pub fn commit(root: &Root, changes: &[Change], lock: Option<&Lock>) -> Result<(), Problem> {
    let writer = lock.is_none().then(std::process::id);
    let mut pending = Vec::new();
    for change in changes {
        log::debug!(
            "{} {}",
            if change.content.is_some() { "writing" } else { "removing" },
            change.path
        );
        pending.push(
            PendingChange::new(root, change, writer)
                .map_err(|error| failed(&change.path, error))?,
        );
    }
    for mut change in pending {
        change.publish().map_err(|error| failed(change.path, error))?;
    }
    Ok(())
}

/// Replaces a file that was named on the command line, whole or not at all. A link is followed.
pub fn replace(path: &Path, content: String) -> Result<(), Problem> {
    let real = regular_file(path).map_err(|error| failed(&path.to_string_lossy(), error))?;
    sweep_unlocked(&real);
    commit(&Root::new(None), &[Change::write(&real.to_string_lossy(), content)], None)
}

/// A rename would put a file in the place of a device, or of a link that leads nowhere.
fn regular_file(path: &Path) -> io::Result<PathBuf> {
    match fs::metadata(path) {
        Ok(entry) if entry.is_file() => path.canonicalize(),
        Ok(_) => Err(io::Error::other("it is not a regular file")),
        Err(_) if path.is_symlink() => {
            Err(io::Error::other("it is a link to a file that does not exist"))
        }
        Err(_) => std::path::absolute(path),
    }
}

/// What `commit` would meet, for a dry run. Permissions are not tested, since a dry run needs no
/// root.
pub fn refuse_read_only(root: &Root, changes: &[Change]) -> Result<(), Problem> {
    let mut paths = changes.iter().map(|change| change.path.as_str()).chain([paths::LOCK]);
    paths
        .find(|path| root.is_read_only(path))
        .map_or(Ok(()), |path| Err(failed(path, rustix::io::Errno::ROFS.into())))
}

/// The configuration may be a link into a folder of the operator's. Our other files are replaced
/// where they stand.
fn target(root: &Root, path: &str) -> io::Result<PathBuf> {
    if path != paths::CONFIG {
        return root.locate_entry(path);
    }
    let real = root.locate(path)?;
    Ok(real.canonicalize().unwrap_or(real))
}

/// Removes what a killed run left behind.
pub fn sweep(root: &Root, kubelet: &Kubelet, _held: &Lock) {
    let our_file = kubelet.rancher.our_file.clone().map(|file| file.path);
    let drop_ins = kubelet.drop_ins().map(|(unit, _)| paths::drop_in(unit));
    for path in paths::WRITTEN
        .map(String::from)
        .into_iter()
        .chain(drop_ins)
        .chain(our_file.clone())
        .chain([installer::pin_path(kubelet)])
    {
        let _ = target(root, &path).and_then(|target| fs::remove_file(temporary(&target, None)));
    }
    // A run without the lock may still be writing, and what it leaves in `/run` goes with the next
    // boot.
    if let Some(target) = our_file.and_then(|path| target(root, &path).ok()) {
        sweep_unlocked(&target);
    }
}

/// The temporary file of a writer that has no lock is named after its process, which may have gone.
fn sweep_unlocked(target: &Path) {
    let stem = glob::Pattern::escape(&temporary(target, None).with_extension("").to_string_lossy());
    for path in glob::glob(&format!("{stem}.*.tmp")).into_iter().flatten().flatten() {
        let writer = path.with_extension("");
        if writer.extension().is_some_and(|id| !Path::new("/proc").join(id).exists()) {
            let _ = fs::remove_file(path);
        }
    }
}

/// Under `--root` the running hostname is only a file.
pub fn set_running_hostname(root: &Root, name: &str) -> Result<(), Problem> {
    if !root.is_live() {
        return commit(root, &[Change::write(paths::RUNNING_HOSTNAME, format!("{name}\n"))], None);
    }
    rustix::system::sethostname(name.as_bytes()).map_err(|error| {
        let failure = Problem::of(Code::HostnameNotSet, "cannot set the running hostname")
            .with_exit(Exit::Other);
        failure.because(error).hint("run as root, with CAP_SYS_ADMIN")
    })
}

/// Opening a named pipe in a file's place must fail, and not wait for a reader.
fn for_writing() -> OpenOptions {
    let mut options = OpenOptions::new();
    options
        .write(true)
        .create(true)
        .custom_flags(rustix::fs::OFlags::NONBLOCK.bits().cast_signed());
    options
}

/// Runs that hold the lock take turns, so they share one name for each file. Systemd skips hidden
/// files, and k3s those that end in `.tmp`.
pub(super) fn temporary(target: &Path, unlocked_writer: Option<u32>) -> PathBuf {
    let process = unlocked_writer.map_or(String::new(), |id| format!(".{id}"));
    target.with_file_name(format!(
        ".{}{process}.tmp",
        target.file_name().unwrap_or_default().display()
    ))
}

struct PendingChange<'a> {
    /// As messages spell it.
    path: &'a str,
    target: PathBuf,
    /// `None` for a removal, and once published.
    temporary: Option<PathBuf>,
}

impl<'a> PendingChange<'a> {
    fn new(root: &Root, change: &'a Change, unlocked_writer: Option<u32>) -> io::Result<Self> {
        let path = change.path.as_str();
        let Some(content) = &change.content else {
            return Ok(Self { path, target: root.locate_entry(path)?, temporary: None });
        };
        let target = target(root, path)?;
        let temporary = temporary(&target, unlocked_writer);
        let pending = Self { path, target, temporary: Some(temporary.clone()) };
        let mode = match fs::metadata(&pending.target) {
            Ok(old) if pending.is_durable() => old.permissions().mode() & 0o666,
            // It holds the operator's own flags, which may come from a file that only root can
            // read.
            _ if path == paths::KUBELET_ENV => 0o600,
            _ => 0o644,
        };
        let mut file =
            in_folder(&temporary, |path| for_writing().truncate(true).mode(mode).open(path))?;
        file.set_permissions(Permissions::from_mode(mode))?;
        keep_label(&pending.target, &file);
        file.write_all(content.as_bytes())?;
        if pending.is_durable() {
            file.sync_all()?;
        }
        Ok(pending)
    }

    /// Nothing in `/run` outlasts the crash that a flush guards against.
    fn is_durable(&self) -> bool {
        !self.path.starts_with("/run/")
    }

    /// Each change is on the disk before the next one begins.
    fn publish(&mut self) -> io::Result<()> {
        match &self.temporary {
            Some(temporary) => fs::rename(temporary, &self.target)?,
            None => match fs::remove_file(&self.target) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
                result => result?,
            },
        }
        self.temporary = None;
        if self.is_durable() { sync_parent(&self.target) } else { Ok(()) }
    }
}

impl Drop for PendingChange<'_> {
    fn drop(&mut self) {
        if let Some(temporary) = &self.temporary {
            let _ = fs::remove_file(temporary);
        }
    }
}

/// A new file gets its folder's SELinux label, and hostnamed may not replace an `/etc/hostname` that
/// has that one.
fn keep_label(old: &Path, new: &File) {
    const LABEL: &str = "security.selinux";
    let mut label = [0; 256];
    if let Ok(length) = rustix::fs::getxattr(old, LABEL, &mut label) {
        // A policy that forbids this has given the file a label of its own choosing.
        let _ =
            rustix::fs::fsetxattr(new, LABEL, &label[..length], rustix::fs::XattrFlags::empty());
    }
}

/// Opens a file, making its folder if need be.
pub(super) fn in_folder(path: &Path, open: impl Fn(&Path) -> io::Result<File>) -> io::Result<File> {
    match (open(path), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
            make_folder(folder)?;
            open(path)
        }
        (result, _) => result,
    }
}

/// Other programs read our files, so the mode does not follow the umask.
fn make_folder(folder: &Path) -> io::Result<()> {
    if let Some(parent) = folder.parent().filter(|parent| !parent.exists()) {
        make_folder(parent)?;
    }
    match fs::create_dir(folder) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        result => result.and_then(|()| fs::set_permissions(folder, Permissions::from_mode(0o755))),
    }
}

pub(super) fn sync_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

pub(super) fn failed(path: &str, error: io::Error) -> Problem {
    Problem::of(Code::WriteFailed, format!("cannot write {path}")).because(error)
}
