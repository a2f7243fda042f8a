//! How DHCP, DNS and the OS hostname relate to the chosen name.

use super::levels::Review;
use crate::{
    choose::notes::Notes,
    model::{
        Candidate, Choice, Code, Fact, FaultKind, Field, Gravity, Lease, Need, Problem,
        RESOLVER_FILES, Server, Step, asked, first_label, join, normalise,
    },
};
use std::collections::BTreeSet;

pub fn hostnames(inputs: &Review, notes: &mut Notes) -> Step<()> {
    let facts = inputs.facts.leases.as_ref().ok_or(Need::Leases)?;
    let leases: Vec<_> =
        facts.iter().filter_map(|fact| Some((fact.value()?, fact.origin()))).collect();
    let hostname = inputs.facts.hostname.value().map(|name| normalise(name));
    let lookup = inputs.lookup();
    let mut problems = Vec::new();
    let mut rows = Vec::new();
    let server = lookup.known_server().filter(|server| server.hostname.is_some());

    for fault in facts.iter().filter_map(Fact::fault) {
        let gravity =
            if fault.kind == FaultKind::Unreadable { Gravity::Note } else { Gravity::Warning };
        problems.push(Problem::at(gravity, Code::LeaseUnusable, fault));
    }
    match &server {
        Some(server) => {
            let custom = lookup.known_instance().and_then(lookup.cloud.custom_domain);
            let verdict = custom.as_ref().map_or("not asked for".into(), |it| {
                format!("carries the DHCP domain {}", it.name)
            });
            rows.push(Candidate::new(Field::MetadataHostname, server.hostname.as_ref(), verdict));
            if let Some(domain) = custom {
                let lease = leases.iter().find(|(lease, _)| lease.domains.contains(&domain.name));
                let origin = lease.map_or(domain.origin, |(_, origin)| origin);
                let message = format!(
                    "DHCP option 15 ({origin}) gives {}, so {}",
                    domain.name, domain.effect
                );
                problems.push(Problem::of(Code::DhcpDomain, message));
            }
        }
        None => {
            if let Some(name) = &hostname
                && let Some((_, origin)) = leases.iter().find(|(lease, _)| lease.gives(name))
            {
                problems.push(Problem::of(
                    Code::DhcpHostname,
                    format!("the hostname {name} comes from DHCP option 12 ({origin})"),
                ));
            }
        }
    }
    rows.push(Candidate::new(Field::Hostname, inputs.facts.hostname.value(), "kubelet's default"));
    problems.extend(hostname.and_then(|hostname| fused(&hostname, &leases, server.as_ref())));
    rows.extend(domain_rows(&leases));
    notes.show_new(rows);
    Ok(notes.raise(problems)?)
}

/// Some systems run several domains of option 15 together.
fn fused(hostname: &str, leases: &[(&Lease, &str)], server: Option<&Server>) -> Option<Problem> {
    let suffix = hostname.split_once('.')?.1;
    let from_metadata = server.and_then(Server::host_and_domains).map(|(_, domains)| domains);
    let mut groups = leases.iter().map(|(lease, _)| &lease.domains).chain(&from_metadata);
    let group = groups
        .find(|group| group.len() > 1 && (group.concat() == suffix || group.join(" ") == suffix))?;
    let message = format!(
        "the OS fused the DHCP domains {} into the hostname {hostname}",
        group.join(" and ")
    );
    Some(Problem::of(Code::DomainsFused, message))
}

/// One row for each list of domains, the first time that it is seen.
fn domain_rows(leases: &[(&Lease, &str)]) -> Vec<Candidate> {
    let mut seen = BTreeSet::new();
    let mut rows = Vec::new();
    for (lease, origin) in leases {
        let search = if RESOLVER_FILES.contains(origin) { "from" } else { "option 119 in" };
        for (label, list, place) in [
            ("DHCP domain", &lease.domains, "option 15 in"),
            ("search list", &lease.search, search),
        ] {
            if !list.is_empty() && seen.insert(list) {
                rows.push(Candidate::new(label, Some(list.join(" ")), format!("{place} {origin}")));
            }
        }
    }
    rows
}

