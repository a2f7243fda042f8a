//! What k3s and RKE2 share: their units, settings and credentials, and delivery by a file in
//! `config.yaml.d`.

pub mod our_file;
mod settings;
mod state;

use super::{
    definition::{Installer, USUAL, Way},
    probe::Probe,
};
use crate::{
    document::{items, text},
    host::{
        credentials, kubelet,
        systemd::{environment, environment::Environment, syntax, unit::Unit},
    },
    model::{
        Delivery, Fact, FaultKind, Flags, InstallerName, Kubelet, Login, OurFile, Rancher, Suffix,
        sets_hostname_label,
    },
    root::Root,
    yaml,
};
use serde_json::Value;
use settings::{Config, Place};
use state::NODE_FOLDER;
use std::{cmp::Reverse, collections::BTreeSet, net::IpAddr, path::Path};

pub const FAMILY: Installer = Installer {
    way: Way::ConfigFile,
    leave: state::leave,
    detach: state::detach,
    destroys: state::destroys,
    join: state::join,
    new_credentials: state::new_credentials,
    ..USUAL
};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Server,
    Agent,
}

pub fn role(unit: &Unit) -> Option<Role> {
    syntax::split_setting(&unit.exec_start.as_ref()?.value).iter().find_map(|word| {
        match word.as_str() {
            "server" => Some(Role::Server),
            "agent" => Some(Role::Agent),
            _ => None,
        }
    })
}

/// One unit that may start the program, with the settings that it would have.
struct Service {
    unit: Unit,
    environment: Environment,
    settings: Config,
    data: String,
}

impl Service {
    fn read(probe: &Probe, program: &str, name: &str) -> Self {
        let unit = probe.units.read(name);
        let environment = probe.environment(&unit);
        let settings =
            Config::read(probe.root, program, probe.command(&unit, &environment), &environment);
        let data = settings.filled(&["data-dir", "d"], Some("DATA_DIR"));
        let data = data.map_or(format!("/var/lib/rancher/{program}"), |found| found.value);
        Self { unit, environment, settings, data }
    }

    fn has_server_data(&self, root: &Root) -> bool {
        ["tls", "db"].iter().any(|folder| root.has(format!("{}/server/{folder}", self.data)))
    }

    /// Whether its role is the one that has left its files on this disk.
    fn fits_the_data(&self, root: &Root) -> bool {
        match role(&self.unit) {
            Some(Role::Server) => self.has_server_data(root),
            _ => root.has(format!("{}/agent", self.data)) && !self.has_server_data(root),
        }
    }
}

