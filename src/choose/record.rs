//! The record that a choice leaves.

use super::{
    alone::heeded_override, fingerprint, inputs::Inputs, label::Label, membership::is_set_up_anew,
    node_ip::NodeIps, notes::Pick, provider_id::Identity, state::Disk,
};
use crate::{
    installer::Way,
    model::{
        FileTime,
        facts::Need,
        name::NodeName,
        record::{self, Basis, Open, Record},
        values::ProviderIdOption,
    },
};
use std::collections::BTreeMap;

pub fn build(
    inputs: &Inputs,
    pick: &Pick,
    label: &Label,
    node_ips: &NodeIps,
    identity: &Identity,
) -> Result<Record, Need> {
    let own = inputs.state.own_record();
    // When the recorded name is reused, keep the fields that say how it was first chosen.
    let is_chosen_now = matches!(pick.basis, Basis::Given | Basis::From(_));
    let is_same_name = |record: &Record| {
        let bare = record
            .name_suffix
            .as_deref()
            .and_then(|suffix| record.name.as_str().strip_suffix(suffix));
        bare.unwrap_or(inputs.rules.without_suffix(record.name.as_str()))
            == inputs.rules.without_suffix(pick.name.as_str())
    };
    let first = own.filter(|record| !is_chosen_now && is_same_name(record));
    // A name that somebody had saved before we came is theirs, even where the certificate has it
    // too.
    let was_saved = matches!(inputs.state.disk, Disk::New)
        && inputs.facts.saved.name.value().is_some_and(|it| pick.name.is(it));
    let source = if was_saved && pick.basis == Basis::Credentials {
        Basis::Saved
    } else {
        pick.basis.clone()
    };
    let join = join(inputs);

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
    let later = own.map(|record| record.later.clone());
    let inherited = inherited(inputs).filter(|_| pick.basis != Basis::Given);
    let record = Record {
        version: record::VERSION,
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
        joined_with: join.options,
        join_is_presumed: join.is_presumed,
        kubeadm_flags_written: join.flags_written,
        name_suffix: inputs
            .rules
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
    Ok(match own.filter(|_| inputs.state.keeps_evidence) {
        Some(old) => on_machine_of(old, record),
        None => record,
    })
}

/// The new record, with the old one's word on which machine it belongs to.
fn on_machine_of(old: &Record, new: Record) -> Record {
    let Record { cloud, instance_id, fingerprint, hostname, cloud_provider_id, .. } = old.clone();
    Record { cloud, instance_id, fingerprint, hostname, cloud_provider_id, ..new }
}

/// The record of the joined machine that this disk came from, while its certificate may yet turn
/// up.
fn inherited<'a>(inputs: &Inputs<'a>) -> Option<&'a Record> {
    let original = match inputs.state.disk {
        Disk::Clone(record) if record.joined_with.is_some() => record,
        Disk::Clone(record) | Disk::Own(record) => record.inherited.as_deref()?,
        Disk::New | Disk::Restored(_) | Disk::Unverified(_) => return None,
    };
    let kubelet = &inputs.facts.kubelet;
    let gets_its_own =
        inputs.occasion.is_start && (kubelet.joining || inputs.installer.reissues_certificates());
    (kubelet.credentials().is_none() && !gets_its_own && !is_set_up_anew(inputs.facts, original))
        .then_some(original)
}

/// An option that only a later release can read stays until another is set.
fn option<T: Clone>(recorded: Option<&Open<T>>, is_set: bool, in_force: &T) -> Open<T> {
    recorded
        .filter(|option| option.known().is_none() && !is_set)
        .cloned()
        .unwrap_or(Open::Known(in_force.clone()))
}

/// What the record says of the node's join.
#[derive(Default)]
struct Join {
    options: Option<BTreeMap<String, String>>,
    is_presumed: bool,
    flags_written: Option<FileTime>,
}

