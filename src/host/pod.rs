//! From a privileged pod to its host.

use crate::root::Root;
use std::io;

/// Systems that make `/etc` anew at each boot, though not always on a tmpfs.
const STATELESS_SYSTEMS: [&str; 3] = ["cos", "bottlerocket", "talos"];

/// Makes this process see the host's files and hostname. The pod shares its processes and network already.
///
/// The kernel allows this only to a process with one thread.
#[cfg(target_os = "linux")]
pub fn enter_host() -> io::Result<()> {
    use std::{fs::File, os::fd::AsFd};
    for namespace in ["/proc/1/ns/uts", "/proc/1/ns/mnt"] {
        rustix::thread::move_into_link_name_space(File::open(namespace)?.as_fd(), None)?;
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub fn enter_host() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Why a drop-in would not protect this host.
pub fn unfitness(root: &Root) -> Option<&'static str> {
    let lines = |path| root.text(path).value().cloned().unwrap_or_default();
    let is_tmpfs = |mount: &str| mount.split(' ').skip(1).take(2).eq(["/etc", "tmpfs"]);
    let is_stateless = |line: &str| {
        line.trim().strip_prefix("ID=").is_some_and(|id| STATELESS_SYSTEMS.contains(&id.trim_matches('"')))
    };
    if !super::systemd::manager::is_booted(root) {
        Some("it has no systemd")
    } else if root.is_read_only("/etc") {
        Some("its /etc is read-only")
    } else if lines("/proc/mounts").lines().any(is_tmpfs) || lines("/etc/os-release").lines().any(is_stateless) {
        Some("its /etc does not outlast a reboot")
    } else {
        None
    }
}
