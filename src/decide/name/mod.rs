//! Which name wins.

mod rules;
#[cfg(test)]
mod tests;

pub use rules::{installer_chooses, running_name};

use super::{
    Case, Staged, sources,
    standing::{Disk, Membership},
};
use crate::model::{
    code::Code,
    decision::Candidate,
    fact::FaultKind,
    facts::Need,
    finding::{Failure, Problem},
    name::NodeName,
    record::Basis,
    step::{Step, settle},
};
use rules::Offer;

/// The first rule that has a name wins. If none has one, `--from` chooses. `tests.rs` has the examples.
const RULES: [(&str, Rule); 8] = [
    // What the operator asks for now, unless the certificate or the installer would not follow.
    ("--name", rules::given_name),
    // What the cluster has certified.
    ("credentials", rules::credentials),
    // What the installer sets, in its own terms.
    ("installer", rules::installers_name),
    // What a person has written into kubelet's flags.
    ("kubelet flag", rules::written_override),
    // What we delivered last time, unless the node has not joined and the choice is out of date.
    ("saved name", rules::saved_name),
    // What kubelet is using right now.
    ("running kubelet", rules::running_kubelet),
    // What kubelet's flags work out at each start, such as `%H`.
    ("kubelet flag", rules::computed_override),
    // What a stopped kubelet with no certificate would call itself, if it has been in a cluster.
    ("stopped kubelet", rules::stopped_kubelet),
];

type Rule = fn(&Case) -> Step<Offer>;

/// A name, and why.
pub struct Pick {
    pub name: NodeName,
    pub basis: Basis,
    pub reason: String,
    /// Says that the cloud did not confirm it, and why.
    pub unconfirmed: Option<String>,
}

pub fn pick(case: &Case) -> Result<Staged<Result<Pick, Failure>>, Need> {
    let (mut winner, mut problems, mut rows) = (None::<Pick>, Vec::new(), Vec::new());
    for (label, rule) in RULES {
        let offer = match (settle(rule(case))?, &winner) {
            (Ok(Offer::Bad(failure, _)) | Err(failure), Some(_)) => Offer::Pass(None, failure.causes.join("; ")),
            (Err(failure), None) => return Ok(Staged { value: Err(failure), problems, rows }),
            (Ok(Offer::Bad(failure, otherwise)), None) => {
                let problem = Problem::blocking(failure);
                if case.is_stopped_by(&problem) {
                    return Ok(Staged { value: Err(problem.what), problems, rows });
                }
                problems.push(problem);
                *otherwise
            }
            (Ok(offer), _) => offer,
        };
        match (offer, &winner) {
            (Offer::Pass(value, verdict), _) => rows.push(Candidate::new(label, value, verdict)),
            (Offer::Name(pick), None) => rows.push(Candidate::new(label, Some(&winner.insert(pick).name), "chosen")),
            (Offer::Name(Pick { name, .. }), Some(winner)) => {
                rows.push(Candidate::new(label, Some(&name), if name == winner.name { "agrees" } else { "outranked" }));
            }
            (Offer::Silent | Offer::Bad(..), _) => {}
        }
        if winner.is_some() && !case.purpose.is_survey() {
            break;
        }
    }
    let value = match winner {
        Some(pick) => Ok(pick),
        None => {
            let (pick, tried) = afresh(case)?;
            rows.extend(tried);
            pick
        }
    };
    let value = value.map(|pick| with_suffix(case, pick));
    problems.extend(value.iter().flat_map(|pick| risks(case, pick)));
    Ok(Staged { value, problems, rows })
}

fn afresh(case: &Case) -> Result<(Result<Pick, Failure>, Vec<Candidate>), Need> {
    // Credentials that cannot be parsed may still belong to a registered node.
    let kubelet = &case.facts.kubelet;
    let certificates = [&kubelet.client_certificate, &kubelet.serving_certificate];
    if let Some(fault) = certificates.iter().find_map(|it| it.failed_as(FaultKind::Damaged)) {
        let failure = Failure::conflict(Code::CredentialsDamaged, "kubelet's credentials are damaged").because(fault);
        return Ok((Err(failure), Vec::new()));
    }
    sources::pick(case, &case.lookup(), "chosen")
}

/// The name as the installer will make it.
pub fn with_suffix(case: &Case, pick: Pick) -> Pick {
    let suffix = case.terms.drawn_suffix();
    match suffix.filter(|suffix| pick.basis == Basis::Installer || !pick.name.as_str().ends_with(*suffix)) {
        Some(suffix) => Pick { name: format!("{}{suffix}", pick.name).parse().unwrap_or(pick.name), ..pick },
        None => pick,
    }
}

fn risks(case: &Case, pick: &Pick) -> Vec<Problem> {
    let (name, kubelet, mut problems) = (&pick.name, &case.facts.kubelet, Vec::new());
    if let Disk::Clone(original) = case.standing.disk
        && pick.basis != Basis::Given
        && case.standing.retired.contains(name)
    {
        let message = format!("{} gives this clone the original's name, {name}", pick.basis);
        let is_taken =
            original.joined_with.is_some() || kubelet.kubeconfig.is_some() || case.options.all.sets_hostname();
        problems.push(if is_taken {
            let hint = format!(
                "give this machine its own hostname or name; if the original is gone, run `kube-nodename apply --name {name}`"
            );
            Problem::fatal(Failure::conflict(Code::CloneSameName, message).hint(hint))
        } else {
            Problem::warning(Code::CloneSameName, message)
        });
    }
    problems.extend(pick.unconfirmed.iter().map(|doubt| Problem::warning(Code::NameUnconfirmed, doubt)));
    if let (Disk::New, Membership::Unknown, Basis::From(_) | Basis::Stopped) =
        (&case.standing.disk, case.standing.membership, &pick.basis)
        && let Some(path) = &kubelet.kubeconfig
    {
        let message =
            format!("kubelet has {path} but no certificate, and is not running, so the name may change to {name}");
        problems.push(Problem::warning(Code::NameMayChange, message));
    }
    problems
}
