//! What we tell the operator: findings, and the failures that end a run.

use super::{
    code::Code,
    fact::{Fault, FaultKind},
};
use serde::Serialize;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warning,
    Note,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub code: Code,
    pub level: Level,
    pub message: String,
    pub consequence: &'static str,
    pub remedy: String,
}

impl Finding {
    pub fn new(level: Level, code: Code, message: impl Into<String>) -> Self {
        Self { code, level, message: message.into(), consequence: code.consequence(), remedy: code.remedy().into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "u8")]
pub enum Exit {
    Done = 0,
    Other = 1,
    Usage = 2,
    Unanswered = 3,
    Conflict = 4,
}

impl From<Exit> for u8 {
    fn from(exit: Exit) -> u8 {
        exit as u8
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Failure {
    pub code: Code,
    #[serde(rename = "exit_code")]
    pub exit: Exit,
    pub message: String,
    pub causes: Vec<String>,
    pub hint: String,
}

impl Failure {
    pub fn new(exit: Exit, code: Code, message: impl Into<String>) -> Self {
        Self { code, exit, message: message.into(), causes: Vec::new(), hint: code.remedy().into() }
    }

    pub fn conflict(code: Code, message: impl Into<String>) -> Self {
        Self::new(Exit::Conflict, code, message)
    }

    /// A fact is needed, and its source failed.
    pub fn lacking(what: &str, fault: &Fault) -> Self {
        let (exit, code) = match fault.kind {
            FaultKind::Unanswered => (Exit::Unanswered, Code::SourceUnanswered),
            FaultKind::Refused | FaultKind::Damaged => (Exit::Other, Code::SourceFailed),
            FaultKind::Misconfigured => (Exit::Usage, Code::ConfigInvalid),
            FaultKind::Unreadable => (Exit::Other, Code::Incomplete),
            FaultKind::NotRecorded => (Exit::Usage, Code::NotRecorded),
        };
        Self::new(exit, code, format!("cannot get {what}")).because(fault)
    }

    pub fn because(mut self, cause: impl ToString) -> Self {
        self.causes.push(cause.to_string());
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = hint.into();
        self
    }

    /// The same trouble, for a run that goes on.
    pub fn into_finding(self, level: Level) -> Finding {
        let message =
            if self.causes.is_empty() { self.message } else { format!("{}: {}", self.message, self.causes.join("; ")) };
        Finding { remedy: self.hint, ..Finding::new(level, self.code, message) }
    }
}
