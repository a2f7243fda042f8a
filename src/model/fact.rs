//! One thing that we tried to learn.

use derive_more::Display;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum Fact<T> {
    /// No stage has needed it yet.
    #[default]
    Unasked,
    Present {
        value: T,
        origin: String,
    },
    /// The source answered that there is none.
    Absent {
        origin: String,
    },
    /// The source gave no usable answer, so there may well be one.
    Failed(Fault),
}

#[derive(Clone, Debug, Display, PartialEq, Serialize, Deserialize)]
#[display("{origin}: {cause}")]
pub struct Fault {
    pub kind: FaultKind,
    pub origin: String,
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FaultKind {
    /// Time ran out. A retry may help.
    Unanswered,
    /// Time ran out, and the service was never heard from.
    Unreachable,
    /// The service said no, for good.
    Refused,
    /// The API server does not accept the credentials.
    Unauthorized,
    /// The API server knows the credentials as another node's.
    OtherNode,
    /// A variable that says how to reach the service makes no sense.
    Misconfigured,
    /// This user may not read the file.
    Unreadable,
    /// The content makes no sense, or the file cannot be read by anyone.
    Damaged,
    /// The run did not wait for it, or a replay needs something that the recorded run never asked.
    NotRecorded,
}

impl FaultKind {
    pub fn at(self, origin: impl ToString, cause: impl ToString) -> Fault {
        Fault { kind: self, origin: origin.to_string(), cause: cause.to_string() }
    }
}

impl Fault {
    pub fn not_recorded() -> Self {
        FaultKind::NotRecorded.at("the saved facts", "they do not hold it")
    }
}

impl<T> Fact<T> {
    pub fn new(origin: impl ToString, answer: Result<Option<T>, Fault>) -> Self {
        match answer {
            Ok(Some(value)) => Self::Present { value, origin: origin.to_string() },
            Ok(None) => Self::Absent { origin: origin.to_string() },
            Err(fault) => Self::Failed(fault),
        }
    }

    pub fn present(origin: impl ToString, value: T) -> Self {
        Self::new(origin, Ok(Some(value)))
    }

    pub fn absent(origin: impl ToString) -> Self {
        Self::new(origin, Ok(None))
    }

    pub fn value(&self) -> Option<&T> {
        match self {
            Self::Present { value, .. } => Some(value),
            _ => None,
        }
    }

    pub fn fault(&self) -> Option<&Fault> {
        match self {
            Self::Failed(fault) => Some(fault),
            _ => None,
        }
    }

    pub fn origin(&self) -> &str {
        match self {
            Self::Unasked => "",
            Self::Present { origin, .. }
            | Self::Absent { origin }
            | Self::Failed(Fault { origin, .. }) => origin,
        }
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent { .. })
    }

    pub fn is_unasked(&self) -> bool {
        matches!(self, Self::Unasked)
    }

    pub fn failed_as(&self, kind: FaultKind) -> Option<&Fault> {
        self.fault().filter(|fault| fault.kind == kind)
    }

    /// Parses a present value. An error marks the source as damaged.
    pub fn parse<U>(self, parse: impl FnOnce(T) -> Result<Option<U>, String>) -> Fact<U> {
        match self {
            Self::Unasked => Fact::Unasked,
            Self::Absent { origin } => Fact::Absent { origin },
            Self::Failed(fault) => Fact::Failed(fault),
            Self::Present { value, origin } => {
                let answer = parse(value).map_err(|cause| FaultKind::Damaged.at(&origin, cause));
                Fact::new(origin, answer)
            }
        }
    }

    /// This fact if present, else the other. A failure outlasts an absence.
    pub fn or_else(self, other: impl FnOnce() -> Self) -> Self {
        if self.value().is_some() {
            return self;
        }
        let other = other();
        if other.value().is_some() || (self.is_absent() && other.fault().is_some()) {
            other
        } else {
            self
        }
    }
}
