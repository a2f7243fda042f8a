//! Every story of the model in `tests/twins/`, breadth first and in memory. Equal states are merged,
//! so a failure has the shortest story. `SEARCH_DEPTH` sets how many events may follow the join.

use super::{
    sketch::machine,
    twins::{
        Twins,
        events::Event,
        site::{
            ADDRESSES, Command, Distribution, Instance, K3S_FILE, KUBELET_ENV, OPERATORS_ADDRESS,
            Product, Setup, Site,
        },
    },
    verdicts,
    world::{Ending, World},
};
use crate::{diagnose::levels::Purpose, model::DropIn, repair::removal};
use serde_json::json;
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    hash::{DefaultHasher, Hash, Hasher},
};

#[test]
fn no_story_leaves_ours_worse_off_than_its_twin() {
    let limit = std::env::var("SEARCH_DEPTH").map_or(3, |depth| depth.parse().unwrap());
    let setups = Setup::all();
    let found = std::thread::scope(|scope| {
        let halves = [0, 1].map(|half| {
            let setups = setups.iter().skip(half).step_by(2);
            scope.spawn(move || setups.map(|setup| search(*setup, limit)).collect::<Vec<_>>())
        });
        halves.into_iter().flat_map(|half| half.join().unwrap()).collect::<Vec<_>>()
    });
    let states: usize = found.iter().map(|it| it.states).sum();
    let whole = found.iter().filter(|it| it.is_whole).count();
    println!("{states} states; {whole} of {} setups searched whole", setups.len());
    let mut harms: Vec<_> = found.into_iter().flat_map(|it| it.harms).collect();
    harms.sort_by_key(|(harm, (depth, _))| (*harm, *depth));
    harms.dedup_by_key(|(harm, _)| *harm);
    let stories: String = harms.into_iter().map(|(_, (_, story))| story + "\n").collect();
    assert!(stories.is_empty(), "\n{stories}");
    assert!(states > 1000, "{states}");
}

struct Found {
    states: usize,
    is_whole: bool,
    /// The first story of each kind, and its length.
    harms: BTreeMap<&'static str, (usize, String)>,
}

