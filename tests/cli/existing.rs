//! Nodes that already have a name, and promise 4.

use crate::harness::*;
use base64::{Engine, prelude::BASE64_STANDARD};
use std::{fs, os::unix::prelude::*, process::Command};

const OLD: &str = "ip-10-0-0-5.corp.example";
const SERVING: &str = "var/lib/kubelet/pki/kubelet-server-current.pem";
const KUBEADM_FLAGS: &str = "var/lib/kubelet/kubeadm-flags.env";

#[test]
fn the_name_is_adopted_from_every_kind_of_credentials() {
    let pem = certificate(&format!("system:node:{OLD}"));
    let setups: [&dyn Fn(&Machine); 5] = [
        &|machine| machine.register(OLD),
        &|machine| {
            machine.write(
                KUBECONFIG,
                kubeconfig(&format!("client-certificate-data: {}", BASE64_STANDARD.encode(&pem))),
            )
        },
        &|machine| {
            machine.write(KUBECONFIG, kubeconfig("client-certificate: pki/node.crt"));
            machine.write("etc/kubernetes/pki/node.crt", pem.replace('\n', "\r\n"));
        },
        &|machine| {
            machine.write(KUBECONFIG, kubeconfig("exec: {command: aws}"));
            machine.write(SERVING, &pem);
        },
        &|machine| {
            machine.write(EXTRA_ARGS, "KUBELET_EXTRA_ARGS=--cert-dir /srv/pki\n");
            machine.write("srv/pki/kubelet-client-current.pem", &pem);
        },
    ];
    for setup in setups {
        let (_aws, machine) = custom_domain();
        setup(&machine);
        machine.run("apply").ok().prints("credentials").prints(PROVIDER_ID);
        assert_eq!((machine.saved().unwrap(), machine.start()), (OLD.into(), OLD.into()));
    }
}

#[test]
fn a_stale_rotated_file_counts_only_if_kubelet_rotates() {
    let machine = Machine::new("host");
    machine.register("rotated");
    machine.write(KUBECONFIG, kubeconfig("client-certificate: /node.crt"));
    machine.write("node.crt", certificate("system:node:configured"));
    assert_eq!(machine.print("name"), "rotated");
    machine.write("var/lib/kubelet/config.yaml", "kind: KubeletConfiguration\n");
    assert_eq!(machine.print("name"), "configured");
}

#[test]
fn a_certificate_that_is_no_nodes_is_passed_over_and_a_damaged_one_is_not() {
    let machine = Machine::new("host");
    machine.write(SERVING, certificate("host@1700000000"));
    assert_eq!(machine.print("name"), "host");
    machine.write(SERVING, "-----BEGIN CERTIFICATE-----\nsecret==\n-----END CERTIFICATE-----\n");
    machine.write(KUBECONFIG, kubeconfig("token: secret"));
    machine.run_unchanged("apply", 4).logs("credentials are damaged").logs(SERVING);
    machine.remove(SERVING);
    machine.write(KUBECONFIG, "users: secret-token\n");
    machine.run_unchanged("apply", 4).logs("kubelet.conf: unexpected YAML");
    machine.run("apply --name known").ok();
    assert_eq!(machine.start(), "known");
}

