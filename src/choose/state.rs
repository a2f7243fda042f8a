//! Which cloud this is, whose disk this is, and what the cluster knows.

use crate::{
    cloud::{self, Cloud},
    model::{
        decision::DiskOwner, instance::CloudId, name::NodeName, original::LeaseSeen, record::Record,
    },
};

pub struct NodeState<'a> {
    /// The cloud that counts. It is none on a cloud that counts only on demand, until there is a
    /// demand.
    pub cloud: &'static Cloud,
    /// The cloud that the machine is on, which may be one that only a later release knows.
    pub cloud_id: CloudId,
    pub disk: Disk<'a>,
    pub membership: Membership<'a>,
    /// Names that this machine has given up. They are ignored where a flag or a serving certificate
    /// still has them.
    pub retired: Vec<NodeName>,
    /// Whether the record must go on describing the old machine.
    pub keeps_evidence: bool,
    pub sighting: Option<LeaseSeen>,
}

#[derive(Clone, Copy)]
pub enum Disk<'a> {
    /// There is no record.
    New,
    Own(&'a Record),
    /// The record is this node's, which now runs on another instance.
    Restored(&'a Record),
    /// The record is taken for this machine's, though the cloud could not be asked.
    Unverified(&'a Record),
    /// The record is this other machine's.
    Clone(&'a Record),
}

impl<'a> Disk<'a> {
    pub fn own_record(&self) -> Option<&'a Record> {
        match self {
            Self::Own(record) | Self::Restored(record) | Self::Unverified(record) => Some(record),
            Self::New | Self::Clone(_) => None,
        }
    }

    pub fn owner(&self) -> DiskOwner {
        match self {
            Self::New => DiskOwner::Unrecorded,
            Self::Own(_) | Self::Restored(_) => DiskOwner::ThisNode,
            Self::Unverified(_) => DiskOwner::Unverified,
            Self::Clone(_) => DiskOwner::Another,
        }
    }
}

impl<'a> NodeState<'a> {
    /// The record, if it is this node's.
    pub fn own_record(&self) -> Option<&'a Record> {
        self.disk.own_record()
    }

    /// The record, if what it says of the instance holds too.
    pub fn instance_record(&self) -> Option<&'a Record> {
        self.own_record().filter(|_| !matches!(self.disk, Disk::Restored(_)))
    }

    /// The cloud that the machine is on, if it does not count yet.
    pub fn unasked_cloud(&self) -> Option<&'static Cloud> {
        Some(cloud::get(&self.cloud_id)).filter(|cloud| cloud.id != self.cloud.id)
    }

    pub fn is_clone(&self) -> bool {
        matches!(self.disk, Disk::Clone(_))
    }

    pub fn has_joined(&self) -> bool {
        self.membership.has_joined()
    }

    /// Whether the name may still be chosen again.
    pub fn is_provisional(&self) -> bool {
        matches!(self.membership, Membership::NotJoined | Membership::Rejoining)
    }

    pub fn is_rejoining(&self) -> bool {
        matches!(self.membership, Membership::Rejoining)
    }

    /// The record, if what it says of the Node holds too.
    pub fn node_record(&self) -> Option<&'a Record> {
        self.own_record().filter(|_| !self.is_rejoining())
    }

    pub fn is_retired(&self, name: &str) -> bool {
        self.retired.iter().any(|old| old.is(name))
    }
}

#[derive(Clone, Copy)]
pub enum Membership<'a> {
    NotJoined,
    /// It has left its cluster, and is being set up again.
    Rejoining,
    /// Kubelet has a kubeconfig, and nothing tells whether it has used it, or under which name.
    Unknown,
    /// It has joined under the saved name, with no certificate to show for it.
    Joined,
    /// This file certifies it as this node.
    Certified(&'a NodeName, &'a str),
}

impl Membership<'_> {
    pub fn has_joined(self) -> bool {
        matches!(self, Self::Joined | Self::Certified(..))
    }
}
