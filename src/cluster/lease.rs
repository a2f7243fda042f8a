//! Watching the Lease of the Node that a copied disk has credentials for.

use super::access::Access;
use crate::{console, model::fact::Fault, net::http::segment};
use serde::Deserialize;
use std::time::{Duration, Instant};

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";
/// A control plane may be waiting for this very start, so silence must not cost much.
const READ_LIMIT: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(250);
/// Kubelet renews its Lease four times in its duration. This allows for a slow renewal.
const MARGIN: Duration = Duration::from_secs(5);
const USUAL_DURATION: u32 = 40;

#[derive(Deserialize)]
struct Lease {
    spec: Spec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    renew_time: Option<String>,
    lease_duration_seconds: Option<u32>,
}

impl Access {
    /// The `renewTime`s that it has had: none if it is gone, one if it is still, and two as soon as
    /// it is renewed. A node may only get its Lease, so this polls.
    pub fn watch_lease(&self, name: &str) -> Result<Vec<String>, Fault> {
        let Some(first) = self.lease(name)? else { return Ok(Vec::new()) };
        let duration = first.lease_duration_seconds.unwrap_or(USUAL_DURATION);
        let length = Duration::from_secs(duration.into()) / 4 + MARGIN;
        console::say(format!(
            "waiting up to {} s to see whether another machine renews the Lease of {name}",
            length.as_secs()
        ));
        let end = Instant::now() + length;
        let mut renewals = vec![first.renew_time.unwrap_or_default()];
        while renewals.len() == 1 && Instant::now() < end {
            std::thread::sleep(PAUSE);
            let Some(next) = self.lease(name)? else { return Ok(Vec::new()) };
            renewals.push(next.renew_time.unwrap_or_default());
            renewals.dedup();
        }
        Ok(renewals)
    }

    fn lease(&self, name: &str) -> Result<Option<Spec>, Fault> {
        let path = format!("{LEASES}/{}", segment(name));
        let reply = self.until(self.deadline.min(Instant::now() + READ_LIMIT)).get(path)?;
        Ok(reply.found::<Lease>("get leases")?.map(|lease| lease.spec))
    }
}
