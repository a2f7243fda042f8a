//! The command line. Help, the man page and completions all come from here.

pub mod agent;
mod options;
pub mod usage;

use crate::{
    model::{Code, LabelSelector},
    options::definition::Heading,
    output::user_data::System,
};
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum, error::ErrorKind};
pub use options::TypedOptions;
use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

/// Picks this machine's Kubernetes node name, keeps it, and hands it to kubelet
#[derive(Parser)]
#[command(name = "kube-nodename", version, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,

    #[command(flatten)]
    pub common: Common,

    /// The flags that this command has no use for.
    #[arg(skip)]
    pub unused: Vec<&'static str>,
}

// What every command takes.
#[derive(Args)]
pub struct Common {
    #[command(flatten)]
    pub typed: TypedOptions,

    /// Read and write every file under DIR, /proc and /sys included
    #[arg(long, global = true, value_name = "DIR", help_heading = Heading::Run.title())]
    pub root: Option<PathBuf>,

    /// Show more, and log each request, retry and file read (audit logs at -vv)
    #[arg(long, short, global = true, action = clap::ArgAction::Count, help_heading = Heading::Run.title())]
    pub verbose: u8,
}

impl Cli {
    pub fn read(mut arguments: Vec<OsString>) -> Result<Self, clap::Error> {
        // As a kubectl plugin, the program is `audit` unless it is told another command.
        let is_plugin = arguments.first().is_some_and(is_plugin);
        let is_for_us = |word: &OsString| {
            ["-V", "--version", "help"].iter().any(|it| word == it)
                || Self::command().find_subcommand(word).is_some()
        };
        if is_plugin && !arguments.get(1).is_some_and(is_for_us) {
            let command = first_operand(&arguments).filter(|at| is_for_us(&arguments[*at]));
            let command = command.map_or("audit".into(), |at| arguments.remove(at));
            arguments.insert(1, command);
        }
        let matches =
            Self::command().try_get_matches_from(&arguments).or_else(|error| {
                match error.kind() {
                    ErrorKind::DisplayHelp => {
                        usage::for_help(Self::command()).try_get_matches_from(&arguments)
                    }
                    _ => Err(error),
                }
            })?;
        let subcommands =
            std::iter::successors(matches.subcommand(), |(_, inner)| inner.subcommand());
        let path: Vec<_> = subcommands.map(|(name, _)| name).collect();
        let mut cli = Self::from_arg_matches(&matches)?;
        cli.unused = usage::unused(&path, &cli.common.typed);
        Ok(cli)
    }
}

/// Kubectl's users put flags such as `--context` before the command.
fn first_operand(arguments: &[OsString]) -> Option<usize> {
    let cli = Cli::command();
    let flags =
        || cli.get_subcommands().flat_map(|it| it.get_arguments()).chain(cli.get_arguments());
    let takes_value = |word: &OsString| {
        flags()
            .filter(|flag| flag.get_action().takes_values() && !flag.is_require_equals_set())
            .any(|flag| {
                let spellings = [
                    flag.get_long().map(|it| format!("--{it}")),
                    flag.get_short().map(|it| format!("-{it}")),
                ];
                spellings.iter().flatten().any(|it| word == it.as_str())
            })
    };
    (1..arguments.len()).find(|at| {
        !arguments[*at].as_encoded_bytes().starts_with(b"-") && !takes_value(&arguments[at - 1])
    })
}

fn is_plugin(program: &OsString) -> bool {
    Path::new(program).ends_with("kubectl-nodename")
}

/// This program as it was started, for hints.
pub fn program() -> &'static str {
    if std::env::args_os().next().as_ref().is_some_and(is_plugin) {
        "kubectl nodename"
    } else {
        "kube-nodename"
    }
}

/// Whether a program waits for JSON. The words are searched, since the command line may not parse.
pub fn wants_json(arguments: &[OsString]) -> bool {
    let is_pair =
        |pair: &[OsString]| (pair[0] == "-o" || pair[0] == "--output") && pair[1] == "json";
    arguments.windows(2).any(is_pair)
        || arguments
            .iter()
            .any(|word| ["--output=json", "-o=json", "-ojson"].iter().any(|it| word == it))
}

