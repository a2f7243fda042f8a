//! Whether `reset` and `uninstall` may go on, and what they must say.

use super::{
    clones,
    fingerprint::{self, Marks},
    heeded_override, is_in_tree, name_left_alone,
};
use crate::{
    installer::{self, Way},
    model::{
        code::Code,
        decision::Choice,
        fact::{Fact, FaultKind},
        facts::Facts,
        finding::Failure,
        join,
        record::Basis,
    },
};

/// The warnings, or why the name must not be forgotten.
pub fn reset(facts: &Facts) -> Result<Vec<String>, Failure> {
    let kubelet = &facts.kubelet;
    match &kubelet.client_certificate {
        Fact::Present { value: name, origin } => {
            let failure = Failure::conflict(Code::ResetRefused, format!("this node is registered as {name}"));
            let failure = failure.because(format!("{origin} holds its client certificate"));
            return Err(failure.hint(rename_steps(facts, name.as_str())));
        }
        Fact::Failed(fault) if fault.kind == FaultKind::Unreadable => {
            return Err(Failure::lacking("kubelet's credentials", fault));
        }
        Fact::Failed(fault) => {
            let failure =
                Failure::conflict(Code::ResetRefused, "this node may be registered: it has damaged credentials");
            return Err(failure.because(fault).hint(rename_steps(facts, "NAME")));
        }
        _ => {}
    }
    let has_name = facts.saved.name.value().is_some() || facts.saved.usable_record().is_some();
    let warning = if let Some((name, path)) = kubelet.credentials() {
        format!("{path} still names {name}, and the next start adopts that name unless you delete it")
    } else if !kubelet.override_is_computed
        && let Some(name) = heeded_override(facts)
    {
        format!("kubelet is still given --hostname-override={name}, and the next start adopts that name")
    } else if has_name && let Some(path) = &kubelet.kubeconfig {
        format!("kubelet still has {path}, and the name may change at its next start, which would make a second Node")
    } else {
        return Ok(Vec::new());
    };
    Ok(vec![warning])
}

/// On a clone the Node is the original's, so the usual steps would take that one out of the cluster.
fn rename_steps(facts: &Facts, name: &str) -> String {
    let kubelet = &facts.kubelet;
    let installer = installer::get(&facts.kubelet.installer);
    if let Some(record) = facts.saved.usable_record()
        && fingerprint::compare(facts, record) == Ok(Marks::Different)
    {
        return format!(
            "this disk was on another machine before; {}",
            clones::steps_for_a_clone(kubelet, &record.name)
        );
    }
    format!(
        "a rename deletes the Node with its labels and taints, and step 2 deletes {}. To go on:\n  \
           1. kubectl drain {name} --ignore-daemonsets && kubectl delete node {name}\n  \
           2. {}\n  \
           3. kube-nodename reset\n  \
           4. kube-nodename apply    (with the new --from or --name)\n  \
           5. {}",
        (installer.destroys)(kubelet),
        (installer.leave)(kubelet),
        (installer.join)(kubelet)
    )
}

/// Says what kubelet would lose without us, and refuses if that is its name. `choice` is what can be decided offline.
pub fn uninstall(facts: &Facts, choice: Option<Choice>, force: bool) -> Result<Vec<String>, Failure> {
    let choice = choice.filter(|choice| !matches!(choice.basis, Basis::From(_)));
    let certified = facts.kubelet.credentials().map(|(name, _)| name.clone());
    let known = certified.or_else(|| facts.saved.name.value()?.parse().ok());
    let Some(name) = choice.as_ref().map(|choice| choice.name.clone()).or(known) else { return Ok(Vec::new()) };
    let others =
        choice.as_ref().map(|choice| choice.flags_beside_the_name().join(" ")).filter(|flags| !flags.is_empty());

    // An override that reads our saved name goes on working.
    let alone = name_left_alone(facts);
    if is_in_tree(facts) || alone.as_ref().is_none_or(|alone| name.is(alone)) {
        return Ok(Vec::from_iter(others.map(|flags| format!("kubelet keeps its name, but no longer gets {flags}"))));
    }
    let message =
        format!("without kube-nodename, kubelet would change its name from {name} to {}", alone.unwrap_or_default());
    let installer = installer::get(&facts.kubelet.installer);
    let remedy = match (&installer.way, &choice) {
        (Way::ConfigFile { render, .. }, Some(choice)) => {
            let file = render(choice, &facts.kubelet);
            let settings = file.lines().filter(|line| !line.starts_with('#'));
            format!("add to {}'s config.yaml:\n  {}", installer.label, join(settings, "\n  "))
        }
        _ => format!("add to {}:\n  --hostname-override={name} {}", installer.flags_go_in, others.unwrap_or_default()),
    };
    let remedy = remedy.trim_end();
    if force {
        return Ok(vec![format!("{message}\nhint: {remedy}")]);
    }
    Err(Failure::conflict(Code::UninstallRefused, message)
        .hint(format!("{remedy}\nor go on with `kube-nodename uninstall --force`")))
}
