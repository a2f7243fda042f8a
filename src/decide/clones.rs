//! The disk may be on another machine than it was. Is that a new machine, a clone or a restore?

use super::{
    Purpose,
    fingerprint::{self, Marks},
    is_in_tree,
    membership::Membership,
    name_left_alone, signs, sources,
    standing::{Disk, Standing},
};
use crate::{
    cloud::{self, Cloud, lookup::Lookup},
    installer,
    model::{
        code::Code,
        fact::{Fact, Fault},
        facts::{Facts, Need, Patience, Reach, asked},
        finding::{Failure, Gravity, Problem},
        instance::Detail,
        is_same_uuid,
        kubelet::Kubelet,
        name::NodeName,
        node::Node,
        original::{Original, Sighting},
        record::Record,
        source::Field,
        step::{Step, settle},
        values::{OnClone, ProviderIdOption},
    },
    options::Options,
};

const OTHER_FINGERPRINT: &str = "its hardware fingerprint is not the recorded one";

/// A record whose fingerprint is not this machine's, or cannot be compared.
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

pub struct Judgement<'a> {
    pub disk: Disk<'a>,
    pub problem: Option<Problem>,
    /// Whether the original's name is to be ignored wherever the disk still has it.
    pub retires_name: bool,
    /// Whether the record must go on describing the old machine, so that kubelet's own start judges
    /// again.
    pub keeps_evidence: bool,
    pub sighting: Option<Sighting>,
}

impl<'a> Judgement<'a> {
    pub fn new(disk: Disk<'a>, problem: Option<Problem>) -> Self {
        Self { disk, problem, retires_name: false, keeps_evidence: false, sighting: None }
    }
}

/// What a disk on another machine is. Each text says how we know.
enum Verdict {
    NewMachine,
    /// The operator has said with `apply --name` that the node moves here.
    Moved,
    Clone(String),
    NotYetKnown(String),
    Restore(String),
    /// A restore whose kubelet is already the Node.
    Restored,
}

