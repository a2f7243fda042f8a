//! Parsers for the values that only options have.

use crate::model::{is_made_of, join, quoted};
use serde::{Serialize, de::DeserializeOwned};
use std::{path::PathBuf, time::Duration};

pub const AUTO: &str = "auto";

/// The IDs of the clouds or the installers, and `auto`.
pub fn or_auto(ids: impl Iterator<Item = &'static str>) -> Vec<&'static str> {
    [AUTO].into_iter().chain(ids).collect()
}

/// Parses one of an option's fixed words.
pub fn from_word<T: DeserializeOwned>(word: &str) -> Result<T, String> {
    serde_json::from_value(word.into()).map_err(|error| error.to_string())
}

pub fn as_word(value: &impl Serialize) -> String {
    serde_json::to_value(value).and_then(serde_json::from_value).unwrap_or_default()
}

pub fn parse_path(text: &str) -> Result<PathBuf, String> {
    std::path::absolute(text).map_err(|error| error.to_string())
}

/// A service's whole name. As with `systemctl`, its ending may be left out.
pub fn parse_unit(text: &str) -> Result<String, String> {
    let name = text.strip_suffix(".service").unwrap_or(text);
    if !is_made_of(name, "-_.:") || name.starts_with(['-', '.']) || name.len() > 200 {
        return Err(format!(
            "{} is not the name of a service, such as kube-kubelet.service",
            quoted(text)
        ));
    }
    Ok(format!("{name}.service"))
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

/// A duration such as `90s` or `1m 30s`. A bare number is seconds.
pub fn parse_timeout(text: &str) -> Result<Duration, String> {
    let parsed = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
    match parsed {
        Ok(timeout) if !timeout.is_zero() && timeout <= Duration::from_secs(24 * 3600) => {
            Ok(timeout)
        }
        Ok(_) => Err("the timeout must be above zero and at most 24h".into()),
        Err(error) => Err(format!("{error}; write a duration such as 30s")),
    }
}

pub fn spell_timeout(time: &Duration) -> String {
    humantime::format_duration(*time).to_string().replace(' ', "")
}

pub fn spell_path(path: &impl AsRef<std::path::Path>) -> String {
    path.as_ref().display().to_string()
}