pub fn dns(inputs: &Review, choice: &Choice, notes: &mut Notes) -> Step<()> {
    let name = choice.name.as_str();
    let interfaces = asked(&inputs.facts.interfaces, Need::Interfaces)?.value();
    let answer = match inputs.facts.dns.get(name).ok_or_else(|| Need::Dns(name.into()))? {
        Fact::Present { value, .. } => value,
        Fact::Failed(fault) if fault.kind != FaultKind::NotRecorded => {
            return Ok(notes.raise([Problem::at(Gravity::Note, Code::DnsUnanswered, fault)])?);
        }
        _ => return Ok(()),
    };
    let mut own: Vec<_> = interfaces.iter().flat_map(|it| it.addresses.iter().copied()).collect();
    own.extend(inputs.lookup().known_server().into_iter().flat_map(|server| server.addresses));
    let addresses = join(&answer.addresses, " ");
    if answer.addresses.is_empty() {
        notes
            .raise([Problem::of(Code::DnsUnresolved, format!("{name} does not resolve in DNS"))])?;
    } else if answer.addresses.iter().any(|ip| own.contains(ip)) {
        notes.show([Candidate::new("DNS", Some(addresses), "the name resolves to this node")]);
    } else {
        let message = format!("{name} resolves to {addresses}, which is not on this machine");
        notes.raise([Problem::of(Code::DnsElsewhere, message)])?;
    }
    if let Some(reverse) = answer.reverse.as_ref().filter(|reverse| *reverse != name) {
        let verdict = if first_label(reverse) == first_label(name) {
            "has another domain"
        } else {
            "is another name"
        };
        notes.show([Candidate::new("reverse DNS", Some(reverse), verdict)]);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::{DnsAnswer, parse_addresses},
        testing::table::{Outcome, run_changed},
    };

    fn with_leases(case: &str, leases: &[&Lease]) -> Outcome {
        let facts = leases.iter().map(|lease| Fact::present("lease", (*lease).clone())).collect();
        run_changed(case, |world| world.known.leases = Some(facts))
    }

    fn domains(list: &str) -> Lease {
        Lease { domains: list.split(' ').map(String::from).collect(), ..Lease::default() }
    }

    fn with_dns(answer: Fact<DnsAnswer>) -> Outcome {
        run_changed("", |world| world.known.dns = [("host".into(), answer)].into())
    }

    fn resolving_to(ips: &str, reverse: &str) -> Outcome {
        let answer = DnsAnswer { addresses: parse_addresses(ips), reverse: Some(reverse.into()) };
        with_dns(Fact::present("DNS", answer))
    }

    fn verdicts(outcome: &Outcome, source: &str) -> String {
        let rows = outcome.decision.candidates.iter().filter(|row| row.source == source);
        join(rows.map(|row| &row.verdict), "; ")
    }

    #[test]
    fn a_hostname_is_fused_if_it_ends_in_several_domains_run_together() {
        let level = |hostname, list| {
            with_leases(&format!("hostname={hostname}"), &[&domains(list)])
                .level(Code::DomainsFused)
        };
        assert_eq!(level("h.a.exb.ex", "a.ex b.ex"), "warning");
        assert_eq!(level("h.a.ex", "a.ex b.ex"), "none");
        assert_eq!(level("h.a.ex", "a.ex"), "none");
    }

    #[test]
    fn a_hostname_that_a_lease_has_is_put_down_to_dhcp() {
        let level = |name: &str| {
            let lease = Lease { hostname: Some(name.into()), ..Lease::default() };
            with_leases("", &[&lease]).level(Code::DhcpHostname)
        };
        assert_eq!(["host", "other"].map(level), ["note", "none"]);
    }

    #[test]
    fn each_list_of_domains_gets_one_row() {
        let outcome = with_leases("", &[&domains("a.ex"), &domains("a.ex")]);
        assert_eq!(verdicts(&outcome, "DHCP domain"), "option 15 in lease");
        assert_eq!(verdicts(&outcome, "search list"), "");
    }

    #[test]
    fn a_name_that_resolves_elsewhere_is_a_warning_and_one_that_does_not_resolve_a_note() {
        assert_eq!(resolving_to("10.9.9.9", "host").level(Code::DnsElsewhere), "warning");
        assert_eq!(resolving_to("10.9.9.9,10.0.0.5", "host").level(Code::DnsElsewhere), "none");
        assert_eq!(resolving_to("", "host").level(Code::DnsUnresolved), "note");
    }

    #[test]
    fn a_replay_that_lacks_the_answer_does_not_blame_dns() {
        let level =
            |kind: FaultKind| with_dns(Fact::Failed(kind.at("", ""))).level(Code::DnsUnanswered);
        assert_eq!([FaultKind::Unanswered, FaultKind::NotRecorded].map(level), ["note", "none"]);
    }

    #[test]
    fn a_reverse_record_is_shown_if_it_differs() {
        let verdict = |reverse| verdicts(&resolving_to("", reverse), "reverse DNS");
        assert_eq!(
            ["host", "host.a", "b"].map(verdict),
            ["", "has another domain", "is another name"]
        );
    }
}
