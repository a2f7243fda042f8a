//! Does the record belong to this machine?

use super::{Case, Pick, Purpose, Step};
use crate::model::{
    code::Code,
    facts::Patience,
    finding::Failure,
    name::NodeName,
    record::{Basis, Record},
    values::Cloud,
};

impl Case<'_> {
    pub(super) fn check_for_clone(&mut self) -> Step<()> {
        let Some(record) = self.own else { return Ok(()) };
        let Some(evidence) = self.clone_evidence(record)? else { return Ok(()) };

        let saved = self.facts.saved.name.value().and_then(|text| text.parse().ok());
        let old_names: Vec<NodeName> = [record.name.clone()].into_iter().chain(saved).collect();
        if let Some((name, path)) = self.credentials().filter(|(name, _)| old_names.contains(name)) {
            // A name in kubelet's unit came along with the image, so only `apply` can say that a move is meant.
            let given = self.options.all.name.as_ref().filter(|_| self.purpose != Purpose::PreStart);
            if !given.is_some_and(|given| name.is(given)) {
                let message = format!("this machine is a clone of node {name}, and carries its credentials");
                let hint = format!(
                    "for a new node, run `kubeadm reset` (or delete kubelet's kubeconfig and /var/lib/kubelet/pki) and \
                     join again; if the node has really moved here, run `kube-nodename apply --name {name}`"
                );
                let failure = Failure::conflict(Code::CloneCredentials, message).because(evidence);
                return Err(failure.because(format!("{path} names {name}")).hint(hint).into());
            }
            if record.provider_id.is_some() {
                self.warn(Code::NodeMoved, format!("node {name} moves to this machine: {evidence}"));
            }
        } else {
            self.warn(Code::Clone, format!("this machine is a clone of {}: {evidence}", record.name));
        }
        self.retired.extend(old_names);
        (self.own, self.is_clone) = (None, true);
        Ok(())
    }

    /// What shows that the record was written on another machine.
    fn clone_evidence(&mut self, record: &Record) -> Step<Option<String>> {
        let fingerprints = record.fingerprint.as_ref().zip(self.facts.fingerprint.value());
        if fingerprints.is_some_and(|(recorded, ours)| recorded == ours) {
            return Ok(None);
        }
        if let Some(recorded) = record.instance_id.as_ref().filter(|_| self.cloud != Cloud::None) {
            let may_go_on = fingerprints.is_none() && self.credentials().is_some();
            return match self.instance(if may_go_on { Patience::Brief } else { Patience::Full })? {
                Ok(instance) if instance.id() == recorded => Ok(None),
                Ok(instance) => {
                    Ok(Some(format!("the record is for instance {recorded}, and this is {}", instance.id())))
                }
                Err(fault) if may_go_on => {
                    self.unverified = true;
                    self.cloud_unreachable(&fault);
                    Ok(None)
                }
                Err(fault) => Err(Failure::lacking("the instance ID, to tell whether this is a clone", &fault).into()),
            };
        }
        let is_new_board =
            self.credentials().is_some() && record.hostname.is_some() && record.hostname == self.real_hostname();
        // A replaced board may be booting with its hostname still to come.
        if fingerprints.is_some() && self.credentials().is_some() && record.hostname.is_some() {
            self.hostname()?;
        }
        Ok((fingerprints.is_some() && !is_new_board).then(|| "its hardware fingerprint is not the recorded one".into()))
    }

    /// The old names that the next start would otherwise adopt again.
    pub(super) fn lingering_names(&self, pick: &Pick) -> Vec<NodeName> {
        let kubelet = &self.facts.kubelet;
        let flag = kubelet.flags.effective_override().and_then(|text| text.parse().ok());
        let mut names: Vec<NodeName> = flag.into_iter().chain(kubelet.serving_certificate.value().cloned()).collect();
        names.retain(|name| *name != pick.name && (pick.basis == Basis::Given || self.retired.contains(name)));
        names.dedup();
        names
    }
}
