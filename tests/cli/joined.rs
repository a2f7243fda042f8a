//! The promises, for a node that has joined with no certificate.

use crate::harness::*;
use serde_json::json;

fn token_node() -> Machine {
    let machine = Machine::new("a1");
    machine.run("apply").ok();
    assert_eq!(machine.join_with_token(), "a1");
    machine
}

#[test]
fn an_override_that_is_computed_at_each_start_ranks_below_the_saved_name() {
    for line in [
        "kubelet --kubeconfig=/etc/kubernetes/kubelet.conf --hostname-override=%H $KUBELET_EXTRA_ARGS",
        "/bin/sh -c 'exec kubelet --hostname-override=$$(cat /etc/kubernetes/node) $KUBELET_EXTRA_ARGS'",
        "/bin/sh -c 'exec kubelet --hostname-override=`hostname -f` $KUBELET_EXTRA_ARGS'",
    ] {
        for hostname in ["a1.corp.example", "localhost"] {
            let machine = token_node();
            machine.set_exec_start(line);
            machine.set_hostname(hostname);
            assert_eq!(machine.start(), "a1", "{line} on {hostname}");
        }
    }
}

#[test]
fn the_record_covers_for_a_damaged_name_file() {
    for bytes in [&b"a\xe91\n"[..], b"", b"\0\0\0", b"two\nnames\n"] {
        let machine = token_node();
        machine.set_hostname("other");
        machine.write(NAME, bytes);
        assert_eq!(
            (machine.start(), machine.saved().unwrap()),
            ("a1".into(), "a1".into()),
            "{bytes:?}"
        );
    }
}

#[test]
fn with_no_fingerprint_and_no_metadata_it_keeps_its_name() {
    let (aws, machine) = default_vpc();
    machine.remove(ASSET_TAG);
    machine.remove(UUID);
    machine.run("apply --cloud aws").ok();
    machine.join_with_token();
    aws.imds.stop();
    machine.run("pre-start").ok().logs("warning: cannot get AWS metadata");
    assert_eq!(machine.delivered("KUBELET_NODE_NAME"), PDN);
}

#[test]
fn a_missing_kubeconfig_frees_the_name_only_with_our_reset_or_kubeadms() {
    for release in
        [|it: &Machine| _ = it.run("reset").ok(), |it: &Machine| it.remove("var/lib/kubelet")]
    {
        let machine = token_node();
        machine.set_hostname("b2.corp.example");
        machine.remove(KUBECONFIG);
        assert_eq!([machine.start(), machine.start()], ["a1"; 2]);
        release(&machine);
        assert_eq!(machine.start(), "b2.corp.example");
    }
}

#[test]
fn a_name_that_may_change_is_announced() {
    token_node()
        .run("reset")
        .ok()
        .logs("warning: kubelet still has /etc/kubernetes/kubelet.conf, and the name may change");
    let stopped = Machine::new("a1");
    stopped.write(KUBECONFIG, kubeconfig("token: secret"));
    stopped.run("apply").ok().logs("the name may change to a1");
}

#[test]
fn adoption_from_an_in_tree_provider_keeps_the_hostname_label() {
    let (_aws, machine) = default_vpc();
    machine.write(EXTRA_ARGS, "KUBELET_EXTRA_ARGS=--cloud-provider=aws\n");
    machine.register(PDN);
    machine.run("explain").ok().prints(&format!("{PDN} would become ip-10-0-0-5"));
    machine.run("apply").ok();
    machine.run("explain").ok().lacks("would become");

    machine.write(EXTRA_ARGS, "KUBELET_EXTRA_ARGS=--cloud-provider=external\n");
    machine.set_hostname("changed-since");
    assert_eq!(machine.start(), PDN);
    assert!(
        machine
            .delivered("KUBELET_EXTRA_ARGS")
            .contains("--node-labels=kubernetes.io/hostname=ip-10-0-0-5")
    );
}

#[test]
fn no_damaged_file_or_outage_at_adoption_hides_a_later_clone() {
    for (file, text) in [(CONFIG, "form = \"hostname\"\n"), (RECORD, "{"), (NAME, "not a name")] {
        for is_outage in [false, true] {
            named(&format!("{file}, outage: {is_outage}"), || {
                let (aws, machine) = default_vpc();
                machine.register(PDN);
                machine.write(file, text);
                is_outage.then(|| aws.imds.stop());
                machine.run("pre-start --timeout 500ms").ok();
                is_outage.then(|| aws.imds.resume());
                machine.move_to_other_instance(&aws);
                machine.set_hostname("ip-10-0-0-9");
                machine.steps_aside("").logs("carries its credentials");
            });
        }
    }
}

#[test]
fn no_advice_to_a_clone_reaches_the_original() {
    let (aws, machine) = default_vpc();
    machine.register(PDN);
    machine.start();
    machine.move_and_rename(&aws);
    for command in ["pre-start --on-clone refuse", "check", "reset", "repair --yes"] {
        let run = machine.run_unchanged(command, 4);
        run.says("kubeadm reset --force --skip-phases=remove-etcd-member").lacks("kubectl");
    }
}

#[test]
fn what_a_later_release_recorded_is_no_damage_and_is_kept() {
    let machine = token_node();
    let mut record = machine.record();
    let later = json!({"cloud": "nimbus", "source": "rack-slot", "node_ip_option": "vlan:7", "new_field": {"a": 1}});
    record.as_object_mut().unwrap().extend(later.as_object().unwrap().clone());
    record["node_ips"] = json!(["10.0.0.5"]);
    record["provider_id"] = json!("nimbus://7");
    record["cloud_provider_id"] = json!("nimbus://7");
    machine.write(RECORD, record.to_string());
    machine.run("pre-start").ok().lacks("warning");
    assert_eq!(
        machine.print("kubelet-args"),
        "--hostname-override=a1 --provider-id=nimbus://7 --node-ip=10.0.0.5"
    );
    assert_eq!(machine.record(), record);
}

#[test]
fn a_hostname_that_systemd_worked_out_earlier_is_no_ones_choice() {
    let mut machine = token_node();
    machine.remove(EXTRA_ARGS);
    let unit = "[Service]\nEnvironment=\"KUBELET_EXTRA_ARGS=--hostname-override=%H\"\n";
    machine.write("etc/systemd/system/kubelet.service.d/20-name.conf", unit);
    machine.env.insert("KUBELET_EXTRA_ARGS", "--hostname-override=when-loaded".into());
    machine.set_hostname("now");
    assert_eq!(machine.start(), "a1");
}

#[test]
fn a_lost_record_costs_neither_the_label_nor_the_address() {
    let losses: [fn(&Machine); 2] =
        [|machine| machine.write(RECORD, "{"), |machine| machine.remove(RECORD)];
    for lose in losses {
        let (_aws, machine) = default_vpc();
        machine.write(EXTRA_ARGS, "KUBELET_EXTRA_ARGS=--cloud-provider=aws\n");
        machine.register(PDN);
        machine.run("apply --node-ip 10.0.0.5").ok();
        let flags = machine.print("kubelet-args");
        assert!(
            flags.contains("--node-ip=10.0.0.5 --node-labels=kubernetes.io/hostname=ip-10-0-0-5")
        );
        machine.write(EXTRA_ARGS, "KUBELET_EXTRA_ARGS=--cloud-provider=external\n");
        lose(&machine);
        machine.remove("run");
        machine.start();
        assert!(machine.delivered("KUBELET_EXTRA_ARGS").contains(&flags));
    }
}
