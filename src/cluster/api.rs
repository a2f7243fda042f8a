//! The requests that we make of the API server.

use super::{
    Access,
    connect::{ApiClient, cause_of, connect},
    object::Object,
};
use crate::{
    console::{self, SILENT_WAIT},
    host::contain::contain,
    model::{
        fact::{Fact, Fault, FaultKind},
        name::NodeName,
        node::{Node, NodeList, Patch, PatchTarget, Patched},
    },
    net::retry::{HUNG, root_cause},
};
use http::{HeaderValue, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use kube::core::{
    Request,
    params::{self, GetParams, ListParams, PatchParams},
    request,
};
use serde::{Deserialize, de::DeserializeOwned};
use std::{
    collections::HashSet,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

const PAGE_SIZE: u32 = 500;
const NODE_LIMIT: usize = 200_000;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const REPLY_LIMIT: usize = 256 << 20;
/// How often a listing may start again after the server has forgotten it.
const RESTART_LIMIT: usize = 3;

type Built = Result<http::Request<Vec<u8>>, request::Error>;

fn nodes() -> Request {
    Request::new("/api/v1/nodes")
}

impl Access {
    /// Absent if the cluster has no such Node.
    pub fn node(&self, name: &str) -> Fact<Node> {
        let request = nodes().get(name, &GetParams::default());
        let read = self.run(async move |server| {
            let reply = server.send(request).await?;
            if reply.says_not_found() {
                return Ok(Fact::absent(&server.origin));
            }
            let node = server.parse::<Object>(&reply, "get nodes")?.into_node();
            Ok(Fact::present(
                &server.origin,
                node.ok_or_else(|| server.damaged("the reply is not a Node"))?,
            ))
        });
        read.unwrap_or_else(Fact::Failed)
    }

    pub fn nodes(&self) -> Result<NodeList, Fault> {
        self.run(async |server| {
            let mut list = NodeList::default();
            let mut parameters = ListParams::default().limit(PAGE_SIZE);
            let mut restarts = 0;
            let mut tokens = HashSet::new();
            let mut last_word = Instant::now();
            loop {
                let reply = server.send(nodes().list(&parameters)).await?;
                if reply.status == StatusCode::GONE && restarts < RESTART_LIMIT {
                    console::say("the listing has expired, and starts again");
                    list = NodeList::default();
                    parameters.continue_token = None;
                    tokens.clear();
                    restarts += 1;
                    continue;
                }
                let page: Object = server.parse(&reply, "list nodes")?;
                parameters.continue_token = page.next_page().map(String::from);
                if page.add_to(&mut list) > 0 {
                    return Err(server.damaged("the reply holds no Nodes"));
                }
                let Some(token) = &parameters.continue_token else { return Ok(list) };
                if !tokens.insert(token.clone()) {
                    return Err(server.damaged("it repeats a page of the list"));
                }
                if list.nodes.len() > NODE_LIMIT {
                    return Err(server
                        .damaged(format!("it lists more than the limit of {NODE_LIMIT} Nodes")));
                }
                if last_word.elapsed() > SILENT_WAIT {
                    console::say(format!("read {} Nodes so far", list.nodes.len()));
                    last_word = Instant::now();
                }
            }
        })
    }

    pub fn patch(&self, patch: &Patch) -> Result<Patched, Fault> {
        let Patch { node, target, body } = patch;
        let parameters = PatchParams {
            field_manager: Some(env!("CARGO_PKG_NAME").into()),
            ..PatchParams::default()
        };
        let (request, permission) = match target {
            PatchTarget::Node => {
                (nodes().patch(node, &parameters, &params::Patch::Merge(body)), "patch nodes")
            }
            PatchTarget::Status => {
                let patch = params::Patch::Strategic(body);
                (
                    nodes().patch_subresource("status", node, &parameters, &patch),
                    "patch nodes/status",
                )
            }
            PatchTarget::StatusByOperations => {
                // Kube's own type for a JSON patch needs another crate, and differs only in the
                // content type.
                let request = nodes().patch_subresource(
                    "status",
                    node,
                    &parameters,
                    &params::Patch::Merge(body),
                );
                (with_content_type(request, "application/json-patch+json"), "patch nodes/status")
            }
        };
        let has_tests = *target == PatchTarget::StatusByOperations;
        self.run(async move |server| {
            let reply = server.send(request).await?;
            match reply.status {
                StatusCode::CONFLICT => Ok(Patched::Conflict),
                StatusCode::UNPROCESSABLE_ENTITY if has_tests && reply.says_test_failed() => {
                    Ok(Patched::Conflict)
                }
                _ => server.parse::<Object>(&reply, permission).map(|_| Patched::Done),
            }
        })
    }

    /// On a thread of its own, because kube runs a credential plugin with no time limit. Kube also
    /// panics on some kubeconfigs and tokens.
    pub(super) fn run<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(ApiClient) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        let access = self.clone();
        let (sender, receiver) = mpsc::channel();
        let failed = |error| FaultKind::Damaged.at("the network runtime", error);
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
        let task = move || {
            let result =
                contain(|| Ok(runtime.block_on(async { work(connect(&access).await?).await })));
            let cause = "our client cannot use its server, or the token that it leads to";
            sender.send(
                result
                    .unwrap_or_else(|_| Err(FaultKind::Misconfigured.at("the kubeconfig", cause))),
            )
        };
        thread::Builder::new().spawn(task).map_err(failed)?;
        let time_left = self.deadline.saturating_duration_since(Instant::now());
        receiver
            .recv_timeout(time_left)
            .map_err(|_| FaultKind::Unanswered.at("the API server", HUNG))?
    }
}

fn with_content_type(request: Built, content_type: &'static str) -> Built {
    let mut request = request?;
    request.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    Ok(request)
}

pub(super) struct Reply {
    status: StatusCode,
    body: Vec<u8>,
}

impl Reply {
    /// Why the API server refuses a request.
    pub fn message(&self) -> Option<String> {
        let status: serde_json::Value = serde_json::from_slice(&self.body).ok()?;
        let is_reason = status["kind"] == "Status"
            && self.status.is_client_error()
            && self.status != StatusCode::UNAUTHORIZED;
        Some(status["message"].as_str().filter(|_| is_reason)?.chars().take(500).collect())
    }

    /// The Node authorizer says "node 'A' cannot read 'B'".
    fn names_other_node(&self) -> Option<NodeName> {
        self.message()?.split_once("' cannot read '")?.0.rsplit_once("node '")?.1.parse().ok()
    }

    /// A failed test of a JSON patch names no field, as a refusal by validation does.
    fn says_test_failed(&self) -> bool {
        self.message().is_none_or(|message| !message.contains("is invalid"))
    }

    /// Anything that is no API server says 404 too.
    pub fn says_not_found(&self) -> bool {
        #[derive(Deserialize)]
        struct Status {
            kind: Option<String>,
            reason: Option<String>,
        }
        let is_api_servers = |it: Status| {
            it.kind.as_deref() == Some("Status") || it.reason.as_deref() == Some("NotFound")
        };
        self.status == StatusCode::NOT_FOUND
            && serde_json::from_slice(&self.body).is_ok_and(is_api_servers)
    }
}

impl ApiClient {
    /// A busy server is asked again while there is time, and its last reply is the answer.
    pub(super) async fn send(&self, request: Built) -> Result<Reply, Fault> {
        let request = request.map_err(|error| self.damaged(error))?;
        let mut pause = FIRST_PAUSE;
        loop {
            let reply = self.send_once(request.clone()).await?;
            let is_busy = matches!(reply.status.as_u16(), 429 | 503 | 504);
            if !is_busy || Instant::now() + pause * 2 > self.deadline {
                return Ok(reply);
            }
            tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64())).await;
            pause = (pause * 2).min(SILENT_WAIT * 4);
        }
    }

    async fn send_once(&self, mut request: http::Request<Vec<u8>>) -> Result<Reply, Fault> {
        request.headers_mut().insert(header::ACCEPT, HeaderValue::from_static("application/json"));
        let line = format!("{} {}{}", request.method(), self.origin, request.uri());
        log::debug!("{line}");
        let unanswered = |cause| FaultKind::Unanswered.at(&self.origin, cause);
        let response = self
            .client
            .send(request.map(Into::into))
            .await
            .map_err(|error| unanswered(cause_of(&error)))?;
        let status = response.status();
        log::debug!("{line}: HTTP {status}");
        let body = Limited::new(response.into_body(), REPLY_LIMIT).collect().await;
        Ok(Reply {
            status,
            body: body.map_err(|error| unanswered(root_cause(&*error)))?.to_bytes().into(),
        })
    }

    /// `permission` is the verb and the resource that the request needs.
    pub(super) fn parse<T: DeserializeOwned>(
        &self,
        reply: &Reply,
        permission: &str,
    ) -> Result<T, Fault> {
        let failed = |kind: FaultKind, cause: &str| {
            Err(kind.at(&self.origin, format!("HTTP {}: {cause}", reply.status)))
        };
        match reply.status {
            status if status.is_success() => serde_json::from_slice(&reply.body)
                .map_err(|_| self.damaged("the reply holds no Nodes")),
            StatusCode::UNAUTHORIZED => {
                failed(FaultKind::Unauthorized, "it does not accept these credentials")
            }
            StatusCode::FORBIDDEN if let Some(name) = reply.names_other_node() => failed(
                FaultKind::OtherNode,
                &format!("these credentials belong to the node {name}"),
            ),
            StatusCode::FORBIDDEN => failed(
                FaultKind::Refused,
                &format!("these credentials lack the permission to {permission}"),
            ),
            StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY => failed(
                FaultKind::Refused,
                &reply.message().unwrap_or_else(|| "it gives no reason".into()),
            ),
            status => Err(FaultKind::Unanswered.at(&self.origin, format!("HTTP {status}"))),
        }
    }

    fn damaged(&self, cause: impl ToString) -> Fault {
        FaultKind::Damaged.at(&self.origin, cause)
    }
}
