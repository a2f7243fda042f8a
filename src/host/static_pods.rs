//! The addresses that kubeadm has written into a control plane's static pods.

use crate::{
    model::{health::Advertised, network::is_usable},
    root::Root,
    yaml,
};
use serde::Deserialize;
use std::{collections::BTreeSet, net::IpAddr};

const MANIFESTS: &str = "/etc/kubernetes/manifests";
const ETCD_FLAGS: [&str; 2] = ["--listen-peer-urls=", "--advertise-client-urls="];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container {
    command: Vec<String>,
    args: Vec<String>,
}

pub fn advertised(root: &Root) -> Vec<Advertised> {
    let etcds = addresses_in(root, "etcd.yaml", &ETCD_FLAGS);
    let all = &etcds | &addresses_in(root, "kube-apiserver.yaml", &["--advertise-address="]);
    all.into_iter()
        .map(|ip| Advertised { ip, is_etcds: etcds.contains(&ip), files: files_with(root, ip) })
        .collect()
}

fn addresses_in(root: &Root, manifest: &str, flags: &[&str]) -> BTreeSet<IpAddr> {
    let manifest = root
        .text(format!("{MANIFESTS}/{manifest}"))
        .parse(|text| yaml::parse::<Manifest>(&text).map(Some));
    let containers = manifest.value().into_iter().flat_map(|manifest| &manifest.spec.containers);
    let words = containers.flat_map(|container| container.command.iter().chain(&container.args));
    let values = words.filter_map(|word| flags.iter().find_map(|flag| word.strip_prefix(flag)));
    values.flat_map(addresses).filter(|ip| is_usable(*ip)).collect()
}

/// Every address in a text, whether bare or in a URL.
fn addresses(text: &str) -> impl Iterator<Item = IpAddr> {
    let words = text.split(|c: char| !c.is_ascii_hexdigit() && c != '.' && c != ':');
    words.filter_map(|word| {
        word.parse().or_else(|_| word.rsplit_once(':').unwrap_or_default().0.parse()).ok()
    })
}

fn files_with(root: &Root, ip: IpAddr) -> Vec<String> {
    let listed = |folder: &'static str, ending: &'static str| {
        let names = root
            .list(folder)
            .unwrap_or_default()
            .into_iter()
            .filter(move |name| name.ends_with(ending));
        names.map(move |name| format!("{folder}/{name}"))
    };
    let holds_it = |path: &String| {
        root.text(path).value().is_some_and(|text| addresses(text).any(|it| it == ip))
    };
    listed(MANIFESTS, ".yaml").chain(listed("/etc/kubernetes", ".conf")).filter(holds_it).collect()
}

#[cfg(test)]
#[test]
fn addresses_are_found_whole() {
    let found: Vec<_> =
        addresses("https://10.0.0.15:2379,https://[fd00::1]:2380 host: 10.0.0.1").collect();
    assert_eq!(found, crate::model::network::parse_addresses("10.0.0.15,fd00::1,10.0.0.1"));
}
