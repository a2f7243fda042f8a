//! A secret in any flag, variable or file of an installer's reaches no output of ours.

use crate::{harness::*, support::installer};
use std::{fs, os::unix::fs::PermissionsExt, path::Path};

const FLAGS: &str = "--token secret-1 --token=secret-2 --node-labels=key=secret-3 secret-4";
const VARIABLES: [&str; 9] = [
    "KUBELET_EXTRA_ARGS",
    "KUBELET_KUBEADM_ARGS",
    "KUBELET_CLOUDPROVIDER",
    "KUBELET_ARGS",
    "DAEMON_ARGS",
    "NODEADM_KUBELET_ARGS",
    "K3S_TOKEN",
    "K3S_VPN_AUTH",
    "RKE2_TOKEN",
];
const RANCHER_CONFIG: &str = "token: secret-5\nvpn-auth: name=tailscale,joinKey=secret-6\nkubelet-arg: [key=secret-7]\n\
                              datastore-endpoint: mysql://user:secret-8@db\nnode-label: [key=secret-9]\n";

/// Adds secrets to each file below this folder, in that file's own syntax.
fn plant(folder: &Path) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            plant(&path);
            continue;
        }
        let text = fs::read_to_string(&path).unwrap();
        let planted = if text.contains("[Service]") {
            let with_flags =
                |line: &str| match line.split_once(' ').filter(|_| line.starts_with("ExecStart=/"))
                {
                    Some((program, rest)) => format!("{program} {FLAGS} {rest}\n"),
                    None => format!("{line}\n"),
                };
            let variables: String =
                VARIABLES.iter().map(|name| format!("Environment=\"{name}={FLAGS}\"\n")).collect();
            format!(
                "[Service]\n{variables}ExecStartPre=/bin/login secret-10\n{}",
                text.lines().map(with_flags).collect::<String>()
            )
        } else if text.starts_with("--") {
            format!("{text}{FLAGS}\n")
        } else if text.contains('=') {
            text.replace("=\"--", &format!("=\"{FLAGS} --"))
                + "TOKEN=secret-11\nexport KEY=secret-12\nsecret/13==\n"
        } else {
            text + "token: secret-14\n"
        };
        fs::write(path, planted).unwrap();
    }
}

/// The harness fails any run that prints a secret.
fn run_every_command(machine: &Machine) {
    let explained = machine.run("explain -v -o json").json();
    assert!(explained["facts"]["kubelet"]["exec_start"]["value"].is_string(), "{explained}");
    for line in [
        "explain",
        "apply --node-ip ipv4",
        "pre-start",
        "print kubelet-args",
        "repair",
        "reset",
        "uninstall",
    ] {
        machine.run(&format!("{line} -v"));
    }
    for format in ["text", "json", "prometheus"] {
        machine.check_with(&good(), &format!("-v -o {format}"));
    }
    machine.run("explain -o json");
}

#[test]
fn no_installers_secret_reaches_an_output_or_a_file_that_others_can_read() {
    for installer in &installer::ALL {
        named(installer.id, || {
            let (_aws, machine) = default_vpc();
            machine.write(EXTRA_ARGS, "KUBELET_EXTRA_ARGS=\"--v=2\"\n");
            machine.install(installer.id);
            machine.write("var/lib/kubelet/config.yaml", "kind: KubeletConfiguration\n");
            for folder in ["etc", "usr", "var"] {
                plant(&machine.path(folder));
            }
            machine.write(&format!("etc/rancher/{}/config.yaml", installer.id), RANCHER_CONFIG);
            machine.write(installer.kubeconfig, kubeconfig("token: secret-15"));
            machine.write(installer.certificate, certificate("system:node:theirs"));
            machine.start_kubelet(FLAGS);
            let theirs = machine.files();

            run_every_command(&machine);
            machine.run("pre-start");
            for (path, bytes) in
                machine.files().into_iter().filter(|(path, _)| !theirs.contains_key(path))
            {
                let is_private = path.metadata().unwrap().permissions().mode() & 0o077 == 0;
                assert!(
                    is_private || !String::from_utf8_lossy(&bytes).contains(SECRET),
                    "{path:?}"
                );
            }
        });
    }
}

#[test]
fn advice_about_a_unit_does_not_quote_it() {
    for ending in ["", "${KUBELET_EXTRA_ARGS}", "--hostname-override=${KUBELET_NODE_NAME}"] {
        let (_aws, machine) = default_vpc();
        machine.set_exec_start(&format!("/bin/env KEY=secret-1 kubelet {FLAGS} {ending}"));
        run_every_command(&machine);
    }
}

#[test]
fn a_password_in_a_url_is_never_shown() {
    let (_aws, mut machine) = default_vpc();
    machine.write(CONFIG, "metadata-endpoint = \"http://bob:secret-1@127.0.0.1:9\"\n");
    machine.run("explain -v -o json").exits(2).prints("...@127.0.0.1:9");
    machine.write("kubeconfig", "current-context: c\ncontexts: [{name: c, context: {cluster: c}}]\nclusters: [{name: c, cluster: {server: 'https://api.test'}}]\n");
    for proxy in ["bob:secret-2@127.0.0.1:9", "http://bob:secret-3@127.0.0.1:9", "bob:secret 4@[::"]
    {
        machine.env.insert("HTTPS_PROXY", proxy.into());
        let run = machine
            .run(&format!("audit -vv --kubeconfig {}", machine.path("kubeconfig").display()));
        assert_ne!(run.code, Some(0));
    }
}

#[test]
fn a_token_that_is_indented_under_the_name_is_not_taken_for_it() {
    let (_aws, machine) = default_vpc();
    machine.install("k3s");
    machine.write("etc/rancher/k3s/config.yaml", "node-name:\n  token: secret-1\n");
    run_every_command(&machine);
}