impl<'a> Suspicion<'a, '_> {
    /// On a cloud, the instance ID tells whether this is another machine. Elsewhere only the
    /// fingerprint does.
    pub fn judge(&self) -> Result<Judgement<'a>, Need> {
        let Self { record, marks, cloud, .. } = *self;
        let own = Judgement::new(Disk::Own(record), None);
        let Some(recorded) = record.instance_id.as_ref().filter(|_| !cloud.is_none()) else {
            return if marks == Marks::Different {
                self.on_other_machine(OTHER_FINGERPRINT, None)
            } else {
                Ok(own)
            };
        };
        let may_go_on = marks == Marks::Unknown && self.is_in_cluster();
        match self.lookup().try_server(&[])? {
            Ok(server) if server.id == *recorded || (server.id.is_empty() && may_go_on) => Ok(own),
            Ok(server) => self.on_other_machine(
                &format!("the record is for instance {recorded}, and this is {}", server.id),
                None,
            ),
            Err(fault) if may_go_on => Ok(Judgement::new(
                Disk::Unverified(record),
                Some(super::provider_id::cloud_unreachable(cloud, &fault)),
            )),
            Err(fault) => self.on_other_machine(OTHER_FINGERPRINT, Some(&fault)),
        }
    }

    /// The manual's table. The first row that fits decides.
    fn verdict(&self) -> Step<Verdict> {
        let Some(name) = self.originals_name()? else { return Ok(Verdict::NewMachine) };
        // A name in kubelet's unit came along with the image, so only `apply` can say that a move
        // is meant.
        if self.purpose != Purpose::PreStart
            && self.options.all.name.as_ref().is_some_and(|given| name.is(given))
        {
            return Ok(Verdict::Moved);
        }
        if !self.would_be_called(name)? && self.has_new_hostname()? {
            let joins_as_itself =
                self.installer().reissues_certificates() && self.on_clone() == OnClone::Auto;
            return Ok(if joins_as_itself {
                Verdict::NewMachine
            } else {
                Verdict::Clone("its hostname has changed too".into())
            });
        }
        if self.on_clone() == OnClone::Warn {
            return Ok(Verdict::Restore("--on-clone warn lets it start".into()));
        }
        let alive = || Verdict::Clone("the original has been seen to renew its Lease".into());
        if self.earlier_sighting()?.is_some_and(|sighting| sighting.is_original_alive) {
            return Ok(alive());
        }
        asked(&self.facts.machine_uuid, Need::MachineUuid)?;
        Ok(match asked(&self.facts.original, Need::Original(name.to_string()))? {
            Fact::Present { value: Original { node: Some(node), .. }, .. } if self.is_reported_by(node) => Verdict::Restored,
            _ if self.sighting()?.is_some_and(|sighting| sighting.is_original_alive) => alive(),
            Fact::Present { value: Original { node: Some(node), .. }, .. } if node.is_reporting() => Verdict::NotYetKnown(
                "the cluster still counts the Node's last machine as alive; if it is gone, a retry succeeds within a minute".into(),
            ),
            Fact::Present { value: Original { node: Some(_), .. }, .. } => Verdict::Restore("its Node is silent".into()),
            Fact::Failed(fault) if self.is_harmless(name)? => Verdict::Restore(format!("the cluster cannot be asked ({fault})")),
            Fact::Failed(fault) => Verdict::Clone(format!("the cluster cannot be asked whether the original is alive: {fault}")),
            _ => Verdict::Restore("its Node is gone".into()),
        })
    }

    /// `silence` is why the cloud has not confirmed that this is another machine. Only a restore
    /// can do without that.
    fn on_other_machine(
        &self,
        evidence: &str,
        silence: Option<&Fault>,
    ) -> Result<Judgement<'a>, Need> {
        let record = self.record;
        let name = &record.name;
        let unverified =
            |failure| Judgement::new(Disk::Unverified(record), Some(Problem::fatal(failure)));
        let verdict = match settle(self.verdict().and_then(|verdict| self.under_option(verdict)))? {
            Ok(verdict) => verdict,
            Err(failure) => return Ok(unverified(failure)),
        };
        let restored = if self.is_on_cloud() { Disk::Restored(record) } else { Disk::Own(record) };
        let restore = |problem, is_proven: bool| {
            let has_later_run = self.purpose != Purpose::PreStart && self.installer().has_drop_in();
            Judgement {
                keeps_evidence: has_later_run && !is_proven,
                ..Judgement::new(restored, Some(problem))
            }
        };
        let taken_for_restore = |why: &str| {
            Problem::of(
                Code::BoardReplaced,
                format!("this is taken for a restore or a replaced board: {evidence}, and {why}"),
            )
        };
        let refusal = |is: &str, why: &str| {
            let failure = Failure::conflict(
                Code::CloneCredentials,
                format!("this machine {is} a clone of node {name}, and carries its credentials"),
            );
            failure.because(evidence).because(why)
        };
        let refused = |failure: Failure| -> Result<_, Need> {
            let problem =
                Problem::fatal(failure.hint(steps_for_a_clone(&self.facts.kubelet, name)));
            Ok(Judgement {
                sighting: self.sighting()?,
                ..Judgement::new(Disk::Clone(record), Some(problem))
            })
        };
        Ok(match (verdict, silence) {
            (Verdict::Restore(why), _) => restore(taken_for_restore(&why), false),
            (Verdict::Restored, _) => {
                restore(taken_for_restore("its Node reports this machine"), true)
            }
            (Verdict::Clone(why), _) if self.on_clone() == OnClone::Warn => {
                let hint =
                    "--on-clone warn lets it start; if the original still runs, stop kubelet here";
                restore(
                    Problem { gravity: Gravity::Warning, what: refusal("is", &why).hint(hint) },
                    false,
                )
            }
            (_, Some(fault)) => {
                let failure =
                    Failure::lacking("the instance ID, to tell whether this is a clone", fault);
                Judgement {
                    sighting: self.sighting()?,
                    ..unverified(self.lookup().with_way_out(failure))
                }
            }
            (Verdict::NewMachine, None) => {
                let problem = Problem::of(
                    Code::Clone,
                    format!("this machine is a clone of {name}: {evidence}"),
                );
                Judgement {
                    retires_name: true,
                    ..Judgement::new(Disk::Clone(record), Some(problem))
                }
            }
            (Verdict::Moved, None) => {
                let keeps_old_id = record.provider_id.is_some()
                    && self.has_controller()
                    && !self.has_same_provider_id()?;
                let moved = Problem::of(
                    Code::NodeMoved,
                    format!("node {name} moves to this machine: {evidence}"),
                );
                let moved = if keeps_old_id { moved } else { moved.hint("nothing more to do") };
                Judgement::new(Disk::Clone(record), Some(moved))
            }
            (Verdict::Clone(why), None) => refused(refusal("is", &why))?,
            (Verdict::NotYetKnown(why), None) => refused(refusal("may be", &why))?,
        })
    }

    /// `--on-clone refuse` lets a restore start only if it has kept its hostname, and no provider
    /// ID ties the Node to the old instance.
    fn under_option(&self, verdict: Verdict) -> Step<Verdict> {
        if self.on_clone() != OnClone::Refuse || !matches!(verdict, Verdict::Restore(_)) {
            return Ok(verdict);
        }
        let is_declined = self.record.provider_id_option.known() == Some(&ProviderIdOption::None);
        let uses_id = self.record.provider_id.is_some()
            || self.has_controller()
            || !(self.cloud.is_optional() || is_declined);
        let has_changed = self.options.all.sets_hostname()
            || self.has_new_hostname()?
            || (self.is_on_cloud() && uses_id);
        Ok(if has_changed { Verdict::Clone("--on-clone is refuse".into()) } else { verdict })
    }

    /// The original's name, if this machine has credentials to act under it. A token is good for
    /// any name, so with one the machine is new if its own hostname or its own instance gives it a
    /// name.
    fn originals_name(&self) -> Step<Option<&'a NodeName>> {
        let record = self.record;
        let is_named_by_machine =
            record.source_uses(|field| !field.is_hostname() && !matches!(field, Field::Tag(_)));
        let installers_name =
            self.facts.kubelet.installer_name.as_ref().and_then(|set| set.value.as_ref());
        Ok(match self.as_own.membership {
            Membership::Certified(name, _) => {
                inherited_names(self.facts, record).contains(name).then_some(name)
            }
            Membership::Joined if self.facts.kubelet.joined && installers_name.is_some() => {
                installers_name.filter(|name| record.name.is(name)).map(|_| &record.name)
            }
            Membership::Joined
                if self.facts.kubelet.joined
                    && (!is_named_by_machine || self.on_clone() == OnClone::Warn) =>
            {
                (!self.has_new_hostname()?).then_some(&record.name)
            }
            _ => None,
        })
    }

    /// Whether kubelet would take this name without us.
    fn would_be_called(&self, name: &NodeName) -> Step<bool> {
        if self.is_named_by_hostname() {
            sources::os_hostname(self.facts)?;
        }
        Ok(is_in_tree(self.facts)
            || name_left_alone(self.facts).is_none_or(|alone| name.is(&alone)))
    }

    fn is_named_by_hostname(&self) -> bool {
        let kubelet = &self.facts.kubelet;
        kubelet.installer_name.is_none()
            && (kubelet.flags.hostname_override.is_none() || kubelet.override_is_computed)
    }

    fn has_new_hostname(&self) -> Step<bool> {
        Ok(self.record.hostname.as_deref() != Some(sources::os_hostname(self.facts)?))
    }

    /// Whether a start does no more harm than it would without us, even if the original is alive. A
    /// hostname that we have set ourselves shows nothing.
    fn is_harmless(&self, name: &NodeName) -> Step<bool> {
        if !self.is_on_cloud() {
            return Ok(true);
        }
        let is_our_doing = self.options.all.sets_hostname() && self.is_named_by_hostname();
        Ok(self.would_be_called(name)?
            && !is_our_doing
            && (!self.has_controller() || self.has_same_provider_id()?))
    }

    /// As on GCE and Azure, where a VM that is made again under its name has the ID of the old one.
    fn has_same_provider_id(&self) -> Result<bool, Need> {
        let Some(old) = self.record.cloud_provider_id.as_ref().filter(|_| self.is_on_cloud())
        else {
            return Ok(false);
        };
        let new = self
            .lookup()
            .try_server(&[Detail::ProviderId])?
            .ok()
            .and_then(|server| server.provider_id);
        Ok(new.is_some_and(|new| self.cloud.is_same_instance(old.as_str(), &new)))
    }

    /// By the very UUID that has changed or, on no cloud, by the boot ID. A machine ID came along
    /// with the disk.
    fn is_reported_by(&self, node: &Node) -> bool {
        let Facts { machine_uuid, fingerprint, boot_id, .. } = self.facts;
        let new_uuid = machine_uuid
            .value()
            .filter(|uuid| self.marks == Marks::Different && Some(*uuid) == fingerprint.value());
        match new_uuid.zip(node.firmware_uuid()) {
            Some((ours, theirs)) => is_same_uuid(ours, theirs),
            None => {
                !self.is_on_cloud()
                    && node.boot_id.is_some()
                    && node.boot_id.as_ref() == boot_id.value()
            }
        }
    }

    /// What tells this machine from the next one that the disk may be copied to.
    fn own_mark(&self) -> Result<String, Need> {
        let instance = self.lookup().known_server().map(|server| server.id);
        let fingerprint = fingerprint::of_machine(self.facts, self.cloud)?.value().cloned();
        Ok(if self.marks == Marks::Different { fingerprint } else { instance }.unwrap_or_default())
    }

    fn earlier_sighting(&self) -> Result<Option<&'a Sighting>, Need> {
        let mark = self.own_mark()?;
        Ok(self.facts.saved.sighting.value().filter(|sighting| sighting.seen_from == mark))
    }

    /// The earlier sighting with this run's added. Kubelet does not run here, so whoever renews the
    /// Lease is another.
    fn sighting(&self) -> Result<Option<Sighting>, Need> {
        let earlier = self.earlier_sighting()?;
        let renewals = self.facts.original.value().map_or(&[][..], |original| &original.renewals);
        let Some(last) = renewals.last() else { return Ok(earlier.cloned()) };
        let has_moved_on =
            earlier.is_some_and(|it| it.is_original_alive || it.last_renewal != *last);
        let is_original_alive = has_moved_on || renewals.len() > 1;
        Ok(Some(Sighting {
            seen_from: self.own_mark()?,
            last_renewal: last.clone(),
            is_original_alive,
        }))
    }

    /// A machine with credentials waits only briefly, since the cluster may settle the question.
    fn lookup(&self) -> Lookup<'_> {
        let patience = if self.is_in_cluster() { Patience::Brief } else { Patience::Full };
        Lookup {
            cloud: self.cloud,
            facts: self.facts,
            options: &self.options.for_cloud,
            patience,
            reach: Reach::Api,
        }
    }

    /// The record alone may say that the node has joined, but a clone's credentials may have been
    /// removed since.
    fn is_in_cluster(&self) -> bool {
        self.facts.kubelet.joined || self.facts.kubelet.has_credentials()
    }

    fn is_on_cloud(&self) -> bool {
        !self.cloud.is_none() && !cloud::get(&self.record.cloud).is_none()
    }

    fn has_controller(&self) -> bool {
        signs::has_controller(self.facts, self.options)
    }

    fn on_clone(&self) -> OnClone {
        self.options.all.on_clone.unwrap_or(OnClone::Auto)
    }

    fn installer(&self) -> &'static installer::Installer {
        installer::get(&self.facts.kubelet.installer)
    }
}

