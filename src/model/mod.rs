//! The plain data that the stages hand to each other. Nothing here does I/O.

/// Stores a type as the text that its `Display` writes and its `FromStr` checks, so that a stored value is held to the
/// same rules as a typed one.
macro_rules! serde_as_text {
    ($type:ty) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}

pub mod code;
pub mod decision;
pub mod fact;
pub mod facts;
pub mod finding;
pub mod kubelet;
pub mod name;
pub mod node;
pub mod options;
pub mod paths;
pub mod record;
pub mod source;
pub mod values;

/// Outside text made fit for a message: quoted, escaped and cut to a readable length.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(100) {
        Some((cut, _)) => format!("{:?}...", &text[..cut]),
        None => format!("{text:?}"),
    }
}

pub fn join(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}
