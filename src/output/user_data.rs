//! User data that installs this program. Every document is built as data and serialised, so any value stays text.

use super::units::{self, BOOT_UNIT};
use crate::model::paths;
use base64::{Engine, prelude::BASE64_STANDARD};
use clap::ValueEnum;
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum System {
    /// Flatcar Container Linux
    Flatcar,
    /// Fedora CoreOS
    #[value(alias = "fedora-coreos")]
    Fcos,
}

pub struct Install<'a> {
    pub url: &'a str,
    pub sha256: &'a str,
    /// The text of the configuration file, if there are options.
    pub config: Option<String>,
}

impl Install<'_> {
    pub fn ignition(&self, system: System) -> String {
        let embed = |text: &str| json!({ "source": format!("data:;base64,{}", BASE64_STANDARD.encode(text)) });
        let mut document = self.files_and_units(system, embed);
        document["ignition"] = json!({ "version": "3.3.0" });
        format!("{document:#}\n")
    }

    pub fn butane(&self, system: System) -> anyhow::Result<String> {
        #[derive(Serialize)]
        struct Butane {
            variant: &'static str,
            version: &'static str,
            #[serde(flatten)]
            body: Value,
        }
        let (variant, version) = match system {
            System::Flatcar => ("flatcar", "1.0.0"),
            System::Fcos => ("fcos", "1.4.0"),
        };
        let body = self.files_and_units(system, |text| json!({ "inline": text }));
        Ok(serde_yaml_ng::to_string(&Butane { variant, version, body })?)
    }

    /// What Ignition and Butane spell alike.
    fn files_and_units(&self, system: System, embed: impl Fn(&str) -> Value) -> Value {
        let binary = match system {
            System::Flatcar => units::OPT,
            System::Fcos => units::LOCAL,
        };
        let file =
            |path, mode: u32, contents| json!({ "path": path, "mode": mode, "overwrite": true, "contents": contents });
        let download = json!({ "source": self.url, "verification": { "hash": format!("sha256-{}", self.sha256) } });
        let mut files = vec![file(binary, 0o755, download)];
        files.extend(self.config.as_deref().map(|text| file(paths::CONFIG, 0o644, embed(text))));
        json!({
            "storage": { "files": files },
            "systemd": { "units": [
                { "name": BOOT_UNIT, "enabled": true, "contents": units::boot_unit(binary) },
                { "name": "kubelet.service", "dropins": [{ "name": "90-kube-nodename.conf", "contents": units::drop_in(binary) }] },
            ] },
        })
    }

    /// One `bootcmd`, which runs before kubelet can start. `runcmd` runs after it, and `write_files` would install the
    /// drop-in even if the download then failed.
    pub fn cloud_init(&self) -> anyhow::Result<String> {
        let (drop_in, unit) = (units::drop_in(units::LOCAL), units::boot_unit(units::LOCAL));
        let config = self.config.as_deref().unwrap_or_default();
        let script = include_str!("../../cloud-init/install.sh");
        let command = [
            "sh",
            "-c",
            script,
            "kube-nodename-install",
            self.url,
            &format!("sha256:{}", self.sha256),
            config,
            &drop_in,
            &unit,
        ];
        Ok(format!("#cloud-config\n{}", serde_yaml_ng::to_string(&json!({ "bootcmd": [command] }))?))
    }
}
