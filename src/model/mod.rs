//! The plain data that the stages hand to each other. Nothing here does I/O.

/// Stores a type as the text that its `Display` writes and its `FromStr` checks, so that a stored
/// value is held to the same rules as a typed one.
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

mod audit;
mod cloud_options;
mod code;
mod decision;
mod ec2;
mod fact;
mod facts;
mod finding;
mod health;
mod instance;
mod kubelet;
mod labels;
mod level;
mod name;
mod network;
mod node;
mod original;
mod own_fields;
pub mod paths;
mod pod;
mod rancher;
mod record;
mod report;
mod secrets;
mod source;
mod step;
mod text;
mod values;

pub use audit::*;
pub use cloud_options::*;
pub use code::*;
pub use decision::*;
pub use ec2::*;
pub use fact::*;
pub use facts::*;
pub use finding::*;
pub use health::*;
pub use instance::*;
pub use kubelet::*;
pub use labels::*;
pub use level::*;
pub use name::*;
pub use network::*;
pub use node::*;
pub use original::*;
pub use own_fields::*;
pub use pod::*;
pub use rancher::*;
pub use record::*;
pub use report::*;
pub use secrets::*;
pub use source::*;
pub use step::*;
pub use text::*;
pub use values::*;
