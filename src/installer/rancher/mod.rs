//! What k3s and RKE2 share: their credentials, and delivery by a file in `config.yaml.d`.

mod settings;

use super::{Installer, Probe, Terms, USUAL, Way};
use crate::{
    host::{
        credentials, kubelet,
        systemd::{syntax, unit::Unit},
    },
    model::{
        decision::Choice,
        fact::{Fact, FaultKind},
        kubelet::{Delivery, Flags, InstallerName, Kubelet, OurFile, Suffix, sets_hostname_label},
        own_fields::OwnFields,
        shell_words,
    },
    yaml,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use settings::Settings;
use std::path::Path;

pub const FAMILY: Installer = Installer {
    way: Way::ConfigFile { render, name_in },
    terms,
    leave: |kubelet| stop_and_remove(kubelet, false),
    detach: |kubelet| stop_and_remove(kubelet, State::of(kubelet).address_is_fixed),
    join: "start its unit again",
    ..USUAL
};

/// It holds the node's password, and the ID that `with-node-id` appends.
const NODE_FOLDER: &str = "/etc/rancher/node";

/// What only k3s and RKE2 have. These field names are in saved facts.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    name_suffix: Option<Suffix>,
    our_file: Option<OurFile>,
    data_dir: Option<String>,
    address_is_fixed: bool,
}

impl State {
    fn of(kubelet: &Kubelet) -> Self {
        kubelet.own.read().unwrap_or_default()
    }
}

fn terms(kubelet: &Kubelet) -> Terms {
    let State { name_suffix, our_file, address_is_fixed, .. } = State::of(kubelet);
    Terms { name_suffix, our_file, address_is_fixed }
}

pub struct Reading {
    pub kubelet: Kubelet,
    pub settings: Settings,
}

#[derive(PartialEq)]
pub enum Role {
    Server,
    Agent,
}

pub fn role(unit: &Unit) -> Option<Role> {
    syntax::split_setting(&unit.exec_start.as_ref()?.value).iter().find_map(|word| match word.as_str() {
        "server" => Some(Role::Server),
        "agent" => Some(Role::Agent),
        _ => None,
    })
}

pub fn read(probe: &Probe, installer: &Installer, mut names: Vec<String>) -> Reading {
    if names.is_empty() {
        names.extend(installer.units.iter().map(|name| name.to_string()));
    }
    // RKE2 installs both of its units, so only the one that is enabled tells the role.
    names.sort_by_cached_key(|name| probe.units.links_to(name).is_empty());
    let mut units = names.iter().map(|name| probe.units.read(name));
    let unit = units.next().unwrap_or_default();
    let environment = probe.environment(&unit);
    let settings = Settings::read(probe.root, installer.id, probe.command(&unit, &environment), &environment);

    let data = settings.last(&["data-dir", "d"], Some("DATA_DIR"));
    let data = data.map_or(format!("/var/lib/rancher/{}", installer.id), |it| it.value);
    let mut flags = kubelet_flags(&settings, &data);
    let (mut faults, unclear): (Vec<_>, Vec<_>) = (settings.faults.iter().cloned())
        .chain(kubelet::add_config_files(probe.root, &mut flags))
        .partition(|fault| fault.kind == FaultKind::Unreadable);
    faults.extend(unit.faults.iter().chain(&environment.faults).cloned());

    let delivery = match (unit.undone_by.as_ref().or(settings.erased_by.as_ref()), &flags.hostname_override) {
        _ if !settings.faults.is_empty() => Delivery::Withheld,
        (Some(file), _) => Delivery::Overridden(file.clone()),
        (None, Some(name)) => Delivery::Outvoted(name.clone()),
        (None, None) => Delivery::Works,
    };
    let name = settings.last(&["node-name"], Some("NODE_NAME"));
    let kubeconfig = Some(format!("{data}/agent/kubelet.kubeconfig")).filter(|path| probe.root.has(path));
    let is_only_server = names.len() == 1 && role(&unit) == Some(Role::Server);
    let state = State {
        name_suffix: settings.switch("with-node-id", None).map(|setting| Suffix {
            value: probe.root.line(&format!("{NODE_FOLDER}/id")).value().map(|id| format!("-{id}")),
            setting,
        }),
        our_file: Some(OurFile {
            content: probe.root.text(&settings.our_path).value().cloned(),
            path: settings.our_path.clone(),
        }),
        address_is_fixed: is_only_server
            || probe.root.has(format!("{data}/server/db"))
            || probe.root.has(format!("{data}/server/tls")),
        data_dir: Some(data.clone()),
    };
    let kubelet = Kubelet {
        installer_name: name.map(|it| InstallerName { value: Some(it.value), setting: it.setting }),
        client_certificate: credentials::from_file(probe.root, &Path::new(&data).join("agent/client-kubelet.crt")),
        serving_certificate: Fact::absent(&data),
        joined: kubeconfig.is_some(),
        exec_start: unit.program(),
        drop_in: unit.drop_in,
        unit: Some(unit.name),
        other_units: units.map(|unit| (unit.name, unit.drop_in)).collect(),
        own: OwnFields::new(&state),
        kubeconfig,
        flags,
        delivery,
        faults,
        unclear,
        ..Kubelet::default()
    };
    Reading { kubelet, settings }
}

