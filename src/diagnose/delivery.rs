//! Does the choice reach kubelet?

use super::levels::{Purpose, Review};
use crate::{
    choose::alone::{in_tree_provider, name_left_alone},
    installer::definition::Way,
    model::{
        Choice, Code, Delivery, DropIn, Fact, FaultKind, Gravity, Kubelet, Loaded, Problem, paths,
        paths::DROP_IN_NAME, quoted,
    },
};

pub fn problems(inputs: &Review, choice: Option<&Choice>) -> Vec<Problem> {
    let mut problems = unclear_settings(&inputs.facts.kubelet);
    if choice.is_some_and(|choice| is_pinned(inputs, choice)) {
        let message = format!(
            "kubelet's own --hostname-override protects the name, in {}",
            inputs.facts.kubelet.exec_start.origin()
        );
        problems.push(Problem::of(Code::NamePinned, message));
    } else if inputs.installer.has_drop_in() {
        problems.extend(through_drop_in(inputs, choice));
    } else if let Some(choice) = choice {
        problems.extend(through_hostname(inputs, choice));
    }
    problems.extend(other_name(inputs, choice));
    problems.extend(choice.and_then(|choice| kube_proxy(inputs, choice)));
    problems
}

/// With no choice, no name is known to be wrong.
fn is_ours(choice: Option<&Choice>, name: &str) -> bool {
    choice.is_none_or(|choice| choice.name.is(name))
}

/// What keeps us from knowing kubelet's settings.
fn unclear_settings(kubelet: &Kubelet) -> Vec<Problem> {
    let mut problems = Vec::new();
    for fault in kubelet.faults.iter().filter(|fault| fault.kind != FaultKind::Unreadable) {
        problems.push(Problem::at(Gravity::Warning, Code::KubeletFileIgnored, fault));
    }
    let gravity =
        if kubelet.delivery == Delivery::Withheld { Gravity::Unsound } else { Gravity::Warning };
    for fault in &kubelet.unclear {
        problems.push(Problem::at(gravity, Code::KubeletFileUnclear, fault));
    }
    if !kubelet.rivals.is_empty() {
        let Kubelet { installer, rivals, .. } = kubelet;
        let rivals = rivals.join(" and ");
        let message = format!("{installer} is taken for the installer, but {rivals} is here too");
        problems.push(Problem::of(Code::InstallerAmbiguous, message));
    }
    problems
}

/// An installer that sets the right name itself does not depend on the drop-in.
fn through_drop_in(inputs: &Review, choice: Option<&Choice>) -> impl Iterator<Item = Problem> {
    let needs_no_name = inputs.installer.names_node_by.is_some()
        && name_left_alone(inputs.facts).is_some_and(|name| is_ours(choice, &name));
    let gravity = if needs_no_name { Gravity::Warning } else { Gravity::Unsound };
    let problems = [
        drop_in(inputs, gravity),
        not_loaded(inputs, gravity),
        yielded(inputs, gravity).or_else(|| route(inputs, choice)),
        choice.and_then(|choice| left_behind(inputs, choice)),
    ];
    problems.into_iter().flatten()
}

fn kube_proxy(inputs: &Review, choice: &Choice) -> Option<Problem> {
    let hostname = inputs.facts.hostname.value().filter(|it| !choice.name.is(it))?;
    let message = format!(
        "kube-proxy.service goes by the hostname {}, and not by {}",
        quoted(hostname),
        choice.name
    );
    let hint = format!(
        "run `systemctl edit kube-proxy`, and give it EnvironmentFile={} and --hostname-override=${{KUBELET_NODE_NAME}}, as in the recipe for kube-proxy",
        paths::NODE_ENV
    );
    let is_lost =
        inputs.facts.kubelet.proxy_follows_hostname && !inputs.options.all.sets_hostname();
    is_lost.then(|| Problem::of(Code::OverrideDiffers, message).hint(hint))
}

/// What else gives kubelet a name.
fn other_name(inputs: &Review, choice: Option<&Choice>) -> Option<Problem> {
    let kubelet = &inputs.facts.kubelet;
    if let Some(provider) = in_tree_provider(inputs.facts) {
        let message = format!("kubelet's in-tree {provider} provider names the node itself");
        return Some(Problem::of(Code::InTreeProvider, message));
    }
    let is_other = |name: &&String| !is_ours(choice, name) && !name.contains(['$', '%']);
    let name = quoted(kubelet.flags.hostname_override.as_ref().filter(is_other)?);
    let message = format!("kubelet is also given another --hostname-override, {name}");
    let problem = Problem::of(Code::OverrideDiffers, message);
    Some(match &kubelet.installer_name {
        Some(set) => problem.hint(format!("correct {}", set.setting)),
        None => problem,
    })
}

