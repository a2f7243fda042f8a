//! Which API server is meant, and what passes between us and it.
#![cfg_attr(not(feature = "cluster"), expect(dead_code))]

use crate::{
    host::credentials,
    model::{DnsServer, Kubelet},
    net::dns::Dns,
    root::Root,
};
use reqwest::{Method, StatusCode};
use std::path::PathBuf;

#[derive(Clone)]
pub struct Target {
    pub kubeconfig: Kubeconfig,
    pub context: Option<String>,
    /// A URL to connect to in place of the kubeconfig's, whose host is still the name to verify.
    pub server: Option<String>,
    pub root: Root,
    pub dns: Dns,
}

impl Target {
    pub fn new(kubeconfig: Kubeconfig, root: &Root, dns_server: Option<DnsServer>) -> Self {
        Self {
            kubeconfig,
            context: None,
            server: None,
            root: root.clone(),
            dns: Dns::new(root, dns_server),
        }
    }
}

#[derive(Clone)]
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

pub struct Request {
    pub method: Method,
    /// With the query.
    pub path: String,
    pub content_type: &'static str,
    pub body: String,
}

pub struct Reply {
    /// The server's URL, for messages.
    pub origin: String,
    pub status: StatusCode,
    pub body: Vec<u8>,
}
