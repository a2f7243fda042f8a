//! Running the binary, and reading what it did.

pub use crate::support::{
    aws::*,
    cluster::{initialised, node, tainted, with},
    http::*,
    machine::*,
};
use serde_json::Value;
use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
};

pub const BINARY: &str = env!("CARGO_BIN_EXE_kube-nodename");

#[derive(Debug)]
pub struct Run {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    /// No run may panic, or show a secret or an error page.
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let run = Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        };
        for word in ["panicked", SECRET, "PRIVATE KEY"] {
            run.lacks(word);
        }
        run
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn ok(&self) -> &Self {
        self.exits(0)
    }

    /// On stdout.
    #[track_caller]
    pub fn prints(&self, text: &str) -> &Self {
        assert!(
            self.stdout.contains(text),
            "no {text:?} in\n{}\nstderr:\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// On stderr.
    #[track_caller]
    pub fn logs(&self, text: &str) -> &Self {
        assert!(
            self.stderr.contains(text),
            "no {text:?} in\n{}\nstdout:\n{}",
            self.stderr,
            self.stdout
        );
        self
    }

    /// On either stream, for a table whose rows are reports and failures.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn lacks(&self, text: &str) -> &Self {
        assert!(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            "{text:?} in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{self:?}"))
    }

    /// Each finding as `level code`.
    pub fn findings(&self) -> Vec<String> {
        let label = |it: &Value| {
            format!("{} {}", it["level"].as_str().unwrap(), it["code"].as_str().unwrap())
        };
        self.json()["findings"].as_array().unwrap().iter().map(label).collect()
    }

    #[track_caller]
    pub fn finds(&self, finding: &str) -> &Self {
        assert!(
            self.findings().iter().any(|it| it == finding),
            "no {finding} in {:#}",
            self.json()["findings"]
        );
        self
    }
}

impl Machine {
    /// Runs a command line whose words hold no spaces.
    pub fn run(&self, line: &str) -> Run {
        Run::of(&mut self.prepare(line))
    }

    pub fn prepare(&self, line: &str) -> Command {
        self.command(BINARY, &line.split_whitespace().collect::<Vec<_>>())
    }

    #[track_caller]
    pub fn print(&self, what: &str) -> String {
        self.run(&format!("print {what}")).ok().stdout.strip_suffix('\n').unwrap().to_owned()
    }

    /// Runs `pre-start` as the drop-in does, and returns the name that it delivered.
    #[track_caller]
    pub fn start(&self) -> String {
        let _ = fs::remove_file(self.path(KUBELET_ENV));
        self.run("pre-start").ok();
        self.delivered("KUBELET_NODE_NAME")
    }

    pub fn delivered(&self, variable: &str) -> String {
        let text = self.read(KUBELET_ENV).unwrap();
        text.lines()
            .find_map(|line| line.strip_prefix(variable)?.strip_prefix('='))
            .unwrap()
            .to_owned()
    }

    pub fn saved(&self) -> Option<String> {
        self.read(NAME).map(|text| text.strip_suffix('\n').unwrap().to_owned())
    }

    pub fn record(&self) -> Value {
        serde_json::from_str(&self.read(RECORD).unwrap()).unwrap()
    }

