//! What an installer may look at, and which of those on a machine is in use.

use super::{ALL, DEFAULT, Installer, get};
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
    model::{
        fact::{Fact, Fault},
        kubelet::{DropIn, KUBELET_UNIT, Kubelet, NAME_VARIABLE},
    },
    root::Root,
    yaml,
};
use std::{cell::OnceCell, time::Instant};

const PROXY_UNIT: &str = "kube-proxy.service";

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
    named: Named<'a>,
    vantage: Vantage,
    kubelet_unit: OnceCell<Unit>,
}

impl<'a> Probe<'a> {
    pub fn new(root: &'a Root, hostname: &'a str, named: Named<'a>, vantage: Vantage) -> Self {
        let mut units = Units::new(root);
        units.as_it_runs = matches!(vantage, Vantage::InsideUnit);
        Self { root, hostname, units, named, vantage, kubelet_unit: OnceCell::new() }
    }

    /// The unit of `--unit`, if it starts this installer's own program.
    pub(super) fn named_unit_of(&self, installer: &Installer) -> Option<String> {
        self.named.unit.filter(|name| self.units.read(name).starts(installer.id)).map(String::from)
    }

    /// That one, else those of its usual units that are here.
    pub(super) fn installed_units(&self, installer: &Installer) -> Vec<String> {
        let usual = installer.units.iter().filter(|name| self.units.find(name).is_some());
        self.named_unit_of(installer)
            .map_or_else(|| usual.map(|name| name.to_string()).collect(), |named| vec![named])
    }

    /// The unit that runs kubelet itself: the one of `--unit`, else the one that it runs in, else
    /// `kubelet.service`, else the one that we find.
    pub(super) fn kubelet_unit(&self) -> &Unit {
        self.kubelet_unit.get_or_init(|| {
            let with_own_units =
                || ALL.iter().filter(|installer| installer.units != [KUBELET_UNIT]);
            if let Some(name) = self
                .named
                .unit
                .filter(|_| with_own_units().all(|it| self.named_unit_of(it).is_none()))
            {
                return self.units.read_kubelets(&self.units.real_name(name));
            }
            if let Some(unit) = self.unit_in_use() {
                return unit;
            }
            let usual = self.units.read_kubelets(&self.units.real_name(KUBELET_UNIT));
            if usual.exec_start.is_some()
                || with_own_units().any(|installer| (installer.is_here)(self))
            {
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
    fn state(&self, unit: &str) -> Option<Result<UnitState, Fault>> {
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

    /// Kubelet as the named installer runs it, or as the one in use does.
    pub fn read(&self) -> Kubelet {
        let mut kubelet = match self.named.installer.map(|id| self.read_as(get(id))) {
            Some(named) if self.named.is_given => named,
            Some(stored) => self.successor_of(&stored).unwrap_or(stored),
            None => self.detect(),
        };
        if kubelet.exec_start.value().is_some()
            && let Some(state) = self.state(kubelet.unit())
        {
            kubelet.loaded = Fact::new("systemd", state.map(|state| Some(state.loaded)));
        }
        // Kube-proxy starts with the name that the boot unit has left, so that one must hold.
        if !(kubelet.has_credentials() && kubelet.has_run) && self.units.find(PROXY_UNIT).is_some()
        {
            kubelet.reads_our_name |= self.units.read(PROXY_UNIT).exec_start_has(NAME_VARIABLE);
        }
        kubelet.proxy_follows_hostname =
            matches!(self.vantage, Vantage::Outside(_)) && self.proxy_follows_hostname();
        kubelet
    }

    fn proxy_follows_hostname(&self) -> bool {
        let Some(unit) = self.units.find(PROXY_UNIT).map(|_| self.units.read(PROXY_UNIT)) else {
            return false;
        };
        let line = unit.exec_start.as_ref().map_or("", |it| &it.value);
        let words = command::expand(line, &self.environment(&unit).values);
        let names_it = |path: &String| {
            let config = self
                .root
                .text(path)
                .parse(|text| yaml::parse::<serde_json::Value>(&text).map(Some));
            config.value().is_none_or(|it| {
                it["hostnameOverride"].as_str().is_some_and(|name| !name.is_empty())
            })
        };
        unit.starts("kube-proxy")
            && !words.iter().any(|word| word.starts_with("--hostname-override"))
            && !command::values_of(&words, &["config"]).iter().any(names_it)
    }

    fn read_as(&self, installer: &Installer) -> Kubelet {
        Kubelet { installer: installer.id.into(), ..(installer.read)(self) }
    }

    /// Another installer with which the machine has joined since this one was stored.
    fn successor_of(&self, stored: &Kubelet) -> Option<Kubelet> {
        let other = self.detect();
        if other.unit() == stored.unit() || !is_set_up(&other) {
            return None;
        }
        let is_gone = stored.exec_start.value().is_none() && !stored.has_credentials();
        (is_gone || self.evidence_of_use(&other) > self.evidence_of_use(stored)).then_some(other)
    }

    /// Images often carry a kubelet unit that nothing uses, so on equal evidence any other
    /// installer is the likelier one.
    fn detect(&self) -> Kubelet {
        let here = ALL
            .iter()
            .filter(|installer| (installer.is_here)(self))
            .map(|installer| self.read_as(installer));
        let (mut joined, mut unused): (Vec<_>, Vec<_>) = here.partition(is_set_up);
        if joined.len() > 1 {
            let evidence: Vec<_> =
                joined.iter().map(|kubelet| self.evidence_of_use(kubelet)).collect();
            let strongest = evidence.iter().max();
            joined = joined
                .into_iter()
                .zip(&evidence)
                .filter(|(_, it)| Some(*it) == strongest)
                .map(|(it, _)| it)
                .collect();
        }
        if let Some(kubelet) = joined.pop() {
            return Kubelet {
                rivals: joined.into_iter().map(|rival| rival.installer).collect(),
                ..kubelet
            };
        }
        let Some(kubelet) = unused.pop() else { return self.read_as(DEFAULT) };
        Kubelet {
            rivals: unused
                .into_iter()
                .map(|rival| rival.installer)
                .filter(|id| id != DEFAULT.id)
                .collect(),
            ..kubelet
        }
    }

    /// The credentials of an earlier cluster may lie beside today's, with their unit in a restart
    /// loop.
    fn evidence_of_use(&self, kubelet: &Kubelet) -> (bool, bool, Activity) {
        let activity = self.activity(kubelet.unit());
        let running = process::running(self.root, get(&kubelet.installer).processes);
        let has_process = running
            .value()
            .is_some_and(|it| it.is_embedded || it.flags.kubeconfig == kubelet.kubeconfig);
        (activity == Activity::Starting, has_process, activity)
    }
}

fn is_set_up(kubelet: &Kubelet) -> bool {
    kubelet.has_credentials() || kubelet.kubeconfig.is_some() || kubelet.has_bootstrap_token
}
