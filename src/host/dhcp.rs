//! The domains and hostname that DHCP gave, from each client's own files, or from systemd-networkd
//! itself.

use super::{contain::contain, networkd, resolver};
use crate::{
    model::{Fact, Lease, RESOLVER_FILES, is_made_of, normalise, quoted},
    root::{MIB, Root},
};
use dhcproto::{
    Decodable,
    v4::{DhcpOption, DhcpOptions},
};
use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

/// Dhclient's file is a log, and grows.
const LEASE_LIMIT: u64 = 16 * MIB;

const NETWORKD_LEASES: &str = "/run/systemd/netif/leases";

pub type Parser = fn(&[u8]) -> Result<Vec<Lease>, String>;

/// A folder, the start and the possible ends of its leases' names, and their format.
pub const CLIENTS: [(&str, &str, &[&str], Parser); 8] = [
    (NETWORKD_LEASES, "", &[""], networkd),
    ("/run/NetworkManager/devices", "", &[""], network_manager),
    ("/var/lib/dhcp", "dhclient", &[".lease", ".leases"], dhclient),
    ("/var/lib/dhclient", "dhclient", &[".lease", ".leases"], dhclient),
    ("/var/lib/NetworkManager", "dhclient", &[".lease", ".leases"], dhclient),
    ("/var/lib/dhcpcd", "", &[".lease"], dhcpcd),
    ("/var/lib/dhcpcd5", "", &[".lease"], dhcpcd),
    ("/run/wicked", "leaseinfo.", &[".dhcp.ipv4"], wicked),
];

pub fn read(root: &Root) -> Vec<Fact<Lease>> {
    let mut facts = Vec::new();
    for (folder, start, ends, parse) in CLIENTS {
        let names = root.list(folder).unwrap_or_else(|fault| {
            facts.push(Fact::Failed(fault));
            Vec::new()
        });
        for name in names
            .iter()
            .filter(|name| name.starts_with(start) && ends.iter().any(|end| name.ends_with(end)))
        {
            match root
                .bytes(format!("{folder}/{name}"), LEASE_LIMIT)
                .parse(|bytes| parse(&bytes).map(Some))
            {
                Fact::Present { value, origin } => {
                    facts.extend(value.into_iter().map(|it| Fact::present(&origin, it)))
                }
                Fact::Failed(fault) => facts.push(Fact::Failed(fault)),
                _ => {}
            }
        }
    }
    if !facts.iter().any(|fact| fact.origin().starts_with(NETWORKD_LEASES)) {
        let read = |bytes: Vec<u8>| from_options(&bytes).map(Some);
        facts.extend(
            networkd::options(root)
                .into_iter()
                .map(|it| Fact::present(networkd::SOCKET, it).parse(read)),
        );
    }
    for path in RESOLVER_FILES {
        let search =
            |config| Ok(Some(Lease { search: resolver::search_list(&config), ..Lease::default() }));
        facts.push(resolver::resolv_conf(root, path).parse(search));
    }
    facts.retain(|fact| {
        fact.fault().is_some() || fact.value().is_some_and(|lease| *lease != Lease::default())
    });
    facts
}

/// Builds a lease from the text of options 15, 119 and 12.
fn lease([domain, search, hostname]: [&str; 3]) -> Result<Lease, String> {
    Ok(Lease {
        domains: names(domain)?,
        search: names(search)?,
        // A client ignores an option 12 that is no hostname, and takes the rest.
        hostname: names(hostname).ok().filter(|names| names.len() == 1).and_then(|mut it| it.pop()),
    })
}

fn names(text: &str) -> Result<Vec<String>, String> {
    // Clients escape a space in decimal or in octal.
    let text = text.replace("\\032", " ").replace("\\040", " ");
    let words: Vec<_> = text
        .split([' ', '\t', ',', '"', '\'', '\0'])
        .map(normalise)
        .filter(|word| !word.is_empty())
        .collect();
    match words.iter().find(|word| !is_made_of(word, "-._")) {
        Some(word) => Err(format!("{} is not a domain name", quoted(word))),
        None => Ok(words),
    }
}

