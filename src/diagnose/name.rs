//! The name, beside the saved one, the installer's, and the one that a new node would get.

use super::levels::{Purpose, Review};
use crate::{
    choose::{
        alone::name_left_alone,
        default_name,
        name::{installer_chooses, with_suffix},
        notes::Notes,
        sources,
        state::{Disk, Membership},
    },
    model::{
        Basis, Choice, Code, DropIn, FaultKind, Field, Gravity, Need, Open, Problem, Step,
        is_placeholder, normalise, paths, quoted, settle,
    },
};

pub fn problems(inputs: &Review, choice: &Choice) -> Vec<Problem> {
    let name = &choice.name;
    let kubelet = &inputs.facts.kubelet;
    let mut problems = Vec::from_iter(saved_name(inputs, choice));
    for certificate in [&kubelet.client_certificate, &kubelet.serving_certificate] {
        let fault = certificate.failed_as(FaultKind::Damaged);
        problems.extend(
            fault.map(|fault| Problem::at(Gravity::Warning, Code::CredentialsDamaged, fault)),
        );
    }
    if is_placeholder(name.as_str()) {
        let message = format!("this node is registered under the placeholder {name}");
        problems.push(Problem::of(Code::NamePlaceholder, message));
    }
    if let Some(label) =
        name.hostname_label().filter(|label| choice.hostname_label.as_deref() == Some(label))
    {
        let message =
            format!("the name is over 63 characters, so kubernetes.io/hostname is {label}");
        problems.push(Problem::of(Code::NameLong, message));
    }
    let cloud = inputs.state.cloud;
    let may_repeat = |field: &Field| {
        matches!(field, Field::Tag(_)) || (*field == Field::ServerName && !cloud.names_are_unique)
    };
    let is_unique = choice
        .basis
        .uses(|field| matches!(field, Field::InstanceId | Field::PrivateDns | Field::MachineUuid));
    if !is_unique && choice.basis.uses(may_repeat) {
        problems.push(Problem::of(
            Code::NameNotUnique,
            format!("{} does not keep {} unique", cloud.label, choice.basis),
        ));
    }
    if inputs.purpose.is_survey()
        && let Some(ours) = &choice.record.overruled_name
    {
        let message = format!(
            "we chose {ours}, but the node joined as {name}: {} was not given our name",
            inputs.installer.label
        );
        problems.push(Problem::of(Code::NameOverruled, message));
    }
    problems.extend(unproven(inputs, choice));
    problems.extend(hostname(inputs, choice));
    problems.extend(installers_part(inputs, choice));
    problems
}

fn saved_name(inputs: &Review, choice: &Choice) -> Option<Problem> {
    let Some(old) =
        inputs.facts.saved.name.value().map(|text| normalise(text)).filter(|text| !text.is_empty())
    else {
        return (inputs.purpose == Purpose::Check && !super::delivery::is_pinned(inputs, choice))
            .then(|| Problem::of(Code::NotSaved, format!("{} has no name", paths::NAME)));
    };
    // Choosing again before the node has joined is routine.
    let is_provisional =
        inputs.facts.saved.record.value().is_some_and(|it| it.is_provisional && it.name.is(&old));
    let was_asked_for = choice.record.overruled_name.is_some();
    let is_routine = matches!(choice.basis, Basis::From(_))
        || inputs.rancher.without_suffix(choice.name.as_str()) == old
        || (is_provisional && !was_asked_for)
        || (!inputs.state.has_joined()
            && inputs.state.own_record().is_some_and(|it| it.name.is(&old)));
    let message = format!(
        "{} has {}, but the name is {}: {}",
        paths::NAME,
        quoted(&old),
        choice.name,
        choice.reason
    );
    let kubelet = &inputs.facts.kubelet;
    let is_in_use = kubelet.reads_our_name || kubelet.drop_in != DropIn::Missing;
    let gravity = if is_in_use { Gravity::Unsound } else { Gravity::Warning };
    (!choice.name.is(&old) && !inputs.state.is_clone() && !is_routine)
        .then(|| Problem::new(gravity, Code::SavedNameDiffers, message))
}

