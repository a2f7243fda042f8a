//! Which failures of `pre-start` keep kubelet from starting.

use super::alone::{is_in_tree, name_left_alone};
use crate::{
    cloud::{self, Involvement},
    installer,
    model::{
        code::Code,
        decision::{Choice, Decision, DiskOwner},
        facts::{Facts, Wait},
        finding::Failure,
        kubelet::Delivery,
    },
    options::Options,
};

/// What `pre-start` could not do.
#[derive(Clone, Copy, Debug)]
pub enum Failed {
    Choosing,
    /// Writing the name and the record in `/etc`.
    Saving,
    /// Writing what kubelet reads.
    Delivering,
}

pub fn stops_kubelet(
    facts: &Facts,
    options: &Options,
    decision: &Decision,
    failed: Failed,
) -> bool {
    let may_be_clone = matches!(decision.disk, DiskOwner::Another | DiskOwner::Unverified);
    match (&decision.choice, failed) {
        // Two machines must not act as one node, even where we have nothing to give kubelet.
        (Err(_), _) if may_be_clone && facts.kubelet.has_credentials() => true,
        _ if !can_deliver(facts, decision) => false,
        (Err(failure), _) => !joins_as_without_us(facts, options, failure),
        (Ok(choice), Failed::Saving) => !choice.has_joined,
        (Ok(choice), Failed::Delivering) => !choice.has_joined || !keeps_name_anyway(facts, choice),
        (Ok(_), Failed::Choosing) => true,
    }
}

/// Nobody has asked for a name, and the default has none to give, as when the hostname stays
/// `localhost`. A kubelet that is about to join then does so under its own name.
fn joins_as_without_us(facts: &Facts, options: &Options, failure: &Failure) -> bool {
    let kubelet = &facts.kubelet;
    let installer = installer::get(&kubelet.installer);
    let is_default =
        options.all.from.is_none() && options.all.name.is_none() && options.problems.is_empty();
    let has_waited = facts.real_hostname().is_none() && facts.waited.contains(&Wait::Hostname);
    let would_join =
        kubelet.joining || kubelet.kubeconfig.is_some() || installer.reissues_certificates();
    let has_stale_name = installer.delivered(&installer::rules(kubelet)).name.is_some();
    is_default && would_join && !has_stale_name && (has_waited || failure.code == Code::NameInvalid)
}

/// Whether the drop-in could give kubelet anything that it does not have. If not, a failure in
/// `pre-start` does not stop kubelet, unless this machine is a clone.
pub fn can_deliver(facts: &Facts, decision: &Decision) -> bool {
    let kubelet = &facts.kubelet;
    let installer = installer::get(&facts.kubelet.installer);
    let has_all = installer.names_node_by.is_some()
        && kubelet.installer_name.is_some()
        && (kubelet.flags.provider_id.is_some() || !may_have_provider_id(decision))
        && decision.choice.as_ref().map_or(true, |choice| keeps_name_anyway(facts, choice));
    installer.has_drop_in()
        && matches!(kubelet.delivery, Delivery::Works | Delivery::Outvoted(_))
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

/// The name under which kubelet runs once `pre-start` has made this choice, if that can be told.
pub fn name_at_start(facts: &Facts, choice: &Choice) -> Option<String> {
    let kubelet = &facts.kubelet;
    match &kubelet.delivery {
        _ if is_in_tree(facts) => Some(choice.name.to_string()),
        _ if !installer::get(&kubelet.installer).has_drop_in() => name_left_alone(facts),
        Delivery::Works => Some(choice.name.to_string()),
        Delivery::Outvoted(name) => Some(name.clone()),
        _ => keeps_name_anyway(facts, choice).then(|| choice.name.to_string()),
    }
}

/// Whether kubelet takes this name even if this start delivers nothing.
pub fn keeps_name_anyway(facts: &Facts, choice: &Choice) -> bool {
    let kubelet = &facts.kubelet;
    let rules = installer::rules(kubelet);
    let from_last_start = installer::get(&kubelet.installer).delivered(&rules).name;
    let suffix = rules.drawn_suffix().unwrap_or_default();
    let name = from_last_start.map(|name| name + suffix).or_else(|| name_left_alone(facts));
    is_in_tree(facts) || name.is_some_and(|name| choice.name.is(&name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::table::{Outcome, each, run};

    fn stops(failed: Failed) -> impl Fn(&str) -> bool {
        move |machine| {
            let Outcome { facts, options, decision, .. } = run(&format!("{machine} | pre-start"));
            stops_kubelet(&facts, &options, &decision, failed)
        }
    }

    #[test]
    fn a_clone_with_credentials_is_stopped_even_where_we_deliver_nothing() {
        each(
            stops(Failed::Choosing),
            &[
                ("delivery=unused protected cloned hostname=new", true),
                ("delivery=unused bad-config", false),
                ("delivery=unused hetzner applied cloned silent", false),
                ("k0s bad-config", false),
                ("bad-config", true),
            ],
        );
    }

    #[test]
    fn a_join_with_default_options_goes_on_when_no_name_comes() {
        each(
            stops(Failed::Choosing),
            &[
                ("joining hostname=localhost", false),
                ("joining hostname=my_host", false),
                ("kubeconfig hostname=localhost", false),
                ("k3s hostname=localhost", false),
                ("hostname=localhost", true),
                ("joining aws silent", true),
                ("joining aws silent hostname=localhost", true),
                ("joining hostname=localhost bad-config", true),
                ("joining --from=hostname applied hostname=localhost", true),
                // K3s would take the name that we have left there.
                ("k3s our-file=old hostname=localhost", true),
            ],
        );
    }

    #[test]
    fn a_disk_that_cannot_be_written_stops_only_a_new_node() {
        each(stops(Failed::Saving), &[("", true), ("certificate=a", false)]);
    }

    #[test]
    fn a_failed_delivery_stops_a_joined_node_only_if_its_name_would_change() {
        each(
            stops(Failed::Delivering),
            &[
                ("", true),
                ("certificate=host", false),
                ("certificate=a", true),
                ("certificate=a in-tree", false),
                ("certificate=a k3s our-file=a", false),
            ],
        );
    }

    #[test]
    fn an_installer_that_sets_all_values_itself_is_never_stopped() {
        each(
            stops(Failed::Saving),
            &[
                ("kubespray=a", false),
                ("kubespray=a hetzner provider-id=hcloud://1", false),
                ("kubespray=a hetzner", true),
                ("kubespray=a vultr", false),
                ("kubespray=a vultr external", true),
                ("kubespray", true),
                ("k3s=a", true),
            ],
        );
    }

    #[test]
    fn the_name_at_a_start_is_ours_only_where_it_arrives() {
        let name = |machine: &str| {
            let outcome = run(&format!("certificate=a {machine} | pre-start"));
            name_at_start(&outcome.facts, outcome.choice()).unwrap_or("unknown".into())
        };
        each(
            name,
            &[
                ("", "a"),
                ("k0s", "host"),
                ("outvoted=b", "b"),
                ("outvoted=b in-tree", "a"),
                ("delivery=unused", "unknown"),
                ("delivery=unused flag=a", "a"),
            ],
        );
    }
}
