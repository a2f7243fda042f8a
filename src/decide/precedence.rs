//! Which name wins.

use super::{Case, Pick, Step, asked, settle};
use crate::model::{
    code::Code,
    decision::Candidate,
    fact::{Fact, FaultKind},
    facts::{Need, Running},
    finding::Failure,
    name::{NodeName, is_placeholder, normalise},
    paths, quoted,
    record::{Basis, Naming, Record},
    source::Field,
};

/// What one rule has to say.
enum Offer {
    Name(Pick),
    /// No name, with the value that was passed over, and why.
    Pass(Option<String>, String),
    /// Nothing worth a row in `explain`.
    Silent,
}

type Rule = fn(&mut Case) -> Step<Offer>;

/// The first rule with a name wins. If none has one, `--from` chooses.
const RULES: [(&str, Rule); 5] = [
    ("--name", given_name),
    ("credentials", credentials),
    ("kubelet flag", hostname_override),
    ("saved name", saved_name),
    ("running kubelet", running_kubelet),
];

impl Case<'_> {
    pub(super) fn pick_name(&mut self) -> Step<Pick> {
        let mut winner: Option<Pick> = None;
        for (label, rule) in RULES {
            let candidate = match (settle(rule(self))?, &winner) {
                (Ok(Offer::Silent), _) => continue,
                (Ok(Offer::Pass(value, verdict)), _) => Candidate::new(label, value, verdict),
                (Ok(Offer::Name(pick)), None) => Candidate::new(label, Some(&winner.insert(pick).name), "chosen"),
                (Ok(Offer::Name(pick)), Some(winner)) => Candidate::new(
                    label,
                    Some(&pick.name),
                    if pick.name == winner.name { "agrees" } else { "outranked" },
                ),
                (Err(failure), Some(_)) => Candidate::new(label, None::<&str>, failure.causes.join("; ")),
                (Err(failure), None) => return Err(failure.into()),
            };
            self.candidates.push(candidate);
            if winner.is_some() && !self.purpose.is_survey() {
                break;
            }
        }
        winner.map_or_else(|| self.pick_afresh(), Ok)
    }

    fn pick_afresh(&mut self) -> Step<Pick> {
        let kubelet = &self.facts.kubelet;
        // Credentials that cannot be parsed may still belong to a registered node.
        let faults = [kubelet.client_certificate.fault(), kubelet.serving_certificate.fault()];
        if let Some(fault) = faults.into_iter().flatten().find(|fault| fault.kind == FaultKind::Damaged) {
            return Err(Failure::conflict(Code::CredentialsDamaged, "kubelet's credentials are damaged")
                .because(fault)
                .into());
        }
        let pick = self.pick_from_sources("chosen")?;
        if self.is_clone && self.retired.contains(&pick.name) {
            self.warn(
                Code::CloneSameName,
                format!("{} gives this clone the original's name, {}", pick.basis, pick.name),
            );
        }
        Ok(pick)
    }

    /// The name under which a running kubelet works, if it can be told.
    pub(super) fn running_name(&self, running: &Running) -> Step<Option<NodeName>> {
        let raw = match (running.flags.naming_provider(), running.flags.effective_override()) {
            (Some("aws"), _) => self.field(&Field::PrivateDns)?.ok().map(|value| value.raw),
            (Some("openstack"), _) => self.field(&Field::ServerName)?.ok().map(|value| value.raw),
            (_, Some(name)) => Some(name.to_owned()),
            _ => self.real_hostname(),
        };
        Ok(raw.filter(|raw| !is_placeholder(raw)).and_then(|raw| raw.parse().ok()))
    }
}

fn offer(name: NodeName, basis: Basis, reason: impl Into<String>) -> Step<Offer> {
    Ok(Offer::Name(Pick { name, basis, reason: reason.into(), unconfirmed: None }))
}

fn pass(value: Option<&dyn ToString>, verdict: impl Into<String>) -> Step<Offer> {
    Ok(Offer::Pass(value.map(ToString::to_string), verdict.into()))
}

/// A name that a person wrote somewhere.
fn written(raw: &str, place: &str, code: Code) -> Result<NodeName, Failure> {
    let parsed =
        raw.parse().and_then(|name| if is_placeholder(raw) { Err("it is a placeholder".into()) } else { Ok(name) });
    parsed.map_err(|cause: String| {
        Failure::conflict(code, format!("{place} is not a valid node name"))
            .because(format!("{}: {cause}", quoted(raw.trim())))
    })
}

