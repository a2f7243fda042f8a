//! `repair`.

use super::{Outcome, Run, Situation, bad_input, check::NodeSource, emit, save};
use crate::{
    cli::OwnNode,
    cluster::{Access, Kubeconfig},
    console,
    decide::{
        Purpose,
        repair::{self, Action, Plan},
    },
    model::{
        code::Code,
        decision::Decision,
        finding::{Exit, Failure, Level},
        paths,
    },
    output::{
        plan,
        repair::{Shell, comment},
        report, units,
    },
};
use std::{
    mem::discriminant,
    time::{Duration, Instant},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_secs(1);

/// One look at the node.
struct Round {
    situation: Situation,
    decision: Decision,
    plan: Plan,
    access: Option<Access>,
    shell: Shell,
}

pub fn repair(mut run: Run, node: OwnNode, yes: bool) -> Outcome {
    let source = NodeSource::new(node)?;
    let mut round = look(&mut run, &source)?;
    if yes {
        let deadline = run.start + round.situation.options.all.timeout.unwrap_or(DEFAULT_TIMEOUT);
        round = mend(&mut run, &source, round, deadline)?;
    }
    let Round { situation, decision, plan, shell, .. } = round;
    let is_done = plan.steps.is_empty() && plan.left_to_a_person.is_empty();
    let result = comment(&report::result(&decision, &situation.facts, decision.count(Level::Error) == 0));
    let unseen = decision
        .findings
        .iter()
        .filter(|it| it.code == Code::NodeNotSeen)
        .map(|it| comment(&report::finding(it, true)));
    let rest = if is_done { comment("No step is left.") } else { shell.script(&plan) };
    emit(&report::page(vec![result + &unseen.collect::<String>(), rest]))?;
    Ok(if is_done { Exit::Done } else { Exit::Conflict })
}

/// Does each kind of step once at most, and looks again after each, so that no step rests on an old copy of the Node.
fn mend(run: &mut Run, source: &NodeSource, mut round: Round, deadline: Instant) -> Result<Round, Failure> {
    let (mut done, mut is_awaited) = (Vec::new(), false);
    loop {
        let can_do = |action: &Action| match action {
            Action::Apply => true,
            Action::Restart => crate::host::systemd::manager::is_reachable(&run.root),
            Action::SetProviderId(_) | Action::ClearAddresses(_) => round.access.is_some(),
        };
        let next =
            round.plan.steps.iter().find(|step| can_do(&step.action) && !done.contains(&discriminant(&step.action)));
        if let Some(step) = next {
            console::say(format!("doing: {}", round.shell.command(&step.action)));
            perform(&Run { start: Instant::now(), ..run.clone() }, &round, &step.action)?;
            done.push(discriminant(&step.action));
        } else if !done.is_empty()
            && crate::host::systemd::manager::is_reachable(&run.root)
            && repair::is_settling(&round.decision)
            && Instant::now() < deadline
        {
            if !std::mem::replace(&mut is_awaited, true) {
                console::say("waiting for kubelet to report");
            }
            std::thread::sleep(POLL);
        } else {
            return Ok(round);
        }
        round = look(run, source)?;
    }
}

fn perform(run: &Run, round: &Round, action: &Action) -> Result<(), Failure> {
    match (action, &round.access) {
        (Action::Apply, _) => save::apply(run).map(drop),
        (Action::Restart, _) => units::systemctl(&["restart", &round.shell.unit], run.start + DEFAULT_TIMEOUT),
        (Action::SetProviderId(patch) | Action::ClearAddresses(patch), Some(access)) => {
            let access = Access { deadline: Instant::now() + DEFAULT_TIMEOUT / 4, ..access.clone() };
            access.patch(patch).map_err(|fault| {
                let failure =
                    Failure::conflict(Code::ClusterUnreachable, format!("the Node {} was not changed", patch.node));
                failure
                    .because(fault)
                    .hint("run `kube-nodename repair` again, with --kubeconfig if a permission is missing")
            })
        }
        (_, None) => Ok(()),
    }
}

/// A Node with no IP needs a `--node-ip`, which then counts as given for the rest of the run.
fn look(run: &mut Run, source: &NodeSource) -> Result<Round, Failure> {
    let examine = |run: &Run| source.examine(&Run { start: Instant::now(), ..run.clone() });
    let (mut situation, mut decision) = examine(run);
    if let Some(option) = repair::needed_node_ip(&situation.facts, &decision) {
        run.flags.add("node-ip", option.to_string()).map_err(bad_input)?;
        (situation, decision) = examine(run);
    }
    let Situation { facts, options, .. } = &situation;
    let mut for_apply =
        Situation { facts: facts.clone(), options: options.clone(), purpose: Purpose::Apply, deadline: run.start };
    let apply = for_apply.decide_offline().choice.ok().and_then(|choice| {
        let changes = plan::apply(facts, options, &choice, || units::binary_path(&run.root)).ok()?;
        // Every start renews these two.
        let matters = |path: &str| {
            path != paths::NODE_ENV
                && path != paths::SPARE_RECORD
                && (path != paths::RECORD || facts.saved.record.value().is_none())
        };
        let has_new_literal =
            run.flags.settings.clone().take_literals().is_some() && facts.saved.record.value() != Some(&choice.record);
        let hostname = plan::running_hostname(facts, options, &choice);
        Some(has_new_literal || hostname.is_some() || changes.iter().any(|change| matters(&change.path)))
    });

    let access = source.access(run, &situation);
    let kubeconfig = access.as_ref().and_then(|access| match &access.kubeconfig {
        Kubeconfig::OfKubelet(path) => run.root.locate_entry(path).ok(),
        Kubeconfig::Given(path) => Some(path.clone()),
        Kubeconfig::Usual => None,
    });
    let shell = Shell {
        apply: apply_command(run),
        kubeconfig: kubeconfig.map(|path| path.display().to_string()),
        unit: facts.kubelet.short_unit().into(),
    };
    Ok(Round { plan: repair::plan(facts, &decision, apply), situation, decision, access, shell })
}

fn apply_command(run: &Run) -> Vec<String> {
    let mut words = vec!["kube-nodename".into(), "apply".into()];
    for (key, text) in &run.flags.typed {
        let is_switch = *key == "set-hostname" || text.starts_with('-');
        words.extend(if is_switch { vec![format!("--{key}={text}")] } else { vec![format!("--{key}"), text.clone()] });
    }
    words.extend(run.root.folder().into_iter().flat_map(|folder| ["--root".into(), folder.display().to_string()]));
    words
}
