//! The node name in kubelet's certificates. These files hold private keys too: only certificate
//! blocks are decoded, and no message quotes their content.

use crate::{
    document::{items, text},
    model::{Fact, FaultKind, Flags, Login, NodeName, quoted},
    root::Root,
    yaml,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;
use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};
use x509_cert::{
    certificate::{CertificateInner, Raw},
    der::Decode,
};

fn cert_dir(flags: &Flags) -> &Path {
    Path::new(flags.certificate_folder())
}

/// Only kubelet itself writes it.
pub fn rotated_file(flags: &Flags) -> PathBuf {
    cert_dir(flags).join("kubelet-client-current.pem")
}

pub fn client(root: &Root, flags: &Flags, kubeconfig: Option<&str>) -> Fact<NodeName> {
    // Without rotation kubelet never opens the rotated file, which may then be stale.
    if let (Some(path), Some(false)) = (kubeconfig, flags.rotate_certificates) {
        return from_kubeconfig(root, path);
    }
    let rotated = from_file(root, &rotated_file(flags));
    match kubeconfig {
        Some(path) if rotated.failed_as(FaultKind::Unreadable).is_none() => {
            rotated.or_else(|| from_kubeconfig(root, path))
        }
        _ => rotated,
    }
}

pub fn serving(root: &Root, flags: &Flags) -> Fact<NodeName> {
    from_file(root, &cert_dir(flags).join("kubelet-server-current.pem"))
}

pub fn from_file(root: &Root, path: &Path) -> Fact<NodeName> {
    root.text(path).parse(|pem| node_name(&pem))
}

const DAMAGED: &str = "its certificate is damaged";

fn first_certificate(pem: &str) -> Result<CertificateInner<Raw>, String> {
    // A key beside it may be damaged, or cut short.
    let from_start =
        &pem[pem.find("-----BEGIN CERTIFICATE-----").ok_or("it holds no certificate")?..];
    let block = pem::parse(from_start).map_err(|_| DAMAGED)?;
    CertificateInner::from_der(block.contents()).map_err(|_| DAMAGED.into())
}

/// When the certificate in this file expires. The file may be a kubeconfig that embeds it.
pub fn expiry(root: &Root, path: &str) -> Option<SystemTime> {
    let file = root.text(path).value()?.clone();
    let embedded = || {
        let data = text(&user(&file).ok()??["client-certificate-data"])?;
        first_certificate(&String::from_utf8_lossy(&decode(&data).ok()?)).ok()
    };
    let certificate = first_certificate(&file).ok().or_else(embedded)?;
    SystemTime::UNIX_EPOCH
        .checked_add(certificate.tbs_certificate().validity().not_after.to_unix_duration())
}

/// The name in the first certificate, or `None` if its subject is no node.
pub fn node_name(pem: &str) -> Result<Option<NodeName>, String> {
    let certificate = first_certificate(pem)?;
    let common_name = certificate
        .tbs_certificate()
        .subject()
        .common_name()
        .map_err(|_| DAMAGED)?
        .map(String::from);
    let Some(name) = common_name.as_deref().and_then(|name| name.strip_prefix("system:node:"))
    else {
        return Ok(None);
    };
    name.parse()
        .map(Some)
        .map_err(|cause| format!("its certificate names the node {}, but {cause}", quoted(name)))
}

fn decode(base64: &str) -> Result<Vec<u8>, String> {
    let compact: String = base64.split_whitespace().collect();
    BASE64_STANDARD.decode(compact).map_err(|_| "its certificate is not valid base64".into())
}

/// The current context's user, or the only one if there is no such context. Of two with one name,
/// the last counts.
pub fn user(kubeconfig: &str) -> Result<Option<Value>, String> {
    let config = Value::Object(yaml::parse(kubeconfig)?);
    if ["users", "contexts"].iter().any(|key| !config[key].is_null() && !config[key].is_array()) {
        return Err("unexpected YAML: its users or contexts are no list".into());
    }
    let named =
        |list: &str, name: &Value| items(&config[list]).rfind(|entry| entry["name"] == *name);
    let entry = match named("contexts", &config["current-context"]) {
        Some(entry) => named("users", &entry["context"]["user"]),
        None => config["users"].get(0).filter(|_| config["users"].get(1).is_none()),
    };
    Ok(entry.map(|entry| entry["user"].clone()).filter(Value::is_object))
}

/// How a kubeconfig that holds no node certificate logs in.
pub fn login(root: &Root, path: &str) -> Login {
    let Some(user) = root.text(path).value().and_then(|file| user(file).ok()?) else {
        return Login::Token;
    };
    let is_bootstrap = |token: &String| {
        let parts = token.trim().split_once('.').map(|(id, secret)| (id.len(), secret.len()));
        parts == Some((6, 16))
    };
    let is_absent = |file: &String| !root.has(Path::new(path).with_file_name("").join(file));
    match ["token", "client-certificate-data", "client-certificate"].map(|key| text(&user[key])) {
        _ if user["exec"].is_object() || user["auth-provider"].is_object() => Login::Plugin,
        [Some(token), ..] if is_bootstrap(&token) => Login::BootstrapToken,
        [None, None, Some(file)] if is_absent(&file) => Login::Nothing,
        _ => Login::Token,
    }
}

/// An empty value counts as unset, and an embedded certificate beats a file.
fn from_kubeconfig(root: &Root, path: &str) -> Fact<NodeName> {
    let user = root.text(path).parse(|file| user(&file));
    let value = |key| text(&user.value()?[key]);
    match (value("client-certificate-data"), value("client-certificate")) {
        (Some(data), _) => user.parse(|_| node_name(&String::from_utf8_lossy(&decode(&data)?))),
        (None, Some(file)) => from_file(root, &Path::new(path).with_file_name("").join(file)),
        (None, None) => user.parse(|_| Ok(None)),
    }
}
