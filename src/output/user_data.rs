//! User data that installs this program. Every document is built as data and serialised, so any
//! value stays text.

use super::{units, units::BOOT_UNIT};
use crate::{
    installer::definition::Installer,
    model::{paths, paths::DROP_IN_NAME},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use clap::ValueEnum;
use serde::Serialize;
use serde_json::{Value, json};
use serde_saphyr::{RcAnchor, SerializerOptions};
use std::rc::Rc;

/// The install script leaves this file once it has succeeded.
const INSTALLED_MARK: &str = "/var/lib/cloud/instance/kube-nodename.installed";

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum System {
    /// Flatcar Container Linux
    Flatcar,
    /// Fedora CoreOS
    Fcos,
}

pub struct Binary {
    pub url: String,
    pub sha256: String,
}

pub struct Install {
    pub binary: Binary,
    /// Takes its place on arm64. Only cloud-init can choose.
    pub arm64: Option<Binary>,
    pub installer: &'static Installer,
    /// The units that get the drop-in. There is at least one.
    pub units: Vec<String>,
    /// The text of the configuration file, if there are options.
    pub config: Option<String>,
}

impl Install {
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
        yaml(&Butane {
            variant,
            version,
            body: self.files_and_units(system, |text| json!({ "inline": text })),
        })
    }

    fn drop_in(&self, binary: &str) -> Option<String> {
        units::drop_in(&self.installer.way, self.units.first()?, binary)
    }

    /// What Ignition and Butane spell alike.
    fn files_and_units(&self, system: System, embed: impl Fn(&str) -> Value) -> Value {
        let binary = match system {
            System::Flatcar => units::OPT,
            System::Fcos => units::LOCAL,
        };
        let file = |path, mode: u32, contents| json!({ "path": path, "mode": mode, "overwrite": true, "contents": contents });
        let hash = format!("sha256-{}", self.binary.sha256);
        let mut files = vec![file(
            binary,
            0o755,
            json!({ "source": self.binary.url, "verification": { "hash": hash } }),
        )];
        files.extend(self.config.as_deref().map(|text| file(paths::CONFIG, 0o644, embed(text))));

        let mut all_units = vec![
            json!({ "name": BOOT_UNIT, "enabled": true, "contents": units::boot_unit(binary) }),
        ];
        if let Some(text) = self.drop_in(binary) {
            let with_drop_in = |name| json!({ "name": name, "dropins": [{ "name": DROP_IN_NAME, "contents": text }] });
            all_units.extend(self.units.iter().map(with_drop_in));
        }
        json!({ "storage": { "files": files }, "systemd": { "units": all_units } })
    }

    /// The install is a `bootcmd`, which runs before kubelet can start. `runcmd` runs after it, and
    /// `write_files` would install the drop-in even if the download then failed.
    pub fn cloud_init(&self) -> anyhow::Result<String> {
        #[derive(Serialize)]
        struct CloudConfig {
            /// Keeps the `bootcmd` of an earlier part.
            merge_how: &'static str,
            /// Its script has no `set -e`, so the trap keeps a later command from hiding our
            /// failure.
            bootcmd: (RcAnchor<Vec<String>>, String),
            /// A later part's `bootcmd` replaces ours, and no part can forbid that. This key also
            /// runs a command at that stage, and other parts do not use it.
            random_seed: Seed,
        }
        #[derive(Serialize)]
        struct Seed {
            command: RcAnchor<Vec<String>>,
            command_required: bool,
        }
        let drop_in = self.drop_in(units::LOCAL);
        let drop_in_units = if drop_in.is_some() { self.units.join(" ") } else { String::new() };
        let download = |binary: &Binary| [binary.url.clone(), format!("sha256:{}", binary.sha256)];
        let mut command =
            ["sh", "-c", include_str!("../../cloud-init/install.sh"), "kube-nodename-install"]
                .map(String::from)
                .to_vec();
        command.extend(download(&self.binary));
        command.extend([self.config.clone().unwrap_or_default(), drop_in.unwrap_or_default()]);
        command.extend([units::boot_unit(units::LOCAL), drop_in_units]);
        command.extend(self.arm64.iter().flat_map(download));

        let command = Rc::new(command);
        let document = CloudConfig {
            merge_how: "dict(no_replace,recurse_list)+list(append)+str()",
            bootcmd: (
                RcAnchor(command.clone()),
                format!("trap 'test -e {INSTALLED_MARK} || exit 1' EXIT"),
            ),
            random_seed: Seed { command: RcAnchor(command), command_required: true },
        };
        Ok(format!("#cloud-config\n{}", yaml(&document)?))
    }
}

/// Long lines stay whole, so that the files in it can be read and searched.
fn yaml(document: &impl Serialize) -> anyhow::Result<String> {
    let mut options = SerializerOptions::default();
    options.min_fold_chars = usize::MAX;
    options.folded_wrap_chars = usize::MAX;
    options.anchor_generator = Some(|_| "kube-nodename".into());
    Ok(serde_saphyr::to_string_with_options(document, options)?)
}
