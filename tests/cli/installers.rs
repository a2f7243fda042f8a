//! The installers that name the node themselves, and those that only the hostname reaches.

use crate::{harness::*, support::installer};

const IP: &str = "192.0.2.10";

/// A machine on AWS with this installer's files from `fixtures/installers/`, which name the node
/// `theirs`.
fn installed(installer: &str) -> (Aws, Machine) {
    let (aws, machine) = default_vpc();
    machine.install(installer);
    aws.set("local-ipv4", IP);
    machine.set_addresses(&[IP]);
    (aws, machine)
}

#[test]
fn every_installer_has_a_fixture_and_keeps_the_contract() {
    let ids = installer::ALL.iter().map(|installer| installer.id).chain(["auto"]);
    assert_eq!(possible_values("installer"), ids.map(String::from).collect());
    for installer in &installer::ALL {
        named(installer.id, || {
            let (aws, machine) = installed(installer.id);
            machine.write(installer.certificate, certificate("system:node:theirs"));
            machine.write(
                installer.kubeconfig,
                kubeconfig(&format!("client-certificate: /{}", installer.certificate)),
            );
            let report = machine.run("explain -o json").ok().json();
            let kubeconfig = &report["facts"]["kubelet"]["kubeconfig"];
            assert_eq!([&report["installer"], &report["name"]], [installer.id, "theirs"]);
            assert_eq!(*kubeconfig, format!("/{}", installer.kubeconfig));

            machine.run("apply").ok();
            assert_eq!(
                machine.path(&DROP_IN.replace("kubelet", installer.unit)).exists(),
                installer.takes_drop_in()
            );
            machine.run_unchanged("reset", 4);
            machine.move_to_other_instance(&aws);
            machine.run_unchanged("pre-start --on-clone refuse", 4).logs("carries its credentials");
        });
    }
}

#[test]
fn the_installers_name_is_adopted_and_only_what_it_left_out_is_added() {
    for (installer, variable, value) in [
        (
            "kubespray",
            "KUBELET_CLOUDPROVIDER",
            format!("--cloud-provider=external --provider-id={PROVIDER_ID}"),
        ),
        ("kops", "DAEMON_ARGS", format!("--v=2 --node-ip={IP}")),
        (
            "nodeadm",
            "NODEADM_KUBELET_ARGS",
            "--hostname-override=theirs --node-labels=team=a".into(),
        ),
    ] {
        named(installer, || {
            let (_aws, machine) = installed(installer);
            machine.run("apply --node-ip ipv4").ok().lacks("warning");
            assert_eq!(machine.start(), "theirs");
            let delivered = machine.delivered(variable);
            assert!(delivered.ends_with(&format!("{value}\"")), "{delivered}");
            assert!(delivered.matches("--hostname-override").count() <= 1, "{delivered}");

            let run = machine.check_with(&initialised(node("theirs", PROVIDER_ID, IP)), "-o json");
            assert_eq!(run.ok().json()["installer"], installer);
        });
    }
}

#[test]
fn an_option_that_the_installer_beats_is_a_finding_that_names_its_setting() {
    for (installer, setting) in [
        ("kubespray", "kube_override_hostname"),
        ("kops", "useIPBasedNodeNames"),
        ("nodeadm", "InstanceIdNodeName"),
    ] {
        for option in ["--from instance-id", "--name mine"] {
            for command in ["explain", "apply"] {
                let (_aws, machine) = installed(installer);
                let run = machine.run(&format!("{command} {option}"));
                run.ok()
                    .prints("Node name    theirs")
                    .says(&format!("{option} has no effect"))
                    .prints(setting);
            }
        }
    }
}

#[test]
fn a_drop_in_that_can_deliver_nothing_never_stops_a_start() {
    for installer in ["nodeadm", "kops", "k0s", "container"] {
        let (aws, machine) = installed(installer);
        aws.imds.stop();
        machine.write(CONFIG, "nonsense");
        named(installer, || {
            machine.run("pre-start --timeout 200ms").ok().logs("warning");
        });
    }
}

