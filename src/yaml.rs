//! YAML as the Go programs around us read it: version 1.1, with merge keys, and a repeated key is
//! no error.

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Options};

pub fn options() -> Options {
    let mut options = Options::default();
    options.duplicate_keys = DuplicateKeyPolicy::LastWins;
    options.with_snippet = false;
    options.legacy_octal_numbers = true;
    // A list may share one anchor. What aliases repeat has a limit of its own.
    if let Some(budget) = &mut options.budget {
        budget.enforce_alias_anchor_ratio = false;
    }
    options
}

/// By way of JSON, as in Kubernetes' own programs. That also spares the binary a copy of the YAML
/// reader for each type.
pub fn parse<T: DeserializeOwned + Default>(text: &str) -> Result<T, String> {
    typed(first_document(text)?)
}

pub fn typed<T: DeserializeOwned + Default>(document: Value) -> Result<T, String> {
    match document {
        Value::Null => Ok(T::default()),
        value => serde_json::from_value(value)
            .map_err(|_| "unexpected YAML: a value is of the wrong kind".into()),
    }
}

/// An empty file gives the default.
pub fn first_document<T: DeserializeOwned + Default>(text: &str) -> Result<T, String> {
    let documents = serde_saphyr::from_multiple_with_options(text, options()).map_err(place_of)?;
    Ok(documents.into_iter().next().unwrap_or_default())
}

/// The parser's own message could quote a key or a token, so an error gives only the place.
pub fn place_of(error: serde_saphyr::Error) -> String {
    match error.location() {
        Some(place) => {
            format!("unexpected YAML at line {}, column {}", place.line(), place.column())
        }
        None => "unexpected YAML".into(),
    }
}
