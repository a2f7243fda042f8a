//! What each rule has to say.

use crate::{
    choose::{
        alone::{in_tree_provider, is_in_tree, name_left_alone},
        default_name,
        inputs::Inputs,
        sources,
        sources::Pick,
        state::Membership,
    },
    cloud,
    cloud::definition::Lookup,
    model::{
        Answer, Basis, Code, Detail, FaultKind, Field, Need, NodeName, Problem, Record, Running,
        Sources, Step, asked, is_placeholder, normalise, paths, quoted, settle,
    },
};

pub enum Offer {
    Name(Pick),
    /// No name: the value that was passed over, if there is one, and why.
    Pass(Option<String>, String),
    /// Its value is unusable. A new node stops there, and a joined one goes on with the fallback.
    Bad {
        failure: Problem,
        fallback: Box<Offer>,
    },
    /// Nothing worth a row in `explain`.
    Silent,
}

fn offer(name: NodeName, basis: Basis, reason: impl Into<String>) -> Offer {
    Offer::Name(Pick { name, basis, reason: reason.into(), unconfirmed: None })
}

fn pass(value: impl ToString, verdict: impl Into<String>) -> Offer {
    Offer::Pass(Some(value.to_string()), verdict.into())
}

fn nothing(verdict: impl Into<String>) -> Offer {
    Offer::Pass(None, verdict.into())
}

fn refused(raw: &str, failure: Problem) -> Offer {
    Offer::Bad { failure, fallback: Box::new(pass(raw, "refused")) }
}

/// A name that a person wrote somewhere.
fn written(raw: &str, place: &str, code: Code) -> Result<NodeName, Problem> {
    let parsed = if is_placeholder(raw) && !normalise(raw).is_empty() {
        Err("it is a placeholder".into())
    } else {
        raw.parse()
    };
    parsed.map_err(|cause: String| {
        Problem::of(code, format!("{place} is not a valid node name"))
            .because(format!("{}: {cause}", quoted(raw.trim())))
    })
}

pub fn given_name(inputs: &Inputs) -> Step<Offer> {
    let Some(raw) = &inputs.options.all.name else { return Ok(Offer::Silent) };
    let name = match written(raw, "--name", Code::NameInvalid) {
        Ok(name) => name,
        Err(failure) => return Ok(refused(raw, failure.hint("correct --name"))),
    };
    if let Some(registered) = inputs.certified_name().filter(|registered| **registered != name) {
        let message = format!("--name is {name}, but this node is registered as {registered}");
        let cause =
            format!("{} names {registered}", inputs.facts.kubelet.client_certificate.origin());
        return Ok(refused(raw, Problem::of(Code::CredentialsDiffer, message).because(cause)));
    }
    if installer_chooses(inputs)
        && inputs.certified_name().is_none()
        && name_left_alone(inputs.facts).is_none_or(|it| !name.is(&it))
    {
        return Ok(pass(name, format!("{} chooses the name", inputs.installer.label)));
    }
    Ok(offer(name, Basis::Given, "it was given with --name"))
}

/// Whether the installer is here, and sets a name or insists on its own.
pub fn installer_chooses(inputs: &Inputs) -> bool {
    let kubelet = &inputs.facts.kubelet;
    kubelet.installer_name.is_some()
        || (inputs.installer.names_node_by.is_some() && kubelet.exec_start.value().is_some())
}

pub fn credentials(inputs: &Inputs) -> Step<Offer> {
    let kubelet = &inputs.facts.kubelet;
    if let Membership::Certified(name, path) = inputs.state.membership {
        let is_reissued =
            inputs.installer.reissues_certificates() && kubelet.installer_name.is_some();
        if is_reissued && name_left_alone(inputs.facts).is_some_and(|next| !name.is(&next)) {
            return Ok(pass(
                name,
                format!("{} replaces them at its next start", inputs.installer.label),
            ));
        }
        if let Some(joined_as) = misissued_for(inputs, name) {
            let message = format!(
                "this node has joined as {joined_as}, but its certificate now names {name}"
            );
            let hint = format!(
                "have the certificate issued again, for system:node:{joined_as}; or, to go on as a second Node, run `kube-nodename apply --name {name}`"
            );
            return Ok(refused(
                name.as_str(),
                Problem::of(Code::CredentialsDiffer, message).because(path).hint(hint),
            ));
        }
        return Ok(offer(
            name.clone(),
            Basis::Credentials,
            format!("kubelet's credentials have this name ({path})"),
        ));
    }
    if let Some(old) = kubelet.serving_certificate.value() {
        return Ok(pass(old, "an old name, ignored"));
    }
    Ok(match kubelet.client_certificate.fault().or(kubelet.serving_certificate.fault()) {
        Some(fault) => nothing(&fault.cause),
        None if inputs.state.has_joined() => nothing("no node certificate"),
        None => nothing("not registered yet"),
    })
}