/// Whether `check` finds the name safe without us, and no address of ours waiting to be delivered.
pub fn is_pinned(inputs: &Review, choice: &Choice) -> bool {
    inputs.purpose == Purpose::Check
        && inputs.facts.kubelet.is_pinned_to(&choice.name)
        && choice.added_node_ip().is_none()
}

fn drop_in(inputs: &Review, gravity: Gravity) -> Option<Problem> {
    let path = paths::drop_in(inputs.facts.kubelet.unit());
    Some(match (&inputs.facts.kubelet.drop_in, inputs.purpose) {
        (DropIn::Masked, _) => Problem::new(
            gravity,
            Code::DropInOverridden,
            format!("our drop-in for {} is masked", inputs.unit()),
        ),
        (DropIn::Missing, Purpose::Check) => {
            Problem::new(gravity, Code::DropInMissing, format!("{path} is missing"))
        }
        (DropIn::Broken(path, cause), Purpose::Check) => {
            Problem::of(Code::DropInMissing, format!("{path}: {cause}"))
        }
        _ => return None,
    })
}

fn not_loaded(inputs: &Review, gravity: Gravity) -> Option<Problem> {
    let kubelet = &inputs.facts.kubelet;
    let unit = kubelet.unit();
    if inputs.purpose != Purpose::Check {
        return None;
    }
    let (gravity, message) = match &kubelet.loaded {
        _ if kubelet.awaits_reload() => {
            (gravity, format!("systemd has not loaded our drop-in for {unit}"))
        }
        Fact::Present { value: Loaded::Outdated, .. } => {
            let message = format!("a file of {unit} has changed since systemd loaded it");
            return Some(
                Problem::new(Gravity::Warning, Code::DropInNotLoaded, message)
                    .hint("run `systemctl daemon-reload`"),
            );
        }
        Fact::Failed(fault) => {
            let message = "cannot ask systemd what it has loaded";
            return Some(
                Problem::new(Gravity::Warning, Code::DropInNotLoaded, message).because(fault),
            );
        }
        _ => return None,
    };
    Some(Problem::new(gravity, Code::DropInNotLoaded, message))
}

/// A unit that takes only the name from us never passes on the rest.
fn left_behind(inputs: &Review, choice: &Choice) -> Option<Problem> {
    let kubelet = &inputs.facts.kubelet;
    let Way::Variable(variable) = inputs.installer.way else { return None };
    let arrives = choice.arriving(kubelet).flags_beside_the_name();
    let lost: Vec<_> =
        choice.flags_beside_the_name().into_iter().filter(|flag| !arrives.contains(flag)).collect();
    let message =
        format!("kubelet's ExecStart takes the name from us, but never gets {}", lost.join(" "));
    let hint = edit(
        inputs,
        kubelet.exec_start.origin(),
        &format!("add ${variable} to the end of ExecStart"),
    );
    (!lost.is_empty())
        .then(|| Problem::new(Gravity::Warning, Code::NotDelivered, message).hint(hint))
}

/// We have left the installer's variable to a command of the operator's.
fn yielded(inputs: &Review, gravity: Gravity) -> Option<Problem> {
    let kubelet = &inputs.facts.kubelet;
    let Way::Variable(variable) = inputs.installer.way else { return None };
    let file = kubelet.later_command.as_ref()?;
    let message = format!(
        "{file} runs a command after ours that may set {variable}, so we add no flag to that"
    );
    let hint = format!(
        "give {file} a name that sorts before {DROP_IN_NAME}, end ExecStart with ${variable}, and run `systemctl daemon-reload`"
    );
    (kubelet.delivery == Delivery::Unused)
        .then(|| Problem::new(gravity, Code::NotDelivered, message).hint(hint))
}

/// A change to a package's own file would be lost at its next upgrade.
fn edit(inputs: &Review, file: &str, change: &str) -> String {
    if file.starts_with("/usr/lib/") || file.starts_with("/lib/") {
        let unit = inputs.unit();
        format!(
            "run `systemctl edit {unit}`, and under [Service] write an empty ExecStart= and then the one of {file}; there, {change}"
        )
    } else {
        format!("in {file}, {change}, and run `systemctl daemon-reload`")
    }
}

