//! The cluster's Nodes, from its API server or from a file. Kubelet's start uses this only on
//! another machine.

#[cfg(feature = "cluster")]
mod api;
#[cfg(feature = "cluster")]
mod connect;
pub mod file;
#[cfg(feature = "cluster")]
mod kubeconfig;
#[cfg(feature = "cluster")]
mod lease;
mod object;
#[cfg(feature = "cluster")]
mod plugin;
#[cfg(feature = "cluster")]
mod pods;
#[cfg(feature = "cluster")]
mod proxy;

use crate::{host::credentials, model::kubelet::Kubelet, net::dns::Dns, root::Root};
use std::{path::PathBuf, time::Instant};

/// How to reach the API server.
#[derive(Clone)]
#[cfg_attr(not(feature = "cluster"), expect(dead_code))]
pub struct Access {
    pub kubeconfig: Kubeconfig,
    pub context: Option<String>,
    /// A URL to connect to in place of the kubeconfig's, whose host is still the name to verify.
    pub server: Option<String>,
    pub root: Root,
    pub dns: Dns,
    pub deadline: Instant,
}

#[derive(Clone)]
#[cfg_attr(not(feature = "cluster"), expect(dead_code))]
pub enum Kubeconfig {
    /// A file of this machine. It and the files that it names lie under `--root`.
    OfKubelet {
        path: PathBuf,
        /// The certificate that kubelet has renewed, and uses in place of the file's own.
        rotated: Option<PathBuf>,
    },
    /// A file from the command line.
    Given(PathBuf),
    /// Those of `$KUBECONFIG`, else `~/.kube/config`, else the pod's service account.
    Usual,
}

impl Kubeconfig {
    pub fn of(kubelet: &Kubelet) -> Option<Self> {
        let file = credentials::rotated_file(&kubelet.flags);
        let certificate = &kubelet.client_certificate;
        let is_in_use = certificate.value().is_some() && file.as_os_str() == certificate.origin();
        Some(Self::OfKubelet {
            path: kubelet.kubeconfig.clone()?.into(),
            rotated: is_in_use.then_some(file),
        })
    }
}

#[cfg(not(feature = "cluster"))]
mod absent {
    use super::Access;
    use crate::model::{
        fact::{Fact, Fault, FaultKind},
        node::{Node, NodeList, Patch, Patched},
        pod::{DaemonSet, OneOff, Progress},
    };

    fn not_built() -> Fault {
        FaultKind::Misconfigured
            .at("the API server", "this binary was built without the cluster feature")
    }

    impl Access {
        pub fn node(&self, _name: &str) -> Fact<Node> {
            Fact::Failed(not_built())
        }

        pub fn watch_lease(&self, _name: &str) -> Result<Vec<String>, Fault> {
            Err(not_built())
        }

        pub fn nodes(&self) -> Result<NodeList, Fault> {
            Err(not_built())
        }

        pub fn daemon_sets(&self, _namespace: Option<&str>) -> Result<Vec<DaemonSet>, Fault> {
            Err(not_built())
        }

        pub fn stuck_pods(&self, _namespace: &str) -> Result<Vec<(String, String)>, Fault> {
            Err(not_built())
        }

        pub fn create_pod(&self, _pod: &OneOff) -> Result<(), Fault> {
            Err(not_built())
        }

        pub fn pod_progress(&self, _namespace: &str, _name: &str) -> Result<Progress, Fault> {
            Err(not_built())
        }

        pub fn delete_pod(&self, _namespace: &str, _name: &str) -> Result<(), Fault> {
            Err(not_built())
        }

        pub fn patch(&self, _: &Patch) -> Result<Patched, Fault> {
            Err(not_built())
        }
    }
}
