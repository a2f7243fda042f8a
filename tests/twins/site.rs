//! One machine and its cluster: systemd, kubeadm or k3s, the API server and a cloud controller. It
//! follows their source, and knows of our program only its drop-in and the files that it leaves.

use super::{Harm, Outcome};
use std::collections::BTreeMap;

pub const NAME: &str = "/etc/kubernetes/node";
pub const KUBELET_ENV: &str = "/run/kube-nodename/kubelet.env";
pub const K3S_FILE: &str = "/etc/rancher/k3s/config.yaml.d/zzzz-kube-nodename.yaml";
pub const ADDRESSES: [&str; 2] = ["10.0.2.15", "10.0.2.16"];
/// On a second interface, for the operator's own `--node-ip`.
pub const OPERATORS_ADDRESS: &str = "192.0.2.10";

/// Our program, in memory or as a binary.
pub trait Product {
    /// What the cloud says of the machine with this board.
    fn instance(&self, board: u8) -> Option<Instance>;
    /// Runs it on this machine, and returns its exit code.
    fn run(&mut self, site: &mut Site, command: Command) -> i32;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Command {
    PreStart,
    BootUnit,
    Apply,
    /// With the README's options.
    ApplyAsInReadme,
    Uninstall,
}

#[derive(Clone)]
pub struct Instance {
    /// `None` if its controller goes by the hostname.
    pub name: Option<String>,
    pub provider_id: String,
    pub is_id_ours_to_send: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Distribution {
    /// A worker, with its minor version.
    Kubeadm(u32),
    /// Kubeadm's only control plane, whose API server is a static pod.
    ControlPlane,
    K3sAgent {
        with_node_id: bool,
    },
    K3sServer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Setup {
    pub distribution: Distribution,
    pub on_cloud: bool,
    pub has_controller: bool,
    pub follows_readme: bool,
}

/// What kubelet was started with.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kubelet {
    pub name: String,
    pub has_our_name: bool,
    pub label: String,
    pub node_ip: Option<String>,
    pub provider_id: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Host {
    pub board: u8,
    pub address: usize,
    pub hostname: String,
    /// Whether kubeadm has written kubelet's configuration, or k3s's unit is enabled.
    pub is_set_up: bool,
    pub name_flag: Option<String>,
    pub has_own_node_ip: bool,
    pub has_bootstrap_token: bool,
    /// The name in kubelet's client certificate.
    pub certificate: Option<String>,
    pub has_run: bool,
    /// Whether `/var` is not mounted yet.
    pub lacks_var: bool,
    /// K3s's node password, from which its node ID follows too.
    pub password: Option<u8>,
    pub has_drop_in: bool,
    pub has_lost_binary: bool,
    /// What our program has written.
    pub files: BTreeMap<String, String>,
    pub running: Option<Kubelet>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    /// Of the machine that has reported last.
    pub board: u8,
    pub address: String,
    pub label: String,
    pub provider_id: Option<String>,
    pub is_tainted: bool,
}

/// The machine that this disk was copied from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Original {
    pub name: String,
    pub is_on: bool,
}

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Stopped,
    /// It runs its static pods, and no more.
    LockedOut,
    Tainted,
    Works,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub setup: Setup,
    pub host: Host,
    pub nodes: BTreeMap<String, Node>,
    /// What k3s's server knows.
    pub passwords: BTreeMap<String, u8>,
    pub original: Option<Original>,
    pub is_metadata_down: bool,
    pub is_api_down: bool,
    pub is_held: bool,