const AFTER_HELP: &str = "\
Flags beat KUBE_NODENAME_* variables, which beat /etc/kube-nodename.toml.
Exit codes: 0 done, 1 other failure, 2 bad usage or configuration, 3 a source did not answer in time,
4 a conflict, an invalid name or a failed check.";

macro_rules! examples {
    (like apply; $($line:literal),+) => {
        concat!("It also takes the options that `kube-nodename apply --help` lists.\n\n", examples!($($line),+))
    };
    ($($line:literal),+) => { concat!("Examples:", $("\n  ", $line),+) };
}

#[derive(Subcommand)]
pub enum Command {
    /// Show the name, why, and what apply would write
    #[command(after_help = examples!("kube-nodename explain", "kube-nodename explain --from instance-id --node-ip ipv4"))]
    Explain(Explain),
    /// Choose and save the name, and install the drop-in
    #[command(after_help = examples!(
        "kube-nodename apply --node-ip ipv4 --set-hostname && kubeadm join ...",
        "kube-nodename apply --installer k3s"
    ))]
    Apply {
        /// The same as explain
        #[arg(long)]
        dry_run: bool,
        /// Act only on a joined node, and only if the cluster shows that its Node stays as it is
        /// (the packages run this)
        #[arg(long, conflicts_with_all = ["dry_run", "output"])]
        adopt: bool,
        /// The form of the report; json says whether anything changed
        #[arg(long, short)]
        output: Option<Format>,
        /// Replay the JSON of an earlier dry run
        #[arg(long, value_name = "FILE", requires = "dry_run")]
        facts: Option<PathBuf>,
    },
    /// Choose and save the name, and hand it to kubelet (the drop-in runs this)
    #[command(after_help = examples!("kube-nodename pre-start -v"))]
    PreStart,
    /// Print one value
    #[command(after_help = examples!("name=$(kube-nodename print name) && kubeadm join ... --node-name \"$name\""))]
    Print { value: Printable },
    /// Say whether this machine and its Node are sound
    #[command(after_help = examples!(like apply;
        "kube-nodename check",
        "kube-nodename check --output json > \"$(hostname).json\""
    ))]
    Check(Check),
    /// Print the steps that would make a node sound, or do the safe ones
    #[command(after_help = examples!(like apply;
        "kube-nodename repair",
        "kube-nodename repair --yes",
        "kubectl nodename repair worker-7 --yes"
    ))]
    Repair {
        /// Do the safe steps: apply, set an empty provider ID, restart kubelet, clear an address
        /// list with no IP
        #[arg(long, short)]
        yes: bool,
        #[command(flatten)]
        node: OwnNode,
        #[command(flatten)]
        remote: Option<Remote>,
    },
    /// Judge every Node of a cluster, from a workstation
    #[command(after_help = examples!(
        "kube-nodename audit --context production",
        "kubectl get nodes -o json | kube-nodename audit --nodes - --reports reports/",
        "kubectl nodename repair NODE    # the steps that would fix one Node; --yes does them"
    ))]
    Audit(AuditArguments),
    /// Forget the saved name
    #[command(after_help = examples!("kubeadm reset && kube-nodename reset"))]
    Reset,
    /// Remove the drop-in, disable our units, and take the report off the Node
    #[command(after_help = examples!("kube-nodename uninstall"))]
    Uninstall {
        /// Go on even if the node's name, hostname label or address would change
        #[arg(long)]
        force: bool,
    },
    /// Print user data that installs this program, its man page, or completions
    #[command(subcommand, after_help = examples!("kube-nodename generate cloud-init --url https://downloads.example/kube-nodename"))]
    Generate(Generate),
    /// What the chart's pods run
    #[command(subcommand, hide = true)]
    Agent(agent::Task),
}

#[derive(Args, Default)]
pub struct OwnNode {
    /// Take the Node from this JSON or YAML file (- for stdin), or skip it with none [default: ask
    /// the API server]
    #[arg(long, value_name = "FILE")]
    pub node: Option<PathBuf>,
    /// Ask the API server with this kubeconfig [default: kubelet's; for `repair NODE`, kubectl's]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
}

