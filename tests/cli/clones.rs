//! Every row of the clone table.

use crate::harness::*;

fn without_fingerprint(machine: &Machine) {
    machine.remove(ASSET_TAG);
    machine.remove(UUID);
}

#[test]
fn a_clone_chooses_afresh_and_drops_the_originals_literals() {
    let (aws, machine) = default_vpc();
    machine.run("apply --name original --provider-id aws:///x/i-0123456789abcdef0 --node-ip 10.0.0.5").ok();
    assert_eq!(machine.read(CONFIG), None);
    assert_eq!(
        (machine.start(), machine.delivered("KUBELET_PROVIDER_ID")),
        ("original".into(), format!("aws:///x/{ID}"))
    );

    machine.move_to_other_instance(&aws);
    machine.run("pre-start").ok().says("clone of original");
    assert_eq!(
        machine.delivered("KUBELET_EXTRA_ARGS"),
        format!("\"--hostname-override={OTHER_PDN} --provider-id=aws:///us-west-2a/{OTHER_ID}\"")
    );
    assert_eq!(machine.record()["instance_id"], OTHER_ID);
}

#[test]
fn an_inherited_override_is_ignored_at_every_later_start_too() {
    let (aws, machine) = default_vpc();
    machine.write("var/lib/kubelet/kubeadm-flags.env", format!("KUBELET_KUBEADM_ARGS=--hostname-override={PDN}\n"));
    assert_eq!(machine.start(), PDN);
    machine.move_to_other_instance(&aws);
    assert_eq!([machine.start(), machine.start(), machine.start()], [OTHER_PDN; 3]);
}

#[test]
fn a_clone_with_the_originals_credentials_is_refused_unless_the_move_is_deliberate() {
    let (aws, machine) = default_vpc();
    machine.register(PDN);
    machine.start();
    machine.move_to_other_instance(&aws);
    machine.run_unchanged("pre-start", 4).says("clone of node").says(OTHER_ID).says(&format!("apply --name {PDN}"));
    machine.run_unchanged(&format!("pre-start --name {PDN}"), 4);
    machine.run("check -o json").exits(4).finds("error clone-credentials");

    machine.run(&format!("apply --name {PDN}")).ok().says("moves to this machine");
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
fn with_no_answer_only_credentials_and_no_fingerprint_let_a_node_go_on() {
    let (aws, machine) = default_vpc();
    machine.start();
    aws.imds.stop();
    without_fingerprint(&machine);
    machine.run_unchanged("pre-start --timeout 300ms", 3).says("whether this is a clone");
    machine.register(PDN);
    machine.run("pre-start").ok().says("warning: cannot get AWS metadata");
    assert_eq!(machine.delivered("KUBELET_PROVIDER_ID"), PROVIDER_ID);
    machine.write(ASSET_TAG, OTHER_ID);
    machine.run_unchanged("pre-start --timeout 300ms", 3);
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
    changed("node-1", false).run("pre-start").ok().says("the original's name");
    changed("vm-2", true).run_unchanged("pre-start", 4).says("fingerprint");

    let repaired = changed("localhost", true);
    while_waiting(&repaired, "pre-start", "the OS hostname to be set", || repaired.set_hostname("vm-1")).ok();
    repaired.set_hostname("renamed-later");
    assert_eq!(repaired.start(), "node-1");
}
