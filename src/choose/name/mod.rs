//! Which name wins.

mod rules;

use super::{default_name, inputs::Inputs, notes::Notes, sources, sources::Pick, state::Disk};
use crate::model::{
    Basis, Candidate, Code, FaultKind, Gravity, NodeName, OnClone, Problem, Step, settle,
};
use rules::Offer;
pub use rules::{installer_chooses, running_name};

/// The first rule that has a name wins. If none has one, `--from` chooses. `tests.rs` has the
/// examples.
const RULES: &[Rule] = &[
    // What the operator asks for now, unless the certificate or the installer would not follow.
    Rule { label: "--name", offer: rules::given_name },
    // What the cluster has certified.
    Rule { label: "credentials", offer: rules::credentials },
    // What the installer sets, in its own terms.
    Rule { label: "installer", offer: rules::installers_name },
    // What a person has written into kubelet's flags.
    Rule { label: "kubelet flag", offer: rules::written_override },
    // What kubeadm is waiting for, if nobody has asked for another name.
    Rule { label: "kubeadm", offer: rules::kubeadms_name },
    // What we delivered last time, unless the node has not joined and the choice is out of date.
    Rule { label: "saved name", offer: rules::saved_name },
    // What kubelet is using right now.
    Rule { label: "running kubelet", offer: rules::running_kubelet },
    // What kubelet's flags work out at each start, such as `%H`.
    Rule { label: "kubelet flag", offer: rules::computed_override },
    // What a stopped kubelet with no certificate would call itself, if it has been in a cluster.
    Rule { label: "stopped kubelet", offer: rules::stopped_kubelet },
];

struct Rule {
    /// Its row's name in the table of `explain`.
    label: &'static str,
    offer: fn(&Inputs) -> Step<Offer>,
}

pub fn pick(inputs: &Inputs, notes: &mut Notes) -> Step<Pick> {
    let pick = match by_the_rules(inputs, notes)? {
        Some(pick) => pick,
        None => from_the_sources(inputs, notes)?,
    };
    let pick = with_suffix(inputs, pick);
    notes.raise(risks(inputs, &pick))?;
    Ok(pick)
}

fn by_the_rules(inputs: &Inputs, notes: &mut Notes) -> Step<Option<Pick>> {
    for (position, rule) in RULES.iter().enumerate() {
        let mut offer = (rule.offer)(inputs)?;
        if let Offer::Bad { failure, fallback } = offer {
            // This stops a new node. A joined one gets a warning, and goes on.
            notes.raise([Problem::blocking(failure)])?;
            offer = *fallback;
        }
        match offer {
            Offer::Name(pick) => {
                notes.show([Candidate::new(rule.label, Some(&pick.name), "chosen")]);
                if inputs.occasion.compares {
                    compare(inputs, &RULES[position + 1..], &pick.name, notes)?;
                }
                return Ok(Some(pick));
            }
            Offer::Pass(value, verdict) => notes.show([Candidate::new(rule.label, value, verdict)]),
            Offer::Silent | Offer::Bad { .. } => {}
        }
    }
    Ok(None)
}

/// `explain` and `check` also show what the later rules would have said.
fn compare(
    inputs: &Inputs,
    later_rules: &[Rule],
    chosen: &NodeName,
    notes: &mut Notes,
) -> Step<()> {
    for Rule { label, offer } in later_rules {
        let row = match settle(offer(inputs))? {
            Ok(Offer::Name(Pick { name, .. })) if name == *chosen => {
                Candidate::new(label, Some(name), "agrees")
            }
            Ok(Offer::Name(Pick { name, .. })) => Candidate::new(label, Some(name), "outranked"),
            Ok(Offer::Pass(value, verdict)) => Candidate::new(label, value, verdict),
            Ok(Offer::Bad { failure, .. }) | Err(failure) => {
                Candidate::new(label, None::<&str>, failure.causes.join("; "))
            }
            Ok(Offer::Silent) => continue,
        };
        notes.show([row]);
    }
    Ok(())
}

fn from_the_sources(inputs: &Inputs, notes: &mut Notes) -> Step<Pick> {
    // Credentials that cannot be parsed may still belong to a registered node.
    let kubelet = &inputs.facts.kubelet;
    let certificates = [&kubelet.client_certificate, &kubelet.serving_certificate];
    let damage = certificates.iter().find_map(|it| it.failed_as(FaultKind::Damaged));
    if let Some(fault) = damage.filter(|_| inputs.state.has_joined()) {
        return Err(Problem::of(Code::CredentialsDamaged, "kubelet's credentials are damaged")
            .because(fault)
            .into());
    }
    let sources = match &inputs.options.all.from {
        Some(sources) => sources.clone(),
        None => default_name::source(inputs)?.into(),
    };
    let mut rows = Vec::new();
    let pick = settle(sources::pick(&inputs.lookup(), &sources, "chosen", &mut rows))?;
    notes.show(rows);
    Ok(pick.or_else(|failure| rules::kept_in_spite_of(inputs, &sources).ok_or(failure))?)
}

/// The name as the installer will make it.
pub fn with_suffix(inputs: &Inputs, pick: Pick) -> Pick {
    let suffix = inputs.rancher.drawn_suffix();
    match suffix
        .filter(|suffix| pick.basis == Basis::Installer || !pick.name.as_str().ends_with(*suffix))
    {
        Some(suffix) => {
            Pick { name: format!("{}{suffix}", pick.name).parse().unwrap_or(pick.name), ..pick }
        }
        None => pick,
    }
}

fn risks(inputs: &Inputs, pick: &Pick) -> Vec<Problem> {
    let name = &pick.name;
    let kubelet = &inputs.facts.kubelet;
    let mut problems = Vec::new();
    if let Disk::Clone(original) = inputs.state.disk
        && pick.basis != Basis::Given
        && original.name == *name
        && inputs.certified_name().is_none()
    {
        let message = format!("{} gives this clone the original's name, {name}", pick.basis);
        let is_taken = !original.is_provisional || kubelet.kubeconfig.is_some();
        // The hostname that we set on the original must not be made to stick here too.
        let would_pin = inputs.options.all.sets_hostname() && !inputs.occasion.is_start;
        problems.push(if would_pin || (is_taken && inputs.options.all.on_clone == Some(OnClone::Refuse)) {
            let hint = format!(
                "give this machine its own hostname or name; if the original is gone, run `kube-nodename apply --name {name}`"
            );
            Problem::new(Gravity::Fatal, Code::CloneSameName, message).hint(hint)
        } else {
            Problem::of(Code::CloneSameName, message)
        });
    }
    problems.extend(pick.unconfirmed.iter().map(|doubt| {
        Problem::of(Code::NameUnconfirmed, "the name is derived, and EC2 did not confirm it")
            .because(doubt)
    }));
    problems
}

#[cfg(test)]
mod tests;
