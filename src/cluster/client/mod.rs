//! The connection to the API server: the only code that uses kube.

mod connect;
mod kubeconfig;
mod plugin;
mod proxy;

use super::target::{Reply, Request, Target};
use crate::{
    host::contain::contain,
    model::{Fault, FaultKind},
    net::retry::{HUNG, root_cause},
};
use connect::{Connection, cause_of};
use http::{
    StatusCode,
    header::{ACCEPT, CONTENT_TYPE},
};
use http_body_util::{BodyExt, Limited};
use std::{
    cell::{OnceCell, RefCell},
    io,
    time::Instant,
};
use tokio::{
    runtime::{Builder, Runtime},
    time::timeout_at,
};

const REPLY_LIMIT: usize = 256 << 20;

/// It connects at its first request.
#[derive(Default)]
pub struct Client {
    connection: RefCell<Option<Connection>>,
    runtime: OnceCell<io::Result<Runtime>>,
}

impl Client {
    pub fn send(
        &self,
        target: &Target,
        request: &Request,
        deadline: Instant,
    ) -> Result<Reply, Fault> {
        let runtime =
            self.runtime.get_or_init(|| Builder::new_current_thread().enable_all().build());
        let runtime = runtime
            .as_ref()
            .map_err(|error| FaultKind::Damaged.at("the network runtime", error))?;
        let work =
            async { timeout_at(deadline.into(), self.exchange(target, request, deadline)).await };
        // Kube panics on some kubeconfigs and tokens.
        let cause = "our client cannot use its server, or the token that it leads to";
        contain(|| Ok(runtime.block_on(work)))
            .map_err(|_| FaultKind::Misconfigured.at("the kubeconfig", cause))?
            .map_err(|_| FaultKind::Unanswered.at("the API server", HUNG))?
    }

    /// A connection that has failed is not kept, so the next one has a new address and token.
    async fn exchange(
        &self,
        target: &Target,
        request: &Request,
        deadline: Instant,
    ) -> Result<Reply, Fault> {
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => connect::connect(target, deadline).await?,
        };
        let origin = connection.origin.clone();
        let unanswered = |cause| FaultKind::Unanswered.at(&origin, cause);
        let built = http::Request::builder()
            .method(&request.method)
            .uri(&request.path)
            .header(ACCEPT, "application/json")
            .header(CONTENT_TYPE, request.content_type)
            .body(request.body.clone().into_bytes().into())
            .map_err(|error| FaultKind::Damaged.at(&origin, error))?;
        let line = format!("{} {origin}{}", request.method, request.path);
        log::debug!("{line}");
        let response =
            connection.client.send(built).await.map_err(|error| unanswered(cause_of(&error)))?;
        let status = response.status();
        log::debug!("{line}: HTTP {status}");
        let body = Limited::new(response.into_body(), REPLY_LIMIT).collect().await;
        let body = body.map_err(|error| unanswered(root_cause(&*error)))?.to_bytes().into();
        self.connection.replace((status != StatusCode::UNAUTHORIZED).then_some(connection));
        Ok(Reply { origin, status, body })
    }
}