/// What lies between the drop-in and kubelet.
fn route(inputs: &Review, choice: Option<&Choice>) -> Option<Problem> {
    let kubelet = &inputs.facts.kubelet;
    // The line itself is not quoted, since it may hold a token.
    let unused = |message: String, file: &str, change: String| {
        Problem::of(Code::DropInUnused, message).hint(edit(inputs, file, &change))
    };
    Some(match (&kubelet.exec_start, &kubelet.delivery, &inputs.installer.way) {
        (Fact::Present { origin, .. }, Delivery::Unused, Way::Variable(variable)) => {
            let message = "kubelet's ExecStart uses none of our variables".into();
            unused(message, origin, format!("add ${variable} to the end of ExecStart"))
        }
        (Fact::Present { origin, .. }, Delivery::Unsplit, Way::Variable(variable)) => {
            let message =
                format!("kubelet's ExecStart has ${{{variable}}}, which makes all flags one word");
            unused(message, origin, format!("write it as ${variable}"))
        }
        (_, Delivery::Overridden(file), _) => {
            Problem::of(Code::DropInOverridden, format!("{file} overrides our drop-in"))
        }
        (_, Delivery::Outvoted(name), _) if !is_ours(choice, name) => Problem::of(
            Code::DropInOverridden,
            format!("kubelet is given --hostname-override={name} after our flags"),
        ),
        (Fact::Present { origin, .. }, ..) if let Some(value) = &kubelet.late_override => {
            let message = format!(
                "kubelet's ExecStart has --hostname-override={} after our flags, and each start works that out anew",
                quoted(value)
            );
            Problem::of(Code::DropInOverridden, message).hint(edit(
                inputs,
                origin,
                "take that flag out of ExecStart",
            ))
        }
        (Fact::Absent { .. }, ..) if inputs.purpose != Purpose::PreStart => {
            // Naming an installer says that it is still to come.
            let is_expected =
                inputs.options.all.named_installer().is_some() && inputs.purpose != Purpose::Check;
            let running =
                inputs.facts.running.value().and_then(|it| it.flags.hostname_override.as_ref());
            let gravity = match kubelet.has_credentials() {
                _ if is_expected || running.is_some_and(|name| is_ours(choice, name)) => {
                    Gravity::Note
                }
                true => Gravity::Unsound,
                false => Gravity::Warning,
            };
            let message = format!(
                "there is no {} with an ExecStart, and no one other unit that runs kubelet",
                kubelet.unit()
            );
            Problem::new(gravity, Code::UnitMissing, message)
        }
        _ => return None,
    })
}

