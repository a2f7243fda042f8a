//! The connection to a metadata service: plain HTTP, never through a proxy, never redirected.

use super::{
    dns::Dns,
    retry::{AttemptError, REPLY_LIMIT, root_cause},
};
use crate::model::Endpoint;
use futures_util::{StreamExt, stream::FuturesUnordered};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reqwest::{
    Client, Method, StatusCode, Url,
    header::{CONTENT_TYPE, HOST, HeaderMap},
    redirect,
};
use serde_json::Value;
use std::{
    cell::RefCell,
    net::{IpAddr, SocketAddr},
    time::Duration,
};
use tokio::{net::TcpStream, time::timeout};

/// The first connection gets this long before we start probing. The kernel would wait a second to
/// resend a lost SYN.
const FIRST_CONNECT: Duration = Duration::from_millis(60);
const PROBE_LIMIT: Duration = Duration::from_secs(1);
/// Requests name this host, which each client maps to one address. A URL cannot hold an IPv6 zone.
const ALIAS: &str = "metadata";

pub enum Location {
    Given(Endpoint),
    WellKnown(fn() -> Vec<SocketAddr>),
}

pub struct Connection {
    location: Location,
    dns: Dns,
    connection: RefCell<Option<(SocketAddr, Client)>>,
}

pub struct Reply {
    pub status: StatusCode,
    body: String,
    is_html: bool,
}

impl Connection {
    pub fn new(location: Location, dns: Dns) -> Self {
        Self { location, dns, connection: RefCell::new(None) }
    }

    /// The service's URL, for messages.
    pub fn origin(&self) -> String {
        match (&self.location, &*self.connection.borrow()) {
            (Location::Given(endpoint), _) => endpoint.to_string(),
            (_, Some((address, _))) => format!("http://{}", host(*address)),
            (Location::WellKnown(addresses), None) => addresses()
                .first()
                .map_or_else(String::new, |address| format!("http://{}", host(*address))),
        }
    }

    pub async fn send(
        &self,
        method: Method,
        path: &str,
        mut headers: HeaderMap,
    ) -> Result<Reply, AttemptError> {
        let known = self.connection.borrow().clone();
        let (address, client) = match known {
            Some(connection) => connection,
            None => {
                let first = self.addresses().await?.first().copied();
                self.connect_to(
                    first.ok_or_else(|| AttemptError::Retryable("it has no address".into()))?,
                    Some(FIRST_CONNECT),
                )?
            }
        };
        let (base, authority) = match &self.location {
            Location::Given(endpoint) => {
                (endpoint.url().path().trim_end_matches('/'), endpoint.url().authority().to_owned())
            }
            Location::WellKnown(_) => ("", host(address)),
        };
        let url = Url::parse(&format!("http://{ALIAS}:{}{base}/{path}", address.port()))
            .map_err(refused)?;
        headers.insert(HOST, authority.parse().map_err(refused)?);

        log::debug!("{method} {}/{path}", self.origin());
        let mut response = client
            .request(method.clone(), url)
            .headers(headers)
            .send()
            .await
            .map_err(failed_attempt)?;
        let status = response.status();
        log::debug!("{method} {}/{path}: HTTP {status}", self.origin());
        let is_html = response
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|it| it.as_bytes().starts_with(b"text/html"));
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed_attempt)? {
            body.extend_from_slice(&chunk);
            if body.len() > REPLY_LIMIT {
                return Err(AttemptError::too_large());
            }
        }
        Ok(Reply { status, body: String::from_utf8_lossy(&body).into_owned(), is_html })
    }

    async fn addresses(&self) -> Result<Vec<SocketAddr>, AttemptError> {
        let url = match &self.location {
            Location::WellKnown(addresses) => return Ok(addresses()),
            Location::Given(endpoint) => endpoint.url(),
        };
        let ips = self
            .dns
            .resolve(url.host_str().unwrap_or_default())
            .await
            .map_err(AttemptError::Retryable)?;
        Ok(ips.into_iter().map(|ip| SocketAddr::new(ip, url.port().unwrap_or(80))).collect())
    }

    fn connect_to(
        &self,
        address: SocketAddr,
        limit: Option<Duration>,
    ) -> Result<(SocketAddr, Client), AttemptError> {
        let mut builder =
            Client::builder().no_proxy().redirect(redirect::Policy::none()).resolve(ALIAS, address);
        if let Some(limit) = limit {
            builder = builder.connect_timeout(limit);
        }
        let connection = (address, builder.build().map_err(refused)?);
        self.connection.replace(Some(connection.clone()));
        Ok(connection)
    }

    /// Returns once any of the addresses accepts a connection, and talks to that one from then on.
    /// Probes overlap, so the service is found promptly whether packets were refused or dropped.
    pub async fn await_listener(&self) -> bool {
        let mut probes = FuturesUnordered::new();
        let mut pause = Duration::from_millis(2);
        loop {
            let mut next_round = std::pin::pin!(tokio::time::sleep(pause));
            loop {
                tokio::select! {
                    Some(probe) = probes.next() => if let Some(address) = probe {
                        return self.connect_to(address, None).is_ok();
                    },
                    () = &mut next_round => break,
                }
            }
            let Ok(addresses) = self.addresses().await else { return false };
            probes.extend(addresses.into_iter().map(probe));
            pause = Duration::from_millis(fastrand::u64(25..50));
        }
    }
}

