//! Which instance this is, and the provider ID that says so.

use super::{Case, Purpose, levels::Ledger, sources, standing::Disk};
use crate::{
    cloud::{self, Cloud, lookup::Lookup},
    model::{
        code::Code,
        decision::Setting,
        fact::Fault,
        facts::Patience,
        finding::{Failure, Problem},
        instance::Detail,
        quoted, quoted_id,
        source::Source,
        step::{Answer, Step, settle},
        values::{ProviderId, ProviderIdOption},
    },
};

pub struct Identity {
    pub option: ProviderIdOption,
    pub instance: InstanceIds,
    pub provider_id: Setting<Option<ProviderId>>,
}

#[derive(Default)]
pub struct InstanceIds {
    pub id: Option<String>,
    /// The cloud's own provider ID for it.
    pub provider_id: Option<ProviderId>,
}

pub fn identify(case: &Case, ledger: &mut Ledger) -> Step<Identity> {
    let kubelet = &case.facts.kubelet;
    let record = case.standing.instance_record();
    let recorded_option = record.and_then(|record| record.provider_id_option.known());
    let option =
        case.layered(|layer| &layer.provider_id, recorded_option, |it| matches!(it, ProviderIdOption::Literal(_)));
    let operators = kubelet.flags.provider_id.as_ref();
    // A config file that we cannot parse may hold a provider ID, which ours would override.
    let is_ours = operators.is_none() && kubelet.unclear.is_empty();
    let mut problems = Vec::new();

    // A joined node's provider ID cannot change, so an option that has not changed is not worked out again.
    let is_later_option = recorded_option.is_none() && case.options.all.provider_id.is_none();
    let is_same_template = matches!(option, ProviderIdOption::Template(_)) && recorded_option == Some(&option);
    let kept =
        if is_later_option || is_same_template { record.and_then(|record| record.provider_id.clone()) } else { None };
    let ours = match &option {
        _ if !is_ours => None,
        ProviderIdOption::Template(template)
            if kept.is_none() || template.uses(|it| it.is_hostname()) && !case.standing.has_joined() =>
        {
            settle(from_template(case, template))?.map_err(|failure| problems.push(Problem::blocking(failure))).ok()
        }
        ProviderIdOption::Literal(id) => Some(id.clone()),
        _ => kept,
    };

    let wants_clouds = is_ours && ours.is_none() && option == ProviderIdOption::Auto && is_sent_unasked(case);
    let instance = instance_ids(case, wants_clouds, &mut problems)?;
    let value = match operators {
        Some(text) => text.parse().ok(),
        None if wants_clouds => instance.provider_id.clone(),
        None => ours,
    };
    if let Some(text) = operators
        && matches!(&option, ProviderIdOption::Literal(_) | ProviderIdOption::Template(_))
        && option.to_string() != *text
    {
        let message = format!("kubelet's own provider ID {text} stands, not {option}");
        problems.push(Problem::warning(Code::OperatorValueStands, message));
    }
    let foreign = value.as_ref().and_then(|id| foreign(case.standing.cloud, id, instance.provider_id.as_ref()));
    problems.extend(foreign.map(|problem| super::signs::weighed(problem, case.has_controller())));
    if case.standing.is_provisional() {
        problems
            .extend(value.as_ref().and_then(|id| misspelt(id.as_str())).map(|it| it.hint("use --provider-id auto")));
    }
    let provider_id = Setting { value, by_operator: operators.is_some() };
    ledger.raise(problems)?;
    Ok(Identity { option, instance, provider_id })
}

fn is_sent_unasked(case: &Case) -> bool {
    let has_sign = case.facts.kubelet.flags.has_external_provider() || case.options.all.named_cloud().is_some();
    let cloud = case.standing.cloud;
    cloud.controller.id_advice.is_none() && (!cloud.is_optional() || has_sign)
}

