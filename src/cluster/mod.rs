//! The cluster's Nodes, from its API server or from a file. Kubelet's start uses this only on
//! another machine.

pub mod access;
#[cfg(feature = "cluster")]
mod client;
pub mod file;
mod lease;
mod nodes;
mod object;
mod pods;
pub mod target;

#[cfg(not(feature = "cluster"))]
mod client {
    use super::target::{Reply, Request, Target};
    use crate::model::{Fault, FaultKind};
    use std::time::Instant;

    #[derive(Default)]
    pub struct Client {}

    impl Client {
        pub fn send(&self, _: &Target, _: &Request, _: Instant) -> Result<Reply, Fault> {
            let cause = "this binary was built without the cluster feature";
            Err(FaultKind::Misconfigured.at("the API server", cause))
        }
    }
}
