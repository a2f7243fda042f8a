//! How a start ends when it has nothing to deliver: it steps aside, or it holds kubelet.

use super::{
    alone::{is_in_tree, name_left_alone},
    inputs::Inputs,
};
use crate::{
    cloud,
    cloud::definition::Involvement,
    installer::rancher::our_file::delivered,
    model::{Choice, Code, Decision, Delivery, DropIn, Facts, OnClone, Patience, Problem, Refusal},
};

/// Whether a node that has not registered is owed what this failure keeps from it. With no failure,
/// the question is whether it is owed its choice, should that not be written.
pub fn is_owed(inputs: &Inputs, failure: Option<&Problem>) -> bool {
    let is_obliged = inputs.lookup().patience == Patience::Full;
    let has_lacked_the_cloud = inputs.facts.instance.fault().is_some()
        || inputs.lookup().known_instance().is_some_and(|it| !it.gaps.is_empty())
        || !inputs.state.cloud.default_source.is_hostname();
    !inputs.state.has_registered()
        && match failure.map(|failure| failure.code) {
            None => is_obliged,
            Some(Code::SourceUnanswered | Code::SourceFailed) => {
                inputs.is_name_asked_for() || (is_obliged && has_lacked_the_cloud)
            }
            Some(Code::NameInvalid) => inputs.options.all.has_name_option(),
            Some(Code::CloneSameName) => inputs.options.all.on_clone == Some(OnClone::Refuse),
            Some(code) => matches!(
                code,
                Code::ConfigInvalid
                    | Code::CredentialsDiffer
                    | Code::HostnameNotSet
                    | Code::NodeIpMissing
                    | Code::ProviderIdUnknown
            ),
        }
}

/// Two machines must not act as one node, even where we have nothing to give kubelet.
pub fn holds(facts: &Facts, decision: &Decision) -> bool {
    match decision.refusal {
        Some(Refusal::Hold(_)) => facts.kubelet.drop_in != DropIn::Masked,
        Some(Refusal::StepAside(_)) => false,
        None => decision.is_owed && can_deliver(facts, decision),
    }
}

/// Whether the drop-in could give kubelet anything that it does not have.
fn can_deliver(facts: &Facts, decision: &Decision) -> bool {
    let kubelet = &facts.kubelet;
    let installer = facts.kubelet.installer();
    let has_all = installer.names_node_by.is_some()
        && kubelet.installer_name.is_some()
        && (kubelet.flags.provider_id.is_some() || !may_have_provider_id(decision))
        && decision.choice.as_ref().map_or(true, |choice| keeps_name_anyway(facts, choice));
    installer.has_drop_in()
        && matches!(kubelet.delivery, Delivery::Works | Delivery::Outvoted(_))
        && kubelet.drop_in != DropIn::Masked
        && !has_all
}

/// Whether the cloud gives a provider ID. One that counts only on demand has left no instance ID if
/// it did not count.
fn may_have_provider_id(decision: &Decision) -> bool {
    let cloud = cloud::get(&decision.cloud);
    let was_asked =
        decision.choice.as_ref().is_ok_and(|choice| choice.record.instance_id.is_some());
    !cloud.is_none() && (cloud.involvement != Involvement::OnDemand || was_asked)
}

/// Whether kubelet takes this name even if a start delivers nothing.
pub fn keeps_name_anyway(facts: &Facts, choice: &Choice) -> bool {
    let kubelet = &facts.kubelet;
    let rules = &kubelet.rancher;
    let from_last_start = delivered(rules, "node-name");
    let suffix = rules.drawn_suffix().unwrap_or_default();
    let name = from_last_start.map(|name| name + suffix).or_else(|| name_left_alone(facts));
    is_in_tree(facts) || name.is_some_and(|name| choice.name.is(&name))
}

#[cfg(test)]
mod tests {

    use crate::testing::table::starts;

    const ASIDE: &str = "steps aside";

    #[test]
    fn a_copy_of_a_live_node_is_held_even_where_we_deliver_nothing() {
        starts(&[
            ("delivery=unused protected cloned lease=1,2", "holds"),
            ("protected cloned lease=1,2 masked", ASIDE),
            ("protected cloned hostname=new lease=1,2", ASIDE),
        ]);
    }

    #[test]
    fn a_new_node_is_held_only_for_what_was_needed_or_asked_for() {
        starts(&[
            ("joining aws external silent", "holds"),
            ("issued=a aws external silent", "holds"),
            ("joining aws silent reads-name", "holds"),
            ("joining --from=hostname applied hostname=localhost", "holds"),
            ("joining --node-ip=ipv4 applied ips=", "holds"),
            ("joining bad-config", "holds"),
            ("joining aws silent", "host"),
            ("aws silent", ASIDE),
            ("joining aws silent wrapper", ASIDE),
            ("joining aws silent hostname=localhost", ASIDE),
            ("joining hostname=localhost", ASIDE),
            ("joining external hostname=localhost", ASIDE),
            ("joining hostname=my_host", ASIDE),
            ("joining flag=my_node", ASIDE),
            ("k3s our-file=old hostname=localhost", ASIDE),
        ]);
    }

    #[test]
    fn a_damaged_file_of_ours_holds_nothing() {
        starts(&[
            ("joining bad-record", "host"),
            ("joining aws external bad-record", "ip-1.us-west-2.compute.internal"),
            ("joining applied saved=a_b", "host"),
            ("joining saved=a_b", ASIDE),
            ("kubeconfig has-run saved=a_b bad-record", ASIDE),
            ("certificate=a bad-config", "a"),
        ]);
    }

    #[test]
    fn nothing_is_held_for_values_that_would_not_arrive() {
        starts(&[
            ("joining delivery=unused bad-config", ASIDE),
            ("joining k0s bad-config", ASIDE),
            ("joining kubespray=a bad-config", ASIDE),
            ("joining kubespray=a hetzner provider-id=hcloud://1 bad-config", ASIDE),
            ("joining kubespray=a hetzner bad-config", "holds"),
            ("joining kubespray bad-config", "holds"),
        ]);
    }
}
