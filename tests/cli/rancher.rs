//! k3s and RKE2.

use crate::harness::*;

const MAIN: &str = "etc/rancher/k3s/config.yaml";
const OURS: &str = "etc/rancher/k3s/config.yaml.d/zzzz-kube-nodename.yaml";
const CERTIFICATE: &str = "var/lib/rancher/k3s/agent/client-kubelet.crt";
const UNIT: &str = "etc/systemd/system/k3s-agent.service";
const UNIT_ENV: &str = "etc/systemd/system/k3s-agent.service.env";

type Change = fn(&Machine);

fn k3s() -> (Aws, Machine) {
    let (aws, machine) = default_vpc();
    machine.install("k3s");
    (aws, machine)
}

/// Starts the unit, and returns the settings in our file.
fn start(machine: &Machine, file: &str) -> String {
    machine.run("pre-start").ok();
    machine.read(file).unwrap().lines().skip(1).collect::<Vec<_>>().join("\n")
}

fn add_flags(machine: &Machine, flags: &str) {
    machine
        .write(UNIT, machine.read(UNIT).unwrap().replace("    agent \\\n", &format!("    agent \\\n\t{flags} \\\n")));
}

#[test]
fn a_new_node_gets_all_three_values_and_keeps_the_operators_arguments() {
    for (installer, units) in [("k3s", &["k3s-agent"][..]), ("rke2", &["rke2-server", "rke2-agent"])] {
        let (_aws, machine) = default_vpc();
        machine.install(installer);
        machine.run("apply --node-ip ipv4").ok().lacks("warning");
        for unit in units {
            let shipped = include_str!("../../systemd/config-file/90-kube-nodename.conf");
            assert_eq!(machine.read(&DROP_IN.replace("kubelet", unit)).unwrap(), shipped);
        }
        assert_eq!(
            start(&machine, &OURS.replace("k3s", installer)),
            format!("node-name: \"{PDN}\"\nnode-ip: \"10.0.0.5\"\nkubelet-arg+: [\"provider-id={PROVIDER_ID}\"]")
        );
    }
}

#[test]
fn a_registered_name_is_adopted_from_any_data_folder() {
    let setups: [Change; 4] = [
        |machine| machine.write(MAIN, "data-dir: /srv/k3s\n"),
        |machine| machine.write(UNIT_ENV, "K3S_DATA_DIR='/srv/k3s'\n"),
        |machine| add_flags(machine, "'--data-dir' '/srv/k3s'"),
        |machine| add_flags(machine, "-d=/srv/k3s"),
    ];
    for (row, setup) in setups.into_iter().enumerate() {
        let (_aws, machine) = k3s();
        setup(&machine);
        machine.write("srv/k3s/agent/client-kubelet.crt", certificate("system:node:edge-7"));
        assert!(start(&machine, OURS).starts_with("node-name: \"edge-7\""), "row {row}");
    }
}

#[test]
fn an_unused_kubelet_unit_and_a_renamed_k3s_unit_mislead_nothing() {
    let (_aws, machine) = default_vpc();
    machine.write("etc/systemd/system/k3s-edge.service", "[Service]\nExecStart=/usr/local/bin/k3s server\n");
    machine.write("etc/systemd/system/k3s-backup.service", "[Service]\nExecStart=/usr/local/bin/backup\n");
    machine.write(CERTIFICATE, certificate("system:node:edge-7"));
    machine.run("apply").ok().says("edge-7").says("k3s-edge.service.d").lacks("k3s-backup").lacks("kubelet.service");
}

#[test]
fn the_operators_name_wins_wherever_it_is_set_in_k3ss_own_order() {
    let (_aws, machine) = k3s();
    let layers: [(&str, Change); 5] = [
        ("variable", |machine| machine.write(UNIT_ENV, "K3S_NODE_NAME='variable'\n")),
        ("main", |machine| machine.write(MAIN, "node-name: main\n")),
        ("drop-in", |machine| machine.write(&format!("{MAIN}.d/10-a.yml"), "node-name: Drop-In\n")),
        ("later", |machine| machine.write(&format!("{MAIN}.d/20-b.yaml"), "node-name: later\n")),
        ("flag", |machine| add_flags(machine, "'--node-name' 'flag'")),
    ];
    for (name, add) in layers {
        add(&machine);
        assert!(!start(&machine, OURS).contains("node-name"), "{name}");
        assert_eq!(machine.saved().unwrap(), name);
    }
    machine.run("explain --from instance-id").ok().says("has no effect").says("--node-name in the unit's ExecStart");
}

