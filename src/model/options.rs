//! Options: one definition for flags, variables and the configuration file.

use super::{
    name::NodeName,
    quoted,
    source::Sources,
    values::{CloudOption, DnsServer, Ec2Api, Endpoint, NodeIpOption, ProviderIdOption, parse_timeout},
};
use clap::{Args, ValueEnum};
use serde::Serialize;
use std::{path::PathBuf, time::Duration};

/// The options of one layer. Serialising gives those that `apply` stores.
#[derive(Args, Clone, Debug, Default, Serialize)]
#[serde(rename_all = "kebab-case")]
#[command(next_help_heading = "Naming options")]
pub struct Settings {
    /// Which cloud to ask; auto uses local evidence only [default: auto]
    #[arg(long, global = true, ignore_case = true)]
    pub cloud: Option<CloudOption>,

    /// Where the name comes from, in order of preference [default: the cloud's own name, else hostname]
    ///
    /// Comma-separated: private-dns, server-name, hostname, short-hostname, instance-id, metadata-hostname, tag:KEY,
    /// or a template such as '{tag:Name}-{instance-id}'. The first that exists and is valid wins.
    #[arg(long, global = true, value_name = "SOURCES")]
    pub from: Option<Sources>,

    /// Which domain metadata-hostname takes when DHCP gives several [default: the first]
    #[arg(long, global = true)]
    pub domain: Option<NodeName>,

    /// Exactly this name
    #[arg(long, global = true)]
    #[serde(skip)]
    pub name: Option<String>,

    /// auto, none or a value [default: auto]
    #[arg(long, global = true, value_name = "ID")]
    pub provider_id: Option<ProviderIdOption>,

    /// none, ipv4, ipv6, dual or addresses [default: none]
    #[arg(long, global = true, value_name = "IP")]
    pub node_ip: Option<NodeIpOption>,

    /// When to call ec2:DescribeInstances [default: auto]
    #[arg(long, global = true, ignore_case = true, value_name = "WHEN")]
    pub ec2_api: Option<Ec2Api>,

    /// OpenStack's metadata service [default: the link-local addresses]
    #[arg(long, global = true, value_name = "URL")]
    pub openstack_endpoint: Option<Endpoint>,

    /// OpenStack's config drive: a device, image or folder [default: the disk labelled config-2]
    #[arg(long, global = true, value_name = "PATH", value_parser = absolute)]
    pub config_drive: Option<PathBuf>,

    /// One deadline for the whole run [default: 60s; 5s for explain and check]
    #[arg(long, global = true, value_name = "DURATION", value_parser = parse_timeout, help_heading = "Run options")]
    #[serde(skip)]
    pub timeout: Option<Duration>,

    /// ADDR:PORT or none [default: from resolv.conf]
    #[arg(long, global = true, value_name = "SERVER", help_heading = "Run options")]
    #[serde(skip)]
    pub dns_server: Option<DnsServer>,
}

fn absolute(text: &str) -> Result<PathBuf, String> {
    std::path::absolute(text).map_err(|error| error.to_string())
}

fn one_of<T: ValueEnum>(text: &str) -> Result<T, String> {
    T::from_str(text, true).map_err(|_| {
        let known =
            T::value_variants().iter().filter_map(|value| Some(value.to_possible_value()?.get_name().to_owned()));
        format!("{} is not one of {}", quoted(text), super::join(known, ", "))
    })
}

impl Settings {
    pub const KEYS: [&str; 11] = [
        "cloud",
        "from",
        "domain",
        "name",
        "provider-id",
        "node-ip",
        "ec2-api",
        "openstack-endpoint",
        "config-drive",
        "timeout",
        "dns-server",
    ];

    pub fn set(&mut self, key: &str, text: &str) -> Result<(), String> {
        let text = text.trim();
        match key {
            "cloud" => self.cloud = Some(one_of(text)?),
            "from" => self.from = Some(text.parse()?),
            "domain" => self.domain = Some(text.parse()?),
            "name" => self.name = Some(text.into()),
            "provider-id" => self.provider_id = Some(text.parse()?),
            "node-ip" => self.node_ip = Some(text.parse()?),
            "ec2-api" => self.ec2_api = Some(one_of(text)?),
            "openstack-endpoint" => self.openstack_endpoint = Some(text.parse()?),
            "config-drive" => self.config_drive = Some(absolute(text)?),
            "timeout" => self.timeout = Some(parse_timeout(text)?),
            "dns-server" => self.dns_server = Some(text.parse()?),
            _ => {
                let known = Self::KEYS.into_iter().filter(|key| *key != "name");
                return Err(format!("unknown key; the keys are {}", super::join(known, ", ")));
            }
        }
        Ok(())
    }

    /// These settings, with the gaps filled from `lower`.
    pub fn over(self, lower: Self) -> Self {
        Self {
            cloud: self.cloud.or(lower.cloud),
            from: self.from.or(lower.from),
            domain: self.domain.or(lower.domain),
            name: self.name.or(lower.name),
            provider_id: self.provider_id.or(lower.provider_id),
            node_ip: self.node_ip.or(lower.node_ip),
            ec2_api: self.ec2_api.or(lower.ec2_api),
            openstack_endpoint: self.openstack_endpoint.or(lower.openstack_endpoint),
            config_drive: self.config_drive.or(lower.config_drive),
            timeout: self.timeout.or(lower.timeout),
            dns_server: self.dns_server.or(lower.dns_server),
        }
    }

    /// Removes the values that belong to one machine, and returns the key of the first.
    pub fn take_literals(&mut self) -> Option<&'static str> {
        let name = self.name.take().map(|_| "name");
        let provider_id = self.provider_id.take_if(|id| matches!(id, ProviderIdOption::Literal(_)));
        let node_ip = self.node_ip.take_if(|ip| matches!(ip, NodeIpOption::Literal(_)));
        name.or(provider_id.map(|_| "provider-id")).or(node_ip.map(|_| "node-ip"))
    }
}

/// All layers, resolved once.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Flags over variables: what this run was told.
    pub given: Settings,
    /// Those over the configuration file.
    pub all: Settings,
    /// What could not be understood, each with its place. The rest still applies.
    pub problems: Vec<String>,
}

impl Options {
    pub fn ec2_api(&self) -> Ec2Api {
        if cfg!(feature = "ec2-api") { self.all.ec2_api.unwrap_or(Ec2Api::Auto) } else { Ec2Api::Off }
    }
}