fn given_name(case: &mut Case) -> Step<Offer> {
    let Some(raw) = &case.options.all.name else { return Ok(Offer::Silent) };
    let certificate = &case.facts.kubelet.client_certificate;
    let failure = match (written(raw, "--name", Code::NameInvalid), certificate.value()) {
        (Ok(name), Some(registered)) if name != *registered => Failure::conflict(
            Code::CredentialsDiffer,
            format!("--name is {name}, but this node is registered as {registered}"),
        )
        .because(format!("{} names {registered}", certificate.origin())),
        (Ok(name), _) => return offer(name, Basis::Given, "it was given with --name"),
        (Err(failure), _) => failure.hint("correct --name"),
    };
    case.tolerate(failure)?;
    pass(Some(raw), "refused")
}

fn credentials(case: &mut Case) -> Step<Offer> {
    if let Some((name, path)) = case.credentials() {
        return offer(name.clone(), Basis::Credentials, format!("kubelet's credentials have this name ({path})"));
    }
    let kubelet = &case.facts.kubelet;
    match (
        kubelet.serving_certificate.value(),
        kubelet.client_certificate.fault().or(kubelet.serving_certificate.fault()),
    ) {
        (Some(old), _) => pass(Some(old), "an old name, ignored"),
        (_, Some(fault)) => pass(None, fault.cause.clone()),
        _ if kubelet.joined => pass(None, "no node certificate"),
        _ => pass(None, "not registered yet"),
    }
}

fn hostname_override(case: &mut Case) -> Step<Offer> {
    let flags = &case.facts.kubelet.flags;
    let Some(raw) = &flags.hostname_override else { return Ok(Offer::Silent) };
    if let Some(provider) = flags.naming_provider() {
        return pass(Some(raw), format!("the in-tree {provider} provider ignores it"));
    }
    if case.retired.iter().any(|old| old.is(raw)) {
        return pass(Some(raw), "an old name, ignored");
    }
    match written(raw, "kubelet's --hostname-override", Code::NameInvalid) {
        Ok(name) => offer(name, Basis::Override, "kubelet is already given this --hostname-override"),
        Err(failure) => {
            Err(failure.hint("correct or remove that flag; `systemctl cat kubelet` shows where it is set").into())
        }
    }
}

fn saved_name(case: &mut Case) -> Step<Offer> {
    let file = &case.facts.saved.name;
    let text = file.value().filter(|text| !normalise(text).is_empty());
    let joined = case.facts.kubelet.joined;
    let name = match (text, file.fault(), case.own) {
        _ if case.is_clone => {
            return pass(text.map(|text| normalise(text)).as_ref().map(|it| it as _), "another machine's");
        }
        (Some(text), _, own) => match (written(text, paths::NAME, Code::SavedNameInvalid), own) {
            (Err(failure), Some(record)) if joined => case.tolerate(failure).map(|()| record.name.clone())?,
            (name, _) => name?,
        },
        (_, Some(fault), _) if fault.kind == FaultKind::Unreadable => return pass(None, "unreadable"),
        (_, Some(fault), _) => {
            return Err(Failure::conflict(Code::SavedNameInvalid, "cannot read the saved name").because(fault).into());
        }
        // The record is written first, so it covers for a name file that a crash or a person has lost.
        (.., Some(record)) if joined || record.source == Basis::Given => record.name.clone(),
        _ => return pass(None, "none yet"),
    };
    match case.own.filter(|record| !joined && record.name == name).and_then(|record| outdated(record, &case.naming())) {
        Some(why) => pass(Some(&name), format!("provisional, and {why}")),
        None => offer(name, Basis::Saved, format!("it is saved in {}", paths::NAME)),
    }
}

/// Why a name that no cluster knows yet should be chosen again.
fn outdated(record: &Record, now: &Naming) -> Option<&'static str> {
    let then = &record.chosen_with;
    let same_options = then.from == now.from
        && (record.source == Basis::Given
            || (then.cloud, &then.domain, then.ec2_api) == (now.cloud, &now.domain, now.ec2_api));
    let follows_hostname = record.source.uses(|field| matches!(field, Field::Hostname | Field::ShortHostname));
    if !same_options {
        Some("the options have changed")
    } else if follows_hostname && then.hostname != now.hostname {
        Some("the hostname has changed")
    } else {
        (!record.confirmed).then_some("unconfirmed")
    }
}

fn running_kubelet(case: &mut Case) -> Step<Offer> {
    let Fact::Present { value: running, .. } = asked(&case.facts.running, Need::Running)? else {
        return Ok(Offer::Silent);
    };
    if !running.joined {
        return pass(None, "it has no kubeconfig");
    }
    match case.running_name(running)? {
        Some(name) if case.retired.contains(&name) => pass(Some(&name), "an old name, ignored"),
        Some(name) => offer(name, Basis::Running, "the running kubelet uses it"),
        None => pass(None, "its name is unknown"),
    }
}
