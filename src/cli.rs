//! The command line. Help, the man page and completions all come from here.

use crate::{model::options::Settings, output::user_data::System};
use clap::{Args, Parser, Subcommand, ValueEnum};
use std::path::PathBuf;

/// Picks this machine's Kubernetes node name, keeps it, and hands it to kubelet
#[derive(Parser)]
#[command(name = "kube-nodename", version, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,

    #[command(flatten)]
    pub settings: Settings,

    /// Read and write every file under DIR, /proc and /sys included
    #[arg(long, global = true, value_name = "DIR", help_heading = "Run options")]
    pub root: Option<PathBuf>,
}

const AFTER_HELP: &str = "\
Flags beat KUBE_NODENAME_* variables, which beat /etc/kube-nodename.toml.
Exit codes: 0 done, 1 other failure, 2 bad usage or configuration, 3 a source did not answer in time,
4 a conflict, an invalid name or a failed check.";

#[derive(Subcommand)]
pub enum Command {
    /// Show the name, why, and what apply would write
    Explain(Explain),
    /// Choose and save the name, and install kubelet's drop-in
    Apply {
        /// The same as explain
        #[arg(long)]
        dry_run: bool,
        /// The form of the dry run's report
        #[arg(long, short, requires = "dry_run")]
        output: Option<Format>,
        /// Replay the JSON of an earlier dry run
        #[arg(long, value_name = "FILE", requires = "dry_run")]
        facts: Option<PathBuf>,
    },
    /// Choose, save and write kubelet's environment (the drop-in runs this)
    PreStart,
    /// Print one value
    Print { value: Printable },
    /// Say whether this node is sound
    Check {
        /// Also check the output of `kubectl get node NAME -o json` (- for stdin)
        #[arg(long, value_name = "FILE")]
        node: Option<PathBuf>,
        /// The form of the report
        #[arg(long, short, default_value = "text")]
        output: Format,
    },
    /// Forget the saved name
    Reset,
    /// Remove the drop-in and disable the boot unit
    Uninstall {
        /// Go on even if kubelet's name would change
        #[arg(long)]
        force: bool,
    },
    /// Print user data that installs this program, its man page, or completions
    #[command(subcommand)]
    Generate(Generate),
}

#[derive(Args)]
pub struct Explain {
    /// The form of the report
    #[arg(long, short, default_value = "text")]
    pub output: Format,
    /// Replay the JSON of an earlier explain offline, under the options now given (- for stdin)
    #[arg(long, value_name = "FILE")]
    pub facts: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Printable {
    Name,
    ProviderId,
    NodeIp,
    KubeletArgs,
}

#[derive(Subcommand)]
pub enum Generate {
    /// An Ignition config for Flatcar or Fedora CoreOS
    Ignition(CoreOs),
    /// The same as Butane YAML, to merge with your own
    Butane(CoreOs),
    /// A cloud-config document
    CloudInit(Download),
    /// The man page
    Man,
    /// Completions for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct CoreOs {
    /// The system, which decides where the binary goes
    #[arg(long, default_value = "flatcar")]
    pub os: System,
    #[command(flatten)]
    pub download: Download,
}

#[derive(Args)]
pub struct Download {
    /// Where nodes download the binary
    #[arg(long)]
    pub url: String,
    /// The SHA-256 hash of that binary [default: this program's own]
    #[arg(long, value_name = "HEX")]
    pub sha256: Option<String>,
}
