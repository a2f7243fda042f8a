//! The value of each source, and the first of `--from` that makes a valid name.

use crate::{
    cloud::definition::Lookup,
    model::{
        Answer, Basis, Candidate, Code, Detail, Fact, Field, Need, NodeName, Part, Problem, Source,
        Sources, Step, Value, Wait, asked, first_label, found, join, missing, normalise, quoted,
    },
};

/// A name, and why.
pub struct Pick {
    pub name: NodeName,
    pub basis: Basis,
    pub reason: String,
    /// Says that the cloud did not confirm it, and why.
    pub unconfirmed: Option<String>,
}

/// Adds a row for each source that it tries. The winner's row gets this verdict.
pub fn pick(
    lookup: &Lookup,
    sources: &Sources,
    verdict: &str,
    rows: &mut Vec<Candidate>,
) -> Step<Pick> {
    let mut failure = Problem::of(Code::NameInvalid, "no source gives a valid node name");
    for source in sources.iter() {
        let answer = match source.parts() {
            [Part::Field(only)] => field(lookup, only),
            _ => template(lookup, source, normalise),
        };
        // If a source fails, so does the run. The next source could give another name.
        let answer =
            answer.inspect_err(|_| rows.push(Candidate::new(source, None::<&str>, "failed")))?;
        let (raw, why) = match answer {
            Answer::Found(Value { raw, reason, unconfirmed }) => match NodeName::fresh(&raw) {
                Ok(name) => {
                    rows.push(Candidate::new(source, Some(&name), verdict));
                    return Ok(Pick {
                        name,
                        basis: Basis::From(source.clone()),
                        reason,
                        unconfirmed,
                    });
                }
                Err(cause) => (Some(quoted(&raw)), cause),
            },
            Answer::Missing(why) => (None, why),
        };
        failure =
            failure.because(join([source.to_string()].iter().chain(&raw).chain([&why]), ": "));
        rows.push(Candidate::new(source, raw, why));
    }
    Err(failure.into())
}

/// Fills in a template. `tidy` is applied to the value of each field.
pub fn template(lookup: &Lookup, source: &Source, tidy: fn(&str) -> String) -> Step<Answer> {
    let mut whole = Value {
        raw: String::new(),
        reason: format!("the template {source} gives it"),
        unconfirmed: None,
    };
    for part in source.parts() {
        match part {
            Part::Text(text) => whole.raw += text,
            Part::Field(name) => match field(lookup, name)? {
                Answer::Found(value) if tidy(&value.raw).is_empty() => {
                    return missing(format!("{name} is empty"));
                }
                Answer::Found(value) => {
                    whole.raw += &tidy(&value.raw);
                    whole.unconfirmed = whole.unconfirmed.or(value.unconfirmed);
                }
                Answer::Missing(why) => return missing(format!("{name}: {why}")),
            },
        }
    }
    Ok(Answer::Found(whole))
}

pub fn field(lookup: &Lookup, field: &Field) -> Step<Answer> {
    if let Some(answer) = (lookup.cloud.own_source)(lookup, field) {
        return answer;
    }
    match field {
        Field::Hostname => found(os_hostname(lookup)?, "it is the OS hostname"),
        Field::ShortHostname => {
            let hostname = os_hostname(lookup)?;
            found(
                hostname.split('.').next().unwrap_or(hostname),
                "it is the first label of the OS hostname",
            )
        }
        Field::MachineUuid => match asked(&lookup.facts.machine_uuid, Need::MachineUuid)? {
            Fact::Present { value, .. } => found(value, "it is this machine's UUID"),
            Fact::Failed(fault) => Err(Problem::lacking("the machine's UUID", fault).into()),
            _ => missing("DMI has no UUID"),
        },
        _ if lookup.cloud.is_none() => missing("it needs a cloud, and there is none (see --cloud)"),
        Field::InstanceId => found(lookup.server(&[])?.id, "it is this machine's instance ID"),
        Field::ServerName => server_name(lookup),
        Field::MetadataHostname => metadata_hostname(lookup),
        Field::PrivateDns | Field::Tag(_) => {
            missing(format!("it is not available on {}", lookup.cloud.label))
        }
    }
}

/// The OS hostname, once it is no placeholder.
pub fn os_hostname<'a>(lookup: &Lookup<'a>) -> Step<&'a str> {
    let facts = lookup.facts;
    if let Some(hostname) = facts.real_hostname() {
        return Ok(hostname);
    }
    if let Some(fault) = facts.hostname.fault() {
        let hint = "see with `findmnt /proc` that /proc is mounted";
        return Err(Problem::lacking("the OS hostname", fault).hint(hint).into());
    }
    if lookup.awaits_hostname && !facts.waited.contains(&Wait::Hostname) {
        return Err(Need::Wait(Wait::Hostname).into());
    }
    let value = quoted(facts.hostname.value().map_or("", String::as_str));
    Err(Problem::of(Code::SourceUnanswered, "the OS hostname is not set")
        .because(format!("it is still the placeholder {value}"))
        .hint("set the hostname (`hostnamectl set-hostname`, or DHCP option 12), or give --name")
        .into())
}

