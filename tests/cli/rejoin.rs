//! When "joined" ends, and the joins that a default must not fail.

use crate::{harness::*, support::cloud::Cloud};

const FLAGS: &str = "var/lib/kubelet/kubeadm-flags.env";
const BOOTSTRAP: &str = "etc/kubernetes/bootstrap-kubelet.conf";
const UP_TO_1_33: &str = "--container-runtime-endpoint=unix:///run/containerd/containerd.sock";
const K3S_FILE: &str = "etc/rancher/k3s/config.yaml.d/zzzz-kube-nodename.yaml";
const K3S_CERTIFICATE: &str = "var/lib/rancher/k3s/agent/client-kubelet.crt";

/// Writes kubeadm's flags.
fn kubeadm_writes(machine: &Machine, flags: &str) {
    machine.write(FLAGS, format!("KUBELET_KUBEADM_ARGS=\"{flags}\"\n"));
}

fn lose_credentials(machine: &Machine) {
    machine.remove_all(&[KUBECONFIG, "var/lib/kubelet/pki"]);
}

/// A node that has joined as `old`, and whose hostname is now `new`.
fn joined(prepare: fn(&Machine)) -> Machine {
    let machine = Machine::new("old");
    prepare(&machine);
    kubeadm_writes(&machine, "");
    machine.register("old");
    assert_eq!(machine.start(), "old");
    machine.set_hostname("new");
    machine
}

#[test]
fn a_new_join_frees_only_a_name_that_nobody_asked_for() {
    type Prepare = fn(&Machine);
    let rows: [(&str, Prepare); 4] = [
        ("new", |_| {}),
        ("new", |it| _ = it.run("apply").ok()),
        ("old", |it| _ = it.run("apply --name old").ok()),
        ("old", |it| it.write(NAME, "old\n")),
    ];
    for (row, (expected, prepare)) in rows.into_iter().enumerate() {
        let machine = joined(prepare);
        machine.remove_all(&[KUBECONFIG, "var/lib/kubelet"]);
        kubeadm_writes(&machine, "");
        machine.run("pre-start").ok().lacks("warning");
        assert_eq!([machine.start(), machine.saved().unwrap()], [expected; 2], "row {row}");
    }
}

#[test]
fn an_upgrade_a_new_token_and_a_late_mount_end_nothing() {
    let machine = joined(|_| {});
    kubeadm_writes(&machine, "");
    assert_eq!(machine.start(), "old");
    lose_credentials(&machine);
    machine.write(BOOTSTRAP, "");
    machine.run("pre-start").ok().logs("node name old").logs("`kube-nodename reset`");
    machine.register("old");
    machine.remove_all(&["var/lib/kubelet", BOOTSTRAP]);
    machine.run_unchanged("apply --node-ip none", 0);
    assert_eq!((machine.start(), machine.read(PIN)), ("old".into(), None));
}

#[test]
fn the_spare_record_of_0_4_becomes_the_pin_which_a_reset_or_a_new_node_deletes() {
    for forget in
        [|it: &Machine| _ = it.run("reset").ok(), |it: &Machine| it.remove("etc/kubernetes")]
    {
        let machine = joined(|it| _ = it.run("apply --provider-id metal://a").ok());
        machine.write(SPARE_RECORD, machine.read(RECORD).unwrap());
        machine.remove(PIN);
        machine.write(RECORD, "{");
        machine.start();
        assert_eq!((machine.read(SPARE_RECORD), machine.read(RECORD).unwrap()), (None, "{".into()));
        machine.start();
        assert_eq!(machine.delivered("KUBELET_PROVIDER_ID"), "metal://a");
        lose_credentials(&machine);
        forget(&machine);
        assert_eq!((machine.start(), machine.read(PIN)), ("new".into(), None));
    }
}

#[test]
fn a_pin_that_cannot_be_written_stops_nothing() {
    let machine = Machine::new("host");
    machine.register("host");
    machine.write(&format!("{PIN}/in-the-way"), "");
    machine.run("apply").ok().logs("warning: cannot write /var/lib/kubelet/kube-nodename.json");
    assert_eq!(machine.start(), "host");
}

#[test]
fn a_folder_that_was_moved_aside_is_not_made_anew() {
    let machine = joined(|_| {});
    machine.remove("etc/kubernetes");
    machine.run("apply").ok();
    assert_eq!((machine.start(), machine.path("etc/kubernetes").exists()), ("old".into(), false));
}