/// What is left to do about the OS hostname.
fn hostname(inputs: &Review, choice: &Choice) -> Option<Problem> {
    if inputs.options.all.sets_hostname() {
        let now = inputs.facts.hostname.value().filter(|hostname| !choice.name.is(hostname))?;
        let problem = Problem::new(
            Gravity::Warning,
            Code::HostnameNotSet,
            format!("set-hostname is on, but the hostname is {}", quoted(now)),
        );
        return matches!(inputs.purpose, Purpose::Check | Purpose::PreStart)
            .then(|| problem.hint("run `kube-nodename apply`"));
    }
    if inputs.state.has_joined() { None } else { (inputs.installer.advice)(inputs.facts, choice) }
}

fn installers_part(inputs: &Review, choice: &Choice) -> Vec<Problem> {
    let kubelet = &inputs.facts.kubelet;
    let label = inputs.installer.label;
    let mut problems = Vec::new();
    if let Some(registered) = inputs
        .certified_name()
        .filter(|it| **it != choice.name && inputs.installer.reissues_certificates())
    {
        let setting = (kubelet.installer_name.as_ref().map(|set| &set.setting)).or(inputs
            .rancher
            .name_suffix
            .as_ref()
            .map(|it| &it.setting));
        let by = setting.map_or(String::new(), |setting| format!(", because of {setting}"));
        let message = format!(
            "this node is registered as {registered}, and {label} will start as {}{by}",
            choice.name
        );
        problems.push(Problem::of(Code::InstallerRenames, message));
    }
    if let Some(suffix) =
        inputs.rancher.name_suffix.as_ref().filter(|suffix| suffix.value.is_none())
    {
        let change = format!(
            "{label} will append an ID that it has not drawn yet, because of {}",
            suffix.setting
        );
        problems.push(
            match inputs.certified_name().filter(|registered| **registered == choice.name) {
                Some(name) => Problem::of(
                    Code::InstallerRenames,
                    format!("this node is registered as {name}, and {change}"),
                ),
                None => Problem::of(Code::NameIncomplete, change),
            },
        );
    }
    if let Some(given) = inputs.options.all.name.as_ref().filter(|given| !choice.name.is(given)) {
        problems.extend(installer_wins(inputs, choice, &format!("--name {given}")));
    }
    problems
}

fn installer_wins(inputs: &Review, choice: &Choice, option: &str) -> Option<Problem> {
    let is_its_name = choice.basis == Basis::Installer
        || name_left_alone(inputs.facts).is_none_or(|name| choice.name.is(&name));
    if !installer_chooses(inputs) || !is_its_name {
        return None;
    }
    let set = inputs.facts.kubelet.installer_name.as_ref().map(|set| set.setting.as_str());
    let setting = set.or(inputs.installer.names_node_by)?;
    let message = format!(
        "{option} has no effect: {} names this node {}, by {setting}",
        inputs.installer.label, choice.name
    );
    Some(
        Problem::of(Code::InstallerNameWins, message)
            .hint(format!("drop that option, or change {setting}")),
    )
}

/// The cloud's name is given on a fresh instance, whose kubelet may yet turn out not to need it.
pub fn provisional(inputs: &Review, choice: &Choice) -> Result<Option<Problem>, Need> {
    let is_default = choice.record.chosen_with.from.is_none()
        && choice.record.source_uses(|field| !field.is_hostname());
    let is_put_in_settings =
        inputs.installer.reissues_certificates() && !inputs.options.is_unattended;
    let is_open = !inputs.state.has_joined() && !inputs.state.registers && !is_put_in_settings;
    let is_said = inputs.purpose != Purpose::PreStart && is_default && is_open;
    let Some(hostname) = inputs.facts.real_hostname().filter(|it| is_said && !choice.name.is(it))
    else {
        return Ok(None);
    };
    let message = format!(
        "with no sign of a cloud controller, a join that is given no name takes the hostname {}",
        normalise(hostname)
    );
    Ok(default_name::hostname_will_do(inputs)?.then(|| Problem::of(Code::NameProvisional, message)))
}