    /// Every file in `/etc` and `/run` but the empty lock.
    pub fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        fn walk(folder: &Path, files: &mut BTreeMap<PathBuf, Vec<u8>>) {
            for path in
                fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path())
            {
                walk(&path, files);
                files.extend(
                    fs::read(&path)
                        .ok()
                        .filter(|_| !path.ends_with("lock"))
                        .map(|bytes| (path, bytes)),
                );
            }
        }
        let mut files = BTreeMap::new();
        for folder in ["etc", "run"] {
            walk(&self.path(folder), &mut files);
        }
        files
    }

    /// Runs a command that must end with this code and change no file.
    #[track_caller]
    pub fn run_unchanged(&self, line: &str, code: i32) -> Run {
        let before = self.files();
        let run = self.run(line);
        run.exits(code);
        assert!(self.files() == before, "`{line}` changed files");
        run
    }

    /// `check`, with this Node from a file.
    pub fn check_with(&self, node: &Value, options: &str) -> Run {
        self.write("node.json", node.to_string());
        self.run(&format!("check --node {} {options}", self.path("node.json").display()))
    }

    /// Leaves a kubeconfig with no certificate, and starts kubelet once.
    pub fn join_with_token(&self) -> String {
        self.write(KUBECONFIG, kubeconfig("token: secret"));
        let name = self.start();
        self.write("var/lib/kubelet/pods/.keep", "");
        name
    }

    /// Runs `pre-start` as the drop-in does. It must deliver nothing, and let kubelet start.
    #[track_caller]
    pub fn steps_aside(&self, options: &str) -> Run {
        let _ = fs::remove_file(self.path(KUBELET_ENV));
        let before = [NAME, RECORD].map(|file| self.read(file));
        let run = self.run(&format!("pre-start {options}"));
        run.ok().logs("as it would without");
        assert_eq!(
            (self.read(KUBELET_ENV), [NAME, RECORD].map(|file| self.read(file))),
            (None, before)
        );
        run
    }

    pub fn expect_controller(&self) {
        self.write(EXTRA_ARGS, "KUBELET_EXTRA_ARGS=--cloud-provider=external\n");
    }

    /// Moves this disk to another EC2 instance, where DHCP gives it a new hostname.
    pub fn move_and_rename(&self, aws: &Aws) {
        self.move_to_other_instance(aws);
        self.set_hostname("ip-10-0-0-9");
    }

    /// Moves this disk to another EC2 instance.
    pub fn move_to_other_instance(&self, aws: &Aws) {
        self.write(ASSET_TAG, OTHER_ID);
        aws.set("instance-id", OTHER_ID);
        aws.set("local-hostname", OTHER_PDN);
    }
}

pub const OTHER_ID: &str = "i-0fedcba9876543210";
pub const OTHER_PDN: &str = "ip-10-0-0-9.us-west-2.compute.internal";

/// Runs one row of a table on a thread of that name, which a failure then shows.
pub fn named(row: &str, case: impl FnOnce() + Send) {
    let thread = std::thread::Builder::new().name(row.into());
    let outcome = std::thread::scope(|scope| thread.spawn_scoped(scope, case).unwrap().join());
    assert!(outcome.is_ok(), "failed: {row}");
}

/// The words that an option takes.
pub fn possible_values(option: &str) -> std::collections::BTreeSet<String> {
    let refusal = Machine::new("host").run(&format!("explain --{option} ?"));
    let listed =
        refusal.stderr.split_once("possible values: ").unwrap().1.split_once(']').unwrap().0;
    listed.split(", ").map(String::from).collect()
}

pub fn default_vpc() -> (Aws, Machine) {
    let aws = Aws::start();
    let machine = Machine::on_aws(&aws);
    (aws, machine)
}

pub fn custom_domain() -> (Aws, Machine) {
    let (aws, machine) = default_vpc();
    machine.set_dhcp_domain(&aws, "corp.example");
    (aws, machine)
}

/// The Node of `sound`.
pub fn good() -> Value {
    initialised(node(PDN, PROVIDER_ID, "10.0.0.5"))
}

/// A running node under an external controller, with no finding.
pub fn sound() -> (Aws, Machine) {
    let (aws, machine) = default_vpc();
    machine.expect_controller();
    machine.run("apply --node-ip ipv4").ok();
    machine.register(PDN);
    machine.start_kubelet(&machine.print("kubelet-args"));
    (aws, machine)
}

/// Starts a command, waits for it to say that it is waiting for `what`, does `then`, and lets it
/// finish.
pub fn while_waiting(machine: &Machine, line: &str, what: &str, then: impl FnOnce()) -> Run {
    use std::{
        io::{BufRead, BufReader},
        process::Stdio,
    };
    let mut child =
        machine.prepare(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stderr = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(stderr.next().unwrap(), format!("waiting for {what}"));
    then();
    let rest = stderr.collect::<Vec<_>>().join("\n");
    Output { stderr: rest.into(), ..child.wait_with_output().unwrap() }.into()
}