fn text(bytes: &[u8]) -> Result<&str, String> {
    str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'))
        .ok_or_else(|| "it is not a text lease".into())
}

fn key_values(bytes: &[u8], keys: [&str; 3]) -> Result<Vec<Lease>, String> {
    let text = text(bytes)?;
    let value = |key: &str| {
        text.lines().rev().find_map(|line| line.trim().strip_prefix(key)?.strip_prefix('='))
    };
    Ok(vec![lease(keys.map(|key| value(key).unwrap_or("")))?])
}

fn networkd(bytes: &[u8]) -> Result<Vec<Lease>, String> {
    key_values(bytes, ["DOMAINNAME", "DOMAIN_SEARCH_LIST", "HOSTNAME"])
}

fn network_manager(bytes: &[u8]) -> Result<Vec<Lease>, String> {
    key_values(bytes, ["dhcp4.domain_name", "dhcp4.domain_search", "dhcp4.host_name"])
}

fn wicked(bytes: &[u8]) -> Result<Vec<Lease>, String> {
    key_values(bytes, ["DNSDOMAIN", "DNSSEARCH", "HOSTNAME"])
}

/// Each interface's last whole block, unless that has expired.
fn dhclient(bytes: &[u8]) -> Result<Vec<Lease>, String> {
    let mut latest = BTreeMap::new();
    let mut block: Option<(&str, [&str; 4])> = None;
    for statement in text(bytes)?.split_inclusive(['\n', ';', '{', '}']).map(str::trim) {
        let after =
            |words: &str| statement.strip_prefix(words).map(|rest| rest.trim_end_matches(';'));
        match (statement, &mut block) {
            ("lease {", _) => block = Some(Default::default()),
            ("}", _) => latest.extend(block.take()),
            (_, Some((interface, options))) => {
                *interface = after("interface ").unwrap_or(interface);
                let names = [
                    "option domain-name ",
                    "option domain-search ",
                    "option host-name ",
                    "expire ",
                ];
                for (option, name) in options.iter_mut().zip(names) {
                    *option = after(name).unwrap_or(option);
                }
            }
            _ => {}
        }
    }
    if block.is_some() && latest.is_empty() {
        return Err("its lease block is not closed".into());
    }
    let current = latest.into_values().filter(|[.., end]| !has_passed(end));
    current.map(|[domain, search, hostname, _]| lease([domain, search, hostname])).collect()
}

/// Dhclient writes a weekday and a time in UTC, or `epoch` and the seconds.
fn has_passed(time: &str) -> bool {
    let end = match time.split_once(' ') {
        Some(("epoch", seconds)) => {
            seconds.parse().ok().and_then(|it| UNIX_EPOCH.checked_add(Duration::from_secs(it)))
        }
        Some((_, date)) => humantime::parse_rfc3339_weak(&date.replace('/', "-")).ok(),
        None => None,
    };
    end.is_some_and(|end| end < SystemTime::now())
}

/// The raw DHCP packet.
fn dhcpcd(bytes: &[u8]) -> Result<Vec<Lease>, String> {
    let options = bytes.get(236..).and_then(|rest| rest.strip_prefix(&dhcproto::v4::MAGIC));
    Ok(vec![from_options(options.ok_or("it is not a DHCP packet")?)?])
}

fn from_options(bytes: &[u8]) -> Result<Lease, String> {
    let options = contain(|| {
        DhcpOptions::from_bytes(bytes).map_err(|error| format!("a damaged DHCP packet: {error}"))
    })?;
    let mut domain = "";
    let mut search = String::new();
    let mut hostname = "";
    for (_, option) in options.iter() {
        match option {
            DhcpOption::DomainName(text) => domain = text,
            DhcpOption::DomainSearch(list) => {
                search = crate::model::join(list.iter().map(|it| it.to_ascii()), " ")
            }
            DhcpOption::Hostname(text) => hostname = text,
            _ => {}
        }
    }
    lease([domain, &search, hostname])
}