#[test]
fn a_stalled_join_or_a_serving_certificate_holds_no_name() {
    let pointer = kubeconfig("client-certificate: /var/lib/kubelet/pki/kubelet-client-current.pem");
    for user in [pointer, kubeconfig("token: abcdef.0123456789abcdef")] {
        let machine = Machine::new("old");
        machine.write(BOOTSTRAP, "");
        machine
            .write("var/lib/kubelet/config.yaml", include_str!("../fixtures/kubelet-config.yaml"));
        machine.start();
        machine.write(KUBECONFIG, user);
        machine.write("var/lib/kubelet/pods/.keep", "");
        machine.write(
            "var/lib/kubelet/pki/kubelet-server-current.pem",
            certificate("system:node:old"),
        );
        machine.start_kubelet("--hostname-override=old");
        machine.set_hostname("new");
        machine.run("apply --set-hostname").ok();
        assert_eq!([machine.start(), machine.read(HOSTNAME).unwrap()], ["new", "new\n"]);
    }
}

#[test]
fn a_kubeadm_that_waits_for_its_own_name_gets_it_unless_a_source_was_chosen() {
    for (flags, is_control_plane, options, expected) in [
        (UP_TO_1_33, false, "", "ip-10-0-0-5"),
        ("", true, "", "ip-10-0-0-5"),
        ("", false, "", PDN),
        (UP_TO_1_33, false, "--from private-dns", PDN),
        (UP_TO_1_33, false, "--set-hostname", PDN),
        (UP_TO_1_33, false, "--name given", "given"),
    ] {
        let (_aws, machine) = default_vpc();
        machine.expect_controller();
        machine.run(&format!("apply {options}")).ok();
        is_control_plane.then(|| machine.write("etc/kubernetes/manifests/kube-apiserver.yaml", ""));
        machine.write(BOOTSTRAP, "");
        kubeadm_writes(&machine, flags);
        let said = machine
            .run("pre-start")
            .ok()
            .stderr
            .contains("kubeadm waits for a Node of the hostname");
        assert_eq!(
            (machine.start().as_str(), said),
            (expected, expected == "ip-10-0-0-5"),
            "{flags} {options}"
        );
        assert_eq!(machine.delivered("KUBELET_PROVIDER_ID"), PROVIDER_ID);
    }
}

#[test]
fn a_hostname_that_stays_a_placeholder_stops_no_join() {
    let machine = Machine::new("localhost");
    machine.write(BOOTSTRAP, "");
    machine.run_unchanged("pre-start --timeout 100ms", 0).logs("placeholder");
    machine.run_unchanged("pre-start --timeout 100ms --from hostname", 3);
}

#[test]
fn a_certificate_with_a_typo_renames_nothing() {
    let machine = joined(|_| {});
    machine.register("olf");
    machine
        .run("check -o json")
        .exits(4)
        .finds("error credentials-differ")
        .prints("as old")
        .prints("names olf");
    assert_eq!(machine.start(), "old");
    machine.check_with(&node("old", "", "10.0.0.5"), "");
    let repair = machine.run(&format!("repair --node {}", machine.path("node.json").display()));
    assert!(
        repair.exits(4).stdout.lines().all(|line| line.is_empty() || line.starts_with('#')),
        "{}",
        repair.stdout
    );

    // With the hostname to match, it is a rename that would have worked without us.
    machine.register("new");
    assert_eq!(machine.print("name"), "new");
    machine.register("olf");
    machine.run("apply --name olf").ok();
    assert_eq!(machine.start(), "olf");
}

fn k3s(config: &str, hostname: &str) -> Machine {
    let machine = Machine::new(hostname);
    machine.install("k3s");
    machine.write("etc/rancher/k3s/config.yaml", config);
    machine
}

fn k3s_starts_as(machine: &Machine) -> String {
    machine.run("pre-start").ok();
    machine.read(K3S_FILE).unwrap().split('"').nth(1).unwrap().into()
}

#[test]
fn k3s_that_is_installed_again_gets_its_new_name_with_one_id() {
    for (options, expected) in [("", "new"), ("--name given", "given")] {
        let machine = k3s("with-node-id: true", "old");
        machine.run(&format!("apply {options}")).ok();
        let name = k3s_starts_as(&machine);
        machine.write("etc/rancher/node/id", "0a1b2c3d");
        machine.write(K3S_CERTIFICATE, certificate(&format!("system:node:{name}-0a1b2c3d")));
        assert_eq!(k3s_starts_as(&machine), name);

        machine.remove_all(&["etc/rancher", "var/lib/rancher"]);
        machine.set_hostname("new");
        machine.run("apply --installer k3s").ok();
        machine.write("etc/rancher/k3s/config.yaml", "with-node-id: true");
        assert_eq!(k3s_starts_as(&machine), expected);
        machine.write("etc/rancher/node/id", "ffffffff");
        assert_eq!(
            (k3s_starts_as(&machine), machine.saved().unwrap()),
            (expected.into(), format!("{expected}-ffffffff"))
        );
    }
}

