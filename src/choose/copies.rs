//! What a disk on another machine is: the table under "Copies" in the manual's rules.

use super::{
    alone::{is_in_tree, is_wrapped, name_left_alone},
    fingerprint,
    fingerprint::Likeness,
    signs, sources,
    state::{Disk, Watch},
};
use crate::{
    cloud,
    cloud::definition::Lookup,
    model::{
        Basis, Code, Credentials, Detail, Fact, Fault, Gravity, Kubelet, LeaseSeen, Need, NodeName,
        OnClone, Problem, ProviderIdOption, Record, Refusal, Sources, asked, settle,
    },
    options::Options,
};

const OTHER_FINGERPRINT: &str = "its hardware fingerprint is not the recorded one";

/// A record that may be another machine's, or that still owes a watch of the Lease.
pub struct SuspectDisk<'a, 'b> {
    /// For the cloud that this machine is on, which need not be the recorded one.
    pub lookup: Lookup<'a>,
    pub options: &'b Options,
    pub is_start: bool,
    pub record: &'a Record,
    pub likeness: Likeness,
}

pub struct Verdict<'a> {
    pub disk: Disk<'a>,
    pub problem: Option<Problem>,
    pub watch: Watch,
    pub refusal: Option<Refusal>,
}

impl<'a> Verdict<'a> {
    fn new(disk: Disk<'a>, problem: Option<Problem>) -> Self {
        Self { disk, problem, watch: Watch::NotOwed, refusal: None }
    }
}