async fn probe(address: SocketAddr) -> Option<SocketAddr> {
    timeout(PROBE_LIMIT, TcpStream::connect(address)).await.ok()?.ok().map(|_| address)
}

fn host(address: SocketAddr) -> String {
    match address {
        SocketAddr::V4(address) => address.ip().to_string(),
        SocketAddr::V6(address) => format!("[{}]", address.ip()),
    }
}

fn refused(error: impl ToString) -> AttemptError {
    AttemptError::Refused(error.to_string())
}

fn failed_attempt(error: reqwest::Error) -> AttemptError {
    match (error.is_connect(), error.is_timeout()) {
        (true, true) => AttemptError::Unreachable("connecting timed out".into()),
        (true, false) => AttemptError::Unreachable(root_cause(&error)),
        _ => AttemptError::Retryable(root_cause(&error)),
    }
}

impl Reply {
    /// Nova labels its JSON as HTML, and a tag may be `<unset>`, so neither the label nor a bracket
    /// proves it.
    fn is_page(&self) -> bool {
        let body = self.body.trim().to_ascii_lowercase();
        let has_markup = body.contains("</")
            && (body.starts_with('<') || (self.is_html && !body.starts_with('{')));
        has_markup || ["<!", "<?xml", "<html"].iter().any(|start| body.starts_with(start))
    }

    /// The body of a 200, or `None` for a 404. No other body is ever a value, or quoted.
    pub fn value(self) -> Result<Option<String>, AttemptError> {
        let body = self.body.trim();
        match self.status {
            StatusCode::OK if self.is_page() => {
                Err(AttemptError::Retryable("it sent an HTML page in place of a value".into()))
            }
            StatusCode::OK | StatusCode::CREATED => Ok(Some(body.to_owned())),
            StatusCode::NOT_FOUND => Ok(None),
            StatusCode::TOO_MANY_REQUESTS => {
                Err(AttemptError::Throttled(format!("HTTP {}", self.status)))
            }
            status if status.is_redirection() => {
                Err(AttemptError::Retryable(format!("HTTP {status}; redirects are not followed")))
            }
            status => Err(AttemptError::Retryable(format!("HTTP {status}"))),
        }
    }
}

/// For a path that every instance has.
pub fn required<T>(value: Option<T>) -> Result<T, AttemptError> {
    value.ok_or_else(|| AttemptError::Retryable("HTTP 404 Not Found".into()))
}

pub fn shaped(
    value: String,
    what: &str,
    fits: impl Fn(&str) -> bool,
) -> Result<String, AttemptError> {
    if fits(&value) {
        Ok(value)
    } else {
        Err(AttemptError::Retryable(format!("the reply is not {what}")))
    }
}

/// A text that the document must have.
pub fn field(
    value: &Value,
    what: &str,
    fits: impl Fn(&str) -> bool,
) -> Result<String, AttemptError> {
    shaped(value.as_str().unwrap_or_default().into(), what, fits)
}

/// A document that every instance has. It may hold secrets, so an error gives only the place.
pub fn json(value: Option<String>) -> Result<Value, AttemptError> {
    serde_json::from_str(&required(value)?).map_err(|error| {
        AttemptError::Retryable(format!(
            "the reply is not the expected JSON, at line {}, column {}",
            error.line(),
            error.column()
        ))
    })
}

/// Outside text as one segment of a path.
pub fn segment(text: &str) -> String {
    const RESERVED: &AsciiSet =
        &CONTROLS.add(b' ').add(b'/').add(b'\\').add(b'?').add(b'#').add(b'%');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The first of the addresses in a reply, one a line.
pub fn first_address(value: Option<String>) -> Result<Option<IpAddr>, AttemptError> {
    let first = value.as_deref().and_then(|text| text.lines().next());
    first
        .map(|text| {
            text.parse()
                .map_err(|_| AttemptError::Retryable("the reply is not an IP address".into()))
        })
        .transpose()
}

/// An instance ID that is a number.
pub fn number(value: Option<String>) -> Result<String, AttemptError> {
    shaped(required(value)?, "an instance ID", |id| {
        id.bytes().all(|it| it.is_ascii_digit()) && id.parse::<u64>().is_ok()
    })
}
