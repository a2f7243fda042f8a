//! MicroK8s. Kubelet is part of a snap's service, and `microk8s join` replaces its flags, so only
//! the hostname lasts.
//!
//! <https://github.com/canonical/microk8s>

use super::{
    definition::{Installer, USUAL},
    probe::Probe,
    variable,
};
use crate::{
    host::{credentials, kubelet, systemd::syntax},
    model::{Fact, Flags, Kubelet},
};
use std::path::Path;

const DATA: &str = "/var/snap/microk8s/current";
const ARGS: &str = "/var/snap/microk8s/current/args/kubelet";

pub static INSTALLER: Installer = Installer {
    id: "microk8s",
    label: "MicroK8s",
    is_here: |probe| probe.root.has(ARGS),
    read,
    units: &["snap.microk8s.daemon-kubelite.service"],
    processes: &["kubelite"],
    flags_go_in: ARGS,
    leave: |_| "microk8s leave, then snap remove --purge microk8s".into(),
    detach: |_| "snap remove --purge microk8s".into(),
    destroys: |_| "all of MicroK8s's data on this disk, its database and local volumes included",
    join: |_| "snap install microk8s --classic && microk8s join ...",
    ..USUAL
};

fn read(probe: &Probe) -> Kubelet {
    let args = probe.root.plain_text(ARGS);
    let lines = args
        .value()
        .into_iter()
        .flat_map(|text| text.lines())
        .filter(|line| !line.trim().starts_with('#'));
    let words: Vec<_> =
        lines.flat_map(|line| syntax::split(&line.replace("${SNAP_DATA}", DATA))).collect();
    let mut kubelet = Kubelet {
        client_certificate: credentials::from_file(
            probe.root,
            &Path::new(DATA).join("certs/kubelet.crt"),
        ),
        serving_certificate: Fact::absent(DATA),
        unit: Some(INSTALLER.units[0].into()),
        ..kubelet::follow(probe.root, Flags::parse(&words), &[])
    };
    kubelet.faults.extend(args.fault().cloned());
    kubelet.exec_start = args.parse(|_| Ok(Some("kubelite".into())));
    variable::take_as_installers(&mut kubelet, &format!("--hostname-override in {ARGS}"));
    kubelet
}
