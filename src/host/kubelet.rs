//! What kubelet's flags lead to: its config files, its kubeconfig and its certificates.

use super::credentials;
use crate::{
    model::{Fact, Fault, FaultKind, Flags, Kubelet, Login},
    root::Root,
    yaml,
};
use serde::Deserialize;

/// Far deeper than any real `--config-dir`.
const FOLDER_DEPTH_LIMIT: u32 = 16;

/// Follows the flags. `usual_kubeconfigs` count only if the flags name none.
pub fn follow(root: &Root, mut flags: Flags, usual_kubeconfigs: &[&str]) -> Kubelet {
    let (unreadable, unclear) = add_config_files(root, &mut flags)
        .into_iter()
        .partition(|fault| fault.kind == FaultKind::Unreadable);
    let mut faults: Vec<Fault> = unreadable;
    let named = flags.kubeconfig.as_deref().map_or(usual_kubeconfigs.to_vec(), |path| vec![path]);
    let kubeconfig = named.into_iter().find(|path| match root.exists(path) {
        Ok(exists) => exists,
        Err(fault) => {
            faults.push(fault);
            true
        }
    });
    let client_certificate = credentials::client(root, &flags, kubeconfig);
    let nameless = kubeconfig.filter(|_| client_certificate.is_absent());
    let login = nameless.map(|path| credentials::login(root, path)).unwrap_or_default();
    let pods = format!("{}/pods", flags.root_dir.as_deref().unwrap_or("/var/lib/kubelet"));
    Kubelet {
        client_certificate,
        serving_certificate: credentials::serving(root, &flags),
        login,
        has_run: root.has(pods) || root.has(credentials::rotated_file(&flags)),
        has_bootstrap_token: login == Login::BootstrapToken
            || flags.bootstrap_kubeconfig.as_ref().is_some_and(|path| root.has(path)),
        lacks_config_file: flags.config.as_ref().is_some_and(|path| root.exists(path) == Ok(false)),
        kubeconfig: kubeconfig.map(str::to_owned),
        flags,
        faults,
        unclear,
        ..Kubelet::default()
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
pub fn add_config_files(root: &Root, flags: &mut Flags) -> Vec<Fault> {
    let mut paths = Vec::from_iter(flags.config.clone());
    let mut faults = Vec::new();
    if let Some(folder) = &flags.config_dir {
        walk(root, folder.trim_end_matches('/'), FOLDER_DEPTH_LIMIT, &mut paths, &mut faults);
    }
    let mut files: Vec<ConfigFile> = Vec::new();
    for path in paths {
        match root.text(path).parse(|text| yaml::parse(&text).map(Some)) {
            Fact::Present { value, .. } => files.insert(0, value),
            other => faults.extend(other.fault().cloned()),
        }
    }
    let provider_id = files.iter().find_map(|file| file.provider_id.clone());
    flags.provider_id = flags.provider_id.take().or(provider_id.filter(|id| !id.is_empty()));
    let rotates = files.iter().find_map(|file| file.rotate_certificates);
    let default = (!files.is_empty() && faults.is_empty()).then_some(false);
    flags.rotate_certificates = flags.rotate_certificates.or(rotates).or(default);
    faults
}

/// The `.conf` files in kubelet's order: by name, with each subfolder in its place.
fn walk(root: &Root, folder: &str, depth: u32, paths: &mut Vec<String>, faults: &mut Vec<Fault>) {
    let names = match root.list(folder) {
        Ok(names) => names,
        Err(fault) => return faults.push(fault),
    };
    for name in names {
        let path = format!("{folder}/{name}");
        if root
            .locate_entry(&path)
            .and_then(std::fs::symlink_metadata)
            .is_ok_and(|entry| entry.is_dir())
        {
            match depth.checked_sub(1) {
                Some(depth) => walk(root, &path, depth, paths, faults),
                None => faults.push(FaultKind::Damaged.at(path, "its folders are nested too deep")),
            }
        } else if name.ends_with(".conf") {
            paths.push(path);
        }
    }
}