    // What the judge remembers.
    /// The name under which it has joined, until it leaves.
    pub joined_as: Option<String>,
    /// Whether one of the three differences has had it register otherwise than its twin.
    pub has_differed: bool,
    /// The hostname under which we have last run.
    pub last_seen_hostname: Option<String>,
    /// Whether our record is from the other machine, and no start here has delivered a name yet.
    pub has_foreign_record: bool,
    /// Whether it is a copy of a node that we know, and the cluster has yet to answer a start.
    pub owes_a_watch: bool,
    pub has_seen_original: bool,
    /// Whether it has become the original's Node when nothing could show that one to be alive, or
    /// along with its twin. It then keeps that name, as any joined node does.
    pub has_moved_unopposed: bool,
}

impl Site {
    pub fn new(setup: Setup) -> Self {
        Self {
            setup,
            host: Host { hostname: "host-0".into(), ..Host::default() },
            nodes: BTreeMap::new(),
            passwords: BTreeMap::new(),
            original: None,
            is_metadata_down: false,
            is_api_down: false,
            is_held: false,
            joined_as: None,
            has_differed: false,
            has_foreign_record: false,
            last_seen_hostname: None,
            owes_a_watch: false,
            has_seen_original: false,
            has_moved_unopposed: false,
        }
    }

    pub fn is_k3s(&self) -> bool {
        matches!(self.setup.distribution, Distribution::K3sAgent { .. } | Distribution::K3sServer)
    }

    pub fn is_own_server(&self) -> bool {
        matches!(self.setup.distribution, Distribution::ControlPlane | Distribution::K3sServer)
    }

    pub fn has_package(&self) -> bool {
        self.host.has_drop_in && !self.host.has_lost_binary
    }

    pub fn api_answers(&self) -> bool {
        !self.is_api_down && (!self.is_own_server() || self.host.running.is_some())
    }

    /// The Node whose Lease another machine renews.
    pub fn live_original(&self) -> Option<&str> {
        self.original.as_ref().filter(|it| it.is_on).map(|it| it.name.as_str())
    }

    pub fn has_originals_certificate(&self) -> bool {
        self.original.as_ref().is_some_and(|it| Some(&it.name) == self.host.certificate.as_ref())
    }

    /// K3s may have appended its ID since.
    pub fn has_saved(&self, name: &str) -> bool {
        self.host.files.get(NAME).is_some_and(|saved| name.starts_with(saved.trim()))
    }

    /// Whether kubelet runs under the name that it would have taken by itself.
    pub fn has_own_name(&self) -> bool {
        self.host
            .running
            .as_ref()
            .is_some_and(|it| !it.has_our_name || it.name == self.name_left_alone())
    }

    pub fn node_id(&self) -> Option<String> {
        let has_one = self.setup.distribution == Distribution::K3sAgent { with_node_id: true };
        self.host.password.filter(|_| has_one).map(|password| format!("{password:08x}"))
    }

    /// The name under which the cluster accepts this kubelet.
    pub fn acts_as(&self) -> Option<&str> {
        let name = self.host.running.as_ref().map(|kubelet| kubelet.name.as_str());
        name.filter(|name| self.host.certificate.as_deref() == Some(name))
    }

    pub fn own_node(&self) -> Option<&Node> {
        self.nodes.get(self.acts_as().filter(|_| self.api_answers())?)
    }

    pub fn is_impostor(&self) -> bool {
        self.acts_as().is_some() && self.acts_as() == self.live_original()
    }

    pub fn standing(&self) -> Standing {
        match (&self.host.running, self.own_node()) {
            (None, _) => Standing::Stopped,
            (_, None) => Standing::LockedOut,
            (_, Some(node)) if node.is_tainted => Standing::Tainted,
            _ => Standing::Works,
        }
    }

    pub fn reason_to_hold(&self) -> Option<Outcome> {
        let Setup { has_controller, follows_readme, .. } = self.setup;
        let has_registered = self.host.certificate.is_some() && self.host.has_run;
        if self.has_seen_original && self.has_originals_certificate() {
            Some(Outcome::CopyIsHeld)
        } else {
            (!has_registered && self.is_metadata_down && (has_controller || follows_readme))
                .then_some(Outcome::WaitsForTheCloud)
        }
    }

    pub fn run(&mut self, product: &mut impl Product, command: Command) -> i32 {
        let code = product.run(self, command);
        if !self.has_foreign_record && code == 0 {
            self.last_seen_hostname = Some(self.host.hostname.clone());
        }
        code
    }

