//! The record that a choice leaves.

use super::{
    alone::heeded_override,
    copies::is_name_of,
    fingerprint,
    inputs::Inputs,
    label::Label,
    node_ip::NodeIps,
    provider_id::Identity,
    sources::Pick,
    state::{Disk, Membership, Watch},
};
use crate::{
    installer::definition::Way,
    model::{Basis, Need, NodeName, Open, ProviderIdOption, RECORD_VERSION, Record},
};

pub fn build(
    inputs: &Inputs,
    pick: &Pick,
    label: &Label,
    node_ips: &NodeIps,
    identity: &Identity,
) -> Result<Record, Need> {
    let own = inputs.state.own_record();
    let kubelet = &inputs.facts.kubelet;
    // When the recorded name is reused, keep the fields that say how it was first chosen.
    let is_chosen_now = matches!(pick.basis, Basis::Given | Basis::From(_));
    let is_outdated = |record: &Record| {
        pick.basis.is_adopted() && !inputs.state.has_joined() && !record.has_source(&Basis::Given)
    };
    // What the cloud said of the old machine is no word on this one.
    let has_moved = matches!(inputs.state.disk, Disk::Restored(_))
        && inputs.state.watch != Watch::LeftToTheStart;
    let own_choice =
        own.filter(|record| !(has_moved && record.source_uses(|it| !it.is_hostname())));
    let first = own_choice.filter(|record| {
        !is_chosen_now && !is_outdated(record) && is_name_of(record, &pick.name, kubelet)
    });
    // A name that somebody had saved before we came is theirs, even where the certificate has it
    // too.
    let was_saved = matches!(inputs.state.disk, Disk::New)
        && inputs.facts.saved.name.value().is_some_and(|it| pick.name.is(it));
    let source = if was_saved && pick.basis == Basis::Credentials {
        Basis::Saved
    } else {
        pick.basis.clone()
    };

    let fingerprint = match inputs.state.disk {
        Disk::Unverified(_) => None,
        _ => fingerprint::of_machine(inputs.facts, inputs.state.cloud)?.value().cloned(),
    };
    let hostname = if inputs.options.all.sets_hostname() {
        Some(pick.name.as_str())
    } else {
        inputs.facts.real_hostname()
    };
    let is_detected = inputs.facts.cloud.value() == Some(&inputs.state.cloud_id);
    let is_template = matches!(identity.option, ProviderIdOption::Template(_));
    let all = &inputs.options.all;
    let has_left_its_pin = inputs.state.membership == Membership::Renewing
        && own.is_some_and(|it| !is_name_of(it, &pick.name, kubelet));
    let later = own.map(|record| record.later.clone());
    let inherited = inherited(inputs).filter(|_| pick.basis != Basis::Given);
    let record = Record {
        version: RECORD_VERSION,
        name: pick.name.clone(),
        source: first.map_or(Open::Known(source), |record| record.source.clone()),
        confirmed: first.map_or(pick.unconfirmed.is_none(), |record| record.confirmed),
        chosen_with: first.map_or_else(|| inputs.naming(), |record| record.chosen_with.clone()),
        cloud: inputs.state.cloud_id.clone(),
        instance_id: identity.instance.id.clone(),
        fingerprint: fingerprint.or_else(|| own?.fingerprint.clone()),
        hostname: hostname.map(str::to_owned).or_else(|| own?.hostname.clone()),
        cloud_provider_id: identity.instance.provider_id.clone(),
        // The next start takes this field for the template's result, so kubelet's own provider ID
        // is not stored in it.
        provider_id: if is_template && identity.provider_id.by_operator {
            None
        } else {
            identity.provider_id.value.clone()
        },
        provider_id_option: option(
            own.map(|it| &it.provider_id_option),
            all.provider_id.is_some(),
            &identity.option,
        ),
        node_ips: node_ips.remembered.clone(),
        node_ip_option: option(
            own.map(|it| &it.node_ip_option),
            all.node_ip.is_some(),
            &node_ips.option,
        ),
        retired_names: lingering_names(inputs, pick),
        is_provisional: !kubelet.has_credentials()
            && (!inputs.state.has_joined() || has_left_its_pin),
        owes_watch: inputs.state.watch == Watch::Owed,
        name_suffix: inputs
            .rancher
            .drawn_suffix()
            .filter(|suffix| pick.name.as_str().ends_with(suffix))
            .map(String::from),
        adopted_provider_id: identity.adopted.clone(),
        hostname_label: label.adopted.clone(),
        overruled_name: own.and_then(|record| overruled_name(inputs, record, pick)),
        evidence_may_be_late: match own.filter(|record| record.cloud == inputs.state.cloud_id) {
            Some(record) => record.evidence_may_be_late,
            None => is_detected && inputs.facts.evidence_may_be_late,
        },
        inherited: inherited.cloned().map(Box::new),
        later: later.unwrap_or_default(),
    };
    Ok(match own.filter(|_| inputs.state.watch == Watch::LeftToTheStart) {
        Some(old) => on_machine_of(old, record),
        None => record,
    })
}

