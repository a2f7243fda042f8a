//! The disk may be on another machine than it was. `verdict.rs` says whether that is a new machine,
//! a clone or a restore, and this file what follows from that.

mod sighting;
mod verdict;

use super::{fingerprint::Likeness, instance::cloud_unreachable, signs};
use crate::{
    choose::state::{Disk, NodeState},
    cloud::{self, Cloud, lookup::Lookup},
    installer,
    model::{
        code::Code,
        fact::Fault,
        facts::{Facts, Need, Patience, Reach},
        finding::{Failure, Gravity, Problem},
        kubelet::Kubelet,
        name::NodeName,
        occasion::Occasion,
        original::LeaseSeen,
        record::Record,
        step::settle,
        values::OnClone,
    },
    options::Options,
};
use verdict::Verdict;

const OTHER_FINGERPRINT: &str = "its hardware fingerprint is not the recorded one";

/// A record whose fingerprint is not this machine's, or cannot be compared.
pub struct Suspicion<'a, 'b> {
    pub facts: &'a Facts,
    pub options: &'b Options,
    pub occasion: Occasion,
    pub record: &'a Record,
    pub marks: Likeness,
    /// The standing if the record is this machine's.
    pub as_own: &'b NodeState<'a>,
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
    pub sighting: Option<LeaseSeen>,
}

impl<'a> Judgement<'a> {
    fn new(disk: Disk<'a>, problem: Option<Problem>) -> Self {
        Self { disk, problem, retires_name: false, keeps_evidence: false, sighting: None }
    }
}

