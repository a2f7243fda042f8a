//! The twin rule, on the binary and on every cloud: random walks through the model in
//! `tests/twins/`. `LIFE_STEPS` sets the length, `LIFE_SEED` the first life's seed, and
//! `LIFE_BINARY` another binary to try.

#[path = "../twins/mod.rs"]
mod twins;

use crate::{
    harness::*,
    support::{
        cloud::{self, Cloud},
        cluster::Cluster,
    },
};
use fastrand::Rng;
use serde_json::json;
use std::{
    collections::BTreeMap,
    fs,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};
use twins::{
    Twins,
    events::Event,
    site::{
        self, ADDRESSES, Command, Distribution, Instance, OPERATORS_ADDRESS, Product, Setup, Site,
    },
};

const STEPS_A_LIFE: usize = 15;
const THREADS: usize = 4;
const K3S_AGENT: &str = "var/lib/rancher/k3s/agent";
const OUR_FILES: [&str; 9] = [
    "/etc/kube-nodename.toml",
    "/etc/kubernetes/node",
    "/etc/kubernetes/node.json",
    "/etc/kubernetes/node.spare.json",
    "/etc/kubernetes/node.clone.json",
    "/var/lib/kubelet/kube-nodename.json",
    "/var/lib/rancher/k3s/agent/kube-nodename.json",
    site::KUBELET_ENV,
    site::K3S_FILE,
];

#[test]
fn ours_ends_as_well_as_its_twin() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (steps, first_seed) = (number("LIFE_STEPS", 2000), number("LIFE_SEED", 0));
    let next_seed = AtomicUsize::new(first_seed);
    let outcomes = Mutex::new(BTreeMap::new());
    let broken = Mutex::new(Vec::new());
    let live = |seed: usize| {
        let mut rng = Rng::with_seed(seed as u64);
        let setup = rng.choice(Setup::all()).unwrap();
        let cloud = rng.choice(cloud::all()).filter(|_| setup.on_cloud);
        let mut binary = Binary::new(setup, cloud.as_deref());
        let mut twins = Twins::new(setup);
        let mut story = vec![Event::InstallOrUpgradePackage, Event::Join];
        rng.shuffle(&mut story);
        for step in 0..STEPS_A_LIFE {
            story.extend(rng.choice(twins.possible_events()).filter(|_| step >= 2));
            match twins.play(story[step], &mut binary) {
                Ok(outcome) => *outcomes.lock().unwrap().entry(outcome).or_insert(0) += 1,
                Err(harm) => {
                    let told = format!("seed {seed}, {cloud:?}\n{}", twins.tell(&story, harm));
                    return broken.lock().unwrap().push((harm, step, told));
                }
            }
        }
    };
    thread::scope(|scope| {
        let seeds = || Some(next_seed.fetch_add(1, Ordering::Relaxed));
        for _ in 0..THREADS {
            let is_due = move |seed: &usize| (seed - first_seed) * STEPS_A_LIFE < steps;
            scope.spawn(move || std::iter::from_fn(seeds).take_while(is_due).for_each(live));
        }
    });

    let (outcomes, mut broken) = (outcomes.into_inner().unwrap(), broken.into_inner().unwrap());
    println!("{} lives: {outcomes:?}", steps.div_ceil(STEPS_A_LIFE));
    let count = broken.len();
    broken.sort();
    broken.dedup_by_key(|(harm, ..)| *harm);
    let shortest: String = broken.into_iter().map(|(.., told)| told + "\n").collect();
    assert_eq!(count, 0, "lives in which ours did worse; the shortest of each kind:\n{shortest}");
    assert_eq!(outcomes.len(), 5, "each outcome is met: {outcomes:?}");
}

/// The program in a scratch root, which is made to look like the model's machine before each run.
struct Binary {
    machine: Machine,
    cloud: Option<Cloud>,
    cluster: Cluster,
    instances: Vec<Instance>,
    board: u8,
}

