//! Whether the files that the answer rests on could be read and understood.

use super::inputs::Inputs;
use crate::model::{Code, Facts, FaultKind, Problem, join};

pub fn problems(inputs: &Inputs) -> Vec<Problem> {
    let mut problems = Vec::from_iter(unreadable(inputs.facts));
    if !inputs.options.problems.is_empty() {
        let problem = Problem::of(Code::ConfigInvalid, "the configuration is invalid");
        problems.push(problem.because_of(&inputs.options.problems));
    }
    let damage =
        inputs.facts.saved.record.fault().filter(|fault| fault.kind != FaultKind::Unreadable);
    problems.extend(
        damage.map(|it| Problem::of(Code::RecordDamaged, "the record is damaged").because(it)),
    );
    problems
}

/// A file that we may not read could hold another name, so it must not be treated as missing.
fn unreadable(facts: &Facts) -> Option<Problem> {
    let Facts { saved, kubelet, .. } = facts;
    let mut faults = vec![
        saved.config.fault(),
        saved.chart_config.fault(),
        saved.name.fault(),
        saved.record.fault(),
    ];
    if facts.record().is_some() {
        faults.extend([facts.fingerprint.fault(), facts.serial.fault()]);
    }
    faults.push(kubelet.client_certificate.fault());
    if kubelet.client_certificate.is_absent() {
        faults.push(kubelet.serving_certificate.fault());
    }
    let all = faults.into_iter().flatten().chain(&kubelet.faults);
    let paths = join(
        all.filter(|fault| fault.kind == FaultKind::Unreadable).map(|fault| &fault.origin),
        ", ",
    );
    let message = format!("the answer is incomplete: no permission to read {paths}");
    (!paths.is_empty()).then(|| Problem::of(Code::Incomplete, message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::{Fact, paths},
        testing::table::{levels, run_changed},
    };

    #[test]
    fn a_bad_configuration_stops_every_start_but_a_joined_nodes() {
        levels(
            Code::ConfigInvalid,
            &[
                ("bad-config | pre-start", "stops"),
                ("bad-config certificate=a | pre-start", "warning"),
                ("| pre-start", "none"),
            ],
        );
    }

    #[test]
    fn a_record_that_cannot_be_parsed_stops_apply() {
        let outcome = run_changed("| apply", |world| world.write(paths::RECORD, "{"));
        assert_eq!(outcome.level(Code::RecordDamaged), "stops");
    }

    #[test]
    fn a_file_that_needs_root_is_not_taken_for_missing() {
        let level = |kind: FaultKind| {
            let fault = Fact::Failed(kind.at("pki", "denied"));
            run_changed("| apply", |world| world.kubelet.serving_certificate = fault)
                .level(Code::Incomplete)
        };
        assert_eq!([FaultKind::Unreadable, FaultKind::Damaged].map(level), ["stops", "none"]);
    }
}