/// The name under which the node has joined, if nothing but its certificate speaks of another.
/// Without us, kubelet would not become that other Node either.
fn misissued_for<'a>(inputs: &Inputs<'a>, certified: &NodeName) -> Option<&'a NodeName> {
    let is_pinned =
        |record: &&Record| inputs.facts.pin.value().is_some_and(|pin| pin.name == record.name);
    let record = inputs.state.own_record().filter(is_pinned).filter(|it| it.name != *certified)?;
    let is_meant = inputs.installer.reissues_certificates()
        || is_in_tree(inputs.facts)
        || inputs.facts.saved.name.value().is_some_and(|saved| certified.is(saved))
        || name_left_alone(inputs.facts).is_none_or(|alone| certified.is(&alone));
    (!is_meant).then_some(&record.name)
}

pub fn installers_name(inputs: &Inputs) -> Step<Offer> {
    let label = inputs.installer.label;
    let is_new = !inputs.state.has_joined()
        || (inputs.state.registers && inputs.facts.saved.name.is_absent());
    let (raw, setting) = match &inputs.facts.kubelet.installer_name {
        _ if is_in_tree(inputs.facts) || !installer_chooses(inputs) => return Ok(Offer::Silent),
        Some(set) => match &set.value {
            Some(value) => (value.clone(), set.setting.as_str()),
            None if is_new => (
                inputs.lookup().server(&[Detail::Hostname])?.hostname.unwrap_or_default(),
                set.setting.as_str(),
            ),
            None => return Ok(Offer::Silent),
        },
        None if !is_new || inputs.facts.kubelet.flags.hostname_override.is_some() => {
            return Ok(Offer::Silent);
        }
        None if inputs.installer.takes_clouds_name => {
            match sources::field(&inputs.lookup(), &inputs.state.cloud.default_source)? {
                Answer::Found(value) => (value.raw, "the cloud's name for this machine"),
                Answer::Missing(_) => return Ok(Offer::Silent),
            }
        }
        None => (sources::os_hostname(&inputs.lookup())?.into(), "the OS hostname"),
    };
    Ok(match written(&raw, &format!("the name that {label} sets"), Code::NameInvalid) {
        Ok(name) => offer(name, Basis::Installer, format!("{label} takes it from {setting}")),
        Err(failure) => refused(&raw, failure.hint(format!("correct {setting}"))),
    })
}

#[derive(PartialEq)]
enum Override {
    Written,
    /// Worked out at each start.
    Computed,
}

/// Kubelet's own override, or the offer that says why it does not count.
fn override_in_force<'a>(inputs: &'a Inputs, wanted: Override) -> Result<&'a str, Offer> {
    let kubelet = &inputs.facts.kubelet;
    let raw = kubelet.flags.hostname_override.as_deref().ok_or(Offer::Silent)?;
    if kubelet.override_is_computed != (wanted == Override::Computed) {
        return Err(Offer::Silent);
    }
    if let Some(provider) = in_tree_provider(inputs.facts) {
        return Err(pass(raw, format!("the in-tree {provider} provider ignores it")));
    }
    match kubelet.installer_name {
        Some(_) => Err(Offer::Silent),
        None if inputs.state.is_retired(raw) => Err(pass(raw, "an old name, ignored")),
        None => Ok(raw),
    }
}

const OVERRIDE_REASON: &str = "kubelet is already given this --hostname-override";

pub fn written_override(inputs: &Inputs) -> Step<Offer> {
    let hint = format!(
        "correct or remove that flag; `systemctl cat {}` shows where it is set",
        inputs.unit()
    );
    let raw = match override_in_force(inputs, Override::Written) {
        Ok(raw) => raw,
        Err(why_not) => return Ok(why_not),
    };
    Ok(match written(raw, "kubelet's --hostname-override", Code::NameInvalid) {
        Ok(name) => offer(name, Basis::Override, OVERRIDE_REASON),
        Err(failure) => refused(raw, failure.hint(hint)),
    })
}

pub fn computed_override(inputs: &Inputs) -> Step<Offer> {
    let raw = match override_in_force(inputs, Override::Computed) {
        Ok(raw) => raw,
        Err(why_not) => return Ok(why_not),
    };
    Ok(match NodeName::fresh(raw) {
        Ok(name) => offer(name, Basis::Override, OVERRIDE_REASON),
        Err(_) => pass(raw, "it is worked out at each start"),
    })
}

