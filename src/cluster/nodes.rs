//! Reading and patching Nodes.

use super::{
    access::Access,
    object::Object,
    target::{Reply, Request},
};
use crate::{
    console,
    console::SILENT_WAIT,
    model::{Fact, Fault, Node, NodeList, Patch, PatchTarget, Patched},
    net::http::segment,
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, StatusCode};
use std::{collections::HashSet, time::Instant};

const PAGE_SIZE: u32 = 500;
const NODE_LIMIT: usize = 200_000;
/// How often a listing may start again after the server has forgotten it.
const RESTART_LIMIT: usize = 3;

impl Access {
    /// Absent if the cluster has no such Node.
    pub fn node(&self, name: &str) -> Fact<Node> {
        let read = |reply: Reply| {
            let as_node =
                |it: Object| it.into_node().ok_or_else(|| reply.damaged("the reply is not a Node"));
            Fact::new(
                &reply.origin,
                reply.found("get nodes").and_then(|it| it.map(as_node).transpose()),
            )
        };
        self.get(format!("/api/v1/nodes/{}", segment(name))).map_or_else(Fact::Failed, read)
    }

    pub fn nodes(&self) -> Result<NodeList, Fault> {
        let mut list = NodeList::default();
        let mut next = String::new();
        let mut restarts = 0;
        let mut tokens = HashSet::new();
        let mut last_word = Instant::now();
        loop {
            let reply = self.get(format!("/api/v1/nodes?limit={PAGE_SIZE}{next}"))?;
            if reply.status == StatusCode::GONE && restarts < RESTART_LIMIT {
                console::say("the listing has expired, and starts again");
                (list, next, tokens) = Default::default();
                restarts += 1;
                continue;
            }
            let page: Object = reply.parse("list nodes")?;
            let token =
                page.next_page().map(|it| utf8_percent_encode(it, NON_ALPHANUMERIC).to_string());
            if page.add_to(&mut list) > 0 {
                return Err(reply.damaged("the reply holds no Nodes"));
            }
            let Some(token) = token else { return Ok(list) };
            next = format!("&continue={token}");
            if !tokens.insert(token) {
                return Err(reply.damaged("it repeats a page of the list"));
            }
            if list.nodes.len() > NODE_LIMIT {
                return Err(
                    reply.damaged(format!("it lists more than the limit of {NODE_LIMIT} Nodes"))
                );
            }
            if last_word.elapsed() > SILENT_WAIT {
                console::say(format!("read {} Nodes so far", list.nodes.len()));
                last_word = Instant::now();
            }
        }
    }

    pub fn patch(&self, Patch { node, target, body }: &Patch) -> Result<Patched, Fault> {
        let (part, content_type) = match target {
            PatchTarget::Node => ("", "application/merge-patch+json"),
            PatchTarget::Status => ("/status", "application/strategic-merge-patch+json"),
            PatchTarget::StatusByOperations => ("/status", "application/json-patch+json"),
        };
        let path = format!("/api/v1/nodes/{}{part}?fieldManager=kube-nodename", segment(node));
        let reply = self.send(Request {
            method: Method::PATCH,
            path,
            content_type,
            body: body.to_string(),
        })?;
        // A failed test of a JSON patch names no field, as a refusal by validation does.
        let has_failed_test = *target == PatchTarget::StatusByOperations
            && reply.message().is_none_or(|message| !message.contains("is invalid"));
        match reply.status {
            StatusCode::CONFLICT => Ok(Patched::Conflict),
            StatusCode::UNPROCESSABLE_ENTITY if has_failed_test => Ok(Patched::Conflict),
            _ => reply.parse::<Object>(&format!("patch nodes{part}")).map(|_| Patched::Done),
        }
    }
}
