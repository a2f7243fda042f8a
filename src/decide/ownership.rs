//! Whether a Node object is this machine's.

use crate::{
    cloud,
    model::{
        decision::{Choice, DiskOwner},
        facts::Facts,
        is_same_uuid,
        node::Node,
        quoted,
    },
};

#[derive(Debug, PartialEq)]
pub enum Ownership {
    Ours,
    /// The Node was last reported by a machine with this.
    Anothers(String),
    Unknown,
}

/// By the provider ID, else by the UUID that kubelet reports, else by the machine ID together with the addresses or the boot
/// ID: a copied disk keeps its machine ID, and DHCP changes addresses.
pub fn ownership(facts: &Facts, disk: DiskOwner, choice: &Choice, node: &Node) -> Ownership {
    if disk != DiskOwner::Unverified
        && let Some((ours, theirs)) = choice.record.cloud_provider_id.as_ref().zip(node.provider_id.as_ref())
        && cloud::get(&choice.record.cloud).is_same_instance(ours.as_str(), theirs)
    {
        return Ownership::Ours;
    }
    if let Some((ours, theirs)) = facts.machine_uuid.value().zip(node.system_uuid.as_ref()) {
        let is_same = is_same_uuid(ours, theirs);
        return if is_same {
            Ownership::Ours
        } else {
            Ownership::Anothers(format!("another UUID, {}", quoted(theirs)))
        };
    }
    let is_here = |ip| facts.interfaces.value().is_some_and(|interfaces| interfaces.addresses.contains(&ip));
    if node.ips().any(is_here) {
        return Ownership::Ours;
    }
    let is_this_boot = node.boot_id.is_some() && node.boot_id.as_ref() == facts.boot_id.value();
    match (facts.machine_id.value().zip(node.machine_id.as_ref()), node.ips().next()) {
        (Some((ours, theirs)), Some(ip)) if ours != theirs => {
            Ownership::Anothers(format!("another machine ID, at {ip}"))
        }
        (Some((ours, theirs)), _) if ours == theirs && is_this_boot => Ownership::Ours,
        // No machine has ever reported it.
        (_, None) if node.system_uuid.is_none() && node.machine_id.is_none() => Ownership::Ours,
        _ => Ownership::Unknown,
    }
}
