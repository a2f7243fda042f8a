//! What the machine says about itself: hostname, cloud and fingerprint.

use super::openstack::drive;
use crate::{
    model::{
        fact::{Fact, FaultKind},
        values::Cloud,
    },
    root::Root,
};
use std::path::Path;

const HOSTNAME: &str = "/proc/sys/kernel/hostname";
const VENDOR: &str = "/sys/class/dmi/id/sys_vendor";
const BOARD_TAG: &str = "/sys/class/dmi/id/board_asset_tag";
const UUID: &str = "/sys/class/dmi/id/product_uuid";

/// The kernel always has one, so a missing file means a wrong `--root`, or no `/proc`.
pub fn hostname(root: &Root) -> Fact<String> {
    match root.text(HOSTNAME) {
        Fact::Absent { origin } => Fact::Failed(FaultKind::Damaged.at(origin, "no such file")),
        fact => fact.parse(|text| Ok(Some(text.trim().to_owned()))),
    }
}

type Sign = fn(&str) -> Option<Cloud>;

const EVIDENCE: [(&str, Sign); 6] = [
    (VENDOR, |vendor| (vendor == "Amazon EC2").then_some(Cloud::Aws)),
    ("/sys/class/dmi/id/product_name", openstack_dmi),
    ("/sys/class/dmi/id/chassis_asset_tag", openstack_dmi),
    ("/proc/cmdline", |line| {
        let keys = ["ignition.platform.id=", "flatcar.oem.id="];
        line.split_whitespace().find_map(|word| platform(keys.iter().find_map(|key| word.strip_prefix(key))?))
    }),
    ("/run/cloud-init/cloud-id", platform),
    // Last, because one Xen machine in 4,096 has such a UUID by chance.
    ("/sys/hypervisor/uuid", |uuid| uuid.to_ascii_lowercase().starts_with("ec2").then_some(Cloud::Aws)),
];

fn openstack_dmi(text: &str) -> Option<Cloud> {
    matches!(text, "OpenStack Nova" | "OpenStack Compute" | "OpenTelekomCloud" | "SAP CCloud VM" | "HUAWEICLOUD")
        .then_some(Cloud::OpenStack)
}

fn platform(id: &str) -> Option<Cloud> {
    match id {
        "aws" | "aws-china" | "aws-gov" | "ec2" => Some(Cloud::Aws),
        "openstack" => Some(Cloud::OpenStack),
        _ => None,
    }
}

/// Local evidence only: OpenStack answers EC2's paths too, so asking would prove nothing.
pub fn cloud(root: &Root, config_drive: Option<&Path>) -> Fact<Cloud> {
    EVIDENCE
        .iter()
        .map(|(path, sign)| root.line(path).parse(|text| Ok(sign(&text))))
        .find(|fact| fact.value().is_some())
        .or_else(|| drive::find(root, config_drive).map(|drive| Fact::present(drive.display(), Cloud::OpenStack)))
        .unwrap_or_else(|| Fact::absent("DMI, the kernel command line, cloud-init and disk labels"))
}

/// Nitro's asset tag, which anyone may read, else the DMI UUID, which only root may.
pub fn fingerprint(root: &Root) -> Fact<String> {
    let tag = root.line(BOARD_TAG).parse(|tag| Ok(tag.starts_with("i-").then_some(tag)));
    let is_blank = |uuid: &str| ['0', 'f'].iter().any(|digit| uuid.chars().all(|c| c == *digit || c == '-'));
    tag.or_else(|| root.line(UUID).parse(|uuid| Ok(Some(uuid.to_ascii_lowercase()).filter(|uuid| !is_blank(uuid)))))
}
