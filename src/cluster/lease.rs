//! Watching the Lease of the Node that a copied disk has credentials for.

use super::{Access, connect::ApiClient};
use crate::{
    console,
    model::fact::{Fault, FaultKind},
    net::retry::HUNG,
};
use kube::core::{Request, params::GetParams};
use serde::Deserialize;
use std::time::{Duration, Instant};
use tokio::time::{sleep, timeout};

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
        let name = name.to_owned();
        self.run(async move |server| {
            let Some(first) = read(&server, &name).await? else { return Ok(Vec::new()) };
            let duration = first.lease_duration_seconds.unwrap_or(USUAL_DURATION);
            let length = Duration::from_secs(duration.into()) / 4 + MARGIN;
            console::say(format!(
                "waiting up to {} s to see whether another machine renews the Lease of {name}",
                length.as_secs()
            ));
            let end = Instant::now() + length;
            while Instant::now() < end {
                sleep(PAUSE).await;
                match read(&server, &name).await? {
                    Some(next) if next.renew_time == first.renew_time => {}
                    Some(next) => {
                        return Ok([first, next]
                            .map(|it| it.renew_time.unwrap_or_default())
                            .into());
                    }
                    None => return Ok(Vec::new()),
                }
            }
            Ok(vec![first.renew_time.unwrap_or_default()])
        })
    }
}

async fn read(server: &ApiClient, name: &str) -> Result<Option<Spec>, Fault> {
    let leases = Request::new("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases");
    let reply = timeout(READ_LIMIT, server.send(leases.get(name, &GetParams::default()))).await;
    let reply = reply.map_err(|_| FaultKind::Unanswered.at(&server.origin, HUNG))??;
    if reply.says_not_found() {
        return Ok(None);
    }
    Ok(Some(server.parse::<Lease>(&reply, "get leases")?.spec))
}