/// What the operator's settings give kubelet.
fn kubelet_flags(settings: &Settings, data: &str) -> Flags {
    let arguments = settings.all(&["kubelet-arg"]);
    let words: Vec<_> = arguments.iter().map(|it| format!("--{}", it.value.trim_start_matches('-'))).collect();
    let mut flags = Flags::parse(&words);
    let ips: Vec<_> = settings.all(&["node-ip", "i"]).into_iter().map(|it| it.value).collect();
    flags.node_ip = flags.node_ip.or_else(|| (!ips.is_empty()).then(|| ips.join(",")));
    flags.hostname_label |= settings.all(&["node-label"]).iter().any(|it| sets_hostname_label(&it.value));
    flags.config_dir.get_or_insert(format!("{data}/agent/etc/kubelet.conf.d"));
    flags
}

/// `kubelet-arg+` adds to the operator's list. The name and the label have keys of their own, because as kubelet's
/// arguments they would part kubelet from its certificate, and drop the operator's labels.
fn render(choice: &Choice, kubelet: &Kubelet) -> String {
    let name = choice.name.as_str();
    let terms = terms(kubelet);
    let suffix = terms.drawn_suffix().unwrap_or_default();
    let settings = [
        ("node-name", kubelet.installer_name.is_none().then(|| json!(name.strip_suffix(suffix).unwrap_or(name)))),
        ("node-ip", choice.added_node_ip().map(|ips| json!(ips))),
        ("kubelet-arg+", choice.added_provider_id().map(|id| json!([format!("provider-id={id}")]))),
        ("node-label+", choice.added_label().map(|label| json!([label]))),
    ];
    let lines = settings.into_iter().filter_map(|(key, value)| Some(format!("{key}: {}\n", value?)));
    format!(
        "# Written by kube-nodename at each start. Put your own settings in another file.\n{}",
        lines.collect::<String>()
    )
}

fn name_in(our_file: &str) -> Option<String> {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "kebab-case")]
    struct Ours {
        node_name: Option<String>,
    }
    yaml::parse::<Ours>(our_file).ok()?.node_name
}

/// A server's database goes only on a clone, where it is a copy.
fn stop_and_remove(kubelet: &Kubelet, with_database: bool) -> String {
    let data = shell_words(State::of(kubelet).data_dir.as_deref());
    let database = if with_database { format!(" {data}/server/db") } else { String::new() };
    let files = format!("{data}/agent/*.crt {data}/agent/*.key {data}/agent/*.kubeconfig {NODE_FOLDER}{database}");
    format!("systemctl stop {} && rm -rf {files}", kubelet.short_unit())
}
