//! YAML as the Go programs around us read it: version 1.1, with merge keys, and a repeated key is no error.

use serde::de::DeserializeOwned;
use serde_saphyr::{DuplicateKeyPolicy, Options};

pub fn options() -> Options {
    let mut options = Options::default();
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;
    options.with_snippet = false;
    options
}

/// The first document. An empty file gives the default.
pub fn parse<T: DeserializeOwned + Default>(text: &str) -> Result<T, String> {
    let mut bytes = text.as_bytes();
    let first = serde_saphyr::read_with_options::<_, Option<T>>(&mut bytes, options()).next();
    Ok(first.transpose().map_err(place_of)?.flatten().unwrap_or_default())
}

/// The parser's own message could quote a key or a token, so an error gives only the place.
pub fn place_of(error: serde_saphyr::Error) -> String {
    match error.location() {
        Some(place) => format!("unexpected YAML at line {}, column {}", place.line(), place.column()),
        None => "unexpected YAML".into(),
    }
}