#[test]
fn the_operators_address_and_provider_id_stand() {
    let (_aws, machine) = k3s();
    machine.write(MAIN, format!("kubelet-arg:\n- v=2\n- provider-id={ID}\n"));
    add_flags(&machine, "-i 10.0.0.5");
    machine.run("apply --node-ip ipv4").ok();
    assert_eq!(start(&machine, OURS), format!("node-name: \"{PDN}\""));
}

#[test]
fn our_file_follows_the_main_one() {
    let (_aws, machine) = k3s();
    add_flags(&machine, "--config /srv/k3s.yaml");
    assert!(start(&machine, "srv/k3s.yaml.d/zzzz-kube-nodename.yaml").contains(PDN));
}

#[test]
fn our_file_is_not_the_operators_setting_and_names_no_clone() {
    let (aws, machine) = k3s();
    start(&machine, OURS);
    machine.run("apply --from instance-id").ok().lacks("warning");
    assert!(machine.read(OURS).unwrap().contains(&format!("\"{ID}\"")));
    machine.move_to_other_instance(&aws);
    assert!(!start(&machine, OURS).contains(ID));

    machine.run("reset").ok();
    assert_eq!(machine.read(OURS), None);
}

#[test]
fn a_clone_with_credentials_is_refused_in_k3ss_terms() {
    let (aws, machine) = k3s();
    machine.write(CERTIFICATE, certificate("system:node:edge-7"));
    start(&machine, OURS);
    machine.run_unchanged("reset", 4).says("systemctl stop k3s-agent").lacks("kubeadm");
    machine.move_to_other_instance(&aws);
    machine.run_unchanged("pre-start", 4).says("/etc/rancher/node").lacks("kubeadm");
}

#[test]
fn the_node_id_is_not_doubled() {
    let (_aws, machine) = k3s();
    machine.write(MAIN, "with-node-id: true\n");
    machine.write("etc/rancher/node/id", "0a1b2c3d\n");
    machine.write(CERTIFICATE, certificate("system:node:edge-0a1b2c3d"));
    for _ in 0..2 {
        assert!(start(&machine, OURS).starts_with("node-name: \"edge\"\n"));
        assert_eq!(machine.saved().unwrap(), "edge-0a1b2c3d");
    }
}

#[test]
fn a_joined_servers_address_never_changes() {
    let (_aws, machine) = k3s();
    machine.write(CERTIFICATE, certificate("system:node:edge-7"));
    machine.write("var/lib/rancher/k3s/server/db/etcd/name", "edge-7-0a1b2c3d");
    machine.run("apply --node-ip ipv4").ok().says("is not applied");
    assert!(!start(&machine, OURS).contains("node-ip"));
}

#[test]
fn a_configuration_that_undoes_ours_or_is_unclear_is_a_finding() {
    let faults: [(&str, Change); 3] = [
        ("drop-in-overridden", |machine| machine.write(&format!("{MAIN}.d/zzzzz.yaml"), "kubelet-arg: [v=2]\n")),
        ("kubelet-file-unclear", |machine| machine.write(MAIN, "token: [secret\n")),
        ("kubelet-file-unclear", |machine| machine.link(&format!("{MAIN}.d/gone.yaml"), "/run/gone")),
    ];
    for (code, damage) in faults {
        let (_aws, machine) = k3s();
        machine.run("apply").ok();
        damage(&machine);
        machine.run("pre-start").ok();
        machine.run("check --node none -o json").exits(4).finds(&format!("error {code}"));
    }
}

#[test]
fn uninstall_refuses_a_rename_and_takes_our_file_along() {
    let (_aws, machine) = k3s();
    machine.run("apply").ok();
    machine.write(CERTIFICATE, certificate(&format!("system:node:{PDN}")));
    start(&machine, OURS);
    machine.run_unchanged("uninstall", 4).says(&format!("node-name: \"{PDN}\""));
    machine.write(MAIN, format!("node-name: \"{PDN}\"\n"));
    machine.run("uninstall").ok();
    assert_eq!((machine.read(OURS), machine.read(&DROP_IN.replace("kubelet", "k3s-agent"))), (None, None));
}

#[test]
fn rke2s_aws_provider_overwrites_any_name() {
    let (aws, machine) = default_vpc();
    machine.install("rke2");
    machine.set_dhcp_domain(&aws, "corp.example");
    machine.write("etc/rancher/rke2/config.yaml", "cloud-provider-name: aws\nnode-name: ignored\n");
    machine.run("apply --from instance-id").ok().says("ip-10-0-0-5.corp.example").says("cloud-provider-name");
}
