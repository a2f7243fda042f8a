//! The node IP, which must be on an interface at every start.

use super::{Case, Step, asked, settle};
use crate::model::{
    code::Code,
    decision::Setting,
    facts::{Interfaces, Need, Wait},
    finding::Failure,
    join,
    values::{Cloud, NodeIpOption},
};
use std::net::IpAddr;

/// An address in particular, or this machine's main one of a family.
#[derive(Clone, Copy)]
enum Wanted {
    Address(IpAddr),
    Ipv4,
    Ipv6,
}

impl<'a> Case<'a> {
    pub(super) fn node_ip_option(&self) -> NodeIpOption {
        let recorded = self.own.map(|record| &record.node_ip_option);
        let is_literal = matches!(recorded, Some(NodeIpOption::Literal(_)));
        self.layered(&self.options.given.node_ip, &self.options.all.node_ip, recorded, is_literal)
    }

    /// The addresses for kubelet, and those for the record, which outlast a passing absence.
    pub(super) fn node_ips(&mut self) -> Step<(Setting<Vec<IpAddr>>, Vec<IpAddr>)> {
        let option = self.node_ip_option();
        if let Some(text) = &self.facts.kubelet.flags.node_ip {
            return Ok((Setting { value: self.operators_ips(text, &option)?, by_operator: true }, Vec::new()));
        }
        let wanted = match &option {
            NodeIpOption::None => vec![],
            NodeIpOption::Ipv4 => vec![Wanted::Ipv4],
            NodeIpOption::Ipv6 => vec![Wanted::Ipv6],
            NodeIpOption::Dual => vec![Wanted::Ipv4, Wanted::Ipv6],
            NodeIpOption::Literal(ips) => ips.iter().copied().map(Wanted::Address).collect(),
        };
        let (mut value, mut remembered) = (Vec::new(), Vec::new());
        for wanted in wanted {
            match settle(self.address(wanted))? {
                Ok(ip) => {
                    value.push(ip);
                    remembered.push(ip);
                }
                Err(failure) => {
                    self.tolerate(failure)?;
                    remembered.extend(self.recorded_ip(wanted));
                }
            }
        }
        Ok((Setting { value, by_operator: false }, remembered))
    }

    fn operators_ips(&mut self, text: &str, option: &NodeIpOption) -> Result<Vec<IpAddr>, Need> {
        let ips: Vec<IpAddr> = text.split(',').filter_map(|word| word.trim().parse().ok()).collect();
        if matches!(option, NodeIpOption::Literal(ours) if *ours != ips) {
            self.warn(Code::OperatorValueStands, format!("kubelet's own --node-ip {text} stands, not {option}"));
        }
        for ip in self.absent_addresses(ips.iter().copied())? {
            self.fault(Code::NodeIpMissing, format!("kubelet's own --node-ip {ip} is on no interface"));
        }
        Ok(ips)
    }

    /// Those that are on no interface, leaving out `0.0.0.0` and `::`, which only state a preferred family.
    pub(super) fn absent_addresses(&self, ips: impl Iterator<Item = IpAddr>) -> Result<Vec<IpAddr>, Need> {
        let interfaces = asked(&self.facts.interfaces, Need::Interfaces)?.value();
        Ok(ips.filter(|ip| !ip.is_unspecified() && interfaces.is_some_and(|it| !it.addresses.contains(ip))).collect())
    }

    fn recorded_ip(&self, wanted: Wanted) -> Option<IpAddr> {
        let record = self.own?;
        let was_literal = matches!(record.node_ip_option, NodeIpOption::Literal(_));
        record
            .node_ips
            .iter()
            .copied()
            .find(|ip| wanted.fits(*ip) && was_literal == matches!(wanted, Wanted::Address(_)))
    }

    fn address(&self, wanted: Wanted) -> Step<IpAddr> {
        let interfaces = self.interfaces()?;
        let is_up = |ip: &IpAddr| interfaces.addresses.contains(ip);
        let family = if matches!(wanted, Wanted::Ipv4) { "IPv4" } else { "IPv6" };
        let ip = match (wanted, self.recorded_ip(wanted).filter(is_up)) {
            (Wanted::Address(ip), _) | (_, Some(ip)) => Some(ip),
            _ if self.cloud == Cloud::Aws => {
                let ip = self.needed_instance()?.addresses().find(|ip| wanted.fits(*ip));
                let failure = Failure::conflict(Code::NodeIpMissing, format!("this instance has no {family} address"));
                Some(ip.ok_or(failure.because("metadata lists none").hint("choose another family with --node-ip"))?)
            }
            // OpenStack's metadata may hold no address, or a floating one that is on no interface.
            _ => interfaces.default_route.iter().copied().find(|ip| wanted.fits(*ip)),
        };
        let message = match ip {
            Some(ip) if is_up(&ip) => return Ok(ip),
            _ if !self.facts.waited.contains(&Wait::Address) => return Err(Need::Wait(Wait::Address).into()),
            Some(ip) => format!("the node IP {ip} is on no interface"),
            None => format!("no default route leads to an interface with an {family} address"),
        };
        let present = if interfaces.addresses.is_empty() {
            "none".into()
        } else {
            join(interfaces.addresses.iter().take(8), ", ")
        };
        Err(Failure::conflict(Code::NodeIpMissing, message)
            .because(format!("the usable addresses here are: {present}"))
            .into())
    }

    fn interfaces(&self) -> Step<&'a Interfaces> {
        let fact = asked(&self.facts.interfaces, Need::Interfaces)?;
        fact.value().ok_or_else(|| {
            let failure = Failure::conflict(Code::NodeIpMissing, "cannot list the network interfaces");
            fact.fault().into_iter().fold(failure, Failure::because).into()
        })
    }
}

impl Wanted {
    fn fits(self, ip: IpAddr) -> bool {
        match self {
            Self::Address(address) => address == ip,
            Self::Ipv4 => ip.is_ipv4(),
            Self::Ipv6 => ip.is_ipv6(),
        }
    }
}
