//! Whether `reset` and `uninstall` may go on, and what they must say.

use super::gate;
use crate::{
    choose::{
        alone::{heeded_override, is_in_tree, is_wrapped, name_left_alone},
        copies, fingerprint,
        fingerprint::Likeness,
    },
    installer::{definition::Way, rancher::our_file::render},
    model::{Basis, Choice, Code, Fact, Facts, FaultKind, NodeName, Problem, join},
};

/// The warnings, or why the name must not be forgotten.
pub fn reset(facts: &Facts, is_contested: impl Fn() -> bool) -> Result<Vec<String>, Problem> {
    let kubelet = &facts.kubelet;
    match &kubelet.client_certificate {
        Fact::Present { value: name, origin } => {
            let failure =
                Problem::of(Code::ResetRefused, format!("this node is registered as {name}"));
            let failure = failure.because(format!("{origin} holds its client certificate"));
            return Err(failure.hint(rename_steps(facts, name.as_str(), is_contested())));
        }
        Fact::Failed(fault) if fault.kind == FaultKind::Unreadable => {
            return Err(Problem::lacking("kubelet's credentials", fault));
        }
        Fact::Failed(fault) => {
            let failure = Problem::of(
                Code::ResetRefused,
                "this node may be registered: it has damaged credentials",
            );
            return Err(failure.because(fault).hint(rename_steps(facts, "NAME", false)));
        }
        _ => {}
    }
    let has_name = facts.saved.name.value().is_some() || facts.record().is_some();
    let warning = if let Some(name) = kubelet.certified_name() {
        let path = kubelet.serving_certificate.origin();
        format!(
            "{path} still names {name}, and the next start adopts that name unless you delete it"
        )
    } else if !kubelet.override_is_computed
        && let Some(name) = heeded_override(facts)
    {
        format!(
            "kubelet is still given --hostname-override={name}, and the next start adopts that name"
        )
    } else if has_name && let Some(path) = &kubelet.kubeconfig {
        format!(
            "kubelet still has {path}, and the name may change at its next start, which would make a second Node"
        )
    } else {
        return Ok(Vec::new());
    };
    Ok(vec![warning])
}

