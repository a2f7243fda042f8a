//! From a kubeconfig to a client.

use super::{Access, Kubeconfig as Source, plugin};
use crate::{
    model::fact::{Fact, Fault, FaultKind},
    net::retry::root_cause,
    root::Root,
    yaml,
};
use http::{Uri, header::HOST, uri::Authority};
use kube::{
    Client, Config,
    config::{Cluster, KubeConfigOptions, Kubeconfig},
};
use std::{
    env,
    net::{IpAddr, SocketAddr},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};
use tokio::{net::TcpStream, time::timeout};

const CONNECT_LIMIT: Duration = Duration::from_secs(10);

pub struct ApiClient {
    pub client: Client,
    /// The server's URL, for messages.
    pub origin: String,
    pub deadline: Instant,
}

pub async fn connect(access: &Access) -> Result<ApiClient, Fault> {
    let (mut config, source) = config(access).await?;
    let unusable = |cause: String| FaultKind::Misconfigured.at(&source, cause);
    if !access.root.is_live()
        && (config.auth_info.exec.is_some() || config.auth_info.auth_provider.is_some())
    {
        return Err(unusable("it names a credential plugin, and none is run under --root".into()));
    }
    plugin::resolve(&mut config.auth_info).map_err(unusable)?;
    // Kube would send the file's last newline as a part of the token.
    if let Some(path) = config.auth_info.token_file.take() {
        let token = Root::new(None).line(&path);
        let token = token
            .value()
            .ok_or_else(|| unusable(format!("its token file {path} is missing or empty")))?;
        config.auth_info.token = Some(token.as_str().into());
    }
    if skips_proxy(&config) {
        config.proxy_url = None;
    }
    let url = &config.cluster_url;
    let port = url.port().map_or(String::new(), |port| format!(":{port}"));
    let authority = format!("{}{port}", url.host().unwrap_or_default());
    let origin = format!("{}://{authority}", url.scheme_str().unwrap_or("https"));

    // kube would look the name up through the C library, which loads NSS modules. So it gets an
    // address, and the name goes into TLS and the Host header. A proxy looks the server up itself.
    let unreachable = |cause| FaultKind::Unanswered.at(&origin, cause);
    if let Some(proxy) = &config.proxy_url {
        config.proxy_url = Some(with_address(access, proxy).await.map_err(unreachable)?);
    } else {
        config
            .tls_server_name
            .get_or_insert(url.host().unwrap_or_default().trim_matches(['[', ']']).into());
        config
            .headers
            .push((HOST, authority.parse().map_err(|_| unusable("its server is no URL".into()))?));
        config.cluster_url =
            with_address(access, &config.cluster_url).await.map_err(unreachable)?;
    }
    // Its own retries would hide the last reply behind our timeout.
    config.default_retry = false;
    config.connect_timeout = Some(CONNECT_LIMIT);
    let client = Client::try_from(config).map_err(|error| unusable(cause_of(&error)))?;
    Ok(ApiClient { client, origin, deadline: access.deadline })
}

/// kubectl does not send loopback, where k3s and RKE2 have their server, through the environment's
/// proxy.
fn skips_proxy(config: &Config) -> bool {
    let mut variables =
        ["HTTPS_PROXY", "https_proxy"].into_iter().filter_map(|name| env::var(name).ok());
    is_loopback(config.cluster_url.host().unwrap_or_default())
        && variables.any(|url| url.parse().ok() == config.proxy_url)
}

fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

