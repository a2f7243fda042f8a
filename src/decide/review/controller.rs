//! Will the cloud controller find this node?

use crate::{
    decide::{Case, Purpose},
    model::{
        code::Code,
        decision::Choice,
        facts::Instance,
        finding::{Finding, Level},
        name::{first_label, normalise},
        values::Cloud,
    },
};

impl Case<'_> {
    pub(super) fn review_controller(&mut self, choice: &Choice) {
        let (name, cloud, flags) = (choice.name.as_str(), self.cloud, &self.facts.kubelet.flags);
        let node_has_id = self.facts.node.as_ref().map(|node| node.provider_id.is_some());
        let has_id = node_has_id.unwrap_or(choice.provider_id.value.is_some() || choice.provider_id.by_operator);
        if !has_id && self.is_findable(name) == Some(false) {
            let level = if flags.has_external_provider() { self.unsound() } else { Level::Warning };
            let message = format!("with no provider ID, the {cloud} cloud controller will not find the node {name}");
            self.report(Finding::new(level, Code::ControllerCannotFind, message));
        }

        let default = self.facts.name_left_alone();
        if let Some(default) = default.filter(|default| default != name && self.is_findable(default) == Some(false))
            && self.purpose == Purpose::Explain
            && flags.provider_id.is_none()
        {
            let message = format!(
                "left alone, kubelet would register as {default}, which the {cloud} cloud controller cannot find"
            );
            self.warn(Code::DefaultNameNotFound, message);
        }

        if cloud == Cloud::Aws {
            let id = choice.record.as_ref().and_then(|record| record.instance_id.as_deref());
            if name.starts_with("i-") && id.is_some_and(|id| id != first_label(name)) {
                self.warn(Code::RouteMisread, format!("{name} starts with i- but is not this instance's ID"));
            }
            // Only a first start or a survey has the metadata, which keeps this out of the log of every restart.
            if self.facts.instance.value().is_some() && choice.node_ips.value.iter().any(|ip| ip.is_ipv6()) {
                self.note(Code::NodeIpv6, "by default, the AWS cloud controller knows IPv4 addresses only");
            }
        }
        if flags.has_external_provider() && choice.node_ips.value.is_empty() && self.facts.node.is_none() {
            self.note(
                Code::NodeIpUnset,
                "with no --node-ip, the Node has no address until the cloud controller gives it one",
            );
        }
    }

    /// Whether the controller finds this machine by that name alone. Unknown without metadata.
    fn is_findable(&self, name: &str) -> Option<bool> {
        match self.facts.instance.value().filter(|instance| instance.cloud() == self.cloud)? {
            Instance::Aws(instance) if name.starts_with("i-") => Some(first_label(name) == instance.id),
            Instance::Aws(instance) => {
                let private_dns = self.facts.private_dns.value().cloned().or_else(|| instance.derived_name())?;
                Some(normalise(&private_dns) == name)
            }
            Instance::OpenStack(server) => Some(server.name.as_ref()?.eq_ignore_ascii_case(name)),
        }
    }
}
