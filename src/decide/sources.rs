//! `--from`: the value of each source, and the first that makes a valid name.

use super::{Case, Pick, Step, asked, settle};
use crate::model::{
    code::Code,
    decision::Candidate,
    fact::{Fact, Fault, FaultKind},
    facts::{AwsInstance, Instance, Need, OpenStackServer, Wait},
    finding::{Exit, Failure},
    join,
    name::{NodeName, first_label, is_placeholder, normalise},
    quoted,
    record::Basis,
    source::{Field, Part, Source, Sources},
    values::{Cloud, Ec2Api},
};

pub(super) struct Value {
    pub raw: String,
    reason: String,
    unconfirmed: Option<String>,
}

/// A value, or why there is none. A source that merely failed is a `Stop` instead, and so is never skipped.
type Answer = Step<Result<Value, String>>;

fn found(raw: impl Into<String>, reason: impl Into<String>) -> Answer {
    Ok(Ok(Value { raw: raw.into(), reason: reason.into(), unconfirmed: None }))
}

fn missing(why: impl Into<String>) -> Answer {
    Ok(Err(why.into()))
}

impl<'a> Case<'a> {
    fn sources(&self) -> Sources {
        self.options.all.from.clone().unwrap_or_else(|| {
            Sources::from(match self.cloud {
                Cloud::Aws => Field::PrivateDns,
                Cloud::OpenStack => Field::ServerName,
                Cloud::None => Field::Hostname,
            })
        })
    }

    /// Lists each source that was tried as a candidate, the winner with this verdict.
    pub(super) fn pick_from_sources(&mut self, verdict: &str) -> Step<Pick> {
        let mut failure = Failure::conflict(Code::NameInvalid, "no source gives a valid node name");
        for source in self.sources().iter() {
            let answer = settle(self.source(source))?.inspect_err(|_| {
                self.candidates.push(Candidate::new(source, None::<&str>, "failed"));
            })?;
            let (raw, why) = match answer {
                Ok(Value { raw, reason, unconfirmed }) => match NodeName::fresh(&raw) {
                    Ok(name) => {
                        self.candidates.push(Candidate::new(source, Some(&name), verdict));
                        return Ok(Pick { name, basis: Basis::From(source.clone()), reason, unconfirmed });
                    }
                    Err(cause) => (Some(quoted(&raw)), cause),
                },
                Err(why) => (None, why),
            };
            failure = failure.because(join([source.to_string()].iter().chain(&raw).chain([&why]), ": "));
            self.candidates.push(Candidate::new(source, raw, why));
        }
        Err(failure.into())
    }

    fn source(&self, source: &Source) -> Answer {
        if let [Part::Field(field)] = source.parts() {
            return self.field(field);
        }
        let mut whole =
            Value { raw: String::new(), reason: format!("the template {source} gives it"), unconfirmed: None };
        for part in source.parts() {
            match part {
                Part::Text(text) => whole.raw += text,
                Part::Field(field) => match self.field(field)? {
                    Ok(value) if normalise(&value.raw).is_empty() => return missing(format!("{field} is empty")),
                    Ok(value) => {
                        whole.raw += &normalise(&value.raw);
                        whole.unconfirmed = whole.unconfirmed.or(value.unconfirmed);
                    }
                    Err(why) => return missing(format!("{field}: {why}")),
                },
            }
        }
        Ok(Ok(whole))
    }

    pub(super) fn field(&self, field: &Field) -> Answer {
        match (field, self.cloud) {
            (Field::Hostname, _) => return found(self.hostname()?, "it is the OS hostname"),
            (Field::ShortHostname, _) => {
                let hostname = self.hostname()?;
                return found(
                    hostname.split('.').next().unwrap_or(hostname),
                    "it is the first label of the OS hostname",
                );
            }
            (_, Cloud::None) => return missing("it needs a cloud, and there is none (see --cloud)"),
            (Field::PrivateDns, Cloud::OpenStack) => return missing("only AWS has it"),
            (Field::ServerName, Cloud::Aws) => return missing("only OpenStack has it"),
            _ => {}
        }
        match (field, self.needed_instance()?) {
            (Field::PrivateDns, Instance::Aws(instance)) => self.private_dns(instance),
            (Field::ServerName, Instance::OpenStack(server)) => server_name(server),
            (Field::MetadataHostname, instance) => self.metadata_hostname(instance),
            (Field::Tag(key), instance) => self.tag(instance, key),
            (_, instance) => found(instance.id(), "it is this machine's instance ID"),
        }
    }