#[test]
fn each_rule_beats_the_next() {
    let machine = Machine::new("from-hostname");
    assert_eq!(machine.print("name"), "from-hostname");
    machine.start_kubelet("--hostname-override=running");
    assert_eq!(
        machine.print("name"),
        "from-hostname",
        "a kubelet with no kubeconfig has registered nothing"
    );
    machine.write(KUBECONFIG, kubeconfig("token: secret"));
    assert_eq!(machine.print("name"), "running");
    machine.write(NAME, "saved\n");
    assert_eq!(machine.print("name"), "saved");
    machine.write(
        KUBEADM_FLAGS,
        "KUBELET_KUBEADM_ARGS=\"--hostname-override=first --hostname_override Flag\"\n",
    );
    assert_eq!(machine.print("name"), "flag");
    machine.write(SERVING, certificate("system:node:serving"));
    assert_eq!(machine.print("name"), "serving");
    assert_eq!(machine.print("name --name given"), "given");
    machine.register("client");
    assert_eq!(machine.print("name"), "client");
    machine.run_unchanged("apply --name given", 4).logs("registered as client");
    machine.run("apply").ok().logs(r#"warning: /etc/kubernetes/node has "saved""#);
    assert_eq!(machine.saved().unwrap(), "client");
}

#[test]
fn what_a_given_name_overrules_does_not_come_back_at_the_next_start() {
    let machine = Machine::new("host");
    machine.write(KUBEADM_FLAGS, "KUBELET_KUBEADM_ARGS=--hostname-override=flag\n");
    machine.write(SERVING, certificate("system:node:serving"));
    machine.run("apply --name given").ok().logs("another --hostname-override");
    assert_eq!([machine.start(), machine.start()], ["given", "given"]);
    machine.write(KUBEADM_FLAGS, "KUBELET_KUBEADM_ARGS=--hostname-override=joined-as\n");
    assert_eq!(machine.start(), "joined-as");
}

#[test]
fn an_in_tree_provider_ignores_the_override_and_so_do_we() {
    for (provider, name) in [("aws", PDN), ("vsphere", "ip-10-0-0-5")] {
        let (_aws, machine) = default_vpc();
        let flags = format!("--cloud-provider={provider} --hostname-override=ignored");
        machine.write(EXTRA_ARGS, format!("KUBELET_EXTRA_ARGS={flags}\n"));
        machine.write(KUBECONFIG, kubeconfig("token: secret"));
        machine.start_kubelet(&flags);
        machine.run("apply --from instance-id").ok().prints("the running kubelet uses it");

        machine.remove("proc/812");
        machine.write(EXTRA_ARGS, "KUBELET_EXTRA_ARGS=--cloud-provider=external\n");
        assert_eq!(machine.start(), name);
    }
}

#[test]
fn options_change_the_name_only_before_joining() {
    let (_aws, machine) = default_vpc();
    assert_eq!([machine.start(), machine.start()], [PDN, PDN]);
    machine.run("apply --from instance-id").ok();
    assert_eq!(machine.start(), ID);
    machine.register(ID);
    machine.run("apply --from hostname").ok().logs("does not rename this node");
    assert_eq!(machine.start(), ID);
}

#[test]
fn a_registered_node_starts_whatever_is_wrong_with_us() {
    let damages = [
        (CONFIG, "nodeip = \"ipv4\"\n", 2, "config-invalid"),
        (CONFIG, "node-ip = ipv4\n", 2, "config-invalid"),
        (RECORD, "{\"version\": 1, \"na", 4, "record-damaged"),
        (RECORD, "{\"version\": 99}", 4, "record-damaged"),
    ];
    for (file, text, apply_exit, code) in damages {
        let (_aws, machine) = default_vpc();
        machine.run("apply --node-ip ipv4").ok();
        machine.register(PDN);
        machine.write(file, text);
        machine.run("pre-start").ok().logs("warning:").logs(file);
        assert_eq!(
            machine.delivered("KUBELET_EXTRA_ARGS"),
            format!("\"--hostname-override={PDN} --provider-id={PROVIDER_ID} --node-ip=10.0.0.5\"")
        );
        assert_eq!(machine.read(file).unwrap(), text, "the evidence stays");
        machine.run_unchanged("apply", apply_exit).logs(file);
        machine.run("check -o json").exits(4).finds(&format!("error {code}"));
    }
}

#[test]
fn a_registered_node_starts_without_metadata_or_its_address() {
    let (aws, mut machine) = default_vpc();
    machine.register(OLD);
    aws.imds.stop();
    machine.write(NAME, "not a name\n");
    machine.write(CONFIG, "node-ip = \"ipv4\"\n");
    machine.env.insert("KUBE_NODENAME_NAME", "other".into());
    machine.run("pre-start").ok().logs("warning: cannot get AWS metadata");
    assert_eq!(machine.delivered("KUBELET_EXTRA_ARGS"), format!("\"--hostname-override={OLD}\""));

    machine.env.remove("KUBE_NODENAME_NAME");
    aws.imds.resume();
    machine.run("apply --node-ip none").ok();
    machine.write(CONFIG, "node-ip = \"ipv4\"\n");
    machine.set_addresses(&["10.0.0.6"]);
    machine.run("pre-start").ok().logs("warning: the node IP 10.0.0.5 is on no interface");
    assert_eq!(
        machine.delivered("KUBELET_EXTRA_ARGS"),
        format!("\"--hostname-override={OLD} --provider-id={PROVIDER_ID}\"")
    );
    machine.run_unchanged("apply", 4);
}

#[test]
fn a_held_lock_does_not_stop_a_registered_node() {
    let machine = Machine::new("host");
    machine.run("apply").ok();
    let lock = fs::File::open(machine.path("run/kube-nodename/lock")).unwrap();
    lock.lock().unwrap();
    machine.run_unchanged("pre-start --timeout 100ms --from hostname", 3).logs("another run");
    machine.register("host");
    machine.write("run/kube-nodename/.kubelet.env.tmp", "the holder's");
    assert_eq!(machine.start(), "host");
    assert_eq!(machine.read("run/kube-nodename/.kubelet.env.tmp").unwrap(), "the holder's");
}

#[test]
fn unreadable_is_not_absent() {
    let machine = Machine::new("host");
    machine.register("registered");
    let set_mode = |file, mode| {
        fs::set_permissions(machine.path(file), fs::Permissions::from_mode(mode)).unwrap()
    };
    set_mode("", 0o755);
    set_mode("var/lib/kubelet/pki/kubelet-client-1.pem", 0o000);
    // Root reads anything, so it runs the program as nobody, from a place that nobody may enter.
    assert!(
        Command::new("cp").arg(BINARY).arg(machine.path("program")).status().unwrap().success()
    );
    let run = |arguments: &[&str]| {
        let mut command = machine.command(machine.path("program"), arguments);
        if machine.root().metadata().unwrap().uid() == 0 {
            command.uid(65534).gid(65534);
        }
        Run::of(&mut command)
    };
    run(&["explain"]).ok().prints("host  (incomplete: run as root)");
    assert_eq!(run(&["explain", "-o", "json"]).json()["incomplete"], true);
    assert_eq!(run(&["print", "name"]).exits(1).logs("kubelet-client-current.pem").stdout, "");
    run(&["reset"]).exits(1).logs("run as root");
}

#[test]
fn a_uuid_that_not_even_the_machines_root_can_read_is_none() {
    let machine = Machine::new("lxc");
    machine.write("etc/machine-id", "ours\n");
    assert!(
        Command::new("cp").arg(BINARY).arg(machine.path("program")).status().unwrap().success()
    );
    let is_root = machine.root().metadata().unwrap().uid() == 0;
    if is_root {
        assert!(
            Command::new("chown")
                .arg("-R")
                .arg("65534")
                .arg(machine.root())
                .status()
                .unwrap()
                .success()
        );
    }
    fs::set_permissions(machine.path(UUID), fs::Permissions::from_mode(0o000)).unwrap();
    for _ in 0..2 {
        let mut command = machine.command(machine.path("program"), &["pre-start"]);
        Run::of(if is_root { command.uid(65534) } else { &mut command }).ok().lacks("warning");
    }
    assert_eq!(machine.record()["fingerprint"], "machine-id:ours");
}

#[test]
fn stored_files_of_format_1_still_open() {
    let (aws, machine) = default_vpc();
    let record = include_str!("../fixtures/format-1/node.json");
    machine.write(RECORD, record);
    machine.write(CONFIG, include_str!("../fixtures/format-1/kube-nodename.toml"));
    machine.write(NAME, format!("tools-{ID}\n"));
    machine.register(&format!("tools-{ID}"));
    assert_eq!(machine.start(), format!("tools-{ID}"));
    assert_eq!((machine.record(), aws.request_count()), (serde_json::from_str(record).unwrap(), 0));
    let facts = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1/explain.json");
    machine
        .run(&format!("explain --facts {facts}"))
        .ok()
        .prints(&format!("Node name    tools-{ID}"));
}
