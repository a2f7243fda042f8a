//! Whether a Node object is this machine's.

use crate::{
    cloud,
    model::{Choice, DiskOwner, Facts, Node, is_same_uuid, quoted},
};

#[derive(Debug, PartialEq)]
pub enum Ownership {
    Ours,
    /// The Node was last reported by a machine with this.
    Anothers(String),
    Unknown,
}

/// By the provider ID, else by the UUID that kubelet reports, else by the machine ID together with
/// the addresses or the boot ID: a copied disk keeps its machine ID, and DHCP changes addresses.
pub fn ownership(facts: &Facts, disk: DiskOwner, choice: &Choice, node: &Node) -> Ownership {
    let uuids = facts.machine_uuid.value().zip(node.firmware_uuid());
    let is_reported_by_another =
        node.is_reporting() && uuids.is_some_and(|(ours, theirs)| !is_same_uuid(ours, theirs));
    if disk != DiskOwner::Unverified
        && !is_reported_by_another
        && let Some((ours, theirs)) =
            choice.clouds_provider_id.as_ref().zip(node.provider_id.as_ref())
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
    let is_here =
        |ip| facts.interfaces.value().is_some_and(|interfaces| interfaces.addresses.contains(&ip));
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        diagnose::levels::Purpose,
        model::Fact,
        testing::{sketch, world::World},
    };

    const UUID: &str = "00112233-4455-6677-8899-aabbccddeeff";

    fn whose(node: Node, learn: impl FnOnce(&mut Facts)) -> Ownership {
        let (mut facts, _, decision) = World::new("host").decide(Purpose::Apply, "");
        facts.machine_id = Fact::present("", "ours".into());
        learn(&mut facts);
        ownership(&facts, decision.disk, &decision.choice.unwrap(), &node)
    }

    fn reported(machine_id: &str) -> Node {
        sketch::node(&format!("a machine-id={machine_id} boot=b ips=192.0.2.99"))
    }

    #[test]
    fn the_uuid_decides_in_either_byte_order() {
        let with = |uuid: &str| {
            let node = Node { system_uuid: Some(uuid.into()), ..reported("ours") };
            whose(node, |facts| facts.machine_uuid = Fact::present("", UUID.into()))
        };
        assert_eq!(with("33221100-5544-7766-8899-AABBCCDDEEFF"), Ownership::Ours);
        assert!(matches!(with(&UUID.replace('f', "0")), Ownership::Anothers(_)));
    }

    #[test]
    fn a_machine_id_is_proof_only_with_this_boots_id() {
        let in_boot = |id: &'static str| {
            move |facts: &mut Facts| facts.boot_id = Fact::present("", id.into())
        };
        assert_eq!(whose(reported("ours"), in_boot("b")), Ownership::Ours);
        assert_eq!(whose(reported("ours"), in_boot("another")), Ownership::Unknown);
        assert!(matches!(whose(reported("theirs"), in_boot("b")), Ownership::Anothers(_)));
    }

    #[test]
    fn only_a_node_that_no_machine_has_reported_is_free() {
        assert_eq!(whose(Node::default(), |_| ()), Ownership::Ours);
        assert_eq!(
            whose(Node { machine_id: Some("theirs".into()), ..Node::default() }, |_| ()),
            Ownership::Unknown
        );
    }

    #[test]
    fn a_provider_id_is_no_proof_while_the_disk_may_be_a_copy() {
        let world = World { on_aws: true, ..World::new("host") };
        let (facts, _, decision) = world.decide(Purpose::Apply, "");
        let choice = decision.choice.unwrap();
        let node = Node { provider_id: choice.added_provider_id(), ..reported("theirs") };
        assert_eq!(ownership(&facts, DiskOwner::ThisNode, &choice, &node), Ownership::Ours);
        assert_ne!(ownership(&facts, DiskOwner::Unverified, &choice, &node), Ownership::Ours);
    }
}