impl<'a> SuspectDisk<'a, '_> {
    /// On a cloud, the instance ID tells whether this is another machine. Elsewhere only the
    /// fingerprint does.
    pub fn judge(&self) -> Result<Verdict<'a>, Need> {
        let Self { record, likeness, lookup, .. } = *self;
        let can_ask = likeness != Likeness::Same && !lookup.cloud.is_none();
        if let Some(recorded) = record.instance_id.as_ref().filter(|_| can_ask) {
            match lookup.try_server(&[])? {
                Ok(server) if server.id == *recorded => return self.on_same_machine(),
                Ok(server) if !server.id.is_empty() => {
                    let id = server.id;
                    return self.on_other_machine(&format!(
                        "the record is for instance {recorded}, and this is {id}"
                    ));
                }
                Err(fault) if likeness == Likeness::Unknown => return Ok(self.unverified(&fault)),
                _ => {}
            }
        }
        match likeness {
            Likeness::Different => self.on_other_machine(OTHER_FINGERPRINT),
            _ => self.on_same_machine(),
        }
    }

    fn on_same_machine(&self) -> Result<Verdict<'a>, Need> {
        let disk = Disk::Own(self.record);
        match self.originals_name().filter(|name| self.record.owes_watch && !self.is_moved(name)) {
            Some(name) => self.by_the_lease(name, disk, "its disk came from another machine"),
            None => Ok(Verdict::new(disk, None)),
        }
    }

    fn on_other_machine(&self, evidence: &str) -> Result<Verdict<'a>, Need> {
        let (record, restored) = (self.record, Disk::Restored(self.record));
        let Some(name) = self.originals_name() else {
            let message = format!("this machine is a clone of {}: {evidence}", record.name);
            return Ok(Verdict::new(Disk::Clone(record), Some(Problem::of(Code::Clone, message))));
        };
        if self.is_moved(name) {
            let problem = Problem::of(
                Code::NodeMoved,
                format!("node {name} moves to this machine: {evidence}"),
            );
            let keeps_old_id = record.provider_id.is_some()
                && self.has_controller()
                && !self.has_same_provider_id()?;
            let problem = if keeps_old_id { problem } else { problem.hint("nothing more to do") };
            return Ok(Verdict::new(restored, Some(problem)));
        }
        match self.on_clone() {
            OnClone::Warn => {
                let hint =
                    "--on-clone warn lets it start; if the original still runs, stop kubelet here";
                let problem =
                    self.clone_of("may be", evidence).hint(hint).with_gravity(Gravity::Warning);
                return Ok(Verdict::new(restored, Some(problem)));
            }
            OnClone::Refuse if self.has_changed() => {
                let failure = self.clone_of("may be", evidence).because("--on-clone is refuse");
                return Ok(self.refused(failure, Refusal::Hold(None)));
            }
            _ => {}
        }
        let hostname = self.hostname_by_the_sources()?;
        if hostname.is_some() || self.would_take_another_name(name) {
            let why = "its hostname has changed too, so kubelet gets no name from us";
            let failure = self.clone_of("may be", evidence).because(why);
            return Ok(self.refused(failure, Refusal::StepAside(hostname)));
        }
        self.by_the_lease(name, restored, evidence)
    }

    /// Only a start watches, since at any other time the renewals may be our own kubelet's.
    fn by_the_lease(
        &self,
        name: &NodeName,
        disk: Disk<'a>,
        evidence: &str,
    ) -> Result<Verdict<'a>, Need> {
        let facts = self.lookup.facts;
        let seen_from = self.own_mark()?;
        let held = |seen| {
            let why = "the original has been seen to renew its Lease";
            self.refused(self.clone_of("is", evidence).because(why), Refusal::Hold(seen))
        };
        let is_earlier_proof = |it: &LeaseSeen| it.is_original_alive && it.seen_from == seen_from;
        if self.on_clone() == OnClone::Warn {
            return Ok(Verdict::new(disk, None));
        }
        if facts.saved.lease_seen.value().is_some_and(is_earlier_proof) {
            return Ok(held(None));
        }
        let has_start = facts.kubelet.installer().has_drop_in();
        let (watch, why) = match self
            .is_start
            .then(|| asked(&facts.original, Need::Original(name.to_string())))
            .transpose()?
        {
            None if !has_start => (Watch::NotOwed, "nothing here can watch its Lease"),
            None if matches!(disk, Disk::Own(_)) => {
                (Watch::Owed, "the cluster has not answered a start yet")
            }
            None => (Watch::LeftToTheStart, "kubelet's next start will watch its Lease"),
            Some(Fact::Failed(_)) => (Watch::Owed, "the cluster cannot be asked"),
            Some(answer) => match answer.value().map_or(&[][..], |it| &it.renewals) {
                [] => (Watch::NotOwed, "its Lease is gone"),
                [_] => (Watch::NotOwed, "nothing renews its Lease"),
                [.., last] => {
                    return Ok(held(Some(LeaseSeen {
                        seen_from,
                        last_renewal: last.clone(),
                        is_original_alive: true,
                    })));
                }
            },
        };
        let message =
            format!("this is taken for a restore or a replaced board: {evidence}, and {why}");
        // A control plane's own API server may never be there at a start, so this is said aloud once.
        let gravity = if matches!(disk, Disk::Own(_)) { Gravity::Note } else { Gravity::Warning };
        let problem =
            Problem::new(gravity, Code::BoardReplaced, message).because_of(facts.original.fault());
        Ok(Verdict { watch, ..Verdict::new(disk, Some(problem)) })
    }

    /// The original's name, if this machine has that one's credentials. A plugin is nobody's, and
    /// so is a token that has never been used.
    fn originals_name(&self) -> Option<&'a NodeName> {
        let (facts, record) = (self.lookup.facts, self.record);
        let kubelet = &facts.kubelet;
        let is_renamed =
            !self.is_start && self.options.all.name.as_ref().is_some_and(|it| !record.name.is(it));
        match kubelet.credentials() {
            Some(Credentials::Certificate(name)) => {
                let is_saved = facts.saved.record.value() == Some(record)
                    && facts.saved.name.value().is_some_and(|saved| name.is(saved));
                (is_saved || is_name_of(record, name, kubelet)).then_some(name)
            }
            Some(Credentials::Plugin) => None,
            None if !is_wrapped(kubelet) => None,
            _ => {
                (!is_renamed && (kubelet.has_run || !record.is_provisional)).then_some(&record.name)
            }
        }
    }

    /// A name in kubelet's unit came along with the image, so only `apply` can say that a move is
    /// meant.
    fn is_moved(&self, name: &NodeName) -> bool {
        !self.is_start && self.options.all.name.as_ref().is_some_and(|given| name.is(given))
    }

    fn would_take_another_name(&self, name: &NodeName) -> bool {
        let facts = self.lookup.facts;
        let is_cause_new = self.has_new_hostname() || facts.kubelet.installer_name.is_some();
        is_cause_new
            && !is_in_tree(facts)
            && name_left_alone(facts).is_some_and(|alone| !name.is(&alone))
    }

    fn has_new_hostname(&self) -> bool {
        self.lookup.facts.hostname.value() != self.record.hostname.as_ref()
    }

    /// The hostname that `--set-hostname` has set came along with the disk. This machine's own is
    /// what the sources give now, if that is another name.
    fn hostname_by_the_sources(&self) -> Result<Option<NodeName>, Need> {
        let Some(Basis::From(source)) = self
            .record
            .source
            .known()
            .filter(|_| self.options.all.sets_hostname() && !self.has_new_hostname())
        else {
            return Ok(None);
        };
        let sources = Sources::from(source.clone());
        let today = settle(sources::pick(&self.lookup, &sources, "", &mut Vec::new()))?;
        let kubelet = &self.lookup.facts.kubelet;
        Ok(today.ok().map(|pick| pick.name).filter(|name| !is_name_of(self.record, name, kubelet)))
    }

    /// `--on-clone refuse` lets a restore start only if it has kept its hostname, and no provider
    /// ID ties the Node to the old instance.
    fn has_changed(&self) -> bool {
        let is_declined = self.record.provider_id_option.known() == Some(&ProviderIdOption::None);
        let uses_id = self.record.provider_id.is_some()
            || self.has_controller()
            || !(self.lookup.cloud.is_optional() || is_declined);
        self.options.all.sets_hostname()
            || self.has_new_hostname()
            || (self.is_on_cloud() && uses_id)
    }

    /// As on GCE and Azure, where a VM that is made again under its name has the ID of the old one.
    fn has_same_provider_id(&self) -> Result<bool, Need> {
        let Some(old) = self.record.cloud_provider_id.as_ref().filter(|_| self.is_on_cloud())
        else {
            return Ok(false);
        };
        let new = self.lookup.try_server(&[Detail::ProviderId])?.ok().and_then(|it| it.provider_id);
        Ok(new.is_some_and(|new| self.lookup.cloud.is_same_instance(old.as_str(), &new)))
    }

    /// What tells this machine from the next one that the disk may be copied to.
    fn own_mark(&self) -> Result<String, Need> {
        let mark = match self.likeness {
            Likeness::Unknown => self.lookup.known_server().map(|server| server.id),
            _ => fingerprint::of_machine(self.lookup.facts, self.lookup.cloud)?.value().cloned(),
        };
        Ok(mark.unwrap_or_default())
    }

    fn unverified(&self, fault: &Fault) -> Verdict<'a> {
        let kubelet = &self.lookup.facts.kubelet;
        let problem = if kubelet.has_credentials() || is_wrapped(kubelet) {
            self.lookup.unreachable(fault)
        } else {
            let failure =
                Problem::lacking("the instance ID, to tell whether this is a clone", fault);
            self.lookup.with_way_out(failure).with_gravity(Gravity::Fatal)
        };
        let watch = if self.record.owes_watch { Watch::Owed } else { Watch::NotOwed };
        Verdict { watch, ..Verdict::new(Disk::Unverified(self.record), Some(problem)) }
    }

    fn clone_of(&self, is: &str, evidence: &str) -> Problem {
        let name = &self.record.name;
        let message =
            format!("this machine {is} a clone of node {name}, and carries its credentials");
        Problem::of(Code::CloneCredentials, message).because(evidence)
    }

    fn refused(&self, failure: Problem, refusal: Refusal) -> Verdict<'a> {
        let steps = steps_for_a_clone(&self.lookup.facts.kubelet, &self.record.name);
        let problem = failure.hint(steps);
        Verdict { refusal: Some(refusal), ..Verdict::new(Disk::Clone(self.record), Some(problem)) }
    }

    fn is_on_cloud(&self) -> bool {
        !self.lookup.cloud.is_none() && !cloud::get(&self.record.cloud).is_none()
    }

    fn has_controller(&self) -> bool {
        signs::has_controller(self.lookup.facts, self.options)
    }

    fn on_clone(&self) -> OnClone {
        self.options.all.on_clone.unwrap_or(OnClone::Auto)
    }
}

