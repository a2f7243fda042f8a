//! The terms in which a cloud describes its controller.

use super::lookup::Lookup;
use crate::model::{decision::Choice, finding::Problem, instance::Server, network::Interfaces, node::Node};
use std::net::IpAddr;

/// The rules of the cloud's controller.
pub struct Controller {
    /// What its provider IDs start with.
    pub scheme: &'static str,
    /// The instance that it reads from a provider ID, or `None` if it refuses that ID.
    pub instance_in: fn(&str) -> Option<String>,
    /// Whether most clusters here run without it, so that a provider ID is sent only on a sign that they do not.
    pub is_optional: bool,
    /// Whether it finds this server by that node name alone.
    pub finds: fn(&Lookup, &Server, &str) -> Search,
    /// Whether it could find any server by that name.
    pub could_find: fn(&str) -> bool,
    /// Whether it deletes a Node that is not Ready, has no provider ID, and that it cannot find by name.
    pub deletes_unknown: bool,
    /// Whether it leaves this Node alone, because the Node has no machine of this cloud.
    pub spares: fn(&Node) -> bool,
    /// A value of `--provider-id` for a machine of the cluster that is not on this cloud, as typed in a shell.
    pub id_for_outsiders: &'static str,
    /// What goes by the node's name even when there is a provider ID.
    pub needs_name_for: Option<&'static str>,
    /// What is wrong with this name beside this provider ID.
    pub misfit: fn(&str, &str) -> Option<Problem>,
    /// Whether it gives a Node this address. It leaves a Node tainted whose node IP it does not list.
    pub lists: fn(&Server, &Interfaces, IpAddr) -> Listing,
    /// What it must be told before it accepts this choice.
    pub caveat: fn(&Server, &Choice) -> Option<Problem>,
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
        known_name.map_or(Self::Unknown, |name| if is_match(name) { Self::Finds } else { Self::Fails })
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
    scheme: "",
    instance_in: |_| None,
    is_optional: false,
    finds: |_, server, name| Search::by(server.name.as_deref(), |its| its == name),
    could_find: |_| true,
    deletes_unknown: false,
    spares: |_| false,
    id_for_outsiders: "'metal://{hostname}'",
    needs_name_for: None,
    misfit: |_, _| None,
    lists: |server, _, ip| if server.addresses.contains(&ip) { Listing::Listed } else { Listing::Unknown },
    caveat: |_, _| None,
};
