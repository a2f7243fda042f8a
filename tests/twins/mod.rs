//! Two model machines that live the same life, one with our package and one with nothing. The
//! binary's test `twin` walks it at random, and the library's test `search` explores it whole.

pub mod events;
pub mod site;

use events::Event;
use site::{Distribution, Product, Setup, Site, Standing};

/// In what way ours is worse off.
pub type Harm = &'static str;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Twins {
    pub ours: Site,
    pub twin: Site,
}

/// How the two stand. Beside `Alike`, these are the manual's three differences.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Alike,
    KeepsItsName,
    HasTheCloudsNameOrId,
    WaitsForTheCloud,
    CopyIsHeld,
}

impl Setup {
    pub fn all() -> Vec<Self> {
        use Distribution::*;
        let agent = |with_node_id| K3sAgent { with_node_id };
        let mut all = Vec::new();
        for distribution in
            [Kubeadm(34), Kubeadm(31), ControlPlane, agent(false), agent(true), K3sServer]
        {
            for (on_cloud, has_controller) in [(false, false), (true, false), (true, true)] {
                let plain = Self { distribution, on_cloud, has_controller, follows_readme: false };
                all.push(plain);
                all.extend(
                    (distribution == Kubeadm(34)).then_some(Self { follows_readme: true, ..plain }),
                );
            }
        }
        all
    }
}

impl Twins {
    pub fn new(setup: Setup) -> Self {
        Self { ours: Site::new(setup), twin: Site::new(setup) }
    }

    pub fn possible_events(&self) -> Vec<Event> {
        let is_possible = |event: &Event| {
            event.is_possible(&self.ours) && (event.is_ours() || event.is_possible(&self.twin))
        };
        Event::ALL.into_iter().filter(is_possible).collect()
    }

    pub fn play(&mut self, event: Event, product: &mut impl Product) -> Result<Outcome, Harm> {
        // The README's line stops at an `apply` that fails. Its twin's operator waits as well.
        if event.is_join() && self.ours.setup.follows_readme && self.ours.has_package() {
            if !self.ours.apply_readmes_options(product)? {
                return Ok(Outcome::WaitsForTheCloud);
            }
            if !self.ours.may_join(event) {
                return Ok(Outcome::Alike);
            }
        }
        let was_held = self.ours.is_held;
        let ours = event.befall(&mut self.ours, product)?;
        let twin = !event.is_ours() && event.befall(&mut self.twin, product)?;
        // Systemd's next try is a start of both, or one would run under an older hostname.
        if was_held && !self.ours.is_held {
            self.twin.start(product)?;
        }
        let is_as_original =
            |site: &Site| site.acts_as().is_some() && site.has_originals_certificate();
        self.ours.has_moved_unopposed |= is_as_original(&self.ours)
            && (is_as_original(&self.twin) || self.ours.acts_as() == self.twin.acts_as());
        let outcome = self.compare(product)?;
        let is_excused = matches!(outcome, Outcome::WaitsForTheCloud | Outcome::KeepsItsName)
            || (self.ours.has_differed && self.ours.has_own_name());
        if event.is_join() && twin && !ours && !is_excused && !self.twin.is_impostor() {
            return Err("its join has failed");
        }
        Ok(outcome)
    }

    /// What must hold of ours by itself is in `Site::start`, and is judged whether or not the twin
    /// is up.
    fn compare(&self, product: &impl Product) -> Result<Outcome, Harm> {
        let Self { ours, twin } = self;
        if ours.is_held {
            return ours.reason_to_hold().ok_or("we have stopped kubelet");
        }
        // With no cloud, `--set-hostname` keeps the hostname too, and a copy has no other to take.
        let has_kept_hostname =
            ours.setup.follows_readme && !ours.setup.on_cloud && ours.has_own_name();
        if ours.is_impostor()
            && !twin.is_impostor()
            && !ours.has_moved_unopposed
            && !has_kept_hostname
        {
            return Err("it has taken over another machine's Node");
        }
        let clouds_names = [0, 1].map(|board| product.instance(board).and_then(|it| it.name));
        let is_clouds = |name: &String| {
            let bare = name.rsplit_once("-0000000").map_or(name.as_str(), |(bare, _node_id)| bare);
            clouds_names.contains(&Some(bare.into()))
        };
        let name_of = |site: &Site| site.host.running.as_ref().map(|it| it.name.clone());
        if ours.standing() < twin.standing() && !twin.is_impostor() {
            // A name that is not the hostname has a price wherever kubelet does not get it.
            let has_other_certificate =
                ours.host.certificate != twin.host.certificate || ours.setup.follows_readme;
            if !(ours.standing() == Standing::LockedOut
                && (ours.has_own_name() || name_of(ours) == name_of(twin))
                && (has_other_certificate || ours.has_differed))
            {
                return Err("it works less well");
            }
        }
        let count = |site: &Site| site.nodes.keys().filter(|name| !is_clouds(name)).count();
        if count(ours) > count(twin) && !ours.has_differed && !ours.setup.follows_readme {
            return Err("the cluster has more Nodes");
        }
        let (Some(kubelet), Some(twins)) = (&ours.host.running, &twin.host.running) else {
            return Ok(Outcome::Alike);
        };
        if let (Some(node), Some(twins)) = (ours.own_node(), twin.own_node()) {
            if node.address != twins.address && !ours.setup.follows_readme {
                return Err("its Node has another address");
            }
            if node.label != kubelet.name {
                return Err("its Node has another hostname label");
            }
        }
        Ok(if is_clouds(&kubelet.name) || kubelet.provider_id.is_some() {
            Outcome::HasTheCloudsNameOrId
        } else if kubelet.name != twins.name {
            Outcome::KeepsItsName
        } else {
            Outcome::Alike
        })
    }

    pub fn tell(&self, story: &[Event], harm: Harm) -> String {
        let Self { ours, twin } = self;
        let state = |site: &Site| format!("{:?}\n  {:?}", site.host.running, site.nodes);
        format!(
            "WORSE: {harm}\n{:?}\n{story:?}\nours: {}\ntwin: {}\n",
            ours.setup,
            state(ours),
            state(twin)
        )
    }
}
