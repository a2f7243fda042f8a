//! Which proxy kubectl would take to a server. Its rules are Go's:
//! <https://pkg.go.dev/golang.org/x/net/http/httpproxy>.

use crate::model::join;
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use std::net::IpAddr;

/// `own` is the kubeconfig's `proxy-url`, which `NO_PROXY` does not touch.
pub fn for_server(server: &Uri, own: Option<String>) -> Result<Option<Uri>, String> {
    let variable = |name: &str| {
        let names = [name.to_owned(), name.to_lowercase()];
        names.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
    };
    let name = if server.scheme_str() == Some("http") { "HTTP_PROXY" } else { "HTTPS_PROXY" };
    let is_direct = is_exempt(server, &variable("NO_PROXY").unwrap_or_default());
    let Some(proxy) = own.or(variable(name).filter(|_| !is_direct)) else { return Ok(None) };
    let scheme = if proxy.contains("://") { "" } else { "http://" };
    format!("{scheme}{proxy}").parse().map(Some).map_err(|_| "its proxy is no URL".into())
}

/// The matcher knows neither ports nor `*.`, and takes `.corp.test` to cover `corp.test`.
fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default();
    let usual_port = if server.scheme_str() == Some("http") { 80 } else { 443 };
    let port = format!(":{}", server.port_u16().unwrap_or(usual_port));
    let entries = no_proxy.split(',').map(str::trim).filter_map(|entry| {
        let entry = entry.strip_suffix(&port).unwrap_or(entry).trim_matches(['[', ']']);
        let entry = entry.strip_prefix('*').filter(|rest| rest.starts_with('.')).unwrap_or(entry);
        (!entry.strip_prefix('.').is_some_and(|it| it.eq_ignore_ascii_case(host))).then_some(entry)
    });
    let matcher = Matcher::builder().all("http://proxy").no(join(entries, ",")).build();
    is_loopback(host)
        || no_proxy.split(',').any(|it| it.trim() == "*")
        || matcher.intercept(server).is_none()
}

pub fn is_loopback(host: &str) -> bool {
    host == "localhost"
        || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

#[cfg(test)]
#[test]
fn no_proxy_is_read_as_go_reads_it() {
    for (server, exempting, not_exempting) in [
        (
            "https://api.corp.test:6443",
            "corp.test|.corp.test|*.corp.test|API.corp.test:6443|<local>,, corp.test|*",
            "|<local>|api.corp.test:443|orp.test|.api.corp.test|10.0.0.0/8",
        ),
        ("https://10.1.2.3", "10.0.0.0/8|10.1.2.3:443|a,*", "10.1.2.3:6443|10.2.0.0/16"),
        ("https://[fd00::1]:6443", "fd00::/8|fd00::1|[fd00::1]:6443", "fd00::2"),
    ] {
        for (lists, expected) in [(exempting, true), (not_exempting, false)] {
            for list in lists.split('|') {
                assert_eq!(is_exempt(&server.parse().unwrap(), list), expected, "{server} {list}");
            }
        }
    }
}
