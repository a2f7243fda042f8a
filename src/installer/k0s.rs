//! k0s. Its flags are literals in its unit, and a drop-in that restated them would hide those of a
//! later reinstall.
//!
//! <https://github.com/k0sproject/k0s>

use super::{
    definition::{Installer, USUAL},
    probe::Probe,
    variable,
};
use crate::{
    host::{
        kubelet,
        systemd::{command, syntax},
    },
    model::{Flags, Kubelet},
};

pub static INSTALLER: Installer = Installer {
    id: "k0s",
    label: "k0s",
    is_here: |probe| !probe.installed_units(INSTALLER.id, INSTALLER.units).is_empty(),
    read,
    units: &["k0sworker.service", "k0scontroller.service"],
    flags_go_in: "--kubelet-extra-args of `k0s install`",
    leave: |_| "k0s stop && k0s reset".into(),
    detach: |_| "k0s stop && k0s reset".into(),
    destroys: |_| "all of k0s's data on this disk, a controller's etcd included",
    join: |_| "k0s install worker --token-file ... && k0s start",
    ..USUAL
};

fn read(probe: &Probe) -> Kubelet {
    let unit = probe.units.read(
        probe
            .installed_units(INSTALLER.id, INSTALLER.units)
            .first()
            .map_or(INSTALLER.units[0], String::as_str),
    );
    let words = probe.command(&unit, &probe.environment(&unit));
    let last = |flag| command::values_of(&words, &[flag]).pop();

    let data = last("data-dir").unwrap_or("/var/lib/k0s".into());
    let mut flags = Flags::parse(&syntax::split(&last("kubelet-extra-args").unwrap_or_default()));
    flags
        .cert_dir
        .get_or_insert(last("kubelet-root-dir").unwrap_or(format!("{data}/kubelet")) + "/pki");
    let is_on =
        |flag: &str| words.iter().any(|word| word == flag || *word == format!("{flag}=true"));
    if is_on("--enable-cloud-provider") {
        flags.cloud_provider.get_or_insert("external".into());
    }
    let mut kubelet = kubelet::follow(probe.root, flags, &[&format!("{data}/kubelet.conf")]);
    variable::take_as_installers(
        &mut kubelet,
        "--hostname-override in --kubelet-extra-args of `k0s install`",
    );
    if words.iter().any(|word| word == "controller")
        && !is_on("--enable-worker")
        && !is_on("--single")
    {
        kubelet.disabled_by = Some("a k0s controller without --enable-worker".into());
    }
    kubelet.exec_start = unit.program();
    kubelet.faults.extend(unit.faults);
    Kubelet { unit: Some(unit.name), ..kubelet }
}
