//! The steps of a choice, in order, and the record that it leaves.

use super::{Case, Purpose, Step};
use crate::model::{
    code::Code,
    decision::Choice,
    fact::FaultKind,
    facts::Facts,
    finding::{Exit, Failure},
    join,
    name::{NodeName, is_placeholder},
    record::{self, Basis, Record},
};

impl Case<'_> {
    pub(super) fn choose(&mut self) -> Step<Choice> {
        self.check_readable()?;
        self.check_own_files()?;
        self.check_for_clone()?;
        // A clone is no working node, so what was tolerated above may not be now.
        let is_sound = self.check_own_files()?;

        let pick = self.pick_name()?;
        let hostname_label = self.hostname_label(&pick.name)?;
        let (instance_id, cloud_provider_id) = self.identity()?;
        let provider_id = self.provider_id(cloud_provider_id.as_ref());
        let (node_ips, remembered_ips) = self.node_ips()?;

        // A name that was only handed on keeps the story of its first choice.
        let handed_on = !matches!(pick.basis, Basis::Given | Basis::From(_));
        let first = self.own.filter(|record| handed_on && record.name == pick.name);
        let fingerprint = self.facts.fingerprint.value().filter(|_| !self.unverified);
        let record = Record {
            version: record::VERSION,
            name: pick.name.clone(),
            source: first.map_or(&pick.basis, |record| &record.source).clone(),
            confirmed: first.map_or(pick.unconfirmed.is_none(), |record| record.confirmed),
            chosen_with: first.map_or_else(|| self.naming(), |record| record.chosen_with.clone()),
            cloud: self.cloud,
            instance_id,
            fingerprint: fingerprint.cloned().or_else(|| self.own?.fingerprint.clone()),
            hostname: self.real_hostname().or_else(|| self.own?.hostname.clone()),
            cloud_provider_id,
            provider_id: provider_id.value.clone(),
            provider_id_option: self.provider_id_option(),
            node_ips: remembered_ips,
            node_ip_option: self.node_ip_option(),
            retired_names: self.lingering_names(&pick),
        };
        if let Some(cause) = &pick.unconfirmed {
            self.warn(Code::NameUnconfirmed, format!("the name is derived, and EC2 did not confirm it: {cause}"));
        }
        Ok(Choice {
            provisional: !self.facts.kubelet.joined && self.credentials().is_none(),
            is_working: self.is_working(),
            name: pick.name,
            basis: pick.basis,
            reason: pick.reason,
            provider_id,
            node_ips,
            hostname_label,
            record: is_sound.then_some(record),
        })
    }

    /// Unreadable is not absent.
    fn check_readable(&mut self) -> Step<()> {
        let Facts { saved, kubelet, fingerprint, .. } = self.facts;
        let faults = [
            saved.config.fault(),
            saved.name.fault(),
            saved.record.fault(),
            fingerprint.fault().filter(|_| self.own.is_some()),
            kubelet.client_certificate.fault(),
            kubelet.serving_certificate.fault().filter(|_| kubelet.client_certificate.is_absent()),
        ];
        let all = faults.into_iter().flatten().chain(&kubelet.faults);
        let paths: Vec<_> =
            all.filter(|fault| fault.kind == FaultKind::Unreadable).map(|fault| &fault.origin).collect();
        if paths.is_empty() {
            return Ok(());
        }
        let message = format!("the answer is incomplete: no permission to read {}", join(paths, ", "));
        if self.purpose == Purpose::Explain {
            self.warn(Code::Incomplete, message);
            return Ok(());
        }
        self.tolerate(Failure::new(Exit::Other, Code::Incomplete, message))
    }

    /// Whether the configuration and the record can be trusted.
    fn check_own_files(&mut self) -> Step<bool> {
        let Facts { saved, .. } = self.facts;
        if !self.options.problems.is_empty() {
            let failure = Failure::new(Exit::Usage, Code::ConfigInvalid, "the configuration is invalid");
            self.tolerate(self.options.problems.iter().fold(failure, Failure::because))?;
        }
        if let Some(fault) = saved.record.fault().filter(|fault| fault.kind != FaultKind::Unreadable) {
            self.tolerate(Failure::conflict(Code::RecordDamaged, "the record is damaged").because(fault))?;
        }
        Ok(self.options.problems.is_empty() && saved.record.fault().is_none() && saved.config.fault().is_none())
    }

    fn hostname_label(&mut self, name: &NodeName) -> Step<Option<String>> {
        if self.facts.kubelet.flags.hostname_label {
            return Ok(None);
        }
        // A registered node has got past this somehow.
        if let Err(cause) = NodeName::fresh(name.as_str())
            && !is_placeholder(name.as_str())
            && self.credentials().is_none()
        {
            self.tolerate(Failure::conflict(Code::NameInvalid, format!("{name} cannot register")).because(cause))?;
        }
        Ok(name.hostname_label().map(str::to_owned))
    }
}
