//! The three requests that we make of the API server.

use super::{
    Access,
    connect::{Connection, cause_of, connect},
};
use crate::{
    console::{self, SILENT_WAIT},
    model::{
        fact::{Fact, Fault, FaultKind},
        node::{Node, Object, Patch, PatchTarget, Patched},
    },
    net::{
        http::segment,
        retry::{HUNG, root_cause},
    },
};
use http::{Method, Request, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use std::{sync::mpsc, thread, time::Instant};

const NODES: &str = "/api/v1/nodes";
const PAGE_SIZE: usize = 500;
const REPLY_LIMIT: usize = 256 << 20;
/// How often a listing may start again after the server has forgotten it.
const RESTART_LIMIT: usize = 3;

impl Access {
    /// Absent if the cluster has no such Node.
    pub fn node(&self, name: &str) -> Fact<Node> {
        let path = format!("{NODES}/{}", segment(name));
        let read = self.run(async move |server| {
            let reply = server.send(Method::GET, &path, None).await?;
            // Anything that is no API server says 404 too.
            if reply.status == StatusCode::NOT_FOUND && reply.says_not_found() {
                return Ok(Fact::absent(&server.origin));
            }
            let node = server.object(&reply, "get nodes")?.into_node().map_err(|cause| server.damaged(cause))?;
            Ok(Fact::present(&server.origin, node))
        });
        read.unwrap_or_else(Fact::Failed)
    }

    pub fn nodes(&self) -> Result<Vec<Node>, Fault> {
        self.run(async |server| {
            let (mut nodes, mut query, mut restarts, mut last_word) = (Vec::new(), String::new(), 0, Instant::now());
            loop {
                let reply = server.send(Method::GET, &format!("{NODES}?limit={PAGE_SIZE}{query}"), None).await?;
                if reply.status == StatusCode::GONE && restarts < RESTART_LIMIT {
                    console::say("the listing has expired, and starts again");
                    (nodes, query, restarts) = (Vec::new(), String::new(), restarts + 1);
                    continue;
                }
                let page = server.object(&reply, "list nodes")?;
                let next = page.next_page().map(|token| format!("&continue={}", segment(token).replace('+', "%2B")));
                nodes.extend(page.into_nodes().map_err(|cause| server.damaged(cause))?);
                let Some(next) = next else { return Ok(nodes) };
                query = next;
                if last_word.elapsed() > SILENT_WAIT {
                    console::say(format!("read {} Nodes so far", nodes.len()));
                    last_word = Instant::now();
                }
            }
        })
    }

    pub fn patch(&self, patch: &Patch) -> Result<Patched, Fault> {
        let (suffix, kind) = match patch.target {
            PatchTarget::Node => ("", "merge"),
            PatchTarget::StatusByOperations => ("/status", "json"),
        };
        let path = format!("{NODES}/{}{suffix}", segment(&patch.node));
        let body = (format!("application/{kind}-patch+json"), patch.body.to_string());
        self.run(async move |server| {
            let reply = server.send(Method::PATCH, &path, Some(body)).await?;
            match reply.status {
                StatusCode::CONFLICT | StatusCode::UNPROCESSABLE_ENTITY => Ok(Patched::Conflict),
                _ => server.object(&reply, &format!("patch nodes{suffix}")).map(|_| Patched::Done),
            }
        })
    }

    /// On a thread of its own, because kube runs a credential plugin with no time limit.
    fn run<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(Connection) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        let (access, (sender, receiver)) = (self.clone(), mpsc::channel());
        let failed = |error| FaultKind::Damaged.at("the network runtime", error);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
        let task = move || sender.send(runtime.block_on(async { work(connect(&access).await?).await }));
        thread::Builder::new().spawn(task).map_err(failed)?;
        let time_left = self.deadline.saturating_duration_since(Instant::now());
        receiver.recv_timeout(time_left).map_err(|_| FaultKind::Unanswered.at("the API server", HUNG))?
    }
}

struct Reply {
    status: StatusCode,
    body: Vec<u8>,
}

impl Reply {
    fn says_not_found(&self) -> bool {
        serde_json::from_slice::<serde_json::Value>(&self.body)
            .is_ok_and(|it| it["kind"] == "Status" || it["reason"] == "NotFound")
    }
}

impl Connection {
    /// `body` is a content type and the content.
    async fn send(&self, method: Method, path: &str, body: Option<(String, String)>) -> Result<Reply, Fault> {
        log::debug!("{method} {}{path}", self.origin);
        let mut request = Request::builder().method(method).uri(path).header(header::ACCEPT, "application/json");
        if let Some((kind, _)) = &body {
            request = request.header(header::CONTENT_TYPE, kind);
        }
        let content = body.map(|(_, content)| content.into_bytes()).unwrap_or_default();
        let request = request.body(content.into()).map_err(|error| self.damaged(error))?;
        let unanswered = |cause| FaultKind::Unanswered.at(&self.origin, cause);
        let response = self.client.send(request).await.map_err(|error| unanswered(cause_of(&error)))?;
        let status = response.status();
        log::debug!("{}{path}: HTTP {status}", self.origin);
        let body = Limited::new(response.into_body(), REPLY_LIMIT).collect().await;
        Ok(Reply { status, body: body.map_err(|error| unanswered(root_cause(&*error)))?.to_bytes().into() })
    }

    /// `permission` is the verb and the resource that the request needs.
    fn object(&self, reply: &Reply, permission: &str) -> Result<Object, Fault> {
        let refused =
            |cause: String| Err(FaultKind::Refused.at(&self.origin, format!("HTTP {}: {cause}", reply.status)));
        match reply.status {
            StatusCode::OK => serde_json::from_slice(&reply.body).map_err(|_| self.damaged("the reply holds no Nodes")),
            StatusCode::UNAUTHORIZED => refused("it does not accept these credentials".into()),
            StatusCode::FORBIDDEN => refused(format!("these credentials lack the permission to {permission}")),
            status => Err(FaultKind::Unanswered.at(&self.origin, format!("HTTP {status}"))),
        }
    }

    fn damaged(&self, cause: impl ToString) -> Fault {
        FaultKind::Damaged.at(&self.origin, cause)
    }
}