/// Clouds allow names that Kubernetes does not. Such a name gives way to the hostname that the
/// cloud made of it.
fn server_name(lookup: &Lookup) -> Step<Answer> {
    let reason = format!("it is this server's name in {}", lookup.cloud.label);
    let name = lookup.server(&[Detail::Name])?.name;
    if let Some(name) = name.as_ref().filter(|name| NodeName::fresh(name).is_ok()) {
        return found(name, reason);
    }
    match (lookup.server(&[Detail::Hostname])?.hostname, name) {
        (Some(hostname), None) => {
            found(first_label(&hostname), "metadata has no server name, and this is its hostname")
        }
        (Some(hostname), Some(name)) => {
            let name = quoted(&name);
            found(
                first_label(&hostname),
                format!("the server's name {name} is invalid, and this is its hostname"),
            )
        }
        (None, Some(name)) => found(name, reason),
        (None, None) => missing("metadata has no server name"),
    }
}

fn metadata_hostname(lookup: &Lookup) -> Step<Answer> {
    const REASON: &str = "it is the hostname in the cloud's metadata";
    let Some((host, domains)) = lookup.server(&[Detail::Hostname])?.host_and_domains() else {
        return missing("metadata has no hostname");
    };
    let Some(wanted) = &lookup.options.domain else {
        return found(join([&host].into_iter().chain(domains.first()), "."), REASON);
    };
    if !domains.iter().any(|domain| wanted.is(domain)) {
        let leases =
            lookup.facts.leases.as_ref().ok_or(Need::Leases)?.iter().filter_map(Fact::value);
        let mut offered: Vec<_> = leases.flat_map(|lease| &lease.domains).chain(&domains).collect();
        offered.sort();
        offered.dedup();
        // The lease may not have been written yet, so this fails, and does not fall back to the
        // next source.
        if !offered.iter().any(|domain| wanted.is(domain)) {
            let given = if offered.is_empty() { "none".into() } else { join(offered, ", ") };
            let failure =
                Problem::of(Code::NameInvalid, format!("DHCP does not give the domain {wanted}"));
            return Err(failure
                .because(format!("it gives {given}"))
                .hint("correct or drop --domain")
                .into());
        }
    }
    found(format!("{host}.{wanted}"), REASON)
}

#[cfg(test)]
mod tests {
    use crate::testing::table::names;

    #[test]
    fn a_source_that_is_missing_or_invalid_gives_way_to_the_next() {
        names(&[
            ("| apply --from=instance-id,hostname", "host"),
            ("aws tag=my_node | apply --from=tag:Name,instance-id", "i-1"),
            ("hostname=a.b | apply --from=short-hostname", "a"),
            ("| apply --from=instance-id", "name-invalid"),
        ]);
    }

    #[test]
    fn a_source_that_is_silent_fails_the_run() {
        names(&[
            ("aws silent | apply --from=instance-id,hostname", "source-unanswered"),
            ("| apply --from=machine-uuid,hostname", "source-unanswered"),
            ("hostname=localhost | apply", "source-unanswered"),
        ]);
    }

    #[test]
    fn a_template_needs_every_field() {
        names(&[
            ("aws tag=Web uuid=u | apply --from={tag:Name}-{machine-uuid}", "web-u"),
            ("aws | apply --from=a{tag:Name},hostname", "host"),
            ("aws tag=. | apply --from=a{tag:Name},hostname", "host"),
        ]);
    }

    #[test]
    fn a_servers_name_that_kubernetes_refuses_gives_way_to_its_hostname() {
        names(&[
            ("gce metadata-hostname=a.b | apply", "vm"),
            ("gce metadata-hostname=a.b server=my_vm | apply", "a"),
            ("gce metadata-hostname=a.b server= | apply", "a"),
            ("gce metadata-hostname= server=my_vm | apply", "name-invalid"),
        ]);
    }

    #[test]
    fn the_domain_must_be_one_that_metadata_or_dhcp_gives() {
        let case = "gce metadata-hostname=vm.a.example,b.example | apply --from=metadata-hostname";
        names(&[
            (case, "vm.a.example"),
            (&format!("{case} --domain=b.example"), "vm.b.example"),
            (&format!("{case},hostname --domain=c.example"), "name-invalid"),
        ]);
    }
}
