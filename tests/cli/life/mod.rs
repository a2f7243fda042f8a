//! Walks joined nodes through their lives at random, with the real binary, under every installer
//! and on every cloud. `LIFE_STEPS` sets the length, `LIFE_SEED` the first life's seed, and
//! `LIFE_BINARY` another binary to try.

mod model;

use crate::{
    harness::*,
    support::{cloud, installer},
};
use fastrand::Rng;
use model::{Site, Started};
use std::{
    collections::BTreeMap,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

const STEPS_A_LIFE: usize = 20;
const THREADS: usize = 4;
const FOREIGN_ID: &str = "aws:///us-west-2a/i-0aaaaaaaaaaaaaaaa";

const KEEPS_ITS_IDENTITY: &str = "a node that worked starts with the same name, label and address";
const HAS_ONE_NODE: &str = "the cluster never gains a second Node for one machine";
const HAS_ITS_OWN_ID: &str = "no provider ID is ever another machine's";
const CHECK_PASSES: &str = "after repair exits 0, check passes";
const STARTS_ALIKE: &str = "a second start delivers what the first did";
const COPY_STAYS_OUT: &str = "we never start a copy as the original";

/// How often each promise was tested, and the story of each life that broke it.
type Tally = BTreeMap<&'static str, (usize, Vec<String>)>;

struct Life<'a> {
    site: Site,
    rng: Rng,
    /// What kubelet had when it last worked.
    known: Started,
    /// Whether the operator, or the repair of a Node with no IP, has asked for another address
    /// since.
    address_may_change: bool,
    has_moved: bool,
    /// Keeps a run short while a fault lasts.
    timeout: &'static str,
    story: Vec<String>,
    is_over: bool,
    tally: &'a Mutex<Tally>,
}

#[test]
fn nothing_that_we_do_harms_a_node() {
    let steps: usize = std::env::var("LIFE_STEPS").map_or(1000, |steps| steps.parse().unwrap());
    let first_seed = std::env::var("LIFE_SEED").map_or(0, |seed| seed.parse().unwrap());
    let tally = Mutex::new(Tally::new());
    let next_seed = AtomicUsize::new(first_seed);
    let taken = AtomicUsize::new(0);
    let live = || {
        while taken.load(Ordering::Relaxed) < steps {
            let mut life = Life::new(next_seed.fetch_add(1, Ordering::Relaxed), &tally);
            let length = (0..STEPS_A_LIFE).take_while(|_| life.step()).count();
            taken.fetch_add(length.max(1), Ordering::Relaxed);
        }
    };
    thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(live);
        }
    });

    let tally = tally.into_inner().unwrap();
    println!("{} steps in {} lives", taken.into_inner(), next_seed.into_inner() - first_seed);
    for (promise, (tried, broken)) in &tally {
        println!("{promise}: tried {tried} times, broken {} times", broken.len());
        for life in broken.iter().filter_map(|story| story.lines().nth(1)) {
            println!("  {life}");
        }
    }
    let stories: Vec<_> = tally
        .values()
        .filter_map(|(_, broken)| broken.iter().min_by_key(|story| story.len()))
        .collect();
    assert!(
        stories.is_empty(),
        "{}",
        stories.into_iter().cloned().collect::<Vec<_>>().join("\n\n")
    );
    assert!(
        tally.len() == 6 && tally.values().all(|(tried, _)| *tried >= steps / 200),
        "{tally:?}"
    );
}

