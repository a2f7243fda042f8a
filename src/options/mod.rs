//! Options, from flags, `KUBE_NODENAME_*` variables and the configuration file. `table.rs` defines
//! them.

#[cfg(test)]
mod chart;
pub mod definition;
pub mod file;
#[cfg(test)]
mod manual;
mod table;
pub mod values;

use crate::{
    cloud::Cloud,
    model::{
        cloud_options::CloudOptions,
        fact::Fact,
        facts::Facts,
        instance::CloudId,
        join,
        source::{Field, Sources},
        values::{Ec2Api, ProviderIdOption},
    },
};
use definition::{Definition, Heading, Stored, Takes};
use std::collections::BTreeMap;
pub use table::{OPTIONS, Settings};

pub fn definition(key: &str) -> Option<&'static Definition> {
    OPTIONS.iter().find(|option| option.key == key)
}

impl Settings {
    pub fn set(&mut self, key: &str, text: &str) -> Result<(), String> {
        let text = text.trim();
        match definition(key).map(|option| option.takes) {
            Some(Takes::OneOf(_, words)) => self.parse_into(key, values::one_of(text, &words())?),
            Some(Takes::Text(_) | Takes::Switch) => self.parse_into(key, text),
            None => {
                let known = OPTIONS.iter().map(|option| option.key).filter(|key| *key != "name");
                Err(format!("unknown key; the keys are {}", join(known, ", ")))
            }
        }
    }

    /// The options that belong in the configuration file of a machine on this cloud, or on any if
    /// none is given.
    pub fn storable(&self, cloud: Option<&Cloud>) -> BTreeMap<String, String> {
        let mut shared = self.clone();
        shared.take_literals();
        let is_stored = |option: &Definition| match option.stored {
            Stored::Always => true,
            Stored::On(_, has_use) => cloud.is_none_or(has_use),
            Stored::Never => false,
        };
        shared
            .spelled()
            .filter(|(option, _)| is_stored(option))
            .map(|(option, text)| (option.key.into(), text))
            .collect()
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
        Some(CloudId(self.cloud.as_ref()?.id()?.into()))
    }

    /// The installer that `--installer` names, unless it says `auto`.
    pub fn named_installer(&self) -> Option<&str> {
        self.installer.as_ref()?.id()
    }

    pub fn sets_hostname(&self) -> bool {
        self.set_hostname == Some(true)
    }

    /// Whether an option says what the name is to be. `auto` says nothing.
    pub fn has_name_option(&self) -> bool {
        self.name.is_some()
            || self.from.is_some()
            || self.domain.is_some()
            || self.ec2_api.is_some_and(|it| it != Ec2Api::Auto)
            || self.sets_hostname()
    }

    /// Only the options that say how to look at the machine, and none that would change what
    /// kubelet gets.
    pub fn for_looking(&self) -> Self {
        let mut kept =
            Self { installer: self.installer.clone(), unit: self.unit.clone(), ..Self::default() };
        for (option, text) in self.spelled().filter(|(option, _)| option.heading != Heading::Naming)
        {
            let _ = kept.set(option.key, &text);
        }
        kept
    }

    fn tags(&self) -> Vec<String> {
        let mut sources: Vec<_> = self.from.iter().flat_map(Sources::iter).collect();
        if let Some(ProviderIdOption::Template(template)) = &self.provider_id {
            sources.push(template);
        }
        let fields = sources.into_iter().flat_map(|source| source.fields());
        fields
            .filter_map(|field| if let Field::Tag(key) = field { Some(key.clone()) } else { None })
            .collect()
    }
}

/// All layers, resolved once.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Flags over variables: what this run was told.
    pub given: Settings,
    /// Those over the configuration file, over the chart's.
    pub all: Settings,
    /// The chart's options, if this run is to store them.
    pub new_from_chart: Option<Settings>,
    /// What could not be understood, each with its place. The rest still applies.
    pub problems: Vec<String>,
    pub for_cloud: CloudOptions,
    /// Whether this run is the boot unit, which nobody has asked for anything.
    pub is_unattended: bool,
}

impl Options {
    /// A bad value becomes a problem and not an error, since a joined node must start in spite of
    /// it.
    pub fn resolve(given: &Given, config: &Fact<String>, chart_config: &Fact<String>) -> Self {
        let Given { settings: given, chart, mut problems } = given.clone();
        let own = file::read(config, &mut problems);
        let from_chart = chart.clone().unwrap_or_else(|| file::read(chart_config, &mut problems));
        let all = given.clone().over(own).over(from_chart);
        let for_cloud = CloudOptions {
            domain: all.domain.clone(),
            tags: all.tags(),
            ec2_api: all.ec2_api.unwrap_or_default(),
            metadata_endpoint: all.metadata_endpoint.clone(),
            openstack_endpoint: all.openstack_endpoint.clone(),
            config_drive: all.config_drive.clone(),
            dns_server: all.dns_server,
        };
        Self { given, all, new_from_chart: chart, problems, for_cloud, is_unattended: false }
    }

    /// The same over the configuration among these facts, for the binary that gathered them.
    pub fn for_machine(given: &Given, facts: &Facts) -> Self {
        let mut options = Self::resolve(given, &facts.saved.config, &facts.saved.chart_config);
        if options.for_cloud.ec2_api == Ec2Api::Required && !facts.ec2.has_ec2_api {
            options.problems.push(
                "ec2-api is required, and this binary was built without the ec2-api feature".into(),
            );
        }
        options
    }
}

/// What a run was told, and what was wrong with that.
#[derive(Clone, Debug, Default)]
pub struct Given {
    pub settings: Settings,
    /// In the chart's pod: the options that take the place of the chart's stored ones.
    pub chart: Option<Settings>,
    pub problems: Vec<String>,
}

impl Given {
    pub fn under(self, flags: Settings) -> Self {
        Self { settings: flags.over(self.settings), ..self }
    }

    pub fn from_variables() -> Self {
        let mut variables = Settings::default();
        let mut problems = Vec::new();
        for option in OPTIONS {
            let variable = option.variable();
            if let Some(value) = std::env::var_os(&variable).filter(|value| !value.is_empty())
                && let Err(cause) = variables.set(option.key, &value.to_string_lossy())
            {
                problems.push(format!("{variable}: {cause}"));
            }
        }
        Self { settings: variables, chart: None, problems }
    }
}
