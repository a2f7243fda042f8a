//! The hostname, and the marks that tell one machine from another.

use super::systemd::syntax;
use crate::{
    model::{BOARD_SERIAL, Fact, FaultKind, MACHINE_ID, is_stock_uuid, paths},
    root::Root,
};
use rustix::process::geteuid;
use std::{fs, os::unix::fs::MetadataExt};

/// The kernel always has one, so a missing file means a wrong `--root`, or no `/proc`.
pub fn hostname(root: &Root) -> Fact<String> {
    match root.text(paths::RUNNING_HOSTNAME) {
        Fact::Absent { origin } => Fact::Failed(FaultKind::Damaged.at(origin, "no such file")),
        fact => fact.parse(|text| Ok(Some(text.trim().to_owned()))),
    }
}

/// What systemd calls a machine that has no static hostname, as Fedora's `fedora`.
pub fn fallback_hostname(root: &Root) -> Option<String> {
    root.line(paths::STATIC_HOSTNAME).is_absent().then(|| release(root, "DEFAULT_HOSTNAME"))?
}

/// A value in `os-release`.
pub fn release(root: &Root, key: &str) -> Option<String> {
    let release = root.text("/etc/os-release").or_else(|| root.text("/usr/lib/os-release"));
    syntax::assignments(release.value()?).into_iter().rfind(|it| it.key == key).map(|it| it.value)
}

/// Whether the node is a system container. Our own process may be in one on any node.
pub fn is_container(root: &Root) -> bool {
    root.has("/run/systemd/container")
}

pub fn boot_id(root: &Root) -> Fact<String> {
    root.line("/proc/sys/kernel/random/boot_id")
}

pub fn dmi(root: &Root, field: &str) -> Fact<String> {
    root.line(&format!("/sys/class/dmi/id/{field}"))
}

/// Only root may read these. In an unprivileged container not even root may, and then the machine
/// has none.
fn guarded_dmi(root: &Root, field: &str) -> Fact<String> {
    let is_root = || {
        root.locate("/etc").and_then(fs::metadata).is_ok_and(|etc| etc.uid() == geteuid().as_raw())
    };
    match dmi(root, field) {
        Fact::Failed(fault) if fault.kind == FaultKind::Unreadable && is_root() => {
            Fact::absent(fault.origin)
        }
        fact => fact,
    }
}

pub fn uuid(root: &Root) -> Fact<String> {
    guarded_dmi(root, "product_uuid")
        .parse(|uuid| Ok((!is_stock_uuid(&uuid)).then(|| uuid.to_ascii_lowercase())))
}

/// One with no digit is a filler such as `Not Specified`.
pub fn serial(root: &Root) -> Fact<String> {
    guarded_dmi(root, "product_serial")
        .parse(|serial| Ok(serial.contains(|c: char| c.is_ascii_digit()).then_some(serial)))
}

/// Systemd writes `uninitialized` there during a first boot.
pub fn machine_id(root: &Root) -> Fact<String> {
    root.line("/etc/machine-id").parse(|id| Ok((id != "uninitialized").then_some(id)))
}

/// The fingerprint of a machine with no usable DMI: its board's serial number, else its machine ID.
pub fn mark_without_dmi(root: &Root) -> Fact<String> {
    let serial = |folder: &str| {
        root.line(&format!("{folder}/serial-number")).parse(|text| {
            let serial = text.trim_end_matches('\0');
            Ok(serial.contains(|c| c != '0').then(|| format!("{BOARD_SERIAL}{serial}")))
        })
    };
    let mark = serial("/sys/firmware/devicetree/base")
        .or_else(|| serial("/proc/device-tree"))
        .or_else(|| mark_of_system(root));
    Fact::new(mark.origin(), Ok(mark.value().cloned()))
}

pub fn mark_of_system(root: &Root) -> Fact<String> {
    machine_id(root).parse(|id| Ok(Some(format!("{MACHINE_ID}{id}"))))
}
