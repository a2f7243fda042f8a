//! The commands: each joins gathering, the decision and an output.

mod agent;
mod audit;
mod check;
mod generate;
mod inspect;
mod node_source;
mod pre_start;
mod protect;
mod publish;
mod remove;
mod repair;
mod run;
mod save;
mod streams;
mod workstation;

use crate::{
    cli::{Cli, Command, Explain},
    commands::{
        run::Run,
        streams::{Outcome, bad_input},
    },
    console,
    options::{Given, values::parse_switch},
    root::Root,
};
use std::{path::PathBuf, time::Instant};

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
        Command::Generate(what) => generate::run(&run, what),
    }
}