/// `names` are the units that are installed.
pub fn read(probe: &Probe, installer: &Installer, mut names: Vec<String>) -> (Kubelet, Config) {
    if names.is_empty() {
        names.extend(installer.units.iter().map(|name| name.to_string()));
    }
    // RKE2 installs both of its units, so being there does not tell the role.
    let mut services: Vec<_> =
        names.iter().map(|name| Service::read(probe, installer.id, name)).collect();
    services.sort_by_cached_key(|it| {
        Reverse((probe.activity(&it.unit.name), it.fits_the_data(probe.root)))
    });
    let stale_drop_ins: Vec<_> = services.iter().map(|it| it.unit.stale_drop_in.clone()).collect();
    let service = services.remove(0);
    let state = read_state(probe.root, &service);
    let Service { unit, environment, settings, data } = service;

    let mut flags = kubelet_flags(&settings, &data);
    let (mut faults, unclear): (Vec<_>, Vec<_>) = (settings.faults.iter().cloned())
        .chain(kubelet::add_config_files(probe.root, &mut flags))
        .partition(|fault| fault.kind == FaultKind::Unreadable);
    faults.extend(unit.faults.iter().chain(&environment.faults).cloned());

    let delivery =
        match (unit.undone_by.as_ref().or(settings.erased_by.as_ref()), &flags.hostname_override) {
            _ if !settings.faults.is_empty() => Delivery::Withheld,
            (Some(file), _) => Delivery::Overridden(file.clone()),
            (None, Some(name)) => Delivery::Outvoted(name.clone()),
            (None, None) => Delivery::Works,
        };
    let certificate =
        credentials::from_file(probe.root, &Path::new(&data).join("agent/client-kubelet.crt"));
    let kubeconfig =
        Some(format!("{data}/agent/kubelet.kubeconfig")).filter(|path| probe.root.has(path));
    let argument =
        |flag| settings.all(&["kubelet-arg"]).into_iter().rfind(|found| found.value.contains(flag));
    let kubelet = Kubelet {
        node_ip_set_in: argument("node-ip=")
            .or_else(|| settings.all(&["node-ip", "i"]).pop())
            .map(|it| it.setting),
        provider_id_set_in: argument("provider-id=").map(|found| found.setting),
        missing_files: environment::missing_files(probe.root, &unit, probe.hostname),
        installer_name: operators_name(&settings, probe.hostname, certificate.value().is_some()),
        client_certificate: certificate,
        serving_certificate: Fact::absent(&data),
        login: Login::Nothing,
        stale_drop_ins: stale_drop_ins.into_iter().flatten().collect(),
        has_run: probe.root.has(format!("{data}/agent")),
        disabled_by: settings.switch("disable-agent", None).filter(|_| state.is_server),
        exec_start: unit.program(),
        drop_in: unit.drop_in,
        unit: Some(unit.name),
        other_units: services
            .into_iter()
            .map(|other| (other.unit.name, other.unit.drop_in))
            .collect(),
        rancher: state,
        kubeconfig,
        flags,
        delivery,
        faults,
        unclear,
        ..Kubelet::default()
    };
    (kubelet, settings)
}

/// An empty `node-name` hides any that is set below it, and means the hostname.
fn operators_name(settings: &Config, hostname: &str, has_joined: bool) -> Option<InstallerName> {
    let found = settings.last(&["node-name"], Some("NODE_NAME"))?;
    if !found.value.trim().is_empty() {
        return Some(InstallerName { value: Some(found.value), setting: found.setting });
    }
    // Our file comes after the operator's, so it can keep a joined node's name from following the
    // hostname.
    let can_keep = has_joined && found.place == Place::File;
    (!can_keep).then(|| InstallerName {
        value: Some(hostname.into()),
        setting: format!("the empty {}", found.setting),
    })
}

fn read_state(root: &Root, service: &Service) -> Rancher {
    let Service { settings, data, .. } = service;
    let has = |path: &str| root.has(format!("{data}/server/db/{path}"));
    // A server on another database has the folder too, with only a name in it.
    let has_other_database = has("state.db")
        || settings.filled(&["datastore-endpoint"], Some("DATASTORE_ENDPOINT")).is_some();
    let pickers = [
        ("vpn-auth", Some("VPN_AUTH")),
        ("vpn-auth-file", Some("VPN_AUTH_FILE")),
        ("flannel-iface", None),
    ];
    let ranges = settings.all(&["cluster-cidr"]);
    let provider = settings.filled(&["cloud-provider-name"], Some("CLOUD_PROVIDER_NAME"));
    let server = settings.filled(&["server", "s"], Some("URL"));
    let last_argument =
        settings.all(&["kubelet-arg"]).into_iter().rfind(|found| found.place == Place::File);
    Rancher {
        name_suffix: settings.switch("with-node-id", None).map(|setting| Suffix {
            value: root.line(&format!("{NODE_FOLDER}/id")).value().map(|id| format!("-{id}")),
            setting,
        }),
        our_file: Some(OurFile {
            content: root.text(&settings.our_path).value().cloned(),
            path: settings.our_path.clone(),
        }),
        data_dir: Some(data.clone()),
        is_server: role(&service.unit) == Some(Role::Server) || service.has_server_data(root),
        has_etcd: has("etcd/member") || has("etcd/config") || (has("etcd") && !has_other_database),
        etcd_address: etcd_address(root, data),
        joins_another: server.is_some(),
        api_server: server.and_then(|found| api_server(&found.value)),
        known_servers: known_servers(root, data),
        address_chosen_by: pickers
            .into_iter()
            .find_map(|(key, variable)| Some(settings.filled(&[key], variable)?.setting)),
        cluster_cidr: ranges
            .iter()
            .flat_map(|found| found.value.split(','))
            .map(|range| range.trim().into())
            .collect(),
        controller_is_off: settings.switch("disable-cloud-controller", None).is_some()
            || provider.is_some(),
        ends_in_bare_argument: last_argument.is_some_and(|found| !found.value.contains('=')),
    }
}