/// A default must not fail a join that would have worked without us.
pub fn kubeadms_name(inputs: &Inputs) -> Step<Offer> {
    let is_awaited = !inputs.state.has_joined()
        && inputs.facts.kubelet.kubeadm_run.as_ref().is_some_and(|run| run.needs_own_name);
    let saved = inputs.facts.saved.name.value().filter(|_| !inputs.state.is_clone());
    let is_our_default = |text: &String| {
        let is_default = |source: &Basis| source.is_adopted() || matches!(source, Basis::From(_));
        inputs
            .state
            .own_record()
            .is_some_and(|it| it.name.is(text) && it.source.known().is_some_and(is_default))
    };
    let is_chosen =
        inputs.options.all.from.is_some() || saved.is_some_and(|text| !is_our_default(text));
    if !is_awaited || is_chosen || default_name::source(inputs)?.is_hostname() {
        return Ok(Offer::Silent);
    }
    let reason = "kubeadm waits for a Node of the hostname; for the cloud's name, give it --node-name or use --set-hostname";
    let Ok(Ok(name)) = settle(sources::os_hostname(&inputs.lookup()))?.map(NodeName::fresh) else {
        return Ok(Offer::Silent);
    };
    Ok(match inputs.state.own_record().filter(|record| saved.is_some() && record.name == name) {
        Some(record) if outdated(inputs, record)?.is_none() => Offer::Silent,
        _ => offer(name, Basis::Installer, reason),
    })
}

pub fn saved_name(inputs: &Inputs) -> Step<Offer> {
    let file = &inputs.facts.saved.name;
    let record = inputs.state.own_record();
    let text = file.value().filter(|text| !normalise(text).is_empty());
    if inputs.state.is_clone() {
        return Ok(Offer::Pass(text.map(|text| normalise(text)), "another machine's".into()));
    }
    // A run before the mount may have saved a name that the pin has now overruled.
    let early = inputs.facts.saved.record.value().filter(|early| Some(*early) != record);
    let text = text.filter(|text| !early.is_some_and(|early| early.name.is(text)));
    let saved = |name: &NodeName| -> Result<Offer, Need> {
        let record = record.filter(|record| record.name == *name);
        if let Some(why) = record.map(|record| outdated(inputs, record)).transpose()?.flatten() {
            return Ok(pass(name, format!("provisional, and {why}")));
        }
        Ok(Offer::Name(as_saved(inputs, name, record)))
    };
    // The record is written before the name file, so its name is the fallback if that file is lost
    // or damaged.
    let recorded =
        record.filter(|record| inputs.state.has_joined() || record.has_source(&Basis::Given));
    let without_file = |verdict| recorded.map_or(Ok(nothing(verdict)), |it| saved(&it.name));
    let failure = match (text, file.fault()) {
        (Some(text), _) => match written(text, paths::NAME, Code::SavedNameInvalid) {
            Ok(name) => return Ok(saved(&name)?),
            Err(failure) => failure,
        },
        (None, None) => return Ok(without_file("none yet")?),
        (None, Some(fault)) if fault.kind == FaultKind::Unreadable => {
            return Ok(without_file("unreadable")?);
        }
        (None, Some(fault)) => {
            Problem::of(Code::SavedNameInvalid, "cannot read the saved name").because(fault)
        }
    };
    match record {
        Some(_) => Ok(Offer::Bad { failure, fallback: Box::new(without_file("damaged")?) }),
        None => Err(failure.into()),
    }
}

/// A machine that is set up again may draw another ID for `with-node-id`.
fn as_saved(inputs: &Inputs, name: &NodeName, record: Option<&Record>) -> Pick {
    let suffix =
        record.and_then(|it| it.name_suffix.as_deref()).filter(|_| !inputs.state.has_joined());
    let bare = suffix.and_then(|suffix| name.as_str().strip_suffix(suffix)?.parse().ok());
    let reason = format!("it is saved in {}", paths::NAME);
    Pick { name: bare.unwrap_or(name.clone()), basis: Basis::Saved, reason, unconfirmed: None }
}

/// The saved name, if it was only to be checked with the sources that have now failed.
pub fn kept_in_spite_of(inputs: &Inputs, failed: &Sources) -> Option<Pick> {
    let record = inputs.state.own_record().filter(|record| {
        let is_same_source = failed.iter().any(|it| record.has_source(&Basis::From(it.clone())));
        is_same_source
            && !record.source_uses(Field::is_hostname)
            && !has_other_options(inputs, record)
    })?;
    let doubt = (!record.confirmed).then(|| "the name is derived, and still not confirmed".into());
    Some(Pick { unconfirmed: doubt, ..as_saved(inputs, &record.name, Some(record)) })
}

