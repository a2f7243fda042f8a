//! Locked, atomic writes.

use super::plan::Change;
use crate::{
    console::{self, SILENT_WAIT},
    installer,
    model::{
        code::Code,
        finding::{Exit, Failure},
        kubelet::Kubelet,
        paths,
    },
    root::Root,
};
use std::{
    fs::{self, File, OpenOptions, Permissions, TryLockError},
    io::{self, ErrorKind, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

/// Held only while files change, never across the network. The kernel drops it when its holder dies.
pub struct Lock {
    _file: File,
}

impl Lock {
    pub fn take(root: &Root, deadline: Instant) -> Result<Self, Failure> {
        // Nobody else may open it, or any user could hold up kubelet.
        let open = |path: &Path| for_writing().truncate(false).mode(0o600).open(path);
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
                Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(fastrand::u64(1..5))),
            }
            if start.elapsed() > SILENT_WAIT && !std::mem::replace(&mut announced, true) {
                console::say(format!("waiting for another run to release {}", paths::LOCK));
            }
        }
    }
}

/// Writes every new content beside its file before it touches any file, so a full disk changes nothing.
pub fn commit(root: &Root, changes: &[Change]) -> Result<(), Failure> {
    let mut staged = Vec::new();
    for change in changes {
        log::debug!("{} {}", if change.content.is_some() { "writing" } else { "removing" }, change.path);
        staged.push(Staged::new(root, change).map_err(|error| failed(&change.path, error))?);
    }
    flush(&staged)?;
    let mut files = staged.into_iter().peekable();
    while let Some(mut file) = files.next() {
        // Two new files replace nothing, so their order on the disk does not matter, and one flush of the folder serves both.
        let shares_flush =
            file.is_new && files.peek().is_some_and(|next| next.is_new && next.target.parent() == file.target.parent());
        file.publish(!shares_flush).map_err(|error| failed(file.path, error))?;
    }
    Ok(())
}

/// What `commit` would meet, for a dry run. Permissions are not tested, since a dry run needs no root.
pub fn refuse_read_only(root: &Root, changes: &[Change]) -> Result<(), Failure> {
    for path in changes.iter().map(|change| change.path.as_str()).chain([paths::LOCK]) {
        let target = target(root, path).map_err(|error| failed(path, error))?;
        let file_system = target.ancestors().find_map(|place| rustix::fs::statvfs(place).ok());
        if file_system.is_some_and(|it| it.f_flag.contains(rustix::fs::StatVfsMountFlags::RDONLY)) {
            return Err(failed(path, rustix::io::Errno::ROFS.into()));
        }
    }
    Ok(())
}

/// The configuration may be a link into a folder of the operator's. Our other files are replaced where they stand.
fn target(root: &Root, path: &str) -> io::Result<PathBuf> {
    if path != paths::CONFIG {
        return root.locate_entry(path);
    }
    let real = root.locate(path)?;
    Ok(real.canonicalize().unwrap_or(real))
}

/// Side by side, since waiting for the disk is most of what a first start costs beside the network.
fn flush(staged: &[Staged]) -> Result<(), Failure> {
    let mut files = staged.iter().filter_map(|it| Some((it.path, it.unflushed.as_ref()?)));
    let Some((path, first)) = files.next() else { return Ok(()) };
    thread::scope(|scope| {
        let start = |(path, file)| (path, thread::Builder::new().spawn_scoped(scope, move || File::sync_all(file)));
        let others: Vec<_> = files.map(start).collect();
        first.sync_all().map_err(|error| failed(path, error))?;
        others.into_iter().try_for_each(|(path, other)| {
            let result = other.and_then(|it| it.join().unwrap_or(Err(ErrorKind::Other.into())));
            result.map_err(|error| failed(path, error))
        })
    })
}

/// Removes what a killed run left behind.
pub fn sweep(root: &Root, kubelet: &Kubelet, _held: &Lock) {
    let fixed = paths::WRITTEN.map(String::from);
    let drop_ins = kubelet.drop_ins().map(|(unit, _)| paths::drop_in(unit));
    for path in fixed.into_iter().chain(drop_ins).chain(installer::terms(kubelet).our_file.map(|file| file.path)) {
        let _ = target(root, &path).and_then(|target| fs::remove_file(temporary(&target)));
    }
}

/// Under `--root` the running hostname is only a file.
pub fn set_running_hostname(root: &Root, name: &str) -> Result<(), Failure> {
    if !root.is_live() {
        return commit(root, &[Change::write(paths::RUNNING_HOSTNAME, format!("{name}\n"))]);
    }
    rustix::system::sethostname(name.as_bytes()).map_err(|error| {
        let failure = Failure::new(Exit::Other, Code::HostnameNotSet, "cannot set the running hostname");
        failure.because(error).hint("run as root, with CAP_SYS_ADMIN")
    })
}

/// Opening a named pipe in a file's place must fail, and not wait for a reader.
fn for_writing() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create(true).custom_flags(rustix::fs::OFlags::NONBLOCK.bits().cast_signed());
    options
}

/// Runs take turns, so one name for each file is enough. Systemd skips hidden files, and k3s those that end so.
fn temporary(target: &Path) -> PathBuf {
    target.with_file_name(format!(".{}.tmp", target.file_name().unwrap_or_default().display()))
}

struct Staged<'a> {
    /// As messages spell it.
    path: &'a str,
    target: PathBuf,
    is_new: bool,
    /// `None` for a removal, and once published.
    temporary: Option<PathBuf>,
    /// Nothing in `/run` outlasts the crash that fsync guards against.
    durable: bool,
    unflushed: Option<File>,
}

impl<'a> Staged<'a> {
    fn new(root: &Root, change: &'a Change) -> io::Result<Self> {
        let durable = !change.path.starts_with("/run/");
        let Some(content) = &change.content else {
            return Ok(Self {
                path: &change.path,
                target: root.locate_entry(&change.path)?,
                is_new: false,
                temporary: None,
                durable,
                unflushed: None,
            });
        };
        let target = target(root, &change.path)?;
        let path = temporary(&target);
        let old = fs::metadata(&target);
        let mode = match &old {
            Ok(old) if durable => old.permissions().mode() & 0o666,
            // It holds the operator's own flags, which may come from a file that only root can read.
            _ if change.path == paths::KUBELET_ENV => 0o600,
            _ => 0o644,
        };
        let mut staged = Self {
            path: &change.path,
            target,
            is_new: old.is_err(),
            temporary: Some(path.clone()),
            durable,
            unflushed: None,
        };
        let mut file = in_folder(&path, |path| for_writing().truncate(true).open(path))?;
        file.set_permissions(Permissions::from_mode(mode))?;
        file.write_all(content.as_bytes())?;
        staged.unflushed = durable.then_some(file);
        Ok(staged)
    }

    fn publish(&mut self, flushes_folder: bool) -> io::Result<()> {
        match &self.temporary {
            Some(temporary) => fs::rename(temporary, &self.target)?,
            None => match fs::remove_file(&self.target) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
                result => result?,
            },
        }
        self.temporary = None;
        if self.durable && flushes_folder { sync_parent(&self.target) } else { Ok(()) }
    }
}

impl Drop for Staged<'_> {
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

fn sync_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

fn failed(path: &str, error: io::Error) -> Failure {
    Failure::new(Exit::Other, Code::WriteFailed, format!("cannot write {path}")).because(error)
}
