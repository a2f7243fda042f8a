//! Which instance this is, and the provider ID that says so.

use super::{Case, Purpose, levels::Ledger, signs::weighed, sources, standing::Disk};
use crate::{
    cloud::{self, Cloud, lookup::Lookup},
    installer::OwnController,
    model::{
        code::Code,
        decision::Setting,
        fact::Fault,
        facts::Patience,
        finding::{Failure, Problem},
        instance::Detail,
        quoted, quoted_id,
        record::Record,
        source::{Field, Source},
        step::{Answer, Step, settle},
        values::{ProviderId, ProviderIdOption},
    },
};

pub struct Identity {
    pub option: ProviderIdOption,
    pub instance: InstanceIds,
    pub provider_id: Setting<Option<ProviderId>>,
    /// The Node's own ID, where that takes the place of the cloud's.
    pub adopted: Option<ProviderId>,
}

#[derive(Default)]
pub struct InstanceIds {
    pub id: Option<String>,
    /// The cloud's own provider ID for it.
    pub provider_id: Option<ProviderId>,
}

/// Where the provider ID comes from.
enum Origin<'a> {
    /// Kubelet's own flag or config file has this text.
    Kubelet(&'a str),
    Fixed(&'a ProviderId),
    Template(&'a Source),
    Cloud,
    Nowhere,
}

pub fn identify(case: &Case, ledger: &mut Ledger) -> Step<Identity> {
    let record = case.standing.instance_record();
    let recorded_option = record.and_then(|record| record.provider_id_option.known());
    let option = case.layered(
        |layer| &layer.provider_id,
        recorded_option,
        |it| matches!(it, ProviderIdOption::Literal(_)),
    );
    let origin = origin(case, &option, record);
    let mut problems = Vec::new();
    let mut value = match origin {
        Origin::Kubelet(text) => {
            problems.extend(overruled(case, &option, text));
            text.parse().ok()
        }
        Origin::Fixed(id) => Some(id.clone()),
        Origin::Template(template) => match settle(from_template(case, template))? {
            Ok(id) => Some(id),
            Err(failure) => {
                problems.push(Problem::blocking(failure));
                None
            }
        },
        Origin::Cloud | Origin::Nowhere => None,
    };
    let instance = instance_ids(case, matches!(origin, Origin::Cloud), &mut problems)?;
    let mut adopted = None;
    if let (Origin::Cloud, Some(clouds)) = (&origin, &instance.provider_id) {
        adopted = nodes_own(case, clouds);
        value = Some(adopted.clone().unwrap_or(clouds.clone()));
    }
    problems.extend(value.iter().flat_map(|id| objections(case, id, &instance)));
    ledger.raise(problems)?;
    let provider_id = Setting { value, by_operator: matches!(origin, Origin::Kubelet(_)) };
    Ok(Identity { option, instance, provider_id, adopted })
}

/// The first that fits.
fn origin<'a>(
    case: &Case<'a>,
    option: &'a ProviderIdOption,
    record: Option<&'a Record>,
) -> Origin<'a> {
    let kubelet = &case.facts.kubelet;
    if let Some(text) = &kubelet.flags.provider_id {
        return Origin::Kubelet(text);
    }
    let recorded_option = record.and_then(|record| record.provider_id_option.known());
    match (option, record.and_then(|record| record.provider_id.as_ref())) {
        // A config file that we cannot parse may hold a provider ID, which ours would override.
        _ if !kubelet.unclear.is_empty() => Origin::Nowhere,
        (ProviderIdOption::Literal(id), _) => Origin::Fixed(id),
        // Only a later release can read the recorded option, so its result stands.
        (_, Some(recorded))
            if recorded_option.is_none() && case.options.all.provider_id.is_none() =>
        {
            Origin::Fixed(recorded)
        }
        // A template is filled in once. Until the node joins, one that has the hostname follows
        // that.
        (ProviderIdOption::Template(template), Some(recorded))
            if recorded_option == Some(option)
                && (case.standing.has_joined() || !template.uses(Field::is_hostname)) =>
        {
            Origin::Fixed(recorded)
        }
        (ProviderIdOption::Template(template), _) => Origin::Template(template),
        (ProviderIdOption::Auto, _) if is_sent_unasked(case) => Origin::Cloud,
        (ProviderIdOption::Auto | ProviderIdOption::None, _) => Origin::Nowhere,
    }
}

