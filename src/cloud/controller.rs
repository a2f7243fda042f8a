//! The terms in which a cloud describes its controller.

use crate::model::{Facts, Gravity, Interfaces, Node, Problem, Server, is_uuid};
use std::net::IpAddr;

/// The rules of the cloud's controller.
pub struct Controller {
    /// What its provider IDs start with.
    pub schemes: &'static [&'static str],
    /// The instance that it reads from a provider ID, or `None` if it refuses that ID.
    pub instance_in: fn(&str) -> Option<String>,
    /// What goes wrong elsewhere with an ID that the controller itself accepts.
    pub misspelt: fn(&str) -> Option<&'static str>,
    /// Whether this ID names a region, on a cloud where some do and some do not.
    pub names_region: fn(&str) -> bool,
    /// Whether an instance that is named by a UUID has that UUID in its firmware too.
    pub id_is_machine_uuid: bool,
    /// How much it matters that a Node's ID is not its machine's.
    pub wrong_id: Gravity,
    /// Set where IDs have no one spelling, so that we send none. It says when the operator may give
    /// which.
    pub id_advice: Option<&'static str>,
    /// A value of `--provider-id` for a machine of the cluster that is not on this cloud, as typed
    /// in a shell. `None` if no value suits the controller.
    pub id_for_outsiders: Option<&'static str>,

    /// Whether it finds this server by that node name alone.
    pub finds: fn(&Facts, &Server, &str) -> Search,
    /// Whether it could find any server by that name.
    pub could_find: fn(&str) -> bool,
    /// What it does with this Node, if that has no provider ID and is not found by its name.
    pub without_id: fn(&Node) -> Fate,
    /// Whether it leaves this Node alone, because the Node has no machine of this cloud.
    pub spares: fn(&Node) -> bool,
    /// What goes by the node's name even when there is a provider ID.
    pub needs_name_for: Option<&'static str>,
    /// Whether disks are among those. Routes and load balancers are not in every cluster.
    pub needs_name_for_disks: bool,
    /// What is wrong with this name beside this provider ID.
    pub misfit: fn(&str, &str) -> Option<Problem>,
    /// What must be so before it accepts this server under that node name.
    pub caveat: fn(&Facts, &Server, &str) -> Option<Problem>,
    /// The likeliest remedy if it leaves this Node tainted.
    pub if_tainted: fn(&Node) -> Option<&'static str>,

    /// Whether it gives a Node this address. It leaves a Node tainted whose node IP it does not
    /// list.
    pub lists: fn(&Server, &Interfaces, IpAddr) -> Listing,
    /// Whether it takes a pair of node IPs for one address, wherever it reads them.
    pub misreads_pair: bool,
    /// Whether it lists no address but the node IP, unless it is configured otherwise.
    pub needs_node_ip: bool,
    /// Whether it lists an IPv6 address unasked, and drops it once there is a node IP of the other
    /// family.
    pub drops_ipv6: bool,
}

/// What becomes of a Node that is not Ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// The controller has another way to find the machine.
    Found,
    Kept,
    /// It depends on something that we cannot see, such as the controller's version.
    MayBeDeleted,
    Deleted,
}

impl Fate {
    /// Where the in-tree provider deletes the Node and the external one keeps it. `last_minor` is
    /// the last Kubernetes whose controller manager has the former.
    pub(super) fn in_tree_until(last_minor: u32, node: &Node) -> Self {
        if node.minor_version().is_some_and(|minor| minor <= last_minor) {
            Self::MayBeDeleted
        } else {
            Self::Kept
        }
    }
}

/// What becomes of the controller's search for this machine by a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Search {
    Finds,
    Fails,
    /// We do not know the name that it goes by.
    Unknown,
}

impl Search {
    /// By the name that the controller goes by, if we know it.
    pub fn by(known_name: Option<&str>, is_match: impl FnOnce(&str) -> bool) -> Self {
        known_name
            .map_or(Self::Unknown, |name| if is_match(name) { Self::Finds } else { Self::Fails })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    Listed,
    /// The controller must be told this first.
    OnlyIf(&'static str),
    /// It lists only these.
    Never(&'static str),
    /// Metadata does not show all that it lists.
    Unknown,
}

pub(super) const USUAL_CONTROLLER: Controller = Controller {
    schemes: &[],
    instance_in: |_| None,
    misspelt: |_| None,
    names_region: |_| false,
    id_is_machine_uuid: false,
    wrong_id: Gravity::Unsound,
    id_advice: None,
    id_for_outsiders: Some("'metal://{hostname}'"),
    finds: |_, server, name| Search::by(server.name.as_deref(), |its| its == name),
    could_find: |_| true,
    without_id: |_| Fate::Kept,
    spares: |_| false,
    needs_name_for: None,
    needs_name_for_disks: false,
    misfit: |_, _| None,
    caveat: |_, _, _| None,
    if_tainted: |_| None,
    lists: lists_metadata,
    misreads_pair: false,
    needs_node_ip: false,
    drops_ipv6: false,
};

/// For `lists`, where the controller lists the main interface's addresses and metadata does not
/// show them all.
pub(super) fn lists_default_route(server: &Server, interfaces: &Interfaces, ip: IpAddr) -> Listing {
    let is_listed = server.addresses.contains(&ip) || interfaces.default_route.contains(&ip);
    if is_listed { Listing::Listed } else { Listing::Unknown }
}

fn lists_metadata(server: &Server, _: &Interfaces, ip: IpAddr) -> Listing {
    if server.addresses.contains(&ip) { Listing::Listed } else { Listing::Unknown }
}

pub(super) fn lists_only_ipv4(server: &Server, interfaces: &Interfaces, ip: IpAddr) -> Listing {
    if ip.is_ipv6() {
        Listing::Never("IPv4 addresses")
    } else {
        lists_metadata(server, interfaces, ip)
    }
}

/// For a provider ID that is a prefix and a number.
pub fn number_after(prefix: &str, provider_id: &str) -> Option<String> {
    Some(provider_id.strip_prefix(prefix)?.parse::<u64>().ok()?.to_string())
}

/// For a provider ID that is a prefix and a UUID.
pub fn uuid_after(prefix: &str, provider_id: &str) -> Option<String> {
    provider_id.strip_prefix(prefix).filter(|uuid| is_uuid(uuid)).map(str::to_ascii_lowercase)
}
