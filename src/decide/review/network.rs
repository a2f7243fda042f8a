//! How DHCP, DNS and the OS hostname relate to the chosen name.

use crate::{
    decide::{Case, asked},
    model::{
        code::Code,
        decision::{Candidate, Choice},
        fact::{Fact, FaultKind},
        facts::{Instance, Need},
        join,
        name::{first_label, normalise},
        source::Field,
    },
};

/// A DHCP domain, and where it was seen.
struct Domain<'a> {
    name: &'a str,
    origin: &'a str,
}

impl Case<'_> {
    pub(super) fn review_hostnames(&mut self) -> Result<(), Need> {
        let leases = self.facts.leases.as_ref().ok_or(Need::Leases)?;
        let hostname = self.facts.hostname.value().map(|name| normalise(name));
        let instance = self.facts.instance.value();
        let metadata = instance.and_then(Instance::host_and_domains);

        let mut domains = Vec::new();
        for fact in leases {
            match fact {
                Fact::Present { value: lease, origin } => {
                    domains.extend(lease.domains.iter().map(|name| Domain { name, origin }));
                    if let Some(given) = lease.hostname.as_ref().filter(|given| Some(*given) == hostname.as_ref())
                        && instance.is_none()
                    {
                        self.note(
                            Code::DhcpHostname,
                            format!("the hostname {given} comes from DHCP option 12 ({origin})"),
                        );
                    }
                }
                Fact::Failed(fault) if fault.kind == FaultKind::Unreadable => {
                    self.note(Code::LeaseUnusable, fault.to_string())
                }
                Fact::Failed(fault) => self.warn(Code::LeaseUnusable, fault.to_string()),
                _ => {}
            }
        }

        if let (Some(instance), Some((host, offered))) = (instance, &metadata) {
            let custom = match instance {
                Instance::Aws(aws) => offered.first().filter(|it| aws.derived_name() != Some(format!("{host}.{it}"))),
                Instance::OpenStack(_) => None,
            };
            let verdict = custom.map_or("not asked for".into(), |domain| format!("carries the DHCP domain {domain}"));
            self.add_row(Field::MetadataHostname, instance.hostname(), verdict);
            if let Some(domain) = custom {
                let seen = domains.iter().find(|it| it.name == domain).map_or("the VPC's option set", |it| it.origin);
                let message = format!("DHCP option 15 ({seen}) gives {domain}, so the hostname is not EC2's name");
                self.note(Code::DhcpDomain, message);
            }
        }
        self.add_row(Field::Hostname, self.facts.hostname.value(), "kubelet's default");

        let mut groups: Vec<&[String]> = leases.iter().filter_map(Fact::value).map(|lease| &*lease.domains).collect();
        groups.extend(metadata.iter().map(|(_, offered)| &**offered));
        if let Some((host, suffix)) = hostname.as_deref().and_then(|name| name.split_once('.'))
            && let Some(group) = groups
                .iter()
                .find(|group| group.len() > 1 && [group.concat(), group.join(" ")].contains(&suffix.into()))
        {
            let message =
                format!("the OS fused the DHCP domains {} into the hostname {host}.{suffix}", group.join(" and "));
            self.warn(Code::DomainsFused, message);
        }
        self.list_domains();
        Ok(())
    }

    /// One row for each list of domains, the first time that it is seen.
    fn list_domains(&mut self) {
        let mut seen = Vec::new();
        for fact in self.facts.leases.iter().flatten() {
            let Fact::Present { value: lease, origin } = fact else { continue };
            let search = if origin.ends_with("resolv.conf") { "from" } else { "option 119 in" };
            for (label, list, place) in
                [("DHCP domain", &lease.domains, "option 15 in"), ("search list", &lease.search, search)]
            {
                if !list.is_empty() && !seen.contains(&list) {
                    seen.push(list);
                    self.candidates.push(Candidate::new(label, Some(list.join(" ")), format!("{place} {origin}")));
                }
            }
        }
    }

    pub(super) fn review_dns(&mut self, choice: &Choice) -> Result<(), Need> {
        let name = choice.name.as_str();
        let interfaces = asked(&self.facts.interfaces, Need::Interfaces)?.value();
        let answer = match self.facts.dns.get(name).ok_or_else(|| Need::Dns(name.into()))? {
            Fact::Present { value, .. } => value,
            Fact::Failed(fault) if fault.kind != FaultKind::NotRecorded => {
                self.note(Code::DnsUnanswered, fault.to_string());
                return Ok(());
            }
            _ => return Ok(()),
        };
        let mut own: Vec<_> = interfaces.iter().flat_map(|it| it.addresses.iter().copied()).collect();
        own.extend(self.facts.instance.value().into_iter().flat_map(Instance::addresses));
        let addresses = join(&answer.addresses, " ");
        if answer.addresses.is_empty() {
            self.note(Code::DnsUnresolved, format!("{name} does not resolve in DNS"));
        } else if answer.addresses.iter().any(|ip| own.contains(ip)) {
            self.add_row("DNS", Some(addresses), "the name resolves to this node");
        } else {
            self.warn(Code::DnsElsewhere, format!("{name} resolves to {addresses}, which is not on this machine"));
        }
        if let Some(reverse) = answer.reverse.as_ref().filter(|reverse| *reverse != name) {
            let verdict =
                if first_label(reverse) == first_label(name) { "has another domain" } else { "is another name" };
            self.add_row("reverse DNS", Some(reverse), verdict);
        }
        Ok(())
    }

    /// Adds a row unless the source has one already.
    fn add_row(&mut self, source: impl ToString, value: Option<impl ToString>, verdict: impl ToString) {
        let row = Candidate::new(source, value, verdict);
        if !self.candidates.iter().any(|known| known.source == row.source) {
            self.candidates.push(row);
        }
    }
}
