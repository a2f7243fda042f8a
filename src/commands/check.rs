//! `check`.

use super::{
    publish,
    run::Run,
    streams::{Outcome, emit, show},
};
use crate::{
    cli::{Check, CheckFormat},
    commands::node_source::NodeSource,
    model::{Exit, Level, Report},
    output::{json, prometheus, report, write},
};
use std::time::SystemTime;

pub fn check(run: &Run, arguments: Check) -> Outcome {
    let source = NodeSource::new(arguments.node)?;
    let (situation, decision) = source.examine(run);
    let facts = &situation.facts;
    let is_sound = decision.is_sound() && !(arguments.strict && decision.count(Level::Warning) > 0);
    let own = Report { sound: is_sound, ..publish::own_report(run, &situation, &decision) };
    let metrics = || prometheus::checked(&decision, facts, is_sound, SystemTime::now());
    match arguments.output {
        CheckFormat::Text => show(&report::checked(&decision, facts, is_sound, run.is_verbose))?,
        CheckFormat::Json => emit(&json::checked(&decision, facts, &own))?,
        CheckFormat::Prometheus => emit(&metrics())?,
    };
    // The verdict has been printed, so these two fail on stderr alone, and neither keeps the other
    // from its turn.
    let written = arguments.metrics_file.map(|path| write::replace(&path, metrics()));
    let published = arguments
        .publish
        .then(|| publish::publish(run, &source, &situation, &decision, None).map(drop));
    let failures = [written, published].into_iter().flatten().filter_map(Result::err);
    let exits: Vec<_> = failures.map(|failure| report::fail(&failure)).collect();
    Ok(match &decision.choice {
        _ if is_sound => exits.first().copied().unwrap_or(Exit::Done),
        Err(failure) if failure.exit == Exit::Unanswered && decision.count(Level::Error) == 1 => {
            Exit::Unanswered
        }
        _ => Exit::Conflict,
    })
}
