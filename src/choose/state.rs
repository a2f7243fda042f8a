//! Which cloud this is, whose disk this is, and whether the node has joined.

use crate::{
    cloud,
    cloud::definition::Cloud,
    model::{CloudId, DiskOwner, NodeName, Record, Refusal},
};

pub struct NodeState<'a> {
    /// The cloud that counts. It is none on a cloud that counts only on demand, until there is a
    /// demand.
    pub cloud: &'static Cloud,
    /// The cloud that the machine is on, which may be one that only a later release knows.
    pub cloud_id: CloudId,
    pub disk: Disk<'a>,
    pub membership: Membership<'a>,
    /// Whether kubelet's next start is going to create the Node.
    pub registers: bool,
    /// Names that this machine has given up. They are ignored where a flag or a serving certificate
    /// still has them.
    pub retired: Vec<NodeName>,
    pub watch: Watch,
    /// What becomes of a copy that does not get the original's name.
    pub refusal: Option<Refusal>,
}

#[derive(Clone, Copy)]
pub enum Disk<'a> {
    /// There is no record.
    New,
    Own(&'a Record),
    /// The record is this node's, which now runs on another machine.
    Restored(&'a Record),
    /// The record is taken for this machine's, though the cloud could not be asked.
    Unverified(&'a Record),
    /// The record is this other machine's.
    Clone(&'a Record),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Membership<'a> {
    New,
    /// It has credentials, or a wrapper hides them.
    Joined,
    /// This file certifies it as this node.
    Certified(&'a NodeName, &'a str),
    /// Only the pin shows that it has joined.
    Renewing,
    AwaitingMount,
}

/// The watch of the original's Lease, which a disk on another machine owes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Watch {
    NotOwed,
    /// This run is no start, so the record must go on describing the old machine.
    LeftToTheStart,
    /// The cluster has not answered a start yet.
    Owed,
}

impl<'a> Disk<'a> {
    pub fn own_record(&self) -> Option<&'a Record> {
        match self {
            Self::Own(record) | Self::Restored(record) | Self::Unverified(record) => Some(record),
            Self::New | Self::Clone(_) => None,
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

    pub fn owner(&self) -> DiskOwner {
        match self.disk {
            Disk::New => DiskOwner::Unrecorded,
            Disk::Clone(_) => DiskOwner::Another,
            Disk::Own(_) | Disk::Restored(_) if self.watch != Watch::LeftToTheStart => {
                DiskOwner::ThisNode
            }
            _ => DiskOwner::Unverified,
        }
    }

    pub fn is_clone(&self) -> bool {
        matches!(self.disk, Disk::Clone(_))
    }

    pub fn has_joined(&self) -> bool {
        self.membership != Membership::New
    }

    /// Credentials that were issued beforehand do not make a Node.
    pub fn has_registered(&self) -> bool {
        self.has_joined() && !self.registers
    }

    pub fn is_retired(&self, name: &str) -> bool {
        self.retired.iter().any(|old| old.is(name))
    }
}
