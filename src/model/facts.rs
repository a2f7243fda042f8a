//! Everything that a decision may rest on. `explain --output json` saves it and `--facts` replays
//! it.

use super::{
    ec2::{Ec2Facts, Ec2Question},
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
#[serde(default)]
pub struct Facts {
    // Read from local files by every run.
    pub saved: Saved,
    pub hostname: Fact<String>,
    pub fingerprint: Fact<String>,
    pub kubelet: Kubelet,
    /// The copy of the record beside kubelet's credentials.
    pub pin: Fact<Record>,
    /// What the distribution calls a machine that has no static hostname, as this one has none.
    pub fallback_hostname: Option<String>,
    /// Whether this is a system container, whose DMI and metadata are its host's.
    pub is_guest: bool,

    /// These two are read only if `--set-hostname` is on or off.
    pub static_hostname: Fact<String>,
    pub keep_hostname: Fact<String>,

    // Gathered when the decision asks.
    /// The cloud that local evidence points to.
    pub cloud: Fact<CloudId>,
    /// Whether that evidence appears only part of the way through a boot.
    pub evidence_may_be_late: bool,
    /// A platform that named itself, and that is none of our clouds.
    pub platform: Fact<String>,
    pub machine_uuid: Fact<String>,
    pub serial: Fact<String>,
    pub instance: Fact<Instance>,
    #[serde(flatten)]
    pub ec2: Ec2Facts,
    pub interfaces: Fact<Interfaces>,
    pub running: Fact<Running>,
    pub health: Fact<Health>,
    pub leases: Option<Vec<Fact<Lease>>>,
    /// What DNS says about a name.
    pub dns: BTreeMap<String, Fact<DnsAnswer>>,
    /// Asked only when the disk is on another machine than it was.
    pub original: Fact<Original>,
    /// Waits that have already run their course.
    pub waited: Vec<Wait>,

    /// `/etc/machine-id`, which is read along with the UUID, to compare with the Node's.
    pub machine_id: Fact<String>,
    /// The same for the kernel's ID of this boot.
    pub boot_id: Fact<String>,
    /// This machine's Node. Absent if the cluster has none, and failed as `NotRecorded` if we were
    /// not to look.
    #[serde(skip)]
    pub node: Fact<Node>,
}

/// Our own files, as this run found them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Saved {
    pub config: Fact<String>,
    pub chart_config: Fact<String>,
    pub name: Fact<String>,
    pub record: Fact<Record>,
    pub node_env: Fact<String>,
    /// What releases up to 0.4.0 kept in place of the pin.
    pub spare_record: Fact<Record>,
    #[serde(rename = "sighting")]
    pub lease_seen: Fact<LeaseSeen>,
    /// Whether the folder of the name and the record is absent.
    pub lacks_folder: bool,
    /// Fields of another release.
    #[serde(flatten)]
    pub other: OwnFields,
}

/// A fact that the decision cannot go on without.
#[derive(Clone, Debug, PartialEq)]
pub enum Need {
    Evidence,
    MachineUuid,
    Serial,
    /// Its metadata. Only the instance ID and these details are waited for.
    Instance(CloudId, Patience, Vec<Detail>),
    Ec2(Ec2Question),
    Interfaces,
    Running,
    Health,
    Leases,
    Dns(String),
    Node(String),
    /// A watch of the Lease of this Node.
    Original(String),
    Wait(Wait),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    /// Until the deadline.
    Full,
    /// Twenty seconds: a new node is better off with the answer, and can do without.
    Bounded,
    /// Two seconds: the answer is not needed, or a joined node is waiting.
    Brief,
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
        let is_real = |name: &&String| {
            !is_placeholder(name) && Some(*name) != self.fallback_hostname.as_ref()
        };
        self.hostname.value().filter(is_real).map(String::as_str)
    }

    /// The pin stands in for a record that is lost, or that a run before the mount has replaced.
    /// Whoever has removed both the name and the record wants it forgotten too.
    pub fn record(&self) -> Option<&Record> {
        let Saved { record, name, spare_record, .. } = &self.saved;
        if record.is_absent() && name.is_absent() {
            return None;
        }
        let settled = record.value().filter(|record| !record.is_provisional);
        settled.or(self.pin.value()).or(record.value()).or(spare_record.value())
    }
}
