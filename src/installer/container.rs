//! A kubelet that `kubelet.service` runs in a container with literal flags, as Typhoon's does.

use super::{
    definition::{Installer, USUAL},
    probe::Probe,
    variable,
};
use crate::{
    host::systemd::{syntax, unit::Unit},
    model::{Kubelet, NAME_VARIABLE},
};
use std::path::Path;

pub static INSTALLER: Installer = Installer {
    id: "container",
    label: "a kubelet in a container",
    // One that passes on a variable of ours is a custom unit like any other.
    is_here: |probe| {
        let passes_ours =
            |line: &str| line.contains("KUBELET_EXTRA_ARGS") || line.contains(NAME_VARIABLE);
        run_line(probe.kubelet_unit()).is_some_and(|line| !passes_ours(line))
    },
    read,
    ..USUAL
};

/// The command that runs the container. With Docker it is an `ExecStartPre`, and `ExecStart` only
/// follows the log.
fn run_line(unit: &Unit) -> Option<&str> {
    let exec_start = unit.exec_start.iter().map(|setting| &setting.value);
    exec_start.chain(&unit.exec_start_pre).map(String::as_str).find(|line| {
        let words = syntax::split_setting(line);
        let program = syntax::program(&words);
        let is_runtime = ["podman", "docker", "nerdctl", "ctr"]
            .iter()
            .any(|name| Path::new(program).ends_with(name));
        is_runtime
            && words.iter().any(|word| word == "run")
            && (line.contains("--kubeconfig") || line.contains("KUBELET_IMAGE"))
    })
}

fn read(probe: &Probe) -> Kubelet {
    let unit = probe.kubelet_unit();
    let line = run_line(unit).unwrap_or_default();
    let environment = probe.environment(unit);
    let mut kubelet =
        variable::from_command(probe, unit, line, &environment, &["/var/lib/kubelet/kubeconfig"]);
    variable::take_as_installers(&mut kubelet, &format!("--hostname-override in {}", unit.name));
    kubelet
}
