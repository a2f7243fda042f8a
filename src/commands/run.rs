//! One run of the program, and the machine as it finds it.

use crate::{
    cli::TypedOptions,
    commands::streams::bad_input,
    diagnose::{levels::Purpose, supply},
    gather,
    gather::Gatherer,
    host::process,
    installer::probe::Vantage,
    model::{Choice, Code, Decision, Fact, Facts, Fault, Need, Node, Problem, paths},
    options::{Given, Options, Settings, file},
    output::{binary, units},
    repair::gate::Examination,
    root::Root,
};
use std::time::{Duration, Instant};

/// Fedora kills a start at 45 seconds, and the writing comes after this.
const START_TIMEOUT: Duration = Duration::from_secs(39);

const SURVEY_TIMEOUT: Duration = Duration::from_secs(5);

/// For one look at a node before we change it. A silent server must not use up the time of the
/// whole run.
pub const EXAMINATION_LIMIT: Duration = Duration::from_secs(10);

/// One run of the program.
#[derive(Clone)]
pub struct Run {
    pub root: Root,
    pub typed: TypedOptions,
    pub variables: Given,
    /// The Node on which this run is a pod. Its own file is then not on the host.
    pub pod_on: Option<String>,
    pub is_verbose: bool,
    pub start: Instant,
}

/// The machine as far as we know it, and the options in force.
#[derive(Clone)]
pub struct Situation {
    pub facts: Facts,
    pub options: Options,
    pub purpose: Purpose,
    pub deadline: Instant,
}

impl Run {
    pub fn given(&self) -> Given {
        self.variables.clone().under(self.typed.0.clone())
    }

    /// For a machine that need not be a node, whose configuration file has no part in the run.
    pub fn valid_given(&self) -> Result<Settings, Problem> {
        let Given { settings, problems, .. } = self.given();
        if problems.is_empty() {
            Ok(settings)
        } else {
            Err(bad_input("the options are invalid").because_of(problems))
        }
    }

    /// The same run, with its timeout counted from this moment.
    pub fn restarted(&self) -> Self {
        Self { start: Instant::now(), ..self.clone() }
    }

    /// The same run in a pod, whose variables are the chart's options and so yield to the node's
    /// own.
    pub fn in_pod(self, node: String) -> Self {
        let Given { settings, problems, .. } = self.variables;
        let variables = Given { settings: Settings::default(), chart: Some(settings), problems };
        Self { variables, pod_on: Some(node), ..self }
    }

    /// The same run with the chart's naming options as they are stored. Those of its pod may not
    /// have passed the gate.
    pub fn with_stored_naming(mut self) -> Self {
        let stored = file::read(&self.root.text(paths::CHART_CONFIG), &mut Vec::new());
        self.variables.chart = self.variables.chart.map(|chart| chart.for_looking().over(stored));
        self
    }

    /// The binary that a drop-in would run.
    pub fn binary_path(&self) -> Result<String, Problem> {
        if self.pod_on.is_some() {
            binary::place(&self.root).map(String::from)
        } else {
            units::binary_path(&self.root)
        }
    }

    /// Whatever else says otherwise, the Node that a pod runs on has the name that kubelet uses
    /// now.
    pub fn refuse_rename(&self, choice: &Choice) -> Result<(), Problem> {
        let Some(node) = self.pod_on.as_ref().filter(|node| !choice.name.is(node)) else {
            return Ok(());
        };
        let message = format!("the name would change from {node} to {}", choice.name);
        let hint =
            format!("to keep the name, run `kubectl nodename repair {node} --name {node} --yes`");
        Err(Problem::of(Code::ProtectRefused, message).because(&choice.reason).hint(hint))
    }

    pub fn options(&self) -> Options {
        Options::resolve(
            &self.given(),
            &self.root.text(paths::CONFIG),
            &self.root.text(paths::CHART_CONFIG),
        )
    }

    /// Reads the local files.
    pub fn read_machine(&self, purpose: Purpose) -> Situation {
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
    pub fn exam<'a>(&'a self, decision: &'a Decision) -> Examination<'a> {
        Examination { facts: &self.facts, options: &self.options, decision }
    }

    /// Gathers whatever the decision asks for, until it has an answer.
    pub fn decide(&mut self, root: &Root) -> Decision {
        self.decide_with_node(root, |_| Fact::Failed(Fault::not_recorded()))
    }

    pub fn decide_with_node(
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
    pub fn decide_offline(&mut self) -> Decision {
        supply::decide_offline(&mut self.facts, &self.options, self.purpose)
    }
}
