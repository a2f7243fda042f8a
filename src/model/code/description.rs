//! What a row of the registry can say.

use crate::model::level::{Exit, Gravity};

pub struct Description<Code: 'static> {
    pub code: Code,
    pub name: &'static str,
    /// The usual one. The manual's page of findings has the exceptions.
    pub gravity: Gravity,
    /// If it ends the run.
    pub exit: Exit,
    pub consequence: &'static str,
    /// `{unit}` stands for the unit that starts kubelet.
    pub remedy: &'static str,
    /// For a server of k3s or RKE2 with etcd, where deleting the Node would remove its member.
    pub remedy_with_etcd: Option<&'static str>,
    pub tags: &'static [Tag],
    /// The findings that follow from this one.
    pub explains: &'static [Code],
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
