//! The files in `systemd/`, for a binary at any path, and telling systemd about them.

use crate::{
    console,
    host::systemd::manager,
    installer,
    installer::definition::Way,
    model::{Code, Exit, Fault, FaultKind, Level, Problem},
    root::Root,
};
use std::{path::Path, time::Instant};

pub const BOOT_UNIT: &str = "kube-nodename.service";
pub const CHECK_TIMER: &str = "kube-nodename-check.timer";
/// Where the files in `systemd/` expect the binary.
pub const PACKAGED: &str = "/usr/bin/kube-nodename";
pub const LOCAL: &str = "/usr/local/bin/kube-nodename";
pub const OPT: &str = "/opt/bin/kube-nodename";

/// `None` for an installer that takes no drop-in. The boot unit lists only the usual units as
/// coming after it, so the drop-in of any other says so itself.
pub fn drop_in(way: &Way, unit: &str, binary: &str) -> Option<String> {
    let is_usual = installer::ALL.iter().any(|installer| installer.units.contains(&unit));
    let order = if is_usual { String::new() } else { format!("\n[Unit]\nAfter={BOOT_UNIT}\n") };
    let text = match way {
        Way::Variable(_) => include_str!("../../systemd/zzzz-kube-nodename.conf"),
        Way::ConfigFile => include_str!("../../systemd/config-file/zzzz-kube-nodename.conf"),
        Way::Hostname => return None,
    };
    Some(text.replace(PACKAGED, &command_word(binary)) + &order)
}

pub fn boot_unit(binary: &str) -> String {
    include_str!("../../systemd/kube-nodename.service").replace(PACKAGED, &command_word(binary))
}

fn command_word(path: &str) -> String {
    let path = path.replace('%', "%%");
    if path.contains(' ') { format!("\"{path}\"") } else { path }
}

/// Where kubelet's unit will find this program. One of the usual places is best: it outlasts an
/// upgrade that moves the file behind a link.
pub fn binary_path(root: &Root) -> Result<String, Problem> {
    let usual = [LOCAL, OPT, PACKAGED].into_iter();
    if !root.is_live() {
        return usual
            .into_iter()
            .find(|path| root.has(path))
            .map_or_else(|| binary_to_come(root), |path| Ok(path.into()));
    }
    let failure = |cause: String| {
        let failure = Problem::of(Code::WriteFailed, "the drop-in cannot name this program");
        failure.because(cause).hint(format!("install it as {LOCAL}, and run it from there"))
    };
    let own = std::env::current_exe().map_err(|error| failure(error.to_string()))?;
    if let Some(path) =
        usual.into_iter().find(|path| Path::new(path).canonicalize().is_ok_and(|real| real == own))
    {
        return Ok(path.into());
    }
    // A build folder does not last, and SELinux keeps systemd from running what is in a home.
    let installed = [LOCAL, OPT, PACKAGED].into_iter().find(|path| root.has(path));
    if let Some(path) = installed.filter(|_| own.starts_with("/root") || own.starts_with("/home")) {
        return Ok(path.into());
    }
    // Systemd refuses the first kind of path, and the second is gone after a reboot.
    let is_fit = |path: &&str| {
        !path.contains(|c: char| c.is_control() || "\"'\\$".contains(c))
            && !["/tmp/", "/var/tmp/", "/run/", "/dev/"]
                .iter()
                .any(|folder| path.starts_with(folder))
    };
    own.to_str()
        .filter(is_fit)
        .map(str::to_owned)
        .ok_or_else(|| failure(format!("{own:?} is temporary, or unfit for a unit file")))
}

/// An image may get its binary after its drop-in. On a running system, it would
/// protect nothing.
fn binary_to_come(root: &Root) -> Result<String, Problem> {
    let failure = Problem::of(Code::BinaryMissing, format!("the drop-in would run {PACKAGED}"))
        .because(format!("that root has no such file, and neither {LOCAL} nor {OPT}"));
    if manager::is_booted(root) {
        return Err(failure);
    }
    console::say(super::report::finding(&failure.into_finding(Level::Warning), false));
    Ok(PACKAGED.into())
}

pub fn reload(root: &Root, deadline: Instant) -> Result<(), Problem> {
    if manager::is_reachable(root) {
        return systemctl(&["daemon-reload"], deadline);
    }
    if manager::is_booted(root) {
        console::say("warning: systemd is not told under --root, so the change has no effect yet");
        console::say("hint: run `systemctl daemon-reload` on that machine");
    }
    Ok(())
}

pub fn systemctl(arguments: &[&str], deadline: Instant) -> Result<(), Problem> {
    manager::systemctl(arguments, deadline).map(drop).map_err(|Fault { kind, origin, cause }| {
        let exit = if kind == FaultKind::Unanswered { Exit::Unanswered } else { Exit::Other };
        Problem::of(Code::ReloadFailed, format!("`{origin}` failed"))
            .with_exit(exit)
            .because(cause)
            .hint(format!("see `journalctl -e`, and run `{origin}` again"))
    })
}

#[cfg(test)]
#[test]
fn the_boot_unit_comes_before_every_installers_unit() {
    let unit = boot_unit(PACKAGED);
    let before: Vec<_> = unit
        .lines()
        .filter_map(|line| line.strip_prefix("Before="))
        .flat_map(|it| it.split(' '))
        .collect();
    for name in installer::ALL.iter().flat_map(|installer| installer.units) {
        assert!(before.contains(name), "{name}");
    }
}