/// On a clone the Node is the original's, so the usual steps would take that one out of the
/// cluster.
fn rename_steps(facts: &Facts, name: &str, is_contested: bool) -> String {
    let kubelet = &facts.kubelet;
    let installer = facts.kubelet.installer();
    if let Some(name) = kubelet.certified_name().filter(|_| is_contested) {
        return format!(
            "another machine works as this Node too; {}",
            copies::steps_for_a_clone(kubelet, name)
        );
    }
    if let Some(record) = facts.record()
        && (record.owes_watch || fingerprint::compare(facts, record) == Ok(Likeness::Different))
    {
        return format!(
            "this disk was on another machine before; {}",
            copies::steps_for_a_clone(kubelet, &record.name)
        );
    }
    format!(
        "a rename deletes the Node with its labels and taints, and step 2 deletes {}. If no other machine has this name:\n  \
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

/// The gate for `uninstall`, the chart's `remove` and a package's removal. It says what kubelet
/// would lose without us, and refuses if that is the name, the hostname label or the address of a
/// joined node. `choice` is what can be decided offline.
pub fn uninstall(
    facts: &Facts,
    choice: Option<Choice>,
    force: bool,
) -> Result<Vec<String>, Problem> {
    let kubelet = &facts.kubelet;
    let has_no_kubelet =
        kubelet.exec_start.is_absent() && facts.running.is_absent() && !kubelet.has_credentials();
    if has_no_kubelet {
        return Ok(Vec::new());
    }
    let choice = choice.filter(|choice| !matches!(choice.basis, Basis::From(_)));
    let certified = kubelet.certified_name().cloned();
    let known = certified.or_else(|| facts.saved.name.value()?.parse().ok());
    let name = choice.as_ref().map(|choice| choice.name.clone()).or(known);
    let Some(name) = name.filter(|_| {
        kubelet.has_credentials() || kubelet.kubeconfig.is_some() || is_wrapped(kubelet)
    }) else {
        return Ok(Vec::new());
    };
    let others = choice
        .as_ref()
        .map(|choice| choice.flags_beside_the_name().join(" "))
        .filter(|flags| !flags.is_empty());
    let Some(change) = change_without_us(facts, &name, choice.as_ref()) else {
        return Ok(Vec::from_iter(
            others.map(|flags| format!("kubelet keeps its name, but no longer gets {flags}")),
        ));
    };
    let message = format!("without kube-nodename, kubelet would change {change}");
    let installer = facts.kubelet.installer();
    let remedy = match (&installer.way, &choice) {
        (Way::ConfigFile, Some(choice)) => {
            let file = render(choice, &facts.kubelet);
            let settings = file.lines().filter(|line| !line.starts_with('#'));
            format!("add to {}'s config.yaml:\n  {}", installer.label, join(settings, "\n  "))
        }
        _ => format!(
            "add to {}:\n  --hostname-override={name} {}",
            installer.flags_go_in,
            others.unwrap_or_default()
        ),
    };
    let remedy = remedy.trim_end();
    if force {
        return Ok(vec![format!("{message}\nhint: {remedy}")]);
    }
    Err(Problem::of(Code::UninstallRefused, message)
        .hint(format!("{remedy}\nor go on with `kube-nodename uninstall --force`")))
}

fn change_without_us(facts: &Facts, name: &NodeName, choice: Option<&Choice>) -> Option<String> {
    // An override that reads our saved name goes on working, and its value is not known here.
    let alone = name_left_alone(facts);
    if let Some(other) = alone.as_ref().filter(|alone| !name.is(alone) && !is_in_tree(facts)) {
        return Some(format!("its name from {name} to {other}"));
    }
    let choice = choice?;
    if let Some(label) =
        choice.arriving(&facts.kubelet).hostname_label.filter(|label| Some(label) != alone.as_ref())
    {
        return Some(format!("its label kubernetes.io/hostname, which is {label}"));
    }
    // An etcd member cannot follow the default route, so its address must stay fixed even while the
    // two agree.
    let ips = gate::delivered_ips(facts, choice);
    let has_member = facts.kubelet.rancher.has_etcd;
    let would_move = !gate::is_kubelets_own_pick(facts, &ips) || (has_member && !ips.is_empty());
    would_move.then(|| format!("its address, since only we give it {}", join(&ips, ",")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        diagnose::levels::Purpose,
        testing::{
            table::{each, run},
            world::World,
        },
    };

    fn uninstalled(hostname: &str, force: bool) -> Result<Vec<String>, Problem> {
        let mut world = World::new(hostname);
        world.certify("node");
        let (facts, _, decision) = world.decide(Purpose::Apply, "");
        uninstall(&facts, decision.choice.ok(), force)
    }

    #[test]
    fn uninstall_refuses_only_where_the_name_would_change() {
        assert_eq!(uninstalled("node", false), Ok(Vec::new()));
        assert_eq!(uninstalled("other", false).unwrap_err().code, Code::UninstallRefused);
    }

    #[test]
    fn force_turns_the_refusal_into_a_warning() {
        assert!(uninstalled("other", true).unwrap()[0].contains("from node to other"));
    }

    #[test]
    fn reset_refuses_while_there_is_a_certificate() {
        let mut world = World::new("node");
        assert_eq!(reset(&world.facts(), || false), Ok(Vec::new()));
        world.certify("node");
        assert_eq!(reset(&world.facts(), || false).unwrap_err().code, Code::ResetRefused);
    }

    #[test]
    fn uninstall_also_guards_the_label_and_the_address_of_a_joined_node() {
        let is_refused = |machine: &str| {
            let outcome = run(&format!("{machine} | apply"));
            uninstall(&outcome.facts, outcome.decision.choice.ok(), false).is_err()
        };
        each(
            is_refused,
            &[
                ("--name=a applied", false),
                ("kubeconfig serving=a", true),
                ("kubeconfig saved=a", true),
                ("aws in-tree certificate=a", false),
                ("aws in-tree certificate=a applied external flag=a", true),
                ("--node-ip=ipv4 protected", false),
                ("eth1=10.1.0.5 --node-ip=10.1.0.5 protected", true),
                ("k3s --node-ip=ipv4 protected etcd=10.0.0.5", true),
                ("k3s protected etcd=10.0.0.5", false),
            ],
        );
    }

    #[test]
    fn reset_warns_of_whatever_would_bring_the_name_back_or_change_it() {
        let warnings = |machine: &str| reset(&run(machine).facts, || false).unwrap().len();
        each(
            warnings,
            &[
                ("kubeconfig serving=a", 1),
                ("flag=a", 1),
                ("computed=a", 0),
                ("kubeconfig saved=a", 1),
                ("kubeconfig applied no-name", 1),
                ("kubeconfig", 0),
            ],
        );
    }

    #[test]
    fn a_clone_is_never_told_to_delete_the_originals_node() {
        let deletes = |machine: &str| {
            reset(&run(machine).facts, || false)
                .unwrap_err()
                .remedy()
                .contains("kubectl delete node")
        };
        each(deletes, &[("protected", true), ("protected cloned", false)]);
    }

    #[test]
    fn reset_refuses_while_a_certificate_cannot_be_read() {
        let refusal = |kind: FaultKind| {
            let mut facts = World::new("node").facts();
            facts.kubelet.client_certificate = Fact::Failed(kind.at("pki", ""));
            reset(&facts, || false).unwrap_err().code
        };
        let kinds = [FaultKind::Unreadable, FaultKind::Damaged];
        assert_eq!(kinds.map(refusal), [Code::Incomplete, Code::ResetRefused]);
    }
}
