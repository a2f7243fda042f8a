//! Findings about a choice. Nothing here can change it.

mod controller;
mod delivery;
mod name;
mod network;
pub mod node;
pub mod own_node;
mod running;

use super::{Case, Purpose, Staged};
use crate::model::{
    code::Code,
    decision::{Candidate, Choice},
    facts::Need,
    finding::Problem,
};

/// `shown` are the rows that the table has already.
pub fn review(case: &Case, choice: Option<&Choice>, shown: &[Candidate]) -> Result<Staged<()>, Need> {
    let mut review = Staged::with((), None);
    let disabled_by = case.facts.kubelet.disabled_by.as_ref();
    if let Some(choice) = choice {
        // The Node is asked for first, so that a silent cloud or DNS server cannot use up its time.
        if case.purpose == Purpose::Check && disabled_by.is_none() {
            own_node::fact(case, choice)?;
        }
        review.problems.extend(name::problems(case, choice));
        review.add(name::drift(case, choice)?, shown);
        review.problems.extend(controller::problems(case, choice)?);
    }
    review.problems.extend(delivery::problems(case, choice));
    if !case.purpose.is_survey() {
        return Ok(review);
    }
    review.add(network::hostnames(case)?, shown);
    let Some(choice) = choice else { return Ok(review) };
    review.add(network::dns(case, choice)?, shown);
    if let Some(setting) = disabled_by {
        let message = format!("this machine runs no kubelet, and so has no Node: {setting}");
        review.problems.push(Problem::note(Code::KubeletDisabled, message));
    } else if case.purpose == Purpose::Check {
        review.problems.extend(running::problems(case, choice)?);
        review.problems.extend(own_node::problems(case, choice)?);
    }
    Ok(review)
}

impl Staged<()> {
    /// A source that an earlier part has a row for gets no second one.
    fn add(&mut self, mut part: Self, shown: &[Candidate]) {
        part.rows.retain(|row| !shown.iter().chain(&self.rows).any(|known| known.source == row.source));
        self.problems.extend(part.problems);
        self.rows.extend(part.rows);
    }
}
