//! Tables of examples for the rules in `choose/` and `diagnose/`. A case is a [`machine`], then `|`, and then a
//! command with its options: `aws certificate=old | check --node-ip=ipv4`.

use super::{
    sketch::machine,
    world::{Ending, World},
};
use crate::{
    diagnose::levels::Purpose,
    model::{Choice, Code, Decision, Detail, Facts, Finding, Need, Patience},
    options::Options,
    repair::gate::Examination,
};
use std::fmt::Debug;

pub struct Outcome {
    pub facts: Facts,
    pub options: Options,
    pub decision: Decision,
    pub needs: Vec<Need>,
}

/// The command is `check` if the case has none.
pub fn run(case: &str) -> Outcome {
    run_changed(case, |_| ())
}

/// For what the words cannot say.
pub fn run_changed(case: &str, change: impl FnOnce(&mut World)) -> Outcome {
    let (description, line) = case.split_once("| ").unwrap_or((case, "check"));
    let (command, flags) = line.split_once(' ').unwrap_or((line, ""));
    let purpose = match command {
        "pre-start" => Purpose::PreStart,
        "apply" => Purpose::Apply,
        "explain" => Purpose::Explain,
        "check" => Purpose::Check,
        _ => panic!("{command}"),
    };
    let mut world = machine(description);
    change(&mut world);
    let (facts, options, decision) = world.decide(purpose, &flags.replace("--", ""));
    Outcome { facts, options, decision, needs: world.needs.take() }
}

impl Outcome {
    pub fn exam(&self) -> Examination<'_> {
        Examination { facts: &self.facts, options: &self.options, decision: &self.decision }
    }

    #[track_caller]
    pub fn choice(&self) -> &Choice {
        self.decision.choice.as_ref().unwrap()
    }

    #[track_caller]
    pub fn finding(&self, code: Code) -> Finding {
        self.decision.all_findings().find(|finding| finding.code() == code).unwrap()
    }

    /// `error`, `warning`, `note`, `none`, or `stops` if it has ended the run.
    pub fn level(&self, code: Code) -> String {
        let finding = self.decision.findings.iter().find(|finding| finding.code() == code);
        match &self.decision.choice {
            Err(failure) if failure.code == code => "stops".into(),
            _ => finding.map_or("none".into(), |finding| finding.level.to_string()),
        }
    }

    pub fn questions(&self) -> Vec<(Patience, Vec<Detail>)> {
        let question = |need: &Need| match need {
            Need::Instance(_, patience, details) => Some((*patience, details.clone())),
            _ => None,
        };
        self.needs.iter().filter_map(question).collect()
    }

    pub fn has_asked_the_cloud(&self) -> bool {
        !self.questions().is_empty()
    }
}

/// Lists every case whose value is not the expected one.
#[track_caller]
pub fn each<T: Debug + PartialEq<E>, E: Debug>(value: impl Fn(&str) -> T, table: &[(&str, E)]) {
    let mut wrong = String::new();
    for (case, expected) in table {
        let actual = value(case);
        if actual != *expected {
            wrong += &format!("\n[{case}] gives {actual:?}, not {expected:?}");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

/// The level of this finding in each case.
#[track_caller]
pub fn levels(code: Code, table: &[(&str, &str)]) {
    each(|case| run(case).level(code), table);
}

/// A part of the choice in each case, or the code of the failure.
#[track_caller]
pub fn choices(part: impl Fn(&Choice) -> String, table: &[(&str, &str)]) {
    let value = |case: &str| match &run(case).decision.choice {
        Ok(choice) => part(choice),
        Err(failure) => failure.code.as_str().into(),
    };
    each(value, table);
}

/// The name in each case, or the code of the failure.
#[track_caller]
pub fn names(table: &[(&str, &str)]) {
    choices(|choice| choice.name.to_string(), table);
}

/// How the start of each machine ends: with a name, `steps aside` or `holds`.
#[track_caller]
pub fn starts(table: &[(&str, &str)]) {
    let ending = |description: &str| match machine(description).start() {
        Ending::Delivers(name) => name,
        Ending::StepsAside => "steps aside".into(),
        Ending::Holds => "holds".into(),
    };
    each(ending, table);
}