/// What a credential plugin prints may be a token, and kube's errors quote it.
pub fn cause_of(error: &kube::Error) -> String {
    let mut chain =
        std::iter::successors(Some(error as &(dyn std::error::Error + 'static)), |it| {
            (*it).source()
        });
    match chain.find_map(|it| it.downcast_ref::<kube::client::AuthError>()) {
        Some(kube::client::AuthError::AuthExecStart(cause)) => format!("cannot start its credential plugin: {cause}"),
        Some(_) => "its credential plugin or token file gave no credentials".into(),
        None if format!("{error:?}").contains("UnsupportedCertVersion") => {
            "its certificate is an X.509 version 1 certificate, as MicroK8s's is, and our TLS library takes only version 3".into()
        }
        None => root_cause(error),
    }
}

async fn config(access: &Access) -> Result<(Config, String), Fault> {
    let typed = Root::new(None);
    let absolute = |path: &Path| std::path::absolute(path).unwrap_or(path.into());
    let (root, paths) = match &access.kubeconfig {
        Source::OfKubelet(path) => (&access.root, vec![path.clone()]),
        Source::Given(path) if !path.exists() && access.root.has(path) => {
            (&access.root, vec![path.clone()])
        }
        Source::Given(path) => (&typed, vec![absolute(path)]),
        Source::Usual => (&typed, usual_paths().iter().map(|path| absolute(path)).collect()),
    };
    let source = crate::model::join(paths.iter().map(|path| path.display()), ", ");
    let unusable = |cause: String| FaultKind::Misconfigured.at(&source, cause);

    let mut merged: Option<Kubeconfig> = None;
    for path in &paths {
        let next = match root.text(path).parse(|text| yaml::parse::<Kubeconfig>(&text).map(Some)) {
            Fact::Present { value, .. } => as_kubectl_reads(value, root, path),
            Fact::Failed(fault) => return Err(Fault { kind: FaultKind::Misconfigured, ..fault }),
            _ => continue,
        };
        merged = Some(
            merged.unwrap_or_default().merge(next).map_err(|error| unusable(error.to_string()))?,
        );
    }
    let config = match merged {
        Some(mut kubeconfig) => {
            for cluster in kubeconfig.clusters.iter_mut().filter_map(|it| it.cluster.as_mut()) {
                redirect(cluster, access.server.as_ref());
            }
            let options = KubeConfigOptions {
                context: access.context.clone(),
                ..KubeConfigOptions::default()
            };
            Config::from_custom_kubeconfig(kubeconfig, &options)
                .await
                .map_err(|error| unusable(error.to_string()))?
        }
        None if matches!(access.kubeconfig, Source::Usual) && access.root.is_live() => {
            Config::incluster().map_err(|_| unusable("there is no kubeconfig".into()))?
        }
        None => return Err(unusable("there is no kubeconfig".into())),
    };
    Ok((config, source))
}

/// K3s's agent reaches every server through a proxy on loopback, and verifies that name.
fn redirect(cluster: &mut Cluster, server: Option<&String>) {
    let own = server.and_then(|server| cluster.server.replace(server.clone()));
    if let Some(host) = own.and_then(|url| url.parse::<Uri>().ok()?.host().map(String::from)) {
        cluster.tls_server_name.get_or_insert(host.trim_matches(['[', ']']).into());
    }
}

fn usual_paths() -> Vec<PathBuf> {
    match env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect(),
        None => vec![PathBuf::from(env::var_os("HOME").unwrap_or("~".into())).join(".kube/config")],
    }
}

/// A path is relative to the file, an empty value counts as unset, and a server needs no scheme.
fn as_kubectl_reads(mut kubeconfig: Kubeconfig, root: &Root, file: &Path) -> Kubeconfig {
    let locate = |path: &mut Option<String>| {
        let real = |path: String| {
            root.locate(file.with_file_name("").join(path)).ok().map(|it| it.display().to_string())
        };
        *path = path.take().filter(|path| !path.is_empty()).and_then(real);
    };
    kubeconfig.current_context.take_if(|name| name.is_empty());
    for cluster in kubeconfig.clusters.iter_mut().filter_map(|entry| entry.cluster.as_mut()) {
        locate(&mut cluster.certificate_authority);
        cluster.certificate_authority_data.take_if(|data| data.is_empty());
        let has_authority =
            cluster.certificate_authority.is_some() || cluster.certificate_authority_data.is_some();
        let has_tls = has_authority || cluster.insecure_skip_tls_verify == Some(true);
        if let Some(server) = cluster.server.as_mut().filter(|server| !server.contains("://")) {
            // With no sign of TLS, kubectl takes plain HTTP. We send no token off this machine on
            // such a guess.
            let is_local =
                server.parse::<Authority>().is_ok_and(|authority| is_loopback(authority.host()));
            server.insert_str(0, if is_local && !has_tls { "http://" } else { "https://" });
        }
    }
    for user in kubeconfig.auth_infos.iter_mut().filter_map(|entry| entry.auth_info.as_mut()) {
        locate(&mut user.client_certificate);
        locate(&mut user.client_key);
        locate(&mut user.token_file);
        if user.client_certificate_data.take_if(|data| data.is_empty()).is_some()
            && user.client_key.is_some()
        {
            user.client_key_data = None;
        }
        if let Some(exec) = user
            .exec
            .as_mut()
            .filter(|exec| exec.command.as_ref().is_some_and(|it| it.contains('/')))
        {
            locate(&mut exec.command);
        }
    }
    kubeconfig
}

/// The URL with its host replaced by an address. Of several, it takes the first that accepts a
/// connection.
async fn with_address(access: &Access, url: &Uri) -> Result<Uri, String> {
    let usual_port = match url.scheme_str() {
        Some("http") => 80,
        Some("socks5" | "socks5h") => 1080,
        _ => 443,
    };
    let ips = access.dns.resolve(url.host().unwrap_or_default()).await?;
    let addresses: Vec<_> = ips
        .into_iter()
        .map(|ip| SocketAddr::new(ip, url.port_u16().unwrap_or(usual_port)))
        .collect();
    let address = match addresses.as_slice() {
        [] => return Err("it has no address".into()),
        [only] => *only,
        several => {
            let probes = several.iter().map(|address| {
                Box::pin(async { TcpStream::connect(*address).await.map(|_| *address) })
            });
            let first = timeout(CONNECT_LIMIT, futures_util::future::select_ok(probes)).await;
            first.map_err(|_| "connecting timed out")?.map_err(|error| error.to_string())?.0
        }
    };
    let user = url
        .authority()
        .and_then(|it| it.as_str().rsplit_once('@'))
        .map_or(String::new(), |(user, _)| format!("{user}@"));
    let mut parts = url.clone().into_parts();
    parts.authority = format!("{user}{address}").parse::<Authority>().ok();
    Uri::from_parts(parts).map_err(|_| "it is no URL".into())
}