#[test]
fn naming_an_installer_prepares_a_machine_before_it_is_there() {
    for (installer, units) in [
        ("kubespray", &["kubelet"][..]),
        ("k3s", &["k3s", "k3s-agent"]),
        ("rke2", &["rke2-agent", "rke2-server"]),
        ("k0s", &[]),
    ] {
        let machine = Machine::new("host");
        machine.remove("usr/lib/systemd");
        machine.run(&format!("apply --installer {installer} --set-hostname")).ok().lacks("warning");
        let is_drop_in = |path: &std::path::PathBuf| path.ends_with("zzzz-kube-nodename.conf");
        let wanted: Vec<_> =
            units.iter().map(|unit| machine.path(&DROP_IN.replace("kubelet", unit))).collect();
        let mut written: Vec<_> = machine.files().into_keys().filter(is_drop_in).collect();
        written.sort_by_key(|path| wanted.iter().position(|it| it == path));
        assert_eq!(written, wanted, "{installer}");
    }
}

#[test]
fn where_only_the_hostname_reaches_kubelet_no_other_delivery_is_claimed() {
    for (installer, certificate_file) in [
        ("k0s", "srv/k0s/kubelet/pki/kubelet-client-current.pem"),
        ("microk8s", "var/snap/microk8s/current/certs/kubelet.crt"),
        ("container", "var/lib/kubelet/pki/kubelet-client-current.pem"),
    ] {
        named(installer, || {
            let (_aws, machine) = installed(installer);
            machine.write(certificate_file, certificate("system:node:registered"));
            machine
                .run("apply")
                .ok()
                .prints("Node name    registered")
                .logs("apply --set-hostname");
            let run = machine.run("check --node none -o json");
            assert_eq!(run.exits(4).finds("error not-delivered").json()["installer"], installer);

            machine.run("apply --set-hostname").ok().logs("we cannot hand --provider-id");
            assert_eq!(machine.read(HOSTNAME).unwrap(), "registered\n");
            machine.run("check --node none").ok();
            assert_eq!(machine.read(DROP_IN), None);
        });
    }
}

#[test]
fn set_hostname_makes_the_name_the_hostname_and_is_stored() {
    const KEEP: &str = "etc/cloud/cloud.cfg.d/90-kube-nodename.cfg";
    let (_aws, machine) = default_vpc();
    machine.run("apply").ok().prints("--node-name");
    machine.run_unchanged("explain --set-hostname", 0).prints("/etc/hostname");
    machine.write(KEEP, "preserve_hostname: true\n");
    machine.run("apply --set-hostname").ok().lacks("--node-name");
    assert_eq!(
        [HOSTNAME, "etc/hostname"].map(|file| machine.read(file).unwrap()),
        [format!("{PDN}\n"), format!("{PDN}\n")]
    );
    assert_eq!(machine.read(KEEP), None, "cloud-init must be free to name a copy");

    machine.set_hostname("from-dhcp");
    machine.run("check --node none -o json").finds("warning hostname-not-set");
    machine.run("apply").ok();
    assert_eq!(machine.read(HOSTNAME).unwrap().trim(), PDN);
    machine.set_hostname("from-dhcp");
    machine.run("apply --set-hostname=false").ok();
    assert_eq!(machine.read(HOSTNAME).unwrap().trim(), "from-dhcp");
}

#[test]
fn the_kernel_takes_a_hostname_of_64_bytes() {
    let (machine, name) = (Machine::new("host"), format!("{0}.{0}.ab", "a".repeat(30)));
    machine
        .run_unchanged(&format!("apply --set-hostname --name {name}c"), 4)
        .logs("the kernel takes 64");
    machine.run(&format!("apply --set-hostname --name {name}")).ok();
    assert_eq!(machine.read(HOSTNAME).unwrap().trim().len(), 64);
}

#[test]
fn a_clone_does_not_take_the_hostname_that_we_set_on_the_original() {
    let machine = Machine::new("vm-1");
    machine.run("apply --set-hostname").ok();
    machine.write(UUID, "99999999-2222-3333-4444-555555555555\n");
    machine.run_unchanged("apply", 4).logs("the original's name");
}

#[test]
fn kubeadm_without_our_name_is_a_finding() {
    let (_aws, machine) = default_vpc();
    machine.run("apply --from private-dns").ok();
    machine.register("ip-10-0-0-5");
    assert_eq!(machine.start(), "ip-10-0-0-5");
    machine.run("check --node none").prints("warning[name-overruled]").prints(PDN);
}
