//! A metadata service: plain HTTP, never through a proxy, never redirected.

use super::{
    backoff::Policy,
    dns::Dns,
    retry::{Miss, Tries, root_cause},
};
use crate::model::{fact::Fault, values::Endpoint};
use futures_util::{StreamExt, stream::FuturesUnordered};
use reqwest::{
    Client, Method, StatusCode, Url,
    header::{CONTENT_TYPE, HOST, HeaderMap},
    redirect,
};
use std::{
    cell::RefCell,
    net::SocketAddr,
    time::{Duration, Instant},
};
use tokio::{net::TcpStream, time::timeout};

/// The first connection gets this long before we start probing. The kernel would wait a second to resend a lost SYN.
const FIRST_CONNECT: Duration = Duration::from_millis(60);
const PROBE_LIMIT: Duration = Duration::from_secs(1);
/// Requests name this host, which each client maps to one address. A URL cannot hold an IPv6 zone.
const ALIAS: &str = "metadata";

pub enum Location {
    Given(Endpoint),
    /// The cloud's well-known addresses, the likeliest first. They are listed anew at each probe, as interfaces come up.
    WellKnown(Box<dyn Fn() -> Vec<SocketAddr>>),
}

pub struct Service {
    location: Location,
    dns: Dns,
    policy: Policy,
    reply_limit: usize,
    connection: RefCell<Option<(SocketAddr, Client)>>,
}

pub struct Reply {
    pub status: StatusCode,
    body: String,
    is_html: bool,
}

impl Service {
    pub fn new(location: Location, dns: Dns, policy: Policy, reply_limit: usize) -> Self {
        Self { location, dns, policy, reply_limit, connection: RefCell::new(None) }
    }

    /// The service's URL, for messages.
    pub fn origin(&self) -> String {
        match (&self.location, &*self.connection.borrow()) {
            (Location::Given(endpoint), _) => endpoint.to_string(),
            (_, Some((address, _))) => format!("http://{}", host(*address)),
            (Location::WellKnown(addresses), None) => {
                addresses().first().map_or_else(String::new, |address| format!("http://{}", host(*address)))
            }
        }
    }

    pub async fn retry<T>(
        &self,
        what: &str,
        deadline: Instant,
        attempt: impl AsyncFnMut() -> Result<T, Miss>,
    ) -> Result<T, Fault> {
        let tries = Tries::new(self.policy, deadline, format!("{}/{what}", self.origin()));
        tries.run(attempt, async || self.await_listener().await).await
    }

    pub async fn send(&self, method: Method, path: &[&str], mut headers: HeaderMap) -> Result<Reply, Miss> {
        let known = self.connection.borrow().clone();
        let (address, client) = match known {
            Some(connection) => connection,
            None => {
                let first = self.addresses().await?.first().copied();
                self.connect_to(first.ok_or_else(|| Miss::Passing("it has no address".into()))?, Some(FIRST_CONNECT))?
            }
        };
        let (base, authority) = match &self.location {
            Location::Given(endpoint) => (endpoint.url().path(), endpoint.url().authority().to_owned()),
            Location::WellKnown(_) => ("", host(address)),
        };
        let mut url = Url::parse(&format!("http://{ALIAS}:{}{base}", address.port())).map_err(refused)?;
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        headers.insert(HOST, authority.parse().map_err(refused)?);

        let mut response = client.request(method, url).headers(headers).send().await.map_err(miss)?;
        let status = response.status();
        let is_html = response.headers().get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"text/html"));
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(miss)? {
            body.extend_from_slice(&chunk);
            if body.len() > self.reply_limit {
                let limit = self.reply_limit / 1024;
                return Err(Miss::Passing(format!("the reply is larger than the limit of {limit} KiB")));
            }
        }
        Ok(Reply { status, body: String::from_utf8_lossy(&body).into_owned(), is_html })
    }

    async fn addresses(&self) -> Result<Vec<SocketAddr>, Miss> {
        let url = match &self.location {
            Location::WellKnown(addresses) => return Ok(addresses()),
            Location::Given(endpoint) => endpoint.url(),
        };
        let ips = self.dns.resolve(url.host_str().unwrap_or_default()).await.map_err(Miss::Passing)?;
        Ok(ips.into_iter().map(|ip| SocketAddr::new(ip, url.port().unwrap_or(80))).collect())
    }

    fn connect_to(&self, address: SocketAddr, limit: Option<Duration>) -> Result<(SocketAddr, Client), Miss> {
        let mut builder = Client::builder().no_proxy().redirect(redirect::Policy::none()).resolve(ALIAS, address);
        if let Some(limit) = limit {
            builder = builder.connect_timeout(limit);
        }
        let connection = (address, builder.build().map_err(refused)?);
        self.connection.replace(Some(connection.clone()));
        Ok(connection)
    }

    /// Returns once any of the addresses accepts a connection, and talks to that one from then on. Probes overlap, so
    /// the service is found promptly whether packets were refused or dropped.
    async fn await_listener(&self) -> bool {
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

fn refused(error: impl ToString) -> Miss {
    Miss::Refused(error.to_string())
}

fn miss(error: reqwest::Error) -> Miss {
    match (error.is_connect(), error.is_timeout()) {
        (true, true) => Miss::Unreachable("connecting timed out".into()),
        (true, false) => Miss::Unreachable(root_cause(&error)),
        _ => Miss::Passing(root_cause(&error)),
    }
}

impl Reply {
    /// The body of a 200, or `None` for a 404. No other body is ever a value, or quoted.
    pub fn value(self) -> Result<Option<String>, Miss> {
        let body = self.body.trim();
        match self.status {
            // Nova labels its JSON as HTML, so the label alone proves nothing.
            StatusCode::OK
                if body.starts_with('<') || (self.is_html && body.contains("</") && !body.starts_with('{')) =>
            {
                Err(Miss::Passing("it sent an HTML page in place of a value".into()))
            }
            StatusCode::OK => Ok(Some(body.to_owned())),
            StatusCode::NOT_FOUND => Ok(None),
            StatusCode::TOO_MANY_REQUESTS => Err(Miss::Throttled(format!("HTTP {}", self.status))),
            status if status.is_redirection() => {
                Err(Miss::Passing(format!("HTTP {status}; redirects are not followed")))
            }
            status => Err(Miss::Passing(format!("HTTP {status}"))),
        }
    }
}

/// For a path that every instance has.
pub fn required<T>(value: Option<T>) -> Result<T, Miss> {
    value.ok_or_else(|| Miss::Passing("HTTP 404 Not Found".into()))
}
