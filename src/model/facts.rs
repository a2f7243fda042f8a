//! Everything that a decision may rest on. `explain --output json` saves it and `--facts` replays it.

use super::{
    fact::{Fact, Fault},
    kubelet::{Flags, Kubelet},
    name::{first_label, normalise},
    node::Node,
    record::Record,
    values::{Cloud, ProviderId},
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
    /// The cloud that local evidence points to.
    pub cloud: Fact<Cloud>,
    pub fingerprint: Fact<String>,
    pub kubelet: Kubelet,

    // Gathered when the decision asks.
    pub instance: Fact<Instance>,
    /// The EC2 API's `PrivateDnsName`.
    pub private_dns: Fact<String>,
    /// EC2 tags, only those that `--from` names.
    pub tags: BTreeMap<String, Fact<String>>,
    pub interfaces: Fact<Interfaces>,
    /// The flags of a running kubelet.
    pub running: Fact<Running>,
    pub leases: Option<Vec<Fact<Lease>>>,
    /// What DNS says about a name.
    pub dns: BTreeMap<String, Fact<DnsAnswer>>,
    /// Waits that have already run their course.
    pub waited: Vec<Wait>,

    /// What `check --node` was given.
    #[serde(skip)]
    pub node: Option<Node>,
}

/// Our own files, as this run found them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    pub config: Fact<String>,
    pub name: Fact<String>,
    pub record: Fact<Record>,
    pub node_env: Fact<String>,
}

/// A fact that the decision cannot go on without.
#[derive(Clone, Debug, PartialEq)]
pub enum Need {
    Instance(Cloud, Patience),
    PrivateDns,
    Tag(String),
    Interfaces,
    Running,
    Leases,
    Dns(String),
    Wait(Wait),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    /// Until the deadline.
    Full,
    /// Two seconds: a working node is waiting.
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
}

impl Facts {
    /// What kubelet would call itself without us, unless an in-tree provider names it.
    pub fn name_left_alone(&self) -> Option<String> {
        let flags = &self.kubelet.flags;
        let name = flags.hostname_override.as_ref().or(self.hostname.value());
        name.filter(|_| flags.naming_provider().is_none()).map(|name| normalise(name))
    }

    /// Answers a need with a failure, for a run that may not gather.
    pub fn deny(&mut self, need: Need, fault: Fault) {
        match need {
            Need::Instance(..) => self.instance = Fact::Failed(fault),
            Need::PrivateDns => self.private_dns = Fact::Failed(fault),
            Need::Tag(key) => drop(self.tags.insert(key, Fact::Failed(fault))),
            Need::Interfaces => self.interfaces = Fact::Failed(fault),
            Need::Running => self.running = Fact::Failed(fault),
            Need::Leases => self.leases = Some(Vec::new()),
            Need::Dns(name) => drop(self.dns.insert(name, Fact::Failed(fault))),
            Need::Wait(wait) => self.waited.push(wait),
        }
    }
}

/// What the cloud's metadata says about this machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "cloud", rename_all = "lowercase")]
pub enum Instance {
    Aws(AwsInstance),
    OpenStack(OpenStackServer),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AwsInstance {
    pub id: String,
    pub region: String,
    pub zone: String,
    pub local_hostname: Option<String>,
    pub ipv4: Option<IpAddr>,
    pub ipv6: Option<IpAddr>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenStackServer {
    pub uuid: String,
    pub name: Option<String>,
    pub hostname: Option<String>,
    /// Only the keys that `--from` names: others may hold secrets.
    pub meta: BTreeMap<String, Option<String>>,
}

impl Instance {
    pub fn cloud(&self) -> Cloud {
        match self {
            Self::Aws(_) => Cloud::Aws,
            Self::OpenStack(_) => Cloud::OpenStack,
        }
    }

    pub fn id(&self) -> &str {
        match self {
            Self::Aws(instance) => &instance.id,
            Self::OpenStack(server) => &server.uuid,
        }
    }

    pub fn hostname(&self) -> Option<&str> {
        match self {
            Self::Aws(instance) => instance.local_hostname.as_deref(),
            Self::OpenStack(server) => server.hostname.as_deref(),
        }
    }

    /// The primary interface's addresses, which only AWS states.
    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        let known = match self {
            Self::Aws(instance) => [instance.ipv4, instance.ipv6],
            Self::OpenStack(_) => [None, None],
        };
        known.into_iter().flatten()
    }

    pub fn provider_id(&self) -> Option<ProviderId> {
        match self {
            Self::Aws(instance) => format!("aws:///{}/{}", instance.zone, instance.id).parse().ok(),
            Self::OpenStack(server) => format!("openstack:///{}", server.uuid).parse().ok(),
        }
    }

    /// The metadata hostname's first label, and the domains after it. With several DHCP domains, AWS sends
    /// `host.a.example b.example`.
    pub fn host_and_domains(&self) -> Option<(String, Vec<String>)> {
        let hostname = normalise(self.hostname()?);
        let (host, rest) = hostname.split_once(['.', ' ']).unwrap_or((&hostname, ""));
        Some((host.into(), rest.split([' ', ',']).map(normalise).filter(|domain| !domain.is_empty()).collect()))
    }
}

impl AwsInstance {
    /// The private DNS name that EC2 gives this instance unless a VPC DNS attribute is off.
    pub fn derived_name(&self) -> Option<String> {
        let hostname = normalise(self.local_hostname.as_deref()?);
        let host = first_label(&hostname);
        Some(match self.region.as_str() {
            "us-east-1" => format!("{host}.ec2.internal"),
            region => format!("{host}.{region}.compute.internal"),
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Interfaces {
    pub addresses: Vec<IpAddr>,
    /// The address of each family on the interface that holds that family's default route.
    pub default_route: Vec<IpAddr>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Running {
    pub flags: Flags,
    /// Whether the kubeconfig that its flags name exists.
    pub joined: bool,
}

/// What one DHCP lease, or `resolv.conf`, says.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    /// Option 15.
    pub domains: Vec<String>,
    /// Option 119, or the resolver's search list.
    pub search: Vec<String>,
    /// Option 12.
    pub hostname: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DnsAnswer {
    /// Empty if the name does not exist.
    pub addresses: Vec<IpAddr>,
    /// The reverse record of this machine's main address.
    pub reverse: Option<String>,
}
