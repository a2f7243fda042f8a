//! The one table that turns a problem and a command into a level.

use super::{Case, Purpose, Staged};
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

/// Collects what the stages report.
pub struct Ledger<'a> {
    case: &'a Case<'a>,
    findings: Vec<Finding>,
    pub rows: Vec<Candidate>,
}

impl Case<'_> {
    pub(super) fn is_stopped_by(&self, problem: &Problem) -> bool {
        level(problem.gravity, self.purpose, self.standing.has_joined()).is_none()
    }
}

impl<'a> Ledger<'a> {
    pub(super) fn new(case: &'a Case) -> Self {
        Self { case, findings: Vec::new(), rows: Vec::new() }
    }

    /// The stage's value, or the first of its problems that stops this command.
    pub(super) fn take<T>(&mut self, staged: Staged<T>) -> Result<T, Failure> {
        self.rows.extend(staged.rows);
        for Problem { gravity, what } in staged.problems {
            let Some(level) = level(gravity, self.case.purpose, self.case.standing.has_joined()) else {
                return Err(what);
            };
            let finding = what.with_unit(self.case.unit()).into_finding(level);
            if !self.findings.contains(&finding) {
                self.findings.push(finding);
            }
        }
        Ok(staged.value)
    }

    /// A review cannot stop anything.
    pub(super) fn close(mut self, choice: Result<Choice, Failure>, review: Staged<()>) -> Decision {
        let choice = self.take(review).and(choice).map_err(|failure| failure.with_unit(self.case.unit()));
        let mut findings = self.findings;
        match self.case.purpose {
            Purpose::Check => findings.sort_by_key(|finding| (finding.level, finding.code)),
            _ => findings.sort_by_key(|finding| finding.level),
        }
        let standing = &self.case.standing;
        Decision {
            choice,
            cloud: standing.cloud_id.clone(),
            disk: standing.disk.owner(),
            candidates: self.rows,
            findings,
        }
    }
}
