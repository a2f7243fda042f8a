//! Kubespray. Its drain and upgrade tasks go by the inventory's name, so only the provider ID is
//! ours to add.
//!
//! <https://github.com/kubernetes-sigs/kubespray>

use super::{
    definition::{Installer, USUAL, Way},
    variable,
    variable::Layout,
};

const VARIABLE: &str = "KUBELET_CLOUDPROVIDER";
const ENVIRONMENT: &str = "/etc/kubernetes/kubelet.env";

pub static INSTALLER: Installer = Installer {
    id: "kubespray",
    label: "Kubespray",
    is_here: |probe| {
        let unit = probe.kubelet_unit();
        unit.exec_start_has(VARIABLE) || (unit.exec_start.is_none() && probe.root.has(ENVIRONMENT))
    },
    read: |probe| variable::read(probe, &INSTALLER, &LAYOUT),
    way: Way::Variable(VARIABLE),
    names_node_by: Some("kube_override_hostname in the inventory"),
    flags_go_in: "kubelet_custom_flags in the inventory",
    leave: |_| "run Kubespray's remove-node.yml for this node".into(),
    destroys: |_| "kubelet's credentials; remove-node.yml also wipes the node's etcd data",
    join: |_| "run Kubespray's scale.yml",
    new_credentials: super::kubeadm::new_credentials,
    ..USUAL
};

const LAYOUT: Layout = Layout {
    exec_start: "kubelet $KUBELET_ADDRESS $KUBELET_HOSTNAME $KUBELET_ARGS $KUBELET_CLOUDPROVIDER",
    environment_files: &[ENVIRONMENT],
    kubeconfigs: &["/etc/kubernetes/kubelet.conf"],
};