    /// Returns whether it has succeeded.
    pub fn apply_readmes_options(&mut self, product: &mut impl Product) -> Result<bool, Harm> {
        let before = self.host.hostname.clone();
        let code = self.run(product, Command::ApplyAsInReadme);
        let is_given = self.host.name_flag.as_ref() == Some(&self.host.hostname);
        if self.host.hostname != before
            && !is_given
            && self.joined_as.is_none()
            && !self.setup.on_cloud
        {
            return Err("it has set an old hostname back");
        }
        Ok(code == 0)
    }

    pub fn power_off(&mut self) {
        self.host.running = None;
        self.host.files.retain(|path, _| !path.starts_with("/run/"));
    }

    pub fn boot_unit(&mut self, product: &mut impl Product) {
        if self.has_package() {
            self.run(product, Command::BootUnit);
        }
    }

    pub fn boot(&mut self, product: &mut impl Product) -> Result<(), Harm> {
        self.power_off();
        self.boot_unit(product);
        self.start(product)
    }

    /// One start of the unit.
    pub fn start(&mut self, product: &mut impl Product) -> Result<(), Harm> {
        // Static pods outlast a restart of kubelet. K3s's API server does not.
        if self.is_k3s() {
            self.host.running = None;
        }
        self.host.files.remove(KUBELET_ENV);
        self.is_held = false;
        if self.is_k3s() && !self.host.is_set_up {
            return Ok(());
        }
        let (has_package, can_ask) = (self.has_package(), self.api_answers());
        let can_see_original =
            can_ask && self.has_originals_certificate() && self.live_original().is_some();
        let code = if has_package { self.run(product, Command::PreStart) } else { 0 };
        self.host.running = None;
        self.is_held = (1..=4).contains(&code);
        self.has_differed |= self.is_held;
        self.has_seen_original |= can_see_original && self.is_held;
        if self.is_held || !self.host.is_set_up {
            return Ok(());
        }
        if self.is_k3s() {
            self.host.password.get_or_insert(self.host.board + 1);
        }
        let kubelet = self.kubelet();
        let is_as_before = self.host.certificate.as_ref() == Some(&kubelet.name);
        if is_as_before
            && has_package
            && self.owes_a_watch
            && (can_see_original || self.has_seen_original)
        {
            return Err("a copy has started beside its original");
        }
        if has_package {
            self.judge_start(&kubelet, product)?;
        }
        self.has_differed |= kubelet.name != self.name_left_alone();
        if is_as_before && self.has_foreign_record {
            self.has_moved_unopposed |=
                self.last_seen_hostname.as_ref() == Some(&self.host.hostname);
        }
        if has_package && kubelet.has_our_name {
            self.owes_a_watch &= is_as_before && !can_ask;
            self.has_foreign_record = false;
        }
        self.host.running = Some(kubelet);
        self.host.has_run = true;
        self.register(product);
        Ok(())
    }

    fn judge_start(&self, kubelet: &Kubelet, product: &impl Product) -> Result<(), Harm> {
        let Setup { has_controller, follows_readme, distribution, .. } = self.setup;
        let instance = product.instance(self.host.board);
        let is_own = kubelet.name == self.name_left_alone();
        // A certificate that was issued while our binary was missing may suit neither of them.
        let suits_neither = self
            .host
            .certificate
            .as_ref()
            .is_some_and(|name| !self.has_saved(name) && *name != self.name_left_alone());
        let is_kept = self.joined_as.as_ref() == Some(&kubelet.name)
            || (suits_neither && self.has_saved(&kubelet.name));
        let clouds_name =
            instance.as_ref().and_then(|it| it.name.as_ref()).map(|it| self.with_node_id(it));
        let is_clouds = clouds_name.as_ref() == Some(&kubelet.name);
        if !is_own && !is_kept && !(is_clouds && (has_controller || follows_readme)) {
            return Err("it has another name, with no need");
        }
        let has_joined = self.host.certificate.is_some() && self.host.has_run;
        let is_known = self.host.certificate.as_ref().is_some_and(|name| self.has_saved(name));
        if has_joined && !self.has_foreign_record && !is_kept && (is_known || !is_own) {
            return Err("a joined node has lost its name");
        }
        let Some(instance) = instance else { return Ok(()) };
        if kubelet.provider_id.as_ref().is_some_and(|id| *id != instance.provider_id) {
            return Err("kubelet has another machine's provider ID");
        }
        let has_stepped_aside =
            self.has_foreign_record && self.host.certificate.is_some() && !kubelet.has_our_name;
        if has_stepped_aside || (self.joined_as.is_some() && self.host.has_run) {
            return Ok(());
        }
        let is_ours_to_name = self.host.name_flag.is_none()
            && !matches!(distribution, Distribution::Kubeadm(..34) | Distribution::ControlPlane);
        if has_controller && is_ours_to_name && clouds_name.is_some() && !is_clouds {
            return Err("a new node lacks the name that its controller needs");
        }
        let is_due = instance.is_id_ours_to_send && (has_controller || !self.is_metadata_down);
        if is_due && kubelet.provider_id.is_none() {
            return Err("a new node lacks its provider ID");
        }
        Ok(())
    }

