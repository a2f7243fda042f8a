//! Walks machines through their lives at random, beside a model of what the cluster knows.
//! `LIFE_STEPS` sets the length.

use super::world::{ALWAYS, World};
use crate::{
    diagnose::levels::Purpose,
    model::{name::NodeName, paths},
    repair::removal,
};
use fastrand::Rng;
use std::collections::BTreeMap;

const STEPS_A_LIFE: usize = 50;

struct Life {
    world: World,
    rng: Rng,
    /// The name under which the cluster knows this machine.
    joined_as: Option<NodeName>,
    /// While this machine is a clone with no name of its own: the original's name.
    original: Option<NodeName>,
    /// Makes every new name, instance and hostname unlike those before.
    serial: usize,
    story: Vec<String>,
    /// How often each promise was put to the test.
    tried: BTreeMap<&'static str, usize>,
}

#[test]
fn a_joined_node_is_never_renamed_or_stopped_and_a_clone_never_takes_its_name() {
    let steps: usize = std::env::var("LIFE_STEPS").map_or(10_000, |steps| steps.parse().unwrap());
    let mut tried = BTreeMap::new();
    for seed in 0..steps / STEPS_A_LIFE {
        let mut rng = Rng::with_seed(seed as u64);
        let mut world = World::new("host-0");
        world.on_aws = rng.u8(..4) > 0;
        world.fingerprint.take_if(|_| world.on_aws && rng.u8(..5) == 0);
        let story =
            vec![format!("seed {seed}, AWS {}, fingerprint {:?}", world.on_aws, world.fingerprint)];
        world.kubelet.override_is_computed = rng.u8(..4) == 0;
        let mut life =
            Life { world, rng, joined_as: None, original: None, serial: 1, story, tried };
        for _ in 0..STEPS_A_LIFE {
            life.step();
        }
        tried = life.tried;
    }
    println!("{steps} steps: {tried:#?}");
    assert!(tried.len() == 6 && tried.values().all(|count| *count >= steps / 400), "{tried:?}");
}

impl Life {
    fn step(&mut self) {
        self.serial += 1;
        let (name, step): (&str, fn(&mut Self)) = match self.rng.u8(..20) {
            0..4 => ("apply", Self::apply),
            4..6 => ("join with a token", |life| life.join(false)),
            6..8 => ("join with a certificate", |life| life.join(true)),
            8..11 => ("reboot", Self::start),
            11..13 => ("new hostname", Self::change_hostname),
            13 => {
                ("outage", |life| life.world.answers = [0, 1, ALWAYS, ALWAYS][life.rng.usize(..4)])
            }
            14 => ("late mount", Self::late_mount),
            15..17 => ("damage or mend", Self::damage),
            17 => ("clone", Self::clone_disk),
            18 => ("leave", Self::leave),
            _ => ("reset", Self::reset),
        };
        self.story.push(name.into());
        step(self);
    }

    #[track_caller]
    fn expect(&mut self, promise: &'static str, holds: bool, seen: &Option<NodeName>) {
        *self.tried.entry(promise).or_default() += 1;
        assert!(
            holds,
            "{promise}, but got {seen:?} after\n{}\n{:#?}",
            self.story.join("\n"),
            self.world.files
        );
    }

    /// What systemd and the cloud show at this moment.
    fn refresh(&mut self) {
        if self.world.kubelet.override_is_computed {
            self.world.kubelet.flags.hostname_override = Some(self.world.hostname.clone());
        }
        // With no fingerprint and no metadata, nothing tells a clone.
        if self.original.is_some() && self.world.fingerprint.is_none() {
            self.world.answers = ALWAYS;
        }
    }

    fn judge_clone(&mut self, name: &Option<NodeName>) {
        if let Some(original) = self.original.clone() {
            self.expect("a clone does not get the original's name", *name != Some(original), name);
            self.original.take_if(|_| name.is_some());
        }
    }

    fn start(&mut self) {
        self.refresh();
        let name = self.world.start();
        self.judge_clone(&name);
        if self.joined_as.is_some() {
            self.expect("a joined node starts under its name", name == self.joined_as, &name);
        } else if self.world.kubelet.joined {
            self.joined_as = name;
        }
    }

