//! What a cloud asks with. All of its requests go out together, but only those that the decision
//! needs are retried and waited for.

use crate::{
    host::machine,
    model::{CloudId, CloudOptions, Detail, Fact, Fault, FaultKind, Instance, Server, is_uuid},
    net::{
        dns::Dns,
        http::Location,
        metadata::{Protocol, Service},
        retry::AttemptError,
    },
    root::Root,
};
use serde::Serialize;
use std::{
    cell::{OnceCell, RefCell},
    collections::BTreeMap,
    time::{Duration, Instant},
};
use tokio::sync::watch;

/// How long a detail that nothing needs yet may come after the last needed one. A dry run shows
/// every detail.
const GRACE: Duration = Duration::from_millis(100);
const DRY_RUN_GRACE: Duration = Duration::from_millis(400);

/// One question to one cloud.
pub struct Asking<'a> {
    pub cloud: &'static str,
    pub protocol: &'static Protocol,
    pub root: &'a Root,
    pub options: &'a CloudOptions,
    pub deadline: Instant,
    /// A dry run has a short deadline, so it shortens its waits in order to reach the same answer
    /// as a real run.
    pub dry_run: bool,
    pub wants: &'a [Detail],
    /// It outlasts the question, with its connections and its token.
    pub service: &'a OnceCell<Service>,
}

impl<'a> Asking<'a> {
    pub fn dns(&self) -> Dns {
        Dns::new(self.root, self.options.dns_server)
    }

    /// The cloud's metadata service, at `--metadata-endpoint` or its well-known addresses.
    pub fn metadata(&'a self) -> Metadata<'a> {
        self.metadata_at(Location::WellKnown(self.protocol.addresses))
    }

    pub fn metadata_at(&'a self, otherwise: Location) -> Metadata<'a> {
        let location = self.options.metadata_endpoint.clone().map_or(otherwise, Location::Given);
        let service =
            self.service.get_or_init(|| Service::new(self.protocol, location, self.dns()));
        Metadata { asking: self, service, gaps: RefCell::default(), awaited: watch::Sender::new(0) }
    }

    /// The server as far as the firmware's UUID tells it, where that UUID is the instance's ID. The
    /// provider ID is this prefix and the UUID.
    pub fn server_in_firmware(&self, prefix: Option<&str>) -> Result<Server, Fault> {
        let uuid = machine::uuid(self.root);
        if let Some(fault) = uuid.fault() {
            return Err(fault.clone());
        }
        let id = uuid.value().filter(|uuid| is_uuid(uuid));
        let provider_id = prefix.zip(id).map(|(prefix, id)| format!("{prefix}{id}"));
        Ok(Server { id: id.cloned().unwrap_or_default(), provider_id, ..Server::default() })
    }

    pub fn answer(&self, origin: impl ToString, answer: &impl Serialize) -> Fact<Instance> {
        Fact::present(origin, Instance::new(CloudId(self.cloud.into()), answer))
    }
}

pub struct Metadata<'a> {
    asking: &'a Asking<'a>,
    pub service: &'a Service,
    gaps: RefCell<BTreeMap<Detail, Fault>>,
    /// How many needed requests are still out.
    awaited: watch::Sender<usize>,
}

impl Metadata<'_> {
    /// Gets the session token, where the cloud has one.
    pub async fn open(&self) -> Result<(), Fault> {
        self.service.open(self.asking.deadline).await
    }

    /// A path without which there is no answer. `check` gets `None` for a 404, and its error means
    /// another try. In a `try_join!`, list this before any `detail`.
    pub async fn required<T>(
        &self,
        path: &str,
        check: impl Fn(Option<String>) -> Result<T, AttemptError>,
    ) -> Result<T, Fault> {
        self.awaited.send_modify(|count| *count += 1);
        let result = self.service.get(path, self.asking.deadline, check).await;
        self.awaited.send_modify(|count| *count -= 1);
        result
    }

    /// A path that only these details depend on. If it fails, the error is kept with the details,
    /// and is ignored unless the decision needs one of them.
    pub async fn detail<T: Default>(
        &self,
        details: &[Detail],
        path: &str,
        check: impl Fn(Option<String>) -> Result<T, AttemptError>,
    ) -> Result<T, Fault> {
        let is_wanted = details.iter().any(|detail| self.asking.wants.contains(detail));
        let result = if is_wanted {
            self.required(path, check).await
        } else {
            self.try_once(path, check).await
        };
        Ok(result.unwrap_or_else(|fault| {
            self.gaps.borrow_mut().extend(details.iter().map(|detail| (*detail, fault.clone())));
            T::default()
        }))
    }

    /// For a detail that a document has, except just after launch. If it is absent, we ask again
    /// only once the decision needs it.
    pub fn expect(&self, detail: Detail, is_there: bool, what: &str) -> Result<(), AttemptError> {
        let cause = format!("the reply has no {what} yet");
        if is_there {
            self.gaps.borrow_mut().remove(&detail);
        } else if self.asking.wants.contains(&detail) {
            return Err(AttemptError::Retryable(cause));
        } else {
            self.gaps
                .borrow_mut()
                .insert(detail, FaultKind::NotRecorded.at(self.service.origin(), cause));
        }
        Ok(())
    }

    pub fn answer(&self, answer: &impl Serialize) -> Result<Fact<Instance>, Fault> {
        let mut instance = Instance::new(CloudId(self.asking.cloud.into()), answer);
        instance.gaps = self.gaps.take();
        Ok(Fact::present(self.service.origin(), instance))
    }

    async fn try_once<T>(
        &self,
        path: &str,
        check: impl Fn(Option<String>) -> Result<T, AttemptError>,
    ) -> Result<T, Fault> {
        let cut_off = async {
            let _ = self.awaited.subscribe().wait_for(|count| *count == 0).await;
            tokio::time::sleep(if self.asking.dry_run { DRY_RUN_GRACE } else { GRACE }).await;
        };
        let result = tokio::select! {
            biased;
            reply = self.service.get_once(path) => reply.and_then(check),
            () = cut_off => Err(AttemptError::Retryable("it is late".into())),
        };
        let fault = |error: AttemptError| {
            FaultKind::NotRecorded.at(format!("{}/{path}", self.service.origin()), error.cause())
        };
        result.map_err(fault).inspect_err(|fault| log::debug!("{fault}; going on without it"))
    }
}
