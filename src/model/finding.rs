//! What we tell the operator: findings, and the failures that end a run.

use super::{
    code::Code,
    fact::{Fault, FaultKind},
    secrets::{without_logins, without_quotations},
};
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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
    /// The message without the causes, which may quote a file, a journal or a library.
    #[serde(skip)]
    headline: String,
}

impl Finding {
    /// In our own words alone.
    pub fn for_publishing(self) -> Self {
        Self {
            message: without_quotations(&self.headline),
            remedy: without_logins(&self.remedy),
            ..self
        }
    }
}

/// How much a problem matters. `diagnose::levels` says what each command makes of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gravity {
    Note,
    Warning,
    /// The node is not sound, but a name can be chosen and delivered.
    Unsound,
    /// Like `Blocking`, except that a dry run still shows what it can.
    Incomplete,
    /// A new node must not go on. A joined one must.
    Blocking,
    /// There is no name to go on with.
    Fatal,
}

/// What a stage reports, before the command is taken into account.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub gravity: Gravity,
    pub what: Failure,
}

impl Problem {
    /// With the gravity that the registry gives this code.
    pub fn of(code: Code, message: impl Into<String>) -> Self {
        Self::new(code.gravity(), code, message)
    }

    pub fn blocking(what: Failure) -> Self {
        Self { gravity: Gravity::Blocking, what }
    }

    pub fn fatal(what: Failure) -> Self {
        Self { gravity: Gravity::Fatal, what }
    }

    /// For a code whose gravity depends on the case, as the registry's `exceptions` say.
    pub fn new(gravity: Gravity, code: Code, message: impl Into<String>) -> Self {
        Self { gravity, what: Failure::conflict(code, message) }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { what: self.what.hint(hint), ..self }
    }

    /// About the file or the service that has failed.
    pub fn at(gravity: Gravity, code: Code, fault: &Fault) -> Self {
        Self::new(gravity, code, &fault.origin).because(&fault.cause)
    }

    pub fn because(self, cause: impl ToString) -> Self {
        Self { what: self.what.because(cause), ..self }
    }

    pub fn with_etcd(self) -> Self {
        Self { what: self.what.with_etcd(), ..self }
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

impl Exit {
    /// What another run of this program has ended with.
    pub fn of_child(code: Option<i32>) -> Self {
        let known = [Self::Done, Self::Usage, Self::Unanswered, Self::Conflict];
        known.into_iter().find(|exit| code == Some(*exit as i32)).unwrap_or(Self::Other)
    }
}

impl From<Exit> for u8 {
    fn from(exit: Exit) -> u8 {
        exit as u8
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub code: Code,
    pub exit: Exit,
    pub message: String,
    pub causes: Vec<String>,
    /// `None` for the code's usual remedy.
    hint: Option<String>,
}

impl Failure {
    pub fn new(exit: Exit, code: Code, message: impl Into<String>) -> Self {
        Self { code, exit, message: message.into(), causes: Vec::new(), hint: None }
    }

    pub fn conflict(code: Code, message: impl Into<String>) -> Self {
        Self::new(Exit::Conflict, code, message)
    }

    /// A fact is needed, and its source failed.
    pub fn lacking(what: &str, fault: &Fault) -> Self {
        let (exit, code) = match fault.kind {
            FaultKind::Unanswered | FaultKind::Unreachable => {
                (Exit::Unanswered, Code::SourceUnanswered)
            }
            FaultKind::Refused
            | FaultKind::OtherNode
            | FaultKind::Unauthorized
            | FaultKind::Damaged => (Exit::Other, Code::SourceFailed),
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
        self.hint = Some(hint.into());
        self
    }

    pub fn with_message(self, message: String) -> Self {
        Self { message, ..self }
    }

    pub fn with_code(self, code: Code) -> Self {
        Self { code, ..self }
    }

    pub fn remedy(&self) -> String {
        self.remedy_with("kubelet")
    }

    /// The same failure on a machine where this unit starts kubelet.
    pub fn with_unit(self, unit: &str) -> Self {
        Self { hint: Some(self.remedy_with(unit)), ..self }
    }

    /// The same failure on an etcd server of k3s or RKE2.
    pub fn with_etcd(self) -> Self {
        Self { hint: self.hint.or_else(|| self.code.remedy_with_etcd().map(String::from)), ..self }
    }

    fn remedy_with(&self, unit: &str) -> String {
        self.hint.clone().unwrap_or_else(|| self.code.remedy(unit))
    }

    pub fn in_one_line(&self) -> String {
        if self.causes.is_empty() {
            self.message.clone()
        } else {
            format!("{}: {}", self.message, self.causes.join("; "))
        }
    }

    /// The same trouble, for a run that goes on.
    pub fn into_finding(self, level: Level) -> Finding {
        Finding {
            code: self.code,
            level,
            message: self.in_one_line(),
            consequence: self.code.consequence(),
            remedy: self.remedy(),
            headline: self.message,
        }
    }
}