    fn apply(&mut self) {
        let given = format!("name=given-{}", self.serial);
        let choices: [&[&str]; 7] = [
            &[
                "from=hostname",
                "from=short-hostname",
                "from=instance-id,hostname",
                "from={instance-id}-x,hostname",
            ],
            &["cloud=auto", "cloud=auto", "cloud=none"],
            &["ec2-api=auto", "ec2-api=off"],
            &["node-ip=ipv4", "node-ip=none", "node-ip=10.0.0.0/8", "node-ip=10.0.0.5"],
            &["provider-id=auto", "provider-id=none", "provider-id=x://{hostname}"],
            &["set-hostname=true", "set-hostname=false"],
            &[&given],
        ];
        let mut flags = Vec::new();
        for options in choices {
            flags.extend(options.get(self.rng.usize(..options.len() * 4)).copied());
        }
        // With no fingerprint, --cloud none leaves nothing to tell a clone by. It also stops a
        // clone's check for the one run.
        flags.retain(|flag| {
            *flag != "cloud=none" || (self.world.fingerprint.is_some() && self.original.is_none())
        });
        flags.retain(|flag| *flag != "set-hostname=false" || self.original.is_none());
        let flags = flags.join(" ");
        self.story.push(format!("  {flags}"));

        self.refresh();
        let explained = self.world.decide(Purpose::Explain, &flags).2.choice;
        let printed = self.world.decide(Purpose::Apply, &flags).2.choice;
        let name = self.world.apply(&flags);
        let outcome = |choice: Result<crate::model::decision::Choice, _>| {
            choice.map(|it| (it.flags(), it.reason))
        };
        let agree = printed.as_ref().ok().map(|it| &it.name) == name.as_ref()
            && outcome(explained) == outcome(printed);
        self.expect("explain, print and apply agree", agree, &name);
        self.judge_clone(&name);
        if name.is_none() {
            return;
        }
        // With no certificate against it, --name is how an operator corrects a joined node's name.
        if flags.contains("name=given")
            && self.world.kubelet.client_certificate.is_absent()
            && self.joined_as.is_some()
        {
            self.joined_as = name.clone();
        }
        if self.joined_as.is_some() {
            self.expect("apply keeps a joined node's name", name == self.joined_as, &name);
        }
        self.refresh();
        let again = self.world.name(Purpose::Apply, "");
        self.expect(
            "print then gives what apply has saved",
            again.is_none() || again == name,
            &again,
        );
    }

    fn join(&mut self, with_certificate: bool) {
        if self.world.kubelet.joined {
            return;
        }
        if !with_certificate {
            self.world.give_kubeconfig();
            return self.start();
        }
        self.refresh();
        self.world.kubelet.joining = true;
        let name = self.world.start();
        self.world.kubelet.joining = false;
        self.judge_clone(&name);
        if let Some(name) = &name {
            self.world.certify(name.as_str());
        }
        self.joined_as = name;
    }

    fn change_hostname(&mut self) {
        self.world.hostname = if self.rng.u8(..4) == 0 {
            "localhost".into()
        } else {
            format!("host-{}.example", self.serial)
        };
    }

    /// The boot unit and one start of kubelet come before the mount that holds the credentials.
    fn late_mount(&mut self) {
        if self.joined_as.is_none() {
            return;
        }
        let kubelet = self.world.kubelet.clone();
        let has_record = self.world.facts().saved.usable_record().is_some();
        self.world.remove_credentials();
        self.refresh();
        let applied = self.world.apply("");
        let started = self.world.start();
        let is_kept = started == self.joined_as || (started.is_none() && !has_record);
        self.expect(
            "a late mount changes nothing",
            is_kept && (applied.is_none() || applied == self.joined_as),
            &started,
        );
        self.world.kubelet = kubelet;
    }

    /// Each start makes good what it can, so there is one after each blow.
    fn damage(&mut self) {
        if self.original.is_some() {
            return;
        }
        let files = &mut self.world.files;
        let kind = self.rng.u8(..8);
        let has_typo = files.get(paths::CONFIG).is_some_and(|text| text.starts_with("typo"));
        match kind {
            0 if !has_typo => {
                files.entry(paths::CONFIG.into()).or_default().insert_str(0, "typo\n")
            }
            1 => drop(files.insert(paths::NAME.into(), "caf\u{fffd}\n".into())),
            2 => drop(files.remove(paths::NAME)),
            3 => drop(files.insert(paths::RECORD.into(), "{\"version\": 1, \"na".into())),
            _ => {
                files
                    .entry(paths::CONFIG.into())
                    .and_modify(|text| *text = text.replace("typo\n", ""));
                files.retain(|_, text| !text.ends_with("\"na") && !text.starts_with("caf"));
            }
        }
        self.story.push(format!("  kind {kind}"));
        self.start();
    }

    /// From here on, this is the life of the clone.
    fn clone_disk(&mut self) {
        let facts = self.world.facts();
        let is_marked = facts
            .saved
            .usable_record()
            .is_some_and(|it| it.fingerprint.is_some() || it.instance_id.is_some());
        if !is_marked || self.joined_as.is_none() {
            return;
        }
        // This model has no cluster to ask, and without one a copy that keeps its hostname cannot
        // be told from a restore.
        self.world.hostname = format!("clone-{}", self.serial);
        self.world.fingerprint =
            self.world.fingerprint.as_ref().map(|_| format!("machine-{}", self.serial));
        self.world.instance_id = format!("i-{}", self.serial);
        self.world.local_hostname = format!("ip-{}.corp.example", self.serial);
        self.world.private_dns = format!("ip-{}.us-west-2.compute.internal", self.serial);
        self.original = self.joined_as.take();
        self.start();
    }

    fn leave(&mut self) {
        self.world.remove_credentials();
        self.joined_as = None;
    }

    fn reset(&mut self) {
        match removal::reset(&self.world.facts()) {
            Ok(warnings) => {
                assert!(
                    self.joined_as.is_none() || !warnings.is_empty(),
                    "reset is silent on a joined node"
                );
                self.world.files.retain(|path, _| path == paths::CONFIG);
                self.joined_as = None;
                self.original = None;
            }
            Err(_) => assert!(self.world.kubelet.client_certificate.value().is_some()),
        }
    }
}
