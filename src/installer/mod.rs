//! The installers. Each holds all that is its own: its signs, units and credentials, its way of
//! delivery, and how a machine leaves its cluster. We never edit an installer's files.

pub mod definition;
pub mod detect;
pub mod probe;
pub mod rancher;
pub mod variable;

use crate::{
    installer::definition::Installer,
    model::{Kubelet, paths::PIN_NAME},
};

mod container;
mod k0s;
mod k3s;
mod kops;
mod kubeadm;
mod kubespray;
mod microk8s;
mod nodeadm;
mod rke2;

/// In the order of detection. Of several that are here, `Probe::read` takes the one in use.
pub static ALL: &[&Installer] = &[
    &kubeadm::INSTALLER,
    &k3s::INSTALLER,
    &rke2::INSTALLER,
    &kubespray::INSTALLER,
    &kops::INSTALLER,
    &nodeadm::INSTALLER,
    &k0s::INSTALLER,
    &microk8s::INSTALLER,
    &container::INSTALLER,
];

/// What is assumed of a `kubelet.service` that no other installer claims, and of a machine that has
/// none.
pub static DEFAULT: &Installer = &kubeadm::INSTALLER;

/// The pin lies in the folder that the installer empties when the node leaves its cluster.
pub fn pin_path(kubelet: &Kubelet) -> String {
    let kubelets = kubelet.flags.certificate_folder().strip_suffix("/pki");
    let kubelets = kubelets.filter(|it| it.ends_with("/kubelet")).unwrap_or("/var/lib/kubelet");
    let agents = kubelet.rancher.data_dir.as_ref().map(|data| format!("{data}/agent"));
    format!("{}/{PIN_NAME}", agents.as_deref().unwrap_or(kubelets))
}

impl Kubelet {
    pub fn installer(&self) -> &'static Installer {
        get(&self.installer)
    }
}

/// An installer that only a later release knows is taken as the default.
pub fn get(id: &str) -> &'static Installer {
    ALL.iter().find(|installer| installer.id == id).unwrap_or(&DEFAULT)
}