    fn with_node_id(&self, name: &str) -> String {
        self.node_id().map_or(name.into(), |id| format!("{name}-{id}"))
    }

    pub fn name_left_alone(&self) -> String {
        self.with_node_id(self.host.name_flag.as_ref().unwrap_or(&self.host.hostname))
    }

    /// K3s reads its folder of drop-ins whether or not our package is there.
    fn kubelet(&self) -> Kubelet {
        let (file, keys) = match self.is_k3s() {
            true => (K3S_FILE, ["node-name: \"", "node-ip: \""]),
            false => (KUBELET_ENV, ["--hostname-override=", "--node-ip="]),
        };
        let text = self.host.files.get(file).map_or("", String::as_str);
        let value =
            |key: &str| Some(text.rsplit_once(key)?.1.split([' ', '"', '\n']).next()?.to_owned());
        let ours = value(keys[0]).map(|name| self.with_node_id(&name));
        let name = ours.clone().unwrap_or(self.name_left_alone());
        Kubelet {
            has_our_name: ours.is_some(),
            label: value("kubernetes.io/hostname=").unwrap_or(name.clone()),
            node_ip: value(keys[1]).or(self.host.has_own_node_ip.then(|| OPERATORS_ADDRESS.into())),
            provider_id: value("provider-id="),
            name,
        }
    }

    /// What a running kubelet does whenever the API server answers.
    pub fn register(&mut self, product: &impl Product) {
        let Some(kubelet) = self.host.running.clone().filter(|_| self.api_answers()) else {
            return;
        };
        let (name, host) = (&kubelet.name, &mut self.host);
        let gets_certificate = match host.password {
            Some(password) => *self.passwords.entry(name.clone()).or_insert(password) == password,
            None => std::mem::take(&mut host.has_bootstrap_token),
        };
        if gets_certificate && host.certificate.as_ref() != Some(name) {
            self.owes_a_watch = false;
            host.certificate = Some(name.clone());
            self.joined_as = Some(name.clone());
        }
        if host.certificate.as_ref() != Some(name) {
            return;
        }
        // Kubelet sends its provider ID only when it creates the Node.
        let (mut provider_id, mut is_tainted) = match self.nodes.remove(name) {
            Some(node) => (node.provider_id, node.is_tainted),
            None => (kubelet.provider_id, self.setup.has_controller),
        };
        // The controller finds an instance by provider ID, else by name.
        if let Some(instance) = product.instance(host.board).filter(|_| is_tainted) {
            let by_name = instance.name.as_ref().is_none_or(|its| its == name);
            if provider_id.as_ref().map_or(by_name, |id| *id == instance.provider_id) {
                (provider_id, is_tainted) = (Some(instance.provider_id), false);
            }
        }
        let address = kubelet.node_ip.unwrap_or(ADDRESSES[host.address].into());
        let node =
            Node { board: host.board, address, label: kubelet.label, provider_id, is_tainted };
        self.nodes.insert(kubelet.name, node);
    }
}
