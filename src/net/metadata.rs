//! A metadata service as its cloud describes it: addresses, headers, a session token and a retry
//! policy.

use super::{
    backoff::Policy,
    dns::Dns,
    http::{Connection, Location, required, shaped},
    retry::{AttemptError, Tries},
};
use crate::{
    host::interfaces,
    model::{Fault, is_made_of},
};
use reqwest::{
    Method, StatusCode,
    header::{CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue},
};
use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Instant,
};
use tokio::sync::Mutex;

pub const LINK_LOCAL: SocketAddr =
    SocketAddr::new(IpAddr::V4(Ipv4Addr::new(169, 254, 169, 254)), 80);
pub const LINK_LOCAL_V6: Ipv6Addr = Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 0xa9fe, 0xa9fe);

/// The usual address, then its IPv6 form on each link.
pub fn link_local_addresses() -> Vec<SocketAddr> {
    [vec![LINK_LOCAL], interfaces::on_each_link(LINK_LOCAL_V6)].concat()
}

/// A name in lower case, and a value.
type Header = (&'static str, &'static str);

pub struct Protocol {
    /// The well-known addresses, the likeliest first. They are listed anew at each probe, as
    /// interfaces come up.
    pub addresses: fn() -> Vec<SocketAddr>,
    /// Sent with every GET.
    pub headers: &'static [Header],
    pub token: Option<Token>,
    pub policy: Policy,
}

impl Protocol {
    /// What most clouds have.
    pub const PLAIN: Self = Self {
        addresses: || vec![LINK_LOCAL],
        headers: &[],
        token: None,
        policy: super::backoff::SHARED_METADATA,
    };
}

/// A secret that a PUT hands out, and that each GET must carry.
pub struct Token {
    pub path: &'static str,
    pub lifetime: Header,
    pub header: &'static str,
    /// Added to the error if the PUT connects and is never answered.
    pub if_silent: &'static str,
    /// Whether this answer to the PUT means that no token is needed, or why asking again would not
    /// help.
    pub is_waived: fn(StatusCode) -> Result<bool, AttemptError>,
}

pub struct Service {
    protocol: &'static Protocol,
    connection: Connection,
    /// The headers of each GET. Unset until the service has given a token, or said that it has
    /// none.
    session: Mutex<Option<HeaderMap>>,
}

impl Service {
    pub fn new(protocol: &'static Protocol, location: Location, dns: Dns) -> Self {
        Self { protocol, connection: Connection::new(location, dns), session: Mutex::new(None) }
    }

    /// The service's URL, for messages.
    pub fn origin(&self) -> String {
        self.connection.origin()
    }

    /// Gets the token, if there is one, so that the requests after it can go out together.
    pub async fn open(&self, deadline: Instant) -> Result<(), Fault> {
        let Some(token) = &self.protocol.token else { return Ok(()) };
        let tries = self.tries(token.path, deadline).if_silent(token.if_silent);
        self.retry(tries, async || self.session().await.map(drop)).await
    }

    /// Gets a path until `check` accepts the reply, which is `None` for a 404.
    pub async fn get<T>(
        &self,
        path: &str,
        deadline: Instant,
        check: impl Fn(Option<String>) -> Result<T, AttemptError>,
    ) -> Result<T, Fault> {
        self.retry(self.tries(path, deadline), async || check(self.get_once(path).await?)).await
    }

    pub async fn get_once(&self, path: &str) -> Result<Option<String>, AttemptError> {
        let session = self.session().await?;
        let reply = self.connection.send(Method::GET, path, session.clone()).await?;
        if reply.status == StatusCode::UNAUTHORIZED {
            self.session.lock().await.take_if(|current| *current == session);
        }
        reply.value()
    }

    fn tries(&self, path: &str, deadline: Instant) -> Tries {
        Tries::new(self.protocol.policy, deadline, format!("{}/{path}", self.origin()))
    }

    async fn retry<T>(
        &self,
        tries: Tries,
        attempt: impl AsyncFnMut() -> Result<T, AttemptError>,
    ) -> Result<T, Fault> {
        tries.run(attempt, async || self.connection.await_listener().await).await
    }

    async fn session(&self) -> Result<HeaderMap, AttemptError> {
        let mut session = self.session.lock().await;
        if let Some(headers) = &*session {
            return Ok(headers.clone());
        }
        let mut headers = header_map(self.protocol.headers);
        if let Some(token) = &self.protocol.token {
            let mut request = header_map(&[token.lifetime]);
            request.insert(CONTENT_LENGTH, HeaderValue::from_static("0"));
            let reply = self.connection.send(Method::PUT, token.path, request).await?;
            if !(token.is_waived)(reply.status)? {
                let text = shaped(required(reply.value()?)?, "a token", |text| {
                    is_made_of(text, "+/=-_.")
                })?;
                let mut value = HeaderValue::try_from(text)
                    .map_err(|_| AttemptError::Retryable("an unusable token".into()))?;
                value.set_sensitive(true);
                headers.insert(token.header, value);
            }
        }
        Ok(session.insert(headers).clone())
    }
}

fn header_map(headers: &[Header]) -> HeaderMap {
    headers
        .iter()
        .map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)))
        .collect()
}
