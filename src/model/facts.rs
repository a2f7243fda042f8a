//! Everything that a decision may rest on. `explain --output json` saves it and `--facts` replays it.

use super::{
    fact::{Fact, Fault},
    instance::{CloudId, Detail, Instance},
    kubelet::{Kubelet, Running},
    name::is_placeholder,
    network::{DnsAnswer, Interfaces, Lease},
    node::Node,
    record::Record,
};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, net::IpAddr};

/// The version of this format and of the reports around it.
pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    // Read from local files by every run.
    pub saved: Saved,
    pub hostname: Fact<String>,
    pub fingerprint: Fact<String>,
    pub kubelet: Kubelet,
    /// Whether the binary that gathered these can call the EC2 API. Facts from 0.1.0 do not say.
    #[serde(default = "this_build_has_ec2_api")]
    pub has_ec2_api: bool,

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
    /// What the cloud's own resolver gives for the derived private DNS name.
    #[serde(default)]
    pub cloud_dns: Fact<Vec<IpAddr>>,
    /// The private DNS name, from the cloud's API.
    pub private_dns: Fact<String>,
    /// Tags that take a request of their own, only those that an option names.
    pub tags: BTreeMap<String, Fact<String>>,
    pub interfaces: Fact<Interfaces>,
    pub running: Fact<Running>,
    pub leases: Option<Vec<Fact<Lease>>>,
    /// What DNS says about a name.
    pub dns: BTreeMap<String, Fact<DnsAnswer>>,
    /// Waits that have already run their course.
    pub waited: Vec<Wait>,

    /// `/etc/machine-id`, which is read along with the UUID, to compare with the Node's.
    #[serde(skip)]
    pub machine_id: Fact<String>,
    /// This machine's Node. Absent if the cluster has none, and failed as `NotRecorded` if we were not to look.
    #[serde(skip)]
    pub node: Fact<Node>,
}

pub fn this_build_has_ec2_api() -> bool {
    cfg!(feature = "ec2-api")
}

/// Our own files, as this run found them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    pub config: Fact<String>,
    pub name: Fact<String>,
    pub record: Fact<Record>,
    pub node_env: Fact<String>,
    #[serde(default)]
    pub spare_record: Fact<Record>,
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
    Leases,
    Dns(String),
    Node(String),
    Wait(Wait),
}

/// What a cloud is asked.
#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    /// Only the instance ID and these details are waited for.
    Instance(Patience, Vec<Detail>),
    CloudDns(String),
    PrivateDns,
    Tag(String, Reach),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    /// Until the deadline.
    Full,
    /// Two seconds: the answer is not needed, or a joined node is waiting.
    Brief,
}

/// Whether an answer is worth a call to the cloud's rate-limited API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

    /// Answers a need with a failure, for a run that may not gather.
    pub fn deny(&mut self, need: Need, fault: Fault) {
        match need {
            Need::Evidence => self.cloud = Fact::Failed(fault),
            Need::MachineUuid => self.machine_uuid = Fact::Failed(fault),
            Need::Serial => self.serial = Fact::Failed(fault),
            Need::Cloud(_, Question::Instance(..)) => self.instance = Fact::Failed(fault),
            Need::Cloud(_, Question::CloudDns(_)) => self.cloud_dns = Fact::Failed(fault),
            Need::Cloud(_, Question::PrivateDns) => self.private_dns = Fact::Failed(fault),
            Need::Cloud(_, Question::Tag(key, _)) => drop(self.tags.insert(key, Fact::Failed(fault))),
            Need::Interfaces => self.interfaces = Fact::Failed(fault),
            Need::Running => self.running = Fact::Failed(fault),
            Need::Leases => self.leases = Some(Vec::new()),
            Need::Dns(name) => drop(self.dns.insert(name, Fact::Failed(fault))),
            Need::Node(_) => self.node = Fact::Failed(fault),
            Need::Wait(wait) => self.waited.push(wait),
        }
    }
}
