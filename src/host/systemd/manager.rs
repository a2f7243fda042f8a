//! The running systemd: what it has loaded, which units run, and asking it to act.

use crate::{
    host::child::output_by,
    model::{Fault, FaultKind, Loaded, TroubledState},
    root::Root,
};
use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

/// Even a run that is out of time gives systemd this long to answer.
const LEAST_WAIT: Duration = Duration::from_secs(2);

pub const TRIAL_UNIT: &str = "kube-nodename-trial";

/// How strongly a unit looks like the one in use, the weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    Idle,
    Enabled,
    /// It was started at this time since the boot, and has stopped.
    Ran(u64),
    Running,
    /// This process is one of its commands.
    Starting,
}

/// What systemd says of one unit.
pub struct UnitState {
    pub activity: Activity,
    pub loaded: Loaded,
}

/// Whether systemd runs the system under this root.
pub fn is_booted(root: &Root) -> bool {
    root.has("/run/systemd/system")
}

/// Whether we may talk to systemd, which we never do under `--root`.
pub fn is_reachable(root: &Root) -> bool {
    root.is_live() && is_booted(root)
}

/// Systemd keeps a link for each unit that runs, which needs no request to read.
pub fn activity_by_files(root: &Root, unit: &str) -> Activity {
    match root.locate_entry(format!("/run/systemd/units/invocation:{unit}")).and_then(fs::read_link)
    {
        Ok(id) if std::env::var_os("INVOCATION_ID").is_some_and(|ours| ours == id) => {
            Activity::Starting
        }
        Ok(_) => Activity::Running,
        Err(_) => Activity::Idle,
    }
}

pub fn show(unit: &str, deadline: Instant) -> Result<UnitState, Fault> {
    let properties =
        "--property=SubState,InactiveExitTimestampMonotonic,NeedDaemonReload,ExecStartPre";
    Ok(parse_state(&systemctl(&["show", properties, "--", unit], deadline)?, |program| {
        Path::new(program).exists()
    }))
}

fn parse_state(text: &str, exists: impl Fn(&str) -> bool) -> UnitState {
    let values = |key: &'static str| {
        text.lines().filter_map(move |line| line.strip_prefix(key)?.strip_prefix('='))
    };
    let started =
        values("InactiveExitTimestampMonotonic").find_map(|time| time.parse().ok()).unwrap_or(0);
    let activity = match values("SubState").next() {
        Some("running" | "start" | "start-pre" | "start-post" | "reload") => Activity::Running,
        _ if started > 0 => Activity::Ran(started),
        _ => Activity::Idle,
    };
    let runs_us =
        values("ExecStartPre").filter(|command| command.contains(" pre-start")).any(|command| {
            let program = command.strip_prefix("{ path=").and_then(|rest| rest.split(" ; ").next());
            program.is_some_and(|path| !path.starts_with('/') || exists(path))
        });
    let loaded = match values("NeedDaemonReload").next() {
        _ if !runs_us => Loaded::WithoutUs,
        Some("yes") => Loaded::Outdated,
        _ => Loaded::Current,
    };
    UnitState { activity, loaded }
}

/// `None` if the unit runs steadily, or systemd does not say.
pub fn trouble(root: &Root, unit: &str, deadline: Instant) -> Option<TroubledState> {
    let properties = "--property=SubState,NRestarts,ExecMainStartTimestampMonotonic";
    let text = systemctl(&["show", properties, "--", unit], deadline).ok()?;
    let uptime =
        root.line("/proc/uptime").value().and_then(|line| line.split('.').next()?.parse().ok());
    parse_trouble(&text, uptime)
}

