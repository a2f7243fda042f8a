//! From a privileged pod to its host.

use crate::{host::machine, root::Root};
use std::{fs, io, path::Path};

/// Systems that make `/etc` anew at each boot, though not always on a tmpfs.
const STATELESS_SYSTEMS: [&str; 3] = ["cos", "bottlerocket", "talos"];

/// Makes this process see the host's files and hostname. The pod shares its processes and network
/// already.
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
    let is_stateless =
        machine::release(root, "ID").is_some_and(|id| STATELESS_SYSTEMS.contains(&&*id));
    if !super::systemd::manager::is_booted(root) {
        Some("it has no systemd")
    } else if root.is_read_only("/etc") {
        Some("its /etc is read-only")
    } else if is_etc_in_memory(&lines("/proc/mounts")) || is_stateless {
        Some("its /etc does not outlast a reboot")
    } else {
        None
    }
}

/// Whether `/etc` is a tmpfs, or an overlay whose changes go to one.
fn is_etc_in_memory(mounts: &str) -> bool {
    let parse =
        |line| <[&str; 4]>::try_from(str::split(line, ' ').take(4).collect::<Vec<_>>()).ok();
    let mounts: Vec<_> = mounts.lines().filter_map(parse).collect();
    let is_on_tmpfs = |path: &str| {
        let holder = mounts
            .iter()
            .filter(|[_, at, ..]| Path::new(path).starts_with(at))
            .max_by_key(|[_, at, ..]| at.len());
        holder.is_some_and(|[_, _, kind, _]| *kind == "tmpfs")
    };
    match mounts.iter().rfind(|[_, at, ..]| *at == "/etc") {
        Some([_, _, "tmpfs", _]) => true,
        Some([_, _, "overlay", options]) => {
            options.split(',').filter_map(|it| it.strip_prefix("upperdir=")).any(is_on_tmpfs)
        }
        _ => false,
    }
}

/// Whether another pod of the chart has started later on this node. The pods share the host's
/// processes.
pub fn has_successor(root: &Root) -> bool {
    // There may be thousands of these, so they are kept out of the log.
    let read = |pid: &str, file| {
        root.locate(format!("/proc/{pid}/{file}")).and_then(fs::read_to_string).ok()
    };
    let started = |pid: &str| super::process::started(root, &format!("/proc/{pid}"));
    let network =
        |pid: &str| root.locate_entry(format!("/proc/{pid}/ns/net")).and_then(fs::read_link).ok();
    let is_pod = |pid: &&String| {
        read(pid, "comm").is_some_and(|name| name == "kube-nodename\n")
            && read(pid, "cmdline").is_some_and(|line| line.contains("\0agent\0run\0"))
            && network(pid) == network("self")
    };
    let pids = root.list("/proc").unwrap_or_default();
    let latest = pids.iter().filter(is_pod).filter_map(|pid| started(pid)).max();
    started("self").is_some_and(|own| latest > Some(own))
}

#[cfg(test)]
#[test]
fn an_overlay_on_etc_lasts_only_if_its_changes_go_to_a_disk() {
    let mounts = |upper| {
        format!(
            "/dev/a / ext4 rw 0 0\ntmpfs /run tmpfs rw 0 0\no /etc overlay rw,upperdir={upper} 0 0"
        )
    };
    assert!(is_etc_in_memory(&mounts("/run/overlay/etc")));
    assert!(!is_etc_in_memory(&mounts("/var/lib/overlay/etc")));
}
