//! What an installer may look at.

use crate::{
    host::{
        process,
        systemd::{
            command,
            environment::Environment,
            manager,
            manager::{Activity, UnitState},
            unit::{Unit, Units},
        },
    },
    model::{DropIn, Fault, KUBELET_UNIT},
    root::Root,
};
use std::{cell::OnceCell, time::Instant};

/// The programs that run kubelet themselves.
const EMBEDDERS: [&str; 3] = ["k3s", "rke2", "k0s"];

/// Where this process stands.
#[derive(Clone, Copy)]
pub enum Vantage {
    /// In the unit that is starting. Our environment is the unit's, and systemd need not be asked.
    InsideUnit,
    /// Anywhere else. Systemd has until this deadline to answer.
    Outside(Instant),
}

/// What the options say of the installer and its unit.
#[derive(Clone, Copy, Default)]
pub struct Named<'a> {
    pub installer: Option<&'a str>,
    /// Whether this run was told the installer. One that is only stored may have been replaced
    /// since.
    pub is_given: bool,
    pub unit: Option<&'a str>,
}

pub struct Probe<'a> {
    pub root: &'a Root,
    pub hostname: &'a str,
    pub units: Units<'a>,
    pub(super) named: Named<'a>,
    pub(super) vantage: Vantage,
    /// Whether an installer is here that runs kubelet from a unit of its own.
    has_own_unit: fn(&Probe) -> bool,
    kubelet_unit: OnceCell<Unit>,
}

impl<'a> Probe<'a> {
    pub fn new(
        root: &'a Root,
        hostname: &'a str,
        named: Named<'a>,
        vantage: Vantage,
        has_own_unit: fn(&Probe) -> bool,
    ) -> Self {
        let mut units = Units::new(root);
        units.as_it_runs = matches!(vantage, Vantage::InsideUnit);
        Self { root, hostname, units, named, vantage, has_own_unit, kubelet_unit: OnceCell::new() }
    }

    /// The unit of `--unit`, if it starts this installer's own program.
    pub(super) fn named_unit_of(&self, program: &str) -> Option<String> {
        self.named.unit.filter(|name| self.units.read(name).starts(program)).map(String::from)
    }

    /// That one, else those of its usual units that are here.
    pub(super) fn installed_units(&self, program: &str, usual: &[&str]) -> Vec<String> {
        let usual = usual.iter().filter(|name| self.units.find(name).is_some());
        self.named_unit_of(program)
            .map_or_else(|| usual.map(|name| name.to_string()).collect(), |named| vec![named])
    }

    /// The unit that runs kubelet itself: the one of `--unit`, else the one that it runs in, else
    /// `kubelet.service`, else the one that we find.
    pub(super) fn kubelet_unit(&self) -> &Unit {
        self.kubelet_unit.get_or_init(|| {
            let is_kubelets =
                |_: &&str| EMBEDDERS.iter().all(|it| self.named_unit_of(it).is_none());
            if let Some(name) = self.named.unit.filter(is_kubelets) {
                return self.units.read_kubelets(&self.units.real_name(name));
            }
            if let Some(unit) = self.unit_in_use() {
                return unit;
            }
            let usual = self.units.read_kubelets(&self.units.real_name(KUBELET_UNIT));
            if usual.exec_start.is_some() || (self.has_own_unit)(self) {
                return usual;
            }
            self.search_for_kubelet().unwrap_or(usual)
        })
    }

    /// A kubelet or a `pre-start` may also run in a login session, or in the unit of k3s or k0s.
    fn unit_in_use(&self) -> Option<Unit> {
        let name = match self.vantage {
            Vantage::InsideUnit => process::unit_of(self.root, "/proc/self"),
            Vantage::Outside(_) => process::kubelets_unit(self.root),
        };
        let unit = self.units.read_kubelets(&name?);
        let is_kubelets = unit.runs_kubelet()
            || unit.name.contains("kubelet")
            || matches!(unit.drop_in, DropIn::Installed(_));
        (is_kubelets && unit.exec_start.is_some()).then_some(unit)
    }

    /// Most are named after kubelet, which spares reading every unit. Of several, only one that is
    /// plainly in use counts.
    fn search_for_kubelet(&self) -> Option<Unit> {
        let (likely, others): (Vec<_>, Vec<_>) =
            self.units.services().into_iter().partition(|name| name.contains("kubelet"));
        let runners = |names: Vec<String>| -> Vec<Unit> {
            names
                .iter()
                .map(|name| self.units.read_kubelets(name))
                .filter(Unit::runs_kubelet)
                .collect()
        };
        let mut found = Some(runners(likely))
            .filter(|found| !found.is_empty())
            .unwrap_or_else(|| runners(others));
        if found.len() > 1 {
            let strongest = found.iter().map(|unit| self.activity(&unit.name)).max()?;
            found.retain(|unit| self.activity(&unit.name) == strongest);
        }
        found.pop().filter(|_| found.is_empty())
    }

    /// A wrapper such as `snap run` hides kubelet's flags, and its process shows them.
    pub(super) fn running_kubeconfig(&self) -> Option<String> {
        let running = matches!(self.vantage, Vantage::Outside(_))
            .then(|| process::running(self.root, &[]))?;
        running.value()?.flags.kubeconfig.clone()
    }

    pub(super) fn environment(&self, unit: &Unit) -> Environment {
        let mut environment = Environment::read(self.root, unit, self.hostname);
        if matches!(self.vantage, Vantage::InsideUnit) {
            environment.inherit();
        }
        environment
    }

    /// The unit's `ExecStart` as systemd would run it.
    pub(super) fn command(&self, unit: &Unit, environment: &Environment) -> Vec<String> {
        let line = unit.exec_start.as_ref().map_or("", |setting| &setting.value);
        command::expand(&unit.expand_specifiers(line, Some(self.hostname)), &environment.values)
    }

    /// `None` where systemd is not to be asked.
    pub(super) fn state(&self, unit: &str) -> Option<Result<UnitState, Fault>> {
        let Vantage::Outside(deadline) = self.vantage else { return None };
        manager::is_reachable(self.root).then(|| manager::show(unit, deadline))
    }

    pub(super) fn activity(&self, unit: &str) -> Activity {
        let seen = match self.state(unit) {
            Some(Ok(state)) => state.activity,
            _ => manager::activity_by_files(self.root, unit),
        };
        if seen == Activity::Idle && !self.units.links_to(unit).is_empty() {
            Activity::Enabled
        } else {
            seen
        }
    }
}
