//! Every option, defined once. Its flag, variable, configuration key, help, man page entry and row in the manual all
//! follow from its row here. What a row leaves out is as in `Definition::USUAL`.

use super::{
    definition::{Commands::*, Definition, Heading, Stored::*, Takes::*, first, options},
    values::{
        as_word, from_word, or_auto, parse_path, parse_switch, parse_timeout, parse_unit,
        spell_path, spell_timeout,
    },
};
use crate::{
    cloud,
    cloud::definition::Cloud,
    installer,
    model::{
        DnsServer, Ec2Api, Endpoint, NodeIpOption, NodeName, OnClone, ProviderIdOption, Sources,
    },
};
use std::{path::PathBuf, time::Duration};

options! {
    from: Sources = "from" {
        takes: Text("SOURCES"),
        help: "Where the name comes from: the first that is valid of private-dns, server-name, hostname, short-hostname,\n\
               instance-id, metadata-hostname, machine-uuid, tag:KEY, or a template such as '{tag:Name}-{instance-id}'\n\
               [default: the cloud's own name, else hostname]",
    }
    domain: NodeName = "domain" {
        takes: Text("DOMAIN"),
        help: "Which domain metadata-hostname takes when DHCP gives several [default: the first]",
    }
    name: String = "name" {
        takes: Text("NAME"),
        help: "Exactly this name",
        stored: Never,
        used_by: &[Examining, Starting],
    }
    provider_id: ProviderIdOption = "provider-id" {
        takes: Text("ID"),
        help: "auto, none, a value, or a template such as 'nutanix://{machine-uuid}' [default: auto]",
    }
    node_ip: NodeIpOption = "node-ip" {
        takes: Text("IP"),
        help: "none, ipv4, ipv6, dual, addresses, subnets or interface:NAME [default: none]",
    }
    set_hostname: bool = "set-hostname" parse(parse_switch) {
        takes: Switch,
        help: "Make apply set the OS hostname to the node name [default: false]",
        used_by: &[Examining, Generating],
    }
    on_clone: OnClone = "on-clone" parse(from_word) spell(as_word) {
        takes: OneOf("ACTION", || vec!["auto", "refuse", "warn"]),
        help: "What a joined node's disk does on another machine: auto asks the cluster whether the original is alive,\n\
               refuse stops even a restore that changes its provider ID, and warn always starts [default: auto]",
    }
    installer: String = "installer" {
        takes: OneOf("INSTALLER", || or_auto(installer::ALL.iter().map(|installer| installer.id))),
        help: "What starts kubelet [default: auto]",
        used_by: &[Examining, Starting, Generating, Removing],
    }
    unit: String = "unit" parse(parse_unit) {
        takes: Text("UNIT"),
        help: "The systemd service that runs kubelet [default: the installer's, else the one whose ExecStart runs kubelet]",
        used_by: &[Examining, Starting, Generating, Removing],
    }
    cloud: String = "cloud" {
        heading: Heading::Cloud,
        takes: OneOf("CLOUD", || or_auto(cloud::ALL.iter().map(|cloud| cloud.id))),
        help: "Which cloud to ask; auto uses local evidence only [default: auto]",
        used_by: &[Examining, Starting, Generating, Auditing],
    }
    ec2_api: Ec2Api = "ec2-api" parse(from_word) spell(as_word) {
        heading: Heading::Cloud,
        takes: OneOf("WHEN", || vec!["auto", "required", "off"]),
        help: "When to call ec2:DescribeInstances [default: auto]",
    }
    metadata_endpoint: Endpoint = "metadata-endpoint" {
        heading: Heading::Cloud,
        takes: Text("URL"),
        help: "The cloud's metadata service [default: its well-known addresses]",
        stored: On("a cloud", |cloud| !cloud.is_none()),
    }
    openstack_endpoint: Endpoint = "openstack-endpoint" {
        heading: Heading::Cloud,
        takes: Text("URL"),
        help: "The same, for OpenStack only",
        stored: On("OpenStack", Cloud::has_config_drive),
    }
    config_drive: PathBuf = "config-drive" parse(parse_path) spell(spell_path) {
        heading: Heading::Cloud,
        takes: Text("PATH"),
        help: "OpenStack's config drive: a device, image or folder [default: the disk labelled config-2]",
        stored: On("OpenStack", Cloud::has_config_drive),
    }
    timeout: Duration = "timeout" parse(parse_timeout) spell(spell_timeout) {
        heading: Heading::Run,
        takes: Text("DURATION"),
        help: "One deadline for the whole run [default: 39s; 5s for explain and check; 60s for repair; 2m for audit]",
        stored: Never,
        used_by: &[Examining, Starting, Removing, Auditing],
    }
    dns_server: DnsServer = "dns-server" {
        heading: Heading::Run,
        takes: Text("SERVER"),
        help: "ADDR:PORT or none [default: from resolv.conf, and the VPC's resolver for private-dns]",
        stored: Never,
        used_by: &[Examining, Starting, Auditing],
    }
}
