//! Kubeconfigs, read as kubectl reads them.

use super::proxy;
use crate::{
    cluster::target::{Kubeconfig as Source, Target},
    model::{Fact, Fault, FaultKind, join},
    root,
    root::{MIB, Root},
    yaml,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use http::{Uri, uri::Authority};
use kube::{
    Config,
    config::{Cluster, Kubeconfig},
};
use serde_json::Value;
use std::{
    env,
    path::{Path, PathBuf},
};

const SIZE_LIMIT: u64 = 16 * MIB;

/// With the files that it came from, for messages.
pub fn config(target: &Target) -> Result<(Config, String), Fault> {
    let typed = Root::new(None);
    let absolute = |path: &Path| std::path::absolute(path).unwrap_or(path.into());
    let (root, paths) = match &target.kubeconfig {
        Source::OfKubelet { path, .. } => (&target.root, vec![path.clone()]),
        Source::Given(path) if !path.exists() && target.root.has(path) => {
            (&target.root, vec![path.clone()])
        }
        Source::Given(path) => (&typed, vec![absolute(path)]),
        Source::Usual => (&typed, usual_paths().iter().map(|path| absolute(path)).collect()),
    };
    let source = join(paths.iter().map(|path| path.display()), ", ");
    let unusable = |cause: String| FaultKind::Misconfigured.at(&source, cause);

    let mut merged: Option<Kubeconfig> = None;
    for path in &paths {
        let read = |bytes: Vec<u8>| parse(&root::decode(&bytes), root, path).map(Some);
        let next = match root.bytes(path, SIZE_LIMIT).parse(read) {
            Fact::Present { value, .. } => value,
            Fact::Failed(fault) => return Err(Fault { kind: FaultKind::Misconfigured, ..fault }),
            _ => continue,
        };
        let both = merged.unwrap_or_default().merge(next);
        merged = Some(both.map_err(|error| unusable(error.to_string()))?);
    }
    let none = || "there is no kubeconfig".to_owned();
    let config = match merged {
        Some(kubeconfig) => of_context(kubeconfig, target),
        None if matches!(target.kubeconfig, Source::Usual) && target.root.is_live() => {
            Config::incluster().map_err(|_| none())
        }
        None => Err(none()),
    };
    Ok((config.map_err(unusable)?, source))
}

fn usual_paths() -> Vec<PathBuf> {
    match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect(),
        None => vec![PathBuf::from(env::var_os("HOME").unwrap_or("~".into())).join(".kube/config")],
    }
}

/// A path is relative to the file, an empty value counts as unset, and base64 may be wrapped.
fn parse(text: &str, root: &Root, file: &Path) -> Result<Kubeconfig, String> {
    let mut document: Value = yaml::parse(text)?;
    let locate = |path: &str| {
        root.locate(file.with_file_name("").join(path)).ok().map(|it| it.display().to_string())
    };
    for kind in ["cluster", "user", "context"] {
        let entries = document.get_mut(format!("{kind}s")).and_then(Value::as_array_mut);
        for fields in
            entries.into_iter().flatten().filter_map(|it| it.get_mut(kind)?.as_object_mut())
        {
            fields.retain(|_, value| value != "" && !value.is_null());
            for (key, value) in fields.iter_mut() {
                match (key.as_str(), value.as_str()) {
                    (
                        "certificate-authority" | "client-certificate" | "client-key" | "tokenFile",
                        Some(path),
                    ) => *value = locate(path).into(),
                    (key, Some(data)) if key.ends_with("-data") => {
                        *value = data.split_whitespace().collect::<String>().into()
                    }
                    _ => {}
                }
            }
            if let Some(command) = fields.get_mut("exec").and_then(|exec| exec.get_mut("command"))
                && let Some(path) = command.as_str().filter(|it| it.contains('/'))
            {
                *command = locate(path).into();
            }
            if kind == "context" {
                fields.entry("cluster").or_insert("".into());
            }
        }
    }
    let mut kubeconfig: Kubeconfig = yaml::typed(document)?;
    kubeconfig.current_context.take_if(|name| name.is_empty());
    Ok(kubeconfig)
}

