//! No parser panics, whatever it is fed.

use super::{
    backoff, dhcp,
    kubelet::{self, credentials, unit},
    openstack::{self, drive},
};
use crate::{
    config,
    model::{kubelet::Flags, node::Node, options::Settings, record::Record, source::Sources},
    systemd,
};
use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};
use std::io::Cursor;

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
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

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn text_parsers_answer_or_name_a_cause(text in hostile_text()) {
        let mut causes = vec![
            Record::parse(&text).err(),
            Node::parse(&text).err(),
            openstack::parse(&text, &["key"]).err(),
            credentials::node_name(&text).err(),
            kubelet::yaml::<credentials::Kubeconfig>(&text).err(),
            kubelet::yaml::<kubelet::ConfigFile>(&text).err(),
        ];
        causes.extend(dhcp::CLIENTS.map(|(.., parse)| parse(text.as_bytes()).err()));
        causes.extend(Settings::KEYS.map(|key| Settings::default().set(key, &text).err()));
        let mut problems = Vec::new();
        config::from_file(&text, &mut problems);
        prop_assert!(causes.into_iter().flatten().chain(problems).all(|cause| !cause.is_empty()));

        let assigned = systemd::assignments(&text).into_iter().map(|it| (it.key, it.value));
 let environment = assigned.chain(unit::service_settings(&text)).collect();
        let flags = Flags::parse(&kubelet::command::expand(&text, &environment));
        prop_assert_ne!(flags.hostname_override.as_deref(), Some(""));
    }

    #[test]
    fn sources_read_back_as_they_are_stored(text in r"([a,{}-]|\{hostname\}|\{tag:a,b\}|tag:x|instance-id){1,6}") {
        if let Ok(sources) = text.parse::<Sources>() {
            prop_assert_eq!(sources.to_string().parse(), Ok(sources));
        }
    }

    #[test]
    fn any_dhcp_packet_gives_clean_domains_or_a_cause(options in vec(any::<u8>(), 0..64)) {
        let packet = [&[0; 236][..], &dhcproto::v4::MAGIC, &options].concat();
        for lease in dhcp::CLIENTS.iter().flat_map(|(.., parse)| parse(&packet)).flatten() {
            prop_assert!(lease.domains.iter().all(|domain| domain.chars().all(|c| c.is_ascii_graphic())));
        }
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_damaged_drive_ends_in_bytes_or_a_cause(edits in vec(any::<(Index, u8)>().prop_map(|(at, byte)| (at, usize::from(byte % 3), byte)), 1..12)) {
        let images: [&[u8]; 3] = [
            include_bytes!("../../tests/fixtures/drives/genisoimage.iso"),
            include_bytes!("../../tests/fixtures/drives/rock-ridge-only.iso"),
            include_bytes!("../../tests/fixtures/drives/fat12.img"),
        ];
        for image in images {
            match drive::from_image(Cursor::new(damage(image, &edits))) {
                Ok(bytes) => prop_assert!(bytes.len() <= 1 << 20),
                Err(cause) => prop_assert!(cause.contains("ISO 9660")),
            }
        }
    }
}

#[test]
fn pauses_grow_to_a_limit_and_differ_between_machines() {
    let pauses = |seed| {
        fastrand::seed(seed);
        let mut backoff = backoff::EC2_API.throttled;
        [(); 12].map(|()| backoff.pause().as_secs_f64())
    };
    let (one, other) = (pauses(1), pauses(2));
    assert!(one[0] <= 1.0 && one[11] >= 15.0 && one.iter().all(|pause| *pause <= 30.0));
    assert!(one.iter().zip(other).all(|(ours, theirs)| *ours != theirs));
}
