//! What we tell the operator: a problem as a stage meets it, and as a report has it.

use super::{
    code::Code,
    fact::{Fault, FaultKind},
    level::{Exit, Gravity, Level},
    secrets::{without_logins, without_quotations},
};
use serde::{Deserialize, Serialize};

/// Something that is wrong. As the error of a `Result`, it ends the run.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub code: Code,
    pub gravity: Gravity,
    pub exit: Exit,
    pub message: String,
    pub causes: Vec<String>,
    /// `None` for the code's usual remedy.
    hint: Option<String>,
}

impl Problem {
    /// With the gravity and the exit code that the registry gives this code.
    pub fn of(code: Code, message: impl Into<String>) -> Self {
        Self::new(code.gravity(), code, message)
    }

    /// For a code whose gravity depends on the case.
    pub fn new(gravity: Gravity, code: Code, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { code, gravity, exit: code.exit(), message, causes: Vec::new(), hint: None }
    }

    /// About the file or the service that has failed.
    pub fn at(gravity: Gravity, code: Code, fault: &Fault) -> Self {
        Self::new(gravity, code, &fault.origin).because(&fault.cause)
    }

    /// A fact is needed, and its source failed.
    pub fn lacking(what: &str, fault: &Fault) -> Self {
        let code = match fault.kind {
            FaultKind::Unanswered | FaultKind::Unreachable => Code::SourceUnanswered,
            FaultKind::Misconfigured => Code::ConfigInvalid,
            FaultKind::Unreadable => Code::Incomplete,
            FaultKind::NotRecorded => Code::NotRecorded,
            _ => Code::SourceFailed,
        };
        Self::of(code, format!("cannot get {what}")).because(fault)
    }

    pub fn because(self, cause: impl ToString) -> Self {
        self.because_of([cause])
    }

    pub fn because_of(mut self, causes: impl IntoIterator<Item = impl ToString>) -> Self {
        self.causes.extend(causes.into_iter().map(|cause| cause.to_string()));
        self
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn with_gravity(self, gravity: Gravity) -> Self {
        Self { gravity, ..self }
    }

    pub fn blocking(self) -> Self {
        self.with_gravity(Gravity::Blocking)
    }

    pub fn with_exit(self, exit: Exit) -> Self {
        Self { exit, ..self }
    }

    pub fn with_code(self, code: Code) -> Self {
        Self { code, ..self }
    }

    /// The same problem on a machine where this unit starts kubelet.
    pub fn with_unit(self, unit: &str) -> Self {
        Self { hint: self.hint.or_else(|| Some(self.code.remedy(unit))), ..self }
    }

    /// The same problem on an etcd server of k3s or RKE2.
    pub fn with_etcd(self) -> Self {
        Self { hint: self.hint.or_else(|| self.code.remedy_with_etcd().map(String::from)), ..self }
    }

    pub fn remedy(&self) -> String {
        self.hint.clone().unwrap_or_else(|| self.code.remedy("kubelet"))
    }

    pub fn in_one_line(&self) -> String {
        if self.causes.is_empty() {
            self.message.clone()
        } else {
            format!("{}: {}", self.message, self.causes.join("; "))
        }
    }

    pub fn into_finding(self, level: Level) -> Finding {
        Finding {
            name: self.code.as_str().into(),
            level,
            message: self.in_one_line(),
            consequence: self.code.consequence().into(),
            remedy: self.remedy(),
            headline: self.message,
        }
    }
}

/// A problem in a report, which may come from another release.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    #[serde(rename = "code")]
    pub name: String,
    pub level: Level,
    #[serde(default)]
    pub message: String,
    #[serde(default)]
    pub consequence: String,
    #[serde(default)]
    pub remedy: String,
    /// The message without the causes, which may quote a file, a journal or a library.
    #[serde(skip)]
    pub headline: String,
}

impl Finding {
    pub fn code(&self) -> Code {
        Code::named(&self.name).unwrap_or(Code::Unknown)
    }

    /// In our own words alone.
    pub fn for_publishing(self) -> Self {
        Self {
            message: without_quotations(&self.headline),
            remedy: without_logins(&self.remedy),
            headline: String::new(),
            ..self
        }
    }
}
