//! Interfaces, DHCP leases and DNS answers.

use serde::{Deserialize, Serialize};
use std::net::IpAddr;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Interfaces {
    /// Every address that kubelet would accept.
    pub addresses: Vec<IpAddr>,
    /// The address of each family on the interface that holds that family's default route.
    pub default_route: Vec<IpAddr>,
    /// The addresses that are meant to last. On each interface, its own address comes before a
    /// virtual IP.
    #[serde(default)]
    pub lasting: Vec<Address>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Address {
    pub ip: IpAddr,
    /// Unknown under a `--root` that has no route for it.
    pub interface: Option<String>,
}

impl Interfaces {
    /// The interface's own address, if `ip` is a further one on it.
    pub fn primary_beside(&self, ip: IpAddr) -> Option<IpAddr> {
        let interface = &self.lasting.iter().find(|address| address.ip == ip)?.interface;
        let first = self
            .lasting
            .iter()
            .find(|it| it.interface == *interface && it.ip.is_ipv4() == ip.is_ipv4())?;
        (first.ip != ip).then_some(first.ip)
    }
}

/// Whether kubelet would take this address as a node IP.
pub fn is_usable(ip: IpAddr) -> bool {
    let link_local = match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    };
    !(link_local || ip.is_loopback() || ip.is_multicast() || ip.is_unspecified())
}

/// Whether it is an IPv4 address of the internet. Those of carrier-grade NAT, which VPNs also use,
/// are not.
pub fn is_public_ipv4(ip: IpAddr) -> bool {
    matches!(ip, IpAddr::V4(ip) if !ip.is_private() && !matches!(ip.octets(), [100, 64..128, ..]))
}

/// The addresses in a value of kubelet's `--node-ip`.
pub fn parse_addresses(list: &str) -> Vec<IpAddr> {
    list.split(',').filter_map(|word| word.trim().parse().ok()).collect()
}

/// What one DHCP lease, or `resolv.conf`, says.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    /// Option 15.
    pub domains: Vec<String>,
    /// Option 119, or the resolver's search list.
    pub search: Vec<String>,
    /// Option 12.
    pub hostname: Option<String>,
}

/// The files whose search list is listed beside the leases. Behind resolved's stub, the second has
/// the real one.
pub const RESOLVER_FILES: [&str; 2] = ["/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DnsAnswer {
    /// Empty if the name does not exist.
    pub addresses: Vec<IpAddr>,
    /// The reverse record of this machine's main address.
    pub reverse: Option<String>,
}

impl Lease {
    /// Dhcpcd joins options 12 and 15.
    pub fn gives(&self, hostname: &str) -> bool {
        let joined = |own: &String| self.domains.iter().any(|it| hostname == format!("{own}.{it}"));
        self.hostname.as_ref().is_some_and(|own| own == hostname || joined(own))
    }
}
