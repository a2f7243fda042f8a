//! Which finding of a Node to act on first.

use crate::model::{
    audit::AuditFinding,
    code::{Code, Tag},
    finding::Level,
};

/// The worst sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Urgency {
    /// The gravest of the cause and its symptoms.
    pub level: Level,
    keeps_its_node: bool,
    still_works: bool,
    code: Option<Code>,
}

/// Of the findings that no other explains, the one with the worst effects.
pub fn cause(findings: &[AuditFinding]) -> Option<(Urgency, &AuditFinding)> {
    let is_cause =
        |finding: &&AuditFinding| !findings.iter().any(|other| other.level != Level::Note && other.explains(finding));
    let is_not_ready = findings.iter().any(|finding| finding.known_code() == Some(Code::NodeNotReady));
    let urgency = |cause: &AuditFinding| {
        let symptoms =
            || findings.iter().filter(|other| cause.level != Level::Note && cause.explains(other)).chain([cause]);
        Urgency {
            level: symptoms().map(|finding| finding.level).min().unwrap_or(cause.level),
            keeps_its_node: !(is_not_ready && symptoms().any(|it| it.known_code() == Some(Code::WouldBeDeleted))),
            still_works: !symptoms().any(|finding| finding.level == Level::Error && finding.is(Tag::Outage)),
            code: cause.known_code(),
        }
    };
    findings.iter().filter(is_cause).map(|cause| (urgency(cause), cause)).min_by_key(|(urgency, _)| *urgency)
}