fn digest(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn search(setup: Setup, limit: usize) -> Found {
    let mut product = InMemory { on_cloud: setup.on_cloud, runs: HashMap::new() };
    let (mut seen, mut judged) = (HashSet::new(), HashSet::new());
    let mut harms = BTreeMap::new();
    let (install, join) = (Event::InstallOrUpgradePackage, Event::Join);
    let mut level = vec![(Twins::new(setup), Vec::new())];
    // Most stories begin with these two, which so do not count towards the depth.
    for story in [vec![install], vec![install, join], vec![join, install]] {
        let mut twins = Twins::new(setup);
        if story.iter().all(|event| twins.play(*event, &mut product).is_ok()) {
            level.push((twins, story));
        }
    }
    let mut depth = 0;
    while depth < limit && !level.is_empty() {
        depth += 1;
        for (before, story) in std::mem::take(&mut level) {
            for event in before.possible_events() {
                let mut twins = before.clone();
                let story = || [story.as_slice(), &[event]].concat();
                let played = twins.play(event, &mut product).and_then(|_| {
                    let is_new = seen.insert(digest(&twins));
                    let is_judged = is_new && judged.insert(digest(&twins.ours));
                    if is_judged {
                        verdicts::judge(&twins.ours, &mut product)?;
                    }
                    Ok(is_new)
                });
                match played {
                    Ok(true) => level.push((twins, story())),
                    Ok(false) => {}
                    Err(harm) => {
                        _ = harms
                            .entry(harm)
                            .or_insert_with(|| (story().len(), twins.tell(&story(), harm)))
                    }
                }
            }
        }
    }
    eprintln!("{setup:?}: {} states to depth {depth}", seen.len());
    Found { states: seen.len(), is_whole: level.is_empty(), harms }
}

/// The choice is a pure function, so each of its results is worked out once.
struct InMemory {
    on_cloud: bool,
    runs: HashMap<u64, (i32, String, BTreeMap<String, String>)>,
}

impl Product for InMemory {
    fn instance(&self, board: u8) -> Option<Instance> {
        self.on_cloud.then(|| Instance {
            name: Some(format!("vm-{board}")),
            provider_id: format!("hcloud://{}", board + 1),
            is_id_ours_to_send: true,
        })
    }

    fn run(&mut self, site: &mut Site, command: Command) -> i32 {
        let description = describe(site);
        let key = digest(&(&description, &site.host.files, command));
        let (code, hostname, files) = self.runs.entry(key).or_insert_with(|| {
            let (mut world, hidden) = world_of(site, &description);
            let code = perform(&mut world, command);
            world.files.retain(|path, _| {
                !path.starts_with("/etc/systemd")
                    && !path.ends_with("node.env")
                    && path != "/etc/hostname"
            });
            world.files.extend(hidden);
            (code, world.hostname, world.files)
        });
        (site.host.hostname, site.host.files) = (hostname.clone(), files.clone());
        *code
    }
}

/// With the files that a late mount hides.
pub fn world_of(site: &Site, description: &str) -> (World, BTreeMap<String, String>) {
    let mut world = machine(description);
    let is_hidden = |path: &String| site.host.lacks_var && path.starts_with("/var/");
    let (hidden, shown) =
        site.host.files.clone().into_iter().partition(|(path, _)| is_hidden(path));
    world.files = shown;
    if site.is_k3s() {
        let our_file = json!({"path": K3S_FILE, "content": world.files.get(K3S_FILE)});
        world.set_rancher(&json!({"our_file": our_file, "data_dir": "/var/lib/rancher/k3s"}));
    }
    (world, hidden)
}

fn perform(world: &mut World, command: Command) -> i32 {
    world.is_boot_unit = command == Command::BootUnit;
    let has_succeeded = match command {
        Command::PreStart => world.start() != Ending::Holds,
        Command::BootUnit | Command::Apply => world.apply("").is_some(),
        Command::ApplyAsInReadme => world.apply("node-ip=ipv4 set-hostname=true").is_some(),
        Command::Uninstall => {
            world.kubelet.drop_in = DropIn::Installed(String::new());
            let (facts, _, decision) = world.decide(Purpose::Check, "");
            let is_allowed = removal::uninstall(&facts, decision.choice.ok(), false).is_ok();
            world
                .files
                .retain(|path, _| !is_allowed || ![K3S_FILE, KUBELET_ENV].contains(&path.as_str()));
            is_allowed
        }
    };
    if has_succeeded { 0 } else { 4 }
}

/// The model's machine, in the words of `sketch`.
pub fn describe(site: &Site) -> String {
    let (host, setup) = (&site.host, site.setup);
    let (board, address) = (host.board, ADDRESSES[host.address]);
    let mut words = vec![format!(
        "hostname={} fingerprint=board-{board} ips={address} eth1={OPERATORS_ADDRESS} drop-in",
        host.hostname
    )];
    let mut say = |is_so: bool, word: &str| words.extend(is_so.then(|| word.to_owned()));
    let is_mounted = !host.lacks_var;
    let is_kubeadms = !site.is_k3s() && host.is_set_up && is_mounted;
    say(
        setup.on_cloud,
        &format!("hetzner instance={} server=vm-{board} listed={address}", board + 1),
    );
    say(site.is_metadata_down, "silent");
    say(setup.has_controller, "external");
    say(site.is_k3s(), "k3s");
    say(
        setup.distribution == Distribution::K3sAgent { with_node_id: true },
        &format!("with-node-id={}", site.node_id().map_or(String::new(), |id| format!("-{id}"))),
    );
    say(host.has_own_node_ip, &format!("node-ip={OPERATORS_ADDRESS}"));
    say(is_kubeadms, "kubeadm-run");
    say(is_kubeadms && setup.distribution != Distribution::Kubeadm(34), "kubeadm-waits");
    say(is_kubeadms, &format!("flag={}", host.name_flag.clone().unwrap_or_default()));
    if let Some(name) = &host.certificate {
        say(is_mounted, &format!("issued={name}"));
        say(!is_mounted && !site.is_k3s(), "kubeconfig unmounted");
    }
    say(host.has_bootstrap_token, "joining");
    say(host.has_run && is_mounted, "has-run");
    let is_renewed =
        site.live_original().is_some() && site.live_original() == host.certificate.as_deref();
    say(site.api_answers(), if is_renewed { "lease=1,2" } else { "lease=1" });
    words.join(" ")
}
