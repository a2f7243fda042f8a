//! What only k3s and RKE2 have, and what it means for the name, the address and leaving the
//! cluster.

use crate::model::{Kubelet, NodeName, shell_words};

/// It holds the node's password, and the ID that `with-node-id` appends.
pub const NODE_FOLDER: &str = "/etc/rancher/node";

/// Deleting a server's Node takes it out of etcd, after which its own copy of the data is of no
/// use.
pub fn leave(kubelet: &Kubelet) -> String {
    stop_and_remove(kubelet, kubelet.rancher.has_etcd)
}

/// On a clone, any database is a copy.
pub fn detach(kubelet: &Kubelet) -> String {
    stop_and_remove(kubelet, kubelet.rancher.has_database())
}

fn stop_and_remove(kubelet: &Kubelet, with_database: bool) -> String {
    let data = shell_words(kubelet.rancher.data_dir.as_deref());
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
    if kubelet.rancher.has_database() {
        "the node's credentials and password; a server that loses its server/db loses its copy of the cluster's data"
    } else {
        "the node's credentials and password"
    }
}

pub fn join(kubelet: &Kubelet) -> &'static str {
    let state = &kubelet.rancher;
    if state.has_etcd && !state.joins_another {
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
