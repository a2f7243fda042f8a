//! `audit`.

use super::{
    run::Run,
    streams::{Outcome, emit, read_input, show, unusable},
};
use crate::{
    audit::Surroundings,
    cli::{AuditArguments, Format, program},
    cloud, cluster,
    cluster::{
        access::Access,
        target::{Kubeconfig, Target},
    },
    console,
    model::{Code, Exit, Installation, Level, Problem, Report, Scope, quoted},
    output::{audit::audited, json},
};
use std::{
    path::Path,
    time::{Duration, Instant, SystemTime},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const TIME_FOR_THE_CHART: Duration = Duration::from_secs(5);

pub fn audit(run: &Run, arguments: AuditArguments) -> Outcome {
    let given = run.valid_given()?;
    let reports = arguments.reports.as_deref().map(read_reports).transpose()?.unwrap_or_default();
    let mut installation = None;
    let nodes = match &arguments.nodes {
        Some(path) => {
            let hint = "give it the output of `kubectl get nodes -o json`";
            cluster::file::read(path).map_err(|cause| unusable("--nodes", path, cause, hint))?
        }
        None => {
            let kubeconfig = arguments.kubeconfig.map_or(Kubeconfig::Usual, Kubeconfig::Given);
            let target = Target {
                context: arguments.context,
                ..Target::new(kubeconfig, &run.root, given.dns_server)
            };
            let access = Access::new(target, run.start + given.timeout.unwrap_or(DEFAULT_TIMEOUT));
            let nodes = access.nodes().map_err(|fault| {
                let hint = format!(
                    "if kubectl works with this kubeconfig, run `kubectl get nodes -o json | {} audit --nodes -`",
                    program()
                );
                Problem::lacking("the cluster's Nodes", &fault).with_code(Code::ClusterUnreachable).hint(hint)
            })?;
            installation = find_chart(access);
            nodes
        }
    };
    let scope = Scope {
        names: arguments.names,
        selector: arguments.selector,
        ignored: arguments.ignore,
        requires_protection: arguments.require_protected,
    };
    let named_cloud = given.named_cloud().map(|id| cloud::get(&id));
    let now = SystemTime::now();
    let surroundings = Surroundings {
        reports: &reports,
        named_cloud,
        installation: installation.as_ref(),
        program: program(),
        now,
    };
    let audit = crate::audit::audit(&nodes, &scope, &surroundings);
    let is_sound = audit.is_free_of(if arguments.strict { Level::Warning } else { Level::Error });
    match arguments.output {
        Format::Text => show(&audited(&audit, is_sound, run.is_verbose))?,
        Format::Json => emit(&json::audited(&audit, is_sound, now))?,
    };
    Ok(if is_sound { Exit::Done } else { Exit::Conflict })
}

/// An audit needs only the right to list Nodes, so it goes on without this.
fn find_chart(access: Access) -> Option<Installation> {
    let access = access.until(access.deadline.min(Instant::now() + TIME_FOR_THE_CHART));
    let [daemon_set] = <[_; 1]>::try_from(access.daemon_sets(None).ok()?).ok()?;
    let stuck = access.stuck_pods(&daemon_set.namespace).unwrap_or_default();
    Some(Installation { daemon_set, stuck })
}

/// One node that gave no usable report must not hide the others, so it is named and skipped.
fn read_reports(folder: &Path) -> Result<Vec<Report>, Problem> {
    let hint = "give it a folder with each node's `kube-nodename check --output json`";
    let entries = std::fs::read_dir(folder)
        .map_err(|error| unusable("--reports", folder, error.to_string(), hint))?;
    let mut paths: Vec<_> = entries
        .filter_map(|entry| Some(entry.ok()?.path()))
        .filter(|path| path.is_file())
        .collect();
    paths.retain(|path| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json")));
    paths.sort();
    let mut reports = Vec::new();
    for path in paths {
        let file = path.file_name().unwrap_or_default().display().to_string();
        let parse = |text: String| -> Result<Report, String> {
            match text.trim() {
                "" => Err("it is empty, so that check has probably failed".into()),
                text => serde_json::from_str(text)
                    .map_err(|_| "it is not the output of `check --output json`".into()),
            }
        };
        match read_input(&path).and_then(parse) {
            Ok(mut report) => {
                report.origin = file;
                reports.push(report);
            }
            Err(cause) => {
                console::say(format!("warning: the report {} is skipped: {cause}", quoted(&file)))
            }
        }
    }
    Ok(reports)
}
