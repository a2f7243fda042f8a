//! This machine's addresses, and those that its default routes use.

use crate::{
    model::{Fact, FaultKind, Interfaces, is_usable},
    root::{MIB, Root},
};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};

/// A node of a large cluster has a route for every other node.
const TABLE_LIMIT: u64 = 64 * MIB;
const FIB_TRIE: &str = "/proc/net/fib_trie";
const IF_INET6: &str = "/proc/net/if_inet6";

// Address flags, from the kernel's if_addr.h.
const TEMPORARY: u32 = 0x01;
const DEPRECATED: u32 = 0x20;
const TENTATIVE: u32 = 0x40;
const PERMANENT: u32 = 0x80;
const REJECT_ROUTE: u32 = 0x200;

struct Address {
    ip: IpAddr,
    /// Unknown for an address from `fib_trie` that no route covers.
    interface: Option<String>,
    /// Whether it is meant to last.
    stable: bool,
}

/// A scratch root that describes no network stands on the real one.
pub fn read(root: &Root) -> Fact<Interfaces> {
    let live = Root::new(None);
    let described =
        !root.is_live() && [FIB_TRIE, IF_INET6].iter().any(|path| root.exists(path) == Ok(true));
    let table = |path| table(if described { root } else { &live }, path);
    let routes = table("/proc/net/route");
    let mut addresses = if described {
        trie_addresses(&table(FIB_TRIE), &routes)
    } else {
        // Unlike fib_trie, this lists an interface's primary address before a virtual IP on it.
        match if_addrs::get_if_addrs() {
            Ok(all) => all
                .into_iter()
                .filter(|it| it.ip().is_ipv4())
                // An alias such as `eth0:1` is a further address on `eth0`.
                .map(|it| Address {
                    ip: it.ip(),
                    interface: it.name.split(':').next().map(str::to_owned),
                    stable: true,
                })
                .collect(),
            Err(error) => {
                return Fact::Failed(FaultKind::Damaged.at("the network interfaces", error));
            }
        }
    };
    addresses.extend(ipv6_addresses(&table(IF_INET6)));
    addresses.retain(|address| is_usable(address.ip));

    let defaults =
        [(true, ipv4_default(&routes)), (false, ipv6_default(&table("/proc/net/ipv6_route")))];
    let default_route = defaults.iter().filter_map(|(ipv4, route)| {
        let family =
            || addresses.iter().filter(|address| address.stable && address.ip.is_ipv4() == *ipv4);
        let on_route = |route| {
            family().find(|address| address.interface.as_ref().is_none_or(|name| name == route))
        };
        // Away from the default route, only a sole address is no guess.
        route.as_ref().and_then(on_route).or_else(|| family().next().xor(family().nth(1)))
    });
    let lasting = addresses.iter().filter(|address| address.stable);
    let interfaces = Interfaces {
        addresses: addresses.iter().map(|address| address.ip).collect(),
        default_route: default_route.map(|address| address.ip).collect(),
        lasting: lasting
            .map(|it| crate::model::Address { ip: it.ip, interface: it.interface.clone() })
            .collect(),
    };
    Fact::present("/proc/net", interfaces)
}

/// A link-local address on each interface that can reach one.
pub fn on_each_link(address: Ipv6Addr) -> Vec<SocketAddr> {
    let table = table(&Root::new(None), IF_INET6);
    let index = |row: Vec<&str>| match *row {
        [address, index, ..] if address.starts_with("fe80") => hex(index),
        _ => None,
    };
    let mut links: Vec<_> = rows(&table).filter_map(index).collect();
    // The machine's own interfaces come before those of pods.
    links.sort_unstable();
    links.into_iter().take(4).map(|link| SocketAddrV6::new(address, 80, 0, link).into()).collect()
}

fn table(root: &Root, path: &str) -> String {
    root.bytes(path, TABLE_LIMIT)
        .value()
        .map(|bytes| String::from_utf8_lossy(bytes).into_owned())
        .unwrap_or_default()
}

fn rows(table: &str) -> impl Iterator<Item = Vec<&str>> {
    table.lines().map(|line| line.split_whitespace().collect())
}

fn hex(text: &str) -> Option<u32> {
    u32::from_str_radix(text, 16).ok()
}

fn trie_addresses(table: &str, routes: &str) -> Vec<Address> {
    let mut ips = Vec::new();
    let mut leaf = None;
    for row in rows(table) {
        match *row {
            ["|--", ip] => leaf = ip.parse::<Ipv4Addr>().ok(),
            ["/32", "host", "LOCAL"] => ips.extend(leaf.filter(|ip| !ips.contains(ip))),
            _ => {}
        }
    }
    ips.into_iter()
        .map(|ip| Address { ip: ip.into(), interface: link_of(ip, routes), stable: true })
        .collect()
}

/// The interface of the narrowest route that reaches the address with no gateway.
fn link_of(ip: Ipv4Addr, routes: &str) -> Option<String> {
    let covering = |row: Vec<&str>| {
        let [name, network, "00000000", _, _, _, _, mask, ..] = *row else { return None };
        let mask = hex(mask).filter(|mask| *mask != 0)?;
        (u32::from_ne_bytes(ip.octets()) & mask == hex(network)?)
            .then(|| (mask.count_ones(), name.to_owned()))
    };
    rows(routes).filter_map(covering).max().map(|(_, name)| name)
}

fn ipv6_addresses(table: &str) -> Vec<Address> {
    let address = |row: Vec<&str>| {
        let [ip, _, prefix, _, flags, name] = *row else { return None };
        let ip = Ipv6Addr::from(u128::from_str_radix(ip, 16).ok()?);
        let flags = hex(flags)?;
        let is_slaac =
            hex(prefix)? == 64 && (flags & PERMANENT == 0 || ip.octets()[11..13] == [0xff, 0xfe]);
        let stable = flags & (TEMPORARY | DEPRECATED) == 0;
        (flags & TENTATIVE == 0)
            .then(|| (is_slaac, Address { ip: ip.into(), interface: Some(name.into()), stable }))
    };
    // The kernel lists the newest first, and a virtual IP is newer than the machine's own. An
    // address that the machine made up for itself comes last: a cloud and DNS know only the
    // assigned one.
    let mut addresses: Vec<_> = rows(table).filter_map(address).collect();
    addresses.reverse();
    addresses.sort_by_key(|(is_slaac, _)| *is_slaac);
    addresses.into_iter().map(|(_, address)| address).collect()
}

fn ipv4_default(table: &str) -> Option<String> {
    let route = |row: Vec<&str>| match *row {
        [name, "00000000", _, _, _, _, metric, "00000000", ..] => {
            Some((metric.parse::<u32>().ok()?, name.to_owned()))
        }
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