fn parse_trouble(text: &str, uptime_seconds: Option<u64>) -> Option<TroubledState> {
    let value = |key: &str| text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
    let number = |key| value(key).and_then(|digits| digits.parse::<u64>().ok());
    let has_restarted = number("NRestarts").is_some_and(|count| count >= 2);
    let started =
        number("ExecMainStartTimestampMonotonic").map(|microseconds| microseconds / 1_000_000);
    let is_young =
        started.zip(uptime_seconds).is_some_and(|(started, now)| now.abs_diff(started) < 5);
    match value("SubState")? {
        "auto-restart" | "auto-restart-queued" => Some(TroubledState::Looping),
        "running" | "reload" => (has_restarted && is_young).then_some(TroubledState::Looping),
        "start" | "start-pre" | "start-post" if has_restarted => Some(TroubledState::Looping),
        "start" | "start-pre" | "start-post" => Some(TroubledState::Starting),
        "failed" => Some(TroubledState::Failed),
        _ => Some(TroubledState::Stopped),
    }
}

pub fn systemctl(arguments: &[&str], deadline: Instant) -> Result<String, Fault> {
    ask("systemctl", arguments, deadline)
}

/// Has systemd run this command as a service, and waits for it to succeed.
pub fn run_as_service(command: &[String], deadline: Instant) -> Result<(), Fault> {
    // Systemd would expand a variable.
    let command: Vec<_> = command.iter().map(|word| word.replace('$', "$$")).collect();
    let options = ["--quiet", "--unit", TRIAL_UNIT, "--service-type=oneshot", "--"];
    let arguments: Vec<_> = options.into_iter().chain(command.iter().map(String::as_str)).collect();
    // A failed unit would keep its name from the next trial.
    ask("systemd-run", &arguments, deadline)
        .map(drop)
        .inspect_err(|_| _ = systemctl(&["reset-failed", TRIAL_UNIT], deadline))
}

/// Returns what it prints. At the deadline we stop waiting, and a job that systemd has taken goes
/// on.
pub(super) fn ask(program: &str, arguments: &[&str], deadline: Instant) -> Result<String, Fault> {
    let line = format!("{program} {}", arguments.join(" "));
    log::debug!("running {line}");
    let deadline = deadline.max(Instant::now() + LEAST_WAIT);
    match output_by(deadline, Command::new(program).args(arguments).stdout(Stdio::piped())) {
        Ok(Some(output)) if output.status.success() => {
            Ok(String::from_utf8_lossy(&output.stdout).into_owned())
        }
        Ok(Some(output)) => Err(FaultKind::Refused.at(line, output.status)),
        Ok(None) => Err(FaultKind::Unanswered
            .at(line, "it did not finish in time, and systemd may still be at it")),
        Err(error) => Err(FaultKind::Damaged.at(line, error)),
    }
}

#[cfg(test)]
#[test]
fn a_units_state_is_read_from_systemctl_show() {
    let ours = "ExecStartPre={ path=/bin/ours ; argv[]=/bin/ours pre-start ; ignore_errors=no }";
    for (text, activity, loaded) in [
        (
            format!("{ours}\nSubState=running\nNeedDaemonReload=no"),
            Activity::Running,
            Loaded::Current,
        ),
        (format!("{ours}\nSubState=dead\nNeedDaemonReload=yes"), Activity::Idle, Loaded::Outdated),
        (ours.replace("/bin/ours", "/gone"), Activity::Idle, Loaded::WithoutUs),
        (
            "SubState=auto-restart\nInactiveExitTimestampMonotonic=7".into(),
            Activity::Ran(7),
            Loaded::WithoutUs,
        ),
    ] {
        let state = parse_state(&text, |program| program == "/bin/ours");
        assert_eq!((state.activity, state.loaded), (activity, loaded), "{text}");
    }
}

#[cfg(test)]
#[test]
fn a_unit_that_has_just_restarted_once_more_is_looping() {
    let state = |restarts, uptime| {
        parse_trouble(
            &format!(
                "SubState=running\nNRestarts={restarts}\nExecMainStartTimestampMonotonic=100000000"
            ),
            Some(uptime),
        )
    };
    assert_eq!(
        [state(9, 101), state(9, 200), state(0, 101)],
        [Some(TroubledState::Looping), None, None]
    );
}
