//! This machine's addresses, and those that its default routes use.

use crate::{
    model::{
        fact::{Fact, FaultKind},
        facts::Interfaces,
        values::is_usable,
    },
    root::{MIB, Root},
};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// A node of a large cluster has a route for every other node.
const TABLE_LIMIT: u64 = 64 * MIB;
const FIB_TRIE: &str = "/proc/net/fib_trie";
const IF_INET6: &str = "/proc/net/if_inet6";

// Address flags, from the kernel's if_addr.h.
const TEMPORARY: u32 = 0x01;
const DEPRECATED: u32 = 0x20;
const TENTATIVE: u32 = 0x40;
const REJECT_ROUTE: u32 = 0x200;

struct Address {
    ip: IpAddr,
    /// Unknown for an address from `fib_trie`.
    interface: Option<String>,
    /// Whether it is meant to last.
    stable: bool,
}

/// A scratch root that describes no network stands on the real one.
pub fn read(root: &Root) -> Fact<Interfaces> {
    let live = Root::new(None);
    let described = !root.is_live() && [FIB_TRIE, IF_INET6].iter().any(|path| root.exists(path) == Ok(true));
    let table = |path| table(if described { root } else { &live }, path);
    let mut addresses = if described {
        trie_addresses(&table(FIB_TRIE))
    } else {
        // Unlike fib_trie, this lists an interface's primary address before a virtual IP on it.
        match if_addrs::get_if_addrs() {
            Ok(all) => all
                .into_iter()
                .filter(|it| it.ip().is_ipv4())
                .map(|it| Address { ip: it.ip(), interface: Some(it.name), stable: true })
                .collect(),
            Err(error) => return Fact::Failed(FaultKind::Damaged.at("the network interfaces", error)),
        }
    };
    addresses.extend(ipv6_addresses(&table(IF_INET6)));
    addresses.retain(|address| is_usable(address.ip));

    let routes =
        [(true, ipv4_default(&table("/proc/net/route"))), (false, ipv6_default(&table("/proc/net/ipv6_route")))];
    let default_route = routes.iter().filter_map(|(ipv4, route)| {
        let mut family = addresses.iter().filter(|address| address.stable && address.ip.is_ipv4() == *ipv4);
        match route {
            Some(route) => family.find(|address| address.interface.as_ref().is_none_or(|name| name == route)),
            // With no default route, only a sole address is no guess.
            None => family.next().filter(|_| family.next().is_none()),
        }
    });
    let default_route = default_route.map(|address| address.ip).collect();
    Fact::present("/proc/net", Interfaces { addresses: addresses.iter().map(|it| it.ip).collect(), default_route })
}

/// The interfaces that can reach a link-local address, by index.
pub fn ipv6_links() -> Vec<u32> {
    let table = table(&Root::new(None), IF_INET6);
    let index = |row: Vec<&str>| match *row {
        [address, index, ..] if address.starts_with("fe80") => hex(index),
        _ => None,
    };
    let mut links: Vec<_> = rows(&table).filter_map(index).collect();
    // The machine's own interfaces come before those of pods.
    links.sort_unstable();
    links.truncate(4);
    links
}

fn table(root: &Root, path: &str) -> String {
    root.bytes(path, TABLE_LIMIT).value().map(|bytes| String::from_utf8_lossy(bytes).into_owned()).unwrap_or_default()
}

fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    table.lines().map(|line| line.split_whitespace().collect())
}

fn hex(text: &str) -> Option<u32> {
    u32::from_str_radix(text, 16).ok()
}

fn trie_addresses(table: &str) -> Vec<Address> {
    let mut ips = Vec::new();
    let mut leaf = None;
    for row in rows(table) {
        match *row {
            ["|--", ip] => leaf = ip.parse::<Ipv4Addr>().ok(),
            ["/32", "host", "LOCAL"] => ips.extend(leaf.filter(|ip| !ips.contains(ip))),
            _ => {}
        }
    }
    ips.into_iter().map(|ip| Address { ip: ip.into(), interface: None, stable: true }).collect()
}

fn ipv6_addresses(table: &str) -> Vec<Address> {
    let address = |row: Vec<&str>| {
        let [ip, _, _, _, flags, name] = *row else { return None };
        let (ip, flags) = (Ipv6Addr::from(u128::from_str_radix(ip, 16).ok()?).into(), hex(flags)?);
        let stable = flags & (TEMPORARY | DEPRECATED) == 0;
        (flags & TENTATIVE == 0).then(|| Address { ip, interface: Some(name.into()), stable })
    };
    // The kernel lists the newest first, and a virtual IP is newer than the machine's own.
    let mut addresses: Vec<_> = rows(table).filter_map(address).collect();
    addresses.reverse();
    addresses
}

fn ipv4_default(table: &str) -> Option<String> {
    let route = |row: Vec<&str>| match *row {
        [name, "00000000", _, _, _, _, metric, "00000000", ..] => Some((metric.parse::<u32>().ok()?, name.to_owned())),
        _ => None,
    };
    rows(table).filter_map(route).min().map(|(_, name)| name)
}

fn ipv6_default(table: &str) -> Option<String> {
    let route = |row: Vec<&str>| match *row {
        [_, "00", _, _, _, metric, _, _, flags, name] if hex(flags)? & REJECT_ROUTE == 0 => {
            Some((hex(metric)?, name.to_owned()))
        }
        _ => None,
    };
    rows(table).filter_map(route).min().map(|(_, name)| name)
}
