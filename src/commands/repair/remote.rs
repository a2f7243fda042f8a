//! `repair NODE`: from a workstation, through a one-off pod.

use super::DEFAULT_TIMEOUT;
use crate::{
    cli::{Remote, TypedOptions, agent::RepairArguments, program},
    cluster::{
        access::Access,
        target::{Kubeconfig, Target},
    },
    commands::{
        run::Run,
        streams::{Outcome, bad_input, show},
    },
    console,
    model::{
        Code, DaemonSet, Exit, Fact, Fault, FaultKind, Node, NodeName, OneOff, Problem, Progress,
        is_made_of, shell_words,
    },
    options::Settings,
    output::repair::comment,
};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

const POLL: Duration = Duration::from_millis(500);
const REQUEST_LIMIT: Duration = Duration::from_secs(15);
/// How long kubelet may take to notice the pod, and then to start it, which includes pulling the
/// image.
const TIME_TO_NOTICE: Duration = Duration::from_secs(20);
const TIME_TO_START: Duration = Duration::from_secs(90);
/// What a restarted kubelet needs to report the pod's end.
const TIME_TO_REPORT: Duration = Duration::from_secs(30);

pub fn repair(run: &Run, remote: Remote, kubeconfig: Option<PathBuf>, yes: bool) -> Outcome {
    let given = run.valid_given()?;
    let name: NodeName =
        remote.name.parse().map_err(|cause| bad_input("that is no Node's name").because(cause))?;
    if remote.namespace.as_ref().is_some_and(|namespace| !is_made_of(namespace, "-")) {
        return Err(bad_input("--namespace takes only letters, digits and hyphens"));
    }
    // Of the options, only the DNS server is for this machine.
    let options = TypedOptions(Settings { dns_server: None, ..run.typed.0.clone() }).words();
    let console_command = ["kube-nodename", "repair"].into_iter().chain(yes.then_some("--yes"));
    let kubeconfig = kubeconfig.map_or(Kubeconfig::Usual, Kubeconfig::Given);
    let target = Target::new(kubeconfig, &run.root, given.dns_server);
    let repair_pod = RepairPod {
        access: Access::new(Target { context: remote.context.clone(), ..target }, run.start),
        pod: format!("kube-nodename-repair-{:08x}", fastrand::u32(..)),
        console_command: shell_words(console_command.chain(options.iter().map(String::as_str))),
        lifetime: TIME_TO_START + given.timeout.unwrap_or(DEFAULT_TIMEOUT) + TIME_TO_REPORT,
        is_interrupted: Arc::default(),
    };
    let node = repair_pod.node_that_runs_pods(name.as_str())?;
    let template = repair_pod.template(&remote)?;
    let arguments = [RepairArguments { node: node.name.clone(), yes }.words(), options].concat();
    let (exit, message) = repair_pod.run_pod(&node, &template, &arguments)?;
    // Only a repair that has run to its end gives a script. Anything else is a log, which must not
    // be pasted.
    let is_script = exit != Exit::Other && message.starts_with("# ");
    let mut text = comment(&format!("On the node {}:", node.name))
        + &if is_script { message } else { comment(&message) };
    if !yes && text.lines().any(|line| !line.is_empty() && !line.starts_with('#')) {
        let typed: Vec<_> =
            std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
        let again =
            format!("{} {} --yes", program(), shell_words(typed.iter().map(String::as_str)));
        text += &comment(&format!("\nTo have these steps done, run this here: {again}"));
    }
    show(&text)?;
    Ok(exit)
}

struct RepairPod {
    access: Access,
    /// Chosen here, so that the pod can be deleted even if the reply to its creation is lost.
    pod: String,
    /// What to run on the node if no pod can.
    console_command: String,
    lifetime: Duration,
    is_interrupted: Arc<AtomicBool>,
}

impl RepairPod {
    fn api(&self) -> Access {
        self.access.until(Instant::now() + REQUEST_LIMIT)
    }

    fn no_pod(&self, message: impl Into<String>) -> Problem {
        let hint = format!("run `{}` as root on the node's console", self.console_command);
        Problem::of(Code::NoPod, message).hint(hint)
    }

