//! The commands: each joins gathering, the decision and an output.

mod agent;
mod audit;
mod check;
mod generate;
mod inspect;
mod pre_start;
mod protect;
mod publish;
mod remove;
mod repair;
mod save;
mod workstation;

use crate::{
    cli::{Cli, Command, Explain, TypedOptions},
    console,
    diagnose::{levels::Purpose, supply},
    gather,
    gather::Gatherer,
    host::process,
    installer::Vantage,
    model::{
        code::Code,
        decision::{Choice, Decision},
        fact::{Fact, Fault},
        facts::{Facts, Need},
        finding::Problem,
        level::{Exit, Level},
        node::Node,
        paths,
    },
    options::{Given, Options, Settings, file, values::parse_switch},
    output::{binary, report, units},
    repair::gate::Examination,
    root,
    root::{MIB, Root},
};
use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

type Outcome = Result<Exit, Problem>;

/// Fedora kills a start at 45 seconds, and the writing comes after this.
const START_TIMEOUT: Duration = Duration::from_secs(39);
const SURVEY_TIMEOUT: Duration = Duration::from_secs(5);
/// For one look at a node before we change it. A silent server must not use up the time of the
/// whole run.
const EXAMINATION_LIMIT: Duration = Duration::from_secs(10);

const INPUT_LIMIT: u64 = 16 * MIB;

pub fn run(cli: Cli) -> Outcome {
    let start = Instant::now();
    workstation::admit(&cli.command, std::env::consts::OS)?;
    let variable = |name| std::env::var_os(name).filter(|it| !it.is_empty());
    let is_on = variable("KUBE_NODENAME_VERBOSE")
        .is_some_and(|it| parse_switch(it.to_string_lossy().trim()) != Ok(false));
    let verbosity = cli.common.verbose.max(is_on.into());
    let is_verbose = verbosity > 0;
    // An audit's `-v` is for its longer report, which the log would bury.
    if verbosity > matches!(cli.command, Command::Audit(_)).into() {
        console::start_log();
    }
    let folder = cli.common.root.or_else(|| variable("KUBE_NODENAME_ROOT").map(PathBuf::from));
    if let Some(folder) = folder.as_ref().filter(|folder| !folder.is_dir()) {
        return Err(bad_input(format!("--root {} is not a folder", folder.display())));
    }
    for key in cli.unused {
        console::say(format!("warning: this command does not use --{key}, so it has no effect"));
    }
    let run = Run {
        root: Root::new(folder),
        typed: cli.common.typed,
        variables: Given::from_variables(),
        pod_on: None,
        is_verbose,
        start,
    };
    match cli.command {
        Command::Explain(arguments) => inspect::explain(&run, arguments),
        Command::Apply { adopt: true, .. } => protect::adopt(&run),
        Command::Apply { dry_run: true, output, facts, .. } => {
            inspect::explain(&run, Explain { output: output.unwrap_or_default(), facts })
        }
        Command::Apply { output, .. } => save::apply(&run, output.unwrap_or_default()),
        Command::PreStart => pre_start::pre_start(&run),
        Command::Print { value } => inspect::print(&run, value),
        Command::Check(arguments) => check::check(&run, arguments),
        Command::Repair { node, yes, remote: None } => repair::repair(&run, node, yes),
        Command::Repair { node, yes, remote: Some(remote) } => {
            repair::remote::repair(&run, remote, node.kubeconfig, yes)
        }
        Command::Agent(task) => agent::run(run, task),
        Command::Audit(arguments) => audit::audit(&run, arguments),
        Command::Reset => remove::reset(&run),
        Command::Uninstall { force } => remove::uninstall(&run, force),
        Command::Generate(what) => generate::run(&run.given(), what),
    }
}

/// One run of the program.
#[derive(Clone)]
struct Run {
    root: Root,
    typed: TypedOptions,
    variables: Given,
    /// The Node on which this run is a pod. Its own file is then not on the host.
    pod_on: Option<String>,
    is_verbose: bool,
    start: Instant,
}

/// The machine as far as we know it, and the options in force.
#[derive(Clone)]
struct Situation {
    facts: Facts,
    options: Options,
    purpose: Purpose,
    deadline: Instant,
}

impl Run {
    fn given(&self) -> Given {
        self.variables.clone().under(self.typed.0.clone())
    }

    /// For a machine that need not be a node, whose configuration file has no part in the run.
    fn valid_given(&self) -> Result<Settings, Problem> {
        let Given { settings, problems, .. } = self.given();
        if problems.is_empty() {
            Ok(settings)
        } else {
            Err(bad_input("the options are invalid").because_of(problems))
        }
    }

    /// The same run, with its timeout counted from this moment.
    fn restarted(&self) -> Self {
        Self { start: Instant::now(), ..self.clone() }
    }

    /// The same run in a pod, whose variables are the chart's options and so yield to the node's
    /// own.
    fn in_pod(self, node: String) -> Self {
        let Given { settings, problems, .. } = self.variables;
        let variables = Given { settings: Settings::default(), chart: Some(settings), problems };
        Self { variables, pod_on: Some(node), ..self }
    }