/// Kube's own way to this reads `NO_PROXY`, and refuses much that kubectl takes.
fn of_context(kubeconfig: Kubeconfig, target: &Target) -> Result<Config, String> {
    let Kubeconfig { contexts, clusters, auth_infos, current_context, .. } = kubeconfig;
    let name = target.context.clone().or(current_context).ok_or("it has no current context")?;
    let context = contexts.into_iter().find(|it| it.name == name).and_then(|it| it.context);
    let context = context.ok_or_else(|| format!("it has no context {name}"))?;
    let cluster =
        clusters.into_iter().find(|it| it.name == context.cluster).and_then(|it| it.cluster);
    let cluster = cluster.ok_or_else(|| format!("its context {name} has no cluster"))?;
    let user = auth_infos.into_iter().find(|it| Some(&it.name) == context.user.as_ref());
    let mut user = user.and_then(|it| it.auth_info).unwrap_or_default();
    if let Some(exec) = user.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        exec.cluster = (&cluster).try_into().ok();
    }
    let has_certificate =
        user.client_certificate.is_some() || user.client_certificate_data.is_some();
    if let Source::OfKubelet { rotated: Some(path), .. } = &target.kubeconfig
        && has_certificate
    {
        let file = target.root.locate(path).ok().map(|it| it.display().to_string());
        (user.client_certificate, user.client_key) = (file.clone(), file);
        (user.client_certificate_data, user.client_key_data) = (None, None);
    }
    let own = server(&cluster)?;
    let url = target.server.as_ref().map_or(Ok(own.clone()), |url| url.parse());
    let mut config = Config::new(url.map_err(|_| "its server is no URL")?);
    // K3s's agent reaches every server through a proxy on loopback, and verifies that name.
    let verified = own.host().map(|host| host.trim_matches(['[', ']']).to_owned());
    config.tls_server_name = cluster.tls_server_name.clone().or(verified);
    config.root_cert = authorities(&cluster)?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
    config.disable_compression = cluster.disable_compression == Some(true);
    config.proxy_url = proxy::for_server(&config.cluster_url, cluster.proxy_url)?;
    config.auth_info = user;
    Ok(config)
}

fn server(cluster: &Cluster) -> Result<Uri, String> {
    let server = cluster.server.as_deref().ok_or("its cluster has no server")?;
    let has_tls = cluster.certificate_authority.is_some()
        || cluster.certificate_authority_data.is_some()
        || cluster.insecure_skip_tls_verify == Some(true);
    let is_local = server.parse::<Authority>().is_ok_and(|it| proxy::is_loopback(it.host()));
    // With no sign of TLS, kubectl takes plain HTTP. We send no token off this machine on such a guess.
    let scheme = match server.contains("://") {
        true => "",
        false if is_local && !has_tls => "http://",
        false => "https://",
    };
    format!("{scheme}{server}").parse().map_err(|_| "its server is no URL".into())
}

fn authorities(cluster: &Cluster) -> Result<Option<Vec<Vec<u8>>>, String> {
    const DAMAGED: &str = "its certificate authority is damaged";
    let bundle = match (&cluster.certificate_authority_data, &cluster.certificate_authority) {
        (Some(data), _) => BASE64_STANDARD.decode(data).map_err(|_| DAMAGED)?,
        (None, Some(path)) => root::read_file(path.as_ref(), SIZE_LIMIT)
            .map_err(|error| format!("its certificate authority {path}: {error}"))?,
        (None, None) => return Ok(None),
    };
    let blocks = pem::parse_many(bundle).map_err(|_| DAMAGED)?.into_iter();
    Ok(Some(blocks.filter(|it| it.tag() == "CERTIFICATE").map(pem::Pem::into_contents).collect()))
}