fn join(inputs: &Inputs) -> Join {
    let kubelet = &inputs.facts.kubelet;
    let before = inputs.state.node_record().filter(|record| record.joined_with.is_some());
    let options = match before {
        Some(before) if !inputs.options.problems.is_empty() => before.joined_with.clone(),
        _ => Some(inputs.options.all.naming_options()),
    };
    let flags_written = kubelet.kubeadm_run.map(|run| run.written);
    // A unit that runs a wrapper script is assumed to have joined. Only a kubeconfig or certificate
    // gets that recorded.
    let is_seen = if inputs.state.has_joined() {
        kubelet.has_credentials()
    } else {
        kubelet.kubeconfig.is_some() && !inputs.state.is_provisional()
    };
    let is_start = inputs.occasion.is_start;
    match before {
        _ if is_seen => Join { options, is_presumed: false, flags_written },
        Some(before) if inputs.state.has_joined() || !inputs.options.problems.is_empty() => Join {
            options,
            is_presumed: before.join_is_presumed,
            flags_written: before.kubeadm_flags_written,
        },
        // This start is the one that registers the name.
        _ if is_start && kubelet.joining => Join { options, is_presumed: false, flags_written },
        _ if is_start && inputs.installer.reissues_certificates() => {
            Join { options, is_presumed: true, flags_written }
        }
        _ => Join::default(),
    }
}

/// The name that we had chosen, if the node's first credentials have another.
fn overruled_name(inputs: &Inputs, record: &Record, pick: &Pick) -> Option<NodeName> {
    if record.name == pick.name {
        return record.overruled_name.clone();
    }
    let is_ours_to_give = matches!(inputs.installer.way, Way::Variable(_))
        && inputs.installer.names_node_by.is_none();
    let was_ours =
        is_ours_to_give && matches!(record.source.known(), Some(Basis::Given | Basis::From(_)));
    (was_ours && pick.basis == Basis::Credentials && record.joined_with.is_none())
        .then(|| record.name.clone())
}

/// The old names that the next start would otherwise adopt again.
fn lingering_names(inputs: &Inputs, pick: &Pick) -> Vec<NodeName> {
    let kubelet = &inputs.facts.kubelet;
    let flag = heeded_override(inputs.facts).and_then(|text| text.parse().ok());
    let replaced =
        kubelet.client_certificate.value().filter(|_| inputs.installer.reissues_certificates());
    let certified = kubelet.serving_certificate.value().into_iter().chain(replaced).cloned();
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
        model::{decision::Choice, join, paths},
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
    fn a_join_is_recorded_on_credentials_or_at_the_start_that_registers() {
        let join =
            |choice: &Choice| match (&choice.record.joined_with, choice.record.join_is_presumed) {
                (None, _) => "no".into(),
                (Some(_), false) => "yes".into(),
                (Some(_), true) => "presumed".into(),
            };
        choices(
            join,
            &[
                ("| pre-start", "no"),
                ("certificate=a | apply", "yes"),
                ("kubeconfig | apply", "yes"),
                ("joining | pre-start", "yes"),
                ("joining | apply", "no"),
                ("k3s | pre-start", "presumed"),
                ("k3s | apply", "no"),
                ("k3s protected cloned hostname=new | apply", "no"),
                ("k3s started | apply", "presumed"),
                ("protected no-kubeconfig | pre-start", "yes"),
                ("protected no-kubeconfig | apply --from=short-hostname", "no"),
            ],
        );
    }

    #[test]
    fn a_bad_configuration_does_not_change_the_options_of_the_join() {
        let outcome = run("--from=hostname protected bad-config | pre-start");
        assert_eq!(outcome.choice().record.joined_with.as_ref().unwrap()["from"], "hostname");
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
                ("kubeadm-run=2 | pre-start", false),
                ("| apply --name=new", false),
            ],
        );
        assert!(run("applied cloned | pre-start").choice().record.inherited.is_none());
    }

    #[test]
    fn our_name_counts_as_overruled_if_kubeadm_joined_under_another() {
        choices(
            |choice| join(&choice.record.overruled_name, ""),
            &[
                ("applied certificate=a | pre-start", "host"),
                ("applied certificate=a started | pre-start", "host"),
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
    fn a_joined_nodes_new_options_are_recorded_as_those_of_the_join() {
        let outcome = run("protected | apply --from=short-hostname");
        assert_eq!(outcome.choice().record.joined_with.as_ref().unwrap()["from"], "short-hostname");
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