/// The new record, with the old one's word on which machine it belongs to.
fn on_machine_of(old: &Record, new: Record) -> Record {
    let Record { cloud, instance_id, fingerprint, hostname, cloud_provider_id, .. } = old.clone();
    Record { cloud, instance_id, fingerprint, hostname, cloud_provider_id, ..new }
}

/// The record of the machine that this disk came from, while its certificate may yet turn up.
fn inherited<'a>(inputs: &Inputs<'a>) -> Option<&'a Record> {
    let original = match inputs.state.disk {
        Disk::Clone(record) => record.inherited.as_deref().unwrap_or(record),
        Disk::Own(record) => record.inherited.as_deref()?,
        Disk::New | Disk::Restored(_) | Disk::Unverified(_) => return None,
    };
    let gets_its_own = inputs.occasion.is_start && inputs.state.registers;
    (!inputs.facts.kubelet.has_credentials() && !gets_its_own).then_some(original)
}

/// An option that only a later release can read stays until another is set.
fn option<T: Clone>(recorded: Option<&Open<T>>, is_set: bool, in_force: &T) -> Open<T> {
    recorded
        .filter(|option| option.known().is_none() && !is_set)
        .cloned()
        .unwrap_or(Open::Known(in_force.clone()))
}

/// The name that was asked for, if the node's first credentials have another.
fn overruled_name(inputs: &Inputs, record: &Record, pick: &Pick) -> Option<NodeName> {
    if record.name == pick.name {
        return record.overruled_name.clone();
    }
    let is_ours_to_give = matches!(inputs.installer.way, Way::Variable(_))
        && inputs.installer.names_node_by.is_none();
    let was_asked_for = record.has_source(&Basis::Given)
        || (record.chosen_with.from.is_some()
            && matches!(record.source.known(), Some(Basis::From(_))));
    (is_ours_to_give && was_asked_for && pick.basis == Basis::Credentials && record.is_provisional)
        .then(|| record.name.clone())
}

/// The old names that the next start would otherwise adopt again.
fn lingering_names(inputs: &Inputs, pick: &Pick) -> Vec<NodeName> {
    let kubelet = &inputs.facts.kubelet;
    let flag = heeded_override(inputs.facts).and_then(|text| text.parse().ok());
    let certified = kubelet.serving_certificate.value().cloned();
    let mut names: Vec<NodeName> = flag.into_iter().chain(certified).collect();
    names.retain(|name| {
        *name != pick.name && (pick.basis == Basis::Given || inputs.state.retired.contains(name))
    });
    names.dedup();
    names
}

#[cfg(test)]
mod tests {
    use crate::{
        model::{join, paths},
        testing::table::{choices, each, run, run_changed},
    };

