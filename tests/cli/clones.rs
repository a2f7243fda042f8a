//! The rows of the clone table that need no cluster. `restores.rs` has the others.

use crate::{
    harness::*,
    support::{cloud::Cloud, installer},
};

fn without_fingerprint(machine: &Machine) {
    machine.remove(ASSET_TAG);
    machine.remove(UUID);
}

#[test]
fn a_clone_chooses_afresh_and_drops_the_originals_literals() {
    let (aws, machine) = default_vpc();
    machine
        .run("apply --name original --provider-id aws:///x/i-0123456789abcdef0 --node-ip 10.0.0.5")
        .ok();
    assert_eq!(machine.read(CONFIG), None);
    assert_eq!(
        (machine.start(), machine.delivered("KUBELET_PROVIDER_ID")),
        ("original".into(), format!("aws:///x/{ID}"))
    );

    machine.move_to_other_instance(&aws);
    machine.run("pre-start").ok().logs("clone of original");
    assert_eq!(
        machine.delivered("KUBELET_EXTRA_ARGS"),
        format!("\"--hostname-override={OTHER_PDN} --provider-id=aws:///us-west-2a/{OTHER_ID}\"")
    );
    assert_eq!(machine.record()["instance_id"], OTHER_ID);
}

#[test]
fn an_inherited_override_is_ignored_at_every_later_start_too() {
    let (aws, machine) = default_vpc();
    machine.write(
        "var/lib/kubelet/kubeadm-flags.env",
        format!("KUBELET_KUBEADM_ARGS=--hostname-override={PDN}\n"),
    );
    assert_eq!(machine.start(), PDN);
    machine.move_to_other_instance(&aws);
    assert_eq!([machine.start(), machine.start(), machine.start()], [OTHER_PDN; 3]);
}

#[test]
fn a_clone_with_the_originals_credentials_gets_nothing_unless_the_move_is_deliberate() {
    let (aws, machine) = default_vpc();
    machine.register(PDN);
    machine.start();
    machine.move_and_rename(&aws);
    assert_eq!(machine.print("kubelet-args"), "");
    machine
        .steps_aside("")
        .logs("clone of node")
        .logs(OTHER_ID)
        .logs(&format!("apply --name {PDN}"));
    machine.steps_aside(&format!("--name {PDN}"));
    machine.run("check -o json").exits(4).finds("error clone-credentials");

    machine.run(&format!("apply --name {PDN}")).ok().logs("moves to this machine");
    assert_eq!(
        (machine.start(), machine.delivered("KUBELET_PROVIDER_ID")),
        (PDN.into(), format!("aws:///us-west-2a/{OTHER_ID}"))
    );
}

#[test]
fn a_clone_that_has_joined_under_its_own_name_keeps_it() {
    let (aws, machine) = default_vpc();
    machine.start();
    machine.move_to_other_instance(&aws);
    machine.register("own-name");
    assert_eq!(machine.start(), "own-name");
}

#[test]
fn on_a_cloud_the_instance_id_settles_a_changed_or_missing_fingerprint() {
    let (aws, machine) = default_vpc();
    machine.run("apply --name original").ok();
    machine.write(ASSET_TAG, "i-changed");
    assert_eq!(machine.start(), "original");
    without_fingerprint(&machine);
    assert_eq!(machine.start(), "original");
    aws.set("instance-id", OTHER_ID);
    assert_eq!(machine.start(), PDN);
}

#[test]
fn with_no_answer_the_recorded_id_is_sent_only_while_no_fingerprint_differs() {
    let (aws, machine) = default_vpc();
    machine.start();
    aws.imds.stop();
    without_fingerprint(&machine);
    machine.steps_aside("--timeout 300ms").logs("whether this is a clone");
    machine.run_unchanged("pre-start --timeout 300ms --cloud aws", 3);
    machine.register(PDN);
    machine.run("pre-start").ok().logs("warning: cannot get AWS metadata");
    assert_eq!(machine.delivered("KUBELET_PROVIDER_ID"), PROVIDER_ID);
    machine.write(ASSET_TAG, OTHER_ID);
    machine.run("pre-start --timeout 300ms").ok().logs("taken for a restore");
    assert_eq!(machine.delivered("KUBELET_PROVIDER_ID"), "");
}

