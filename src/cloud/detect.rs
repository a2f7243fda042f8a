//! Which cloud this is, from local evidence alone. Asking would prove nothing, since many platforms
//! answer EC2's paths.

use super::{ALL, definition::Cloud, drive, drive::CONFIG_DRIVE, others::OTHERS};
use crate::{
    cloud::definition::Sign,
    host::machine,
    model::{Fact, Facts},
    root::Root,
};
use serde_json::Value;
use std::{cell::OnceCell, collections::BTreeMap, path::Path};

impl Sign {
    /// Lower is stronger. What the platform says of itself beats what an image was built for, and
    /// that beats a hint.
    fn rank(&self) -> u8 {
        match self {
            Self::Dmi(..) => 0,
            Self::DriveContent(_) | Self::NoCloudContent(_) => 1,
            Self::Ignition(_) => 2,
            Self::CloudInit(_) => 3,
            Self::XenUuid(_) => 4,
            Self::Drive => 5,
        }
    }

    fn may_be_late(&self) -> bool {
        matches!(
            self,
            Self::CloudInit(_) | Self::Drive | Self::DriveContent(_) | Self::NoCloudContent(_)
        )
    }
}

enum Platform {
    Supported(&'static Cloud),
    Other(&'static str),
}

/// Fills in the cloud, or the platform if it is none of ours.
pub fn detect(root: &Root, given_drive: Option<&Path>, facts: &mut Facts) {
    // On equal evidence the others come first: some of them are built on a cloud of ours, and show
    // its signs too.
    let others = OTHERS
        .iter()
        .flat_map(|(label, signs)| signs.iter().map(|sign| (sign, Platform::Other(label))));
    let ours = ALL
        .iter()
        .flat_map(|cloud| cloud.signs.iter().map(|sign| (sign, Platform::Supported(cloud))));
    let mut signs: Vec<_> = others.chain(ours).collect();
    signs.sort_by_key(|(sign, _)| sign.rank());

    let (lines, drive, nocloud) = Default::default();
    let mut machine = Evidence { root, given_drive, lines, drive, nocloud };
    facts.cloud = Fact::absent("DMI, the kernel command line, cloud-init and disk labels");
    for (sign, platform) in signs {
        let Some(origin) = machine.shows(sign) else { continue };
        match platform {
            Platform::Supported(cloud) => facts.cloud = Fact::present(origin, cloud.cloud_id()),
            Platform::Other(label) => facts.platform = Fact::present(origin, label.into()),
        }
        facts.evidence_may_be_late = sign.may_be_late();
        return;
    }
}

/// Reads each file once, and only if a sign asks for it.
struct Evidence<'a> {
    root: &'a Root,
    given_drive: Option<&'a Path>,
    lines: BTreeMap<&'static str, Fact<String>>,
    drive: OnceCell<Fact<Value>>,
    nocloud: OnceCell<Fact<Value>>,
}

impl Evidence<'_> {
    /// Where the sign was seen.
    fn shows(&mut self, sign: &Sign) -> Option<String> {
        let starts = |line: &str, start: &str| {
            line.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start))
        };
        match sign {
            Sign::Dmi(field, start) => self.line(field, machine::dmi, |line| starts(line, start)),
            Sign::Ignition(id) => self.line("/proc/cmdline", Root::line, |line| {
                let mut pairs = line.split_whitespace().filter_map(|word| word.split_once('='));
                pairs.any(|(key, value)| {
                    matches!(key, "ignition.platform.id" | "flatcar.oem.id") && value == *id
                })
            }),
            Sign::CloudInit(id) => {
                self.line("/run/cloud-init/cloud-id", Root::line, |line| line == *id)
            }
            Sign::XenUuid(start) => {
                self.line("/sys/hypervisor/uuid", Root::line, |line| starts(line, start))
            }
            Sign::Drive => {
                let metadata = CONFIG_DRIVE.read(self.root, self.given_drive);
                (!metadata.is_absent()).then(|| metadata.origin().into())
            }
            Sign::DriveContent(fits) => {
                let document = self
                    .drive
                    .get_or_init(|| drive::config_drive_document(self.root, self.given_drive));
                fits(document.value()?).then(|| document.origin().into())
            }
            Sign::NoCloudContent(fits) => {
                let document = self.nocloud.get_or_init(|| drive::nocloud_document(self.root));
                fits(document.value()?).then(|| document.origin().into())
            }
        }
    }

    fn line(
        &mut self,
        key: &'static str,
        read: fn(&Root, &str) -> Fact<String>,
        fits: impl Fn(&str) -> bool,
    ) -> Option<String> {
        let line = self.lines.entry(key).or_insert_with(|| read(self.root, key));
        fits(line.value()?).then(|| line.origin().into())
    }
}
