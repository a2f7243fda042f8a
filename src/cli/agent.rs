//! What the chart's pods run, and the pod of `repair NODE`.

use crate::model::Mode;
use clap::{Args, Subcommand};
use std::{path::PathBuf, time::Duration};

const READY_FILE: &str = "/dev/shm/kube-nodename-ready";

/// A workstation of one release starts `repair` in the image of another, so these words are kept
/// like any others.
#[derive(Subcommand)]
pub enum Task {
    /// Do a round now and then, for as long as the pod lives
    Run {
        #[command(flatten)]
        round: Round,
        /// The longest wait after a round that has gone well
        #[arg(long, default_value = "10m", value_parser = humantime::parse_duration)]
        interval: Duration,
        /// The file that is there while the last round has gone well
        #[arg(long, default_value = READY_FILE)]
        ready_file: PathBuf,
    },
    /// Enter the host, do what the mode says, and publish the result
    Round(Round),
    /// Succeed if the last round has gone well
    Ready {
        #[arg(long, default_value = READY_FILE)]
        ready_file: PathBuf,
    },
    /// Repair the host, and leave what it prints as the pod's termination message
    Repair {
        #[command(flatten)]
        arguments: RepairArguments,
        #[arg(long, default_value = "/dev/termination-log")]
        result_file: PathBuf,
    },
    /// Enter the host, and run repair
    #[command(name = "mend")]
    RepairOnHost(RepairArguments),
}

#[derive(Args)]
pub struct Round {
    pub mode: Mode,
    /// The Node that the pod runs on
    pub node: String,
}

#[derive(Args)]
pub struct RepairArguments {
    /// The Node that the pod runs on
    pub node: String,
    #[arg(long)]
    pub yes: bool,
}

impl Round {
    pub fn words(&self) -> Vec<String> {
        vec![self.mode.to_string(), self.node.clone()]
    }
}

impl RepairArguments {
    pub fn words(&self) -> Vec<String> {
        [self.node.clone()].into_iter().chain(self.yes.then(|| "--yes".into())).collect()
    }
}
