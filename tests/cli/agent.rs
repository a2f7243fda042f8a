//! What the chart's pod does, with a scratch root for its host. The scenario `fleet` has real pods.

use crate::{
    audit::audit,
    harness::*,
    publish::{in_cluster, own_node, protection},
    support::cluster::Cluster,
};
use std::{
    fs,
    process::Stdio,
    thread,
    time::{Duration, Instant},
};

const COPY: &str = "usr/local/bin/kube-nodename";

/// A working node that we have never been on.
pub fn unprotected() -> (Aws, Machine, Cluster) {
    let (aws, machine, cluster) = in_cluster();
    machine.remove_all(&[INSTALLED, DROP_IN, NAME, RECORD, CONFIG]);
    machine.write("run/systemd/system/.keep", "");
    machine.set_hostname(PDN);
    machine.start_kubelet("--cloud-provider=external");
    (aws, machine, cluster)
}

pub fn round(mode: &str) -> String {
    format!("agent round {mode} {PDN}")
}

fn is_whole_binary(machine: &Machine) -> bool {
    fs::read(machine.path(COPY)).ok() == fs::read(BINARY).ok()
}

#[test]
fn observe_changes_nothing_and_says_what_protect_would_do() {
    let (_aws, machine, cluster) = unprotected();
    machine.run_unchanged(&round("observe"), 0);
    assert!(!machine.path(COPY).exists());
    assert_eq!(protection(&own_node(&cluster)), "unprotected");
    audit(&[own_node(&cluster)], "").prints("[protect-pending]").prints("keeps the name of 1 Node");
}

#[test]
fn protect_brings_the_binary_and_remove_leaves_only_the_name() {
    let (_aws, machine, cluster) = unprotected();
    machine.run(&round("protect")).ok();
    assert!(is_whole_binary(&machine) && machine.read(DROP_IN).unwrap().contains(COPY));
    assert_eq!(protection(&own_node(&cluster)), "protected");
    let writes = cluster.patches().len();
    machine.run_unchanged(&round("protect"), 0);
    assert_eq!(cluster.patches().len(), writes);

    machine.write(COPY, "an older release");
    machine.run_unchanged(&round("protect"), 0);
    assert!(is_whole_binary(&machine));

    machine.start_kubelet(&machine.print("kubelet-args"));
    machine.set_hostname("renamed");
    machine.run_unchanged(&round("remove"), 4);
    audit(&[own_node(&cluster)], "").prints("would change its name");
    machine.set_hostname(PDN);
    machine.run(&round("remove")).ok();
    assert!(!machine.path(COPY).exists() && machine.read(DROP_IN).is_none());
    assert_eq!(
        (machine.saved().unwrap(), protection(&own_node(&cluster))),
        (PDN.into(), "unknown".into())
    );
}

#[test]
fn a_packages_binary_is_left_to_its_package() {
    let (_aws, machine, _cluster) = unprotected();
    machine.write(INSTALLED, "packaged");
    machine.run(&round("protect")).ok();
    assert!(machine.read(DROP_IN).unwrap().contains(INSTALLED) && !machine.path(COPY).exists());
    machine.run(&round("remove")).ok();
    assert_eq!(machine.read(INSTALLED).unwrap(), "packaged");
}

#[test]
fn a_new_name_and_an_unfit_host_are_refused_with_the_reason() {
    let refused = |change: fn(&Machine), code: &str, reason: &str| {
        for (mode, exit) in [("observe", 0), ("protect", 4)] {
            let (_aws, machine, cluster) = unprotected();
            change(&machine);
            machine.run_unchanged(&round(mode), exit);
            assert!(!machine.path(COPY).exists());
            audit(&[own_node(&cluster)], "").prints(&format!("[{code}]")).prints(reason);
        }
    };
    let rename = |machine: &Machine| {
        machine.remove("var/lib/kubelet");
        machine.set_hostname("renamed");
    };
    refused(rename, "protect-refused", &format!("--name {PDN} --yes"));
    refused(|it| it.remove("run/systemd/system"), "host-unfit", "no systemd");
    refused(|it| it.write("etc/os-release", "ID=cos\n"), "host-unfit", "does not outlast a reboot");
}

#[test]
fn a_literal_override_of_another_name_than_the_pods_node_is_no_protection() {
    let (_aws, machine, cluster) = unprotected();
    machine.remove("var/lib/kubelet");
    machine.set_exec_start(&format!(
        "/bin/kubelet --kubeconfig=/{KUBECONFIG} --hostname-override=other"
    ));
    machine
        .run_unchanged(&round("protect"), 4)
        .prints(&format!("would change from {PDN} to other"));
    audit(&[own_node(&cluster)], "").prints("is refused on 1");
}

#[test]
fn a_pod_that_is_killed_at_any_moment_leaves_a_node_that_starts() {
    let start = Instant::now();
    unprotected().1.run(&round("protect"));
    let whole_round = start.elapsed();
    for step in 0..20 {
        let (_aws, machine, _cluster) = unprotected();
        for mode in ["protect", "remove"] {
            let mut pod = machine
                .prepare(&round(mode))
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap();
            thread::sleep(whole_round * step / 30);
            pod.kill().and_then(|()| pod.wait()).unwrap();
            if machine.read(DROP_IN).is_some() {
                assert!(is_whole_binary(&machine), "{mode}");
                assert_eq!(machine.start(), PDN);
            }
            machine.run(&round(mode)).ok();
        }
        assert_eq!(fs::read_dir(machine.path("usr/local/bin")).unwrap().count(), 0);
    }
}

#[test]
fn the_pod_is_ready_only_while_its_rounds_go_well() {
    let (_aws, machine, _cluster) = unprotected();
    let file = format!("--ready-file {}", machine.path("ready").display());
    let becomes = |code| {
        let limit = Instant::now() + Duration::from_secs(60);
        while machine.run(&format!("agent ready {file}")).code != Some(code) {
            assert!(Instant::now() < limit, "the probe never gave {code}");
            thread::sleep(Duration::from_millis(20));
        }
    };
    let mut command = machine.prepare(&format!("agent run protect {PDN} --interval 50ms {file}"));
    let mut pod = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    becomes(0);
    machine.remove("run/systemd/system");
    becomes(4);
    pod.kill().and_then(|()| pod.wait()).unwrap();
}
