//! Kubelet's effective settings, leaving out what we add, and the state of our delivery.

use super::{
    fact::{Fact, Fault},
    name::{HOSTNAME_LABEL, NodeName},
    own_fields::OwnFields,
    rancher::Rancher,
};
use serde::{Deserialize, Serialize};

pub const KUBELET_UNIT: &str = "kubelet.service";
pub const NAME_VARIABLE: &str = "KUBELET_NODE_NAME";
pub const PROVIDER_ID_VARIABLE: &str = "KUBELET_PROVIDER_ID";
pub const NODE_IP_VARIABLE: &str = "KUBELET_NODE_IP";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Kubelet {
    /// The installer, as `--installer` spells it. An empty or unknown one is taken as the default.
    pub installer: String,
    /// Other installers that are here too, and as likely to be the one in use.
    pub rivals: Vec<String>,
    /// From the unit, its environment files and kubelet's config file.
    pub flags: Flags,
    /// The file or setting that gives kubelet its own `--node-ip`, and the same for
    /// `--provider-id`.
    pub node_ip_set_in: Option<String>,
    pub provider_id_set_in: Option<String>,
    /// Environment files that the unit requires, and that are absent.
    pub missing_files: Vec<String>,
    /// Whether the override is worked out anew at each start, as `%H` is.
    pub override_is_computed: bool,
    /// An override, as written, that beats ours and may be another at the next start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub late_override: Option<String>,
    /// Whether kube-proxy runs as a unit, and takes its name from the hostname.
    #[serde(skip_serializing_if = "super::text::is_default")]
    pub proxy_follows_hostname: bool,
    /// A name that is set in the installer's own terms.
    pub installer_name: Option<InstallerName>,
    /// The variable that we append to. It may hold a secret, so it goes to kubelet and nowhere else.
    #[serde(skip)]
    pub whole_extra_args: String,
    /// The program that the unit runs, without its arguments, which may hold a token. Absent if no
    /// unit starts kubelet, in which case the installer's usual layout is assumed.
    pub exec_start: Fact<String>,
    /// The unit that starts kubelet, if it is not `kubelet.service`.
    pub unit: Option<String>,
    pub drop_in: DropIn,
    /// What the running systemd has of that unit. It is not asked under `--root`, or by
    /// `pre-start`.
    pub loaded: Fact<Loaded>,
    /// Units that may take its place, such as an agent's beside a server's.
    pub other_units: Vec<(String, DropIn)>,
    pub delivery: Delivery,
    /// Those of our three variables that the unit sets for its own use.
    pub own_variables: Vec<String>,
    /// A drop-in whose command runs after ours, and may write an environment file that ours would
    /// overrule.
    pub later_command: Option<String>,
    /// Our variables that a unit would have to use, since it takes only the name from us.
    pub unused_variables: Vec<String>,
    /// The kubeconfig that kubelet uses, if it exists.
    pub kubeconfig: Option<String>,
    /// How it logs in, if it has no node certificate.
    pub login: Login,
    /// In its kubeconfig or its bootstrap file.
    #[serde(rename = "joining")]
    pub has_bootstrap_token: bool,
    /// Whether the config file that its flags name is absent.
    pub lacks_config_file: bool,
    /// Whether its unit, or kube-proxy's, takes the name from our variable or file.
    pub reads_our_name: bool,
    /// Copies of our drop-in that `apply` replaces.
    pub stale_drop_ins: Vec<StaleDropIn>,
    /// Whether kubelet has left its state on this disk, as it does once it runs.
    pub has_run: bool,
    /// What `kubeadm init` or `join` has left, until `kubeadm reset`.
    pub kubeadm_run: Option<KubeadmRun>,
    /// The setting by which this machine runs a control plane and no kubelet.
    pub disabled_by: Option<String>,
    pub client_certificate: Fact<NodeName>,
    pub serving_certificate: Fact<NodeName>,
    /// Files, or lines of them, that kubelet does not get.
    pub faults: Vec<Fault>,
    /// Configuration files that we cannot parse. They may hold a provider ID.
    pub unclear: Vec<Fault>,
    #[serde(flatten)]
    pub rancher: Rancher,
    /// Fields of another release.
    #[serde(flatten)]
    pub other: OwnFields,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Login {
    /// Or anything else that lasts, such as a certificate that is no node's.
    #[default]
    Token,
    Plugin,
    BootstrapToken,
    /// By a certificate file that is absent.
    Nothing,
}

/// What kubelet could act in a cluster with.
#[derive(Clone, Copy, PartialEq)]
pub enum Credentials<'a> {
    Certificate(&'a NodeName),
    Plugin,
    /// A token, or a certificate that tells us no name.
    Nameless,
}

/// A drop-in that works, and that nobody has edited. It has an earlier release's name, or runs a
/// binary in a home folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StaleDropIn {
    pub unit: String,
    pub path: String,
    pub binary: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KubeadmRun {
    /// Whether it fails unless a Node of its own name appears.
    pub needs_own_name: bool,
    /// Fields of another release.
    #[serde(flatten)]
    pub other: OwnFields,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InstallerName {
    /// `None` if the installer asks the cloud's metadata for the hostname.
    pub value: Option<String>,
    /// Where the operator changes it.
    pub setting: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Flags {
    pub hostname_override: Option<String>,
    pub provider_id: Option<String>,
    pub node_ip: Option<String>,
    pub cloud_provider: Option<String>,
    pub kubeconfig: Option<String>,
    pub bootstrap_kubeconfig: Option<String>,
    pub config: Option<String>,
    pub config_dir: Option<String>,
    pub cert_dir: Option<String>,
    pub root_dir: Option<String>,
    pub rotate_certificates: Option<bool>,
    /// Whether `--node-labels` sets `kubernetes.io/hostname`.
    pub hostname_label: bool,
}

/// A kubelet that is running now.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Running {
    pub flags: Flags,
    /// Whether the kubeconfig that its flags name exists.
    #[serde(rename = "joined")]
    pub has_kubeconfig: bool,
    /// Whether it is part of the installer's own process, so that its flags cannot be seen.
    #[serde(default)]
    pub is_embedded: bool,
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

/// The unit that systemd would start, beside the one on disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Loaded {
    #[default]
    Current,
    /// It runs `pre-start`, but a file has changed since.
    Outdated,
    /// It does not run `pre-start`.
    WithoutUs,
}

/// Whether our values reach kubelet once the drop-in is installed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Delivery {
    #[default]
    Works,
    /// `ExecStart` uses none of our variables.
    Unused,
    /// `ExecStart` has the variable in braces, which makes all flags one word.
    Unsplit,
    /// This later file undoes the drop-in.
    Overridden(String),
    /// A later `--hostname-override` has this value.
    Outvoted(String),
    /// The installer's configuration cannot be parsed, so we add nothing to it.
    Withheld,
}

impl Kubelet {
    pub fn credentials(&self) -> Option<Credentials<'_>> {
        match (&self.client_certificate, self.kubeconfig.as_ref().map(|_| self.login)) {
            (Fact::Present { value, .. }, _) => Some(Credentials::Certificate(value)),
            (Fact::Failed(_), _) | (_, Some(Login::Token)) => Some(Credentials::Nameless),
            (_, Some(Login::Plugin)) => Some(Credentials::Plugin),
            (_, Some(Login::BootstrapToken | Login::Nothing) | None) => None,
        }
    }

    pub fn has_credentials(&self) -> bool {
        self.credentials().is_some()
    }

    /// The name in its client certificate or, beside other credentials, in its serving certificate.
    pub fn certified_name(&self) -> Option<&NodeName> {
        let serving = self.serving_certificate.value().filter(|_| self.has_credentials());
        self.client_certificate.value().or(serving)
    }

    /// Whether the unit gives kubelet this name as a literal flag, and has no variable for ours.
    pub fn is_pinned_to(&self, name: &NodeName) -> bool {
        self.delivery == Delivery::Unused
            && !self.override_is_computed
            && self.late_override.is_none()
            && self.flags.hostname_override.as_ref().is_some_and(|own| name.is(own))
    }

    /// Whether our drop-in is on disk, and systemd would start the unit without it.
    pub fn awaits_reload(&self) -> bool {
        matches!(self.drop_in, DropIn::Installed(_))
            && self.loaded.value() == Some(&Loaded::WithoutUs)
            && !matches!(self.delivery, Delivery::Overridden(_))
    }

    pub fn unit(&self) -> &str {
        self.unit.as_deref().unwrap_or(KUBELET_UNIT)
    }

    /// The unit as people type it.
    pub fn short_unit(&self) -> &str {
        self.unit().trim_end_matches(".service")
    }

    /// Each unit that needs our drop-in, and the state of that drop-in.
    pub fn drop_ins(&self) -> impl Iterator<Item = (&str, &DropIn)> {
        let others = self.other_units.iter().map(|(unit, drop_in)| (unit.as_str(), drop_in));
        [(self.unit(), &self.drop_in)].into_iter().chain(others)
    }
}

