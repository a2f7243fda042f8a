//! Watching the Node that a copied disk has credentials for.

use super::Access;
use crate::{
    console::{self, SILENT_WAIT},
    model::{
        fact::{Fact, Fault, FaultKind},
        node::Node,
        original::Original,
    },
};
use std::{
    thread,
    time::{Duration, Instant},
};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Reads until the answer is plain, or until the deadline: the network may be just coming up, and a
/// live kubelet renews its Lease every ten seconds. With `at_once`, it reads once.
pub fn watch(access: &Access, name: &str, at_once: bool) -> Result<Original, Fault> {
    let start = Instant::now();
    let mut seen = read(access, name);
    let mut pause = FIRST_PAUSE;
    let mut has_announced = false;
    while !at_once && is_open(&seen) && Instant::now() + pause * 2 < access.deadline {
        if start.elapsed() > SILENT_WAIT && !std::mem::replace(&mut has_announced, true) {
            console::say(format!(
                "waiting for the cluster to tell whether {name} is alive elsewhere"
            ));
        }
        thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
        seen = match (seen, read(access, name)) {
            (Ok(mut so_far), Ok(Original { node, renewals })) => {
                so_far.renewals.extend(renewals);
                so_far.renewals.dedup();
                Ok(Original { node, ..so_far })
            }
            (Ok(so_far), Err(_)) => Ok(so_far),
            (Err(_), newer) => newer,
        };
    }
    seen
}

fn is_open(seen: &Result<Original, Fault>) -> bool {
    match seen {
        Ok(original) => {
            original.node.as_ref().is_some_and(Node::is_reporting) && original.renewals.len() == 1
        }
        Err(fault) => fault.kind == FaultKind::Unanswered,
    }
}

/// A Lease that cannot be read only leaves the question to the Node.
fn read(access: &Access, name: &str) -> Result<Original, Fault> {
    match access.node(name) {
        Fact::Present { value, .. } => Ok(Original {
            node: Some(value),
            renewals: Vec::from_iter(access.last_renewal(name).unwrap_or_default()),
        }),
        Fact::Failed(fault) => Err(fault),
        Fact::Absent { .. } | Fact::Unasked => Ok(Original::default()),
    }
}
