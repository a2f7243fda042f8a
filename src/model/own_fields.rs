//! Facts whose shape only one cloud, or another release, knows.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

/// The fields of a struct that its owner defines. They are saved beside the common fields, under
/// their own names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OwnFields(Map<String, Value>);

impl OwnFields {
    pub fn new(fields: &impl Serialize) -> Self {
        serde_json::to_value(fields).and_then(serde_json::from_value).unwrap_or_default()
    }

    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        T::deserialize(&self.0).ok()
    }
}