impl Flags {
    /// Reads a command line as kubelet does: the last value wins, and an empty one means unset.
    pub fn parse(words: &[String]) -> Self {
        let mut flags = Self::default();
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let Some(flag) = word.strip_prefix("--") else { continue };
            let (key, inline) =
                flag.split_once('=').map_or((flag, None), |(key, value)| (key, Some(value)));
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
                "bootstrap-kubeconfig" => flags.bootstrap_kubeconfig = value(),
                "config" => flags.config = value(),
                "config-dir" => flags.config_dir = value(),
                "cert-dir" => flags.cert_dir = value(),
                "root-dir" => flags.root_dir = value(),
                "rotate-certificates" => {
                    flags.rotate_certificates = inline.map_or(Some(true), go_bool)
                }
                "node-labels" => {
                    flags.hostname_label |= sets_hostname_label(&value().unwrap_or_default())
                }
                _ => {}
            }
        }
        flags
    }

    /// Where kubelet keeps its certificates.
    pub fn certificate_folder(&self) -> &str {
        self.cert_dir.as_deref().unwrap_or("/var/lib/kubelet/pki")
    }

    pub fn has_external_provider(&self) -> bool {
        self.cloud_provider.as_deref() == Some("external")
    }
}

pub fn sets_hostname_label(labels: &str) -> bool {
    labels
        .split(',')
        .filter_map(|label| label.split_once('='))
        .any(|(key, _)| key.trim() == HOSTNAME_LABEL)
}

/// A boolean as Go's flag parsers read it.
pub fn go_bool(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Some(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Some(false),
        _ => None,
    }
}
