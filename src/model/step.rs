//! How a pure function says that it cannot go on.

use super::{facts::Need, finding::Problem};

#[derive(Debug, derive_more::From)]
pub enum Stop {
    /// A fact has to be gathered first.
    Need(Need),
    Fail(Problem),
}

pub type Step<T> = Result<T, Stop>;

/// Passes a need on, and leaves a failure to the caller.
pub fn settle<T>(step: Step<T>) -> Result<Result<T, Problem>, Need> {
    match step {
        Ok(value) => Ok(Ok(value)),
        Err(Stop::Fail(failure)) => Ok(Err(failure)),
        Err(Stop::Need(need)) => Err(need),
    }
}

/// What a source has to say. If it times out, that is a [`Stop`] instead: the run fails, and does
/// not fall back to the next source.
pub enum Answer {
    Found(Value),
    /// It has no value, for this reason.
    Missing(String),
}

pub struct Value {
    pub raw: String,
    pub reason: String,
    /// Says that the cloud did not confirm it, and why.
    pub unconfirmed: Option<String>,
}

pub fn found(raw: impl Into<String>, reason: impl Into<String>) -> Step<Answer> {
    Ok(Answer::Found(Value { raw: raw.into(), reason: reason.into(), unconfirmed: None }))
}

pub fn missing(why: impl Into<String>) -> Step<Answer> {
    Ok(Answer::Missing(why.into()))
}
