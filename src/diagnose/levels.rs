//! What each command makes of a problem.

use crate::{
    choose::inputs::{Inputs, Occasion},
    model::{Code, Gravity, Level, Problem},
};
use std::ops::Deref;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Goes on past all that it can, on a node that has registered.
    PreStart,
    /// Like `PreStart`, for a script that starts kubelet itself. It may be run at any time.
    PrintFlags,
    Apply,
    /// Like `Apply`, with a look at every source.
    Explain,
    /// Like `Explain`, going on past every fault that it can.
    Check,
}

impl Purpose {
    pub fn is_survey(self) -> bool {
        matches!(self, Self::Explain | Self::Check)
    }

    pub fn occasion(self) -> Occasion {
        Occasion {
            is_start: self == Self::PreStart,
            compares: self.is_survey(),
            spares_api: self == Self::Check,
            adopts_node: self == Self::Apply,
            tolerates: match self {
                Self::PreStart => starts_in_spite_of,
                Self::PrintFlags => |problem, has_registered| {
                    problem.gravity != Gravity::Incomplete
                        && starts_in_spite_of(problem, has_registered)
                },
                Self::Apply => |problem, _| problem.gravity < Gravity::Incomplete,
                Self::Explain => |problem, _| problem.gravity < Gravity::Blocking,
                Self::Check => |problem, _| problem.gravity < Gravity::Fatal,
            },
        }
    }

    /// The level of a problem that has not ended the run.
    pub fn level(self, gravity: Gravity) -> Level {
        match gravity {
            Gravity::Note => Level::Note,
            Gravity::Warning => Level::Warning,
            _ if self == Self::Check => Level::Error,
            _ => Level::Warning,
        }
    }
}

/// A file of ours that is damaged or cannot be read keeps no kubelet from starting.
fn starts_in_spite_of(problem: &Problem, has_registered: bool) -> bool {
    let is_our_file = matches!(problem.code, Code::RecordDamaged | Code::SavedNameInvalid);
    problem.gravity < Gravity::Blocking
        || (problem.gravity == Gravity::Blocking && (has_registered || is_our_file))
}

/// The inputs of the choice, and the command that reviews it.
pub struct Review<'a> {
    pub inputs: Inputs<'a>,
    pub purpose: Purpose,
}

impl<'a> Deref for Review<'a> {
    type Target = Inputs<'a>;

    fn deref(&self) -> &Inputs<'a> {
        &self.inputs
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{model::Code, testing::table::run};

    /// `None` if the problem stops the command.
    fn level(gravity: Gravity, purpose: Purpose, has_joined: bool) -> Option<Level> {
        let problem = crate::model::Problem::new(gravity, Code::Clone, "");
        (purpose.occasion().tolerates)(&problem, has_joined).then(|| purpose.level(gravity))
    }

    #[test]
    fn an_unsound_node_fails_only_check() {
        assert_eq!(level(Gravity::Unsound, Purpose::Check, true), Some(Level::Error));
        assert_eq!(level(Gravity::Unsound, Purpose::Apply, false), Some(Level::Warning));
    }

    #[test]
    fn a_blocking_problem_stops_every_run_but_check_and_a_joined_nodes_start() {
        assert_eq!(level(Gravity::Blocking, Purpose::PreStart, true), Some(Level::Warning));
        assert_eq!(level(Gravity::Blocking, Purpose::PreStart, false), None);
        assert_eq!(level(Gravity::Blocking, Purpose::Apply, true), None);
    }

    #[test]
    fn a_dry_run_goes_on_without_a_file_and_no_run_without_a_name() {
        assert_eq!(level(Gravity::Incomplete, Purpose::Explain, false), Some(Level::Warning));
        assert_eq!(level(Gravity::Fatal, Purpose::PreStart, true), None);
    }

    #[test]
    fn a_finding_and_a_source_are_each_listed_once() {
        let mut world = crate::testing::world::World::new("host");
        world.certify("node");
        let decision = world.decide(Purpose::Check, "").2;
        let found =
            |code| decision.findings.iter().filter(|finding| finding.code() == code).count();
        assert_eq!(found(Code::DropInMissing), 1);
        assert_eq!(decision.candidates.iter().filter(|row| row.source == "hostname").count(), 1);
    }

    #[test]
    fn check_lists_errors_in_the_registrys_order_which_has_causes_first() {
        let findings = run("certificate=a rejected").decision.findings;
        assert_eq!(
            [findings[0].code(), findings[1].code()],
            [Code::LockedOut, Code::DropInMissing]
        );
    }
}
