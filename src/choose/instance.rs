//! Which instance this is. Its IDs are recorded even when nothing needs them, so that a later clone
//! is noticed.

use super::{id_grammar::misspelt, inputs::Inputs, state::Disk};
use crate::{
    cloud::definition::Lookup,
    model::{Code, Detail, Patience, Problem, ProviderId, Step},
};

#[derive(Default)]
pub struct InstanceIds {
    pub id: Option<String>,
    /// The cloud's own provider ID for it.
    pub provider_id: Option<ProviderId>,
}

/// From the record if that has all that is wanted, and else from the cloud.
pub fn ids(
    inputs: &Inputs,
    wants_provider_id: bool,
    problems: &mut Vec<Problem>,
) -> Step<InstanceIds> {
    let cloud = inputs.state.cloud;
    let recorded = recorded(inputs);
    let can_ask = !cloud.is_none() && !matches!(inputs.state.disk, Disk::Unverified(_));
    let is_enough = recorded.id.is_some() && (!wants_provider_id || is_settled(inputs, &recorded));
    // Kubelet sends the provider ID only when it creates the Node, so a restart has no use for one.
    let is_restart = inputs.occasion.is_start
        && inputs.state.has_registered()
        && inputs.state.instance_record().is_some();
    if !can_ask || is_enough || is_restart {
        return Ok(recorded);
    }

    let is_due =
        wants_provider_id && !inputs.state.has_registered() && recorded.provider_id.is_none();
    let details: &[Detail] = if wants_provider_id { &[Detail::ProviderId] } else { &[] };
    let patience = match (is_due, inputs.has_controller()) {
        (true, true) => Patience::Full,
        (true, false) => Patience::Bounded,
        (false, _) => Patience::Brief,
    };
    let lookup = Lookup { patience, ..inputs.lookup() };
    let server = match lookup.try_server(details)? {
        Ok(server) => server,
        Err(fault) if patience == Patience::Full => return Err(lookup.lacking(&fault).into()),
        Err(fault) => {
            problems.push(lookup.unreachable(&fault));
            return Ok(recorded);
        }
    };
    let text = server.provider_id.as_deref().ok_or("the machine does not tell it".to_owned());
    let provider_id = text.and_then(str::parse);
    if wants_provider_id && let Err(cause) = &provider_id {
        let message = format!("there is no {} provider ID", cloud.label);
        problems.push(Problem::of(Code::ProviderIdUnknown, message).because(cause));
    }
    let id = Some(server.id).filter(|id| !id.is_empty());
    Ok(InstanceIds { id, provider_id: provider_id.ok() })
}

/// An earlier release may have recorded a spelling that we no longer send. Only a joined node must
/// keep it.
fn recorded(inputs: &Inputs) -> InstanceIds {
    let is_outdated =
        |id: &ProviderId| !inputs.state.has_joined() && misspelt(id.as_str()).is_some();
    let record = (inputs.state.instance_record())
        .filter(|record| record.cloud == inputs.state.cloud_id)
        .filter(|record| !record.cloud_provider_id.as_ref().is_some_and(is_outdated));
    record.map_or_else(InstanceIds::default, |record| InstanceIds {
        id: record.instance_id.clone(),
        provider_id: record.cloud_provider_id.clone(),
    })
}

/// Whether the recorded provider ID stands. Where it may change, a start asks again only if the
/// node has left a cluster since.
fn is_settled(inputs: &Inputs, recorded: &InstanceIds) -> bool {
    let has_left = !inputs.state.has_joined()
        && inputs.state.own_record().is_some_and(|it| !it.is_provisional);
    let is_fresh = inputs.occasion.is_start && !has_left;
    recorded.provider_id.is_some() && (is_fresh || !inputs.state.cloud.provider_id_may_change)
}

#[cfg(test)]
mod tests {
    use crate::{
        model::{Choice, Code, Patience},
        testing::table::{choices, each, levels, run},
    };

    #[test]
    fn the_cloud_is_asked_only_while_the_record_lacks_something() {
        each(
            |case| run(case).has_asked_the_cloud(),
            &[
                ("hetzner | apply --name=a --provider-id=none", true),
                ("hetzner applied | apply", false),
                ("hetzner clouds-id= --provider-id=none applied | apply", false),
                ("hetzner clouds-id= applied | pre-start", true),
                ("hetzner clouds-id= protected | apply", true),
                ("hetzner clouds-id= protected | pre-start", false),
            ],
        );
    }

    #[test]
    fn an_id_that_may_change_is_asked_for_again_but_not_by_a_restart() {
        each(
            |case| run(case).has_asked_the_cloud(),
            &[
                ("azure protected | apply", true),
                ("azure protected | pre-start", false),
                ("azure applied | pre-start", false),
                ("azure kubeadm-run --name=a protected left | pre-start", true),
            ],
        );
    }

    #[test]
    fn only_a_new_node_that_needs_a_provider_id_fails_without_metadata() {
        choices(
            Choice::provider_id_text,
            &[
                ("hetzner external silent | apply --name=a", "source-unanswered"),
                ("hetzner external silent issued=a | pre-start", "source-unanswered"),
                ("hetzner silent | apply --name=a", ""),
                ("hetzner silent | apply --name=a --provider-id=none", ""),
                ("hetzner silent certificate=a | apply", ""),
            ],
        );
        levels(Code::CloudUnreachable, &[("azure applied silent | apply", "warning")]);
    }

    #[test]
    fn a_cloud_that_gives_no_provider_id_is_a_finding_if_one_is_wanted() {
        levels(
            Code::ProviderIdUnknown,
            &[
                ("hetzner clouds-id= | apply", "warning"),
                ("hetzner clouds-id= | apply --provider-id=none", "none"),
            ],
        );
    }

    #[test]
    fn a_start_that_registers_waits_for_its_id_and_a_restart_does_not_ask() {
        let ids = |patience| vec![(patience, vec![crate::model::Detail::ProviderId])];
        each(
            |case| run(case).questions(),
            &[
                ("hetzner joining | pre-start", ids(Patience::Bounded)),
                ("hetzner issued=a | pre-start", ids(Patience::Bounded)),
                ("hetzner issued=a external | pre-start", ids(Patience::Full)),
                ("hetzner silent certificate=a started | pre-start", Vec::new()),
            ],
        );
    }

    #[test]
    fn a_new_node_waits_only_briefly_for_an_instance_id_that_nothing_needs() {
        let questions = run("hetzner | apply --name=a --provider-id=none").questions();
        assert_eq!(questions, [(Patience::Brief, Vec::new())]);
    }
}