/// Compares a name that was kept with the one that a new node would get today.
pub fn drift(inputs: &Review, choice: &Choice, notes: &mut Notes) -> Step<()> {
    if matches!(choice.basis, Basis::From(_)) {
        return Ok(());
    }
    let beaten = |from: &Option<_>| {
        installer_wins(
            inputs,
            choice,
            &format!("--from {}", from.as_ref().map(ToString::to_string)?),
        )
    };
    if !inputs.purpose.is_survey() {
        let recorded = inputs
            .state
            .own_record()
            .and_then(|record| record.chosen_with.from.as_ref())
            .and_then(Open::known);
        let is_new = inputs.options.given.from.as_ref().filter(|from| Some(*from) != recorded);
        let message = |from| format!("--from {from} does not rename this node: {}", choice.reason);
        let ignored = is_new.map(|from| Problem::of(Code::NameDrift, message(from)));
        let from = if inputs.purpose == Purpose::Apply {
            &inputs.options.all.from
        } else {
            &inputs.options.given.from
        };
        return Ok(notes.raise(beaten(from).or(ignored))?);
    }
    let is_default = choice.record.chosen_with.from.is_none() && !inputs.has_controller();
    let sources = match (&inputs.options.all.from, choice.record.source.known()) {
        (Some(sources), _) => sources.clone(),
        (None, Some(Basis::From(source))) if is_default => source.clone().into(),
        (None, _) => inputs.state.cloud.default_source.clone().into(),
    };
    let mut rows = Vec::new();
    let today =
        settle(sources::pick(&inputs.survey_lookup(), &sources, "a new node's name", &mut rows))?;
    let problem = match today.map(|pick| with_suffix(inputs, pick)) {
        Ok(today) if today.name == choice.name => None,
        Ok(today) => beaten(&inputs.options.all.from).or_else(|| {
            // A name that never came from a source is expected to differ from it.
            // So is a hostname, which we are here to let change.
            let came_from_source =
                matches!(choice.record.source.known(), Some(Basis::From(_) | Basis::Saved))
                    && today.basis.uses(|field| !field.is_hostname());
            let message = format!(
                "{} gives {} today, and this node is {}",
                today.basis, today.name, choice.name
            );
            Some(Problem::new(
                if came_from_source { Gravity::Warning } else { Gravity::Note },
                Code::NameDrift,
                message,
            ))
        }),
        Err(failure) if matches!(failure.code, Code::SourceUnanswered | Code::SourceFailed) => {
            Some(Problem::of(Code::CloudUnreachable, failure.message).because_of(failure.causes))
        }
        Err(_) => beaten(&inputs.options.all.from),
    };
    notes.show_new(rows);
    Ok(notes.raise(problem)?)
}

