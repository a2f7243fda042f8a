//! Kubelet in a unit of any name.

use crate::harness::*;

const KUBELET: &str = "/opt/bin/kubelet --kubeconfig=/etc/kubernetes/kubelet.conf";

fn without_unit() -> Machine {
    let machine = Machine::new("new-hostname");
    machine.remove("usr/lib/systemd");
    machine.register("joined");
    add_unit(&machine, "kubelet-monitor", "/bin/systemctl restart kubelet");
    add_unit(&machine, "volumes", "/bin/mkdir -p /var/lib/kubelet");
    machine
}

fn add_unit(machine: &Machine, name: &str, exec_start: &str) {
    machine.write(
        &format!("etc/systemd/system/{name}.service"),
        format!("[Service]\nExecStart={exec_start}\n"),
    );
}

fn drop_in_of(name: &str) -> String {
    DROP_IN.replace("kubelet", name)
}

#[test]
fn the_unit_that_runs_kubelet_is_found_by_every_command() {
    for (name, exec_start) in [
        ("kube-kubelet", format!("{KUBELET} $KUBELET_EXTRA_ARGS")),
        ("node-agent", format!("/bin/sh -c 'exec {KUBELET} $KUBELET_EXTRA_ARGS'")),
    ] {
        let machine = without_unit();
        add_unit(&machine, name, &exec_start);
        machine.link("etc/systemd/system/alias.service", &format!("{name}.service"));
        machine.run("check").exits(4).prints(&drop_in_of(name));
        machine.run("apply").ok().lacks("warning");
        assert!(
            machine
                .read(&drop_in_of(name))
                .unwrap()
                .ends_with("[Unit]\nAfter=kube-nodename.service\n")
        );
        assert_eq!((machine.start(), machine.read(DROP_IN)), ("joined".into(), None));
        machine.check_with(&node("joined", "", "10.0.0.5"), "");
        let repair = machine.run(&format!("repair --node {}", machine.path("node.json").display()));
        repair.prints(&format!("systemctl restart {name}\n"));
        machine.run("uninstall --force").ok();
        assert_eq!(machine.read(&drop_in_of(name)), None);
    }
}

#[test]
fn of_two_the_one_in_use_counts_and_else_the_operator_names_it() {
    let machine = without_unit();
    for name in ["kubelet-a", "kubelet-b"] {
        add_unit(&machine, name, &format!("{KUBELET} $KUBELET_EXTRA_ARGS"));
    }
    machine.run("apply").ok().logs("--unit NAME");
    machine.run("check -o json").exits(4).finds("error unit-missing");

    machine.link("run/systemd/units/invocation:kubelet-b.service", "1");
    machine.run("apply").ok().prints("kubelet-b.service.d");
    machine.run("apply --unit kubelet-a").ok().prints("kubelet-a.service.d");
    assert_eq!(machine.read(CONFIG).unwrap(), "unit = \"kubelet-a.service\"\n");
}

#[test]
fn a_unit_with_no_variable_is_given_the_edit_for_its_own_file() {
    let machine = without_unit();
    add_unit(&machine, "kubernetes-kubelet", KUBELET);
    let edit = "in /etc/systemd/system/kubernetes-kubelet.service, add $KUBELET_EXTRA_ARGS to the end of ExecStart";
    machine.run("check").exits(4).prints(edit);
}

#[test]
fn a_units_name_stays_text_and_goes_into_user_data() {
    let machine = without_unit();
    for name in ["../../passwd", "a;b", "a@b", "-x"] {
        machine.run_unchanged(&format!("apply --unit={name}"), 2).logs("not the name of a service");
    }
    let document =
        machine.run("generate ignition --url http://a.example/b --unit kube-kubelet").ok().json();
    assert_eq!(document["systemd"]["units"][1]["name"], "kube-kubelet.service");
}

#[test]
fn a_stored_installer_gives_way_to_the_one_that_the_machine_has_joined_with_since() {
    let machine = Machine::new("host");
    machine.run("apply --installer k3s").ok();
    machine
        .write("etc/systemd/system/k3s.service", "[Service]\nExecStart=/usr/local/bin/k3s agent\n");
    machine
        .write("var/lib/rancher/k3s/agent/client-kubelet.crt", certificate("system:node:of-k3s"));
    machine.register("of-kubeadm");
    assert_eq!(machine.print("name"), "of-k3s");
    machine.start_kubelet("");
    assert_eq!(machine.print("name"), "of-kubeadm");
    machine.remove_all(&["proc/812", "var/lib/rancher", "etc/systemd/system/k3s.service"]);
    machine.run("apply").ok();
    assert_eq!(machine.saved().unwrap(), "of-kubeadm");
}
