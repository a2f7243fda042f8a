//! Does the record belong to this machine?

use super::{
    Purpose,
    membership::Membership,
    standing::{Disk, Standing},
};
use crate::{
    cloud::{self, Cloud, Mark, lookup::Lookup},
    installer,
    model::{
        code::Code,
        fact::Fact,
        facts::{Facts, Need, Patience, Reach, asked},
        finding::{Failure, Gravity, Problem},
        kubelet::Kubelet,
        name::NodeName,
        record::Record,
        step::settle,
        swapped_uuid,
        values::{OnClone, ProviderIdOption},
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
        // A hardware upgrade can change the byte order in which the UUID is read.
        Some((recorded, ours)) if recorded == ours || swapped_uuid(recorded).as_ref() == Some(ours) => Marks::Same,
        Some(_) => Marks::Different,
        None => Marks::Unknown,
    })
}

pub fn inherited_names(facts: &Facts, record: &Record) -> Vec<NodeName> {
    let saved = facts.saved.name.value().and_then(|text| text.parse().ok());
    [record.name.clone()].into_iter().chain(saved).collect()
}

/// A record whose fingerprint is not this machine's, or that has none.
pub struct Suspicion<'a, 'b> {
    pub facts: &'a Facts,
    pub options: &'b Options,
    pub purpose: Purpose,
    pub record: &'a Record,
    pub marks: Marks,
    /// The standing if the record is this machine's.
    pub as_own: &'b Standing<'a>,
    /// The cloud that this machine is on, which need not be the recorded one.
    pub cloud: &'static Cloud,
}

type Verdict<'a> = (Disk<'a>, Vec<Problem>);

impl<'a> Suspicion<'a, '_> {
    pub fn judge(&self) -> Result<Verdict<'a>, Need> {
        let Self { facts, options, record, marks, cloud, .. } = *self;
        let Some(recorded) = record.instance_id.as_ref().filter(|_| !cloud.is_none()) else {
            return match marks {
                Marks::Different => self.other_machine(OTHER_FINGERPRINT),
                Marks::Same | Marks::Unknown => Ok((Disk::Own(record), Vec::new())),
            };
        };
        // On a cloud the instance ID settles it. Only a node with credentials and no sign against it goes on without one.
        let may_go_on = marks == Marks::Unknown && self.is_in_cluster();
        let is_tolerated = self.is_in_cluster() && options.all.on_clone == Some(OnClone::Warn);
        let patience = if may_go_on || is_tolerated { Patience::Brief } else { Patience::Full };
        let lookup = Lookup { cloud, facts, options: &options.for_cloud, patience, reach: Reach::Api };
        let problem = match lookup.try_server(&[])? {
            Ok(server) if server.id == *recorded || (server.id.is_empty() && may_go_on) => {
                return Ok((Disk::Own(record), Vec::new()));
            }
            Ok(server) => {
                return self
                    .other_machine(&format!("the record is for instance {recorded}, and this is {}", server.id));
            }
            Err(fault) if may_go_on => super::provider_id::cloud_unreachable(cloud, &fault),
            Err(_) if is_tolerated => return self.other_machine(OTHER_FINGERPRINT),
            Err(fault) => Problem::fatal(
                lookup.with_way_out(Failure::lacking("the instance ID, to tell whether this is a clone", &fault)),
            ),
        };
        Ok((Disk::Unverified(record), vec![problem]))
    }

    /// The disk is on another machine than it was. That is a restore or a clone.
    fn other_machine(&self, evidence: &str) -> Result<Verdict<'a>, Need> {
        let Self { facts, options, record, .. } = *self;
        let has_no_cloud = self.cloud.is_none() || cloud::get(&record.cloud).is_none();
        let restored = if has_no_cloud { Disk::Own(record) } else { Disk::Restored(record) };
        let is_tolerated = options.all.on_clone == Some(OnClone::Warn);
        let may_be_restore = match has_no_cloud {
            true => self.as_own.has_joined(),
            false => self.is_in_cluster() && (is_tolerated || !self.uses_provider_id()),
        };
        // A hostname that we set ourselves came along with the disk, and so shows nothing.
        if may_be_restore && record.hostname.is_some() && (is_tolerated || !options.all.sets_hostname()) {
            match settle(super::sources::os_hostname(facts))? {
                Ok(hostname) if record.hostname.as_deref() == Some(hostname) => {
                    let message = format!(
                        "{evidence}, but the hostname is the same, so this is taken for a restore or a replaced board"
                    );
                    return Ok((restored, vec![Problem::warning(Code::BoardReplaced, message)]));
                }
                Ok(_) => {}
                Err(failure) => return Ok((Disk::Unverified(record), vec![Problem::fatal(failure)])),
            }
        }
        let Some((name, path)) = self.inherited_credentials() else {
            let message = format!("this machine is a clone of {}: {evidence}", record.name);
            return Ok((Disk::Clone(record), vec![Problem::warning(Code::Clone, message)]));
        };
        // A name in kubelet's unit came along with the image, so only `apply` can say that a move is meant.
        if self.purpose != Purpose::PreStart && options.all.name.as_ref().is_some_and(|given| name.is(given)) {
            let moved = Problem::warning(Code::NodeMoved, format!("node {name} moves to this machine: {evidence}"));
            return Ok((Disk::Clone(record), Vec::from_iter(record.provider_id.is_some().then_some(moved))));
        }
        let message = format!("this machine is a clone of node {name}, and carries its credentials");
        let failure = Failure::conflict(Code::CloneCredentials, message)
            .because(evidence)
            .because(format!("{path} names {name}"));
        if is_tolerated {
            let hint = "--on-clone warn lets it start; if the original still runs, stop kubelet here";
            return Ok((restored, vec![Problem { gravity: Gravity::Warning, what: failure.hint(hint) }]));
        }
        Ok((Disk::Clone(record), vec![Problem::fatal(failure.hint(steps_for_a_clone(&facts.kubelet, name)))]))
    }

    /// The record alone may say that the node has joined, but a clone's credentials may have been removed since.
    fn is_in_cluster(&self) -> bool {
        self.facts.kubelet.joined || self.facts.kubelet.has_credentials()
    }

    /// Whether the Node may be tied to the old instance. If it is not, a new instance makes no difference to the cluster.
    fn uses_provider_id(&self) -> bool {
        let flags = &self.facts.kubelet.flags;
        let is_declined = self.record.provider_id_option.known() == Some(&ProviderIdOption::None);
        self.record.provider_id.is_some()
            || flags.provider_id.is_some()
            || flags.cloud_provider.is_some()
            || !(self.cloud.is_optional() || is_declined)
    }

    /// The original's name, and the file that certifies this machine under it.
    fn inherited_credentials(&self) -> Option<(&'a NodeName, &'a str)> {
        let Membership::Certified(name, path) = self.as_own.membership else { return None };
        inherited_names(self.facts, self.record).contains(name).then_some((name, path))
    }
}

/// The harmless reading comes first. Neither step reaches the cluster, where a clone would act as the original.
pub fn steps_for_a_clone(kubelet: &Kubelet, name: &NodeName) -> String {
    let installer = installer::get(&kubelet.installer);
    format!(
        "is this a restore of {name}, whose old machine is gone? Then run `kube-nodename apply --name {name}`, which deletes nothing.\n\
         If the original still runs and this is a new node, leave the original's Node alone, run this here, and join again.\n\
         It deletes {}:\n  {}",
        (installer.destroys)(kubelet),
        (installer.detach)(kubelet)
    )
}
