//! `reset` and `uninstall`.

use crate::harness::*;

const BOOT_LINK: &str = "etc/systemd/system/multi-user.target.wants/kube-nodename.service";

#[test]
fn reset_refuses_while_there_are_credentials_and_its_steps_work() {
    let machine = Machine::new("new-name");
    machine.register("old-name");
    machine.run("apply --node-ip ipv4").ok();
    machine.run_unchanged("reset", 4).logs("kubectl delete node old-name").logs("kubeadm reset");

    machine.remove("var/lib/kubelet/pki");
    machine.remove(KUBECONFIG);
    assert_eq!(machine.start(), "old-name", "a kubeadm reset that stops halfway leaves the pin");
    machine.write(RECORD, "damaged");
    machine.run("reset").ok();
    assert_eq!(
        [NAME, RECORD, NODE_ENV, PIN].map(|file| machine.read(file)),
        [None, None, None, None]
    );
    machine.run_unchanged("reset", 0).logs("nothing to remove");
    assert_eq!(
        (machine.start(), machine.delivered("KUBELET_NODE_IP")),
        ("new-name".into(), "10.0.0.5".into())
    );
}

fn installed() -> (Aws, Machine) {
    let (aws, machine) = default_vpc();
    machine.run("apply --node-ip ipv4").ok();
    machine.register(PDN);
    machine.link(BOOT_LINK, "/usr/lib/systemd/system/kube-nodename.service");
    (aws, machine)
}

#[track_caller]
fn assert_uninstalled(machine: &Machine) {
    assert!(!machine.path(DROP_IN).exists() && !machine.path(BOOT_LINK).is_symlink());
    assert_eq!(machine.saved().unwrap(), PDN);
}

#[test]
fn uninstall_refuses_a_rename_until_kubelet_has_the_flags() {
    let (aws, machine) = installed();
    let asked = aws.request_count();
    machine.write(CONFIG, "typo");
    let flags = format!("--hostname-override={PDN} --provider-id={PROVIDER_ID} --node-ip=10.0.0.5");
    machine.run_unchanged("uninstall", 4).logs("to ip-10-0-0-5\n").logs(&flags);
    machine.write(EXTRA_ARGS, format!("KUBELET_EXTRA_ARGS={flags}\n"));
    machine.run("uninstall").ok();
    assert_uninstalled(&machine);
    machine.run_unchanged("uninstall", 0);
    assert_eq!(aws.request_count(), asked);
}

#[test]
fn a_forced_uninstall_still_announces_the_rename() {
    let (_aws, machine) = installed();
    machine.run("uninstall --force").ok().logs("would change its name");
    assert_uninstalled(&machine);
}

#[test]
fn uninstall_names_the_flags_that_go_even_when_the_name_stays() {
    let (_aws, machine) = installed();
    machine.set_hostname(PDN);
    machine.run("uninstall").ok().logs("--node-ip=10.0.0.5");
    assert_uninstalled(&machine);
}
