//! The one table that turns a problem and a command into a level, and the ledger that collects the
//! results.

use super::{Case, Purpose};
use crate::model::{
    decision::{Candidate, Choice, Decision},
    finding::{Failure, Finding, Gravity, Level, Problem},
};

/// `None` if the problem stops the command.
pub fn level(gravity: Gravity, purpose: Purpose, has_joined: bool) -> Option<Level> {
    use Gravity::*;
    use Purpose::*;
    match (gravity, purpose) {
        (Note, _) => Some(Level::Note),
        (Unsound | Blocking | Incomplete, Check) => Some(Level::Error),
        (Warning | Unsound, _) | (Incomplete, Explain) => Some(Level::Warning),
        (Blocking | Incomplete, PreStart) if has_joined => Some(Level::Warning),
        (Blocking | Incomplete | Fatal, _) => None,
    }
}

/// Collects the findings, and the rows of the table in `explain`.
pub struct Ledger<'a> {
    case: &'a Case<'a>,
    findings: Vec<Finding>,
    rows: Vec<Candidate>,
}

impl<'a> Ledger<'a> {
    pub fn new(case: &'a Case) -> Self {
        Self { case, findings: Vec::new(), rows: Vec::new() }
    }

    /// Turns the problems into findings, up to the first that stops this command, which it returns.
    pub fn raise(&mut self, problems: impl IntoIterator<Item = Problem>) -> Result<(), Failure> {
        for Problem { gravity, what } in problems {
            let what = if self.case.terms.etcd.is_some() { what.with_etcd() } else { what }
                .with_unit(self.case.unit());
            let Some(level) = level(gravity, self.case.purpose, self.case.standing.has_joined())
            else {
                return Err(what);
            };
            let finding = what.into_finding(level);
            if !self.findings.contains(&finding) {
                self.findings.push(finding);
            }
        }
        Ok(())
    }

    pub fn show(&mut self, rows: impl IntoIterator<Item = Candidate>) {
        self.rows.extend(rows);
    }

    /// Like `show`, leaving out the sources that have a row already.
    pub fn show_new(&mut self, mut rows: Vec<Candidate>) {
        rows.retain(|row| self.rows.iter().all(|shown| shown.source != row.source));
        self.show(rows);
    }

    pub fn close(self, choice: Result<Choice, Failure>) -> Decision {
        let Self { case, mut findings, rows } = self;
        match case.purpose {
            Purpose::Check => findings.sort_by_key(|finding| (finding.level, finding.code)),
            _ => findings.sort_by_key(|finding| finding.level),
        }
        Decision {
            choice: choice.map_err(|failure| failure.with_unit(case.unit())),
            cloud: case.standing.cloud_id.clone(),
            has_controller: case.has_controller(),
            disk: case.standing.disk.owner(),
            sighting: case.standing.sighting.clone(),
            candidates: rows,
            findings,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{model::code::Code, testing::table::run};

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
        let found = |code| decision.findings.iter().filter(|finding| finding.code == code).count();
        assert_eq!(found(Code::DropInMissing), 1);
        assert_eq!(decision.candidates.iter().filter(|row| row.source == "hostname").count(), 1);
    }

    #[test]
    fn check_lists_errors_in_the_registrys_order_which_has_causes_first() {
        let findings = run("certificate=a rejected").decision.findings;
        assert_eq!([findings[0].code, findings[1].code], [Code::LockedOut, Code::DropInMissing]);
    }
}