impl<'a> Suspicion<'a, '_> {
    /// On a cloud, the instance ID tells whether this is another machine. Elsewhere only the
    /// fingerprint does.
    pub fn judge(&self) -> Result<Judgement<'a>, Need> {
        let Self { record, marks, cloud, .. } = *self;
        let own = Judgement::new(Disk::Own(record), None);
        let Some(recorded) = record.instance_id.as_ref().filter(|_| !cloud.is_none()) else {
            return if marks == Likeness::Different {
                self.on_other_machine(OTHER_FINGERPRINT, None)
            } else {
                Ok(own)
            };
        };
        let may_go_on = marks == Likeness::Unknown && self.is_in_cluster();
        match self.lookup().try_server(&[])? {
            Ok(server) if server.id == *recorded || (server.id.is_empty() && may_go_on) => Ok(own),
            Ok(server) => self.on_other_machine(
                &format!("the record is for instance {recorded}, and this is {}", server.id),
                None,
            ),
            Err(fault) if may_go_on => {
                Ok(Judgement::new(Disk::Unverified(record), Some(cloud_unreachable(cloud, &fault))))
            }
            Err(fault) => self.on_other_machine(OTHER_FINGERPRINT, Some(&fault)),
        }
    }

    /// `silence` is why the cloud has not confirmed that this is another machine. Only a restore
    /// can do without that.
    fn on_other_machine(
        &self,
        evidence: &str,
        silence: Option<&Fault>,
    ) -> Result<Judgement<'a>, Need> {
        let verdict = match settle(self.verdict())? {
            Ok(verdict) => verdict,
            Err(failure) => return Ok(self.unverified(failure)),
        };
        let refusal = |is: &str, why: &str| {
            let name = &self.record.name;
            let message =
                format!("this machine {is} a clone of node {name}, and carries its credentials");
            Failure::conflict(Code::CloneCredentials, message).because(evidence).because(why)
        };
        let replaced = |why: &str| {
            let message =
                format!("this is taken for a restore or a replaced board: {evidence}, and {why}");
            Problem::of(Code::BoardReplaced, message)
        };
        match (verdict, silence) {
            (Verdict::Restored, _) => Ok(self.restore(replaced("its Node reports this machine"))),
            (Verdict::Restore(why), _) => Ok(self.presumed_restore(replaced(&why))),
            (Verdict::Clone(why), _) if self.on_clone() == OnClone::Warn => {
                let hint =
                    "--on-clone warn lets it start; if the original still runs, stop kubelet here";
                let what = refusal("is", &why).hint(hint);
                Ok(self.presumed_restore(Problem { gravity: Gravity::Warning, what }))
            }
            (_, Some(fault)) => self.waiting_for_cloud(fault),
            (Verdict::NewMachine, None) => Ok(self.new_machine(evidence)),
            (Verdict::Moved, None) => self.moved(evidence),
            (Verdict::Clone(why), None) => self.refused(refusal("is", &why)),
            (Verdict::NotYetKnown(why), None) => self.refused(refusal("may be", &why)),
        }
    }

    fn restore(&self, warning: Problem) -> Judgement<'a> {
        let record = self.record;
        let disk = if self.is_on_cloud() { Disk::Restored(record) } else { Disk::Own(record) };
        Judgement::new(disk, Some(warning))
    }

    /// The original may be back by the time that kubelet starts, so that start must judge again.
    fn presumed_restore(&self, warning: Problem) -> Judgement<'a> {
        let has_later_run = !self.occasion.is_start && self.installer().has_drop_in();
        Judgement { keeps_evidence: has_later_run, ..self.restore(warning) }
    }

    fn new_machine(&self, evidence: &str) -> Judgement<'a> {
        let message = format!("this machine is a clone of {}: {evidence}", self.record.name);
        let problem = Problem::of(Code::Clone, message);
        Judgement { retires_name: true, ..Judgement::new(Disk::Clone(self.record), Some(problem)) }
    }

    fn moved(&self, evidence: &str) -> Result<Judgement<'a>, Need> {
        let keeps_old_id = self.record.provider_id.is_some()
            && self.has_controller()
            && !self.has_same_provider_id()?;
        let message = format!("node {} moves to this machine: {evidence}", self.record.name);
        let moved = Problem::of(Code::NodeMoved, message);
        let moved = if keeps_old_id { moved } else { moved.hint("nothing more to do") };
        Ok(Judgement::new(Disk::Clone(self.record), Some(moved)))
    }

    fn refused(&self, failure: Failure) -> Result<Judgement<'a>, Need> {
        let steps = steps_for_a_clone(&self.facts.kubelet, &self.record.name);
        let problem = Problem::fatal(failure.hint(steps));
        let judgement = Judgement::new(Disk::Clone(self.record), Some(problem));
        Ok(Judgement { sighting: self.sighting()?, ..judgement })
    }

    fn waiting_for_cloud(&self, fault: &Fault) -> Result<Judgement<'a>, Need> {
        let failure = Failure::lacking("the instance ID, to tell whether this is a clone", fault);
        let judgement = self.unverified(self.lookup().with_way_out(failure));
        Ok(Judgement { sighting: self.sighting()?, ..judgement })
    }

    fn unverified(&self, failure: Failure) -> Judgement<'a> {
        Judgement::new(Disk::Unverified(self.record), Some(Problem::fatal(failure)))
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
    let rules = installer::rules(&facts.kubelet);
    let suffix = rules.drawn_suffix().filter(|suffix| !record.name.as_str().ends_with(suffix));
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
    use crate::{
        model::{
            code::Code,
            decision::{Choice, DiskOwner::*},
        },
        testing::table::{choices, each, names, run},
    };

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
                ("hetzner fingerprint= protected instance=2 | apply", Another),
                ("hetzner fingerprint= protected instance= | apply", ThisNode),
            ],
        );
    }

    #[test]
    fn a_silent_cloud_stops_only_a_start_that_has_no_credentials_or_another_fingerprint() {
        names(&[
            ("hetzner fingerprint= protected silent | pre-start", "vm"),
            ("hetzner fingerprint= serving=a applied silent | pre-start", "a"),
            ("hetzner fingerprint= applied silent | pre-start", "source-unanswered"),
            ("hetzner protected cloned silent | pre-start", "source-unanswered"),
            ("hetzner protected cloned silent no-node original | pre-start", "vm"),
        ]);
    }

    #[test]
    fn a_restore_keeps_its_name_and_takes_the_new_instances_id() {
        let case = "hetzner protected cloned server=new no-node original | pre-start";
        names(&[(case, "vm")]);
        choices(Choice::provider_id_text, &[(case, "hcloud://2")]);
    }

    #[test]
    fn until_a_restore_is_proven_only_kubelets_own_start_records_the_new_machine() {
        choices(
            |choice| choice.record.fingerprint.clone().unwrap(),
            &[
                ("protected cloned | apply", "machine-1"),
                ("protected cloned | pre-start", "machine-2"),
                ("k0s protected cloned | apply", "machine-2"),
                ("protected cloned boot=b node node.boot=b original | apply", "machine-2"),
            ],
        );
    }

    #[test]
    fn a_node_that_has_moved_needs_more_only_where_a_controller_reads_its_old_id() {
        let is_done = |case: &str| {
            let outcome = run(&format!("{case} protected cloned | apply --name=vm"));
            outcome.finding(Code::NodeMoved).remedy == "nothing more to do"
        };
        each(is_done, &[("hetzner external", false), ("hetzner", true), ("gce external", true)]);
    }

    #[test]
    fn the_original_is_known_with_the_id_that_k3s_drew_after_the_record_was_made() {
        let case = "k3s with-node-id started with-node-id=-0a certificate=host-0a cloned node original=1,2";
        assert_eq!(run(case).level(Code::CloneCredentials), "stops");
    }

    #[test]
    fn a_live_original_is_remembered_even_while_the_cloud_is_silent() {
        let outcome = run("hetzner protected cloned silent node original=1,2 | pre-start");
        assert!(outcome.decision.sighting.unwrap().is_original_alive);
    }

    #[test]
    fn a_presumed_restore_leaves_all_of_the_old_machine_in_the_record() {
        let case =
            "hetzner flag=a protected cloned gce instance=2 hostname=new no-node original | apply";
        let record = run(&format!("{case} --cloud=gce")).choice().record.clone();
        let id = record.cloud_provider_id.unwrap().to_string();
        let machine = [record.cloud.0, record.instance_id.unwrap(), record.hostname.unwrap(), id];
        assert_eq!(machine, ["hetzner", "1", "host", "hcloud://1"]);
    }
}
