//! Values in another program's JSON or YAML. One of a shape that we do not know counts as absent.

use serde_json::Value;
use std::net::IpAddr;

/// Many programs write an empty string for a value that they do not have.
pub fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(String::from)
}

/// With or without a prefix length.
pub fn address(value: &Value) -> Option<IpAddr> {
    value.as_str()?.split('/').next()?.parse().ok()
}

pub fn items(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().map_or(&[][..], Vec::as_slice).iter()
}
