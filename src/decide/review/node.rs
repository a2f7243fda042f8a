//! What the cluster has on record for this node.

use crate::{
    decide::Case,
    model::{code::Code, decision::Choice, quoted, values::ProviderId},
};

impl Case<'_> {
    pub(super) fn review_node(&mut self, choice: &Choice) {
        let Some(node) = &self.facts.node else { return };
        if node.name != choice.name.as_str() {
            self.fault(
                Code::NodeNameDiffers,
                format!("the Node is {}, and this machine is {}", quoted(&node.name), choice.name),
            );
        }
        let clouds = choice.record.as_ref().and_then(|record| record.cloud_provider_id.as_ref());
        match (&node.provider_id, choice.provider_id.value.as_ref(), clouds) {
            (None, Some(ours), _) => {
                self.fault(Code::NodeProviderIdMissing, format!("the Node has no provider ID; it should be {ours}"));
            }
            (Some(theirs), Some(ours), _) | (Some(theirs), None, Some(ours))
                if !theirs.parse().is_ok_and(|theirs: ProviderId| theirs.is_same_instance(ours)) =>
            {
                self.fault(
                    Code::NodeProviderIdWrong,
                    format!("the Node's provider ID is {}, not {ours}", quoted(theirs)),
                );
            }
            _ => {}
        }
        if !node.has_ip {
            self.fault(Code::NodeNoAddresses, "the Node has no IP address");
        }
        if node.uninitialized {
            self.fault(
                Code::NodeUninitialized,
                "the Node still has the taint node.cloudprovider.kubernetes.io/uninitialized",
            );
        }
    }
}