/// The ID that the Node had when we adopted it, so that it comes back with that one if it is ever
/// made again. Only an `apply` that goes through the gate has read the Node.
fn nodes_own(case: &Case, clouds: &ProviderId) -> Option<ProviderId> {
    let seen = case.facts.node.value().filter(|_| case.purpose == Purpose::Apply);
    let record = case.standing.instance_record().filter(|_| !case.standing.is_rejoining());
    let id = match seen.and_then(|node| node.provider_id.as_ref()) {
        Some(text) => text.parse().ok()?,
        None => record?.adopted_provider_id.clone()?,
    };
    let has_lost_its_controller = case.installer.owns_provider_id(id.as_str())
        && case.terms.own_controller != Some(OwnController::On);
    (id != *clouds
        && !has_lost_its_controller
        && foreign(case.standing.cloud, &id, Some(clouds)).is_none())
    .then_some(id)
}

fn overruled(case: &Case, option: &ProviderIdOption, kubelets: &str) -> Option<Problem> {
    let is_asked_for =
        matches!(option, ProviderIdOption::Literal(_) | ProviderIdOption::Template(_));
    let place = case
        .facts
        .kubelet
        .provider_id_set_in
        .as_ref()
        .map_or(String::new(), |it| format!("; it comes from {it}"));
    let message = format!("kubelet's own provider ID {kubelets} stands, not {option}{place}");
    (is_asked_for && option.to_string() != kubelets)
        .then(|| Problem::of(Code::OperatorValueStands, message))
}

fn objections(
    case: &Case,
    id: &ProviderId,
    instance: &InstanceIds,
) -> impl Iterator<Item = Problem> + use<> {
    let foreign = foreign(case.standing.cloud, id, instance.provider_id.as_ref());
    let misspelt = misspelt(id.as_str()).filter(|_| case.standing.is_provisional());
    let foreign = foreign.map(|problem| weighed(problem, case.has_controller()));
    foreign.into_iter().chain(misspelt.map(|problem| {
        problem.hint("remove this fixed ID, from kubelet's own settings or from --provider-id")
    }))
}

fn is_sent_unasked(case: &Case) -> bool {
    let has_sign = case.facts.kubelet.flags.has_external_provider()
        || case.options.all.named_cloud().is_some();
    let cloud = case.standing.cloud;
    cloud.controller.id_advice.is_none() && (!cloud.is_optional() || has_sign)
}

fn from_template(case: &Case, template: &Source) -> Step<ProviderId> {
    let lookup = case.lookup();
    // A hostname can stand in for the server's name in a node's name. In an ID it would be a guess
    // that never changes.
    let is_a_guess = template.fields().any(|field| *field == Field::ServerName)
        && !lookup.cloud.is_none()
        && (lookup.cloud.own_source)(&lookup, &Field::ServerName).is_none()
        && lookup.server(&[Detail::Name])?.name.is_none();
    let cause = match sources::template(&lookup, template, |raw| raw.trim().into())? {
        _ if is_a_guess => "metadata does not tell the server's name".into(),
        Answer::Found(value) => match value.raw.parse() {
            Ok(id) => return Ok(id),
            Err(cause) => format!("{}: {cause}", quoted(&value.raw)),
        },
        Answer::Missing(why) => why,
    };
    let failure = Failure::conflict(
        Code::ProviderIdUnknown,
        format!("{} gives no provider ID", template.braced()),
    );
    Err(failure.because(cause).hint("correct the template in --provider-id").into())
}

