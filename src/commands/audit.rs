//! `audit`.

use super::{Outcome, Run, emit, read_input, show, unusable};
use crate::{
    cli::{AuditArguments, Format},
    cloud,
    cluster::{self, Access, Kubeconfig},
    console, decide,
    model::{
        audit::Scope,
        code::Code,
        finding::{Exit, Failure, Level},
        quoted,
        report::Report,
    },
    net::dns::Dns,
    output::{audit::audited, json},
};
use std::{
    path::Path,
    time::{Duration, SystemTime},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

pub fn audit(run: &Run, arguments: AuditArguments) -> Outcome {
    let given = run.valid_given()?;
    let reports = arguments.reports.as_deref().map(read_reports).transpose()?.unwrap_or_default();
    let nodes = match &arguments.nodes {
        Some(path) => {
            let hint = "give it the output of `kubectl get nodes -o json`";
            cluster::file::read(path).map_err(|cause| unusable("--nodes", path, cause, hint))?
        }
        None => {
            let access = Access {
                kubeconfig: arguments.kubeconfig.map_or(Kubeconfig::Usual, Kubeconfig::Given),
                context: arguments.context,
                server: None,
                root: run.root.clone(),
                dns: Dns::new(&run.root, given.dns_server),
                deadline: run.start + given.timeout.unwrap_or(DEFAULT_TIMEOUT),
            };
            access.nodes().map_err(|fault| {
                let hint = "if kubectl works with this kubeconfig, run `kubectl get nodes -o json | kube-nodename audit --nodes -`";
                Failure::lacking("the cluster's Nodes", &fault).with_code(Code::ClusterUnreachable).hint(hint)
            })?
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
    let audit = decide::audit::audit(&nodes, &reports, &scope, named_cloud, now);
    let is_sound = audit.is_free_of(if arguments.strict { Level::Warning } else { Level::Error });
    match arguments.output {
        Format::Text => show(&audited(&audit, is_sound, run.is_verbose))?,
        Format::Json => emit(&json::audited(&audit, is_sound, now))?,
    };
    Ok(if is_sound { Exit::Done } else { Exit::Conflict })
}

/// One node that gave no usable report must not hide the others, so it is named and skipped.
fn read_reports(folder: &Path) -> Result<Vec<Report>, Failure> {
    let hint = "give it a folder with each node's `kube-nodename check --output json`";
    let entries = std::fs::read_dir(folder).map_err(|error| unusable("--reports", folder, error.to_string(), hint))?;
    let mut paths: Vec<_> =
        entries.filter_map(|entry| Some(entry.ok()?.path())).filter(|path| path.is_file()).collect();
    paths.retain(|path| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json")));
    paths.sort();
    let mut reports = Vec::new();
    for path in paths {
        let file = path.file_name().unwrap_or_default().display().to_string();
        let parse = |text: String| -> Result<Report, String> {
            match text.trim() {
                "" => Err("it is empty, so that check has probably failed".into()),
                text => serde_json::from_str(text).map_err(|_| "it is not the output of `check --output json`".into()),
            }
        };
        match read_input(&path).and_then(parse) {
            Ok(mut report) => {
                report.origin = file;
                reports.push(report);
            }
            Err(cause) => console::say(format!("warning: the report {} is skipped: {cause}", quoted(&file))),
        }
    }
    Ok(reports)
}
