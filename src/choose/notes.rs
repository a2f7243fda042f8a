//! What the stages report along the way.

use super::inputs::Inputs;
use crate::model::{Candidate, Problem};

/// The problems met so far, and the rows of the table in `explain`.
pub struct Notes {
    pub problems: Vec<Problem>,
    pub rows: Vec<Candidate>,
    tolerates: fn(&Problem, bool) -> bool,
    has_registered: bool,
}

impl Notes {
    pub fn new(inputs: &Inputs) -> Self {
        Self {
            problems: Vec::new(),
            rows: Vec::new(),
            tolerates: inputs.occasion.tolerates,
            has_registered: inputs.state.has_registered(),
        }
    }

    /// Notes the problems, up to the first that ends the choice, which it returns.
    pub fn raise(&mut self, problems: impl IntoIterator<Item = Problem>) -> Result<(), Problem> {
        for problem in problems {
            if !(self.tolerates)(&problem, self.has_registered) {
                return Err(problem);
            }
            self.problems.push(problem);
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
}
