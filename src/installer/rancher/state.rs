//! What only k3s and RKE2 have, and what it means for the name, the address and leaving the
//! cluster.

use crate::{
    installer::{EtcdMember, InstallerRules, OwnController},
    model::{
        kubelet::{Kubelet, OurFile, Suffix},
        name::NodeName,
        shell_words,
    },
};
use serde::{Deserialize, Serialize};
use std::net::IpAddr;

/// It holds the node's password, and the ID that `with-node-id` appends.
pub const NODE_FOLDER: &str = "/etc/rancher/node";

/// These field names are in saved facts.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub name_suffix: Option<Suffix>,
    pub our_file: Option<OurFile>,
    pub data_dir: Option<String>,
    pub is_server: bool,
    /// Whether this server has an etcd member.
    pub address_is_fixed: bool,
    pub etcd_address: Option<IpAddr>,
    /// Whether `server` names another server to join.
    pub joins_another: bool,
    /// The API server on the host that `server` names.
    pub api_server: Option<String>,
    /// Those that an agent has learnt of since.
    pub known_servers: Vec<String>,
    pub address_chosen_by: Option<String>,
    pub cluster_cidr: Vec<String>,
    /// Whether `disable-cloud-controller` is on, or the like.
    pub controller_is_off: bool,
    /// Whether the operator's `kubelet-arg` ends in an entry with no `=`.
    pub ends_in_bare_argument: bool,
}

impl State {
    pub fn of(kubelet: &Kubelet) -> Self {
        kubelet.own.read().unwrap_or_default()
    }

    fn has_database(&self) -> bool {
        self.is_server || self.address_is_fixed
    }
}

pub fn rules(kubelet: &Kubelet) -> InstallerRules {
    let state = State::of(kubelet);
    let own_controller = if state.controller_is_off {
        OwnController::Off
    } else if kubelet.flags.has_external_provider() {
        OwnController::ProbablyOff
    } else {
        OwnController::On
    };
    InstallerRules {
        name_suffix: state.name_suffix,
        our_file: state.our_file,
        etcd: state.address_is_fixed.then_some(EtcdMember { address: state.etcd_address }),
        address_chosen_by: state.address_chosen_by,
        pod_ranges: state.cluster_cidr.iter().filter_map(|range| range.parse().ok()).collect(),
        finds_address: true,
        own_controller: Some(own_controller),
        api_servers: state.api_server.into_iter().chain(state.known_servers).collect(),
        agent_folder: state.data_dir.map(|data| data + "/agent"),
        // A server lets itself in whatever its password.
        password_file: (!state.is_server).then_some("/etc/rancher/node/password"),
    }
}

/// Deleting a server's Node takes it out of etcd, after which its own copy of the data is of no
/// use.
pub fn leave(kubelet: &Kubelet) -> String {
    stop_and_remove(kubelet, State::of(kubelet).address_is_fixed)
}

/// On a clone, any database is a copy.
pub fn detach(kubelet: &Kubelet) -> String {
    stop_and_remove(kubelet, State::of(kubelet).has_database())
}

fn stop_and_remove(kubelet: &Kubelet, with_database: bool) -> String {
    let data = shell_words(State::of(kubelet).data_dir.as_deref());
    let database = if with_database {
        format!(" && mv {data}/server/db {data}/server/db.old")
    } else {
        String::new()
    };
    let files =
        format!("{data}/agent/*.crt {data}/agent/*.key {data}/agent/*.kubeconfig {NODE_FOLDER}");
    format!("systemctl stop {} && rm -rf {files}{database}", kubelet.short_unit())
}

pub fn destroys(kubelet: &Kubelet) -> &'static str {
    if State::of(kubelet).has_database() {
        "the node's credentials and password; a server that loses its server/db loses its copy of the cluster's data"
    } else {
        "the node's credentials and password"
    }
}

pub fn join(kubelet: &Kubelet) -> &'static str {
    let state = State::of(kubelet);
    if state.address_is_fixed && !state.joins_another {
        "add `server:` with another server's URL, and the token, to its config.yaml, and start its unit again. This server \
         began the cluster, and cannot start again without `server:`. Do not rename the only server."
    } else {
        "start its unit again"
    }
}

pub fn new_credentials(kubelet: &Kubelet, _: &NodeName) -> String {
    format!(
        "run `systemctl restart {}`: each start gets new certificates from the server",
        kubelet.short_unit()
    )
}
