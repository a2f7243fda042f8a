//! The loop that decides, supplies the fact that the decision asks for, and decides again.

use super::{decide, levels::Purpose};
use crate::{
    cloud,
    model::{Code, Decision, DiskOwner, Ec2Question, Fact, Facts, Fault, FaultKind, Need, Problem},
    options::Options,
};

/// A wait is supplied in short steps, of which no real one takes this many.
const WAIT_STEPS: usize = 1000;

/// A need that comes back after it was supplied is a bug of ours. It then counts as failed, so that
/// a start cannot hang.
pub fn decide_with(
    facts: &mut Facts,
    options: &Options,
    purpose: Purpose,
    mut supply: impl FnMut(Need, &mut Facts),
) -> Decision {
    let mut asked = Vec::new();
    loop {
        let need = match decide(facts, options, purpose) {
            Ok(decision) => return decision,
            Err(need) => need,
        };
        let allowed = if matches!(need, Need::Wait(_)) { WAIT_STEPS } else { 1 };
        let earlier = asked.iter().filter(|other| **other == need).count();
        asked.push(need.clone());
        if earlier < allowed {
            supply(need, facts);
        } else if earlier == allowed {
            let fault =
                FaultKind::Damaged.at(format!("{need:?}"), "it was gathered, and is still missing");
            deny(facts, need, fault);
        } else {
            return stuck(&need);
        }
    }
}

/// Decides on the facts at hand. Any other that the decision asks for counts as not recorded.
pub fn decide_offline(facts: &mut Facts, options: &Options, purpose: Purpose) -> Decision {
    decide_with(facts, options, purpose, |need, facts| deny(facts, need, Fault::not_recorded()))
}

/// Answers a need with a failure.
pub fn deny(facts: &mut Facts, need: Need, fault: Fault) {
    match need {
        Need::Evidence => facts.cloud = Fact::Failed(fault),
        Need::MachineUuid => facts.machine_uuid = Fact::Failed(fault),
        Need::Serial => facts.serial = Fact::Failed(fault),
        Need::Instance(..) => facts.instance = Fact::Failed(fault),
        Need::Ec2(Ec2Question::Resolver(_)) => facts.ec2.cloud_dns = Fact::Failed(fault),
        Need::Ec2(Ec2Question::PrivateDns) => facts.ec2.private_dns = Fact::Failed(fault),
        Need::Ec2(Ec2Question::Tag(key, _)) => _ = facts.ec2.tags.insert(key, Fact::Failed(fault)),
        Need::Interfaces => facts.interfaces = Fact::Failed(fault),
        Need::Running => facts.running = Fact::Failed(fault),
        Need::Health => facts.health = Fact::Failed(fault),
        Need::Leases => facts.leases = Some(Vec::new()),
        Need::Dns(name) => _ = facts.dns.insert(name, Fact::Failed(fault)),
        Need::Node(_) => facts.node = Fact::Failed(fault),
        Need::Original(_) => facts.original = Fact::Failed(fault),
        Need::Wait(wait) => facts.waited.push(wait),
    }
}

fn stuck(need: &Need) -> Decision {
    let failure =
        Problem::of(Code::SourceFailed, format!("the decision keeps asking for {need:?}"));
    Decision {
        choice: Err(failure.hint("report this as a bug")),
        cloud: cloud::NONE.cloud_id(),
        has_controller: false,
        disk: DiskOwner::Unrecorded,
        refusal: None,
        is_owed: false,
        candidates: Vec::new(),
        findings: Vec::new(),
    }
}

#[cfg(test)]
#[test]
fn a_need_that_is_never_met_counts_as_failed() {
    let mut facts = crate::testing::world::World::new("host").facts();
    let mut needs = Vec::new();
    let decision =
        decide_with(&mut facts, &Options::default(), Purpose::Apply, |need, _| needs.push(need));
    assert_eq!(needs, [Need::Evidence, Need::Running]);
    assert_eq!(decision.choice.unwrap().name.as_str(), "host");
}
