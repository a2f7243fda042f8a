//! Watching the Lease of the Node that a copied disk has credentials for.

use super::access::Access;
use crate::{console, document::text, model::Fault, net::http::segment};
use serde_json::Value;
use std::time::{Duration, Instant};

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
/// A control plane may be waiting for this very start, so silence must not cost much.
const READ_LIMIT: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(250);
/// Kubelet renews its Lease four times in its duration. This allows for a slow renewal.
const MARGIN: Duration = Duration::from_secs(5);
const USUAL_DURATION: u64 = 40;

impl Access {
    /// The `renewTime`s that it has had: none if it is gone, one if it is still, and two as soon as
    /// it is renewed. A node may only get its Lease, so this polls.
    pub fn watch_lease(&self, name: &str) -> Result<Vec<String>, Fault> {
        let Some(first) = self.lease(name)? else { return Ok(Vec::new()) };
        let duration = first["spec"]["leaseDurationSeconds"].as_u64().unwrap_or(USUAL_DURATION);
        let length = Duration::from_secs(duration.min(3600)) / 4 + MARGIN;
        console::say(format!(
            "waiting up to {} s to see whether another machine renews the Lease of {name}",
            length.as_secs()
        ));
        let renewal = |lease: &Value| text(&lease["spec"]["renewTime"]).unwrap_or_default();
        let end = Instant::now() + length;
        let mut renewals = vec![renewal(&first)];
        while renewals.len() == 1 && Instant::now() < end {
            std::thread::sleep(PAUSE);
            let Some(next) = self.lease(name)? else { return Ok(Vec::new()) };
            renewals.push(renewal(&next));
            renewals.dedup();
        }
        Ok(renewals)
    }

    fn lease(&self, name: &str) -> Result<Option<Value>, Fault> {
        let path = format!("{LEASES}/{}", segment(name));
        let reply = self.until(self.deadline.min(Instant::now() + READ_LIMIT)).get(path)?;
        match reply.found::<Value>("get leases")? {
            Some(other) if !other["spec"].is_object() => {
                Err(reply.damaged("the reply is not a Lease"))
            }
            lease => Ok(lease),
        }
    }
}
