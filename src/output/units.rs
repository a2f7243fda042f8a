//! The files in `systemd/`, for a binary at any path, and telling systemd about them.

use crate::{
    installer::Way,
    model::{
        code::Code,
        finding::{Exit, Failure},
    },
    root::Root,
};
use std::{path::Path, process::Command};

pub const BOOT_UNIT: &str = "kube-nodename.service";
/// Where the files in `systemd/` expect the binary.
const PACKAGED: &str = "/usr/bin/kube-nodename";
pub const LOCAL: &str = "/usr/local/bin/kube-nodename";
pub const OPT: &str = "/opt/bin/kube-nodename";

/// `None` for an installer that takes no drop-in.
pub fn drop_in(way: &Way, binary: &str) -> Option<String> {
    let text = match way {
        Way::Variable(_) => include_str!("../../systemd/90-kube-nodename.conf"),
        Way::ConfigFile { .. } => include_str!("../../systemd/config-file/90-kube-nodename.conf"),
        Way::Hostname => return None,
    };
    Some(text.replace(PACKAGED, &command_word(binary)))
}

pub fn boot_unit(binary: &str) -> String {
    include_str!("../../systemd/kube-nodename.service").replace(PACKAGED, &command_word(binary))
}

fn command_word(path: &str) -> String {
    let path = path.replace('%', "%%");
    if path.contains(' ') { format!("\"{path}\"") } else { path }
}

/// Where kubelet's unit will find this program. One of the usual places is best: it outlasts an upgrade that moves the
/// file behind a link.
pub fn binary_path(root: &Root) -> Result<String, Failure> {
    let usual = [LOCAL, OPT, PACKAGED].into_iter();
    if !root.is_live() {
        return Ok(usual.into_iter().find(|path| root.has(path)).unwrap_or(PACKAGED).into());
    }
    let failure = |cause: String| {
        let failure = Failure::new(Exit::Other, Code::WriteFailed, "the drop-in cannot name this program");
        failure.because(cause).hint(format!("install it as {LOCAL}, and run it from there"))
    };
    let own = std::env::current_exe().map_err(|error| failure(error.to_string()))?;
    if let Some(path) = usual.into_iter().find(|path| Path::new(path).canonicalize().is_ok_and(|real| real == own)) {
        return Ok(path.into());
    }
    // Systemd refuses the first kind of path, and the second is gone after a reboot.
    let is_fit = |path: &&str| {
        !path.contains(|c: char| c.is_control() || "\"'\\$".contains(c))
            && !["/tmp/", "/var/tmp/", "/run/", "/dev/"].iter().any(|folder| path.starts_with(folder))
    };
    own.to_str()
        .filter(is_fit)
        .map(str::to_owned)
        .ok_or_else(|| failure(format!("{own:?} is temporary, or unfit for a unit file")))
}

/// Whether we may tell systemd anything: not under `--root`, and not where it is not running.
pub fn has_systemd(root: &Root) -> bool {
    root.is_live() && Path::new("/run/systemd/system").is_dir()
}

pub fn reload(root: &Root) -> Result<(), Failure> {
    if has_systemd(root) { systemctl(&["daemon-reload"]) } else { Ok(()) }
}

pub fn systemctl(arguments: &[&str]) -> Result<(), Failure> {
    let line = format!("systemctl {}", arguments.join(" "));
    log::debug!("running {line}");
    let cause = match Command::new("systemctl").args(arguments).status() {
        Ok(status) if status.success() => return Ok(()),
        Ok(status) => status.to_string(),
        Err(error) => error.to_string(),
    };
    Err(Failure::new(Exit::Other, Code::ReloadFailed, format!("`{line}` failed"))
        .because(cause)
        .hint(format!("run `{line}`")))
}

#[cfg(test)]
#[test]
fn the_boot_unit_comes_before_every_installers_unit() {
    let unit = boot_unit(PACKAGED);
    let before: Vec<_> =
        unit.lines().filter_map(|line| line.strip_prefix("Before=")).flat_map(|it| it.split(' ')).collect();
    for name in crate::installer::ALL.iter().flat_map(|installer| installer.units) {
        assert!(before.contains(name), "{name}");
    }
}
