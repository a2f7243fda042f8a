//! Findings about a choice. Nothing here can change it.

mod controller;
mod kubelet;
mod network;
mod node;

use super::{Case, Purpose, Stop};
use crate::model::{
    code::Code,
    decision::Choice,
    fact::FaultKind,
    facts::Need,
    finding::{Finding, Level},
    name::{is_placeholder, normalise},
    paths, quoted,
    record::Basis,
    source::Field,
};

impl Case<'_> {
    pub(super) fn review(&mut self, choice: Option<&Choice>) -> Result<(), Need> {
        if let Some(choice) = choice {
            self.review_name(choice);
            self.review_drift(choice)?;
            self.review_controller(choice);
        }
        self.review_delivery(choice);
        if self.purpose.is_survey() {
            self.review_hostnames()?;
        }
        let Some(choice) = choice.filter(|_| self.purpose.is_survey()) else { return Ok(()) };
        self.review_dns(choice)?;
        if self.purpose == Purpose::Check {
            self.review_running_kubelet(choice)?;
            self.review_node(choice);
        }
        Ok(())
    }

    fn review_name(&mut self, choice: &Choice) {
        let name = &choice.name;
        let saved = &self.facts.saved.name;
        match saved.value().map(|text| normalise(text)).filter(|text| !text.is_empty()) {
            // Choosing a provisional name again is routine.
            Some(old) if !name.is(&old) && !self.is_clone && !matches!(choice.basis, Basis::From(_)) => {
                let message =
                    format!("{} has {}, but the name is {name}: {}", paths::NAME, quoted(&old), choice.reason);
                self.fault(Code::SavedNameDiffers, message);
            }
            None if self.purpose == Purpose::Check => self.warn(Code::NotSaved, format!("{} has no name", paths::NAME)),
            _ => {}
        }
        let kubelet = &self.facts.kubelet;
        let faults = [kubelet.client_certificate.fault(), kubelet.serving_certificate.fault()];
        for fault in faults.into_iter().flatten().filter(|fault| fault.kind == FaultKind::Damaged) {
            self.warn(Code::CredentialsDamaged, fault.to_string());
        }
        if is_placeholder(name.as_str()) {
            self.warn(Code::NamePlaceholder, format!("this node is registered under the placeholder {name}"));
        }
        if let Some(label) = &choice.hostname_label {
            self.note(Code::NameLong, format!("the name is over 63 characters, so kubernetes.io/hostname is {label}"));
        }
        let is_unique = choice.basis.uses(|field| matches!(field, Field::InstanceId | Field::PrivateDns));
        if !is_unique && choice.basis.uses(|field| matches!(field, Field::Tag(_) | Field::ServerName)) {
            self.note(Code::NameNotUnique, format!("{} does not keep {} unique", self.cloud, choice.basis));
        }
        if choice.provisional && !self.facts.hostname.value().is_some_and(|hostname| name.is(hostname)) {
            self.note(Code::KubeadmNodeName, format!("give kubeadm init or join the same name: --node-name {name}"));
        }
    }

    /// Compares a name that was kept with the one that a new node would get today.
    fn review_drift(&mut self, choice: &Choice) -> Result<(), Need> {
        if matches!(choice.basis, Basis::From(_)) {
            return Ok(());
        }
        if !self.purpose.is_survey() {
            let recorded = self.own.and_then(|record| record.chosen_with.from.as_ref());
            if let Some(from) = self.options.given.from.as_ref().filter(|from| Some(*from) != recorded) {
                self.warn(Code::NameDrift, format!("--from {from} does not rename this node: {}", choice.reason));
            }
            return Ok(());
        }
        match self.pick_from_sources("a new node's name") {
            Ok(today) if today.name != choice.name => {
                let source = choice.record.as_ref().map_or(&choice.basis, |record| &record.source);
                // A name that never came from a source is expected to differ from it.
                let level = if matches!(source, Basis::From(_) | Basis::Saved) { Level::Warning } else { Level::Note };
                let message = format!("{} gives {} today, and this node is {}", today.basis, today.name, choice.name);
                self.report(Finding::new(level, Code::NameDrift, message));
            }
            Err(Stop::Need(need)) if !matches!(need, Need::Wait(_)) => return Err(need),
            Err(Stop::Fail(failure)) if matches!(failure.code, Code::SourceUnanswered | Code::SourceFailed) => {
                self.warn(Code::CloudUnreachable, failure.into_finding(Level::Warning).message);
            }
            _ => {}
        }
        Ok(())
    }
}
