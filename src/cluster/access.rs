//! Requests to the API server under one deadline, and what its refusals mean.

use super::{
    client::Client,
    target::{Reply, Request, Target},
};
use crate::{
    model::{Fault, FaultKind, NodeName},
    net::backoff::Backoff,
};
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::{rc::Rc, time::Instant};

/// Its copies share one connection.
#[derive(Clone)]
pub struct Access {
    pub target: Target,
    pub deadline: Instant,
    client: Rc<Client>,
}

impl Access {
    pub fn new(target: Target, deadline: Instant) -> Self {
        Self { target, deadline, client: Rc::default() }
    }

    pub fn until(&self, deadline: Instant) -> Self {
        Self { deadline, ..self.clone() }
    }

    pub(super) fn get(&self, path: String) -> Result<Reply, Fault> {
        self.send(Request { method: Method::GET, path, content_type: JSON, body: String::new() })
    }

    /// A busy server is asked again while there is time, and its last reply is the answer.
    pub(super) fn send(&self, request: Request) -> Result<Reply, Fault> {
        let mut backoff = Backoff::between([50, 4000]);
        loop {
            let reply = self.client.send(&self.target, &request, self.deadline)?;
            let (is_busy, pause) =
                (matches!(reply.status.as_u16(), 429 | 503 | 504), backoff.pause());
            if !is_busy || Instant::now() + pause * 2 > self.deadline {
                return Ok(reply);
            }
            std::thread::sleep(pause);
        }
    }
}

pub(super) const JSON: &str = "application/json";

impl Reply {
    /// The body of a refusal, which is a `Status` if an API server has sent it.
    fn refusal(&self) -> Value {
        let body = self.status.is_client_error().then(|| serde_json::from_slice(&self.body).ok());
        body.flatten().unwrap_or_default()
    }

    /// Why the API server refuses a request.
    pub(super) fn message(&self) -> Option<String> {
        let status = self.refusal();
        let is_reason = status["kind"] == "Status" && self.status != StatusCode::UNAUTHORIZED;
        Some(status["message"].as_str().filter(|_| is_reason)?.chars().take(500).collect())
    }

    /// The Node authorizer says "node 'A' cannot read 'B'".
    fn names_other_node(&self) -> Option<NodeName> {
        self.message()?.split_once("' cannot read '")?.0.rsplit_once("node '")?.1.parse().ok()
    }

    /// `None` if there is no such object. Anything that is no API server says 404 too.
    pub(super) fn found<T: DeserializeOwned>(&self, permission: &str) -> Result<Option<T>, Fault> {
        let status = self.refusal();
        match self.status {
            StatusCode::NOT_FOUND
                if status["kind"] == "Status" || status["reason"] == "NotFound" =>
            {
                Ok(None)
            }
            _ => self.parse(permission).map(Some),
        }
    }

    /// `permission` is the verb and the resource that the request needs.
    pub(super) fn parse<T: DeserializeOwned>(&self, permission: &str) -> Result<T, Fault> {
        let (kind, cause) = match self.status {
            status if status.is_success() => {
                return serde_json::from_slice(&self.body)
                    .map_err(|_| self.damaged("the reply holds no Nodes"));
            }
            StatusCode::UNAUTHORIZED => {
                (FaultKind::Unauthorized, "it does not accept these credentials".into())
            }
            StatusCode::FORBIDDEN => match self.names_other_node() {
                Some(name) => {
                    (FaultKind::OtherNode, format!("these credentials belong to the node {name}"))
                }
                None => (
                    FaultKind::Refused,
                    format!("these credentials lack the permission to {permission}"),
                ),
            },
            StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY => {
                (FaultKind::Refused, self.message().unwrap_or("it gives no reason".into()))
            }
            status => return Err(FaultKind::Unanswered.at(&self.origin, format!("HTTP {status}"))),
        };
        Err(kind.at(&self.origin, format!("HTTP {}: {cause}", self.status)))
    }

    pub(super) fn damaged(&self, cause: impl ToString) -> Fault {
        FaultKind::Damaged.at(&self.origin, cause)
    }
}
