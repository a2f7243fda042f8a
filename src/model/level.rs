//! How much a problem matters, and how a run ends.

use derive_more::Display;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[display(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warning,
    Note,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