impl Binary {
    fn new(setup: Setup, cloud: Option<&str>) -> Self {
        let instance = |board: u8| {
            let (cloud, machine) = Cloud::start(cloud?);
            (board == 1).then(|| cloud.clone_onto_other_instance(&machine));
            let is_sent =
                setup.has_controller || ["aws", "gce"].contains(&&*cloud.state().fixture.cloud);
            let expected = cloud.expected();
            Some(Instance {
                name: Some(expected.name).filter(|name| !name.ends_with("-hostname")),
                provider_id: expected.provider_id,
                is_id_ours_to_send: is_sent && !expected.id_is_the_controllers,
            })
        };
        let instances = [0, 1].into_iter().filter_map(instance).collect();
        let (cloud, machine) =
            cloud.map(Cloud::start).map_or((None, Machine::new("")), |(it, on)| (Some(it), on));
        if Site::new(setup).is_k3s() {
            machine.install("k3s");
        }
        Self { machine, cloud, cluster: Cluster::start(Vec::new()), instances, board: 0 }
    }

    fn put(&self, file: &str, content: Option<impl AsRef<[u8]>>) {
        let file = file.trim_start_matches('/');
        match content {
            Some(content) => self.machine.write(file, content),
            None => _ = fs::remove_file(self.machine.path(file)),
        }
    }

    fn show_hardware(&mut self, site: &Site) {
        let (machine, host) = (&self.machine, &site.host);
        if let Some(cloud) = self.cloud.as_ref().filter(|_| self.board != host.board) {
            cloud.clone_onto_other_instance(machine);
        }
        self.board = host.board;
        if !self.cloud.iter().any(|it| it.state().fixture.dmi.contains_key("product_uuid")) {
            machine.write(UUID, format!("1111111{}-2222-3333-4444-555555555555\n", host.board));
        }
        machine.set_hostname(&host.hostname);
        machine.set_addresses(&[ADDRESSES[host.address], OPERATORS_ADDRESS]);
        machine.add_route("eth0", [10, 0, 2, 0]);
        let endpoint = self.cloud.as_ref().filter(|_| !site.is_metadata_down);
        let endpoint = endpoint.map_or("http://127.0.0.1:9".into(), |cloud| cloud.server.url());
        self.machine.env.insert("KUBE_NODENAME_METADATA_ENDPOINT", endpoint);
    }

    fn show_installer(&self, site: &Site) {
        let host = &site.host;
        let _ = fs::remove_dir_all(self.machine.path("var"));
        let in_var = |file: &str, content: Option<String>| {
            self.put(file, content.filter(|_| !host.lacks_var))
        };
        let pem = host.certificate.as_ref().map(|name| certificate(&format!("system:node:{name}")));
        let kubeconfig = host.certificate.as_ref().map(|_| self.cluster.kubeconfig());
        let provider = site.setup.has_controller.then_some("cloud-provider=external");
        let node_ip = host.has_own_node_ip.then_some(OPERATORS_ADDRESS);
        if site.is_k3s() {
            let with_node_id =
                site.setup.distribution == Distribution::K3sAgent { with_node_id: true };
            let node_ip = node_ip.map_or(String::new(), |ip| format!("node-ip: {ip}\n"));
            let (server, argument) = (self.cluster.server.url(), provider.unwrap_or("v=2"));
            let config = format!(
                "{node_ip}server: {server}\nwith-node-id: {with_node_id}\nkubelet-arg: [{argument}]\n"
            );
            self.put("etc/rancher/k3s/config.yaml", Some(config));
            self.put("etc/rancher/node/id", site.node_id());
            in_var(&format!("{K3S_AGENT}/server-ca.crt"), host.has_run.then(String::new));
            in_var(&format!("{K3S_AGENT}/client-kubelet.crt"), pem);
            in_var(&format!("{K3S_AGENT}/kubelet.kubeconfig"), kubeconfig);
            return in_var(
                "var/lib/rancher/k3s/server/tls/ca.crt",
                (site.is_own_server() && host.has_run).then(String::new),
            );
        }
        let flags =
            provider.map(String::from).into_iter().chain(node_ip.map(|ip| format!("node-ip={ip}")));
        let flags: String = flags.map(|flag| format!(" --{flag}")).collect();
        self.put(EXTRA_ARGS, Some(format!("KUBELET_EXTRA_ARGS=\"{flags}\"\n")));
        let is_old = matches!(site.setup.distribution, Distribution::Kubeadm(..34));
        let runtime = if is_old { " --container-runtime-endpoint=unix:///c.sock" } else { "" };
        let name = host
            .name_flag
            .as_ref()
            .map_or(String::new(), |it| format!(" --hostname-override={it}"));
        let set_up = |text: &str| host.is_set_up.then(|| text.to_owned());
        in_var(
            "var/lib/kubelet/kubeadm-flags.env",
            set_up(&format!("KUBELET_KUBEADM_ARGS=\"--v=2{runtime}{name}\"\n")),
        );
        in_var(
            "var/lib/kubelet/config.yaml",
            set_up(include_str!("../fixtures/kubelet-config.yaml")),
        );
        in_var("var/lib/kubelet/pods/.keep", host.has_run.then(String::new));
        self.put(
            "etc/kubernetes/manifests/kube-apiserver.yaml",
            set_up("").filter(|_| site.is_own_server()),
        );
        self.put("etc/kubernetes/bootstrap-kubelet.conf", host.has_bootstrap_token.then_some(""));
        // The fake wants a token, so the certificate comes as a file that kubeadm has issued, or as
        // kubelet's own.
        let file = if host.has_run {
            "/var/lib/kubelet/pki/kubelet-client-current.pem"
        } else {
            "/etc/kubernetes/issued.pem"
        };
        let is_mounted = !(host.lacks_var && host.has_run);
        self.put(file, pem.filter(|_| is_mounted));
        let by_file = self.cluster.kubeconfig_with(&format!("client-certificate: {file}"));
        self.put(
            KUBECONFIG,
            kubeconfig.map(|it| if host.has_run && is_mounted { it } else { by_file }),
        );
    }