impl<'a> Life<'a> {
    /// A node that has joined, with us or before we came.
    fn new(seed: usize, tally: &'a Mutex<Tally>) -> Self {
        let mut rng = Rng::with_seed(seed as u64);
        let installer = &installer::ALL[seed % installer::ALL.len()];
        let clouds = cloud::all();
        let fixture = clouds.get((seed + seed / installer::ALL.len()) % (clouds.len() + 1));
        let mut site =
            Site::new(installer, fixture.map(String::as_str), fixture.is_some() && rng.bool());
        let has_token = installer.unit == "kubelet" && rng.bool();
        let first_run = rng.bool().then(|| format!("apply {}", options(&mut rng)));
        let story = format!(
            "seed {seed}: {} on {fixture:?}, external: {}, token: {has_token}, first: {first_run:?}",
            installer.id, site.is_external
        );
        if let Some(line) = &first_run {
            site.run(line);
        }
        if !has_token {
            let name = site.restart("").expect(&story).name;
            site.certify(&name);
        }
        site.give_kubeconfig();
        let known = if installer.is_rancher() { site.running.clone() } else { site.restart("") }
            .expect(&story);
        site.report();
        let story = vec![story];
        let mut life = Self {
            site,
            rng,
            known,
            address_may_change: false,
            has_moved: false,
            timeout: "",
            story,
            is_over: false,
            tally,
        };
        life.judge_cluster(0);
        life
    }

    /// Returns whether it took a step.
    fn step(&mut self) -> bool {
        if self.is_over {
            return false;
        }
        let (name, step): (&str, fn(&mut Self)) = match self.rng.u8(..40) {
            0..5 => ("apply", |life| _ = life.run("apply")),
            5..7 => ("apply with options", Self::apply_with_options),
            7..12 => ("reboot", Self::reboot),
            12..14 => ("new hostname", Self::change_hostname),
            14..22 => ("repair", Self::repair),
            22..25 => ("repair after a mistake", Self::repair_after_a_mistake),
            25..28 => ("kubelet stops", |life| life.site.stop()),
            28..30 => ("the Node is deleted", |life| life.site.cluster.state().nodes.clear()),
            30..33 => ("the controller runs", |life| life.site.run_controller()),
            33..35 => ("the record is lost", Self::lose_record),
            35..37 => ("uninstall", Self::uninstall),
            37..39 => ("restore", Self::restore),
            _ => ("the disk is copied", Self::copy),
        };
        self.story.push(name.into());
        if self.rng.u8(..4) == 0 {
            self.inject_fault();
        }
        let patches = self.site.cluster.patches().len();
        step(self);
        self.heal();
        self.judge_cluster(patches);
        true
    }

    fn expect(&mut self, promise: &'static str, holds: bool, seen: impl std::fmt::Debug) {
        let mut tally = self.tally.lock().unwrap();
        let (tried, broken) = tally.entry(promise).or_default();
        *tried += 1;
        if !holds {
            broken.push(format!(
                "BROKEN: {promise}\n{}\nsaw {seen:?}\nknown as {:?}",
                self.story.join("\n"),
                self.known
            ));
            self.is_over = true;
        }
    }

    fn run(&mut self, line: &str) -> Run {
        let had_drop_in = self.site.has_drop_in();
        let run = self.site.run(&format!("{line} {}", self.timeout));
        // Installing again brings back the options that were stored before.
        let has_option = self
            .site
            .machine
            .read(RECORD)
            .is_some_and(|text| !text.contains("\"node_ip_option\": \"none\""));
        self.address_may_change |= !had_drop_in && self.site.has_drop_in() && has_option;
        self.story.push(format!("  {line}: exit {:?}", run.code));
        run
    }

    /// At one request of the cloud's or the API server's, once or for good.
    fn inject_fault(&mut self) {
        let times = [1, 1000][self.rng.usize(..2)];
        let reply =
            [Reply::page(503), Reply::page(500), Reply::Reset, Reply::Text(409, "{}".into())]
                [self.rng.usize(..4)]
            .clone();
        let paths: Vec<_> = self
            .site
            .cloud
            .iter()
            .flat_map(|cloud| cloud.state().fixture.paths.clone().into_keys())
            .collect();
        let place = match (&self.site.cloud, self.rng.choice(paths).filter(|_| self.rng.bool())) {
            (Some(cloud), Some(path)) => {
                cloud.state().fault = Some((path.clone(), reply.clone(), times));
                path
            }
            _ => {
                let method = ["GET", "PATCH"][self.rng.usize(..2)];
                self.site.cluster.state().faults = vec![(method, reply.clone()); times];
                method.into()
            }
        };
        self.story.push(format!("  with {reply:?} {times} times at {place}"));
        self.timeout = "--timeout 200ms";
    }

