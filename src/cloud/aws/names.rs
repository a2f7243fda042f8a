//! The private DNS name and tags, from the facts.

use super::instance::Ec2Instance;
use crate::{
    cloud::{
        controller::Search,
        definition::{CustomDomain, Lookup},
    },
    model::{
        Answer, Basis, Detail, Ec2Api, Ec2Question, Fact, Facts, Fault, FaultKind, Field, Instance,
        Need, Problem, Reach, Server, Step, Value, asked, first_label, found, missing, normalise,
    },
};

const REPORTED: &str = "EC2 reports it as this instance's private DNS name";
const RESOLVED: &str = "the VPC's resolver confirms it as this instance's private DNS name";
const DERIVED: &str = "it is the private DNS name, derived from the instance's hostname and region";

impl Ec2Instance {
    /// The private DNS name that EC2 gives this instance unless a VPC DNS attribute is off.
    fn derived_name(&self) -> Option<String> {
        let hostname = normalise(self.local_hostname.as_deref()?);
        let host = first_label(&hostname);
        Some(match self.region.as_deref()? {
            "us-east-1" => format!("{host}.ec2.internal"),
            region => format!("{host}.{region}.compute.internal"),
        })
    }
}

pub fn source(lookup: &Lookup, field: &Field) -> Option<Step<Answer>> {
    match field {
        Field::PrivateDns => Some(private_dns(lookup)),
        Field::Tag(key) => Some(tag(lookup, key)),
        Field::ServerName => Some(missing("AWS has no server names; use private-dns or tag:Name")),
        _ => None,
    }
}

fn private_dns(lookup: &Lookup) -> Step<Answer> {
    let api = lookup.facts.ec2.in_effect(lookup.options.ec2_api);
    if api == Ec2Api::Required {
        lookup.server(&[Detail::Region])?;
        return from_api(lookup, None);
    }
    let instance: Ec2Instance = lookup.instance(&[Detail::Region, Detail::Hostname])?;
    let Some(name) = instance.derived_name() else {
        let is_off = api == Ec2Api::Off;
        return if is_off {
            missing("metadata has no local-hostname, and the EC2 API is off")
        } else {
            from_api(lookup, None)
        };
    };
    if instance.local_hostname.as_deref().map(normalise).as_ref() == Some(&name) {
        return found(name, REPORTED);
    }
    if lookup.options.ec2_api != Ec2Api::Off && resolver_confirms(lookup, &name)? {
        return found(name, RESOLVED);
    }
    if api == Ec2Api::Off { found(name, DERIVED) } else { from_api(lookup, Some(name)) }
}

/// The VPC's resolver knows Amazon's private names only when both VPC DNS attributes are on, and an
/// instance has another private name only when one is off. So this instance's own address proves
/// the derived name.
fn resolver_confirms(lookup: &Lookup, name: &str) -> Step<bool> {
    let Ok(server) = lookup.try_server(&[Detail::Ipv4])? else { return Ok(false) };
    let own = &lookup.facts.ec2;
    let answer = asked(&own.cloud_dns, Need::Ec2(Ec2Question::Resolver(name.into())))?;
    Ok(answer
        .value()
        .is_some_and(|ips| !ips.is_empty() && ips.iter().all(|ip| server.addresses.contains(ip))))
}

/// `derived` is the name to fall back on if the API refuses, or cannot be reached.
fn from_api(lookup: &Lookup, derived: Option<String>) -> Step<Answer> {
    let own = &lookup.facts.ec2;
    if lookup.reach == Reach::Metadata && own.private_dns.is_unasked() {
        return Err(Problem::lacking(
            "the private DNS name without the EC2 API",
            &Fault::not_recorded(),
        )
        .into());
    }
    let fault = match asked(&own.private_dns, Need::Ec2(Ec2Question::PrivateDns))? {
        Fact::Present { value, .. } => return found(value, REPORTED),
        Fact::Failed(fault) => fault,
        _ => return missing("EC2 reports none"),
    };
    let failure = Problem::lacking("the private DNS name from the EC2 API", fault);
    let remedy = match (fault.kind, derived) {
        (FaultKind::Refused | FaultKind::Unreachable, Some(raw)) => {
            return Ok(Answer::Found(Value {
                raw,
                reason: DERIVED.into(),
                unconfirmed: Some(fault.cause.clone()),
            }));
        }
        (FaultKind::Refused, None) => "give the instance a role that allows ec2:DescribeInstances",
        (FaultKind::Unanswered | FaultKind::Unreachable, _) => {
            "see that the EC2 API can be reached (a route, VPC endpoint or proxy)"
        }
        _ => return Err(failure.into()),
    };
    Err(failure.hint(format!("{remedy}, or derive the name with --ec2-api off")).into())
}

fn tag(lookup: &Lookup, key: &str) -> Step<Answer> {
    lookup.server(&[])?;
    let lacking = |fault: &Fault| Problem::lacking(&format!("the tag {key}"), fault);
    match lookup
        .facts
        .ec2
        .tags
        .get(key)
        .ok_or(Need::Ec2(Ec2Question::Tag(key.into(), lookup.reach)))?
    {
        Fact::Present { value, .. } => found(value, format!("it is the value of the tag {key}")),
        Fact::Failed(fault) if fault.kind == FaultKind::Refused => Err(lacking(fault)
            .hint("turn on tags in instance metadata, or allow ec2:DescribeInstances")
            .into()),
        Fact::Failed(fault) => Err(lacking(fault).into()),
        fact => missing(format!("no such tag in {}", fact.origin())),
    }
}

pub fn custom_domain(instance: &Instance) -> Option<CustomDomain> {
    let instance: Ec2Instance = instance.read()?;
    let derived = instance.derived_name()?;
    let (host, domains) = instance.into_server().host_and_domains()?;
    let name = domains.into_iter().next().filter(|domain| derived != format!("{host}.{domain}"))?;
    Some(CustomDomain {
        name,
        origin: "the VPC's option set",
        effect: "the hostname is not EC2's name",
    })
}

/// A name that starts with `i-` is an instance ID up to its first dot. Any other must be the
/// private DNS name.
pub fn controller_finds(facts: &Facts, server: &Server, name: &str) -> Search {
    if name.starts_with("i-") {
        return Search::by(Some(&server.id), |id| id == first_label(name));
    }
    let recorded = facts.record().filter(|record| {
        let is_private_dns = record.has_source(&Basis::From(Field::PrivateDns.into()));
        is_private_dns && record.confirmed && record.instance_id.as_ref() == Some(&server.id)
    });
    let private_dns = (facts.ec2.private_dns.value().cloned())
        .or_else(|| Some(recorded?.name.to_string()))
        .or_else(|| facts.instance.value()?.read::<Ec2Instance>()?.derived_name());
    Search::by(private_dns.as_deref(), |its| normalise(its) == name)
}
