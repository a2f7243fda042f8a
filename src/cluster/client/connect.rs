//! From a kubeconfig to a client.

use super::{kubeconfig, plugin};
use crate::{
    cluster::target::Target,
    model::{Fault, FaultKind},
    net::retry::root_cause,
    root::Root,
};
use http::{Uri, header::HOST, uri::Authority};
use kube::Client;
use std::{
    net::SocketAddr,
    time::{Duration, Instant},
};
use tokio::{net::TcpStream, time::timeout};

const CONNECT_LIMIT: Duration = Duration::from_secs(10);

pub struct Connection {
    pub client: Client,
    /// The server's URL, for messages.
    pub origin: String,
}

pub async fn connect(target: &Target, deadline: Instant) -> Result<Connection, Fault> {
    let (mut config, source) = kubeconfig::config(target)?;
    let unusable = |cause: String| FaultKind::Misconfigured.at(&source, cause);
    if !target.root.is_live()
        && (config.auth_info.exec.is_some() || config.auth_info.auth_provider.is_some())
    {
        return Err(unusable("it names a credential plugin, and none is run under --root".into()));
    }
    plugin::resolve(&mut config.auth_info, deadline).map_err(unusable)?;
    // Kube would send the file's last newline as a part of the token.
    if let Some(path) = config.auth_info.token_file.take() {
        let token = Root::new(None).line(&path);
        let token = token
            .value()
            .ok_or_else(|| unusable(format!("its token file {path} is missing or empty")))?;
        config.auth_info.token = Some(token.as_str().into());
    }

    let url = &config.cluster_url;
    let port = url.port().map_or(String::new(), |port| format!(":{port}"));
    let authority = format!("{}{port}", url.host().unwrap_or_default());
    let origin = format!("{}://{authority}", url.scheme_str().unwrap_or("https"));

    // kube would look the name up through the C library, which loads NSS modules. So it gets an
    // address, and the name goes into TLS and the Host header. A proxy looks the server up itself.
    let unreachable = |cause| FaultKind::Unanswered.at(&origin, cause);
    if let Some(proxy) = &config.proxy_url {
        config.proxy_url = Some(with_address(target, proxy).await.map_err(unreachable)?);
    } else {
        config
            .tls_server_name
            .get_or_insert(url.host().unwrap_or_default().trim_matches(['[', ']']).into());
        config
            .headers
            .push((HOST, authority.parse().map_err(|_| unusable("its server is no URL".into()))?));
        config.cluster_url =
            with_address(target, &config.cluster_url).await.map_err(unreachable)?;
    }
    // Its own retries would hide the last reply behind our timeout.
    config.default_retry = false;
    config.connect_timeout = Some(CONNECT_LIMIT);
    let client = Client::try_from(config).map_err(|error| unusable(cause_of(&error)))?;
    Ok(Connection { client, origin })
}

/// What a credential plugin prints may be a token, and kube's errors quote it.
pub fn cause_of(error: &kube::Error) -> String {
    match anyhow::Chain::new(error).find_map(|it| it.downcast_ref::<kube::client::AuthError>()) {
        Some(_) => "its credential plugin or token file gave no credentials".into(),
        None if format!("{error:?}").contains("UnsupportedCertVersion") => {
            "its certificate is an X.509 version 1 certificate, as MicroK8s's is, and our TLS library takes only version 3".into()
        }
        None => root_cause(error),
    }
}

/// The URL with its host replaced by an address. Of several, it takes the first that accepts a
/// connection.
async fn with_address(target: &Target, url: &Uri) -> Result<Uri, String> {
    let usual_port = match url.scheme_str() {
        Some("http") => 80,
        Some("socks5" | "socks5h") => 1080,
        _ => 443,
    };
    let ips = target.dns.resolve(url.host().unwrap_or_default()).await?;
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