fn has_other_options(inputs: &Inputs, record: &Record) -> bool {
    let (then, now) = (&record.chosen_with, inputs.naming());
    let same_cloud_options =
        (&then.cloud, &then.domain, &then.ec2_api) == (&now.cloud, &now.domain, &now.ec2_api);
    then.from != now.from || !(same_cloud_options || record.has_source(&Basis::Given))
}

/// Why a name that no cluster knows should be chosen again.
fn outdated(inputs: &Inputs, record: &Record) -> Result<Option<&'static str>, Need> {
    let state = &inputs.state;
    let is_new = !state.has_joined();
    // With a token, every start that delivers a name makes its record final.
    let was_never_delivered = record.is_provisional && state.membership == Membership::Joined;
    let is_default =
        record.chosen_with.from.is_none() && matches!(record.source.known(), Some(Basis::From(_)));
    if (is_new || was_never_delivered) && is_default && inputs.options.all.from.is_none() {
        let source = default_name::source(inputs)?;
        if !record.source_uses(|field| *field == source) {
            return Ok(Some("the need for the cloud's name has changed"));
        }
    }
    if !(is_new || (was_never_delivered && state.registers)) {
        return Ok(None);
    }
    // A kubelet whose credentials we have never seen may have them still.
    let is_unseen = record.is_provisional && record.has_source(&Basis::Running);
    if record.source.known().is_some_and(Basis::is_adopted) && !is_unseen {
        return Ok(Some("it was only adopted"));
    }
    if is_default && !record.is_provisional && !record.source_uses(Field::is_hostname) {
        return Ok(Some("the node has left the cluster that knew it"));
    }
    if has_other_options(inputs, record) {
        return Ok(Some("the options have changed"));
    }
    // Under `--set-hostname` we change the hostname ourselves, which is no reason to choose again.
    let hostname = inputs.facts.real_hostname();
    let is_changed = record.chosen_with.hostname.as_deref() != hostname
        && !hostname.is_some_and(|it| record.name.is(it));
    if record.source_uses(Field::is_hostname) && is_changed {
        return Ok(Some("the hostname has changed"));
    }
    Ok((!record.confirmed).then_some("unconfirmed"))
}

pub fn running_kubelet(inputs: &Inputs) -> Step<Offer> {
    let Some(running) = asked(&inputs.facts.running, Need::Running)?.value() else {
        return Ok(Offer::Silent);
    };
    if running.is_embedded {
        return Ok(Offer::Silent);
    }
    if !running.has_kubeconfig {
        return Ok(nothing("it has no kubeconfig"));
    }
    if !inputs.state.has_joined() && inputs.facts.kubelet.has_bootstrap_token {
        return Ok(nothing("it is still joining"));
    }
    // Where an earlier rule has a name, this one is only compared.
    let lookup = if inputs.state.has_joined() { inputs.survey_lookup() } else { inputs.lookup() };
    Ok(match running_name(&lookup, running)? {
        Some(name) if inputs.state.retired.contains(&name) => pass(name, "an old name, ignored"),
        Some(name) => offer(name, Basis::Running, "the running kubelet uses it"),
        None => nothing("its name is unknown"),
    })
}

/// With no certificate, only kubelet's own state shows that it has used its kubeconfig.
pub fn stopped_kubelet(inputs: &Inputs) -> Step<Offer> {
    let kubelet = &inputs.facts.kubelet;
    if inputs.state.membership != Membership::Joined
        || !kubelet.has_run
        || !kubelet.has_credentials()
    {
        return Ok(Offer::Silent);
    }
    sources::os_hostname(&inputs.lookup())?;
    let next = Running { flags: kubelet.flags.clone(), ..Running::default() };
    Ok(match running_name(&inputs.lookup(), &next)? {
        Some(name) => offer(
            name,
            Basis::Stopped,
            "kubelet has run here, and would start under this name without us",
        ),
        None => nothing("its name is unknown"),
    })
}

/// The name under which a running kubelet works, if it can be told.
pub fn running_name(lookup: &Lookup, running: &Running) -> Step<Option<NodeName>> {
    let hostname = lookup.facts.real_hostname().map(str::to_owned);
    let raw = match cloud::in_tree_source(running.flags.cloud_provider.as_deref()) {
        Some(field) if field.is_hostname() => hostname,
        Some(field) => match sources::field(lookup, field)? {
            Answer::Found(value) => Some(value.raw),
            Answer::Missing(_) => None,
        },
        None => running.flags.hostname_override.clone().or(hostname),
    };
    Ok(raw.filter(|raw| !is_placeholder(raw)).and_then(|raw| raw.parse().ok()))
}