    /// The same run with the chart's naming options as they are stored. Those of its pod may not
    /// have passed the gate.
    fn with_stored_naming(mut self) -> Self {
        let stored = file::read(&self.root.text(paths::CHART_CONFIG), &mut Vec::new());
        self.variables.chart = self.variables.chart.map(|chart| chart.for_looking().over(stored));
        self
    }

    /// The binary that a drop-in would run.
    fn binary_path(&self) -> Result<String, Problem> {
        if self.pod_on.is_some() {
            binary::place(&self.root).map(String::from)
        } else {
            units::binary_path(&self.root)
        }
    }

    /// Whatever else says otherwise, the Node that a pod runs on has the name that kubelet uses
    /// now.
    fn refuse_rename(&self, choice: &Choice) -> Result<(), Problem> {
        let Some(node) = self.pod_on.as_ref().filter(|node| !choice.name.is(node)) else {
            return Ok(());
        };
        let message = format!("the name would change from {node} to {}", choice.name);
        let hint =
            format!("to keep the name, run `kubectl nodename repair {node} --name {node} --yes`");
        Err(Problem::of(Code::ProtectRefused, message).because(&choice.reason).hint(hint))
    }

    fn options(&self) -> Options {
        Options::resolve(
            &self.given(),
            &self.root.text(paths::CONFIG),
            &self.root.text(paths::CHART_CONFIG),
        )
    }

    /// Reads the local files.
    fn read_machine(&self, purpose: Purpose) -> Situation {
        let saved = gather::saved(&self.root);
        let options = Options::resolve(&self.given(), &saved.config, &saved.chart_config);
        let timeout = options.all.timeout.unwrap_or(if purpose.is_survey() {
            SURVEY_TIMEOUT
        } else {
            START_TIMEOUT
        });
        let deadline = self.start + timeout;
        let vantage = if purpose == Purpose::PreStart {
            Vantage::InsideUnit
        } else {
            Vantage::Outside(deadline)
        };
        let facts = gather::local(&self.root, saved, &options, vantage);
        let is_unattended = purpose == Purpose::Apply
            && process::unit_of(&self.root, "/proc/self")
                .is_some_and(|unit| unit == units::BOOT_UNIT);
        let options = Options { is_unattended, ..Options::for_machine(&self.given(), &facts) };
        Situation { options, facts, purpose, deadline }
    }
}

impl Situation {
    fn exam<'a>(&'a self, decision: &'a Decision) -> Examination<'a> {
        Examination { facts: &self.facts, options: &self.options, decision }
    }

    /// Gathers whatever the decision asks for, until it has an answer.
    fn decide(&mut self, root: &Root) -> Decision {
        self.decide_with_node(root, |_| Fact::Failed(Fault::not_recorded()))
    }

    fn decide_with_node(
        &mut self,
        root: &Root,
        read_node: impl Fn(&str) -> Fact<Node>,
    ) -> Decision {
        let mut gatherer =
            Gatherer::new(root, &self.options, self.deadline, self.purpose.is_survey());
        supply::decide_with(
            &mut self.facts,
            &self.options,
            self.purpose,
            |need, facts| match need {
                Need::Node(name) => facts.node = read_node(&name),
                need => gatherer.supply(need, facts),
            },
        )
    }

    /// Decides on the facts at hand.
    fn decide_offline(&mut self) -> Decision {
        supply::decide_offline(&mut self.facts, &self.options, self.purpose)
    }
}

fn log_warnings(decision: &Decision) {
    for finding in decision.findings.iter().filter(|finding| finding.level != Level::Note) {
        console::say(report::finding(finding, false));
    }
}

/// A file named on the command line, or stdin for `-`. It may be a pipe, and `--root` does not
/// apply.
fn read_input(path: &Path) -> Result<String, String> {
    let bytes = match path.to_str() {
        Some("-") => root::read_limited(io::stdin(), INPUT_LIMIT),
        _ => File::open(path).and_then(|file| root::read_limited(file, INPUT_LIMIT)),
    };
    bytes.map(|bytes| root::decode(&bytes)).map_err(|error| error.to_string())
}

fn unusable(flag: &str, path: &Path, cause: String, hint: &str) -> Problem {
    bad_input(format!("cannot use {flag} {}", path.display())).because(cause).hint(hint)
}

/// Writes data on stdout.
fn emit(text: &str) -> Outcome {
    written(console::data(text))
}

/// Writes a report for people on stdout.
fn show(text: &str) -> Outcome {
    written(console::show(text))
}

fn written(result: io::Result<()>) -> Outcome {
    let failure = Problem::of(Code::WriteFailed, "cannot write to stdout");
    result
        .map(|()| Exit::Done)
        .map_err(|error| failure.because(error).hint("see where it is redirected"))
}

fn bad_input(message: impl Into<String>) -> Problem {
    Problem::of(Code::InputInvalid, message)
}
