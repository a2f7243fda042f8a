//! What an installer may look at, and which of those on a machine is in use.

use super::{ALL, DEFAULT, Installer, get};
use crate::{
    host::{
        process,
        systemd::{
            command,
            environment::{Environment, Variables},
            manager::{self, Activity, UnitState},
            unit::{Unit, Units},
        },
    },
    model::{
        fact::{Fact, Fault},
        kubelet::{KUBELET_UNIT, Kubelet},
    },
    root::Root,
};
use std::{cell::OnceCell, time::Instant};

/// Where this process stands.
#[derive(Clone, Copy)]
pub enum Vantage {
    /// In the unit that is starting. Our environment is the unit's, and systemd need not be asked.
    InsideUnit,
    /// Anywhere else. Systemd has until this deadline to answer.
    Outside(Instant),
}

pub struct Probe<'a> {
    pub root: &'a Root,
    pub hostname: &'a str,
    pub units: Units<'a>,
    vantage: Vantage,
    kubelet_unit: OnceCell<Unit>,
}

impl<'a> Probe<'a> {
    pub fn new(root: &'a Root, hostname: &'a str, vantage: Vantage) -> Self {
        Self { root, hostname, units: Units::new(root), vantage, kubelet_unit: OnceCell::new() }
    }

    pub(super) fn kubelet_unit(&self) -> &Unit {
        self.kubelet_unit.get_or_init(|| self.units.read(KUBELET_UNIT))
    }

    pub(super) fn environment(&self, unit: &Unit) -> Environment {
        let variables = match self.vantage {
            Vantage::InsideUnit => Variables::Inherited,
            Vantage::Outside(_) => Variables::Files,
        };
        Environment::read(self.root, unit, self.hostname, variables)
    }

    /// The unit's `ExecStart` as systemd would run it.
    pub(super) fn command(&self, unit: &Unit, environment: &Environment) -> Vec<String> {
        let line = unit.exec_start.as_ref().map_or("", |setting| &setting.value);
        command::expand(&unit.expand_specifiers(line, Some(self.hostname)), &environment.values)
    }

    /// `None` where systemd is not to be asked.
    fn state(&self, unit: &str) -> Option<Result<UnitState, Fault>> {
        let Vantage::Outside(deadline) = self.vantage else { return None };
        manager::is_reachable(self.root).then(|| manager::show(unit, deadline))
    }

    pub(super) fn activity(&self, unit: &str) -> Activity {
        let seen = match self.state(unit) {
            Some(Ok(state)) => state.activity,
            _ => manager::activity_by_files(self.root, unit),
        };
        if seen == Activity::Idle && !self.units.links_to(unit).is_empty() { Activity::Enabled } else { seen }
    }

    /// Kubelet as the named installer runs it, or as the one in use does.
    pub fn read(&self, named: Option<&str>) -> Kubelet {
        let mut kubelet = named.map_or_else(|| self.detect(), |id| self.read_as(get(id)));
        if kubelet.exec_start.value().is_some()
            && let Some(state) = self.state(kubelet.unit())
        {
            kubelet.loaded = Fact::new("systemd", state.map(|state| Some(state.loaded)));
        }
        kubelet
    }

    fn read_as(&self, installer: &Installer) -> Kubelet {
        Kubelet { installer: installer.id.into(), ..(installer.read)(self) }
    }

    /// Images often carry a kubelet unit that nothing uses, so on equal evidence any other installer is the likelier one.
    fn detect(&self) -> Kubelet {
        let here = ALL.iter().filter(|installer| (installer.is_here)(self)).map(|installer| self.read_as(installer));
        let (mut joined, mut unused): (Vec<_>, Vec<_>) = here.partition(|it| it.has_credentials() || it.joining);
        if joined.len() > 1 {
            let evidence: Vec<_> = joined.iter().map(|kubelet| self.evidence_of_use(kubelet)).collect();
            let strongest = evidence.iter().max();
            joined =
                joined.into_iter().zip(&evidence).filter(|(_, it)| Some(*it) == strongest).map(|(it, _)| it).collect();
        }
        if let Some(kubelet) = joined.pop() {
            return Kubelet { rivals: joined.into_iter().map(|rival| rival.installer).collect(), ..kubelet };
        }
        let Some(kubelet) = unused.pop() else { return self.read_as(DEFAULT) };
        Kubelet {
            rivals: unused.into_iter().map(|rival| rival.installer).filter(|id| id != DEFAULT.id).collect(),
            ..kubelet
        }
    }

    /// The credentials of an earlier cluster may lie beside today's, with their unit in a restart loop.
    fn evidence_of_use(&self, kubelet: &Kubelet) -> (bool, bool, Activity) {
        let activity = self.activity(kubelet.unit());
        let running = process::running(self.root, get(&kubelet.installer).processes);
        let has_process = running.value().is_some_and(|it| it.is_embedded || it.flags.kubeconfig == kubelet.kubeconfig);
        (activity == Activity::Starting, has_process, activity)
    }
}
