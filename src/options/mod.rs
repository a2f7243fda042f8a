//! Options: one definition for flags, `KUBE_NODENAME_*` variables and the configuration file.

pub mod file;
pub mod values;

use crate::{
    cloud, installer,
    model::{
        fact::{Fact, FaultKind},
        instance::CloudId,
        join,
        name::NodeName,
        source::{Field, Sources},
        values::{Ec2Api, NodeIpOption, OnClone, ProviderIdOption},
    },
};
use serde::Serialize;
use std::{collections::BTreeMap, path::PathBuf, time::Duration};
use values::{DnsServer, Endpoint, Named, one_of, parse_switch, parse_timeout};

/// The options of one layer. Serialising gives those that `apply` stores.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Settings {
    pub cloud: Option<Named>,
    pub installer: Option<Named>,
    pub from: Option<Sources>,
    pub domain: Option<NodeName>,
    #[serde(skip)]
    pub name: Option<String>,
    pub provider_id: Option<ProviderIdOption>,
    pub node_ip: Option<NodeIpOption>,
    pub set_hostname: Option<bool>,
    pub on_clone: Option<OnClone>,
    pub ec2_api: Option<Ec2Api>,
    pub metadata_endpoint: Option<Endpoint>,
    pub openstack_endpoint: Option<Endpoint>,
    pub config_drive: Option<PathBuf>,
    #[serde(skip)]
    pub timeout: Option<Duration>,
    #[serde(skip)]
    pub dns_server: Option<DnsServer>,
}

impl Settings {
    pub const KEYS: [&str; 15] = [
        "cloud",
        "installer",
        "from",
        "domain",
        "name",
        "provider-id",
        "node-ip",
        "set-hostname",
        "on-clone",
        "ec2-api",
        "metadata-endpoint",
        "openstack-endpoint",
        "config-drive",
        "timeout",
        "dns-server",
    ];

    /// The words that an option takes, if it takes no others.
    pub fn choices(key: &str) -> Vec<&'static str> {
        match key {
            "cloud" => Named::choices(cloud::ALL.iter().map(|cloud| cloud.id)),
            "installer" => Named::choices(installer::ALL.iter().map(|installer| installer.id)),
            "on-clone" => vec!["refuse", "warn"],
            "ec2-api" => vec!["auto", "required", "off"],
            _ => Vec::new(),
        }
    }

    pub fn set(&mut self, key: &str, text: &str) -> Result<(), String> {
        let text = text.trim();
        let word = || one_of(text, &Self::choices(key));
        match key {
            "cloud" => self.cloud = Some(Named(word()?)),
            "installer" => self.installer = Some(Named(word()?)),
            "from" => self.from = Some(text.parse()?),
            "domain" => self.domain = Some(text.parse()?),
            "name" => self.name = Some(text.into()),
            "provider-id" => self.provider_id = Some(text.parse()?),
            "node-ip" => self.node_ip = Some(text.parse()?),
            "set-hostname" => self.set_hostname = Some(parse_switch(text)?),
            "on-clone" => self.on_clone = serde_json::from_value(word()?.into()).ok(),
            "ec2-api" => self.ec2_api = serde_json::from_value(word()?.into()).ok(),
            "metadata-endpoint" => self.metadata_endpoint = Some(text.parse()?),
            "openstack-endpoint" => self.openstack_endpoint = Some(text.parse()?),
            "config-drive" => self.config_drive = Some(std::path::absolute(text).map_err(|error| error.to_string())?),
            "timeout" => self.timeout = Some(parse_timeout(text)?),
            "dns-server" => self.dns_server = Some(text.parse()?),
            _ => {
                let known = Self::KEYS.into_iter().filter(|key| *key != "name");
                return Err(format!("unknown key; the keys are {}", join(known, ", ")));
            }
        }
        Ok(())
    }

    /// These settings, with the gaps filled from `lower`.
    pub fn over(self, lower: Self) -> Self {
        Self {
            cloud: self.cloud.or(lower.cloud),
            installer: self.installer.or(lower.installer),
            from: self.from.or(lower.from),
            domain: self.domain.or(lower.domain),
            name: self.name.or(lower.name),
            provider_id: self.provider_id.or(lower.provider_id),
            node_ip: self.node_ip.or(lower.node_ip),
            set_hostname: self.set_hostname.or(lower.set_hostname),
            on_clone: self.on_clone.or(lower.on_clone),
            ec2_api: self.ec2_api.or(lower.ec2_api),
            metadata_endpoint: self.metadata_endpoint.or(lower.metadata_endpoint),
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
        let node_ip = self.node_ip.take_if(|ip| ip.is_literal());
        name.or(provider_id.map(|_| "provider-id")).or(node_ip.map(|_| "node-ip"))
    }

    /// The cloud that `--cloud` names, unless it says `auto`.
    pub fn named_cloud(&self) -> Option<CloudId> {
        Some(CloudId(self.cloud?.id()?.into()))
    }

    pub fn sets_hostname(&self) -> bool {
        self.set_hostname == Some(true)
    }

    /// The options that decide a name, leaving out those that say `auto`.
    pub fn naming_options(&self) -> BTreeMap<String, String> {
        let mut options = file::storable(self);
        options.retain(|key, value| ["cloud", "from", "domain", "ec2-api"].contains(&key.as_str()) && value != "auto");
        options
    }

    /// The keys of the tags that `--from` and `--provider-id` name.
    pub fn tags(&self) -> Vec<&str> {
        let mut sources: Vec<_> = self.from.iter().flat_map(Sources::iter).collect();
        if let Some(ProviderIdOption::Template(template)) = &self.provider_id {
            sources.push(template);
        }
        let fields = sources.into_iter().flat_map(|source| source.fields());
        fields.filter_map(|field| if let Field::Tag(key) = field { Some(key.as_str()) } else { None }).collect()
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
    has_ec2_api: bool,
}

impl Options {
    /// A bad value becomes a problem and not an error, since a joined node must start in spite of it.
    pub fn resolve(given: &Given, config: &Fact<String>, has_ec2_api: bool) -> Self {
        let Given { settings: given, mut problems } = given.clone();
        // An unreadable file makes the answer incomplete, and the decision says so.
        problems.extend(config.fault().filter(|fault| fault.kind != FaultKind::Unreadable).map(ToString::to_string));
        let stored = config.value().map(|text| file::parse(text, &mut problems)).unwrap_or_default();
        let all = given.clone().over(stored);
        if !has_ec2_api && all.ec2_api == Some(Ec2Api::Required) {
            problems.push("ec2-api is required, and this binary was built without the ec2-api feature".into());
        }
        Self { given, all, problems, has_ec2_api }
    }

    pub fn ec2_api(&self) -> Ec2Api {
        if self.has_ec2_api { self.all.ec2_api.unwrap_or(Ec2Api::Auto) } else { Ec2Api::Off }
    }
}

/// What a run was told, and what was wrong with that.
#[derive(Clone, Debug, Default)]
pub struct Given {
    pub settings: Settings,
    pub problems: Vec<String>,
}

impl Given {
    pub fn over_variables(flags: Settings) -> Self {
        let (mut variables, mut problems) = (Settings::default(), Vec::new());
        for key in Settings::KEYS {
            let variable = format!("KUBE_NODENAME_{}", key.to_ascii_uppercase().replace('-', "_"));
            if let Some(value) = std::env::var_os(&variable).filter(|value| !value.is_empty())
                && let Err(cause) = variables.set(key, &value.to_string_lossy())
            {
                problems.push(format!("{variable}: {cause}"));
            }
        }
        Self { settings: flags.over(variables), problems }
    }
}