fn from_template(case: &Case, template: &Source) -> Step<ProviderId> {
    let cause = match sources::template(&case.lookup(), template, |raw| raw.trim().into())? {
        Answer::Found(value) => match value.raw.parse() {
            Ok(id) => return Ok(id),
            Err(cause) => format!("{}: {cause}", quoted(&value.raw)),
        },
        Answer::Missing(why) => why,
    };
    let failure = Failure::conflict(Code::ProviderIdUnknown, format!("{} gives no provider ID", template.braced()));
    Err(failure.because(cause).hint("correct the template in --provider-id").into())
}

/// From the record if it has them. They are recorded even when nothing needs them, so that a later clone is noticed.
fn instance_ids(case: &Case, wants_provider_id: bool, problems: &mut Vec<Problem>) -> Step<InstanceIds> {
    let cloud = case.standing.cloud;
    let has_joined = case.standing.has_joined();
    // An earlier release may have recorded a spelling that we no longer send. Only a joined node must keep it.
    let is_outdated = |id: &ProviderId| case.standing.is_provisional() && misspelt(id.as_str()).is_some();
    let record = (case.standing.instance_record())
        .filter(|record| record.cloud == case.standing.cloud_id)
        .filter(|record| !record.cloud_provider_id.as_ref().is_some_and(is_outdated));
    let recorded = record.map_or_else(InstanceIds::default, |record| InstanceIds {
        id: record.instance_id.clone(),
        provider_id: record.cloud_provider_id.clone(),
    });
    let is_restart = has_joined && case.purpose == Purpose::PreStart;
    let is_whole = recorded.id.is_some() && (recorded.provider_id.is_some() || !wants_provider_id || is_restart);
    if cloud.is_none() || is_whole || matches!(case.standing.disk, Disk::Unverified(_)) {
        return Ok(recorded);
    }

    // Kubelet sends the provider ID only when it creates the Node, so a new node must wait for it.
    let details: &[Detail] = if wants_provider_id { &[Detail::ProviderId] } else { &[] };
    let server = if wants_provider_id && !has_joined {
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
    let parsed = server.provider_id.as_deref().map_or(Err("the machine does not tell it".into()), str::parse);
    if let (Err(cause), true) = (&parsed, wants_provider_id) {
        problems.push(Problem::warning(
            Code::ProviderIdUnknown,
            format!("there is no {} provider ID: {cause}", cloud.label),
        ));
    }
    Ok(InstanceIds { id: Some(server.id).filter(|id| !id.is_empty()), provider_id: parsed.ok() })
}

pub fn cloud_unreachable(cloud: &Cloud, fault: &Fault) -> Problem {
    Problem::warning(Code::CloudUnreachable, format!("cannot get {} metadata: {fault}", cloud.label))
}

/// An ID for a controller that we do not know is the operator's business.
pub fn foreign(cloud: &Cloud, id: &ProviderId, clouds: Option<&ProviderId>) -> Option<Problem> {
    let Some(owner) = cloud::owner_of(id.as_str()) else {
        let message = format!("the provider ID {id} does not start with the name of a provider, as in NAME://");
        return (!cloud.is_none() && !id.has_scheme()).then(|| Problem::unsound(Code::ProviderIdForeign, message));
    };
    let message = match clouds {
        _ if (owner.controller.instance_in)(id.as_str()).is_none() => {
            format!("the {} cloud controller does not accept the provider ID {id}", owner.label)
        }
        Some(clouds) if !owner.is_none() && !cloud.is_same_instance(id.as_str(), clouds.as_str()) => {
            format!("the provider ID {id} is not this instance's, {clouds}")
        }
        _ => return None,
    };
    Some(Problem::unsound(Code::ProviderIdForeign, message))
}

/// For an ID that its controller accepts, and another tool does not.
pub fn misspelt(id: &str) -> Option<Problem> {
    let controller = &cloud::owner_of(id)?.controller;
    (controller.instance_in)(id)?;
    let message = format!("the provider ID is {}, but {}", quoted_id(id), (controller.misspelt)(id)?);
    Some(Problem::warning(Code::ProviderIdSpelling, message))
}