/// A joined node's name for which no certificate speaks.
fn unproven(inputs: &Review, choice: &Choice) -> Option<Problem> {
    let name = &choice.name;
    match (&inputs.state.disk, inputs.state.membership, &choice.basis) {
        (Disk::New, Membership::Joined, Basis::From(_) | Basis::Stopped) => {
            let path = inputs.facts.kubelet.kubeconfig.as_ref()?;
            let message = format!(
                "kubelet has {path} but no certificate, and is not running, so the name may change to {name}"
            );
            Some(Problem::of(Code::NameMayChange, message))
        }
        (_, Membership::Renewing, Basis::Saved) => {
            let pin = inputs.facts.pin.origin();
            let message = format!(
                "kubelet has no credentials, and keeps the name {name} because {pin} shows that it has joined"
            );
            Some(Problem::of(Code::NameKept, message))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::table::levels;

    #[test]
    fn another_saved_name_is_an_error_unless_choosing_again_is_routine() {
        levels(
            Code::SavedNameDiffers,
            &[
                ("saved=a certificate=b drop-in", "error"),
                ("saved=a certificate=b", "warning"),
                ("saved=a certificate=a", "none"),
                ("applied hostname=new", "none"),
                ("applied flag=b", "none"),
                ("kubeconfig applied drop-in flag=b", "error"),
                ("k3s started k3s=b", "none"),
                ("protected cloned certificate=own", "none"),
                ("kubeadm-run protected left flag=b", "none"),
                ("k3s applied with-node-id=-0a certificate=host-0a", "none"),
            ],
        );
    }

    #[test]
    fn only_check_misses_a_saved_name() {
        levels(
            Code::NotSaved,
            &[("", "warning"), ("| explain", "none"), ("flag=a delivery=unused", "none")],
        );
    }

    #[test]
    fn a_name_that_two_machines_can_have_is_a_note() {
        levels(
            Code::NameNotUnique,
            &[
                ("aws tag=a | apply --from=tag:A", "note"),
                ("aws tag=a | apply --from={tag:A}-{instance-id}", "none"),
                ("digitalocean | apply", "note"),
                ("digitalocean | apply --from=hostname", "none"),
                ("hetzner | apply", "none"),
            ],
        );
    }

    #[test]
    fn a_long_name_is_a_note_where_its_first_label_is_the_hostname_label() {
        let case = format!("| apply --name=a.{}", "b".repeat(62));
        levels(Code::NameLong, &[(&case, "note"), (&format!("own-label {case}"), "none")]);
    }

    #[test]
    fn a_hostname_that_set_hostname_has_lost_is_reported_by_the_runs_that_do_not_set_it() {
        let lost = "--set-hostname=true protected hostname=new";
        levels(
            Code::HostnameNotSet,
            &[
                (lost, "warning"),
                (&format!("{lost} | apply"), "none"),
                ("--set-hostname=true protected", "none"),
            ],
        );
    }

    #[test]
    fn kubeadm_must_be_told_the_name_only_before_the_join() {
        levels(
            Code::KubeadmNodeName,
            &[
                ("| apply --name=a", "note"),
                ("kubeconfig | apply --name=a", "none"),
                ("serving=a | apply", "none"),
            ],
        );
    }

    #[test]
    fn a_setting_of_k3s_that_will_rename_the_node_is_an_error() {
        levels(
            Code::InstallerRenames,
            &[
                ("k3s=b certificate=a", "error"),
                ("k3s=a certificate=a", "none"),
                ("k3s with-node-id certificate=a", "error"),
                ("k3s with-node-id", "none"),
            ],
        );
        levels(
            Code::NameIncomplete,
            &[("k3s with-node-id", "warning"), ("k3s with-node-id=-0a", "none")],
        );
    }

    #[test]
    fn an_option_that_the_installers_name_beats_is_a_warning() {
        levels(
            Code::InstallerNameWins,
            &[
                ("kubespray=k | apply --name=a", "warning"),
                ("kubespray=k | apply --name=k", "none"),
                ("kubespray=k certificate=k | apply --from=hostname", "warning"),
                ("kubespray=k certificate=c | apply --from=hostname", "none"),
                ("kubespray=k --from=hostname applied | apply", "warning"),
                ("kubespray=k --from=hostname applied | pre-start", "none"),
                ("kubespray=k | explain --from=hostname", "warning"),
                ("certificate=host | apply --from=instance-id", "none"),
            ],
        );
    }

    #[test]
    fn drift_is_a_warning_only_for_a_name_that_came_from_a_source() {
        levels(
            Code::NameDrift,
            &[
                ("protected hostname=new", "note"),
                ("hetzner external protected server=new", "warning"),
                ("certificate=a", "note"),
                ("protected", "none"),
                ("protected | apply --from=short-hostname", "warning"),
                ("--from=short-hostname protected | apply --from=short-hostname", "none"),
            ],
        );
    }

    #[test]
    fn a_silent_cloud_leaves_drift_unknown() {
        levels(
            Code::CloudUnreachable,
            &[
                ("hetzner protected silent", "warning"),
                ("hetzner protected server=my_vm metadata-hostname=", "none"),
            ],
        );
    }
}
