//! The commands: each joins gathering, the decision and an output.

mod generate;
mod inspect;
mod remove;
mod save;

use crate::{
    cli::{Cli, Command, Explain},
    config,
    decide::{Purpose, decide},
    gather::{self, Gatherer, Variables},
    log,
    model::{
        code::Code,
        decision::Decision,
        fact::Fault,
        facts::Facts,
        finding::{Exit, Failure, Level},
        options::{Options, Settings},
    },
    output::report,
    root::Root,
};
use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

type Outcome = Result<Exit, Failure>;

pub fn run(cli: Cli) -> Outcome {
    let start = Instant::now();
    let folder =
        cli.root.or_else(|| std::env::var_os("KUBE_NODENAME_ROOT").filter(|it| !it.is_empty()).map(PathBuf::from));
    if let Some(folder) = folder.as_ref().filter(|folder| !folder.is_dir()) {
        return Err(bad_input(format!("--root {} is not a folder", folder.display())));
    }
    let run = Run { root: Root::new(folder), flags: cli.settings, start };
    match cli.command {
        Command::Explain(arguments) => inspect::explain(&run, arguments),
        Command::Apply { dry_run: true, output, facts } => {
            inspect::explain(&run, Explain { output: output.unwrap_or_default(), facts })
        }
        Command::Apply { .. } => save::apply(&run),
        Command::PreStart => save::pre_start(&run),
        Command::Print { value } => inspect::print(&run, value),
        Command::Check { node, output } => inspect::check(&run, node.as_deref(), output),
        Command::Reset => remove::reset(&run),
        Command::Uninstall { force } => remove::uninstall(&run, force),
        Command::Generate(what) => generate::run(&run.flags, what),
    }
}

/// One run of the program.
struct Run {
    root: Root,
    flags: Settings,
    start: Instant,
}

/// The machine as far as we know it, and the options in force.
struct Situation {
    facts: Facts,
    options: Options,
    purpose: Purpose,
    deadline: Instant,
}

impl Run {
    /// Reads the local files.
    fn look(&self, purpose: Purpose) -> Situation {
        let saved = gather::saved(&self.root);
        let options = config::resolve(&self.flags, &saved.config);
        let variables = if purpose == Purpose::PreStart { Variables::Inherited } else { Variables::Files };
        let timeout = options.all.timeout.unwrap_or(Duration::from_secs(if purpose.is_survey() { 5 } else { 60 }));
        Situation {
            facts: gather::local(&self.root, saved, &options, variables),
            options,
            purpose,
            deadline: self.start + timeout,
        }
    }
}

impl Situation {
    /// Gathers whatever the decision asks for, until it has an answer.
    fn decide(&mut self, root: &Root) -> Decision {
        let mut gatherer = Gatherer::new(root, &self.options, self.deadline, self.purpose.is_survey());
        loop {
            match decide(&self.facts, &self.options, self.purpose) {
                Ok(decision) => return decision,
                Err(need) => gatherer.supply(need, &mut self.facts),
            }
        }
    }

    /// Decides on the facts at hand.
    fn decide_offline(&mut self) -> Decision {
        loop {
            match decide(&self.facts, &self.options, self.purpose) {
                Ok(decision) => return decision,
                Err(need) => self.facts.deny(need, Fault::not_recorded()),
            }
        }
    }
}

fn log_warnings(decision: &Decision) {
    for finding in decision.findings.iter().filter(|finding| finding.level != Level::Note) {
        log::say(report::finding(finding, false));
    }
}

fn emit(text: &str) -> Outcome {
    let failed = |error| Failure::new(Exit::Other, Code::WriteFailed, "cannot write to stdout").because(error);
    log::data(text).map(|()| Exit::Done).map_err(|error| failed(error).hint("see where it is redirected"))
}

fn bad_input(message: impl Into<String>) -> Failure {
    Failure::new(Exit::Usage, Code::InputInvalid, message)
}
