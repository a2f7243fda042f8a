//! Everything that a decision may rest on. `explain --output json` saves it and `--facts` replays
//! it.

use super::{
    FileTime,
    fact::Fact,
    health::Health,
    instance::{CloudId, Detail, Instance},
    kubelet::{Kubelet, Running},
    name::is_placeholder,
    network::{DnsAnswer, Interfaces, Lease},
    node::Node,
    original::{LeaseSeen, Original},
    own_fields::OwnFields,
    record::Record,
};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The version of this format and of the reports around it.
pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    // Read from local files by every run.
    pub saved: Saved,
    pub hostname: Fact<String>,
    pub fingerprint: Fact<String>,
    pub kubelet: Kubelet,

    /// These two are read only if `--set-hostname` is on or off.
    #[serde(default)]
    pub static_hostname: Fact<String>,
    #[serde(default)]
    pub keep_hostname: Fact<String>,

    // Gathered when the decision asks.
    /// The cloud that local evidence points to.
    pub cloud: Fact<CloudId>,
    /// Whether that evidence appears only part of the way through a boot.
    #[serde(default)]
    pub evidence_may_be_late: bool,
    /// A platform that named itself, and that is none of our clouds.
    #[serde(default)]
    pub platform: Fact<String>,
    #[serde(default)]
    pub machine_uuid: Fact<String>,
    #[serde(default)]
    pub serial: Fact<String>,
    pub instance: Fact<Instance>,
    /// What only one cloud has, and only its own module reads.
    #[serde(flatten)]
    pub own: OwnFields,
    pub interfaces: Fact<Interfaces>,
    pub running: Fact<Running>,
    #[serde(default)]
    pub health: Fact<Health>,
    pub leases: Option<Vec<Fact<Lease>>>,
    /// What DNS says about a name.
    pub dns: BTreeMap<String, Fact<DnsAnswer>>,
    /// Asked only when the disk is on another machine than it was.
    #[serde(default)]
    pub original: Fact<Original>,
    /// Waits that have already run their course.
    pub waited: Vec<Wait>,

    /// `/etc/machine-id`, which is read along with the UUID, to compare with the Node's.
    #[serde(default)]
    pub machine_id: Fact<String>,
    /// The same for the kernel's ID of this boot.
    #[serde(default)]
    pub boot_id: Fact<String>,
    /// This machine's Node. Absent if the cluster has none, and failed as `NotRecorded` if we were
    /// not to look.
    #[serde(skip)]
    pub node: Fact<Node>,
}

/// Our own files, as this run found them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    pub config: Fact<String>,
    #[serde(default)]
    pub chart_config: Fact<String>,
    pub name: Fact<String>,
    pub record: Fact<Record>,
    pub node_env: Fact<String>,
    #[serde(default)]
    pub spare_record: Fact<Record>,
    #[serde(default)]
    pub record_written: Option<FileTime>,
    #[serde(default)]
    pub sighting: Fact<LeaseSeen>,
}

impl Saved {
    /// Whoever has removed both the name and the record wants the spare forgotten too.
    pub fn usable_record(&self) -> Option<&Record> {
        let is_forgotten = self.record.is_absent() && self.name.is_absent();
        self.record.value().or(self.spare_record.value().filter(|_| !is_forgotten))
    }
}

/// A fact that the decision cannot go on without.
#[derive(Clone, Debug, PartialEq)]
pub enum Need {
    Evidence,
    MachineUuid,
    Serial,
    Cloud(CloudId, Question),
    Interfaces,
    Running,
    Health,
    Leases,
    Dns(String),
    Node(String),
    /// The Node of this name, and its Lease.
    Original(String),
    Wait(Wait),
}

/// What a cloud is asked.
#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    /// Only the instance ID and these details are waited for.
    Instance(Patience, Vec<Detail>),
    /// One that only this cloud has, in its own terms.
    FollowUp(OwnFields),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    /// Until the deadline.
    Full,
    /// Two seconds: the answer is not needed, or a joined node is waiting.
    Brief,
}

/// Whether an answer is worth a call to the cloud's rate-limited API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reach {
    Metadata,
    Api,
}

/// Something local that may only be late.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Wait {
    /// A hostname that is no placeholder.
    Hostname,
    /// The node IP, on an interface.
    Address,
    /// One that a later release has added.
    #[serde(other)]
    Later,
}

/// The fact, once it has been gathered.
pub fn asked<T>(fact: &Fact<T>, need: Need) -> Result<&Fact<T>, Need> {
    if fact.is_unasked() { Err(need) } else { Ok(fact) }
}

impl Facts {
    /// The OS hostname, unless it is a placeholder.
    pub fn real_hostname(&self) -> Option<&str> {
        self.hostname.value().map(String::as_str).filter(|name| !is_placeholder(name))
    }
}
