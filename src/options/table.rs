//! Every option, defined once. Its flag, variable, configuration key, help, man page entry and row in the manual all
//! follow from its row here.

use super::{
    definition::{Commands, Commands::*, Definition, Heading, Stored::*, Takes::*, options},
    values::{Named, as_word, from_word, parse_path, parse_switch, parse_timeout, parse_unit},
};
use crate::{
    cloud::{self, Cloud},
    installer,
    model::{
        cloud_options::{DnsServer, Endpoint},
        name::NodeName,
        source::Sources,
        values::{Ec2Api, NodeIpOption, OnClone, ProviderIdOption},
    },
};
use std::{path::PathBuf, time::Duration};

const WHEREVER_A_NAME_IS_CHOSEN: &[Commands] = &[Examining, Starting, Generating];

options! {
    from: Sources = "from" {
        parse: str::parse,
        spell: ToString::to_string,
        heading: Heading::Naming,
        takes: Text("SOURCES"),
        help: "Where the name comes from: the first that is valid of private-dns, server-name, hostname, short-hostname,\n\
               instance-id, metadata-hostname, machine-uuid, tag:KEY, or a template such as '{tag:Name}-{instance-id}'\n\
               [default: the cloud's own name, else hostname]",
        stored: Always,
        used_by: WHEREVER_A_NAME_IS_CHOSEN,
    }
    domain: NodeName = "domain" {
        parse: str::parse,
        spell: ToString::to_string,
        heading: Heading::Naming,
        takes: Text("DOMAIN"),
        help: "Which domain metadata-hostname takes when DHCP gives several [default: the first]",
        stored: Always,
        used_by: WHEREVER_A_NAME_IS_CHOSEN,
    }
    name: String = "name" {
        parse: |text| Ok(text.into()),
        spell: ToString::to_string,
        heading: Heading::Naming,
        takes: Text("NAME"),
        help: "Exactly this name",
        stored: Never,
        used_by: &[Examining, Starting],
    }
    provider_id: ProviderIdOption = "provider-id" {
        parse: str::parse,
        spell: ToString::to_string,
        heading: Heading::Naming,
        takes: Text("ID"),
        help: "auto, none, a value, or a template such as 'nutanix://{machine-uuid}' [default: auto]",
        stored: Always,
        used_by: WHEREVER_A_NAME_IS_CHOSEN,
    }
    node_ip: NodeIpOption = "node-ip" {
        parse: str::parse,
        spell: ToString::to_string,
        heading: Heading::Naming,
        takes: Text("IP"),
        help: "none, ipv4, ipv6, dual, addresses, subnets or interface:NAME [default: none]",
        stored: Always,
        used_by: WHEREVER_A_NAME_IS_CHOSEN,
    }
    set_hostname: bool = "set-hostname" {
        parse: parse_switch,
        spell: ToString::to_string,
        heading: Heading::Naming,
        takes: Switch,
        help: "Make apply set the OS hostname to the node name [default: false]",
        stored: Always,
        used_by: &[Examining, Generating],
    }
    on_clone: OnClone = "on-clone" {
        parse: from_word,
        spell: as_word,
        heading: Heading::Naming,
        takes: OneOf("ACTION", || vec!["auto", "refuse", "warn"]),
        help: "What a joined node's disk does on another machine: auto asks the cluster whether the original is alive,\n\
               refuse stops even a restore that changes its provider ID, and warn always starts [default: auto]",
        stored: Always,
        used_by: WHEREVER_A_NAME_IS_CHOSEN,
    }
    installer: Named = "installer" {
        parse: from_word,
        spell: ToString::to_string,
        heading: Heading::Naming,
        takes: OneOf("INSTALLER", || Named::choices(installer::ALL.iter().map(|installer| installer.id))),
        help: "What starts kubelet [default: auto]",
        stored: Always,
        used_by: &[Examining, Starting, Generating, Removing],
    }
    unit: String = "unit" {
        parse: parse_unit,
        spell: ToString::to_string,
        heading: Heading::Naming,
        takes: Text("UNIT"),
        help: "The systemd service that runs kubelet [default: the installer's, else the one whose ExecStart runs kubelet]",
        stored: Always,
        used_by: &[Examining, Starting, Generating, Removing],
    }
    cloud: Named = "cloud" {
        parse: from_word,
        spell: ToString::to_string,
        heading: Heading::Cloud,
        takes: OneOf("CLOUD", || Named::choices(cloud::ALL.iter().map(|cloud| cloud.id))),
        help: "Which cloud to ask; auto uses local evidence only [default: auto]",
        stored: Always,
        used_by: &[Examining, Starting, Generating, Auditing],
    }
    ec2_api: Ec2Api = "ec2-api" {
        parse: from_word,
        spell: as_word,
        heading: Heading::Cloud,
        takes: OneOf("WHEN", || vec!["auto", "required", "off"]),
        help: "When to call ec2:DescribeInstances [default: auto]",
        stored: Always,
        used_by: WHEREVER_A_NAME_IS_CHOSEN,
    }
    metadata_endpoint: Endpoint = "metadata-endpoint" {
        parse: str::parse,
        spell: ToString::to_string,
        heading: Heading::Cloud,
        takes: Text("URL"),
        help: "The cloud's metadata service [default: its well-known addresses]",
        stored: On("a cloud", |cloud| !cloud.is_none()),
        used_by: WHEREVER_A_NAME_IS_CHOSEN,
    }
    openstack_endpoint: Endpoint = "openstack-endpoint" {
        parse: str::parse,
        spell: ToString::to_string,
        heading: Heading::Cloud,
        takes: Text("URL"),
        help: "The same, for OpenStack only",
        stored: On("OpenStack", Cloud::has_config_drive),
        used_by: WHEREVER_A_NAME_IS_CHOSEN,
    }
    config_drive: PathBuf = "config-drive" {
        parse: parse_path,
        spell: |path| path.display().to_string(),
        heading: Heading::Cloud,
        takes: Text("PATH"),
        help: "OpenStack's config drive: a device, image or folder [default: the disk labelled config-2]",
        stored: On("OpenStack", Cloud::has_config_drive),
        used_by: WHEREVER_A_NAME_IS_CHOSEN,
    }
    timeout: Duration = "timeout" {
        parse: parse_timeout,
        spell: |time| humantime::format_duration(*time).to_string().replace(' ', ""),
        heading: Heading::Run,
        takes: Text("DURATION"),
        help: "One deadline for the whole run [default: 39s; 5s for explain and check; 60s for repair; 2m for audit]",
        stored: Never,
        used_by: &[Examining, Starting, Removing, Auditing],
    }
    dns_server: DnsServer = "dns-server" {
        parse: str::parse,
        spell: ToString::to_string,
        heading: Heading::Run,
        takes: Text("SERVER"),
        help: "ADDR:PORT or none [default: from resolv.conf, and the VPC's resolver for private-dns]",
        stored: Never,
        used_by: &[Examining, Starting, Auditing],
    }
}
