//! The stable code of each finding and failure, and all that depends on the code alone.

mod description;
mod registry;

use super::level::{Exit, Gravity};
use description::Description;
pub use description::{Act, Tag};
pub use registry::Code;
use registry::REGISTRY;
use std::{collections::HashMap, sync::LazyLock};

impl Code {
    /// `None` for a code that only a later release knows.
    pub fn named(name: &str) -> Option<Self> {
        static BY_NAME: LazyLock<HashMap<&str, Code>> =
            LazyLock::new(|| REGISTRY[1..].iter().map(|row| (row.name, row.code)).collect());
        BY_NAME.get(name).copied()
    }

    fn description(self) -> &'static Description<Self> {
        &REGISTRY[self as usize]
    }

    pub fn as_str(self) -> &'static str {
        self.description().name
    }

    pub fn gravity(self) -> Gravity {
        self.description().gravity
    }

    pub fn exit(self) -> Exit {
        self.description().exit
    }

    pub fn consequence(self) -> &'static str {
        self.description().consequence
    }

    /// The usual remedy, on a machine where `unit` starts kubelet.
    pub fn remedy(self, unit: &str) -> String {
        self.description().remedy.replace("{unit}", unit)
    }

    pub fn remedy_with_etcd(self) -> Option<&'static str> {
        self.description().remedy_with_etcd
    }

    pub fn is(self, tag: Tag) -> bool {
        self.description().tags.contains(&tag)
    }

    /// Whether it is about our own part on the node, and not about a fault that the node has now.
    pub fn is_about_protection(self) -> bool {
        self.is(Tag::Unprotected) || self.is(Tag::FromChart)
    }

    /// All that follows from this finding, directly or by way of others.
    pub fn symptoms(self) -> Vec<Self> {
        self.description()
            .explains
            .iter()
            .flat_map(|next| next.symptoms().into_iter().chain([*next]))
            .collect()
    }

    /// Whether `symptom` follows from this finding, directly or by way of others.
    pub fn explains(self, symptom: Self) -> bool {
        self.symptoms().contains(&symptom)
    }
}

#[cfg(test)]
mod tests;