    fn node_that_runs_pods(&self, name: &str) -> Result<Node, Problem> {
        let refused =
            |cause: &str| Err(self.no_pod(format!("no pod can start on {name}")).because(cause));
        match self.api().node(name) {
            Fact::Failed(fault) => Err(unreachable("the Node", &fault)),
            Fact::Present { value: node, .. }
                if node.labels.get("kubernetes.io/os") == Some("windows") =>
            {
                Err(bad_input(format!("{name} runs Windows, and repair needs Linux")))
            }
            Fact::Present { value: node, .. } if node.is_silent() => {
                refused("its kubelet has stopped reporting to the cluster")
            }
            Fact::Present { value: node, .. } => Ok(node),
            _ => refused("the cluster has no such Node"),
        }
    }

    fn template(&self, remote: &Remote) -> Result<DaemonSet, Problem> {
        let found = self.api().daemon_sets(remote.namespace.as_deref());
        let advice = "give --image, and --namespace if the pod is not to run in kube-system";
        let template = match (found.as_deref(), &remote.image) {
            (Ok([only]), _) => only.clone(),
            (_, Some(_)) => DaemonSet { namespace: "kube-system".into(), ..DaemonSet::default() },
            (Ok([]), None) => {
                return Err(
                    bad_input("the chart is not installed, so the image is not known").hint(advice)
                );
            }
            (Ok(_), None) => {
                return Err(bad_input("the chart is installed more than once").hint(advice));
            }
            (Err(fault), None) => {
                return Err(unreachable("the chart's DaemonSet", fault).hint(advice));
            }
        };
        Ok(DaemonSet {
            namespace: remote.namespace.clone().unwrap_or(template.namespace),
            image: remote.image.clone().unwrap_or(template.image),
            ..template
        })
    }

    /// Deletes the pod however it goes.
    fn run_pod(
        &self,
        node: &Node,
        template: &DaemonSet,
        arguments: &[String],
    ) -> Result<(Exit, String), Problem> {
        for signal in [SIGINT, SIGTERM, SIGHUP] {
            signal_hook::flag::register(signal, self.is_interrupted.clone())
                .map_err(|error| self.no_pod("cannot catch signals").because(error))?;
        }
        let namespace = &template.namespace;
        console::say(format!("starting the pod {namespace}/{} on {}", self.pod, node.name));
        let created = self.api().create_pod(&OneOff {
            name: &self.pod,
            node: &node.name,
            like: template,
            arguments,
            lifetime: self.lifetime,
        });
        let may_exist =
            created.as_ref().err().is_none_or(|fault| fault.kind == FaultKind::Unanswered);
        let created = created.map_err(|fault| self.no_pod("cannot create the pod").because(fault));
        let result = created.and_then(|()| self.await_end(namespace));
        if may_exist && let Err(fault) = self.api().delete_pod(namespace, &self.pod) {
            console::say(format!("warning: the pod may be left: {fault}"));
            console::say(format!(
                "hint: run `kubectl delete pod --namespace {namespace} {}`",
                self.pod
            ));
        }
        result
    }

    fn await_end(&self, namespace: &str) -> Result<(Exit, String), Problem> {
        let start = Instant::now();
        while !self.is_interrupted.load(Ordering::Relaxed) {
            // Repairing a control plane may take its API server away for a moment.
            let (limit, cause) = match self.api().pod_progress(namespace, &self.pod) {
                Ok(Progress::Ended { code, message }) => {
                    return Ok((Exit::of_child(code), message));
                }
                Ok(Progress::Stuck(cause)) => (Duration::ZERO, cause),
                Ok(Progress::Unseen) => (TIME_TO_NOTICE, "kubelet has not taken it up".into()),
                Ok(Progress::Starting) => (TIME_TO_START, "its container has not started".into()),
                Ok(Progress::Running) => (self.lifetime, "kubelet has not reported its end".into()),
                Err(fault) if fault.kind == FaultKind::Unanswered => {
                    (self.lifetime, fault.to_string())
                }
                Err(fault) => (Duration::ZERO, fault.to_string()),
            };
            if start.elapsed() >= limit {
                return Err(self.no_pod("the pod has given no result").because(cause));
            }
            std::thread::sleep(POLL);
        }
        Err(self
            .no_pod("interrupted, perhaps between two steps")
            .hint("run it again to see what is left"))
    }
}

fn unreachable(what: &str, fault: &Fault) -> Problem {
    Problem::lacking(what, fault)
        .with_code(Code::ClusterUnreachable)
        .hint("see that `kubectl get nodes` works with this kubeconfig")
}