/// From the record if it has them. They are recorded even when nothing needs them, so that a later
/// clone is noticed.
fn instance_ids(
    case: &Case,
    wants_provider_id: bool,
    problems: &mut Vec<Problem>,
) -> Step<InstanceIds> {
    let cloud = case.standing.cloud;
    let has_joined = case.standing.has_joined();
    // An earlier release may have recorded a spelling that we no longer send. Only a joined node
    // must keep it.
    let is_outdated =
        |id: &ProviderId| case.standing.is_provisional() && misspelt(id.as_str()).is_some();
    let record = (case.standing.instance_record())
        .filter(|record| record.cloud == case.standing.cloud_id)
        .filter(|record| !record.cloud_provider_id.as_ref().is_some_and(is_outdated));
    let recorded = record.map_or_else(InstanceIds::default, |record| InstanceIds {
        id: record.instance_id.clone(),
        provider_id: record.cloud_provider_id.clone(),
    });
    let is_restart = case.purpose == Purpose::PreStart
        && (has_joined || (recorded.provider_id.is_some() && !case.standing.is_rejoining()));
    let is_final = recorded.provider_id.is_some() && !cloud.provider_id_may_change;
    let is_whole = recorded.id.is_some() && (is_final || !wants_provider_id || is_restart);
    if cloud.is_none() || is_whole || matches!(case.standing.disk, Disk::Unverified(_)) {
        return Ok(recorded);
    }

    // Kubelet sends the provider ID only when it creates the Node, so a new node must wait for it.
    let details: &[Detail] = if wants_provider_id { &[Detail::ProviderId] } else { &[] };
    let server = if wants_provider_id && !has_joined && recorded.provider_id.is_none() {
        case.lookup().server(details)?
    } else {
        match (Lookup { patience: Patience::Brief, ..case.lookup() }).try_server(details)? {
            Ok(server) => server,
            Err(fault) => {
                problems.push(cloud_unreachable(cloud, &fault));
                return Ok(recorded);
            }
        }
    };
    let parsed = server
        .provider_id
        .as_deref()
        .map_or(Err("the machine does not tell it".into()), str::parse);
    if let (Err(cause), true) = (&parsed, wants_provider_id) {
        problems.push(Problem::of(
            Code::ProviderIdUnknown,
            format!("there is no {} provider ID: {cause}", cloud.label),
        ));
    }
    Ok(InstanceIds { id: Some(server.id).filter(|id| !id.is_empty()), provider_id: parsed.ok() })
}

pub fn cloud_unreachable(cloud: &Cloud, fault: &Fault) -> Problem {
    Problem::of(Code::CloudUnreachable, format!("cannot get {} metadata: {fault}", cloud.label))
}

/// An ID for a controller that we do not know is the operator's business.
pub fn foreign(cloud: &Cloud, id: &ProviderId, clouds: Option<&ProviderId>) -> Option<Problem> {
    let Some(owner) = cloud::owner_of(id.as_str()) else {
        let message = format!(
            "the provider ID {id} does not start with the name of a provider, as in NAME://"
        );
        return (!cloud.is_none() && !id.has_scheme())
            .then(|| Problem::of(Code::ProviderIdForeign, message));
    };
    let message = match clouds {
        _ if (owner.controller.instance_in)(id.as_str()).is_none() => {
            format!("the {} cloud controller does not accept the provider ID {id}", owner.label)
        }
        Some(clouds)
            if !owner.is_none() && !cloud.is_same_instance(id.as_str(), clouds.as_str()) =>
        {
            format!("the provider ID {id} is not this instance's, {clouds}")
        }
        _ => return None,
    };
    Some(Problem::of(Code::ProviderIdForeign, message))
}

/// For an ID that its controller accepts, and another tool does not.
pub fn misspelt(id: &str) -> Option<Problem> {
    let controller = &cloud::owner_of(id)?.controller;
    (controller.instance_in)(id)?;
    let message =
        format!("the provider ID is {}, but {}", quoted_id(id), (controller.misspelt)(id)?);
    Some(Problem::of(Code::ProviderIdSpelling, message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::world::World;

    fn delivered(flags: &str, kubelets: Option<&str>) -> Option<String> {
        let mut world = World { on_aws: true, ..World::new("host") };
        world.kubelet.flags.provider_id = kubelets.map(String::from);
        world.decide(Purpose::Apply, flags).2.choice.unwrap().added_provider_id()
    }

    #[test]
    fn the_cloud_gives_the_id_unless_the_option_says_otherwise() {
        assert!(delivered("", None).unwrap().ends_with("/i-1"));
        assert_eq!(delivered("provider-id=none", None), None);
        assert_eq!(delivered("provider-id=metal://{hostname}", None).unwrap(), "metal://host");
    }

    #[test]
    fn kubelets_own_id_beats_every_option() {
        assert_eq!(delivered("provider-id=metal://ours", Some("metal://theirs")), None);
    }
}
