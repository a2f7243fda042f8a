//! What defines an installer.

use super::probe::Probe;
use crate::model::{Choice, Facts, KUBELET_UNIT, Kubelet, NodeName, Problem};

pub struct Installer {
    /// As `--installer` spells it.
    pub id: &'static str,
    pub label: &'static str,
    pub is_here: fn(&Probe) -> bool,
    /// Reads kubelet's settings and credentials. It assumes the usual layout if nothing is
    /// installed yet.
    pub read: fn(&Probe) -> Kubelet,
    pub way: Way,
    /// The units that start kubelet in a usual installation.
    pub units: &'static [&'static str],
    /// The setting by which it chooses the name itself, if it always does.
    pub names_node_by: Option<&'static str>,
    /// Whether it gives a node the cloud's usual name, and not the hostname.
    pub takes_clouds_name: bool,
    /// The names of its processes that have kubelet built in.
    pub processes: &'static [&'static str],
    /// Where the operator gives kubelet a flag.
    pub flags_go_in: &'static str,
    /// The commands that take this machine out of its cluster, once its Node is deleted.
    pub leave: fn(&Kubelet) -> String,
    /// The same for a clone. They must not reach the cluster, where they would act as the original.
    pub detach: fn(&Kubelet) -> String,
    /// What `leave` and `detach` destroy.
    pub destroys: fn(&Kubelet) -> &'static str,
    pub join: fn(&Kubelet) -> &'static str,
    /// How a node that is locked out gets credentials for this name again.
    pub new_credentials: fn(&Kubelet, &NodeName) -> String,
    /// What it must be told before this machine joins.
    pub advice: fn(&Facts, &Choice) -> Option<Problem>,
}

pub enum Way {
    /// `pre-start` appends our flags to this variable of the unit.
    Variable(&'static str),
    /// `pre-start` writes a file into the installer's configuration folder. Such an installer has
    /// its certificates issued anew at each start, for whatever name it then has.
    ConfigFile,
    /// Nothing reaches kubelet but the OS hostname.
    Hostname,
}

/// What an installer has unless it says otherwise.
pub const USUAL: Installer = Installer {
    id: "",
    label: "",
    is_here: |_| false,
    read: |_| Kubelet::default(),
    way: Way::Hostname,
    units: &[KUBELET_UNIT],
    names_node_by: None,
    takes_clouds_name: false,
    processes: &[],
    flags_go_in: "kubelet's unit",
    leave: delete_credentials,
    detach: delete_credentials,
    destroys: |_| "kubelet's credentials",
    join: |_| "join the cluster again",
    new_credentials: |kubelet, name| {
        let unit = kubelet.short_unit();
        format!(
            "have the installer renew kubelet's credentials for system:node:{name}, then run `systemctl restart {unit}`"
        )
    },
    advice: |_, _| None,
};

fn delete_credentials(kubelet: &Kubelet) -> String {
    let folder = kubelet.flags.certificate_folder();
    let files = kubelet.kubeconfig.iter().map(String::as_str).chain([folder]);
    format!(
        "systemctl stop {} && rm -rf {}",
        kubelet.short_unit(),
        crate::model::shell_words(files)
    )
}

impl Installer {
    /// Whether it gets new certificates at each start, for whatever name it then has.
    pub fn reissues_certificates(&self) -> bool {
        matches!(self.way, Way::ConfigFile)
    }

    /// Whether the cloud controller that is part of it runs. On an agent, only kubelet's flag tells.
    pub fn runs_own_controller(&self, kubelet: &Kubelet) -> bool {
        self.reissues_certificates()
            && !kubelet.rancher.controller_is_off
            && !kubelet.flags.has_external_provider()
    }

    /// The file with the password by which its server knows an agent's name.
    pub fn password_file(&self, kubelet: &Kubelet) -> Option<&'static str> {
        (self.reissues_certificates() && !kubelet.rancher.is_server)
            .then_some("/etc/rancher/node/password")
    }

    /// Whether this ID is one that its own controller gives.
    pub fn owns_provider_id(&self, id: &str) -> bool {
        id.split_once("://").is_some_and(|(scheme, _)| scheme == self.id)
    }

    pub fn has_drop_in(&self) -> bool {
        !matches!(self.way, Way::Hostname)
    }
}
