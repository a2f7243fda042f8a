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
    machine.write(
        UNIT,
        machine
            .read(UNIT)
            .unwrap()
            .replace("    agent \\\n", &format!("    agent \\\n\t{flags} \\\n")),
    );
}

#[test]
fn a_new_node_gets_all_three_values_and_keeps_the_operators_arguments() {
    for (installer, units) in
        [("k3s", &["k3s-agent"][..]), ("rke2", &["rke2-server", "rke2-agent"])]
    {
        let (_aws, machine) = default_vpc();
        machine.install(installer);
        machine.run("apply --node-ip ipv4").ok().lacks("warning");
        for unit in units {
            let shipped = include_str!("../../systemd/config-file/zzzz-kube-nodename.conf");
            assert_eq!(machine.read(&DROP_IN.replace("kubelet", unit)).unwrap(), shipped);
        }
        assert_eq!(
            start(&machine, &OURS.replace("k3s", installer)),
            format!(
                "node-name: \"{PDN}\"\nnode-ip: \"10.0.0.5\"\nkubelet-arg+: [\"provider-id={PROVIDER_ID}\"]"
            )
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
    machine.write(
        "etc/systemd/system/k3s-edge.service",
        "[Service]\nExecStart=/usr/local/bin/k3s server\n",
    );
    machine.write(
        "etc/systemd/system/k3s-backup.service",
        "[Service]\nExecStart=/usr/local/bin/backup\n",
    );
    machine.write(CERTIFICATE, certificate("system:node:edge-7"));
    machine
        .run("apply")
        .ok()
        .prints("edge-7")
        .prints("k3s-edge.service.d")
        .lacks("k3s-backup")
        .lacks("kubelet.service");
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
    machine
        .run("explain --from instance-id")
        .ok()
        .prints("has no effect")
        .prints("--node-name in the unit's ExecStart");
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
    assert!(start(&machine, "srv/k3s.yaml.d/zzzz-kube-nodename.yaml").contains(PROVIDER_ID));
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
    machine.run_unchanged("reset", 4).logs("systemctl stop k3s-agent").lacks("kubeadm");
    machine.move_and_rename(&aws);
    machine.steps_aside("").logs("/etc/rancher/node").lacks("kubeadm");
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
    machine.run("apply --node-ip ipv4").ok().logs("is not applied");
    assert!(!start(&machine, OURS).contains("node-ip"));
}

#[test]
fn a_configuration_that_undoes_ours_or_is_unclear_is_a_finding() {
    let faults: [(&str, Change); 3] = [
        ("drop-in-overridden", |machine| {
            machine.write(&format!("{MAIN}.d/zzzzz.yaml"), "kubelet-arg: [v=2]\n")
        }),
        ("kubelet-file-unclear", |machine| machine.write(MAIN, "token: [secret\n")),
        ("kubelet-file-unclear", |machine| {
            machine.link(&format!("{MAIN}.d/gone.yaml"), "/run/gone")
        }),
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
    machine.run_unchanged("uninstall", 4).logs(&format!("node-name: \"{PDN}\""));
    machine.write(MAIN, format!("node-name: \"{PDN}\"\n"));
    machine.run("uninstall").ok();
    assert_eq!(
        (machine.read(OURS), machine.read(&DROP_IN.replace("kubelet", "k3s-agent"))),
        (None, None)
    );
}

#[test]
fn rke2s_aws_provider_overwrites_any_name() {
    let (aws, machine) = default_vpc();
    machine.install("rke2");
    machine.set_dhcp_domain(&aws, "corp.example");
    machine.write("etc/rancher/rke2/config.yaml", "cloud-provider-name: aws\nnode-name: ignored\n");
    machine
        .run("apply --from instance-id")
        .ok()
        .prints("ip-10-0-0-5.corp.example")
        .prints("cloud-provider-name");
}

const SERVER_DATA: &str = "var/lib/rancher/k3s/server";

fn joined() -> (Aws, Machine) {
    let (aws, machine) = k3s();
    machine.write(CERTIFICATE, certificate("system:node:edge-7"));
    (aws, machine)
}

fn with_etcd_at(machine: &Machine, ip: &str) {
    machine.write(
        &format!("{SERVER_DATA}/db/etcd/config"),
        format!("initial-advertise-peer-urls: https://{ip}:2380\n"),
    );
}

#[test]
fn an_address_that_would_stop_a_dual_stack_server_is_withheld() {
    for ranges in
        ["10.42.0.0/16,2001:db8:42::/56", "[10.42.0.0/16, '2001:db8:42::/56']", "2001:db8:42::/56"]
    {
        let (_aws, machine) = k3s();
        machine.write(MAIN, format!("cluster-cidr: {ranges}\n"));
        machine.run("apply --node-ip ipv4").ok().logs("cluster-cidr has 2001:db8:42::/56");
        assert!(!start(&machine, OURS).contains("node-ip"), "{ranges}");
    }
}

#[test]
fn the_operators_other_ways_to_pick_an_address_stand() {
    let setups: [Change; 4] = [
        |machine| add_flags(machine, "--flannel-iface eth1"),
        |machine| machine.write(MAIN, "vpn-auth: name=tailscale,joinKey=secret\n"),
        |machine| machine.write(MAIN, "vpn-auth-file: /etc/vpn\n"),
        |machine| machine.write(UNIT_ENV, "K3S_VPN_AUTH=secret\n"),
    ];
    for setup in setups {
        let (_aws, machine) = joined();
        setup(&machine);
        machine.run("apply --node-ip ipv4").ok().logs("picks the node IP");
        assert!(!start(&machine, OURS).contains("node-ip"));
        machine.check_with(&node("edge-7", PROVIDER_ID, "100.64.0.7"), "").ok();
    }
}

#[test]
fn our_argument_is_written_twice_after_one_that_has_no_value() {
    let (_aws, machine) = k3s();
    machine.write(MAIN, "kubelet-arg: [v=2, fail-swap-on]\n");
    assert_eq!(start(&machine, OURS).matches("provider-id=").count(), 2);
}

#[test]
fn a_pair_of_addresses_reaches_kubelet_whatever_the_controller_and_may_be_reordered() {
    let (_aws, machine) = joined();
    machine.set_addresses(&["10.0.0.5", "2001:db8::5"]);
    machine.run("apply --node-ip ipv4,2001:db8::/64").ok();
    assert!(start(&machine, OURS).contains("\"node-ip=10.0.0.5,2001:db8::5\""));
    machine.start_kubelet(&format!(
        "--hostname-override=edge-7 --provider-id={PROVIDER_ID} --node-ip=2001:db8::5,10.0.0.5"
    ));
    machine.run("check --node none --strict").ok();
}

#[test]
fn a_server_takes_an_address_that_its_database_does_not_mind() {
    let setups: [(Change, bool); 3] = [
        (
            |machine| {
                for it in ["state.db", "etcd/name"] {
                    machine.write(&format!("{SERVER_DATA}/db/{it}"), "");
                }
            },
            true,
        ),
        (|machine| with_etcd_at(machine, "10.0.0.5"), true),
        (|machine| with_etcd_at(machine, "10.0.0.6"), false),
    ];
    for (setup, is_taken) in setups {
        let (_aws, machine) = joined();
        setup(&machine);
        assert_eq!(machine.run("apply --node-ip ipv4").ok().stderr.is_empty(), is_taken);
        assert_eq!(start(&machine, OURS).contains("node-ip: \"10.0.0.5\""), is_taken);
    }
}

#[test]
fn an_address_that_we_set_outlasts_our_record() {
    let losses: [Change; 2] =
        [|machine| machine.write(RECORD, "{"), |machine| machine.remove(RECORD)];
    for (lose, option) in
        losses.into_iter().flat_map(|lose| [(lose, "10.0.0.0/8"), (lose, "10.0.0.5")])
    {
        for has_etcd in [true, false] {
            let (_aws, machine) = k3s();
            machine.run(&format!("apply --node-ip {option}")).ok();
            let first = start(&machine, OURS);
            machine.write(CERTIFICATE, certificate(&format!("system:node:{PDN}")));
            has_etcd.then(|| machine.write(&format!("{SERVER_DATA}/db/etcd/name"), ""));
            machine.set_addresses(&["10.0.0.4", "10.0.0.5"]);
            lose(&machine);
            assert_eq!(
                [start(&machine, OURS), start(&machine, OURS)],
                [first.as_str(); 2],
                "{option} {has_etcd}"
            );
        }
    }
}

#[test]
fn a_name_is_read_as_k3s_reads_it() {
    let setups: [(&str, Change); 6] = [
        ("ip-10-0-0-5", |machine| add_flags(machine, "--node-name=")),
        ("ip-10-0-0-5", |machine| machine.write(MAIN, "node-name: \"\"\n")),
        ("89", |machine| machine.write(MAIN, "node-name: 089\n")),
        ("8", |machine| machine.write(MAIN, "node-name: 010\n")),
        ("1.1", |machine| machine.write(MAIN, "node-name: 1.10\n")),
        ("089", |machine| machine.write(MAIN, "node-name: '089'\n")),
    ];
    for (name, setup) in setups {
        let (_aws, machine) = k3s();
        machine.write(UNIT_ENV, "K3S_NODE_NAME=hidden\n");
        setup(&machine);
        assert_eq!(machine.print("name"), name);
    }
    let (_aws, machine) = joined();
    machine.write(MAIN, "node-name: \"\"\n");
    assert!(start(&machine, OURS).starts_with("node-name: \"edge-7\""));
}

#[test]
fn the_first_etcd_server_is_told_that_it_needs_another_to_join() {
    let (_aws, machine) = joined();
    with_etcd_at(&machine, "10.0.0.5");
    machine.run_unchanged("reset", 4).logs("cannot start again without `server:`");
    machine.write(MAIN, "server: https://other:6443\n");
    machine.run_unchanged("reset", 4).lacks("`server:`");
}

#[test]
fn a_control_plane_with_no_kubelet_has_no_node() {
    let (_aws, machine) = k3s();
    machine.write(UNIT, "[Service]\nExecStart=/usr/local/bin/k3s server --disable-agent\n");
    machine.run("apply").ok();
    machine.run("check --strict").ok().prints("kubelet-disabled");
    machine.run("repair").ok().lacks("systemctl");

    machine.remove(UNIT);
    machine.write(
        "etc/systemd/system/k0scontroller.service",
        "[Service]\nExecStart=/bin/k0s controller\n",
    );
    machine.run("check").prints("kubelet-disabled");
}

#[test]
fn k3s_counts_beside_an_earlier_clusters_credentials_unless_that_kubelet_runs() {
    let (_aws, machine) = default_vpc();
    machine.register("earlier");
    machine.write(UNIT, "[Service]\nExecStart=/usr/local/bin/k3s agent\n");
    machine.write(CERTIFICATE, certificate("system:node:edge-7"));
    assert_eq!(machine.print("name"), "edge-7");
    machine.start_kubelet("");
    assert_eq!(machine.print("name"), "earlier");
    machine.remove("proc/812");
    machine.link("run/systemd/units/invocation:k3s-agent.service", "1");
    machine.run("apply").ok().prints("edge-7").prints("k3s-agent.service.d").lacks("warning");
}

#[test]
fn an_id_from_k3ss_own_controller_is_a_fault_once_that_is_off() {
    let (_aws, machine) = joined();
    machine.run("apply").ok();
    let check = || machine.check_with(&node("edge-7", "k3s://edge-7", "10.0.0.5"), "-o json");
    check().ok().finds("note node-provider-id-other").prints("only to a new Node");
    machine.write(MAIN, "kubelet-arg: [cloud-provider=external]\n");
    check().ok().finds("warning node-provider-id-wrong");
    machine.write(MAIN, "disable-cloud-controller: true\n");
    check().exits(4).finds("error node-provider-id-wrong").lacks("nothing to do");
}

#[test]
fn k3ss_own_tools_see_the_name_as_soon_as_apply_has_run_and_no_restart_is_asked_for() {
    let (_aws, machine) = joined();
    machine.write("proc/812/comm", "k3s-server\n");
    machine.run("apply").ok();
    assert!(machine.read(OURS).unwrap().contains("node-name: \"edge-7\""));
    machine.check_with(&node("edge-7", "k3s://edge-7", "10.0.0.5"), "--strict").ok();
    machine
        .run(&format!("repair --node {}", machine.path("node.json").display()))
        .ok()
        .lacks("systemctl");

    machine.set_addresses(&["10.0.0.5", "192.0.2.10"]);
    machine.run("apply --node-ip 192.0.2.0/24").ok();
    machine
        .check_with(&node("edge-7", "k3s://edge-7", "10.0.0.5"), "-o json")
        .finds("warning restart-pending");
}

#[test]
fn an_etcd_server_follows_its_option_once_its_address_is_gone_and_until_it_is_back() {
    let machine = Machine::new("edge-7");
    machine.install("k3s");
    machine.run("apply --node-ip ipv4").ok();
    machine.write(CERTIFICATE, certificate("system:node:edge-7"));
    with_etcd_at(&machine, "10.0.0.5");
    for (addresses, expected) in
        [(&["10.0.0.6"][..], "10.0.0.6"), (&["10.0.0.6", "10.0.0.5"], "10.0.0.5")]
    {
        machine.set_addresses(addresses);
        assert!(
            start(&machine, OURS).contains(&format!("node-ip: \"{expected}\"")),
            "{addresses:?}"
        );
    }
}

#[test]
fn a_copy_that_is_made_before_the_second_start_does_not_take_the_originals_drawn_name() {
    let machine = Machine::new("original");
    machine.install("k3s");
    machine.write(MAIN, "with-node-id: true");
    machine.write("sys/class/dmi/id/product_uuid", "11111111-2222-3333-4444-555555555555");
    start(&machine, OURS);
    machine.write("etc/rancher/node/id", "0badcafe\n");
    machine.write(CERTIFICATE, certificate("system:node:original-0badcafe"));

    machine.write("sys/class/dmi/id/product_uuid", "99999999-2222-3333-4444-555555555555");
    machine.set_hostname("copy");
    machine.steps_aside("");
    assert_eq!(machine.read(OURS), None);
}
