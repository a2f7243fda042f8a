//! Does the record belong to this machine?

use super::{
    Purpose,
    standing::{Disk, Membership, Standing},
};
use crate::{
    cloud::{self, Cloud, Mark, lookup::Lookup},
    installer,
    model::{
        code::Code,
        fact::Fact,
        facts::{Facts, Need, Patience, Reach, asked},
        finding::{Failure, Problem},
        kubelet::Kubelet,
        name::NodeName,
        record::Record,
        step::settle,
    },
    options::Options,
};

const OTHER_FINGERPRINT: &str = "its hardware fingerprint is not the recorded one";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Marks {
    Same,
    Different,
    /// The record or the machine has no fingerprint.
    Unknown,
}

/// This machine's fingerprint, of the kind that tells this cloud's instances apart.
pub fn fingerprint<'a>(facts: &'a Facts, cloud: &Cloud) -> Result<&'a Fact<String>, Need> {
    if cloud.fingerprint == Mark::Serial && !asked(&facts.serial, Need::Serial)?.is_absent() {
        return Ok(&facts.serial);
    }
    Ok(&facts.fingerprint)
}

pub fn compare_marks(facts: &Facts, record: &Record) -> Result<Marks, Need> {
    Ok(match record.fingerprint.as_ref().zip(fingerprint(facts, cloud::get(&record.cloud))?.value()) {
        Some((recorded, ours)) if recorded == ours => Marks::Same,
        Some(_) => Marks::Different,
        None => Marks::Unknown,
    })
}

pub fn inherited_names(facts: &Facts, record: &Record) -> Vec<NodeName> {
    let saved = facts.saved.name.value().and_then(|text| text.parse().ok());
    [record.name.clone()].into_iter().chain(saved).collect()
}

/// Settles a fingerprint that is not the same. `as_own` is the standing if the record is this machine's.
pub fn judge<'a>(
    facts: &Facts,
    options: &Options,
    purpose: Purpose,
    as_own: &Standing,
    (cloud, marks): (&'static Cloud, Marks),
    record: &'a Record,
) -> Result<(Disk<'a>, Vec<Problem>), Need> {
    let clone =
        |evidence: &str| Ok((Disk::Clone(record), clone_problems(facts, options, purpose, as_own, record, evidence)));

    // On a cloud the instance ID settles it. Only a joined node with no sign against it goes on without an answer.
    if !cloud.is_none()
        && let Some(recorded) = &record.instance_id
    {
        let may_go_on = marks == Marks::Unknown && as_own.has_joined();
        let patience = if may_go_on { Patience::Brief } else { Patience::Full };
        let lookup = Lookup { cloud, facts, options, patience, reach: Reach::Api };
        let problem = match lookup.try_server(&[])? {
            Ok(server) if server.id == *recorded || (server.id.is_empty() && may_go_on) => {
                return Ok((Disk::Own(record), Vec::new()));
            }
            Ok(server) => return clone(&format!("the record is for instance {recorded}, and this is {}", server.id)),
            Err(fault) if may_go_on => super::provider_id::cloud_unreachable(cloud, &fault),
            Err(fault) => Problem::fatal(
                lookup.with_way_out(Failure::lacking("the instance ID, to tell whether this is a clone", &fault)),
            ),
        };
        return Ok((Disk::Unverified(record), vec![problem]));
    }
    if marks == Marks::Unknown {
        return Ok((Disk::Own(record), Vec::new()));
    }

    // With no cloud, a joined machine that has kept its hostname has had its board replaced. A hostname that we set
    // ourselves came along with the disk, and so shows nothing.
    let has_boards = cloud.is_none() || cloud::get(&record.cloud).is_none();
    if !has_boards || !as_own.has_joined() || record.hostname.is_none() || options.all.sets_hostname() {
        return clone(OTHER_FINGERPRINT);
    }
    match settle(super::sources::os_hostname(facts))? {
        Ok(hostname) if record.hostname.as_deref() == Some(hostname) => {
            let message = format!("{OTHER_FINGERPRINT}, but the hostname is, so this is taken for a replaced board");
            Ok((Disk::Own(record), vec![Problem::warning(Code::BoardReplaced, message)]))
        }
        Ok(_) => clone(OTHER_FINGERPRINT),
        Err(failure) => Ok((Disk::Unverified(record), vec![Problem::fatal(failure)])),
    }
}

fn clone_problems(
    facts: &Facts,
    options: &Options,
    purpose: Purpose,
    as_own: &Standing,
    record: &Record,
    evidence: &str,
) -> Vec<Problem> {
    let (name, path) = match as_own.membership {
        Membership::Certified(name, path) if inherited_names(facts, record).contains(name) => (name, path),
        _ => {
            return vec![Problem::warning(
                Code::Clone,
                format!("this machine is a clone of {}: {evidence}", record.name),
            )];
        }
    };
    // A name in kubelet's unit came along with the image, so only `apply` can say that a move is meant.
    if purpose != Purpose::PreStart && options.all.name.as_ref().is_some_and(|given| name.is(given)) {
        let moved = Problem::warning(Code::NodeMoved, format!("node {name} moves to this machine: {evidence}"));
        return Vec::from_iter(record.provider_id.is_some().then_some(moved));
    }
    let message = format!("this machine is a clone of node {name}, and carries its credentials");
    let failure =
        Failure::conflict(Code::CloneCredentials, message).because(evidence).because(format!("{path} names {name}"));
    vec![Problem::fatal(failure.hint(steps_for_a_clone(&facts.kubelet, name)))]
}

/// None of these steps reaches the cluster, where a clone would act as the original.
pub fn steps_for_a_clone(kubelet: &Kubelet, name: &NodeName) -> String {
    format!(
        "for a new node, leave the original's Node alone, run this here, and join again:\n  {}\n\
         if the node has really moved here, run `kube-nodename apply --name {name}`",
        (installer::get(&kubelet.installer).detach)(kubelet)
    )
}
