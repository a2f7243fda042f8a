//! The addresses that kubeadm has written into a control plane's static pods.

use super::systemd::command::values_of;
use crate::{
    model::{Advertised, is_usable},
    root::Root,
    yaml,
};
use serde_json::Value;
use std::{collections::BTreeSet, net::IpAddr};

const MANIFESTS: &str = "/etc/kubernetes/manifests";
const ENDINGS: [&str; 3] = [".yaml", ".yml", ".json"];

pub fn advertised(root: &Root) -> Vec<Advertised> {
    let etcds = addresses_in(root, "etcd", &["listen-peer-urls", "advertise-client-urls"]);
    let all = &etcds | &addresses_in(root, "kube-apiserver", &["advertise-address"]);
    all.into_iter()
        .map(|ip| Advertised { ip, is_etcds: etcds.contains(&ip), files: files_with(root, ip) })
        .collect()
}

fn addresses_in(root: &Root, pod: &str, flags: &[&str]) -> BTreeSet<IpAddr> {
    let read = |ending| {
        let file = root.text(format!("{MANIFESTS}/{pod}{ending}"));
        file.parse(|text| yaml::parse::<Value>(&text).map(Some)).value().cloned()
    };
    let manifests: Vec<_> = ENDINGS.into_iter().filter_map(read).collect();
    let containers =
        manifests.iter().filter_map(|it| it["spec"]["containers"].as_array()).flatten();
    let lists = containers.flat_map(|it| [&it["command"], &it["args"]]).filter_map(Value::as_array);
    let words: Vec<_> =
        lists.flatten().filter_map(|word| Some(word.as_str()?.to_owned())).collect();
    values_of(&words, flags)
        .iter()
        .flat_map(|it| addresses(it))
        .filter(|ip| is_usable(*ip))
        .collect()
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
    ENDINGS
        .into_iter()
        .flat_map(|ending| listed(MANIFESTS, ending))
        .chain(listed("/etc/kubernetes", ".conf"))
        .filter(holds_it)
        .collect()
}

#[cfg(test)]
#[test]
fn addresses_are_found_whole() {
    let found: Vec<_> =
        addresses("https://10.0.0.15:2379,https://[fd00::1]:2380 host: 10.0.0.1").collect();
    assert_eq!(found, crate::model::parse_addresses("10.0.0.15,fd00::1,10.0.0.1"));
}
