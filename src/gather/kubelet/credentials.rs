//! The node name in kubelet's certificates. These files hold private keys too: only certificate blocks are decoded, and
//! no message quotes their content.

use super::yaml;
use crate::{
    gather::is_unreadable,
    model::{fact::Fact, kubelet::Flags, name::NodeName, quoted},
    root::Root,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use std::path::Path;
use x509_cert::{
    certificate::{CertificateInner, Raw},
    der::Decode,
};

fn cert_dir(flags: &Flags) -> &Path {
    Path::new(flags.cert_dir.as_deref().unwrap_or("/var/lib/kubelet/pki"))
}

pub fn client(root: &Root, flags: &Flags, kubeconfig: Option<&str>) -> Fact<NodeName> {
    let rotated = || from_file(root, &cert_dir(flags).join("kubelet-client-current.pem"));
    let configured = || kubeconfig.map_or(Fact::absent("kubelet's kubeconfig"), |path| from_kubeconfig(root, path));
    // Without rotation kubelet never opens the rotated file, which may then be stale.
    let (first, second): (_, &dyn Fn() -> _) =
        if flags.rotate_certificates == Some(false) { (configured(), &rotated) } else { (rotated(), &configured) };
    if is_unreadable(&first) { first } else { first.or_else(second) }
}

pub fn serving(root: &Root, flags: &Flags) -> Fact<NodeName> {
    from_file(root, &cert_dir(flags).join("kubelet-server-current.pem"))
}

fn from_file(root: &Root, path: &Path) -> Fact<NodeName> {
    root.text(path).parse(|pem| node_name(&pem))
}

/// The name in the first certificate, or `None` if its subject is no node.
pub fn node_name(pem: &str) -> Result<Option<NodeName>, String> {
    let block = pem.split_once("-----BEGIN CERTIFICATE-----").and_then(|(_, rest)| rest.split_once("-----END"));
    let der = decode(block.ok_or("it holds no certificate")?.0)?;
    let damaged = |_| "its certificate is damaged";
    let certificate = CertificateInner::<Raw>::from_der(&der).map_err(damaged)?;
    let common_name = certificate.tbs_certificate().subject().common_name().map_err(damaged)?.map(String::from);
    let Some(name) = common_name.as_deref().and_then(|name| name.strip_prefix("system:node:")) else { return Ok(None) };
    name.parse().map(Some).map_err(|cause| format!("its certificate names the node {}, but {cause}", quoted(name)))
}

fn decode(base64: &str) -> Result<Vec<u8>, String> {
    let compact: String = base64.split_whitespace().collect();
    BASE64_STANDARD.decode(compact).map_err(|_| "its certificate is not valid base64".into())
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Kubeconfig {
    current_context: Option<String>,
    contexts: Option<Vec<Entry>>,
    users: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
struct Entry {
    name: Option<String>,
    context: Option<Context>,
    user: Option<User>,
}

#[derive(Deserialize)]
struct Context {
    user: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct User {
    client_certificate: Option<String>,
    client_certificate_data: Option<String>,
}

impl Kubeconfig {
    /// The current context's user, or the only one.
    fn user(self) -> Option<User> {
        let context = self.contexts.into_iter().flatten().find(|entry| entry.name == self.current_context);
        let wanted = context.and_then(|entry| entry.context?.user);
        let users = self.users?;
        let only = users.len() == 1;
        users.into_iter().find(|entry| only || entry.name == wanted)?.user
    }
}

fn from_kubeconfig(root: &Root, path: &str) -> Fact<NodeName> {
    match root.text(path).parse(|text| Ok(yaml::<Kubeconfig>(&text)?.user())) {
        Fact::Present { value: User { client_certificate_data: None, client_certificate: Some(file) }, .. }
            if !file.is_empty() =>
        {
            from_file(root, &Path::new(path).with_file_name("").join(file))
        }
        user => user.parse(|user| match user.client_certificate_data.filter(|data| !data.is_empty()) {
            Some(data) => node_name(&String::from_utf8_lossy(&decode(&data)?)),
            None => Ok(None),
        }),
    }
}
