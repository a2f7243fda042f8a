//! `explain` and `print`, which write nothing.

use super::{
    run::{Run, Situation},
    streams::{Outcome, emit, log_warnings, read_input, show, unusable},
};
use crate::{
    cli::{Explain, Format, Printable},
    commands::streams::tolerate,
    console,
    diagnose::levels::Purpose,
    model::{Code, Exit, FORMAT, Facts, Problem, Refusal},
    options::Options,
    output::{json, plan, report, units, write},
};

pub fn explain(run: &Run, arguments: Explain) -> Outcome {
    let (decision, situation) = match &arguments.facts {
        Some(path) => {
            let hint = "give it the output of `kube-nodename explain --output json`";
            let facts = read_input(path)
                .and_then(|text| parse_facts(&text))
                .map_err(|cause| unusable("--facts", path, cause, hint))?;
            // Options on the command line override the recorded configuration.
            let options = Options::for_machine(&run.given(), &facts);
            let mut situation =
                Situation { facts, options, purpose: Purpose::Explain, deadline: run.start };
            (situation.decide_offline(), situation)
        }
        None => {
            let mut situation = run.read_machine(Purpose::Explain);
            (situation.decide(&run.root), situation)
        }
    };
    let Situation { facts, options, .. } = situation;
    let is_replay = arguments.facts.is_some();
    let files = decision.choice.as_ref().map_err(Problem::clone).and_then(|choice| {
        // Only the names of the files are shown, so a replay needs no path for the drop-in.
        let binary = || if is_replay { Ok(String::new()) } else { units::binary_path(&run.root) };
        let mut changes = plan::apply(&facts, &options, choice, binary)?;
        if !is_replay {
            write::refuse_read_only(&run.root, &changes)?;
        }
        changes.extend(plan::pin(&facts, choice)?);
        Ok(plan::written(&changes, plan::running_hostname(&facts, &options, choice)))
    });
    match arguments.output {
        Format::Text => show(&report::explanation(&decision, files.as_deref().ok(), &facts))?,
        Format::Json => emit(&json::explanation(&decision, &files, &facts))?,
    };
    Ok(files.map_or_else(|failure| report::fail(&failure), |_| Exit::Done))
}

pub fn print(run: &Run, value: Printable) -> Outcome {
    let is_for_kubelet = matches!(value, Printable::KubeletArgs);
    let purpose = if is_for_kubelet { Purpose::PrintFlags } else { Purpose::Apply };
    let decision = run.read_machine(purpose).decide(&run.root);
    log_warnings(&decision);
    for doubt in decision.findings.iter().filter(|it| it.code() == Code::NameProvisional) {
        console::say(report::finding(doubt, false));
    }
    let is_held = decision.is_owed || matches!(decision.refusal, Some(Refusal::Hold(_)));
    let choice = match decision.choice {
        // Where `pre-start` steps aside, kubelet gets no flags.
        Err(failure) if is_for_kubelet && !is_held && failure.code != Code::Incomplete => {
            tolerate(Err(failure));
            return emit("\n");
        }
        choice => choice?,
    };
    let text = match value {
        Printable::Name => choice.name.to_string(),
        Printable::ProviderId => choice.provider_id_text(),
        Printable::NodeIp => choice.node_ip_text(),
        Printable::KubeletArgs => choice.flags().join(" "),
    };
    emit(&format!("{text}\n"))
}

fn parse_facts(text: &str) -> Result<Facts, String> {
    let mut report: serde_json::Value =
        serde_json::from_str(text).map_err(|error| format!("not JSON: {error}"))?;
    match (report["version"].as_u64(), report.get_mut("facts").filter(|it| it["saved"].is_object()))
    {
        (Some(version), _) if version != u64::from(FORMAT) => {
            Err(format!("it has format version {version}, and this release reads version {FORMAT}"))
        }
        (Some(_), Some(facts)) => {
            // Release 0.1.0 tells only whether the kubeconfig exists.
            if let Some(kubelet) = facts
                .get_mut("kubelet")
                .filter(|it| it["joined"] == true && it.get("kubeconfig").is_none())
            {
                kubelet["kubeconfig"] = kubelet["flags"]["kubeconfig"].clone();
            }
            serde_json::from_value(facts.take()).map_err(|error| error.to_string())
        }
        _ => Err("it has no version and facts".into()),
    }
}