#[test]
fn a_name_that_the_id_makes_too_long_gets_its_label_from_the_first_start() {
    let name = "a".repeat(60);
    let machine = k3s("with-node-id: true", &name);
    for id in [None, Some("0a1b2c3d")] {
        id.inspect(|id| machine.write("etc/rancher/node/id", id));
        assert_eq!(k3s_starts_as(&machine), name);
        assert!(
            machine.read(K3S_FILE).unwrap().contains(&format!("kubernetes.io/hostname={name}\"")),
            "{id:?}"
        );
    }
}

#[test]
fn k3s_follows_the_hostname_until_it_has_a_certificate() {
    let machine = k3s("", "old");
    k3s_starts_as(&machine);
    machine.set_hostname("new");
    assert_eq!(k3s_starts_as(&machine), "new");
    machine.write(K3S_CERTIFICATE, certificate("system:node:new"));
    machine.set_hostname("newer");
    assert_eq!(k3s_starts_as(&machine), "new");
}

#[test]
fn the_clouds_name_holds_where_a_recipe_has_read_it_before_the_start() {
    for (cgroup, expected) in [("ssh.service", PDN), ("kube-nodename.service", "ip-10-0-0-5")] {
        let (_aws, machine) = default_vpc();
        machine.install("k3s");
        machine.write("proc/self/cgroup", format!("0::/system.slice/{cgroup}\n"));
        machine.run("apply").ok();
        assert_eq!(k3s_starts_as(&machine), expected);
    }
    for (flag, expected) in [("--hostname-override=${KUBELET_NODE_NAME}", PDN), ("", "ip-10-0-0-5")]
    {
        let (_aws, machine) = default_vpc();
        machine.write(
            "etc/systemd/system/kube-proxy.service",
            format!("[Service]\nExecStart=/kube-proxy {flag}\n"),
        );
        let said = machine.run("print name").ok().prints(PDN).stderr.contains("takes the hostname");
        machine.run("apply").ok();
        machine.write(BOOTSTRAP, "");
        assert_eq!((machine.start(), said), (expected.into(), expected != PDN));
    }
}

#[test]
fn a_new_node_with_no_controller_starts_under_its_hostname_whatever_metadata_does() {
    let (aws, machine) = default_vpc();
    machine.write(BOOTSTRAP, "");
    aws.imds.stop();
    machine.run("pre-start --timeout 200ms").ok().logs("cannot get AWS metadata");
    assert_eq!(machine.delivered("KUBELET_EXTRA_ARGS"), "\"--hostname-override=ip-10-0-0-5\"");
    while_waiting(&machine, "pre-start", "the AWS metadata service", || aws.imds.resume()).ok();
    assert_eq!(machine.delivered("KUBELET_PROVIDER_ID"), PROVIDER_ID);
    machine.register("ip-10-0-0-5");
    machine.run("apply").ok();
    machine
        .check_with(&node("ip-10-0-0-5", "", "10.0.0.5"), "")
        .ok()
        .prints("without its provider ID");
}

#[test]
fn a_system_container_does_not_take_its_hosts_instance_unless_it_is_told_to() {
    let (aws, machine) = default_vpc();
    machine.write("run/systemd/container", "lxc\n");
    machine.write("etc/machine-id", "guest\n");
    machine.set_hostname("guest-1");
    machine.run("apply").ok();
    assert_eq!(
        (machine.print("kubelet-args"), aws.request_count()),
        ("--hostname-override=guest-1".into(), 0)
    );
    assert_eq!(machine.record()["fingerprint"], "machine-id:guest");
    assert_eq!(machine.print("name --cloud aws"), PDN);
}

#[test]
fn an_azure_vm_that_has_changed_its_resource_group_gets_the_new_id() {
    let (cloud, machine) = Cloud::start("azure-vm");
    machine.run("apply").ok();
    machine.join_with_token();
    let old = machine.delivered("KUBELET_PROVIDER_ID");
    cloud.edit("resourceGroups/", "resourceGroups/moved-");
    machine.run("apply").ok();
    machine.start();
    assert_eq!(
        machine.delivered("KUBELET_PROVIDER_ID"),
        old.replace("resourceGroups/", "resourceGroups/moved-")
    );
}