/// With or without the ID of `with-node-id`, which k3s draws only after its first start has made the
/// record.
pub fn is_name_of(record: &Record, name: &NodeName, kubelet: &Kubelet) -> bool {
    let rules = &kubelet.rancher;
    let recorded = record.name.as_str();
    let bare = record.name_suffix.as_deref().and_then(|suffix| recorded.strip_suffix(suffix));
    bare.unwrap_or(rules.without_suffix(recorded)) == rules.without_suffix(name.as_str())
}

/// The harmless reading comes first. Neither step reaches the cluster, where a clone would act as
/// the original.
pub fn steps_for_a_clone(kubelet: &Kubelet, name: &NodeName) -> String {
    let installer = kubelet.installer();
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
    use crate::{
        model::{Choice, Code, DiskOwner::*, Need},
        testing::{
            sketch::machine,
            table::{choices, each, levels, run, starts},
            world::Ending,
        },
    };

    const ASIDE: &str = "steps aside";

    #[test]
    fn on_a_cloud_the_instance_id_outranks_the_fingerprint() {
        each(
            |case| run(case).decision.disk,
            &[
                ("hetzner applied fingerprint=new-board | apply", ThisNode),
                ("hetzner fingerprint= applied | apply", ThisNode),
                ("hetzner fingerprint= applied instance=2 | apply", Another),
                ("applied fingerprint=new-board | apply", Another),
                ("applied fingerprint= | apply", ThisNode),
                ("hetzner fingerprint= protected instance=2 hostname=new | apply", Another),
                ("hetzner fingerprint= protected instance= | apply", ThisNode),
                ("hetzner fingerprint= protected silent | pre-start", Unverified),
            ],
        );
    }

    #[test]
    fn without_the_originals_credentials_it_is_a_new_machine() {
        levels(
            Code::Clone,
            &[
                ("applied cloned | pre-start", "warning"),
                ("protected cloned no-kubeconfig | pre-start", "warning"),
                ("protected cloned certificate=own | pre-start", "warning"),
                ("kubeconfig plugin has-run applied cloned | pre-start", "warning"),
                ("applied cloned kubeconfig | pre-start", "warning"),
                ("kubeconfig has-run applied cloned hostname=new | apply --name=new", "warning"),
                ("kubeconfig has-run applied cloned | pre-start", "none"),
            ],
        );
    }

    #[test]
    fn we_step_aside_where_kubelet_would_take_another_name_for_a_new_reason() {
        starts(&[
            ("protected cloned hostname=new", ASIDE),
            ("protected cloned hostname=localhost", ASIDE),
            ("k3s protected cloned hostname=new", ASIDE),
            ("k3s protected cloned k3s=other", ASIDE),
            ("kubeconfig has-run applied cloned hostname=new", ASIDE),
            ("flag=a protected cloned hostname=new", "a"),
            ("kubespray=a kubeconfig applied cloned hostname=new", "a"),
            ("protected hostname=new started cloned", "host"),
        ]);
    }

    #[test]
    fn only_a_renewed_lease_holds_a_copy() {
        starts(&[
            ("protected cloned lease=1,2", "holds"),
            ("hetzner protected cloned silent lease=1,2", "holds"),
            ("protected cloned lease=1,2 started lease=1", "holds"),
            ("protected cloned lease=1,2 started --name=host applied", "host"),
            ("protected cloned lease=1", "host"),
            ("protected cloned lease", "host"),
            ("hetzner external protected cloned", "vm"),
            ("hetzner external protected cloned silent", "vm"),
            ("--on-clone=warn protected cloned hostname=new lease=1,2", "host"),
            (
                "k3s with-node-id started with-node-id=-0a certificate=host-0a cloned lease=1,2",
                "holds",
            ),
        ]);
    }

    #[test]
    fn later_starts_ask_until_the_cluster_has_answered_once() {
        starts(&[
            ("protected cloned started lease=1,2", "holds"),
            ("protected cloned started applied started lease=1,2 started lease=1", "holds"),
            ("protected cloned started lease=1 started lease=1,2", "host"),
            ("protected cloned started hostname=new", "host"),
            ("protected cloned started --name=host applied lease=1,2", "host"),
        ]);
    }

    #[test]
    fn only_a_start_watches_and_records_the_new_machine() {
        let watches = |case: &str| run(case).needs.iter().any(|it| matches!(it, Need::Original(_)));
        each(
            watches,
            &[
                ("protected cloned | pre-start", true),
                ("protected cloned | apply", false),
                ("protected cloned | check", false),
            ],
        );
        choices(
            |choice| choice.record.fingerprint.clone().unwrap(),
            &[
                ("protected cloned | apply", "machine-1"),
                ("protected cloned | pre-start", "machine-2"),
                ("k0s protected cloned | apply", "machine-2"),
            ],
        );
    }

    #[test]
    fn the_old_machines_id_and_address_stay_behind() {
        choices(
            Choice::provider_id_text,
            &[
                ("hetzner protected cloned lease | pre-start", "hcloud://2"),
                ("hetzner protected cloned silent | pre-start", ""),
                ("--provider-id=metal://a protected cloned | pre-start", ""),
            ],
        );
        choices(
            Choice::node_ip_text,
            &[("--node-ip=ipv4 protected cloned ips=10.0.0.9 | pre-start", "10.0.0.9")],
        );
    }

    #[test]
    fn only_apply_can_say_that_the_node_moves_here() {
        levels(
            Code::NodeMoved,
            &[
                ("protected cloned hostname=new | apply --name=host", "warning"),
                ("protected cloned hostname=new | pre-start --name=host", "none"),
            ],
        );
        let is_done = |case: &str| {
            let outcome = run(&format!("{case} --name=vm protected cloned | apply --name=vm"));
            outcome.finding(Code::NodeMoved).remedy == "nothing more to do"
        };
        each(is_done, &[("hetzner external", false), ("hetzner", true), ("gce external", true)]);
    }

    #[test]
    fn our_hostname_does_not_lend_a_copy_the_originals_name() {
        let mut copy = machine("hetzner --set-hostname=true protected cloned server=other lease");
        assert_eq!((copy.start(), copy.hostname.as_str()), (Ending::StepsAside, "other"));
        starts(&[("hetzner --set-hostname=true protected cloned lease", "vm")]);
    }

    #[test]
    fn on_clone_refuse_lets_only_an_unchanged_restore_start() {
        let is_held =
            |it: &str| machine(&format!("--on-clone=refuse {it} lease")).start() == Ending::Holds;
        each(
            is_held,
            &[
                ("protected cloned", false),
                ("protected cloned hostname=new", true),
                ("flag=a protected cloned hostname=new", true),
                ("--set-hostname=true protected cloned", true),
                ("hetzner protected cloned", true),
                ("hetzner clouds-id= protected cloned", true),
                ("hetzner --provider-id=none protected cloned", false),
                ("hetzner external --provider-id=none protected cloned", true),
                ("vsphere protected cloned", false),
            ],
        );
    }
}
