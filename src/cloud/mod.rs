//! The clouds. Each holds all that is its own: how it is recognised, how it is asked (its only
//! I/O), and, as pure functions, its names, its provider ID's grammar and its controller's rules.
//! Nothing else names a cloud.

pub mod asking;
mod controller;
pub mod detect;
pub mod drive;
pub mod lookup;
mod others;

use crate::{
    host::machine,
    model::{
        fact::{Fact, Fault},
        instance::{CloudId, Instance, Server},
        is_uuid,
        source::Field,
        step::{Answer, Step},
    },
    net::metadata::Protocol,
    root::Root,
};
use asking::Asking;
pub use controller::{Controller, Fate, Listing, Search};
use controller::{USUAL_CONTROLLER, lists_default_route};
use detect::Sign;
use futures_util::future::LocalBoxFuture;
use lookup::Lookup;

pub mod alibaba;
pub mod aws;
pub mod azure;
pub mod digitalocean;
pub mod exoscale;
pub mod gce;
pub mod hetzner;
pub mod kubevirt;
pub mod linode;
pub mod nutanix;
pub mod oci;
pub mod openstack;
pub mod proxmox;
pub mod scaleway;
pub mod upcloud;
pub mod vsphere;
pub mod vultr;

pub static ALL: &[&Cloud] = &[
    &aws::CLOUD,
    &openstack::CLOUD,
    &gce::CLOUD,
    &azure::CLOUD,
    &hetzner::CLOUD,
    &digitalocean::CLOUD,
    &vsphere::CLOUD,
    &oci::CLOUD,
    &linode::CLOUD,
    &alibaba::CLOUD,
    &scaleway::CLOUD,
    &vultr::CLOUD,
    &exoscale::CLOUD,
    &upcloud::CLOUD,
    &nutanix::CLOUD,
    &proxmox::CLOUD,
    &kubevirt::CLOUD,
    &NONE,
];

/// No cloud, or one that we do not know.
pub static NONE: Cloud = Cloud { default_source: Field::Hostname, ..USUAL };

type Ask = for<'a> fn(&'a Asking<'a>) -> LocalBoxFuture<'a, Result<Fact<Instance>, Fault>>;

pub struct Cloud {
    /// As `--cloud` and the record spell it.
    pub id: &'static str,
    pub label: &'static str,
    pub signs: &'static [Sign],
    /// Which mark in DMI changes from one instance to the next.
    pub fingerprint: Mark,
    pub involvement: Involvement,
    /// The instance ID, where the cloud puts that into DMI for anyone to read.
    pub id_in_dmi: fn(&Root) -> Fact<String>,

    /// How its metadata service is reached, if `ask` uses one.
    pub protocol: &'static Protocol,
    /// Asks who this machine is.
    pub ask: Option<Ask>,
    /// Reads what `ask` has stored.
    pub read: fn(&Instance) -> Option<Server>,

    pub default_source: Field,
    /// The value of a source that not every cloud has, or `None` to leave it to the common rules.
    pub own_source: fn(&Lookup, &Field) -> Option<Step<Answer>>,
    /// Whether two servers of one account cannot have one name.
    pub names_are_unique: bool,
    /// Whether an instance's provider ID can change while it stays the same machine.
    pub provider_id_may_change: bool,
    /// Whether its metadata lists addresses. If not, the default route leads to the node IP.
    pub lists_addresses: bool,
    /// Whether an instance has no address of a family for which it lists none.
    pub lists_every_address: bool,
    /// Kubelet's in-tree provider of this name, if it ignores the override.
    pub in_tree: Option<InTree>,
    /// A DHCP domain that has displaced the cloud's own in the metadata hostname.
    pub custom_domain: fn(&Instance) -> Option<CustomDomain>,
    pub controller: Controller,
}

/// How much a cloud counts before anything shows that its controller runs. An external provider in
/// kubelet's flags shows that, and so does `--cloud NAME`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Involvement {
    Always,
    /// Most clusters here run without the controller, so no provider ID is sent.
    IdOnDemand,
    /// The machine is treated as if it were on no cloud. A source that needs the cloud ends that
    /// too.
    OnDemand,
}

