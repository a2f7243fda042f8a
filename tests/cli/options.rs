//! Flags, variables, the configuration file, and files as people save them.

use crate::harness::*;

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let (_aws, mut machine) = default_vpc();
    machine
        .write(CONFIG, "from = [\"tag:None\", \"instance-id\"]\nec2-api = \"off\"\ntimeout = 30\n");
    assert_eq!(machine.print("name"), ID);
    machine.env.insert("KUBE_NODENAME_FROM", "hostname".into());
    assert_eq!(machine.print("name"), "ip-10-0-0-5");
    assert_eq!(machine.print("name --from private-dns"), PDN);
    machine.env.insert("KUBE_NODENAME_CLOUD", "gcp".into());
    machine
        .run_unchanged("apply", 2)
        .logs(r#"KUBE_NODENAME_CLOUD: "gcp" is not one of auto, aws, openstack, gce, azure"#);
}

#[test]
fn apply_stores_naming_options_and_keeps_comments() {
    let (_aws, machine) = default_vpc();
    machine.write(CONFIG, "# Ours.\nfrom = \"hostname\" # for now\n");
    machine.run("apply --from instance-id --node-ip ipv4 --timeout 9s --provider-id none").ok();
    assert_eq!(
        machine.read(CONFIG).unwrap(),
        "# Ours.\nfrom = \"instance-id\" # for now\nnode-ip = \"ipv4\"\nprovider-id = \"none\"\n"
    );
    machine.write(CONFIG, "# Only a comment");
    machine.run("apply --cloud aws").ok();
    assert_eq!(machine.read(CONFIG).unwrap(), "# Only a comment\ncloud = \"aws\"\n");
}

#[test]
fn a_linked_configuration_stays_linked() {
    let machine = Machine::new("host");
    machine.write("srv/node.toml", "cloud = \"none\"\n");
    machine.link(CONFIG, "/srv/node.toml");
    machine.run("apply --from short-hostname").ok();
    assert!(
        machine.path(CONFIG).is_symlink()
            && machine.read("srv/node.toml").unwrap().contains("short-hostname")
    );
}

#[test]
fn a_bad_configuration_names_its_line_and_cause() {
    for (text, cause) in [
        (&b"\n\nform = \"hostname\"\n"[..], "line 3: form: unknown key"),
        (b"from = \"hostnam\"", "unknown source \"hostnam\""),
        (b"from = \"{hostname\"", "unclosed"),
        (b"cloud = \"none\"\ncloud = aws", "line 2: not valid TOML"),
        (b"ec2-api = false", "expected text in quotes, found boolean"),
        (b"name = \"node-1\"", "clones would inherit it"),
        (b"node-ip = \"10.0.0.5\"", "clones would inherit it"),
        (b"timeout = \"soon\"", "a duration such as 30s"),
        (b"from = instance-id # stable", "add quotes, as in from = \"instance-id\""),
        (b"node-ip = 10.0.0.0/8", "add quotes"),
    ] {
        let machine = Machine::new("host");
        machine.write(CONFIG, text);
        for command in ["apply", "pre-start", "explain", "print name"] {
            machine.run_unchanged(command, 2).logs(CONFIG).logs(cause);
        }
    }
}

/// The same text with CRLF, a byte-order mark, blank lines, stray spaces, and no last newline.
fn variants(text: &str) -> [String; 5] {
    [
        text.replace('\n', "\r\n"),
        format!("\u{feff}{text}"),
        format!("\n\n{text}\n\n"),
        format!(" \t{}", text.replace('\n', "  \n")),
        text.trim_end().into(),
    ]
}

#[test]
fn our_files_read_the_same_however_they_were_saved() {
    for text in variants("Node-1\n") {
        let machine = Machine::new("host");
        machine.write(NAME, &text);
        assert_eq!(
            (machine.start(), machine.saved().unwrap()),
            ("node-1".into(), "node-1".into()),
            "{text:?}"
        );
    }
    for text in variants("from = \"short-hostname\"\n") {
        let machine = Machine::new("host.example");
        machine.write(CONFIG, &text);
        machine.run("apply --node-ip ipv4").ok();
        assert_eq!(
            (machine.start(), machine.delivered("KUBELET_NODE_IP")),
            ("host".into(), "10.0.0.5".into()),
            "{text:?}"
        );
    }
}

#[test]
fn an_environment_file_reads_as_systemd_reads_it_and_an_ignored_line_is_named() {
    for text in variants("KUBELET_EXTRA_ARGS=\"--hostname-override=flag\"\n") {
        let machine = Machine::new("host");
        machine.write(EXTRA_ARGS, &text);
        let run = machine.run("print name");
        if text.starts_with('\u{feff}') {
            assert_eq!(
                run.logs("a byte-order mark makes systemd ignore").logs(EXTRA_ARGS).stdout,
                "host\n"
            );
        } else {
            assert_eq!((&*run.stdout, &*run.stderr), ("flag\n", ""), "{text:?}");
        }
    }
    let machine = Machine::new("host");
    machine.write(EXTRA_ARGS, "export KUBELET_EXTRA_ARGS=--v=2\n");
    machine.run("apply").ok().logs("\"export KUBELET_EXTRA_ARGS\"");
    machine.write(EXTRA_ARGS, format!("KEY=wrapped\n{SECRET}/base64==\n"));
    machine.run("apply").ok().logs("kubelet line 2: systemd ignores it");
}

#[test]
fn a_damaged_name_file_is_named_and_kept() {
    for (text, cause) in [
        ("one\ntwo\n", "more than one line"),
        ("<html>\n", "contains '<'"),
        ("localhost\n", "placeholder"),
    ] {
        let machine = Machine::new("host");
        machine.write(NAME, text);
        machine.steps_aside("").logs("/etc/kubernetes/node is not a valid").logs(cause);
    }
    let machine = Machine::new("host");
    machine.write(NAME, "\n");
    assert_eq!(machine.start(), "host", "an empty file holds no name to lose");
}

#[test]
fn oversized_and_special_files_are_refused() {
    for (file, code) in [(CONFIG, 2), (NAME, 4), (RECORD, 4)] {
        let machine = Machine::new("host");
        machine.write(file, "");
        std::fs::File::create(machine.path(file)).unwrap().set_len(1 << 40).unwrap();
        machine.run("apply").exits(code).logs(file).logs("larger than the limit of 1024 KiB");
        machine.remove(file);
        assert!(
            std::process::Command::new("mkfifo")
                .arg(machine.path(file))
                .status()
                .unwrap()
                .success()
        );
        machine.run("apply").exits(code).logs("not a regular file");
    }
}

#[test]
fn bad_usage_is_exit_2_and_a_closed_pipe_is_no_error() {
    let machine = Machine::new("host");
    for line in [
        "frobnicate",
        "print",
        "apply --facts file",
        "apply --timeout 0s",
        "apply --provider-id a;b",
        "apply --from x",
    ] {
        machine.run_unchanged(line, 2);
    }
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(Run::of(machine.prepare("explain").stdout(writer)).ok().stderr, "");
}
