//! nodeadm, on EKS with Amazon Linux 2023. It sets the name, the provider ID and the node IP
//! itself.
//!
//! <https://github.com/awslabs/amazon-eks-ami>

use super::{
    definition::{Installer, USUAL, Way},
    variable,
    variable::Layout,
};

const VARIABLE: &str = "NODEADM_KUBELET_ARGS";

pub static INSTALLER: Installer = Installer {
    id: "nodeadm",
    label: "nodeadm",
    is_here: |probe| probe.kubelet_unit().exec_start_has(VARIABLE),
    read: |probe| variable::read(probe, &INSTALLER, &LAYOUT),
    way: Way::Variable(VARIABLE),
    names_node_by: Some(
        "the NodeConfig, where the feature gate InstanceIdNodeName selects the instance ID",
    ),
    takes_clouds_name: true,
    flags_go_in: "spec.kubelet.flags in the NodeConfig",
    join: |_| "replace the instance",
    ..USUAL
};

const LAYOUT: Layout = Layout {
    exec_start: "kubelet $NODEADM_KUBELET_ARGS",
    environment_files: &["/etc/eks/kubelet/environment"],
    kubeconfigs: &["/var/lib/kubelet/kubeconfig"],
};
