//! What the settings and the data of k3s or RKE2 mean for the name and the address. Other
//! installers have none of this.

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use std::net::IpAddr;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rancher {
    /// What `with-node-id` appends to any name.
    pub name_suffix: Option<Suffix>,
    pub our_file: Option<OurFile>,
    pub data_dir: Option<String>,
    pub is_server: bool,
    /// An etcd member is bound to the node IP, which its configuration may tell.
    #[serde(rename = "address_is_fixed")]
    pub has_etcd: bool,
    pub etcd_address: Option<IpAddr>,
    /// Whether `server` names another server to join.
    pub joins_another: bool,
    /// The API server on that host, and those that an agent has learnt of since. Kubelet's
    /// kubeconfig names a proxy that is down while the unit is.
    pub api_server: Option<String>,
    pub known_servers: Vec<String>,
    /// A setting that picks the node IP without naming it.
    pub address_chosen_by: Option<String>,
    /// It exits unless the node has an address of each range's family.
    pub cluster_cidr: Vec<String>,
    /// Whether `disable-cloud-controller` is on, or the like.
    pub controller_is_off: bool,
    /// Whether the operator's `kubelet-arg` ends in an entry with no `=`.
    pub ends_in_bare_argument: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suffix {
    /// `None` until the installer has drawn it, at its first start.
    pub value: Option<String>,
    pub setting: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OurFile {
    pub path: String,
    pub content: Option<String>,
}

impl Rancher {
    /// What it appends to a name, once it has drawn that.
    pub fn drawn_suffix(&self) -> Option<&str> {
        self.name_suffix.as_ref()?.value.as_deref()
    }

    /// The name that it must be given, so as to end up with this one.
    pub fn without_suffix<'a>(&self, name: &'a str) -> &'a str {
        self.drawn_suffix().and_then(|suffix| name.strip_suffix(suffix)).unwrap_or(name)
    }

    pub fn pod_ranges(&self) -> impl Iterator<Item = IpNet> {
        self.cluster_cidr.iter().filter_map(|range| range.parse().ok())
    }

    pub fn has_database(&self) -> bool {
        self.is_server || self.has_etcd
    }

    pub fn our_text(&self) -> Option<&str> {
        self.our_file.as_ref()?.content.as_deref()
    }
}