/// An agent remembers every server of its cluster, so that it outlasts the one that it joined.
fn known_servers(root: &Root, data: &str) -> Vec<String> {
    let folder = format!("{data}/agent/etc");
    let mut files = root.list(&folder).unwrap_or_default();
    files.retain(|name| name.ends_with("-agent-load-balancer.json"));
    let read =
        |name: &String| serde_json::from_str(root.text(format!("{folder}/{name}")).value()?).ok();
    let lists: Vec<Value> = files.iter().filter_map(read).collect();
    let addresses = lists.iter().flat_map(|it| items(&it["ServerAddresses"])).filter_map(text);
    let servers: BTreeSet<_> =
        addresses.filter_map(|it| api_server(&format!("https://{it}"))).collect();
    servers.into_iter().collect()
}

/// K3s serves its agents and the API on one port. RKE2 has 9345 for its agents.
fn api_server(server: &str) -> Option<String> {
    let url = reqwest::Url::parse(server.trim()).ok()?;
    let port = url.port_or_known_default().map(|port| if port == 9345 { 6443 } else { port })?;
    Some(format!("{}://{}:{port}", url.scheme(), url.host_str()?))
}

#[cfg(test)]
#[test]
fn the_api_server_is_on_the_host_that_agents_join() {
    assert_eq!(api_server("https://k3s.example:6443/").unwrap(), "https://k3s.example:6443");
    assert_eq!(api_server("https://user:secret@[fd00::1]:9345").unwrap(), "https://[fd00::1]:6443");
}

/// The address at which the other members know this one.
fn etcd_address(root: &Root, data: &str) -> Option<IpAddr> {
    let config: Value =
        yaml::parse(root.text(format!("{data}/server/db/etcd/config")).value()?).ok()?;
    let urls =
        text(&config["initial-advertise-peer-urls"]).or(text(&config["advertise-client-urls"]))?;
    reqwest::Url::parse(urls.split(',').next()?)
        .ok()?
        .host_str()?
        .trim_matches(['[', ']'])
        .parse()
        .ok()
}

/// What the operator's settings give kubelet.
fn kubelet_flags(settings: &Config, data: &str) -> Flags {
    // Each entry is a whole flag, and one with no value is `true`.
    let as_flag = |entry: &str| {
        format!(
            "--{}{}",
            entry.trim_start_matches('-'),
            if entry.contains('=') { "" } else { "=true" }
        )
    };
    let words: Vec<_> =
        settings.all(&["kubelet-arg"]).iter().map(|found| as_flag(&found.value)).collect();
    let mut flags = Flags::parse(&words);
    let ips: Vec<_> = settings.all(&["node-ip", "i"]).into_iter().map(|it| it.value).collect();
    flags.node_ip = flags.node_ip.or_else(|| (!ips.is_empty()).then(|| ips.join(",")));
    flags.hostname_label |=
        settings.all(&["node-label"]).iter().any(|it| sets_hostname_label(&it.value));
    flags.config_dir.get_or_insert(format!("{data}/agent/etc/kubelet.conf.d"));
    flags
}
