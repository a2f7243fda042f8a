//! Where each installer keeps what a joined node has. Its other files are in
//! `tests/fixtures/installers/`.

pub struct Installer {
    /// As `--installer` spells it.
    pub id: &'static str,
    pub unit: &'static str,
    pub kubeconfig: &'static str,
    pub certificate: &'static str,
}

impl Installer {
    pub fn is_rancher(&self) -> bool {
        matches!(self.id, "k3s" | "rke2")
    }

    /// If not, only the hostname reaches its kubelet.
    pub fn takes_drop_in(&self) -> bool {
        !matches!(self.id, "k0s" | "microk8s" | "container")
    }
}

const ROTATED: &str = "var/lib/kubelet/pki/kubelet-client-current.pem";

const fn plain(id: &'static str, kubeconfig: &'static str) -> Installer {
    Installer { id, unit: "kubelet", kubeconfig, certificate: ROTATED }
}

pub static ALL: [Installer; 9] = [
    plain("kubeadm", "etc/kubernetes/kubelet.conf"),
    plain("kubespray", "etc/kubernetes/kubelet.conf"),
    plain("kops", "var/lib/kubelet/kubeconfig"),
    plain("nodeadm", "var/lib/kubelet/kubeconfig"),
    plain("container", "var/lib/kubelet/kubeconfig"),
    Installer {
        id: "k3s",
        unit: "k3s-agent",
        kubeconfig: "var/lib/rancher/k3s/agent/kubelet.kubeconfig",
        certificate: "var/lib/rancher/k3s/agent/client-kubelet.crt",
    },
    Installer {
        id: "rke2",
        unit: "rke2-agent",
        kubeconfig: "var/lib/rancher/rke2/agent/kubelet.kubeconfig",
        certificate: "var/lib/rancher/rke2/agent/client-kubelet.crt",
    },
    Installer {
        id: "k0s",
        unit: "k0sworker",
        kubeconfig: "srv/k0s/kubelet.conf",
        certificate: "srv/k0s/kubelet/pki/kubelet-client-current.pem",
    },
    Installer {
        id: "microk8s",
        unit: "snap.microk8s.daemon-kubelite",
        kubeconfig: "var/snap/microk8s/current/credentials/kubelet.config",
        certificate: "var/snap/microk8s/current/certs/kubelet.crt",
    },
];

pub fn get(id: &str) -> &'static Installer {
    ALL.iter().find(|installer| installer.id == id).unwrap()
}
