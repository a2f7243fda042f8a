//! A fake of any cloud, from its file in `tests/fixtures/clouds/`. The end-to-end suite serves the
//! same files.

use super::{
    http::{Reply, Request, Server},
    machine::{EXTRA_ARGS, Machine},
};
use serde::Deserialize;
use serde_json::Value;
use std::{
    collections::BTreeMap,
    fs,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/clouds");
const TOKEN: &str = "secret-token";

#[derive(Clone, Deserialize)]
pub struct Fixture {
    /// As `--cloud` spells it.
    pub cloud: String,
    pub dmi: BTreeMap<String, String>,
    /// A GET without these is refused.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    pub token: Option<Token>,
    /// The replies, as text or JSON. A path with a query beats the same path without.
    pub paths: BTreeMap<String, Value>,
    /// The paths that the name, the provider ID and the IPv4 address can do without.
    #[serde(default)]
    pub unneeded: Vec<String>,
    pub expected: Expected,
    pub grammar: Grammar,
    /// The replacements that make this file another instance's.
    clone: BTreeMap<String, String>,
}

/// How the controller reads provider IDs.
#[derive(Clone, Deserialize)]
pub struct Grammar {
    /// Other spellings of the expected one.
    pub same: Vec<String>,
    pub refused: Vec<String>,
}

#[derive(Clone, Deserialize)]
pub struct Token {
    pub path: String,
    pub lifetime: String,
    pub header: String,
}

#[derive(Clone, Deserialize)]
pub struct Expected {
    pub id: String,
    pub name: String,
    /// What the Node has in the end.
    pub provider_id: String,
    /// Whether we send none, and leave it to the controller.
    #[serde(default)]
    pub id_is_the_controllers: bool,
    /// The default route has 10.0.2.15, so the other address must have come from metadata.
    pub ip: String,
}

impl Expected {
    pub fn flags(&self) -> String {
        let id = if self.id_is_the_controllers {
            String::new()
        } else {
            format!(" --provider-id={}", self.provider_id)
        };
        format!("--hostname-override={}{id} --node-ip={}", self.name, self.ip)
    }
}

/// The name of every fixture.
pub fn all() -> Vec<String> {
    let files = fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap().path());
    let mut names: Vec<_> =
        files.map(|path| path.file_stem().unwrap().display().to_string()).collect();
    names.sort();
    names
}

pub struct State {
    pub fixture: Fixture,
    pub latency: Duration,
    /// A path, a reply, and how many more times to give it.
    pub fault: Option<(String, Reply, usize)>,
}

pub struct Cloud {
    pub server: Server,
    text: String,
    state: Arc<Mutex<State>>,
}

impl Cloud {
    /// The fake, and a new machine on it whose kubelet expects an external controller.
    pub fn start(name: &str) -> (Self, Machine) {
        let text = fs::read_to_string(format!("{FOLDER}/{name}.json")).unwrap();
        let fixture = serde_json::from_str(&text).unwrap();
        let state = Arc::new(Mutex::new(State { fixture, latency: Duration::ZERO, fault: None }));
        let shared = state.clone();
        let server = Server::start(move |request| {
            let latency = shared.lock().unwrap().latency;
            std::thread::sleep(latency);
            shared.lock().unwrap().answer(request)
        });
        let (cloud, mut machine) = (Self { server, text, state }, Machine::new("os-hostname"));
        machine.env.insert("KUBE_NODENAME_METADATA_ENDPOINT", cloud.server.url());
        machine.set_addresses(&["10.0.2.15", "192.0.2.10"]);
        machine.write(EXTRA_ARGS, "KUBELET_EXTRA_ARGS=--cloud-provider=external\n");
        cloud.write_dmi(&machine);
        (cloud, machine)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn expected(&self) -> Expected {
        self.state().fixture.expected.clone()
    }

    /// Replaces text in the fixture.
    pub fn edit(&self, old: &str, new: &str) {
        assert!(self.text.contains(old), "{old}");
        self.state().fixture = serde_json::from_str(&self.text.replace(old, new)).unwrap();
    }

    /// Moves the machine's disk to another instance.
    pub fn clone_onto_other_instance(&self, machine: &Machine) {
        let changes = self.state().fixture.clone.clone();
        let change = |text: &str| {
            changes.iter().fold(text.to_owned(), |text, (old, new)| text.replace(old, new))
        };
        self.state().fixture = serde_json::from_str(&change(&self.text)).unwrap();
        machine.set_hostname(&change("os-hostname"));
        self.write_dmi(machine);
    }

    fn write_dmi(&self, machine: &Machine) {
        for (field, value) in &self.state().fixture.dmi {
            machine.write(&format!("sys/class/dmi/id/{field}"), format!("{value}\n"));
        }
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> Reply {
        if let Some((_, reply, times @ 1..)) =
            self.fault.as_mut().filter(|(path, ..)| *path == request.path)
        {
            *times -= 1;
            return reply.clone();
        }
        let Fixture { token, headers, paths, .. } = &self.fixture;
        let has =
            |name: &String, value: &str| request.headers.get(name).is_some_and(|it| it == value);
        match token {
            Some(token) if request.method == "PUT" && request.path == token.path => {
                if request.headers.contains_key(&token.lifetime) {
                    Reply::ok(TOKEN)
                } else {
                    Reply::page(400)
                }
            }
            Some(token) if !has(&token.header, TOKEN) => Reply::page(401),
            _ if !headers.iter().all(|(name, value)| has(name, value)) => Reply::page(403),
            _ => match paths
                .get(&request.path)
                .or_else(|| paths.get(request.path.split('?').next()?))
            {
                Some(Value::String(text)) => Reply::ok(text),
                Some(document) => Reply::ok(document.to_string()),
                None => Reply::page(404),
            },
        }
    }
}
