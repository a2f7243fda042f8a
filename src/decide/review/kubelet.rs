//! Does the choice reach kubelet?

use crate::{
    decide::{Case, Purpose, asked, settle},
    model::{
        code::Code,
        decision::Choice,
        fact::{Fact, FaultKind},
        facts::Need,
        finding::Finding,
        kubelet::{Delivery, DropIn},
        paths, quoted,
    },
};

impl Case<'_> {
    pub(super) fn review_delivery(&mut self, choice: Option<&Choice>) {
        let kubelet = &self.facts.kubelet;
        for fault in kubelet.faults.iter().filter(|fault| fault.kind != FaultKind::Unreadable) {
            self.warn(Code::KubeletFileIgnored, fault.to_string());
        }
        match (&kubelet.drop_in, self.purpose) {
            (DropIn::Masked, _) => self.fault(Code::DropInOverridden, format!("{} is masked", paths::DROP_IN)),
            (DropIn::Missing, Purpose::Check) => {
                self.fault(Code::DropInMissing, format!("{} is missing", paths::DROP_IN))
            }
            (DropIn::Broken(path, cause), Purpose::Check) => {
                self.fault(Code::DropInMissing, format!("{path}: {cause}"))
            }
            _ => {}
        }
        let is_ours = |name: &str| choice.is_none_or(|choice| choice.name.is(name));
        match (&kubelet.exec_start, &kubelet.delivery) {
            (Fact::Present { value, origin }, Delivery::Unused) => {
                let message = format!("kubelet's ExecStart uses none of our variables: ExecStart={value}");
                self.change_line(message, origin, &format!("{value} $KUBELET_EXTRA_ARGS"));
            }
            (Fact::Present { value, origin }, Delivery::Unsplit) => {
                let message = "kubelet's ExecStart has ${KUBELET_EXTRA_ARGS}, which makes all flags one word".into();
                self.change_line(message, origin, &value.replace("${KUBELET_EXTRA_ARGS}", "$KUBELET_EXTRA_ARGS"));
            }
            (_, Delivery::Overridden(file)) => {
                self.fault(Code::DropInOverridden, format!("{file} overrides our drop-in"))
            }
            (_, Delivery::Outvoted(name)) if !is_ours(name) => {
                let message = format!("kubelet's ExecStart has --hostname-override={name} after our flags");
                self.fault(Code::DropInOverridden, message);
            }
            (Fact::Absent { .. }, _) if self.purpose != Purpose::PreStart => {
                self.warn(Code::UnitMissing, "there is no kubelet.service with an ExecStart");
            }
            _ => {}
        }
        if let Some(name) = kubelet.flags.effective_override().filter(|name| !is_ours(name)) {
            self.warn(
                Code::OverrideDiffers,
                format!("kubelet is also given another --hostname-override, {}", quoted(name)),
            );
        }
        if let Some(provider) = kubelet.flags.naming_provider() {
            self.note(Code::InTreeProvider, format!("kubelet's in-tree {provider} provider names the node itself"));
        }
    }

    fn change_line(&mut self, message: String, file: &str, line: &str) {
        let remedy = format!("in {file}, make it: ExecStart={line}");
        self.report(Finding { remedy, ..Finding::new(self.unsound(), Code::DropInUnused, message) });
    }

    pub(super) fn review_running_kubelet(&mut self, choice: &Choice) -> Result<(), Need> {
        let Some(running) = asked(&self.facts.running, Need::Running)?.value() else {
            self.warn(Code::KubeletNotRunning, "kubelet is not running");
            return Ok(());
        };
        if let Ok(Some(name)) = settle(self.running_name(running))?
            && name != choice.name
        {
            self.fault(
                Code::RunningNameDiffers,
                format!("the running kubelet calls itself {name}, not {}", choice.name),
            );
        }
        let values = [
            ("--provider-id", &running.flags.provider_id, choice.provider_id_text(), choice.provider_id.by_operator),
            ("--node-ip", &running.flags.node_ip, choice.node_ip_text(), choice.node_ips.by_operator),
        ];
        for (flag, has, ours, by_operator) in values {
            if !by_operator && !ours.is_empty() && has.as_ref() != Some(&ours) {
                self.warn(Code::RestartPending, format!("the running kubelet lacks {flag}={ours}"));
            }
        }
        // The address may have gone since kubelet started with it.
        let ips = running.flags.node_ip.iter().flat_map(|text| text.split(',')).filter_map(|word| word.parse().ok());
        for ip in self.absent_addresses(ips.filter(|ip| !choice.node_ips.value.contains(ip)))? {
            self.fault(Code::NodeIpMissing, format!("the running kubelet's --node-ip {ip} is on no interface"));
        }
        Ok(())
    }
}