    /// The OS hostname, once it is no placeholder.
    pub(super) fn hostname(&self) -> Step<&'a str> {
        match &self.facts.hostname {
            Fact::Present { value, .. } if !is_placeholder(value) => Ok(value),
            Fact::Failed(fault) => {
                Err(Failure::lacking("the OS hostname", fault).hint("see that /proc is mounted").into())
            }
            _ if !self.facts.waited.contains(&Wait::Hostname) => Err(Need::Wait(Wait::Hostname).into()),
            fact => {
                let value = quoted(fact.value().map_or("", String::as_str));
                let failure =
                    Failure::new(Exit::Unanswered, Code::SourceUnanswered, "the OS hostname was not set in time");
                let failure = failure.because(format!("it is still the placeholder {value}"));
                Err(failure
                    .hint("set the hostname (`hostnamectl set-hostname`, or DHCP option 12), or give --name")
                    .into())
            }
        }
    }

    fn private_dns(&self, instance: &AwsInstance) -> Answer {
        const REPORTED: &str = "EC2 reports it as this instance's private DNS name";
        const DERIVED: &str = "it is the private DNS name, derived from the instance's hostname and region";
        let api = self.options.ec2_api();
        let derived = instance.derived_name();
        match (api, &derived) {
            (Ec2Api::Auto | Ec2Api::Off, Some(name))
                if instance.local_hostname.iter().any(|it| normalise(it) == *name) =>
            {
                return found(name, REPORTED);
            }
            (Ec2Api::Off, Some(name)) => return found(name, DERIVED),
            (Ec2Api::Off, None) => return missing("metadata has no local-hostname, and the EC2 API is off"),
            _ => {}
        }
        match (asked(&self.facts.private_dns, Need::PrivateDns)?, derived) {
            (Fact::Present { value, .. }, _) => found(value, REPORTED),
            (Fact::Failed(fault), Some(raw)) if fault.kind == FaultKind::Refused && api == Ec2Api::Auto => {
                Ok(Ok(Value { raw, reason: DERIVED.into(), unconfirmed: Some(fault.cause.clone()) }))
            }
            (Fact::Failed(fault), _) => {
                let failure = Failure::lacking("the private DNS name from the EC2 API", fault);
                let remedy = match fault.kind {
                    FaultKind::Refused => "give the instance a role that allows ec2:DescribeInstances",
                    FaultKind::Unanswered => "see that the EC2 API can be reached (a route, VPC endpoint or proxy)",
                    _ => return Err(failure.into()),
                };
                Err(failure.hint(format!("{remedy}, or derive the name with --ec2-api off")).into())
            }
            _ => missing("EC2 reports none"),
        }
    }

    fn metadata_hostname(&self, instance: &Instance) -> Answer {
        let Some((host, domains)) = instance.host_and_domains() else { return missing("metadata has no hostname") };
        let domain = match &self.options.all.domain {
            None => domains.first().map(String::as_str),
            Some(wanted) => {
                if !domains.iter().any(|domain| wanted.is(domain)) {
                    let leases = self.facts.leases.as_ref().ok_or(Need::Leases)?.iter().filter_map(Fact::value);
                    let mut offered: Vec<_> = leases.flat_map(|lease| &lease.domains).chain(&domains).collect();
                    offered.sort();
                    offered.dedup();
                    // The lease may only be late, so the next source must not get its turn.
                    if !offered.iter().any(|domain| wanted.is(domain)) {
                        let failure =
                            Failure::conflict(Code::NameInvalid, format!("DHCP does not give the domain {wanted}"));
                        let given = if offered.is_empty() { "none".into() } else { join(offered, ", ") };
                        return Err(failure
                            .because(format!("it gives {given}"))
                            .hint("correct or drop --domain")
                            .into());
                    }
                }
                Some(wanted.as_str())
            }
        };
        found(join([host.as_str()].into_iter().chain(domain), "."), "it is the hostname in the cloud's metadata")
    }

    fn tag(&self, instance: &Instance, key: &str) -> Answer {
        let reason = format!("it is the value of the tag {key}");
        let lacking = |fault: &Fault| Failure::lacking(&format!("the tag {key}"), fault);
        match instance {
            Instance::Aws(_) => match self.facts.tags.get(key).ok_or_else(|| Need::Tag(key.into()))? {
                Fact::Present { value, .. } => found(value, reason),
                Fact::Failed(fault) if fault.kind == FaultKind::Refused => {
                    let hint = "turn on tags in instance metadata, or allow ec2:DescribeInstances";
                    Err(lacking(fault).hint(hint).into())
                }
                Fact::Failed(fault) => Err(lacking(fault).into()),
                fact => missing(format!("no such tag in {}", fact.origin())),
            },
            Instance::OpenStack(server) => match server.meta.get(key) {
                Some(Some(value)) => found(value, reason),
                Some(None) => missing("no such key in the server's metadata"),
                None => Err(lacking(&Fault::not_recorded()).into()),
            },
        }
    }
}

fn server_name(server: &OpenStackServer) -> Answer {
    let is_valid = |name: &&String| NodeName::fresh(name).is_ok();
    match (&server.name, &server.hostname) {
        (Some(name), hostname) if is_valid(&name) || hostname.is_none() => {
            found(name, "it is this server's name in OpenStack")
        }
        (name, Some(hostname)) => {
            let name = quoted(name.as_deref().unwrap_or_default());
            found(first_label(hostname), format!("the server's name {name} is invalid, and this is its hostname"))
        }
        _ => missing("metadata has no server name"),
    }
}
