//! The clouds. Each holds all that is its own: how it is recognised, how it is asked (its only
//! I/O), and, as pure functions, its names, its provider ID's grammar and its controller's rules.
//! Nothing else names a cloud.

pub mod asking;
pub mod controller;
pub mod definition;
pub mod detect;
pub mod drive;
mod others;

use crate::{
    cloud::definition::Cloud,
    host::machine,
    model::{CloudId, Fact, Field},
    root::Root,
};
use definition::USUAL;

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

/// A cloud that only a later release knows cannot be asked, and so behaves as none.
pub fn get(id: &CloudId) -> &'static Cloud {
    ALL.iter().find(|cloud| cloud.id == id.0).unwrap_or(&&NONE)
}

/// An instance ID in DMI, else the UUID, else what a machine with no DMI has. It is read
/// before the cloud is known.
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

#[cfg(test)]
mod tests;