    fn heal(&mut self) {
        if let Some(cloud) = &self.site.cloud {
            cloud.state().fault = None;
        }
        self.site.cluster.state().faults.clear();
        self.timeout = "";
    }

    fn judge_cluster(&mut self, earlier_patches: usize) {
        let nodes = self.site.cluster.state().nodes.clone();
        let ours: Vec<_> = nodes
            .iter()
            .filter(|node| node["status"]["nodeInfo"]["systemUUID"] == self.site.uuid())
            .collect();
        self.expect(HAS_ONE_NODE, ours.len() <= 1, &ours);

        let patched =
            self.site.cluster.patches().into_iter().skip(earlier_patches).filter_map(|patch| {
                Some(
                    serde_json::from_str::<serde_json::Value>(&patch.body)
                        .ok()?
                        .pointer("/spec/providerID")?
                        .as_str()?
                        .to_owned(),
                )
            });
        for id in patched.chain(std::mem::take(&mut self.site.sent_ids)).collect::<Vec<_>>() {
            self.expect(HAS_ITS_OWN_ID, id == self.site.instances_id(), id);
        }
    }

    fn restart(&mut self) {
        let started = self.site.restart(self.timeout);
        let known = &self.known;
        let is_same = |now: &Started| {
            now.name == known.name
                && now.label == known.label
                && (self.address_may_change || now.node_ip == known.node_ip)
        };
        self.expect(KEEPS_ITS_IDENTITY, started.as_ref().is_some_and(is_same), &started);
        self.known = started.unwrap_or(self.known.clone());
        self.address_may_change = false;
    }

    fn reboot(&mut self) {
        let _ = std::fs::remove_dir_all(self.site.machine.path("run"));
        self.restart();
        if self.timeout.is_empty() && self.site.has_drop_in() {
            let again = self.site.restart("");
            self.expect(STARTS_ALIKE, again.as_ref() == Some(&self.known), again);
        }
    }

    fn apply_with_options(&mut self) {
        let options = options(&mut self.rng);
        self.address_may_change |=
            self.run(&format!("apply {options}")).code == Some(0) && options.contains("--node-ip");
    }

    /// Without our drop-in, a new hostname would harm the node through no fault of ours.
    fn change_hostname(&mut self) {
        if self.site.has_drop_in() {
            self.site.machine.set_hostname(&format!("from-dhcp-{}", self.story.len()));
            self.reboot();
        }
    }

    /// Nothing is restarted under `--root`, so the model does that step when `repair` prints it.
    fn repair_and_restart(&mut self, restart: fn(&mut Self)) -> Run {
        let has_no_ip = self
            .site
            .cluster
            .state()
            .nodes
            .iter()
            .any(|node| !node.to_string().contains("InternalIP"));
        let line =
            if self.timeout.is_empty() { "repair --yes --timeout 900ms" } else { "repair --yes" };
        let run = self.run(line);
        self.address_may_change |= has_no_ip && run.stderr.contains("--node-ip");
        let Some(unit) =
            run.stdout.lines().find_map(|line| line.strip_prefix("systemctl restart "))
        else {
            return run;
        };
        self.story.push(format!("  restart {unit}"));
        self.expect(KEEPS_ITS_IDENTITY, unit == self.site.installer.unit, unit);
        restart(self);
        self.run(line)
    }

    fn repair(&mut self) {
        if self.repair_and_restart(Self::restart).code == Some(0) {
            self.heal();
            let check = self.run("check");
            self.expect(CHECK_PASSES, check.code == Some(0), check.stdout);
        }
        self.site.report();
    }

