//! The kubelet that is running now.

use crate::{
    model::{fact::Fact, facts::Running, kubelet::Flags},
    root::{FILE_LIMIT, Root},
};
use std::path::Path;

pub fn running(root: &Root) -> Fact<Running> {
    let entries = match root.list("/proc") {
        Ok(entries) => entries,
        Err(fault) => return Fact::Failed(fault),
    };
    let namespace = |pid: &str| root.locate_entry(format!("/proc/{pid}/ns/uts")).and_then(std::fs::read_link).ok();
    let kubelet = |pid: &String| {
        // Reading the command line of a process can block on its memory, so its name is checked first.
        if root.line(&format!("/proc/{pid}/comm")).value().is_some_and(|name| name != "kubelet" && name != "hyperkube")
        {
            return None;
        }
        let command = root.bytes(format!("/proc/{pid}/cmdline"), FILE_LIMIT);
        let words: Vec<_> = String::from_utf8_lossy(command.value()?).split('\0').map(str::to_owned).collect();
        let is = |index: usize, name: &str| words.get(index).is_some_and(|word| Path::new(word).ends_with(name));
        // A kubelet in a container with its own hostname is another node.
        let is_nested = || namespace(pid).zip(namespace("1")).is_some_and(|(its, ours)| its != ours);
        if !(is(0, "kubelet") || is(0, "hyperkube") && is(1, "kubelet")) || is_nested() {
            return None;
        }
        let flags = Flags::parse(&words);
        let joined = flags.kubeconfig.as_ref().is_some_and(|path| root.exists(path) != Ok(false));
        Some(Fact::present(command.origin(), Running { flags, joined }))
    };
    let pids = entries.iter().filter(|name| name.bytes().all(|byte| byte.is_ascii_digit()));
    pids.filter_map(kubelet).next().unwrap_or_else(|| Fact::absent("/proc"))
}
