//! RKE2, server and agent. It embeds k3s, and reads its configuration in the same way.
//!
//! <https://github.com/rancher/rke2>

use super::{definition::Installer, probe::Probe, rancher};
use crate::model::{InstallerName, Kubelet};

pub static INSTALLER: Installer = Installer {
    id: "rke2",
    label: "RKE2",
    is_here: |probe| !probe.installed_units(INSTALLER.id, INSTALLER.units).is_empty(),
    read,
    units: &["rke2-server.service", "rke2-agent.service"],
    processes: &["rke2"],
    flags_go_in: "kubelet-arg in /etc/rancher/rke2/config.yaml (the name as node-name)",
    ..rancher::FAMILY
};

fn read(probe: &Probe) -> Kubelet {
    const FROM_METADATA: &str = "node-name-from-cloud-provider-metadata";
    let (mut kubelet, settings) =
        rancher::read(probe, &INSTALLER, probe.installed_units(INSTALLER.id, INSTALLER.units));
    let provider = settings.filled(&["cloud-provider-name"], Some("CLOUD_PROVIDER_NAME"));

    // Either of these overwrites any node-name with the hostname in metadata.
    let from_metadata =
        settings.switch(FROM_METADATA, Some("NODE_NAME_FROM_CLOUD_PROVIDER_METADATA"));
    let by_provider = provider.as_ref().filter(|it| it.value == "aws").map(|it| it.setting.clone());
    if let Some(setting) = from_metadata.or(by_provider) {
        kubelet.installer_name = Some(InstallerName { value: None, setting });
    }
    if provider.is_some() {
        kubelet.flags.cloud_provider.get_or_insert("external".into());
    }
    kubelet
}
