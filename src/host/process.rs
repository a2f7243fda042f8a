//! The kubelet that is running now.

use crate::{
    model::{Fact, Flags, Running},
    root::Root,
};
use std::{
    path::Path,
    time::{Duration, SystemTime},
};

/// Kubelet's own process, else one of `hosts`, which have kubelet built in.
pub fn running(root: &Root, hosts: &[&str]) -> Fact<Running> {
    let entries = match root.list("/proc") {
        Ok(entries) => entries,
        Err(fault) => return Fact::Failed(fault),
    };
    let mut embedded = Fact::absent("/proc");
    for pid in entries.iter().filter(|name| name.bytes().all(|byte| byte.is_ascii_digit())) {
        // Reading the command line of a process can block on its memory, so its name is checked
        // first. There may be thousands of these, so they are kept out of the log.
        let name = root.locate(format!("/proc/{pid}/comm")).and_then(std::fs::read_to_string);
        match name.as_deref().map(str::trim) {
            Ok("kubelet" | "hyperkube") | Err(_) => {
                if let Some(found) = kubelet(root, pid)
                    && !is_nested(root, pid)
                {
                    return found;
                }
            }
            Ok(name) if hosts.contains(&name) && !is_nested(root, pid) => {
                embedded = Fact::present(
                    format!("/proc/{pid}"),
                    Running { is_embedded: true, ..Running::default() },
                );
            }
            Ok(_) => {}
        }
    }
    embedded
}

/// The service that this process runs in, by its cgroup. `process` is its folder in `/proc`.
pub fn unit_of(root: &Root, process: &str) -> Option<String> {
    let cgroups = root.plain_text(format!("{process}/cgroup"));
    let paths =
        |controller| cgroups.value()?.lines().find_map(|line| Some(line.split_once(controller)?.1));
    let path = paths(":name=systemd:").or_else(|| paths("0::"))?;
    path.rsplit('/').find(|name| name.ends_with(".service")).map(String::from)
}

/// The same for the kubelet that is running now.
pub fn kubelets_unit(root: &Root) -> Option<String> {
    let running = running(root, &[]);
    running.value().and_then(|_| unit_of(root, running.origin().strip_suffix("/cmdline")?))
}

/// In hundredths of a second since the boot. `process` is its folder in `/proc`.
pub fn started(root: &Root, process: &str) -> Option<u64> {
    let stat = root.locate(format!("{process}/stat")).and_then(std::fs::read_to_string).ok()?;
    stat.rsplit_once(')')?.1.split_whitespace().nth(19)?.parse().ok()
}

pub fn running_since(root: &Root, hosts: &[&str]) -> Option<SystemTime> {
    let running = running(root, hosts);
    let ticks =
        running.value().and(started(root, running.origin().trim_end_matches("/cmdline")))?;
    let stat = root.plain_text("/proc/stat");
    let boot: u64 =
        stat.value()?.lines().find_map(|line| line.strip_prefix("btime ")?.parse().ok())?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(boot.checked_add(ticks / 100)?))
}

fn kubelet(root: &Root, pid: &str) -> Option<Fact<Running>> {
    let command = root.plain_text(format!("/proc/{pid}/cmdline"));
    let words: Vec<_> = command.value()?.split('\0').map(str::to_owned).collect();
    let is = |index: usize, name: &str| {
        words.get(index).is_some_and(|word| Path::new(word).ends_with(name))
    };
    if !(is(0, "kubelet") || is(0, "hyperkube") && is(1, "kubelet")) {
        return None;
    }
    let flags = Flags::parse(&words);
    let has_kubeconfig =
        flags.kubeconfig.as_ref().is_some_and(|path| root.exists(path) != Ok(false));
    Some(Fact::present(command.origin(), Running { flags, has_kubeconfig, is_embedded: false }))
}

/// A kubelet in a container with its own hostname is another node. One that shares the host's
/// network is this node, though its runtime may give it a copy of the hostname.
fn is_nested(root: &Root, pid: &str) -> bool {
    let link = |pid, kind| {
        root.locate_entry(format!("/proc/{pid}/ns/{kind}")).and_then(std::fs::read_link).ok()
    };
    let differs =
        |kind| link(pid, kind).zip(link("1", kind)).is_some_and(|(its, hosts)| its != hosts);
    let is_same = |kind| link(pid, kind).is_some_and(|its| Some(its) == link("1", kind));
    differs("uts") && !is_same("net")
}
