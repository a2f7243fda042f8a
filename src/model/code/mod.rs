//! The stable code of each finding and failure, and all that depends on the code alone.

#[cfg(test)]
mod manual;
mod registry;

use super::finding::Gravity;
pub use registry::Code;
use registry::REGISTRY;
use std::{collections::HashMap, sync::LazyLock};

/// One row of the registry.
#[cfg_attr(
    not(test),
    expect(dead_code, reason = "the section, the exceptions and the meaning are for the manual")
)]
pub struct Description {
    code: Code,
    name: &'static str,
    section: &'static str,
    gravity: Gravity,
    /// Each other gravity that it can have, and when.
    exceptions: &'static [(Gravity, &'static str)],
    means: &'static str,
    consequence: &'static str,
    /// `{unit}` stands for the unit that starts kubelet.
    remedy: &'static str,
    /// For a server of k3s or RKE2 with etcd, where deleting the Node would remove its member.
    remedy_with_etcd: Option<&'static str>,
    tags: &'static [Tag],
    /// The findings that follow from this one.
    explains: &'static [Code],
}

impl Description {
    const BLANK: Self = Self {
        code: Code::InputInvalid,
        name: "",
        section: "",
        gravity: Gravity::Fatal,
        exceptions: &[],
        means: "",
        consequence: "",
        remedy: "",
        remedy_with_etcd: None,
        tags: &[],
        explains: &[],
    };
}

/// What `audit` and `repair` need to know about a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    /// We would not hand kubelet its name.
    Unprotected,
    /// The chart's word on its own work, which says nothing of whether the node is well.
    FromChart,
    /// The Node object alone shows it, so `audit` judges today's Node and ignores what a report
    /// says.
    JudgedByAudit,
    /// It compares the machine with the Node object, so in a report it holds only until that object
    /// changes.
    RestsOnNode,
    /// A Node that has just registered may have it.
    UsualWhenNew,
    /// The node does not work now, so `audit` puts it first.
    Outage,
    /// The Node that was read may be another machine's.
    ForeignNode,
    /// Kubelet or the controller ends it, given time.
    EndsByItself,
    /// Kubelet must start again to end it.
    NeedsRestart,
    RepairedBy(Act),
}

/// What `repair` can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Act {
    Apply,
    SetProviderId,
    Restart,
    ClearAddresses,
}

impl Code {
    /// `None` for a code that only a later release knows.
    pub fn named(name: &str) -> Option<Self> {
        static BY_NAME: LazyLock<HashMap<&str, Code>> =
            LazyLock::new(|| REGISTRY.iter().map(|row| (row.name, row.code)).collect());
        BY_NAME.get(name).copied()
    }

    fn description(self) -> &'static Description {
        &REGISTRY[self as usize]
    }

    pub fn as_str(self) -> &'static str {
        self.description().name
    }

    pub fn gravity(self) -> Gravity {
        self.description().gravity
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

impl serde::Serialize for Code {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

#[cfg(test)]
#[test]
fn every_remedy_names_a_command_or_a_setting() {
    for row in REGISTRY.iter().filter(|row| !row.remedy.starts_with("nothing to do")) {
        assert!(row.remedy.contains('`') || row.remedy.contains("--"), "{}", row.name);
    }
}
