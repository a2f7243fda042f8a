//! What every cloud must do. A cloud gets all of it from its file in `tests/fixtures/clouds/`.

use crate::{
    audit::audit,
    harness::*,
    network_faults::{assert_lasting, for_each_fault},
    support::cloud::{self, Cloud, Expected},
};
use std::{collections::BTreeSet, sync::Mutex, thread};

const APPLY: &str = "apply -v --node-ip ipv4";

/// Each row runs on a thread of its name, so that a failure says which it was.
fn for_each_cloud(case: impl Fn(&Cloud, &Machine) + Sync) {
    for name in cloud::all() {
        named(&name, || {
            let (cloud, machine) = Cloud::start(&name);
            case(&cloud, &machine);
        });
    }
}

#[test]
fn every_cloud_has_a_fixture() {
    let mut tested: BTreeSet<_> = ["auto", "none"].map(String::from).into();
    tested
        .extend(cloud::all().iter().map(|name| Cloud::start(name).0.state().fixture.cloud.clone()));
    assert_eq!(possible_values("cloud"), tested);
}

#[test]
fn it_is_detected_and_gives_the_name_provider_id_and_address() {
    for_each_cloud(|cloud, machine| {
        let report = machine.run("explain -v -o json --node-ip ipv4").ok().json();
        assert_eq!(report["cloud"], cloud.state().fixture.cloud);
        machine.run("explain").ok().prints("by /sys/class/dmi/id/");
        machine.run(APPLY).ok().lacks("warning");
        assert_eq!(machine.print("kubelet-args"), cloud.expected().flags());
        assert_eq!(machine.record()["instance_id"], cloud.expected().id);
        assert!(
            machine.files().values().all(|bytes| !String::from_utf8_lossy(bytes).contains(SECRET))
        );

        machine.register(&cloud.expected().name);
        machine.start_kubelet(&cloud.expected().flags());
        let node = initialised(node(
            &cloud.expected().name,
            &cloud.expected().provider_id,
            &cloud.expected().ip,
        ));
        machine.check_with(&node, "--strict").ok();
    });
}

#[test]
fn its_provider_ids_are_read_as_its_controller_reads_them() {
    for_each_cloud(|cloud, _| {
        let Expected { name, provider_id, .. } = cloud.expected();
        let grammar = cloud.state().fixture.grammar.clone();
        let beside = |id: &str| {
            audit(&[node(&name, &provider_id, "10.0.0.1"), node("z", id, "10.0.0.2")], "-o json")
        };
        for id in grammar.same.iter().chain([&provider_id]) {
            beside(id).prints("duplicate-provider-id").lacks("node-provider-id-wrong");
        }
        assert!(!grammar.refused.is_empty());
        for id in &grammar.refused {
            beside(id).prints("node-provider-id-wrong").lacks("duplicate-provider-id");
        }
    });
    let dedicated =
        |id| audit(&[node("a", "hrobot://7", "10.0.0.1"), node("b", id, "10.0.0.2")], "");
    dedicated("hcloud://bm-7").prints("duplicate-provider-id");
    dedicated("hcloud://7").ok();
}

#[test]
fn cloud_none_keeps_the_hostname_and_asks_nothing() {
    for_each_cloud(|cloud, machine| {
        assert_eq!(machine.print("kubelet-args --cloud none"), "--hostname-override=os-hostname");
        assert_eq!(cloud.server.requests().len(), 0);
    });
}

#[test]
fn a_reboot_makes_no_request() {
    for_each_cloud(|cloud, machine| {
        machine.run(APPLY).ok();
        machine.join_with_token();
        let asked = cloud.server.requests().len();
        machine.remove("run");
        machine.set_hostname("renamed-by-dhcp");
        machine.start();
        assert!(machine.delivered("KUBELET_EXTRA_ARGS").contains(&cloud.expected().flags()));
        assert_eq!(cloud.server.requests().len(), asked);
    });
}

#[test]
fn a_clone_gets_its_own_name_and_none_with_the_originals_credentials() {
    for has_credentials in [false, true] {
        for_each_cloud(|cloud, machine| {
            let original = cloud.expected();
            machine.run(APPLY).ok();
            cloud.clone_onto_other_instance(machine);
            if has_credentials {
                machine.register(&original.name);
                machine.set_hostname("a-copy");
                machine.steps_aside("").logs("carries its credentials");
            } else {
                machine.run("pre-start").ok().logs(&format!("clone of {}", original.name));
                assert!(
                    cloud.expected().name != original.name
                        && cloud.expected().provider_id != original.provider_id
                );
                assert_eq!(machine.print("kubelet-args"), cloud.expected().flags());
            }
        });
    }
}

#[test]
fn saved_facts_replay_on_another_machine() {
    for_each_cloud(|cloud, machine| {
        let live = machine.run("explain -o json --node-ip ipv4");
        let elsewhere = Machine::new("laptop");
        elsewhere.write("facts.json", &live.ok().stdout);
        let replay = format!(
            "explain -o json --node-ip ipv4 --facts {}",
            elsewhere.path("facts.json").display()
        );
        for field in ["kubelet_args", "findings", "candidates"] {
            assert_eq!(elsewhere.run(&replay).ok().json()[field], live.json()[field], "{field}");
        }
        let by_id = elsewhere.run(&format!("{replay} --from node-{{instance-id}}")).ok().json();
        assert_eq!(by_id["name"], format!("node-{}", cloud.expected().id));
    });
}

/// A passing fault costs only time. A lasting one writes nothing, unless the choice does not need
/// that reply.
fn faults_at(name: &str, path: &str) {
    let instance = |reply, times| {
        let (cloud, machine) = Cloud::start(name);
        cloud.state().fault = Some((path.into(), reply, times));
        (cloud, machine)
    };
    let assert_right = |(cloud, machine): (Cloud, Machine)| {
        machine.run(APPLY).ok().lacks("warning");
        assert_eq!(machine.print("kubelet-args"), cloud.expected().flags());
        assert!(cloud.server.requests().iter().any(|request| request.path == path));
    };
    let is_needed = !Cloud::start(name).0.state().fixture.unneeded.iter().any(|it| it == path);
    for_each_fault(|reply, causes| {
        assert_right(instance(reply.clone(), 1));
        // A server that goes down takes its other requests with it, so any of them may be the one
        // to report.
        let (is_total, lasting) = (reply == Reply::Refuse, instance(reply, usize::MAX));
        if is_needed {
            assert_lasting(&lasting.1, APPLY, if is_total { "http://127." } else { path }, causes);
        } else if !is_total {
            assert_right(lasting);
        }
    });
    let endless = instance(Reply::Endless, usize::MAX);
    if is_needed {
        endless.1.run_unchanged(APPLY, 1).logs("larger than the limit");
    } else {
        assert_right(endless);
    }
}

#[test]
fn all_network_faults_at_every_request() {
    let mut requests = BTreeSet::new();
    for name in cloud::all() {
        let (cloud, machine) = Cloud::start(&name);
        machine.run(APPLY).ok();
        requests.extend(
            cloud.server.requests().into_iter().map(|request| (name.clone(), request.path)),
        );
    }
    assert!(requests.len() > cloud::all().len());
    let queue = Mutex::new(requests.into_iter());
    let next = || queue.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while let Some((name, path)) = next() {
                    named(&format!("{name} {path}"), || faults_at(&name, &path));
                }
            });
        }
    });
}
