//! What the fuzzer asks of the parsers that we wrote. `fuzz/run` drives it, and the test below
//! replays `fuzz/seeds/`.

use crate::{
    cloud,
    host::{
        dhcp,
        systemd::{command, environment::Values, syntax, unit::Unit},
    },
    model::{Flags, NodeIpOption, ProviderId, ProviderIdOption, Sources},
};
use std::{fmt::Debug, str::FromStr};

/// Panics if the parser does, or if it breaks a rule.
pub fn parse(parser: &str, bytes: &[u8]) {
    let text = &*String::from_utf8_lossy(bytes);
    match parser {
        "unit" => unit(text),
        "environment" => environment(text),
        "lease" => drop(dhcp::CLIENTS.map(|(.., parse)| parse(bytes))),
        "template" => {
            reads_back::<Sources>(text);
            reads_back::<ProviderIdOption>(text);
            reads_back::<NodeIpOption>(text);
        }
        "provider-id" => provider_id(text),
        _ => panic!("there is no parser {parser}"),
    }
}

fn unit(text: &str) {
    let settings = syntax::service_settings(text);
    let words = settings.iter().flat_map(|(_, value)| syntax::split_setting(value));
    let variables: Values = words
        .filter_map(|it| it.split_once('=').map(|(key, value)| (key.into(), value.into())))
        .collect();
    for (_, value) in &settings {
        Flags::parse(&command::expand(
            &Unit::default().expand_specifiers(value, Some("a.b")),
            &variables,
        ));
    }
}

/// Whatever the operator's value is, it comes back from our file, and our flag is a word of its own
/// after it.
fn environment(text: &str) {
    for assignment in syntax::assignments(text) {
        let value = syntax::append(&assignment.value, &["--ours".into()]);
        let read = syntax::assignments(&format!("A={}\n", syntax::quote_value(&value)));
        assert_eq!(read.iter().map(|it| &it.value).collect::<Vec<_>>(), [&value]);
        assert_eq!(
            syntax::split(&value),
            [syntax::split(&assignment.value), vec!["--ours".into()]].concat()
        );
    }
}

/// An option is stored as text, and must mean the same at the next start.
fn reads_back<T: FromStr<Err = String> + ToString + PartialEq + Debug>(text: &str) {
    if let Ok(value) = text.trim().parse::<T>() {
        assert_eq!(value.to_string().trim().parse(), Ok(value));
    }
}

/// The first line is the ID, and the rest a node's name.
fn provider_id(text: &str) {
    let (id, name) = text.split_once('\n').unwrap_or((text, ""));
    for controller in cloud::ALL.iter().map(|cloud| &cloud.controller) {
        assert!((controller.instance_in)(id).is_none() || cloud::owner_of(id).is_some());
        let _ = ((controller.misfit)(name, id), (controller.could_find)(name));
    }
    if let Ok(id) = id.parse::<ProviderId>() {
        assert_eq!(syntax::split(id.as_str()), [id.as_str()]);
    }
}

#[cfg(test)]
#[test]
fn the_seeds_pass() {
    let list = |folder: std::path::PathBuf| {
        std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
    };
    let seeds: Vec<_> =
        list(concat!(env!("CARGO_MANIFEST_DIR"), "/fuzz/seeds").into()).flat_map(list).collect();
    assert!(seeds.len() >= 5);
    for seed in seeds {
        println!("{}", seed.display());
        let parser = seed.parent().and_then(|folder| folder.file_name()?.to_str()).unwrap();
        parse(parser, &std::fs::read(&seed).unwrap());
    }
}