    /// A Lease that nobody renews is gone here, since watching a still one takes seconds.
    fn show_cluster(&self, site: &Site) {
        let state = &mut *self.cluster.state();
        let is_ready = |name: &str| [site.live_original(), site.acts_as()].contains(&Some(name));
        let nodes = site.nodes.iter().map(|(name, it)| {
            let node = node(name, it.provider_id.as_deref().unwrap_or_default(), &it.address);
            with(
                node,
                "/status/conditions/0/status",
                json!(if is_ready(name) { "True" } else { "Unknown" }),
            )
        });
        state.nodes = nodes.collect();
        state.leases.clear();
        state.renewing = site.live_original().map(String::from).into_iter().collect();
        state.faults = vec![("GET", Reply::page(500)); if site.api_answers() { 0 } else { 99 }];
    }
}

impl Product for Binary {
    fn instance(&self, board: u8) -> Option<Instance> {
        self.instances.get(usize::from(board)).cloned()
    }

    fn run(&mut self, site: &mut Site, command: Command) -> i32 {
        self.show_hardware(site);
        self.show_installer(site);
        self.show_cluster(site);
        let is_there = |path: &&str| !(site.host.lacks_var && path.starts_with("/var/"));
        let files: Vec<_> = OUR_FILES.into_iter().filter(is_there).collect();
        for path in &files {
            self.put(path, site.host.files.get(*path));
        }
        let drop_in =
            if site.is_k3s() { DROP_IN.replace("kubelet", "k3s-agent") } else { DROP_IN.into() };
        self.put(&drop_in, site.host.has_drop_in.then(|| packaged_drop_in(site.is_k3s())));
        let unit =
            if command == Command::BootUnit { "kube-nodename.service" } else { "ssh.service" };
        self.put("proc/self/cgroup", Some(format!("0::/system.slice/{unit}\n")));

        let line = match command {
            Command::PreStart => "pre-start",
            Command::BootUnit | Command::Apply => "apply",
            Command::ApplyAsInReadme => "apply --node-ip ipv4 --set-hostname",
            Command::Uninstall => "uninstall",
        };
        let mut words: Vec<_> = line.split(' ').collect();
        words.extend(["--timeout", "600ms"].iter().filter(|_| site.is_metadata_down));
        let binary = std::env::var("LIFE_BINARY").unwrap_or(BINARY.into());
        let run = Run::of(&mut self.machine.command(binary, &words));

        for path in files {
            site.host.files.remove(path);
            site.host.files.extend(self.machine.read(&path[1..]).map(|text| (path.into(), text)));
        }
        // Under a wrong address for metadata, `apply` would store that.
        if let Some(config) = site.host.files.get_mut(OUR_FILES[0]) {
            *config =
                config.split_inclusive('\n').filter(|line| !line.contains("endpoint")).collect();
        }
        site.host.hostname = self.machine.read(HOSTNAME).unwrap().trim().into();
        run.code.unwrap()
    }
}

fn packaged_drop_in(is_k3s: bool) -> String {
    let folder = format!(
        "{}/systemd/{}",
        env!("CARGO_MANIFEST_DIR"),
        if is_k3s { "config-file/" } else { "" }
    );
    fs::read_to_string(folder + DROP_IN.rsplit('/').next().unwrap()).unwrap()
}
