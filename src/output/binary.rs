//! Putting this program on the host that its pod runs on, and taking it away.

use super::{
    units::{LOCAL, OPT, PACKAGED},
    write::{Lock, failed, in_folder, sync_parent, temporary},
};
use crate::{
    console,
    host::systemd::{manager, manager::TRIAL_UNIT},
    model::{Code, Exit, Problem},
    root::Root,
};
use std::{
    fs,
    fs::{File, Permissions},
    io,
    io::{BufRead, BufReader, Read},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

/// This program, also after it has left the mount namespace that has its file.
pub const OWN: &str = "/proc/self/exe";
/// Flatcar's `/usr` is read-only, so it gets the second.
const OUR_PLACES: [&str; 2] = [LOCAL, OPT];
const TRIAL_LIMIT: Duration = Duration::from_secs(30);

/// Where the host has its binary, or would get it.
pub fn place(root: &Root) -> Result<&'static str, Problem> {
    let packaged = || root.has(PACKAGED).then_some(PACKAGED);
    let free =
        || OUR_PLACES.into_iter().find(|path| !root.is_read_only(path) && !root.has_entry(path));
    OUR_PLACES
        .into_iter()
        .find(|path| is_copy(root, path))
        .or_else(packaged)
        .or_else(free)
        .ok_or_else(|| {
            Problem::of(Code::HostUnfit, format!("neither {LOCAL} nor {OPT} can take the binary"))
                .with_exit(Exit::Other)
        })
}

/// A link is the operator's, and may lead to a package's file.
fn is_copy(root: &Root, path: &str) -> bool {
    root.locate_entry(path).and_then(fs::symlink_metadata).is_ok_and(|entry| entry.is_file())
        && !root.is_read_only(path)
}

/// Makes the host's binary this one, unless it is a package's. Kubelet's next start may run it at
/// any moment, so it takes its place by a rename, and only after systemd has run it.
pub fn update(root: &Root, options: &[String], _held: &Lock) -> Result<(), Problem> {
    let path = place(root)?;
    let target = root.locate_entry(path).map_err(|error| failed(path, error))?;
    if path == PACKAGED || is_same(Path::new(OWN), &target).unwrap_or(false) {
        return Ok(());
    }
    let draft = temporary(&target, None);
    remove_draft(&target);
    let result = copy_self(&draft)
        .map_err(|error| failed(path, error))
        .and_then(|()| try_out(root, &draft.to_string_lossy(), options))
        .and_then(|()| {
            fs::rename(&draft, &target)
                .and_then(|()| sync_parent(&target))
                .map_err(|error| failed(path, error))
        });
    remove_draft(&target);
    result.inspect(|()| console::say(format!("installed {path}")))
}

/// Sees that systemd can run this binary, and that it takes these options. SELinux or a `noexec`
/// mount may forbid the first.
pub fn try_out(root: &Root, binary: &str, options: &[String]) -> Result<(), Problem> {
    if !manager::is_reachable(root) {
        return Ok(());
    }
    // A new file has its folder's label, which is the right one unless the policy says otherwise.
    if root.has("/sys/fs/selinux/enforce") {
        let _ = Command::new("restorecon").arg(binary).status();
    }
    let command = [&[binary.into()], options, &["--version".into()]].concat();
    manager::run_as_service(&command, Instant::now() + TRIAL_LIMIT).map_err(|fault| {
        let failure = Problem::of(Code::ProtectRefused, format!("systemd could not run {binary}"));
        failure.with_exit(Exit::Other).because(fault).hint(format!(
            "if that is an older package's, upgrade it; else see `journalctl -u {TRIAL_UNIT}` on the node"
        ))
    })
}

/// Removes the copies that `update` may have made.
pub fn remove(root: &Root, _held: &Lock) -> Result<(), Problem> {
    for path in OUR_PLACES {
        let target = root.locate_entry(path).map_err(|error| failed(path, error))?;
        remove_draft(&target);
        if is_copy(root, path) {
            fs::remove_file(target).map_err(|error| failed(path, error))?;
            console::say(format!("removed {path}"));
        }
    }
    Ok(())
}

fn remove_draft(target: &Path) {
    let _ = fs::remove_file(temporary(target, None));
}

fn copy_self(draft: &Path) -> io::Result<()> {
    let mut file = in_folder(draft, |path| File::create_new(path))?;
    io::copy(&mut File::open(OWN)?, &mut file)?;
    file.set_permissions(Permissions::from_mode(0o755))?;
    file.sync_all()
}

/// In pieces, since the pod has less memory than two binaries take.
fn is_same(one: &Path, other: &Path) -> io::Result<bool> {
    let mut one = BufReader::with_capacity(64 << 10, File::open(one)?);
    let mut other = File::open(other)?;
    if other.metadata()?.len() != one.get_ref().metadata()?.len()
        || other.metadata()?.permissions().mode() & 0o100 == 0
    {
        return Ok(false);
    }
    loop {
        let piece = one.fill_buf()?;
        let mut counterpart = vec![0; piece.len()];
        other.read_exact(&mut counterpart)?;
        if piece != counterpart || piece.is_empty() {
            return Ok(piece == counterpart);
        }
        one.consume(counterpart.len());
    }
}
