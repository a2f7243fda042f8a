//! The drop-in, and the environment file that it reads.

use crate::harness::*;

const LATE: &str = "etc/systemd/system/kubelet.service.d/zzzzz-late.conf";
const EARLY: &str = "etc/systemd/system/kubelet.service.d/20-early.conf";

#[test]
fn apply_installs_the_shipped_drop_in_and_leaves_a_working_one_alone() {
    let machine = Machine::new("host");
    let shipped = include_str!("../../systemd/zzzz-kube-nodename.conf");
    machine.run("apply").ok();
    assert_eq!(machine.read(DROP_IN).unwrap(), shipped);
    machine.write(DROP_IN, format!("{shipped}TimeoutStartSec=5min\n"));
    machine.run_unchanged("apply", 0);
    machine.write(DROP_IN, "[Service]\n");
    machine.write("opt/bin/kube-nodename", "");
    machine.run("apply").ok();
    assert_eq!(machine.read(DROP_IN).unwrap(), shipped.replace("/usr/bin/", "/opt/bin/"));
}

#[test]
fn the_operators_flags_come_first_unchanged_and_once() {
    let mut machine = Machine::new("host");
    machine.env.insert("KUBELET_EXTRA_ARGS", r#"--a="b c" --d='$e' --f=\\g `h`"#.into());
    for _ in 0..3 {
        machine.start();
        assert_eq!(
            machine.delivered("KUBELET_EXTRA_ARGS"),
            r#""--a=\"b c\" --d='\$e' --f=\\\\g \`h\` --hostname-override=host""#
        );
    }
}

#[test]
fn our_own_last_output_does_not_double() {
    let (_aws, mut machine) = default_vpc();
    machine.start();
    let first = machine.delivered("KUBELET_EXTRA_ARGS");
    machine.env.insert("KUBELET_EXTRA_ARGS", first.trim_matches('"').into());
    machine.start();
    assert_eq!(machine.delivered("KUBELET_EXTRA_ARGS"), first);
}

#[test]
fn the_operators_provider_id_and_node_ip_stand_wherever_they_are_set() {
    let id = format!("aws:////{ID}");
    for files in [
        vec![(EXTRA_ARGS, format!("KUBELET_EXTRA_ARGS=--provider-id {id} --node-ip=10.0.0.4"))],
        vec![(
            EARLY,
            format!(
                "[Service]\nEnvironment=\"KUBELET_CONFIG_ARGS=--provider-id={id} \\\n --node-ip=10.0.0.4\""
            ),
        )],
        vec![
            (EXTRA_ARGS, "KUBELET_EXTRA_ARGS=--node-ip=10.0.0.4".into()),
            ("var/lib/kubelet/config.yaml", format!("providerID: {id}")),
        ],
        vec![
            (EARLY, "[Service]\nEnvironmentFile=/etc/kubelet.d/*.env".into()),
            (
                "etc/kubelet.d/a.env",
                "KUBELET_KUBEADM_ARGS=--node-ip=10.0.0.4 --config-dir=/etc/kubelet.d".into(),
            ),
            ("etc/kubelet.d/b.conf", format!("{{\"providerID\": \"{id}\"}}")),
        ],
    ] {
        let (_aws, machine) = default_vpc();
        machine.set_addresses(&["10.0.0.4", "10.0.0.5"]);
        for (file, text) in files {
            machine.write(file, text);
        }
        machine.run("apply --node-ip ipv4").ok().lacks("warning");
        assert_eq!(machine.print("kubelet-args"), format!("--hostname-override={PDN}"));
        assert_eq!(
            (machine.print("provider-id"), machine.print("node-ip")),
            (id.clone(), "10.0.0.4".into())
        );
    }
}

#[test]
fn a_unit_that_uses_none_of_our_variables_is_shown_the_line_to_change() {
    let machine = Machine::new("host");
    machine.set_exec_start("/opt/kubelet --v=2");
    machine.run("apply").ok().logs(EARLY).logs("add $KUBELET_EXTRA_ARGS to the end of ExecStart");
    machine.run("check -o json").exits(4).finds("error drop-in-unused");
}

#[test]
fn flags_are_kept_out_of_a_variable_that_is_not_split() {
    let machine = Machine::new("host");
    machine.set_exec_start("/opt/kubelet ${KUBELET_EXTRA_ARGS}");
    machine.run("pre-start").ok().logs("one word");
    assert_eq!(machine.delivered("KUBELET_EXTRA_ARGS"), "\"\"");
}

#[test]
fn custom_units_can_use_any_of_our_variables() {
    for line in [
        "/opt/kubelet --hostname-override=${KUBELET_NODE_NAME}",
        "/bin/sh -c 'exec kubelet ${KUBELET_EXTRA_ARGS}'",
    ] {
        let mut machine = Machine::new("host");
        machine.set_exec_start(line);
        machine.run("apply").ok().lacks("warning");
        machine.env.insert("KUBELET_NODE_NAME", "our-stale-output".into());
        assert_eq!(machine.start(), "host");
    }
}

#[test]
fn the_hostname_specifier_is_an_override_like_any_other() {
    let (_aws, machine) = default_vpc();
    machine.set_exec_start("/opt/kubelet --hostname-override=%H $KUBELET_EXTRA_ARGS");
    assert_eq!(machine.print("name"), "ip-10-0-0-5");
}

#[test]
fn check_sees_each_way_to_override_the_drop_in() {
    for (file, text, culprit) in [
        (LATE, "[Service]\nEnvironmentFile=/etc/default/kubelet\n", EXTRA_ARGS),
        (LATE, "[Service]\nExecStartPre=\n", LATE),
        (LATE, "[Service]\nEnvironmentFile=\n", LATE),
        (
            LATE,
            "[Service]\nExecStart=\nExecStart=/kubelet $KUBELET_EXTRA_ARGS --hostname-override=x\n",
            "override=x after",
        ),
        (DROP_IN, "", "masked"),
    ] {
        let machine = Machine::new("host");
        machine.register("host");
        machine.run("apply").ok();
        machine.write(file, text);
        machine.run("check -o json").exits(4).finds("error drop-in-overridden").prints(culprit);
    }
}

#[test]
fn a_unit_that_takes_only_the_name_is_told_what_never_arrives() {
    let (_aws, machine) = default_vpc();
    let line = "/opt/kubelet --hostname-override=${KUBELET_NODE_NAME} --node-ip=${KUBELET_NODE_IP}";
    machine.set_exec_start(line);
    machine
        .run("apply --node-ip ipv4")
        .ok()
        .logs(&format!("never gets --provider-id={PROVIDER_ID}\n"));
    machine.set_exec_start(&format!("{line} --provider-id=${{KUBELET_PROVIDER_ID}}"));
    machine.run("apply").ok().lacks("warning");
}

#[test]
fn a_drop_in_needs_its_binary_under_that_root() {
    let machine = Machine::new("host");
    machine.remove(INSTALLED);
    machine.write("run/systemd/system/.keep", "");
    for command in ["explain", "apply"] {
        machine.run_unchanged(command, 1).logs("that root has no such file");
    }
    machine.write(INSTALLED, "");
    machine.run("apply").ok().logs("run `systemctl daemon-reload` on that machine");
    machine.remove(INSTALLED);
    machine.run("check -o json").finds("error drop-in-missing");

    // An image may get its binary later.
    machine.remove_all(&["run", DROP_IN]);
    machine.run("apply").ok().logs("Kubelet gets nothing from us until it is there");
}

#[test]
fn apply_says_whether_it_has_changed_anything() {
    let (_aws, machine) = default_vpc();
    for (options, expected) in [
        ("--dry-run", true),
        ("", true),
        ("", false),
        ("--dry-run", false),
        ("--node-ip ipv4", true),
    ] {
        assert_eq!(
            machine.run(&format!("apply -o json {options}")).ok().json()["changed"],
            expected,
            "{options}"
        );
    }
}

const OPERATORS_COMMAND: &str = "[Service]\nExecStartPre=/usr/local/bin/write-node-ip\n";

#[test]
fn whatever_the_operators_override_conf_does_our_flags_arrive() {
    for text in [
        OPERATORS_COMMAND,
        "[Service]\nExecStartPre=\n",
        "[Service]\nEnvironmentFile=/etc/default/kubelet\n",
    ] {
        let machine = Machine::new("host");
        machine.write(EXTRA_ARGS, "KUBELET_EXTRA_ARGS=--v=2\n");
        machine.write(OVERRIDE, text);
        machine.run("apply").ok().lacks("warning");
        machine.start();
        assert_eq!(machine.delivered("KUBELET_EXTRA_ARGS"), "\"--v=2 --hostname-override=host\"");
        assert_eq!(machine.run("check -o json").ok().json()["protection"], "protected");
    }
}

const OVERRIDE: &str = "etc/systemd/system/kubelet.service.d/override.conf";
const OLD_DROP_IN: &str = "etc/systemd/system/kubelet.service.d/90-kube-nodename.conf";
const OF_0_4: &str = include_str!("../fixtures/90-kube-nodename.conf");

#[test]
fn the_drop_in_of_0_4_works_until_apply_replaces_it_and_an_edited_one_stays() {
    let machine = Machine::new("host");
    machine.write(OLD_DROP_IN, OF_0_4);
    assert_eq!(machine.start(), "host");
    machine.run("check").ok();
    machine.write(OVERRIDE, OPERATORS_COMMAND);
    machine.run("check").exits(4).prints("override.conf comes after it");
    // User data may write it again beside the new one.
    for _ in 0..2 {
        machine.write(OLD_DROP_IN, OF_0_4);
        machine.run("apply").ok();
        assert!(machine.read(OLD_DROP_IN).is_none() && machine.read(DROP_IN).is_some());
    }
    machine.remove_all(&[DROP_IN, OVERRIDE]);
    machine.write(OLD_DROP_IN, format!("{OF_0_4}TimeoutStartSec=5min\n"));
    machine.run_unchanged("apply", 0);
}

#[test]
fn a_mask_of_the_old_name_still_turns_us_off() {
    let machine = Machine::new("host");
    machine.run("apply").ok();
    machine.link(OLD_DROP_IN, "/dev/null");
    machine.steps_aside("");
    machine.run("check").exits(4).prints("masked");
    machine.remove(DROP_IN);
    machine.run("apply").ok();
    assert_eq!(machine.read(DROP_IN), None);
}

#[test]
fn a_drop_in_that_runs_a_build_in_a_home_folder_gets_the_installed_binary() {
    let machine = Machine::new("host");
    machine.run("apply").ok();
    let installed = machine.read(DROP_IN).unwrap();
    machine.write(DROP_IN, installed.replace("/usr/bin/", "/root/build/"));
    machine.run("apply").ok();
    assert_eq!(machine.read(DROP_IN).unwrap(), installed);
}

/// Runs each command as systemd would, around a program that ends in this way.
#[test]
fn the_drop_in_tells_a_hold_from_a_failure_to_run() {
    let machine = Machine::new("host");
    let shipped = include_str!("../../systemd/zzzz-kube-nodename.conf");
    let script = |prefix: &str| {
        let line = shipped
            .lines()
            .find_map(|it| it.strip_prefix(&format!("ExecStartPre={prefix}/bin/sh -c '")));
        line.unwrap().rsplit_once('\'').unwrap().0.replace("$$", "$")
    };
    let run = |prefix: &str, ending: &str, invocation: &str| {
        // `sh pre-start` reads this file, and `sleep` ends the wait of an old systemd.
        machine.write("pre-start", format!("echo ran; {ending}"));
        let program = if ending == "absent" { "/absent" } else { "/bin/sh" };
        let mut shell = std::process::Command::new("/bin/sh");
        shell.args(["-c", &format!("sleep() {{ exit 99; }}; {}", script(prefix)), program]);
        let run = Run::of(shell.env("INVOCATION_ID", invocation).current_dir(machine.root()));
        (run.code.unwrap(), run.stdout.lines().count())
    };
    for (ending, code) in [
        ("exit 0", 0),
        ("exit 1", 1),
        ("exit 4", 4),
        ("exit 101", 0),
        ("kill -9 $$", 0),
        ("absent", 0),
    ] {
        let runs = usize::from(ending != "absent");
        assert_eq!(run("+", ending, "id"), (code, runs), "{ending}");
        assert_eq!(run("-", ending, "id"), (0, 0), "{ending}");
        assert_eq!(run("-", ending, ""), (if code == 0 { 0 } else { 99 }, runs), "{ending}");
    }
}

#[test]
fn the_unit_is_the_one_that_kubelet_runs_in_and_an_alias_is_followed() {
    const REAL: &str = "etc/systemd/system/kube-kubelet.service";
    for is_alias in [false, true] {
        let machine = Machine::new("host");
        machine.write(REAL, "[Service]\nExecStart=/opt/kubelet --kubeconfig=/etc/kubernetes/kubelet.conf $KUBELET_EXTRA_ARGS\n");
        machine.write(
            &format!("{REAL}.d/name.conf"),
            "[Service]\nEnvironment=KUBELET_EXTRA_ARGS=--hostname-override=real\n",
        );
        if is_alias {
            machine.remove("usr/lib/systemd");
            machine.link("etc/systemd/system/kubelet.service", &format!("/{REAL}"));
        } else {
            machine.start_kubelet("");
            for process in ["812", "self"] {
                machine.write(
                    &format!("proc/{process}/cgroup"),
                    "0::/system.slice/kube-kubelet.service\n",
                );
            }
        }
        machine.run("apply").ok().prints("kube-kubelet.service.d/zzzz");
        assert_eq!((machine.start(), machine.read(DROP_IN)), ("real".into(), None));
    }
}

#[test]
fn an_earlier_or_harmless_command_changes_nothing() {
    for (file, text) in
        [(EARLY, OPERATORS_COMMAND), (LATE, "[Service]\nExecStartPre=-/sbin/swapoff -a\n")]
    {
        let machine = Machine::new("host");
        machine.write(file, text);
        machine.start();
        assert_eq!(
            machine.delivered("KUBELET_EXTRA_ARGS"),
            "\"--hostname-override=host\"",
            "{file}"
        );
    }
}

#[test]
fn after_a_later_command_we_deliver_less_and_say_how_to_get_it_all() {
    let machine = Machine::new("host");
    machine.set_exec_start("/opt/kubelet $KUBELET_EXTRA_ARGS");
    machine.write(LATE, OPERATORS_COMMAND);
    machine.run("apply").ok().logs("sorts before zzzz-kube-nodename.conf");
    machine.start();
    assert_eq!(machine.read(KUBELET_ENV).unwrap(), "KUBELET_NODE_NAME=host\n");
    machine.run("check -o json").exits(4).finds("error not-delivered");

    machine.remove(LATE);
    machine.write(&LATE.replace("zzzzz", "80"), OPERATORS_COMMAND);
    machine.run("check").ok();
}

#[test]
fn a_variable_that_the_unit_sets_for_its_own_use_stays_its_own() {
    let machine = Machine::new("host");
    machine.set_addresses(&["10.0.0.5", "2001:db8::5"]);
    machine
        .set_exec_start("/opt/kubelet --node-ip=${KUBELET_NODE_IPS} --address=${KUBELET_NODE_IP} $KUBELET_EXTRA_ARGS");
    machine.write(
        LATE,
        "[Service]\nEnvironment=KUBELET_NODE_IP=10.0.0.5 KUBELET_NODE_IPS=10.0.0.5,2001:db8::5\n",
    );
    machine.start();
    assert!(!machine.read(KUBELET_ENV).unwrap().contains("KUBELET_NODE_IP"));
}
