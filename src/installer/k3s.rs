//! k3s, server and agent.
//!
//! <https://github.com/k3s-io/k3s>

use super::{definition::Installer, probe::Probe, rancher};
use crate::host::systemd::unit::ADMIN_FOLDER;

pub static INSTALLER: Installer = Installer {
    id: "k3s",
    label: "k3s",
    is_here: |probe| !installed_units(probe).is_empty(),
    read: |probe| rancher::read(probe, &INSTALLER, installed_units(probe)).0,
    units: &["k3s.service", "k3s-agent.service"],
    processes: &["k3s", "k3s-server", "k3s-agent"],
    flags_go_in: "kubelet-arg in /etc/rancher/k3s/config.yaml (the name as node-name)",
    ..rancher::FAMILY
};

/// Its script calls the unit `k3s-NAME` when asked to. Such a unit must start k3s, and not merely
/// be named after it.
fn installed_units(probe: &Probe) -> Vec<String> {
    let mut named = probe.root.list(ADMIN_FOLDER).unwrap_or_default();
    named.retain(|name| {
        let fits = name.starts_with("k3s-")
            && name.ends_with(".service")
            && !INSTALLER.units.contains(&name.as_str());
        fits && probe.named_unit_of(INSTALLER.id).is_none()
            && rancher::role(&probe.units.read(name)).is_some()
    });
    [probe.installed_units(INSTALLER.id, INSTALLER.units), named].concat()
}
