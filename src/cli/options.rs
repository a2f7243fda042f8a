//! The flags of the options that variables and the configuration file have too.

use crate::options::Settings;
use clap::{
    Arg, ArgMatches, Args, Command, Error, FromArgMatches,
    builder::{PossibleValuesParser, ValueParser},
    parser::ValueSource,
};

const NAMING: &str = "Naming options";
const CLOUD: &str = "Cloud options";
pub const RUN: &str = "Run options";

/// The key, the heading, the value's name and the help.
const FLAGS: [(&str, &str, &str, &str); Settings::KEYS.len()] = [
    (
        "from",
        NAMING,
        "SOURCES",
        "Where the name comes from: the first that is valid of private-dns, server-name, hostname, short-hostname,\n\
         instance-id, metadata-hostname, machine-uuid, tag:KEY, or a template such as '{tag:Name}-{instance-id}'\n\
         [default: the cloud's own name, else hostname]",
    ),
    ("domain", NAMING, "DOMAIN", "Which domain metadata-hostname takes when DHCP gives several [default: the first]"),
    ("name", NAMING, "NAME", "Exactly this name"),
    (
        "provider-id",
        NAMING,
        "ID",
        "auto, none, a value, or a template such as 'nutanix://{machine-uuid}' [default: auto]",
    ),
    ("node-ip", NAMING, "IP", "none, ipv4, ipv6, dual, addresses, subnets or interface:NAME [default: none]"),
    ("set-hostname", NAMING, "BOOL", "Make apply set the OS hostname to the node name [default: false]"),
    (
        "on-clone",
        NAMING,
        "ACTION",
        "Whether a copy of a joined node's disk is refused, or starts with a warning [default: refuse]",
    ),
    ("installer", NAMING, "INSTALLER", "What starts kubelet [default: auto]"),
    ("cloud", CLOUD, "CLOUD", "Which cloud to ask; auto uses local evidence only [default: auto]"),
    ("ec2-api", CLOUD, "WHEN", "When to call ec2:DescribeInstances [default: auto]"),
    ("metadata-endpoint", CLOUD, "URL", "The cloud's metadata service [default: its well-known addresses]"),
    ("openstack-endpoint", CLOUD, "URL", "The same, for OpenStack only"),
    (
        "config-drive",
        CLOUD,
        "PATH",
        "OpenStack's config drive: a device, image or folder [default: the disk labelled config-2]",
    ),
    (
        "timeout",
        RUN,
        "DURATION",
        "One deadline for the whole run [default: 60s; 5s for explain and check; 2m for audit]",
    ),
    (
        "dns-server",
        RUN,
        "SERVER",
        "ADDR:PORT or none [default: from resolv.conf, and the VPC's resolver for private-dns]",
    ),
];

/// What the command line says.
#[derive(Clone, Default)]
pub struct Flags {
    pub settings: Settings,
    /// The same as keys and text, for repeating them in a command.
    pub typed: Vec<(&'static str, String)>,
}

impl Flags {
    pub fn add(&mut self, key: &'static str, text: String) -> Result<(), String> {
        self.settings.set(key, &text)?;
        self.typed.retain(|(known, _)| *known != key);
        self.typed.push((key, text));
        Ok(())
    }

    /// These flags as the words of a command.
    pub fn words(&self) -> Vec<String> {
        let spell = |(key, text): &(&str, String)| match *key == "set-hostname" || text.starts_with('-') {
            true => vec![format!("--{key}={text}")],
            false => vec![format!("--{key}"), text.clone()],
        };
        self.typed.iter().flat_map(spell).collect()
    }
}

impl Args for Flags {
    fn augment_args(command: Command) -> Command {
        command.args(FLAGS.map(|(key, heading, value_name, help)| {
            let parser = match Settings::choices(key) {
                words if !words.is_empty() => ValueParser::new(PossibleValuesParser::new(words)),
                _ => ValueParser::new(move |text: &str| Settings::default().set(key, text).map(|()| text.to_owned())),
            };
            let flag = Arg::new(key).long(key).global(true).ignore_case(true).value_parser(parser);
            let flag = flag.value_name(value_name).help(help).help_heading(heading);
            if value_name == "BOOL" {
                flag.num_args(0..=1).require_equals(true).default_missing_value("true")
            } else {
                flag
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let mut flags = Self::default();
        flags.update_from_arg_matches(matches).map(|()| flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        for key in Settings::KEYS.into_iter().filter(|key| matches.value_source(key) == Some(ValueSource::CommandLine))
        {
            let text = matches.get_one::<String>(key).cloned().unwrap_or_default();
            self.add(key, text).map_err(|cause| Error::raw(clap::error::ErrorKind::ValueValidation, cause))?;
        }
        Ok(())
    }
}
