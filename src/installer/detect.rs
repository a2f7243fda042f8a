//! Which of the installers on a machine is in use.

use super::{
    ALL, DEFAULT, get,
    probe::{Probe, Vantage},
};
use crate::{
    host::{
        process,
        systemd::{command, manager::Activity},
    },
    installer::definition::Installer,
    model::{Fact, KUBELET_UNIT, Kubelet, NAME_VARIABLE},
    yaml,
};

const PROXY_UNIT: &str = "kube-proxy.service";

/// Whether one that runs kubelet from a unit of its own is here.
pub fn has_own_unit(probe: &Probe) -> bool {
    ALL.iter().any(|it| it.units != [KUBELET_UNIT] && (it.is_here)(probe))
}

impl Probe<'_> {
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
        let mut here: Vec<_> = ALL.iter().filter(|installer| (installer.is_here)(self)).collect();
        // The default takes any unit that no other claims.
        if here.iter().any(|it| it.id != DEFAULT.id && it.units == DEFAULT.units) {
            here.retain(|it| it.id != DEFAULT.id);
        }
        let here = here.into_iter().map(|installer| self.read_as(installer));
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