/// Only what can be seen counts as delivered: the hostname, and flags that the operator has passed
/// on.
fn through_hostname(inputs: &Review, choice: &Choice) -> Vec<Problem> {
    let kubelet = &inputs.facts.kubelet;
    let label = inputs.installer.label;
    let mut problems = Vec::new();
    let has_own_name = kubelet.flags.hostname_override.is_some();
    let will_be_set = inputs.options.all.sets_hostname()
        && !has_own_name
        && matches!(inputs.purpose, Purpose::Apply | Purpose::Explain);
    match name_left_alone(inputs.facts) {
        _ if will_be_set => {}
        Some(name) if !choice.name.is(&name) => {
            let problem = Problem::of(
                Code::NotDelivered,
                format!("{label} takes the name {name}, not {}", choice.name),
            );
            problems.push(problem.hint(if has_own_name {
                format!("correct --hostname-override in {}", inputs.installer.flags_go_in)
            } else {
                format!("run `kube-nodename apply --set-hostname`, then restart {}", inputs.unit())
            }));
        }
        _ if !has_own_name && !inputs.options.all.sets_hostname() => {
            let problem = Problem::new(
                Gravity::Warning,
                Code::NotDelivered,
                format!("{label} follows the hostname, and nothing keeps that from changing"),
            );
            problems.push(problem.hint("run `kube-nodename apply --set-hostname`"));
        }
        _ => {}
    }
    let flags = choice.flags_beside_the_name().join(" ");
    if !flags.is_empty() {
        let problem = Problem::new(
            Gravity::Warning,
            Code::NotDelivered,
            format!("we cannot hand {flags} to {label}"),
        );
        problems.push(problem.hint(format!(
            "add the output of `kube-nodename print kubelet-args` to {}",
            inputs.installer.flags_go_in
        )));
    }
    problems
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::table::{levels, run_changed};

    #[test]
    fn a_missing_drop_in_fails_check_unless_the_installer_sets_the_name() {
        levels(
            Code::DropInMissing,
            &[
                ("certificate=a", "error"),
                ("certificate=a | apply", "none"),
                ("certificate=host", "error"),
                ("certificate=a kubespray=a", "warning"),
                ("certificate=a kubespray=b", "error"),
            ],
        );
    }

    #[test]
    fn a_drop_in_counts_only_once_systemd_has_loaded_it() {
        levels(
            Code::DropInNotLoaded,
            &[
                ("protected loaded=without-us", "error"),
                ("protected loaded=without-us | apply", "none"),
                ("protected loaded=outdated", "warning"),
                ("protected loaded=current", "none"),
            ],
        );
        let silent = Fact::Failed(FaultKind::Unanswered.at("systemd", "timeout"));
        let outcome = run_changed("protected", |world| world.kubelet.loaded = silent);
        assert_eq!(outcome.level(Code::DropInNotLoaded), "warning");
    }

    #[test]
    fn a_literal_override_needs_no_drop_in_unless_we_have_an_address_to_give() {
        levels(
            Code::NamePinned,
            &[
                ("flag=a delivery=unused", "note"),
                ("flag=a delivery=unused | apply", "none"),
                ("flag=a delivery=unused | check --node-ip=ipv4", "none"),
            ],
        );
    }

    #[test]
    fn a_unit_that_does_not_pass_our_flags_on_fails_check() {
        levels(Code::DropInUnused, &[("delivery=unused", "error"), ("delivery=unsplit", "error")]);
        levels(Code::DropInOverridden, &[("outvoted=other", "error"), ("outvoted=host", "none")]);
    }

    #[test]
    fn a_value_that_the_unit_has_no_variable_for_is_a_warning() {
        levels(
            Code::NotDelivered,
            &[
                ("unused=KUBELET_NODE_IP | apply --node-ip=ipv4", "warning"),
                ("unused=KUBELET_NODE_IP | apply", "none"),
            ],
        );
    }

    #[test]
    fn a_missing_unit_is_an_error_only_on_a_joined_node() {
        levels(
            Code::UnitMissing,
            &[
                ("no-unit certificate=a", "error"),
                ("no-unit", "warning"),
                ("no-unit | apply --installer=kubeadm", "note"),
                ("no-unit | check --installer=kubeadm", "warning"),
                ("no-unit | pre-start", "none"),
            ],
        );
    }

    #[test]
    fn another_override_is_a_warning_unless_only_a_start_can_tell_its_value() {
        levels(
            Code::OverrideDiffers,
            &[
                ("certificate=a flag=b", "warning"),
                ("certificate=a flag=a", "none"),
                ("certificate=a computed=%H", "none"),
                ("certificate=a flag=b in-tree", "none"),
            ],
        );
    }

    #[test]
    fn where_only_the_hostname_reaches_kubelet_it_must_be_the_name_and_be_kept_so() {
        levels(
            Code::NotDelivered,
            &[
                ("k0s certificate=a", "error"),
                ("k0s certificate=a | check --set-hostname=true", "error"),
                ("k0s certificate=a | apply --set-hostname=true", "none"),
                ("k0s certificate=a flag=b | apply --set-hostname=true", "warning"),
                ("k0s certificate=host", "warning"),
                ("k0s certificate=host | check --set-hostname=true", "none"),
                ("k0s certificate=a flag=a", "none"),
                ("k0s certificate=a flag=a | check --node-ip=ipv4", "warning"),
            ],
        );
    }

    #[test]
    fn settings_that_cannot_be_parsed_are_an_error_where_they_hold_our_file_back() {
        levels(
            Code::KubeletFileUnclear,
            &[("unclear", "warning"), ("unclear k3s delivery=withheld", "error")],
        );
        levels(Code::InstallerAmbiguous, &[("rival", "warning"), ("", "none")]);
    }

    #[test]
    fn a_later_command_that_may_set_the_variable_is_named() {
        let outcome = run_changed("delivery=unused", |world| {
            world.kubelet.later_command = Some("99-theirs.conf".into());
        });
        assert!(outcome.finding(Code::NotDelivered).message.starts_with("99-theirs.conf runs"));
    }
}
