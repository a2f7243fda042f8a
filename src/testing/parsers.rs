//! Our parsers on seeded random input: none panics, and each reads back what was written for it.

use crate::{
    cloud::{drive, openstack},
    cluster,
    host::{
        credentials, dhcp, kubelet,
        systemd::{command, syntax},
    },
    model::{Flags, NodeIpOption, ProviderIdOption, Record, Sources},
    net::backoff,
    options::{OPTIONS, Settings, file},
    yaml,
};
use proptest::{
    collection::vec,
    prelude::*,
    sample::Index,
    test_runner::{RngSeed, TestRunner},
};
use std::{cell::Cell, io::Cursor};

const CASES: u32 = 1000;

/// Runs `test` on seeded cases. It returns whether its case reached the assertions that matter, and
/// at least this share of the cases must.
#[track_caller]
pub fn for_all<S: Strategy>(share: f64, cases: S, test: impl Fn(S::Value) -> bool) {
    let config = ProptestConfig {
        cases: CASES,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let reached = Cell::new(0);
    let run = |case| {
        reached.update(|count| count + u32::from(test(case)));
        Ok(())
    };
    TestRunner::new(config).run(&cases, run).unwrap();
    assert!(
        f64::from(reached.get()) >= share * f64::from(CASES),
        "only {} of {CASES} cases count",
        reached.get()
    );
}

/// Text made of the pieces that our formats give a meaning to.
pub fn hostile_text() -> impl Strategy<Value = String> {
    let pieces = [
        "\n",
        "\r\n",
        " ",
        "\\",
        "\"",
        "'",
        "=",
        "$",
        "${",
        "{",
        "}",
        "[",
        "]",
        ",",
        ";",
        "#",
        ":",
        "- ",
        "%H",
        "\u{feff}",
        "\0",
        "é",
        "lease {",
        "option domain-name ",
        "DOMAINNAME=",
        "[Service]",
        "ExecStart=",
        "from",
        "tag:",
        "hostname",
        "users:",
        "--node-ip",
        "--hostname-override",
        "-----BEGIN CERTIFICATE-----",
        "-----END",
        "MIIB",
        "/bin/sh -c ",
        "KUBELET_NODE_IP=",
    ];
    vec(prop_oneof![4 => prop::sample::select(pieces.to_vec()).prop_map(String::from), 1 => ".{0,4}"], 0..24)
        .prop_map(|it| it.concat())
}

/// Overwrites bytes, mostly at or next to those that carry structure.
fn damage(original: &[u8], edits: &[(Index, usize, u8)]) -> Vec<u8> {
    let places: Vec<_> = (0..original.len()).filter(|index| original[*index] != 0).collect();
    let mut bytes = original.to_vec();
    for (place, offset, byte) in edits {
        bytes[(place.get(&places) + offset).min(original.len() - 1)] = *byte;
    }
    bytes
}

/// These files hold tokens and keys beside what we read.
#[test]
fn no_parser_panics_or_quotes_a_file_that_holds_secrets() {
    for_all(0.5, (hostile_text(), hostile_text()), |(before, after)| {
        let text = format!("{before}hunter2{after}");
        let causes = [
            cluster::file::parse(text.as_bytes()).err(),
            openstack::parse(&text, &["key".into()]).err(),
            credentials::node_name(&text).err(),
            credentials::user(&text).err(),
            yaml::parse::<kubelet::ConfigFile>(&text).err(),
        ];
        assert!(causes.iter().flatten().all(|cause| !cause.contains("hunter2")), "{causes:?}");

        let _ = (
            Record::parse(&text),
            file::parse(&text, &mut Vec::new()),
            dhcp::CLIENTS.map(|(.., parse)| parse(text.as_bytes())),
        );
        let _ = OPTIONS
            .iter()
            .filter(|option| Settings::default().set(option.key, &text).is_ok())
            .count();
        let assigned = syntax::assignments(&text).into_iter().map(|it| (it.key, it.value));
        Flags::parse(&command::expand(
            &text,
            &assigned.chain(syntax::service_settings(&text)).collect(),
        ));
        causes.iter().all(Option::is_some)
    });
}

#[test]
fn any_value_comes_back_from_an_environment_file_and_our_words_from_after_it() {
    for_all(1.0, hostile_text(), |text| {
        let value = syntax::append(&text, &["--ours".into()]);
        let read = syntax::assignments(&format!("A={}\nB=1\n", syntax::quote_value(&value)));
        assert_eq!(
            read.iter().map(|it| it.value.as_str()).collect::<Vec<_>>(),
            [value.as_str(), "1"]
        );
        assert_eq!(syntax::split(&value), [syntax::split(&text), vec!["--ours".into()]].concat());
        true
    });
}

#[test]
fn options_read_back_as_they_are_stored() {
    fn survives<T: std::str::FromStr<Err = String> + ToString + PartialEq + std::fmt::Debug>(
        text: String,
    ) -> bool {
        text.parse::<T>().map(|value| assert_eq!(value.to_string().parse(), Ok(value))).is_ok()
    }
    for_all(
        0.15,
        r"([a,{}-]|\{hostname\}|\{tag:a,b\}|tag:x|instance-id){1,6}",
        survives::<Sources>,
    );
    for_all(0.3, r"([a:/,{}-]|\{machine-uuid\}|\{tag:a\}|auto){1,4}", survives::<ProviderIdOption>);
    let selector = r"(10\.0\.0\.[0-9](/[0-9])?|fd00::[0-9](/64)?|interface:e[0-9]|dual|ipv4)";
    for_all(
        0.3,
        proptest::string::string_regex(&format!("{selector}(,{selector}){{0,2}}")).unwrap(),
        survives::<NodeIpOption>,
    );
}

#[test]
fn a_dhcp_packet_gives_its_domain_or_a_cause() {
    for_all(0.3, ("[a-z]{1,9}\\.example", vec(any::<u8>(), 0..64)), |(domain, rest)| {
        let packet = [
            &[0; 236][..],
            &dhcproto::v4::MAGIC,
            &[15, domain.len() as u8],
            domain.as_bytes(),
            &[0],
            &rest,
        ]
        .concat();
        let Ok(leases) = dhcp::CLIENTS[5].3(&packet) else { return false };
        // A second option 15 among the random ones continues the first.
        assert!(rest.contains(&15) || leases[0].domains == [domain], "{leases:?}");
        true
    });
}

#[test]
fn a_damaged_drive_gives_the_bytes_in_its_file_or_a_cause() {
    let read = |image: &[u8]| {
        drive::from_image(Cursor::new(image), drive::CONFIG_DRIVE.file).ok().flatten()
    };
    let metadata = include_bytes!("../../tests/fixtures/drives/meta_data.json");
    let images: [&[u8]; 3] = [
        include_bytes!("../../tests/fixtures/drives/genisoimage.iso"),
        include_bytes!("../../tests/fixtures/drives/rock-ridge-only.iso"),
        include_bytes!("../../tests/fixtures/drives/fat12.img"),
    ];
    let edit = any::<(Index, u8)>().prop_map(|(at, byte)| (at, usize::from(byte % 3), byte));
    // An image may hold the same bytes under other paths too.
    let starts = images.map(|image| {
        let is_the_file = |start: &usize| {
            let mut marked = image.to_vec();
            marked[*start] = 0;
            read(&marked).is_some_and(|bytes| bytes[0] == 0)
        };
        (0..image.len())
            .filter(|start| image[*start..].starts_with(metadata))
            .find(is_the_file)
            .unwrap()
    });
    for_all(1.0, (0..3usize, vec(edit.clone(), 1..12)), |(image, edits)| {
        let content = damage(metadata, &edits);
        let mut damaged = images[image].to_vec();
        damaged[starts[image]..][..content.len()].copy_from_slice(&content);
        assert_eq!(read(&damaged), Some(content));
        true
    });

    let misread = Cell::new(0);
    for_all(0.6, (0..3usize, vec(edit, 1..12)), |(image, edits)| {
        let start = starts[image];
        let damaged = damage(images[image], &edits);
        let Some(bytes) = read(&damaged) else { return false };
        assert!(bytes.len() <= damaged.len());
        let is_right = bytes == damaged[start..start + metadata.len()];
        misread.update(|count| count + u32::from(!is_right));
        is_right
    });
    // A damaged directory entry may give another length or place, which no reader can tell.
    assert!(misread.get() <= CASES / 20, "{} of {CASES} cases gave other bytes", misread.get());
}

#[test]
fn pauses_grow_to_a_limit_and_differ_between_machines() {
    let pauses = |seed| {
        fastrand::seed(seed);
        let mut backoff = backoff::EC2_API.throttled;
        [(); 12].map(|()| backoff.pause().as_secs_f64())
    };
    let one = pauses(1);
    let other = pauses(2);
    assert!(one[0] <= 4.0 && one[11] >= 15.0 && one.iter().all(|pause| *pause <= 30.0));
    assert!(one.iter().zip(other).all(|(ours, theirs)| *ours != theirs));
}