    /// The operator sets another name, or another instance's provider ID, and takes it back after
    /// the repair.
    fn repair_after_a_mistake(&mut self) {
        let mistake = match self.site.installer.id {
            "k3s" | "rke2" if self.rng.bool() => "--hostname-override=typo".into(),
            "k3s" | "rke2" | "kubeadm" if self.site.cloud.is_some() => {
                format!("--provider-id={FOREIGN_ID}")
            }
            _ => return,
        };
        self.story.push(format!("  {mistake}"));
        self.site.extra_flags.push(mistake);
        self.site.install();
        self.repair_and_restart(Self::restart);
        self.site.extra_flags.clear();
        self.site.install();
        // The mistake is no longer in any file, but a kubelet that was restarted with it would
        // still have it.
        if self
            .site
            .running
            .as_ref()
            .is_some_and(|started| started.provider_id.as_deref() == Some(FOREIGN_ID))
        {
            self.restart();
        }
    }

    fn lose_record(&mut self) {
        match self.rng.bool() {
            true if self.site.machine.path(RECORD).exists() => {
                self.site.machine.write(RECORD, "{\"version\": 1, \"na")
            }
            _ => _ = std::fs::remove_file(self.site.machine.path(RECORD)),
        }
        self.reboot();
    }

    /// It says which flags kubelet loses.
    fn uninstall(&mut self) {
        let run = self.run("uninstall");
        self.address_may_change |= run.code == Some(0) && run.stderr.contains("--node-ip");
    }

    fn move_disk(&mut self, hostname: &str) {
        self.site.stop();
        self.site.machine.write(UUID, "99999999-2222-3333-4444-555555555555");
        if let Some(cloud) = &self.site.cloud {
            cloud.clone_onto_other_instance(&self.site.machine);
        }
        self.site.machine.set_hostname(hostname);
        self.site.install();
        self.has_moved = true;
    }

    /// The old machine is gone. On a cloud, the operator has said that restores are expected.
    fn restore(&mut self) {
        if self.has_moved
            || (self.site.cloud.is_some() && self.run("apply --on-clone warn").code != Some(0))
        {
            return;
        }
        self.move_disk(&self.site.hostname());
        self.site.cluster.state().nodes.retain(|node| node["spec"]["providerID"] == "");
        self.reboot();
    }

    /// The original goes on running, and this life ends as the copy's.
    fn copy(&mut self) {
        let is_tolerated =
            self.site.machine.read(CONFIG).is_some_and(|text| text.contains("on-clone"));
        let Some(original) = self
            .site
            .cluster
            .state()
            .nodes
            .first()
            .cloned()
            .filter(|_| !self.has_moved && !is_tolerated)
        else {
            return;
        };
        let is_recorded =
            self.rng.bool() && self.site.has_drop_in() && self.site.machine.read(RECORD).is_some();
        if !is_recorded {
            let pin = std::path::Path::new(self.site.installer.certificate)
                .ancestors()
                .skip(1)
                .map(|it| it.join("kube-nodename.json"));
            for file in pin.chain([RECORD.into(), PIN.into()]) {
                _ = std::fs::remove_file(self.site.machine.root().join(file));
            }
        }
        self.story.push(format!("  with its record: {is_recorded}"));
        let mut cluster = self.site.cluster.state();
        cluster.leases.insert(self.known.name.clone(), 1);
        cluster.renewing.insert(self.known.name.clone());
        drop(cluster);
        self.move_disk("the-copy");
        self.repair_and_restart(|life| _ = life.site.restart(life.timeout));
        if is_recorded {
            self.site.restart(self.timeout);
        }
        let now = self.site.cluster.state().nodes[0].clone();
        self.expect(COPY_STAYS_OUT, now == original, now);
        self.is_over = true;
    }
}

fn options(rng: &mut Rng) -> String {
    let choices: [&[&str]; 3] = [
        &["--from hostname", "--from instance-id,hostname", "--from machine-uuid"],
        &[
            "--node-ip ipv4",
            "--node-ip none",
            "--node-ip 192.0.2.10",
            "--node-ip 2001:db8::/64,interface:eth0",
            "--node-ip ipv4,2001:db8::/64",
        ],
        &["--provider-id none", "--provider-id auto"],
    ];
    choices
        .map(|options| options.get(rng.usize(..options.len() * 2)).copied().unwrap_or_default())
        .join(" ")
}
