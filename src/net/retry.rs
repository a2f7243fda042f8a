//! Attempts under one deadline, keeping the last real cause of failure.

use super::backoff::Policy;
use crate::model::{Fault, FaultKind};
use std::{error::Error, time::Instant};
use tokio::time::{sleep, timeout_at};

/// Why one attempt gave nothing.
#[derive(Debug)]
pub enum AttemptError {
    Retryable(String),
    Throttled(String),
    /// No connection came about.
    Unreachable(String),
    /// Asking again would not help.
    Refused(String),
    /// The reply can be of no use, whatever it says.
    Damaged(String),
}

pub const REPLY_LIMIT: usize = 1 << 20;

impl AttemptError {
    pub fn too_large() -> Self {
        Self::Damaged(format!("the reply is larger than the limit of {} KiB", REPLY_LIMIT >> 10))
    }

    pub fn cause(&self) -> &str {
        let (Self::Retryable(cause)
        | Self::Throttled(cause)
        | Self::Unreachable(cause)
        | Self::Refused(cause)
        | Self::Damaged(cause)) = self;
        cause
    }
}

pub struct Tries {
    policy: Policy,
    deadline: Instant,
    origin: String,
    /// The last thing that the other side did, as opposed to our own timeouts.
    cause: Option<String>,
    hung: bool,
    if_silent: &'static str,
}

impl Tries {
    pub fn new(policy: Policy, deadline: Instant, origin: String) -> Self {
        Self { policy, deadline, origin, cause: None, hung: false, if_silent: "" }
    }

    /// Adds this text to the error, if the other side never does anything at all.
    pub fn if_silent(self, advice: &'static str) -> Self {
        Self { if_silent: advice, ..self }
    }

    /// Repeats `attempt` until it succeeds, is refused or runs out of time. After a failed
    /// connection, `reconnect` takes the place of the pause; it returns false if it has no better
    /// way to wait.
    pub async fn run<T>(
        mut self,
        mut attempt: impl AsyncFnMut() -> Result<T, AttemptError>,
        reconnect: impl AsyncFn() -> bool,
    ) -> Result<T, Fault> {
        match timeout_at(self.deadline.into(), self.repeat(&mut attempt, &reconnect)).await {
            Ok(result) => result,
            Err(_) => {
                let cause = match (self.cause, self.hung) {
                    (Some(cause), false) => format!("time ran out; the last error was: {cause}"),
                    (Some(cause), true) => format!("{HUNG}; the last error was: {cause}"),
                    (None, _) => format!("{HUNG}{}", self.if_silent),
                };
                Err(FaultKind::Unanswered.at(self.origin, cause))
            }
        }
    }

    async fn repeat<T>(
        &mut self,
        attempt: &mut impl AsyncFnMut() -> Result<T, AttemptError>,
        reconnect: &impl AsyncFn() -> bool,
    ) -> Result<T, Fault> {
        loop {
            let answer = tokio::time::timeout(self.policy.attempt, attempt()).await;
            self.hung = answer.is_err();
            let (error, backoff) = match answer {
                Ok(Ok(value)) => return Ok(value),
                Ok(Err(error @ AttemptError::Throttled(_))) => {
                    (Some(error), &mut self.policy.throttled)
                }
                other => (other.ok().and_then(Result::err), &mut self.policy.passing),
            };
            let cause = error.as_ref().map(|error| error.cause().to_owned());
            log::debug!(
                "{}: {}",
                self.origin,
                cause.as_deref().unwrap_or("no complete answer in time")
            );
            self.cause = cause.or(self.cause.take());
            match error {
                Some(AttemptError::Refused(cause)) => {
                    return Err(FaultKind::Refused.at(&self.origin, cause));
                }
                Some(AttemptError::Damaged(cause)) => {
                    return Err(FaultKind::Damaged.at(&self.origin, cause));
                }
                Some(AttemptError::Unreachable(_)) if reconnect().await => {
                    log::debug!("{}: retrying, now that it takes connections", self.origin);
                    continue;
                }
                Some(_) => {}
                None => self.policy.attempt *= 2,
            }
            let pause = backoff.pause();
            log::debug!("{}: retrying in {pause:.0?}", self.origin);
            sleep(pause).await;
        }
    }
}

pub const HUNG: &str = "timed out with no complete answer";

/// The innermost error of a chain. The outer ones say only that a request failed, and may quote a
/// proxy's password.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    anyhow::Chain::new(error).last().unwrap_or(error).to_string()
}
