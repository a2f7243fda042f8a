//! `explain`, `print` and `check`, which write nothing.

use super::{Outcome, Run, Situation, bad_input, emit, log_warnings};
use crate::{
    cli::{Explain, Format, Printable},
    config,
    decide::Purpose,
    log,
    model::{
        facts::{FORMAT, Facts},
        finding::{Exit, Failure, Level},
        node::Node,
    },
    output::{plan, report, units},
    root::{self, MIB},
};
use std::{fs::File, io, path::Path};

const INPUT_LIMIT: u64 = 16 * MIB;

pub fn explain(run: &Run, arguments: Explain) -> Outcome {
    let (decision, situation) = match &arguments.facts {
        Some(path) => {
            let facts = read_input(
                "--facts",
                path,
                "give it the output of `kube-nodename explain --output json`",
                parse_facts,
            )?;
            // The node's own configuration is among the facts, and the flags given now lie over it.
            let options = config::resolve(&run.flags, &facts.saved.config);
            let mut situation = Situation { facts, options, purpose: Purpose::Explain, deadline: run.start };
            (situation.decide_offline(), situation)
        }
        None => {
            let mut situation = run.look(Purpose::Explain);
            (situation.decide(&run.root), situation)
        }
    };
    let Situation { facts, options, .. } = situation;
    // Only the names of the files are shown, so the path in the drop-in matters only if `apply` would refuse it.
    let binary = || {
        if arguments.facts.is_none()
            && let Err(Failure { message, hint, .. }) = units::binary_path(&run.root)
        {
            log::say(format!("warning: apply would fail, because {message}\nhint: {hint}"));
        }
        Ok::<_, Failure>(String::new())
    };
    let changes = match &decision.choice {
        Ok(choice) => plan::apply(&facts, &options.given, choice, binary)?,
        Err(_) => Vec::new(),
    };
    let files = plan::written(&changes);
    emit(&match arguments.output {
        Format::Text => report::explanation(&decision, &files),
        Format::Json => report::explanation_json(&decision, &files, &facts),
    })?;
    decision.choice.map(|_| Exit::Done)
}

pub fn print(run: &Run, value: Printable) -> Outcome {
    let decision = run.look(Purpose::Apply).decide(&run.root);
    log_warnings(&decision);
    let choice = decision.choice?;
    let text = match value {
        Printable::Name => choice.name.to_string(),
        Printable::ProviderId => choice.provider_id_text(),
        Printable::NodeIp => choice.node_ip_text(),
        Printable::KubeletArgs => choice.flags().join(" "),
    };
    emit(&format!("{text}\n"))
}

pub fn check(run: &Run, node: Option<&Path>, format: Format) -> Outcome {
    let hint = "give it the output of `kubectl get node NAME -o json`";
    let node = node.map(|path| read_input("--node", path, hint, Node::parse)).transpose()?;
    let mut situation = run.look(Purpose::Check);
    situation.facts.node = node;
    let mut decision = situation.decide(&run.root);

    let failure = decision.choice.as_ref().err();
    let is_unanswered = failure.is_some_and(|failure| failure.exit == Exit::Unanswered);
    decision.findings.splice(..0, failure.map(|failure| failure.clone().into_finding(Level::Error)));
    emit(&match format {
        Format::Text => report::checked(&decision),
        Format::Json => report::checked_json(&decision),
    })?;
    Ok(match decision.findings.iter().filter(|finding| finding.level == Level::Error).count() {
        0 => Exit::Done,
        1 if is_unanswered => Exit::Unanswered,
        _ => Exit::Conflict,
    })
}

/// A file named on the command line, or stdin for `-`. It may be a pipe, and `--root` does not apply.
fn read_input<T>(flag: &str, path: &Path, hint: &str, parse: fn(&str) -> Result<T, String>) -> Result<T, Failure> {
    let bytes = match path.to_str() {
        Some("-") => root::read_limited(io::stdin(), INPUT_LIMIT),
        _ => File::open(path).and_then(|file| root::read_limited(file, INPUT_LIMIT)),
    };
    let parsed = bytes.map_err(|error| error.to_string()).and_then(root::decode).and_then(|text| parse(&text));
    parsed.map_err(|cause| bad_input(format!("cannot use {flag} {}", path.display())).because(cause).hint(hint))
}

fn parse_facts(text: &str) -> Result<Facts, String> {
    let mut report: serde_json::Value =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| format!("not JSON: {error}"))?;
    match (report["version"].as_u64(), report.get_mut("facts")) {
        (Some(version), _) if version != u64::from(FORMAT) => {
            Err(format!("it has format version {version}, and this release reads version {FORMAT}"))
        }
        (Some(_), Some(facts)) => serde_json::from_value(facts.take()).map_err(|error| error.to_string()),
        _ => Err("it has no version and facts".into()),
    }
}