#[test]
fn with_no_cloud_a_template_clone_is_told_from_a_replaced_board() {
    let changed = |hostname: &str, registered: bool| {
        let machine = Machine::new("vm-1");
        machine.run("apply --name node-1").ok();
        if registered {
            machine.register("node-1");
        }
        machine.write(UUID, "99999999-2222-3333-4444-555555555555\n");
        machine.set_hostname(hostname);
        machine
    };
    assert_eq!(changed("vm-2", false).start(), "vm-2");
    assert_eq!(changed("vm-1", false).start(), "vm-1");
    changed("node-1", false).run("pre-start").ok().logs("the original's name");
    changed("vm-2", true).steps_aside("").logs("fingerprint");

    let repaired = changed("localhost", true);
    repaired.steps_aside("");
    repaired.set_hostname("vm-1");
    repaired.start();
    repaired.set_hostname("renamed-later");
    assert_eq!(repaired.start(), "node-1");
}

#[test]
fn an_outage_of_metadata_holds_no_restore_and_lends_it_no_id() {
    for installer in ["kops", "nodeadm", "kubespray"] {
        let (aws, machine) = default_vpc();
        machine.install(installer);
        let name = machine.print("name");
        machine.write(
            installer::get(installer).certificate,
            certificate(&format!("system:node:{name}")),
        );
        machine.start();
        machine.move_to_other_instance(&aws);
        aws.imds.stop();
        machine.run("pre-start --timeout 200ms").ok().logs("taken for a restore");
        assert!(machine.record()["cloud_provider_id"].is_null(), "{installer}");
    }
}

#[test]
fn a_new_machine_under_the_same_hostname_is_a_restore() {
    for has_controller in [false, true] {
        let (cloud, machine) = Cloud::start("vsphere");
        machine.install("rke2");
        has_controller.then(|| {
            machine.write("etc/rancher/rke2/config.yaml", "cloud-provider-name: rancher-vsphere")
        });
        machine.write(installer::get("rke2").certificate, certificate("system:node:os-hostname"));
        machine.run("pre-start").ok();
        cloud.clone_onto_other_instance(&machine);
        machine.set_hostname("os-hostname");
        machine.run("pre-start").ok().logs("restore");
        assert_eq!(machine.record()["instance_id"], cloud.expected().id);
        machine.run("pre-start").ok().lacks("warning");
    }
}

#[test]
fn on_clone_warn_starts_a_restore_anywhere_but_never_with_the_old_provider_id() {
    for (hostname, is_outage) in [("ip-10-0-0-5", false), ("other", false), ("other", true)] {
        let (aws, machine) = default_vpc();
        machine.register(PDN);
        machine.run(&format!("apply --on-clone warn --provider-id {PROVIDER_ID}")).ok();
        machine.move_to_other_instance(&aws);
        machine.set_hostname(hostname);
        is_outage.then(|| aws.imds.stop());
        machine.run("pre-start --timeout 200ms").ok().logs("warning");
        assert_eq!(machine.delivered("KUBELET_NODE_NAME"), PDN);
        is_outage.then(|| aws.imds.resume());
        machine.run("apply").ok();
        machine.start();
        assert_eq!(machine.delivered("KUBELET_PROVIDER_ID"), PROVIDER_ID.replace(ID, OTHER_ID));
    }
}

#[test]
fn a_uuid_in_the_other_byte_order_is_the_same_machine() {
    let machine = Machine::new("before");
    machine.write(UUID, "01020304-0506-0708-090a-0b0c0d0e0f10");
    machine.register("before");
    machine.start();
    machine.write(UUID, "04030201-0605-0807-090A-0B0C0D0E0F10");
    machine.set_hostname("after");
    machine.run("pre-start").ok().logs("node name before").lacks("warning");
}

#[test]
fn advice_that_destroys_data_comes_last_and_says_what_is_lost() {
    for installer in &installer::ALL {
        let (aws, machine) = default_vpc();
        machine.install(installer.id);
        machine.write(installer.certificate, certificate("system:node:theirs"));
        machine.run("pre-start").ok();
        machine.run("reset").exits(4).logs("labels and taints").logs("step 2 deletes");
        machine.move_and_rename(&aws);
        let hint = machine
            .run("apply --on-clone refuse")
            .exits(4)
            .stderr
            .split_once("hint: ")
            .unwrap()
            .1
            .to_owned();
        assert!(hint.starts_with("is this a restore") && hint.contains("It deletes"), "{hint}");
    }
}
