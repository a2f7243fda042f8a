//! Machines and Nodes in a few words, so that a rule's examples fit in a table.

use super::world::{UNREADABLE, World};
use crate::{
    cloud,
    model::{
        Address, CloudId, Delivery, DropIn, Fact, FaultKind, Flags, Health, InstallerName,
        Interfaces, KubeadmRun, Login, Node, NodeAddress, Original, Running, Server, TroubledState,
        UnitTrouble, parse_addresses, paths,
    },
    options::values::from_word,
};
use serde_json::{Value, json};
use std::{collections::BTreeMap, net::IpAddr};

/// Each word changes a machine with no cloud, the hostname `host` and the address 10.0.0.5. Words
/// such as `--from=hostname` are the options of the next `applied` or `protected`.
pub fn machine(description: &str) -> World {
    let mut world = World::new("host");
    let mut options = String::new();
    for word in description.split_whitespace() {
        let (key, value) = word.split_once('=').unwrap_or((word, ""));
        match key {
            _ if word.starts_with("--") => options += &format!(" {}", &word[2..]),
            "applied" => drop(world.apply(&std::mem::take(&mut options)).unwrap()),
            "protected" => protect(&mut world, &std::mem::take(&mut options)),
            "started" => drop(world.start()),
            _ => {
                let vocabularies = [hardware, on_cloud, kubelet, our_part, k3s, cluster];
                let is_known = vocabularies.iter().any(|say| say(&mut world, key, value).is_some());
                assert!(is_known, "{word}");
            }
        }
    }
    world
}

/// A name, and then words that change a Ready Node at 10.0.0.5. A key with a dot is a label.
pub fn node(description: &str) -> Node {
    let mut words = description.split_whitespace();
    let mut node = Node { name: words.next().unwrap().into(), ..Node::default() };
    for word in ["uid=u", "version=1", "ready=True", "ips=10.0.0.5"].into_iter().chain(words) {
        let (key, value) = word.split_once('=').unwrap_or((word, ""));
        change_node(&mut node, key, value);
    }
    node
}

fn change_node(node: &mut Node, key: &str, value: &str) {
    let text = filled(value);
    let addresses = |kind: &'static str| {
        let address = move |ip: IpAddr| NodeAddress { kind: kind.into(), address: ip.to_string() };
        parse_addresses(value).into_iter().map(address)
    };
    match key {
        "name" => node.name = value.into(),
        "uid" => node.uid = text,
        "version" => node.resource_version = text,
        "ready" => node.ready = text,
        "id" => node.provider_id = text,
        "uuid" => node.system_uuid = text,
        "machine-id" => node.machine_id = text,
        "boot" => node.boot_id = text,
        "label" => node.hostname_label = text,
        "kubelet" => node.kubelet_version = text,
        "tainted" => node.uninitialized = true,
        "routed" => node.is_routed = true,
        "ips" => node.addresses = addresses("InternalIP").collect(),
        "external-ips" => node.addresses.extend(addresses("ExternalIP")),
        "only-hostname" => {
            node.addresses = vec![NodeAddress { kind: "Hostname".into(), address: "a".into() }];
        }
        _ if key.contains('.') => node.labels = BTreeMap::from([(key.to_owned(), text)]).into(),
        _ => panic!("{key}"),
    }
}

/// Joined if it was not, saved, and running with our flags.
fn protect(world: &mut World, options: &str) {
    let name = world.apply(options).unwrap();
    world.certify(name.as_str());
    world.apply("");
    world.kubelet.drop_in = DropIn::Installed("drop-in".into());
    let flags =
        world.decide(crate::diagnose::levels::Purpose::PreStart, "").2.choice.unwrap().flags();
    world.running = running(Flags::parse(&flags));
}

fn running(flags: Flags) -> Option<Running> {
    Some(Running { flags, has_kubeconfig: true, is_embedded: false })
}

fn hardware(world: &mut World, key: &str, value: &str) -> Option<()> {
    match key {
        "hostname" => world.hostname = value.into(),
        "fallback" => world.known.fallback_hostname = filled(value),
        "fingerprint" => world.fingerprint = filled(value),
        "uuid" => world.known.machine_uuid = present(value),
        "machine-id" => world.known.machine_id = present(value),
        "boot" => world.known.boot_id = present(value),
        "cloned" => {
            world.fingerprint = Some("machine-2".into());
            on_cloud(world, "instance", "2");
        }
        "ips" => world.known.interfaces = Fact::present("", interfaces(value)),
        "eth1" => {
            let mut all = world.known.interfaces.value().cloned().unwrap_or(interfaces("10.0.0.5"));
            add_addresses(&mut all, "eth1", value);
            world.known.interfaces = Fact::present("", all);
        }
        _ => return None,
    }
    Some(())
}

