//! `explain`: whole screens, JSON and replay. `SNAPSHOTS=overwrite cargo test` renews the screens.

use crate::harness::*;
use snapbox::{assert_data_eq, file};

#[track_caller]
fn screen(machine: &Machine, line: &str, code: i32) -> String {
    let run = machine.run_unchanged(line, code);
    assert!(run.stdout.lines().count() <= 24, "more than one screen:\n{}", run.stdout);
    run.stdout + &run.stderr
}

#[test]
fn default_vpc_screen() {
    let (_aws, machine) = default_vpc();
    assert_data_eq!(screen(&machine, "explain", 0), file!["snapshots/default-vpc.txt"].raw());
    assert_eq!(screen(&machine, "apply --dry-run", 0), screen(&machine, "explain", 0));
}

#[test]
fn custom_domain_screen() {
    let (_aws, mut machine) = custom_domain();
    machine.env.insert(
        "KUBE_NODENAME_DNS_SERVER",
        crate::support::dns::serve(&[(PDN, [10, 0, 0, 5].into())]),
    );
    assert_data_eq!(screen(&machine, "explain", 0), file!["snapshots/custom-domain.txt"].raw());
}

#[test]
fn adopted_node_screen() {
    let (_aws, machine) = custom_domain();
    machine.set_hostname("ip-10-0-0-5.corp.example");
    machine.register("ip-10-0-0-5.corp.example");
    machine.run("apply").ok();
    assert_data_eq!(screen(&machine, "explain", 0), file!["snapshots/adopted.txt"].raw());
}

#[test]
fn invalid_name_screen() {
    assert_data_eq!(
        screen(&Machine::new("my_host"), "explain --from tag:Name,hostname", 4),
        file!["snapshots/invalid.txt"].raw()
    );
}

#[test]
fn explain_lists_exactly_what_apply_writes() {
    let (_aws, machine) = custom_domain();
    let (before, report) =
        (machine.files(), machine.run("explain -o json --node-ip ipv4").ok().json());
    machine.run("apply --node-ip ipv4").ok();
    let mut listed: Vec<_> = report["files"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| machine.path(&it.as_str().unwrap()[1..]))
        .collect();
    listed.sort();
    assert_eq!(
        machine.files().into_keys().filter(|path| !before.contains_key(path)).collect::<Vec<_>>(),
        listed
    );
    assert_eq!(report["name"], machine.saved().unwrap());
}

#[test]
fn saved_facts_replay_offline_under_new_options() {
    let (aws, machine) = custom_domain();
    machine.write(CONFIG, "node-ip = \"ipv4\"\n");
    let (text, json) = (machine.run("explain").stdout, machine.run("explain -o json").stdout);
    let asked = aws.request_count();

    // With a variable of its own, `apply` would have one more option to store. A replay asks no
    // server.
    let mut laptop = Machine::new("laptop");
    laptop.env.remove("KUBE_NODENAME_METADATA_ENDPOINT");
    laptop.write("facts.json", &json);
    let replay = |options: &str| {
        laptop.run(&format!("explain --facts {} {options}", laptop.path("facts.json").display()))
    };
    assert_eq!(replay("").ok().stdout, text);
    assert_eq!(replay("-o json").ok().stdout, json);
    replay("--from metadata-hostname").ok().prints("Node name    ip-10-0-0-5.corp.example");
    replay("--from tag:Name").exits(2).logs("do not hold it");
    assert_eq!(aws.request_count(), asked);

    for (content, cause) in [
        ("<html>", "not JSON"),
        ("{}", "no version and facts"),
        ("{\"version\": 7}", "format version 7"),
    ] {
        laptop.write("facts.json", content);
        replay("").exits(2).logs(cause);
    }
}

#[test]
fn a_failure_is_in_the_json_too() {
    let (aws, machine) = default_vpc();
    aws.imds.stop();
    let report = machine.run("explain -o json --timeout 200ms").exits(3).json();
    assert!(report["name"].is_null());
    assert_eq!(
        (&report["error"]["code"], &report["error"]["exit_code"]),
        (&"source-unanswered".into(), &3.into())
    );
}

#[test]
fn every_failure_gives_json_with_the_error() {
    let machine = Machine::new("host");
    machine.write(CONFIG, b"# caf\xe9\n");
    for (line, code) in [
        ("explain -o json --node-ip ipv4", "config-invalid"),
        ("explain --output=json --facts /no/such/file", "input-invalid"),
        ("explain --node-ip nonsense -ojson", "input-invalid"),
        ("check -o json --node /no/such/file", "input-invalid"),
        ("audit -o json --nodes /no/such/file", "input-invalid"),
    ] {
        assert_eq!(machine.run(line).exits(2).json()["error"]["code"], code, "{line}");
    }
}
