//! A fake of the instance metadata service and the EC2 API.

use super::http::{Reply, Request, Server};
use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

pub const ID: &str = "i-0123456789abcdef0";
pub const PDN: &str = "ip-10-0-0-5.us-west-2.compute.internal";
pub const PROVIDER_ID: &str = "aws:///us-west-2a/i-0123456789abcdef0";
/// Part of the token, the role's keys and every error page, so a test can look for it in any
/// output.
pub const SECRET: &str = "secret";
/// What a fault names to hit DescribeInstances.
pub const API: &str = "DescribeInstances";

pub struct Aws {
    pub imds: Server,
    pub api: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// By path under `meta-data`.
    pub metadata: BTreeMap<String, String>,
    pub private_dns: String,
    pub tags: Vec<(&'static str, &'static str)>,
    pub v1_only: bool,
    pub token: u32,
    pub latency: Duration,
    /// The end of a path, a reply, and how many more times to give it.
    faults: Vec<(String, Reply, usize)>,
}

impl Aws {
    /// An instance in a default VPC, with a role.
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State { private_dns: PDN.into(), ..State::default() }));
        let aws = Self {
            imds: Server::start(handler(&state, State::imds)),
            api: Server::start(handler(&state, State::api)),
            state,
        };
        for (path, value) in [
            ("instance-id", ID),
            ("local-hostname", PDN),
            ("local-ipv4", "10.0.0.5"),
            ("placement/region", "us-west-2"),
            ("placement/availability-zone", "us-west-2a"),
            ("iam/security-credentials/", "node"),
            (
                "iam/security-credentials/node",
                r#"{"AccessKeyId":"ASIAROLE","SecretAccessKey":"secret-key","Token":"secret-session"}"#,
            ),
        ] {
            aws.set(path, value);
        }
        aws
    }

    /// The same metadata at another address.
    pub fn imds_on(&self, ip: std::net::IpAddr) -> std::io::Result<Server> {
        Server::start_on(ip, handler(&self.state, State::imds))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn set(&self, path: &str, value: &str) {
        self.state().metadata.insert(path.into(), value.into());
    }

    pub fn unset(&self, path: &str) {
        self.state().metadata.remove(path);
    }

    pub fn fail(&self, path_end: &str, reply: Reply, times: usize) {
        self.state().faults.push((path_end.into(), reply, times));
    }

    pub fn heal(&self) {
        self.state().faults.clear();
    }

    /// Whether every fault has been given out.
    pub fn faults_are_spent(&self) -> bool {
        self.state().faults.iter().all(|(.., times)| *times == 0)
    }

    pub fn request_count(&self) -> usize {
        self.imds.requests().len() + self.api.requests().len()
    }
}

fn handler(
    state: &Arc<Mutex<State>>,
    answer: fn(&State, &Request) -> Reply,
) -> impl Fn(&Request) -> Reply + use<> {
    let state = state.clone();
    move |request| {
        let latency = state.lock().unwrap().latency;
        std::thread::sleep(latency);
        let mut state = state.lock().unwrap();
        let target = if request.body.contains(API) { API } else { &request.path };
        match state
            .faults
            .iter_mut()
            .find(|(end, _, times)| *times > 0 && target.ends_with(end.as_str()))
        {
            Some((_, reply, times)) => {
                *times -= 1;
                reply.clone()
            }
            None => answer(&state, request),
        }
    }
}

impl State {
    pub fn imds(&self, request: &Request) -> Reply {
        let token = format!("secret-token-{}==", self.token);
        if request.method == "PUT" {
            return match request.headers.contains_key("x-aws-ec2-metadata-token-ttl-seconds") {
                _ if self.v1_only || request.path != "/latest/api/token" => Reply::page(404),
                true => Reply::ok(token),
                false => Reply::page(400),
            };
        }
        if !self.v1_only && request.headers.get("x-aws-ec2-metadata-token") != Some(&token) {
            return Reply::page(401);
        }
        let value = request
            .path
            .strip_prefix("/latest/meta-data/")
            .and_then(|path| self.metadata.get(path));
        value.map_or(Reply::page(404), Reply::ok)
    }

    fn api(&self, request: &Request) -> Reply {
        let id = &self.metadata["instance-id"];
        if !request.headers.get("authorization").is_some_and(|it| it.contains("/ec2/aws4_request"))
        {
            api_error(401, "AuthFailure")
        } else if !request.body.contains(&format!("InstanceId.1={id}")) {
            api_error(400, "InvalidInstanceID.NotFound")
        } else {
            description(id, &self.private_dns, &self.tags)
        }
    }
}

pub fn description(id: &str, private_dns: &str, tags: &[(&str, &str)]) -> Reply {
    let tags: String = tags
        .iter()
        .map(|(key, value)| format!("<item><key>{key}</key><value>{value}</value></item>"))
        .collect();
    Reply::ok(format!(
        "<DescribeInstancesResponse><reservationSet><item><instancesSet><item><instanceId>{id}</instanceId>\
         <privateDnsName>{private_dns}</privateDnsName><tagSet>{tags}</tagSet></item></instancesSet></item>\
         </reservationSet></DescribeInstancesResponse>"
    ))
}

pub fn api_error(status: u16, code: &str) -> Reply {
    let error = format!("<Code>{code}</Code><Message>secret-context</Message>");
    Reply::Text(status, format!("<Response><Errors><Error>{error}</Error></Errors></Response>"))
}
