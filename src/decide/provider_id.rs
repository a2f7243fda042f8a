//! Which instance this is, and the provider ID that says so.

use super::{Case, Step};
use crate::model::{
    code::Code,
    decision::Setting,
    fact::Fault,
    facts::Patience,
    values::{Cloud, ProviderId, ProviderIdOption},
};

impl Case<'_> {
    pub(super) fn provider_id_option(&self) -> ProviderIdOption {
        let recorded = self.own.map(|record| &record.provider_id_option);
        let is_literal = matches!(recorded, Some(ProviderIdOption::Literal(_)));
        self.layered(&self.options.given.provider_id, &self.options.all.provider_id, recorded, is_literal)
    }

    /// The instance ID and the cloud's provider ID, from the record if it has them.
    pub(super) fn identity(&mut self) -> Step<(Option<String>, Option<ProviderId>)> {
        if self.cloud == Cloud::None {
            return Ok((None, None));
        }
        if let Some(record) = self.own.filter(|record| record.cloud == self.cloud && record.instance_id.is_some()) {
            return Ok((record.instance_id.clone(), record.cloud_provider_id.clone()));
        }
        // Kubelet sends the provider ID only when it creates the Node, so a new node must wait for it.
        let is_needed = !self.is_working()
            && self.provider_id_option() == ProviderIdOption::Auto
            && self.facts.kubelet.flags.provider_id.is_none();
        let instance = if is_needed { Ok(self.needed_instance()?) } else { self.instance(Patience::Brief)? };
        Ok(match instance {
            Ok(instance) => (Some(instance.id().into()), instance.provider_id()),
            Err(fault) => {
                self.cloud_unreachable(&fault);
                (None, None)
            }
        })
    }

    pub(super) fn cloud_unreachable(&mut self, fault: &Fault) {
        self.warn(Code::CloudUnreachable, format!("cannot get {} metadata: {fault}", self.cloud));
    }

    pub(super) fn provider_id(&mut self, clouds: Option<&ProviderId>) -> Setting<Option<ProviderId>> {
        let operators = &self.facts.kubelet.flags.provider_id;
        let value = match (operators, self.provider_id_option()) {
            (Some(text), option) => {
                if matches!(&option, ProviderIdOption::Literal(ours) if ours.to_string() != *text) {
                    self.warn(
                        Code::OperatorValueStands,
                        format!("kubelet's own provider ID {text} stands, not {option}"),
                    );
                }
                text.parse().ok()
            }
            (None, ProviderIdOption::Auto) => clouds.cloned(),
            (None, ProviderIdOption::None) => None,
            (None, ProviderIdOption::Literal(id)) => Some(id),
        };
        if let Some((id, clouds)) = value.as_ref().zip(clouds).filter(|(id, clouds)| !id.is_same_instance(clouds)) {
            self.fault(Code::ProviderIdForeign, format!("the provider ID {id} is not this instance's, {clouds}"));
        }
        Setting { value, by_operator: operators.is_some() }
    }
}
