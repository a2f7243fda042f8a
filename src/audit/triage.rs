//! Which finding of a Node to act on first.

use crate::model::{Code, Finding, Level, Tag};
use std::collections::{BTreeMap, BTreeSet};

/// The worst sorts first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Urgency {
    /// The gravest of the cause and its symptoms.
    pub level: Level,
    is_only_unprotected: bool,
    keeps_its_node: bool,
    still_works: bool,
    code: Code,
}

/// What follows from a finding. A lack of protection lets a fault happen, and is never its cause.
fn symptoms(code: Code, level: Level) -> Vec<Code> {
    let mut all = if level == Level::Note { Vec::new() } else { code.symptoms() };
    all.retain(|symptom| !code.is_about_protection() || symptom.is_about_protection());
    all
}

/// Of the findings that no other explains, the one with the worst effects.
pub fn cause(findings: &[Finding]) -> Option<(Urgency, &Finding)> {
    let mut gravest = BTreeMap::new();
    for (code, level) in findings.iter().map(|finding| (finding.code(), finding.level)) {
        gravest.entry(code).and_modify(|old: &mut Level| *old = level.min(*old)).or_insert(level);
    }
    let explained: BTreeSet<_> =
        gravest.iter().flat_map(|(code, level)| symptoms(*code, *level)).collect();
    let urgency = |finding: &Finding| {
        let code = finding.code();
        let following = symptoms(code, finding.level).into_iter();
        let mut effects: Vec<_> =
            following.filter_map(|code| Some((code, *gravest.get(&code)?))).collect();
        effects.push((code, finding.level));
        let is_doomed = effects.iter().any(|(code, _)| *code == Code::WouldBeDeleted);
        Urgency {
            level: effects.iter().map(|(_, level)| *level).min().unwrap_or(finding.level),
            // A refusal says why, and so comes before another warning.
            is_only_unprotected: finding.code().is_about_protection()
                && (finding.level == Level::Error || code == Code::ProtectPending),
            keeps_its_node: !(is_doomed && gravest.contains_key(&Code::NodeNotReady)),
            still_works: !effects
                .iter()
                .any(|(code, level)| *level == Level::Error && code.is(Tag::Outage)),
            code,
        }
    };
    let causes = findings.iter().filter(|finding| !explained.contains(&finding.code()));
    causes.map(|cause| (urgency(cause), cause)).min_by_key(|(urgency, _)| *urgency)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Problem;

    fn first_of(errors: &[Code]) -> Option<Code> {
        let finding = |code: &Code| Problem::of(*code, "").into_finding(Level::Error);
        Some(cause(&errors.iter().map(finding).collect::<Vec<_>>())?.1.code())
    }

    #[test]
    fn a_cause_comes_before_its_symptom() {
        assert_eq!(
            first_of(&[Code::NodeNoAddresses, Code::NodeUninitialized]),
            Some(Code::NodeUninitialized)
        );
    }

    #[test]
    fn protection_never_explains_a_fault() {
        assert_eq!(
            first_of(&[Code::ProtectRefused, Code::DropInMissing, Code::NodeNotReady]),
            Some(Code::NodeNotReady)
        );
    }

    #[test]
    fn an_outage_comes_before_a_fault_that_the_node_works_with() {
        assert_eq!(first_of(&[Code::ConfigInvalid, Code::NodeNotReady]), Some(Code::NodeNotReady));
    }

    #[test]
    fn a_refusal_to_protect_comes_before_another_warning_and_a_mere_lack_after() {
        let first = |code| {
            let warning = |code| Problem::of(code, "").into_finding(Level::Warning);
            cause(&[code, Code::NameDrift].map(warning)).unwrap().1.code()
        };
        assert_eq!(first(Code::ProtectRefused), Code::ProtectRefused);
        assert_eq!(first(Code::ProtectPending), Code::NameDrift);
    }
}
