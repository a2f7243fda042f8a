//! Options, from flags, `KUBE_NODENAME_*` variables and the configuration file. `table.rs` defines
//! them.

pub mod definition;
pub mod file;
mod settings;
mod table;
pub mod values;

use crate::model::{CloudOptions, Ec2Api, Fact, Facts};
pub use settings::definition;
pub use table::{OPTIONS, Settings};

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
