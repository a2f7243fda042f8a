//! Kubelet's effective settings, credentials and process.

pub mod command;
pub mod credentials;
mod environment;
mod process;
pub mod unit;

pub use environment::Variables;
pub use process::running;

use crate::{
    model::{
        fact::{Fact, Fault},
        kubelet::{Flags, Kubelet},
    },
    root::Root,
};
use environment::Environment;
use serde::{Deserialize, de::DeserializeOwned};

/// Where kubeadm and EKS keep it. These count only when kubelet's flags do not say.
const USUAL_KUBECONFIGS: [&str; 2] = ["/etc/kubernetes/kubelet.conf", "/var/lib/kubelet/kubeconfig"];

pub fn read(root: &Root, hostname: &str, variables: Variables) -> Kubelet {
    let mut faults = Vec::new();
    let unit = unit::read(root, hostname, &mut faults);
    let environment = Environment::read(root, &unit, variables, &mut faults);
    let mut flags = command::flags(&unit, &environment);
    add_config_files(root, &mut flags, &mut faults);

    let mut exists = |path: &str| {
        root.exists(path).unwrap_or_else(|fault| {
            faults.push(fault);
            true
        })
    };
    let kubeconfig = match &flags.kubeconfig {
        Some(path) => Some(path.as_str()).filter(|path| exists(path)),
        None => USUAL_KUBECONFIGS.into_iter().find(|path| exists(path)),
    };
    // A unit that names no kubeconfig may start a wrapper that does, so its node may have joined.
    let joined = kubeconfig.is_some() || (flags.kubeconfig.is_none() && unit.exec_start.is_some());

    Kubelet {
        client_certificate: credentials::client(root, &flags, kubeconfig),
        serving_certificate: credentials::serving(root, &flags),
        delivery: command::delivery(&unit, &environment),
        extra_args: environment.extra_args().into(),
        exec_start: unit.exec_start.map_or(Fact::absent("kubelet.service"), |it| Fact::present(it.file, it.value)),
        drop_in: unit.drop_in,
        flags,
        joined,
        faults,
    }
}

#[derive(Default, Deserialize)]
pub struct ConfigFile {
    #[serde(rename = "providerID")]
    provider_id: Option<String>,
    #[serde(rename = "rotateCertificates")]
    rotate_certificates: Option<bool>,
}

/// Flags beat the files of `--config-dir`, of which the last wins, and those beat `--config`.
fn add_config_files(root: &Root, flags: &mut Flags, faults: &mut Vec<Fault>) {
    let mut paths = Vec::from_iter(flags.config.clone());
    if let Some(folder) = &flags.config_dir {
        let names = root.list(folder).map_err(|fault| faults.push(fault)).unwrap_or_default();
        paths.extend(names.iter().filter(|name| name.ends_with(".conf")).map(|name| format!("{folder}/{name}")));
    }
    let mut any_read = false;
    for path in paths.iter().rev() {
        match root.text(path).parse(|text| yaml::<ConfigFile>(&text).map(Some)) {
            Fact::Present { value: config, .. } => {
                flags.provider_id = flags.provider_id.take().or(config.provider_id.filter(|id| !id.is_empty()));
                flags.rotate_certificates = flags.rotate_certificates.or(config.rotate_certificates);
                any_read = true;
            }
            Fact::Failed(fault) => faults.push(fault),
            _ => {}
        }
    }
    flags.rotate_certificates = flags.rotate_certificates.or(any_read.then_some(false));
}

/// The first document. The parser's own message could quote a key, so an error gives only the place.
pub fn yaml<T: DeserializeOwned + Default>(text: &str) -> Result<T, String> {
    let Some(document) = serde_yaml_ng::Deserializer::from_str(text.trim_start_matches('\u{feff}')).next() else {
        return Ok(T::default());
    };
    Option::<T>::deserialize(document).map(Option::unwrap_or_default).map_err(|error| match error.location() {
        Some(place) => format!("unexpected YAML at line {}, column {}", place.line(), place.column()),
        None => "unexpected YAML".into(),
    })
}