/// The first address of each family has the default route.
fn interfaces(list: &str) -> Interfaces {
    let mut all = Interfaces::default();
    add_addresses(&mut all, "eth0", list);
    let first = |is_ipv4| all.addresses.iter().copied().find(|ip| ip.is_ipv4() == is_ipv4);
    Interfaces { default_route: [true, false].into_iter().filter_map(first).collect(), ..all }
}

fn add_addresses(all: &mut Interfaces, interface: &str, list: &str) {
    for ip in parse_addresses(list) {
        all.addresses.push(ip);
        all.lasting.push(Address { ip, interface: Some(interface.into()) });
    }
}

/// On a cloud other than AWS, the server is number 1, is called `vm`, and has 10.0.0.5.
fn on_cloud(world: &mut World, key: &str, value: &str) -> Option<()> {
    match (key, &mut world.other_cloud) {
        ("aws", _) => world.on_aws = true,
        ("silent", _) => world.answers = 0,
        ("no-evidence", _) => world.known.cloud = Fact::absent("DMI"),
        ("late-evidence", _) => world.known.evidence_may_be_late = true,
        ("platform", _) => world.known.platform = present(value),
        ("tag", _) => world.tag = filled(value),
        ("instance", None) => world.instance_id = format!("i-{value}"),
        ("instance", Some((cloud, server))) => {
            (server.id, server.provider_id) = (value.into(), provider_id(cloud, value));
        }
        ("clouds-id", Some((_, server))) => server.provider_id = filled(value),
        ("server", Some((_, server))) => server.name = filled(value),
        ("metadata-hostname", Some((_, server))) => server.hostname = filled(value),
        ("listed", Some((_, server))) => server.addresses = parse_addresses(value),
        _ if cloud::ALL.iter().any(|cloud| cloud.id == key) => {
            let cloud = CloudId(key.into());
            let server = Server {
                id: "1".into(),
                name: Some("vm".into()),
                hostname: Some("vm".into()),
                provider_id: provider_id(&cloud, "1"),
                addresses: parse_addresses("10.0.0.5"),
            };
            world.other_cloud = Some((cloud, server));
        }
        _ => return None,
    }
    Some(())
}

fn provider_id(cloud: &CloudId, number: &str) -> Option<String> {
    match cloud.0.as_str() {
        "gce" => Some("gce://p/z/vm".into()),
        "azure" => Some(AZURE_ID.into()),
        "hetzner" => Some(format!("hcloud://{number}")),
        "proxmox" => None,
        other => Some(format!("{other}://{number}")),
    }
}

const AZURE_ID: &str =
    "azure:///subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachines/vm";

fn kubelet(world: &mut World, key: &str, value: &str) -> Option<()> {
    let kubelet = &mut world.kubelet;
    match key {
        "kubeconfig" => world.give_kubeconfig(),
        "no-kubeconfig" => world.remove_credentials(),
        "certificate" => world.certify(value),
        "serving" => kubelet.serving_certificate = present(value),
        "joining" => kubelet.has_bootstrap_token = true,
        "plugin" => kubelet.login = Login::Plugin,
        "bootstrap-login" => kubelet.login = Login::BootstrapToken,
        "wrapper" => kubelet.flags.kubeconfig = None,
        "reads-name" => kubelet.reads_our_name = true,
        "issued" => {
            world.certify(value);
            world.kubelet.has_run = false;
        }
        "unmounted" => {
            kubelet.client_certificate = Fact::absent("pki");
            (kubelet.login, kubelet.lacks_config_file, kubelet.has_run) =
                (Login::Nothing, true, false);
            world.files.retain(|path, _| !path.starts_with("/var/"));
        }
        "left" => {
            kubelet.has_run = false;
            world.running = None;
            world.remove_credentials();
            world.files.retain(|path, _| !path.starts_with("/var/"));
        }
        "has-run" => kubelet.has_run = true,
        "flag" | "computed" => {
            kubelet.flags.hostname_override = filled(value);
            kubelet.override_is_computed = key == "computed";
        }
        "in-tree" => kubelet.flags.cloud_provider = Some("aws".into()),
        "external" => kubelet.flags.cloud_provider = Some("external".into()),
        "provider-id" => kubelet.flags.provider_id = filled(value),
        "node-ip" => kubelet.flags.node_ip = filled(value),
        "own-label" => kubelet.flags.hostname_label = true,
        "kubeadm-run" | "kubeadm-waits" => {
            let needs_own_name = key == "kubeadm-waits";
            kubelet.kubeadm_run = Some(KubeadmRun { needs_own_name, ..KubeadmRun::default() });
        }
        "running" => {
            world.running = running(Flags { hostname_override: filled(value), ..Flags::default() });
        }
        "running-ip" => world.running.as_mut().unwrap().flags.node_ip = filled(value),
        "running-id" => world.running.as_mut().unwrap().flags.provider_id = filled(value),
        "running-provider" => world.running.as_mut().unwrap().flags.cloud_provider = filled(value),
        "embedded" => world.running = Some(Running { is_embedded: true, ..Running::default() }),
        "stopped" => world.running = None,
        "booted" => {
            let trouble =
                |state: TroubledState| UnitTrouble { state, last_words: Some("x".into()) };
            let unit = filled(value).map(|state| trouble(from_word(&state).unwrap()));
            world.known.health =
                Fact::present("", Health { is_booted: true, unit, ..Health::default() });
        }
        "named-by-metadata" => {
            kubelet.installer_name = Some(InstallerName { value: None, setting: key.into() });
        }
        "no-unit" => kubelet.exec_start = Fact::absent("unit"),
        "rival" => kubelet.rivals.push("rke2".into()),
        "disabled" => kubelet.disabled_by = Some("a setting".into()),
        "unclear" => kubelet.unclear.push(FaultKind::Damaged.at("config.yaml", "not YAML")),
        "k3s" | "kubespray" | "nodeadm" | "k0s" => {
            kubelet.installer = key.into();
            let setting = "its setting".into();
            kubelet.installer_name =
                filled(value).map(|name| InstallerName { value: Some(name), setting });
        }
        _ => return None,
    }
    Some(())
}

