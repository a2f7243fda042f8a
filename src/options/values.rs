//! The values of options that only steer a run.

use crate::model::{join, quoted};
use serde::{Serialize, Serializer};
use std::{fmt, net::SocketAddr, str::FromStr, time::Duration};

const AUTO: &str = "auto";

/// The ID of a cloud or an installer, or `auto`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Named(pub &'static str);

impl Named {
    pub fn choices(ids: impl Iterator<Item = &'static str>) -> Vec<&'static str> {
        [AUTO].into_iter().chain(ids).collect()
    }

    pub fn id(self) -> Option<&'static str> {
        (self.0 != AUTO).then_some(self.0)
    }
}

pub fn one_of(text: &str, words: &[&'static str]) -> Result<&'static str, String> {
    let found = words.iter().copied().find(|word| word.eq_ignore_ascii_case(text));
    found.ok_or_else(|| format!("{} is not one of {}", quoted(text), join(words, ", ")))
}

pub fn parse_switch(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err(format!("{} is not true or false", quoted(text))),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DnsServer {
    None,
    At(SocketAddr),
}

impl FromStr for DnsServer {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.eq_ignore_ascii_case("none") {
            return Ok(Self::None);
        }
        let address = text.parse().or_else(|_| text.parse().map(|ip| SocketAddr::new(ip, 53)));
        address.map(Self::At).map_err(|_| "expected ADDR:PORT or none".into())
    }
}

/// The base URL of a metadata service.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint(reqwest::Url);

impl Serialize for Endpoint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Endpoint {
    pub fn url(&self) -> &reqwest::Url {
        &self.0
    }
}

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = reqwest::Url::parse(text).map_err(|error| format!("not a URL: {error}"))?;
        if url.scheme() != "http" {
            return Err("a metadata endpoint starts with http://".into());
        }
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() {
            return Err("a metadata endpoint holds no user, password or query".into());
        }
        Ok(Self(url))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

/// A duration such as `90s` or `1m 30s`. A bare number is seconds.
pub fn parse_timeout(text: &str) -> Result<Duration, String> {
    let parsed = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
    match parsed {
        Ok(timeout) if !timeout.is_zero() && timeout <= Duration::from_secs(24 * 3600) => Ok(timeout),
        Ok(_) => Err("the timeout must be above zero and at most 24h".into()),
        Err(error) => Err(format!("{error}; write a duration such as 30s")),
    }
}