pub fn inherited_names(facts: &Facts, record: &Record) -> Vec<NodeName> {
    let saved = facts.saved.name.value().and_then(|text| text.parse().ok());
    recorded_names(facts, record).into_iter().chain(saved).collect()
}

/// The record's name, and that with the ID of `with-node-id`, which k3s draws only after its first
/// start has made the record.
pub fn recorded_names(facts: &Facts, record: &Record) -> Vec<NodeName> {
    let terms = installer::terms(&facts.kubelet);
    let suffix = terms.drawn_suffix().filter(|suffix| !record.name.as_str().ends_with(suffix));
    let completed = suffix.and_then(|suffix| format!("{}{suffix}", record.name).parse().ok());
    [record.name.clone()].into_iter().chain(completed).collect()
}

/// The harmless reading comes first. Neither step reaches the cluster, where a clone would act as
/// the original.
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

#[cfg(test)]
mod tests {
    use crate::testing::world::World;

    /// The name with which a copy of a joined node starts, where the cluster cannot be asked.
    fn copy(change: impl FnOnce(&mut World)) -> Option<String> {
        let mut world = World::new("original");
        world.certify("original");
        world.apply("");
        world.fingerprint = Some("machine-2".into());
        change(&mut world);
        world.start().map(|name| name.to_string())
    }

    #[test]
    fn a_copy_without_credentials_is_a_new_machine() {
        let name = copy(|world| {
            world.remove_credentials();
            world.hostname = "copy".into();
        });
        assert_eq!(name.unwrap(), "copy");
    }

    #[test]
    fn a_copy_with_credentials_and_a_new_hostname_is_refused() {
        assert_eq!(copy(|world| world.hostname = "copy".into()), None);
    }

    #[test]
    fn on_no_cloud_a_copy_that_cannot_ask_is_a_restore() {
        assert_eq!(copy(|_| ()).unwrap(), "original");
    }
}
