//! `generate`, and the examples in `ignition/` and `cloud-init/`. `SNAPSHOTS=overwrite cargo test`
//! renews them.

use crate::harness::*;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;
use sha2::{Digest, Sha256};
use snapbox::{Data, assert_data_eq};
use std::process::Command;

const URL: &str = "https://downloads.example/kube-nodename";

/// It reads no file and asks no server.
fn generate(arguments: &[&str]) -> Run {
    Run::of(Command::new(BINARY).env_clear().arg("generate").args(arguments))
}

#[test]
fn the_shipped_examples_are_in_step_with_the_units() {
    for (file, what) in [
        ("ignition/flatcar.ign", "ignition --os flatcar"),
        ("ignition/flatcar.bu", "butane --os flatcar"),
        ("ignition/fcos.ign", "ignition --os fcos"),
        ("ignition/fcos.bu", "butane --os fcos"),
        ("cloud-init/user-data.yaml", "cloud-init"),
    ] {
        let line = format!("{what} --url {URL} --sha256 {} --node-ip ipv4", "0".repeat(64));
        let run = generate(&line.split(' ').collect::<Vec<_>>());
        assert!(run.ok().stdout.len() < 16 * 1024);
        let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
        assert_data_eq!(
            run.stdout,
            Data::read_from(&path, Some(snapbox::data::DataFormat::Text)).raw()
        );
    }
}

#[test]
fn any_value_stays_text_in_every_format() {
    let from = r#"tag:a: 'b' "c" \ $(d) #e"#;
    let document = |format| -> Value {
        serde_saphyr::from_str(&generate(&[format, "--url", URL, "--from", from]).ok().stdout)
            .unwrap()
    };
    let (ignition, butane, cloud_init) =
        (document("ignition"), document("butane"), document("cloud-init"));

    let config = butane["storage"]["files"][1]["contents"]["inline"].as_str().unwrap();
    assert_eq!(config.parse::<toml_edit::DocumentMut>().unwrap()["from"].as_str(), Some(from));
    assert_eq!(
        ignition["storage"]["files"][1]["contents"]["source"],
        format!("data:;base64,{}", BASE64_STANDARD.encode(config))
    );
    assert_eq!(cloud_init["bootcmd"][0][6], config);
    assert_eq!(
        (&ignition["systemd"], &ignition["storage"]["files"][0]),
        (&butane["systemd"], &butane["storage"]["files"][0])
    );

    let hash: String = Sha256::digest(std::fs::read(BINARY).unwrap())
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    assert_eq!(
        ignition["storage"]["files"][0]["contents"]["verification"]["hash"],
        format!("sha256-{hash}")
    );
}

#[test]
fn what_cannot_work_as_user_data_is_refused() {
    let hash = "a".repeat(64);
    let long = format!("{URL}/{}", "x".repeat(16 * 1024));
    for (url, more, cause) in [
        (URL, ["--sha256", "abc"], "64 hexadecimal digits"),
        (URL, ["--name", "node-1"], "belongs to one machine"),
        (URL, ["--node-ip", "10.0.0.5"], "belongs to one machine"),
        ("s3://bucket/key", ["--sha256", &hash], "http, https"),
        (&long, ["--sha256", &hash], "EC2 takes 16384"),
    ] {
        assert_eq!(
            generate(&[&["cloud-init", "--url", url], &more[..]].concat())
                .exits(2)
                .logs(cause)
                .stdout,
            ""
        );
    }
}

#[test]
fn the_man_page_and_completions_cover_the_command_line() {
    generate(&["man"])
        .ok()
        .prints(".TH kube-nodename 1")
        .prints("uninstall")
        .prints(r"\-\-force")
        .prints(r"\-\-ec2\-api");
    for shell in ["bash", "zsh", "fish"] {
        generate(&["completions", shell]).ok().prints("pre-start").prints("provider-id");
    }
}