pub struct InTree {
    /// Where it takes the node's name from.
    pub source: Field,
    /// The last kubelet that has it, as the 26 of 1.26.
    pub last_minor: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    /// An instance ID in DMI, else the UUID, else what a machine with no DMI has.
    Usual,
    Serial,
}

pub struct CustomDomain {
    pub name: String,
    /// Where it is set, for when no lease shows it.
    pub origin: &'static str,
    pub effect: &'static str,
}

/// What a cloud has unless it says otherwise.
const USUAL: Cloud = Cloud {
    id: "none",
    label: "none",
    signs: &[],
    fingerprint: Mark::Usual,
    involvement: Involvement::Always,
    id_in_dmi: |_| Fact::absent("DMI"),
    protocol: &Protocol::PLAIN,
    ask: None,
    read: Instance::read::<Server>,
    default_source: Field::ServerName,
    own_source: |_, _| None,
    names_are_unique: false,
    provider_id_may_change: false,
    lists_addresses: false,
    lists_every_address: false,
    in_tree: None,
    custom_domain: |_| None,
    controller: USUAL_CONTROLLER,
};

/// What a cloud has that counts only on demand.
const ON_DEMAND: Cloud =
    Cloud { involvement: Involvement::OnDemand, default_source: Field::Hostname, ..USUAL };

impl Cloud {
    pub fn cloud_id(&self) -> CloudId {
        CloudId(self.id.into())
    }

    pub fn is_none(&self) -> bool {
        self.ask.is_none()
    }

    /// Whether most clusters here run without its controller.
    pub fn is_optional(&self) -> bool {
        self.involvement != Involvement::Always
    }

    pub fn has_config_drive(&self) -> bool {
        self.signs.iter().any(|sign| matches!(sign, Sign::Drive))
    }

    /// Whether the controller takes both provider IDs for one instance.
    pub fn is_same_instance(&self, one: &str, other: &str) -> bool {
        let instance_in = self.controller.instance_in;
        one == other
            || instance_in(one).is_some_and(|instance| Some(instance) == instance_in(other))
    }
}

/// A cloud that only a later release knows cannot be asked, and so behaves as none.
pub fn get(id: &CloudId) -> &'static Cloud {
    ALL.iter().find(|cloud| cloud.id == id.0).unwrap_or(&&NONE)
}

/// The mark of `Mark::Usual`. It is read before the cloud is known.
pub fn usual_fingerprint(root: &Root) -> Fact<String> {
    let id = ALL
        .iter()
        .fold(Fact::absent("DMI"), |found, cloud| found.or_else(|| (cloud.id_in_dmi)(root)));
    let from_dmi =
        if id.is_absent() { machine::uuid(root) } else { id.or_else(|| machine::uuid(root)) };
    if from_dmi.is_absent() { machine::mark_without_dmi(root) } else { from_dmi }
}

/// The cloud whose controller this provider ID is meant for, even if it is malformed.
pub fn owner_of(provider_id: &str) -> Option<&'static Cloud> {
    let scheme = provider_id.split_once(':').map(|(scheme, _)| scheme);
    ALL.iter().copied().chain(others::KNOWN_BY_ID).find(|cloud| {
        let controller = &cloud.controller;
        scheme.is_some_and(|scheme| {
            controller.schemes.iter().any(|its| scheme.eq_ignore_ascii_case(its))
        }) || (controller.instance_in)(provider_id).is_some()
    })
}

/// The source that kubelet's in-tree provider names the node by, if `--cloud-provider` is one that
/// does.
pub fn in_tree_source(provider: Option<&str>) -> Option<&'static Field> {
    Some(&ALL.iter().find(|cloud| Some(cloud.id) == provider)?.in_tree.as_ref()?.source)
}

/// For a provider ID that is a prefix and a number.
fn number_after(prefix: &str, provider_id: &str) -> Option<String> {
    Some(provider_id.strip_prefix(prefix)?.parse::<u64>().ok()?.to_string())
}

/// For a provider ID that is a prefix and a UUID.
fn uuid_after(prefix: &str, provider_id: &str) -> Option<String> {
    provider_id.strip_prefix(prefix).filter(|uuid| is_uuid(uuid)).map(str::to_ascii_lowercase)
}

#[cfg(test)]
mod tests;
