//! Other programs' files are read as those programs read them.

use crate::harness::*;
use std::{fs, os::unix::fs::PermissionsExt, process::Command};

const KUBELET_CONFIG: &str = "var/lib/kubelet/config.yaml";
const THEIRS: &str = "aws:///i-0123456789abcdef0";

#[test]
fn rotation_is_read_with_gos_booleans() {
    for (words, name) in
        [("False 0 f F FALSE false", "configured"), ("True 1 t T TRUE true", "rotated")]
    {
        for word in words.split(' ') {
            let machine = Machine::new("host");
            machine.register("rotated");
            machine.write(KUBECONFIG, kubeconfig("client-certificate: /node.crt"));
            machine.write("node.crt", certificate("system:node:configured"));
            machine.write(EXTRA_ARGS, format!("KUBELET_EXTRA_ARGS=--rotate-certificates={word}\n"));
            assert_eq!(machine.print("name"), name, "{word}");
        }
    }
}

#[test]
fn kubelets_provider_id_stands_in_any_yaml_that_kubelet_reads() {
    for (file, text) in [
        (KUBELET_CONFIG, "rotateCertificates: yes\nproviderID: ID\n"),
        (KUBELET_CONFIG, "providerID: other\nproviderID: ID\n"),
        (KUBELET_CONFIG, "base: &base {providerID: ID}\n<<: *base\n"),
        (KUBELET_CONFIG, "\u{feff}---\r\nproviderID: 'ID'\r\n"),
        (KUBELET_CONFIG, "{\"providerID\": \"ID\"}"),
        ("etc/kubelet.d/a/b/10-id.conf", "providerID: ID\n"),
    ] {
        let (_aws, machine) = default_vpc();
        machine.write(EXTRA_ARGS, "KUBELET_EXTRA_ARGS=--config-dir /etc/kubelet.d\n");
        machine.write(
            file,
            text.replace(" ID", &format!(" {THEIRS}"))
                .replace("'ID'", THEIRS)
                .replace("\"ID\"", THEIRS),
        );
        assert_eq!(machine.print("provider-id"), THEIRS, "{text}");
        assert!(!machine.print("kubelet-args").contains("provider-id"), "{text}");
    }
}

#[test]
fn a_config_that_we_cannot_make_out_is_not_overruled() {
    let (_aws, machine) = default_vpc();
    machine.write(KUBELET_CONFIG, "providerID: [unclosed\n");
    machine
        .run("print kubelet-args")
        .ok()
        .logs("We add nothing that might overrule it")
        .lacks("--provider-id");
}

#[test]
fn a_flag_is_found_wherever_systemd_finds_it() {
    let setting =
        b"# caf\xe9\n[Service]\nEnvironment=KUBELET_KUBEADM_ARGS=--hostname-override=theirs\n";
    for folder in [
        "etc/systemd/system/kubelet.service.d",
        "etc/systemd/system/service.d",
        "etc/systemd/system.control/kubelet.service.d",
        "run/systemd/generator/kubelet.service.d",
        "run/systemd/transient/kubelet.service.d",
        "usr/local/lib/systemd/system/service.d",
    ] {
        let machine = Machine::new("host");
        machine.write(&format!("{folder}/50-name.conf"), setting);
        assert_eq!(machine.print("name"), "theirs", "{folder}");
    }
    for (setting, name) in [
        ("EnvironmentFile=-/etc/kubelet/*.env", "theirs"),
        ("EnvironmentFile=%E/kubelet/a.env", "theirs"),
        ("EnvironmentFile=/etc/kubelet/a.env\nUnsetEnvironment=KUBELET_KUBEADM_ARGS", "host"),
        ("EnvironmentFile=/etc/kubelet/a.env\nEnvironmentFile=", "host"),
    ] {
        let machine = Machine::new("host");
        machine.write("etc/kubelet/a.env", "KUBELET_KUBEADM_ARGS=--hostname-override=theirs\n");
        machine.write(
            "etc/systemd/system/kubelet.service.d/50-name.conf",
            format!("[Service]\n{setting}\n"),
        );
        assert_eq!(machine.print("name"), name, "{setting}");
    }
}

#[test]
fn empty_certificate_data_counts_as_unset() {
    let machine = Machine::new("host");
    machine.write(
        KUBECONFIG,
        kubeconfig("client-certificate-data: \"\"\n    client-certificate: /node.crt"),
    );
    machine.write("node.crt", certificate("system:node:certified"));
    assert_eq!(machine.print("name"), "certified");
}

#[test]
fn an_unquoted_value_is_told_to_add_quotes() {
    let machine = Machine::new("host");
    machine.write(CONFIG, "from = instance-id\n");
    machine.run_unchanged("apply", 2).logs("add quotes, as in from = \"instance-id\"");
}

#[test]
fn our_modes_do_not_follow_the_umask() {
    let machine = Machine::new("host");
    Run::of(
        &mut machine.command("/bin/sh", &["-c", "umask 027 && exec \"$0\" apply \"$@\"", BINARY]),
    )
    .ok();
    for file in [NAME, DROP_IN, NODE_ENV].map(|file| machine.path(file)) {
        let mode =
            |path: &std::path::Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        assert_eq!((mode(&file), mode(file.parent().unwrap())), (0o644, 0o755), "{file:?}");
    }
}

#[test]
fn a_metadata_value_cannot_forge_a_line() {
    let (aws, machine) = default_vpc();
    aws.set("tags/instance", "Name");
    aws.set("tags/instance/Name", "a\nNode name    forged\x1b[2J");
    machine
        .run("explain --from tag:Name,hostname")
        .ok()
        .lacks("\nNode name    forged")
        .lacks("\x1b");
}

#[test]
fn a_flood_of_faults_gives_a_short_report() {
    let machine = Machine::new("host");
    machine.write(EXTRA_ARGS, "export A=1\n".repeat(50_000));
    machine.run("explain").ok().prints("ignores 49990 more lines");
    machine.write(CONFIG, (0..50_000).map(|key| format!("k{key} = 1\n")).collect::<String>());
    machine.run("apply").exits(2).logs("and 49990 more");
}

#[test]
fn a_pipe_in_place_of_the_lock_is_an_error_and_no_hang() {
    let machine = Machine::new("host");
    fs::create_dir_all(machine.path("run/kube-nodename")).unwrap();
    assert!(
        Command::new("mkfifo")
            .arg(machine.path("run/kube-nodename/lock"))
            .status()
            .unwrap()
            .success()
    );
    machine.run("apply").exits(1).logs("cannot write /run/kube-nodename/lock");
}

#[test]
fn uninstall_removes_every_copy_of_the_drop_in() {
    let (machine, copy) = (Machine::new("host"), DROP_IN.replace("etc/", "usr/lib/"));
    machine.run("apply").ok();
    machine.write(&copy, machine.read(DROP_IN).unwrap());
    machine.run("uninstall").ok().logs(DROP_IN).logs(&copy);
    assert_eq!((machine.read(DROP_IN), machine.read(&copy)), (None, None));
}