/// Our files, and whether they reach kubelet.
fn our_part(world: &mut World, key: &str, value: &str) -> Option<()> {
    let kubelet = &mut world.kubelet;
    match key {
        "saved" => world.write(paths::NAME, value),
        "unreadable-name" => world.write(paths::NAME, UNREADABLE),
        "bad-config" => world.write(paths::CONFIG, "="),
        "bad-record" => world.write(paths::RECORD, ""),
        "masked" => kubelet.drop_in = DropIn::Masked,
        "no-record" => drop(world.files.remove(paths::RECORD)),
        "no-name" => drop(world.files.remove(paths::NAME)),
        "drop-in" => kubelet.drop_in = DropIn::Installed("drop-in".into()),
        "no-drop-in" => kubelet.drop_in = DropIn::Missing,
        "loaded" => kubelet.loaded = Fact::present("", from_word(value).unwrap()),
        "delivery" => kubelet.delivery = from_word(value).unwrap(),
        "outvoted" => kubelet.delivery = Delivery::Outvoted(value.into()),
        "unused" => kubelet.unused_variables.push(value.into()),
        _ => return None,
    }
    Some(())
}

/// What only k3s and RKE2 have.
fn k3s(world: &mut World, key: &str, value: &str) -> Option<()> {
    let state: Value = match key {
        "our-file" => {
            let (name, ip) = value.split_once(',').unwrap_or((value, ""));
            let content = filled(name).map(|name| format!("node-name: {name}\nnode-ip: '{ip}'"));
            json!({"our_file": {"path": "/ours.yaml", "content": content}})
        }
        "etcd" => json!({"address_is_fixed": true, "etcd_address": filled(value)}),
        "with-node-id" => json!({"name_suffix": {"value": filled(value), "setting": key}}),
        "flannel-iface" => json!({"address_chosen_by": key}),
        "cluster-cidr" => json!({"cluster_cidr": value.split(',').collect::<Vec<_>>()}),
        "controller-off" => json!({"controller_is_off": true}),
        _ => return None,
    };
    world.set_rancher(&state);
    Some(())
}

/// `node` is this machine's Node, and `node.KEY=VALUE` changes it. `lease` gives the renewals that
/// a copy sees of the original's Lease.
fn cluster(world: &mut World, key: &str, value: &str) -> Option<()> {
    let known = &mut world.known;
    match (key, key.strip_prefix("node."), &mut known.node) {
        ("node", ..) => {
            let certified = world.kubelet.client_certificate.value().map(|name| name.as_str());
            known.node = Fact::present("API", node(certified.unwrap_or(&world.hostname)));
        }
        (_, Some(key), Fact::Present { value: node, .. }) => change_node(node, key, value),
        ("no-node", ..) => known.node = Fact::absent("API"),
        ("rejected", ..) => known.node = Fact::Failed(FaultKind::Unauthorized.at("API", "401")),
        ("lease", ..) => {
            let renewals = value.split_terminator(',').map(String::from).collect();
            known.original = Fact::present("API", Original { renewals, ..Original::default() });
        }
        _ => return None,
    }
    Some(())
}

fn filled(value: &str) -> Option<String> {
    Some(value.to_owned()).filter(|value| !value.is_empty())
}

fn present<T: std::str::FromStr<Err: std::fmt::Debug>>(value: &str) -> Fact<T> {
    Fact::present("the test", value.parse().unwrap())
}
