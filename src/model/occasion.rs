//! All that the choice is told of the command that asks for it.

use super::finding::Problem;

#[derive(Clone, Copy)]
pub struct Occasion {
    /// Kubelet is stopped, and starts with this choice.
    pub is_start: bool,
    /// The rules after the winning one are heard too.
    pub compares: bool,
    /// It may come every minute on every node, so a comparison is not worth a rate-limited call.
    pub spares_api: bool,
    /// If the Node has been read, its own spelling of the provider ID is taken over.
    pub adopts_node: bool,
    /// Whether the choice goes on past this problem, on a node that has or has not registered.
    pub tolerates: fn(&Problem, bool) -> bool,
}
