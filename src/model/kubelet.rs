//! Kubelet's effective settings, leaving out what we add.

use super::{
    fact::{Fact, Fault},
    name::NodeName,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Kubelet {
    /// From the unit, its environment files and kubelet's config file.
    pub flags: Flags,
    /// The operator's own `KUBELET_EXTRA_ARGS`.
    pub extra_args: String,
    /// Absent if no unit starts kubelet, in which case kubeadm's layout is assumed.
    pub exec_start: Fact<String>,
    pub drop_in: DropIn,
    pub delivery: Delivery,
    /// False only while the kubeconfig that the flags name does not exist.
    pub joined: bool,
    pub client_certificate: Fact<NodeName>,
    pub serving_certificate: Fact<NodeName>,
    /// Files, or lines of them, that could not be used.
    pub faults: Vec<Fault>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Flags {
    pub hostname_override: Option<String>,
    pub provider_id: Option<String>,
    pub node_ip: Option<String>,
    pub cloud_provider: Option<String>,
    pub kubeconfig: Option<String>,
    pub config: Option<String>,
    pub config_dir: Option<String>,
    pub cert_dir: Option<String>,
    pub rotate_certificates: Option<bool>,
    /// Whether `--node-labels` sets `kubernetes.io/hostname`.
    pub hostname_label: bool,
}

/// The state of our drop-in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DropIn {
    #[default]
    Missing,
    /// It is at this path, and cannot work for this reason.
    Broken(String, String),
    /// The operator has emptied it or linked it to `/dev/null`.
    Masked,
    /// It is at this path.
    Installed(String),
}

/// Whether our flags reach kubelet once the drop-in is installed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Delivery {
    #[default]
    Works,
    /// `ExecStart` uses none of our variables.
    Unused,
    /// `ExecStart` has `${KUBELET_EXTRA_ARGS}`, which makes all flags one word.
    Unsplit,
    /// This later file undoes the drop-in.
    Overridden(String),
    /// A later `--hostname-override` has this value.
    Outvoted(String),
}

impl Kubelet {
    /// The certificate that names this node.
    pub fn credentials(&self) -> Option<(&NodeName, &str)> {
        [&self.client_certificate, &self.serving_certificate].iter().find_map(|it| Some((it.value()?, it.origin())))
    }
}

impl Flags {
    /// Reads a command line as kubelet does: the last value wins, and an empty one means unset.
    pub fn parse(words: &[String]) -> Self {
        let mut flags = Self::default();
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let Some(flag) = word.strip_prefix("--") else { continue };
            let (key, inline) = flag.split_once('=').map_or((flag, None), |(key, value)| (key, Some(value)));
            let mut value = || {
                let value = inline.or_else(|| words.next().map(String::as_str))?.trim();
                (!value.is_empty()).then(|| value.to_owned())
            };
            match key.replace('_', "-").as_str() {
                "hostname-override" => flags.hostname_override = value(),
                "provider-id" => flags.provider_id = value(),
                "node-ip" => flags.node_ip = value(),
                "cloud-provider" => flags.cloud_provider = value(),
                "kubeconfig" => flags.kubeconfig = value(),
                "config" => flags.config = value(),
                "config-dir" => flags.config_dir = value(),
                "cert-dir" => flags.cert_dir = value(),
                "rotate-certificates" => flags.rotate_certificates = Some(inline != Some("false")),
                "node-labels" => {
                    let labels = value().unwrap_or_default();
                    flags.hostname_label |=
                        labels.split(',').any(|it| it.trim().starts_with("kubernetes.io/hostname="));
                }
                _ => {}
            }
        }
        flags
    }

    /// The in-tree provider, if it is one that names the node itself.
    pub fn naming_provider(&self) -> Option<&str> {
        self.cloud_provider.as_deref().filter(|name| matches!(*name, "aws" | "openstack" | "vsphere"))
    }

    /// The override, if kubelet heeds it.
    pub fn effective_override(&self) -> Option<&str> {
        self.hostname_override.as_deref().filter(|_| self.naming_provider().is_none())
    }

    pub fn has_external_provider(&self) -> bool {
        self.cloud_provider.as_deref() == Some("external")
    }
}
