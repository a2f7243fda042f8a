//! kOps. Its controller issues the certificate for the name that it finds itself, so no other can
//! register.
//!
//! <https://github.com/kubernetes/kops>

use super::{
    definition::{Installer, USUAL, Way},
    variable,
    variable::Layout,
};

const VARIABLE: &str = "DAEMON_ARGS";

pub static INSTALLER: Installer = Installer {
    id: "kops",
    label: "kOps",
    // Debian's conventions give other units this variable too, but only kOps sets it in this file.
    is_here: |probe| {
        let unit = probe.kubelet_unit();
        let has_layout =
            unit.environment_files.iter().any(|path| path == LAYOUT.environment_files[0]);
        unit.exec_start_has(VARIABLE) && (has_layout || !unit.exec_start_has("KUBELET_"))
    },
    read: |probe| variable::read(probe, &INSTALLER, &LAYOUT),
    way: Way::Variable(VARIABLE),
    names_node_by: Some("the cluster spec (on AWS, useIPBasedNodeNames)"),
    flags_go_in: "spec.kubelet in the cluster spec",
    join: |_| "replace the instance with `kops delete instance`",
    ..USUAL
};

const LAYOUT: Layout = Layout {
    exec_start: "kubelet $DAEMON_ARGS",
    environment_files: &["/etc/sysconfig/kubelet"],
    kubeconfigs: &["/var/lib/kubelet/kubeconfig"],
};