    #[test]
    fn a_name_that_is_reused_keeps_the_source_that_first_gave_it() {
        choices(
            |choice| choice.record.source.known().unwrap().to_string(),
            &[
                ("protected | pre-start", "hostname"),
                ("protected | apply --name=host", "name"),
                ("applied certificate=a | pre-start", "credentials"),
                ("saved=a certificate=a | pre-start", "saved"),
                ("saved=b certificate=a | pre-start", "credentials"),
            ],
        );
    }

    #[test]
    fn a_record_is_provisional_until_a_run_sees_credentials() {
        each(
            |case| run(case).choice().record.is_provisional,
            &[
                ("| pre-start", true),
                ("joining | pre-start", true),
                ("k3s | pre-start", true),
                ("certificate=a | apply", false),
                ("kubeconfig | apply", false),
                ("protected no-kubeconfig | pre-start", false),
                ("protected left | pre-start", true),
            ],
        );
    }

    #[test]
    fn kubelets_own_id_is_not_stored_as_a_templates_result() {
        choices(
            |choice| join(&choice.record.provider_id, ""),
            &[
                ("provider-id=a://b | apply --provider-id=a://{hostname}", ""),
                ("| apply --provider-id=a://{hostname}", "a://host"),
                ("provider-id=a://b | apply", "a://b"),
            ],
        );
    }

    #[test]
    fn a_copy_keeps_the_originals_record_until_it_has_credentials_of_its_own() {
        let copy = |rest: &str| {
            let case =
                format!("kubeadm-run protected no-kubeconfig stopped cloned hostname=new {rest}");
            run(&case).choice().record.inherited.is_some()
        };
        each(
            copy,
            &[
                ("| pre-start", true),
                ("applied | pre-start", true),
                ("joining | apply", true),
                ("joining | pre-start", false),
                ("certificate=new | pre-start", false),
                ("| apply --name=new", false),
            ],
        );
    }

    #[test]
    fn our_name_counts_as_overruled_if_kubeadm_joined_under_another() {
        choices(
            |choice| join(&choice.record.overruled_name, ""),
            &[
                ("applied certificate=a | pre-start", ""),
                ("--from=hostname applied certificate=a | pre-start", "host"),
                ("--from=hostname applied certificate=a started | pre-start", "host"),
                ("applied | apply --name=a", ""),
                ("flag=f applied certificate=a | pre-start", ""),
                ("k3s applied certificate=a | pre-start", ""),
                ("protected saved=a certificate=a | pre-start", ""),
            ],
        );
    }

    #[test]
    fn a_name_that_was_replaced_is_retired_while_a_flag_or_certificate_has_it() {
        choices(
            |choice| join(&choice.record.retired_names, ","),
            &[
                ("flag=f serving=s | apply --name=a", "f,s"),
                ("flag=a | apply --name=a", ""),
                ("flag=f certificate=a | apply", ""),
                ("flag=f --name=a applied flag= | pre-start", ""),
            ],
        );
    }

    #[test]
    fn a_fingerprint_is_not_recorded_while_the_disk_may_be_a_copy() {
        let outcome = run("hetzner fingerprint= protected fingerprint=new silent | pre-start");
        assert_eq!(outcome.choice().record.fingerprint, None);
    }

    #[test]
    fn an_option_of_a_later_release_and_its_result_stay_until_another_is_set() {
        let after = |command: &str| {
            let outcome =
                run_changed(&format!("--provider-id=a://b applied | {command}"), |world| {
                    let record = world.files.get_mut(paths::RECORD).unwrap();
                    *record = record.replace(r#"option": "a://b"#, r#"option": "{later}"#);
                });
            let record = &outcome.choice().record;
            format!(
                "{} {}",
                serde_json::json!(record.provider_id_option),
                join(&record.provider_id, "")
            )
        };
        each(after, &[("apply", r#""{later}" a://b"#), ("apply --provider-id=none", r#""none" "#)]);
    }
}
