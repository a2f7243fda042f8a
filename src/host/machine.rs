//! The hostname, and the marks in DMI that tell one machine from another.

use crate::{
    model::{
        fact::{Fact, FaultKind},
        paths,
    },
    root::Root,
};

/// The kernel always has one, so a missing file means a wrong `--root`, or no `/proc`.
pub fn hostname(root: &Root) -> Fact<String> {
    match root.text(paths::RUNNING_HOSTNAME) {
        Fact::Absent { origin } => Fact::Failed(FaultKind::Damaged.at(origin, "no such file")),
        fact => fact.parse(|text| Ok(Some(text.trim().to_owned()))),
    }
}

pub fn boot_id(root: &Root) -> Fact<String> {
    root.line("/proc/sys/kernel/random/boot_id")
}

pub fn dmi(root: &Root, field: &str) -> Fact<String> {
    root.line(&format!("/sys/class/dmi/id/{field}"))
}

/// Only root may read it. Firmware that has none fills it with zeros or ones.
pub fn uuid(root: &Root) -> Fact<String> {
    let is_blank = |uuid: &str| ['0', 'f'].iter().any(|digit| uuid.chars().all(|c| c == *digit || c == '-'));
    dmi(root, "product_uuid").parse(|uuid| Ok(Some(uuid.to_ascii_lowercase()).filter(|uuid| !is_blank(uuid))))
}

/// Only root may read it. One with no digit is a filler such as `Not Specified`.
pub fn serial(root: &Root) -> Fact<String> {
    dmi(root, "product_serial").parse(|serial| Ok(serial.contains(|c: char| c.is_ascii_digit()).then_some(serial)))
}
