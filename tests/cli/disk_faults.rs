//! Kills, a full disk, a read-only `/etc`, and runs that race.

use crate::harness::*;
use std::{
    path::PathBuf,
    process::{Command, Stdio},
    sync::LazyLock,
};

static PRELOAD: LazyLock<PathBuf> = LazyLock::new(|| {
    let library = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("disk-faults.so");
    let (source, draft) = (
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/disk-faults.c"),
        library.with_extension(std::process::id().to_string()),
    );
    let flags = ["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", source, "-ldl", "-o"];
    assert!(Command::new("cc").args(flags).arg(&draft).status().unwrap().success());
    std::fs::rename(draft, &library).unwrap();
    library
});

fn run_with(machine: &Machine, line: &str, faults: &[(&str, String)]) -> Run {
    Run::of(machine.prepare(line).env("LD_PRELOAD", &*PRELOAD).envs(faults.iter().cloned()))
}

/// How to get there, the command that writes, and the name that it saves.
type Scenario = (fn(&Aws, &Machine), &'static str, &'static str);

const SCENARIOS: [Scenario; 4] = [
    (|_, machine| machine.expect_controller(), "pre-start", PDN),
    (|_, _| {}, "apply --node-ip ipv4", PDN),
    (|_, machine| drop(machine.start()), "apply --from instance-id", ID),
    (
        |aws, machine| {
            machine.expect_controller();
            machine.start();
            machine.move_to_other_instance(aws);
        },
        "pre-start",
        OTHER_PDN,
    ),
];

/// The running hostname takes no room on a real disk, so only a kill can interrupt it.
const SETTING_THE_HOSTNAME: Scenario = (|_, _| {}, "apply --set-hostname", PDN);

/// Tries each scenario with the fault at step 1, 2, 3 and so on, until it comes too late to matter.
fn at_every_step(
    fault: &str,
    scenarios: &[Scenario],
    inspect: impl Fn(&Machine, &Run, &dyn Fn() -> bool),
) {
    for &(set_up, line, name) in scenarios {
        for step in 1.. {
            let (aws, machine) = default_vpc();
            set_up(&aws, &machine);
            let before = machine.files();
            let run = run_with(
                &machine,
                line,
                &[("FAULT", fault.into()), ("FAULT_STEP", step.to_string())],
            );
            if run.code == Some(0) {
                assert!(step > 10, "the faults do not reach the program");
                break;
            }
            inspect(&machine, &run, &|| machine.files() == before);

            // Kubelet may start before anyone repeats the command, and must get what the stored
            // options say.
            let expected = if name == ID && machine.read(CONFIG).is_none() { PDN } else { name };
            assert_eq!(machine.start(), expected, "`{line}` at step {step}");
            assert!(
                machine.files().keys().all(|path| path.extension().is_none_or(|it| it != "tmp"))
            );
            machine.run(line).ok();
            assert_eq!(
                (machine.saved().unwrap(), &machine.record()["name"]),
                (name.into(), &name.into())
            );
        }
    }
}

#[test]
fn a_kill_at_any_step_leaves_whole_files_that_belong_together() {
    at_every_step(
        "kill",
        &[&SCENARIOS[..], &[SETTING_THE_HOSTNAME]].concat(),
        |machine, run, _| {
            assert_eq!(run.code, None);
            if let Some(name) = machine.saved() {
                assert_eq!(machine.record()["name"], name);
            } else if machine.read(RECORD).is_some() {
                assert_eq!(machine.record()["version"], 1);
            }
            for (file, end) in [
                (DROP_IN, "/kube-nodename\n"),
                (CONFIG, "\n"),
                (KUBELET_ENV, "\"\n"),
                (NODE_ENV, "\n"),
            ] {
                assert!(
                    machine.read(file).is_none_or(|text| text.ends_with(end)),
                    "{file} is partial"
                );
            }
        },
    );
}

#[test]
fn a_full_disk_at_any_step_changes_nothing() {
    at_every_step("full", &SCENARIOS, |_, run, is_unchanged| {
        run.exits(1).logs("No space left on device");
        assert!(is_unchanged());
    });
}

#[test]
fn a_read_only_etc_stops_only_a_node_that_is_owed_a_name() {
    let (_aws, machine) = default_vpc();
    let read_only = [("FAULT_READ_ONLY", machine.path("etc").display().to_string())];
    run_with(&machine, "pre-start", &read_only).ok().logs("as it would without");
    machine.expect_controller();
    run_with(&machine, "pre-start", &read_only).exits(1).logs("Read-only file system");
    assert_eq!(machine.read(KUBELET_ENV), None);

    machine.register("registered");
    run_with(&machine, "apply", &read_only).exits(1).logs("Read-only file system");
    run_with(&machine, "pre-start", &read_only)
        .ok()
        .logs("warning: cannot write /etc/kubernetes/node.json");
    assert_eq!(machine.delivered("KUBELET_NODE_NAME"), "registered");
}

#[test]
fn an_unwritable_run_stops_no_joined_node() {
    let machine = Machine::new("registered");
    machine.register("registered");
    let read_only = [("FAULT_READ_ONLY", machine.path("run").display().to_string())];
    run_with(&machine, "pre-start", &read_only)
        .ok()
        .logs("warning: cannot write /run/kube-nodename/node.env");
    machine.set_hostname("renamed");
    run_with(&machine, "pre-start", &read_only).ok().logs("as it would without");
}

#[test]
fn fifty_runs_at_once_agree() {
    let (_aws, machine) = default_vpc();
    let spawn =
        |line| machine.prepare(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let children: Vec<_> =
        ["pre-start", "apply --from instance-id"].into_iter().cycle().take(50).map(spawn).collect();
    for child in children {
        Run::from(child.wait_with_output().unwrap()).ok();
    }
    assert_eq!((machine.saved().unwrap(), &machine.record()["name"]), (ID.into(), &ID.into()));
    assert!(machine.files().keys().all(|path| path.extension().is_none_or(|it| it != "tmp")));
    machine.run_unchanged("apply", 0);
}
