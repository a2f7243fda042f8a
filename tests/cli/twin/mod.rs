//! The twin rule. Two model machines live the same life, one with our package and one with nothing,
//! and ours must do as well. `LIFE_STEPS` sets the length, `LIFE_SECONDS` a time limit, `LIFE_SEED`
//! the first life's seed, and `LIFE_BINARY` another binary to try.

mod host;
mod steps;
mod world;

use crate::support::cloud::{self, Cloud};
use fastrand::Rng;
use host::{Distribution, Host};
use std::{
    collections::BTreeMap,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::Instant,
};
use world::World;

const STEPS_A_LIFE: usize = 15;
const THREADS: usize = 4;

/// How the two machines stand after a step. The manual's fourth difference, a deleted binary, is no
/// step here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Alike,
    /// The twin is down, or is an impostor, and nothing is asked of ours but to be no impostor by
    /// itself.
    TwinIsBroken,
    KeepsItsName,
    HasTheCloudsNameOrId,
    CopyIsRefused,
}

struct Life {
    ours: World,
    twin: World,
    rng: Rng,
    /// The name under which ours has last run since it joined.
    joined_as: Option<String>,
    /// Whether ours has become an impostor along with its twin. It then keeps that name, as any
    /// joined node does.
    was_impostor: bool,
    moves: usize,
    story: Vec<String>,
}

fn number(variable: &str, default: usize) -> usize {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

#[test]
fn ours_ends_as_well_as_its_twin() {
    let (steps, first_seed) = (number("LIFE_STEPS", 1500), number("LIFE_SEED", 0));
    let (start, seconds) = (Instant::now(), number("LIFE_SECONDS", usize::MAX) as u64);
    let (next_seed, taken) = (AtomicUsize::new(first_seed), AtomicUsize::new(0));
    let outcomes = Mutex::new(BTreeMap::new());
    let broken = Mutex::new(Vec::new());
    let live = || {
        while taken.load(Ordering::Relaxed) < steps && start.elapsed().as_secs() < seconds {
            let mut life = Life::new(next_seed.fetch_add(1, Ordering::Relaxed));
            for step in 0..STEPS_A_LIFE {
                taken.fetch_add(1, Ordering::Relaxed);
                match if step == 0 { life.begin() } else { life.step() }
                    .and_then(|()| life.compare())
                {
                    Ok(outcome) => *outcomes.lock().unwrap().entry(outcome).or_insert(0) += 1,
                    Err(harm) => {
                        broken.lock().unwrap().push((harm, life.tell()));
                        break;
                    }
                }
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(live);
        }
    });

    let (outcomes, mut broken) = (outcomes.into_inner().unwrap(), broken.into_inner().unwrap());
    println!(
        "{} steps in {} lives: {outcomes:?}",
        taken.into_inner(),
        next_seed.into_inner() - first_seed
    );
    let count = broken.len();
    broken.sort_by_key(|(harm, story)| (*harm, story.len()));
    broken.dedup_by_key(|(harm, _)| *harm);
    let shortest: String =
        broken.iter().map(|(harm, story)| format!("\nWORSE: {harm}\n{story}\n")).collect();
    assert_eq!(count, 0, "lives in which ours did worse; the shortest of each kind:\n{shortest}");
    assert_eq!(outcomes.len(), 5, "each outcome is met: {outcomes:?}");
}

/// In what way ours is worse off.
type Harm = &'static str;

impl Life {
    fn new(seed: usize) -> Self {
        let mut rng = Rng::with_seed(seed as u64);
        let with_node_id = rng.u8(..3) == 0;
        let distribution = [
            Distribution::Kubeadm(31),
            Distribution::Kubeadm(34),
            Distribution::K3s { with_node_id },
        ][seed % 3];
        let cloud = rng.choice(cloud::all()).filter(|_| rng.u8(..3) > 0);
        let has_dmi = cloud.is_some() || rng.bool();
        let has_controller = cloud.is_some() && rng.bool();
        let world =
            || World::new(Host::new(distribution, cloud.as_deref(), has_dmi, has_controller));
        let story = format!(
            "seed {seed}: {distribution:?} on {cloud:?}, DMI: {has_dmi}, controller: {has_controller}"
        );
        let (ours, twin) = (world(), world());
        Self { ours, twin, rng, joined_as: None, was_impostor: false, moves: 0, story: vec![story] }
    }

    fn tell(&self) -> String {
        format!(
            "{}\nours: {:?}\ntwin: {:?}",
            self.story.join("\n"),
            self.ours.host.running,
            self.twin.host.running
        )
    }

    /// The rule itself.
    fn compare(&mut self) -> Result<Outcome, Harm> {
        let outcome = self.judge();
        self.was_impostor = self.ours.is_impostor();
        if let Some(kubelet) = &self.ours.host.running {
            self.joined_as = Some(kubelet.name.clone());
        }
        outcome
    }

    fn judge(&self) -> Result<Outcome, Harm> {
        if self.ours.is_impostor() && !self.twin.is_impostor() && !self.was_impostor {
            return Err("it has taken over another machine's Node");
        }
        let is_copy = self
            .ours
            .host
            .certified_as
            .as_ref()
            .is_some_and(|name| self.ours.originals.contains(name));
        if self.ours.is_stopped_by_us && is_copy {
            return Ok(Outcome::CopyIsRefused);
        }
        let Some(twins) = self.twin.host.running.as_ref().filter(|_| !self.twin.is_impostor())
        else {
            return Ok(Outcome::TwinIsBroken);
        };
        let Some(ours) = &self.ours.host.running else {
            return Err(if self.ours.is_stopped_by_us {
                "we have stopped kubelet"
            } else {
                "it is locked out"
            });
        };
        if ours.node_ip != twins.node_ip {
            return Err("it has another address");
        }
        if ours.label != ours.name {
            return Err("it has another hostname label");
        }
        let instance = self.ours.host.cloud.as_ref().map(Cloud::expected);
        if ours.provider_id.is_some()
            && ours.provider_id.as_ref() != instance.as_ref().map(|it| &it.provider_id)
        {
            return Err("kubelet has another machine's provider ID");
        }
        if ours.name == twins.name {
            Ok(if ours.provider_id.is_some() {
                Outcome::HasTheCloudsNameOrId
            } else {
                Outcome::Alike
            })
        } else if instance.is_some_and(|instance| ours.name.starts_with(&instance.name)) {
            Ok(Outcome::HasTheCloudsNameOrId)
        } else if self.joined_as.as_ref() == Some(&ours.name) {
            Ok(Outcome::KeepsItsName)
        } else {
            Err("it has another name")
        }
    }
}