#[derive(Args)]
#[group(requires = "remote_node", conflicts_with = "node")]
pub struct Remote {
    /// Repair this Node from a workstation, in a one-off pod [default: this machine]
    #[arg(id = "remote_node", value_name = "NODE", required = false)]
    pub name: String,
    /// The image of that pod [default: the chart's]
    #[arg(long)]
    pub image: Option<String>,
    /// The namespace of that pod [default: the chart's, else kube-system]
    #[arg(long, short)]
    pub namespace: Option<String>,
    /// The context in the kubeconfig [default: the current one]
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
}

#[derive(Args)]
pub struct Check {
    /// Fail on warnings too
    #[arg(long)]
    pub strict: bool,
    /// The form of the report
    #[arg(long, short, default_value = "text")]
    pub output: CheckFormat,
    /// Also write the result on this machine's Node, for audit and for alerts
    #[arg(long, conflicts_with = "node")]
    pub publish: bool,
    /// Also write the result as Prometheus metrics to this file, whole or not at all
    #[arg(long, value_name = "FILE")]
    pub metrics_file: Option<PathBuf>,
    #[command(flatten)]
    pub node: OwnNode,
}

#[derive(Args)]
pub struct AuditArguments {
    /// Judge only these Nodes
    #[arg(value_name = "NODE")]
    pub names: Vec<String>,
    /// Judge only the Nodes with these labels, as in kubectl
    #[arg(long, short = 'l', value_name = "SELECTOR")]
    pub selector: Option<LabelSelector>,
    /// Leave out the findings with these codes
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = known_code)]
    pub ignore: Vec<Code>,
    /// Fail unless every Node is known to be protected
    #[arg(long)]
    pub require_protected: bool,
    /// Kubectl's users give this out of habit, and Nodes have no namespace
    #[arg(long, short, hide = true)]
    pub namespace: Option<String>,
    /// The kubeconfig [default: $KUBECONFIG, else ~/.kube/config]
    #[arg(long, value_name = "FILE", conflicts_with = "nodes")]
    pub kubeconfig: Option<PathBuf>,
    /// The context in it [default: the current one]
    #[arg(long, value_name = "NAME", conflicts_with = "nodes")]
    pub context: Option<String>,
    /// Take the Nodes from this JSON or YAML file (- for stdin)
    #[arg(long, value_name = "FILE")]
    pub nodes: Option<PathBuf>,
    /// A folder with the nodes' own `check --output json`, one .json file each
    #[arg(long, value_name = "DIR")]
    pub reports: Option<PathBuf>,
    /// Fail on warnings too
    #[arg(long)]
    pub strict: bool,
    /// The form of the report
    #[arg(long, short, default_value = "text")]
    pub output: Format,
}

fn known_code(text: &str) -> Result<Code, &'static str> {
    Code::named(&text.trim().to_ascii_lowercase()).ok_or("no finding has this code")
}

#[derive(Clone, Copy, ValueEnum)]
pub enum CheckFormat {
    Text,
    Json,
    Prometheus,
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
    #[command(after_help = examples!("kube-nodename generate ignition --url https://downloads.example/kube-nodename --node-ip ipv4"))]
    Ignition(CoreOs),
    /// The same as Butane YAML, to merge with your own
    #[command(after_help = examples!("kube-nodename generate butane --os fcos --url https://downloads.example/kube-nodename"))]
    Butane(CoreOs),
    /// A cloud-config document
    #[command(after_help = examples!("kube-nodename generate cloud-init --url https://downloads.example/kube-nodename --set-hostname"))]
    CloudInit {
        #[command(flatten)]
        download: Download,
        /// Where arm64 machines download their binary
        #[arg(long, value_name = "URL", requires = "arm64_sha256")]
        arm64_url: Option<String>,
        /// The SHA-256 hash of that binary
        #[arg(long, value_name = "HEX", requires = "arm64_url")]
        arm64_sha256: Option<String>,
    },
    /// The man page
    #[command(after_help = examples!("kube-nodename generate man | man -l -"))]
    Man,
    /// Completions for a shell
    #[command(after_help = examples!("source <(kube-nodename generate completions bash)"))]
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
    /// The SHA-256 hash of that binary [default: this program's own, on Linux]
    #[arg(long, value_name = "HEX")]
    pub sha256: Option<String>,
}
