//! The installers. Each holds all that is its own: its signs, units and credentials, its way of delivery, and how a
//! machine leaves its cluster. We never edit an installer's files.

mod rancher;
pub mod variable;

use crate::{
    host::systemd::{
        command,
        environment::{Environment, Variables},
        unit::{Unit, Units},
    },
    model::{
        decision::Choice,
        facts::Facts,
        finding::Problem,
        kubelet::{KUBELET_UNIT, Kubelet, OurFile, Suffix},
    },
    root::Root,
};
use std::cell::OnceCell;

mod container;
mod k0s;
mod k3s;
mod kops;
mod kubeadm;
mod kubespray;
mod microk8s;
mod nodeadm;
mod rke2;

/// In the order of detection. The first that has credentials is the one in use.
pub static ALL: &[&Installer] = &[
    &kubeadm::INSTALLER,
    &k3s::INSTALLER,
    &rke2::INSTALLER,
    &kubespray::INSTALLER,
    &kops::INSTALLER,
    &nodeadm::INSTALLER,
    &k0s::INSTALLER,
    &microk8s::INSTALLER,
    &container::INSTALLER,
];

/// What is assumed of a `kubelet.service` that no other installer claims, and of a machine that has none.
pub static DEFAULT: &Installer = &kubeadm::INSTALLER;

pub struct Installer {
    /// As `--installer` spells it.
    pub id: &'static str,
    pub label: &'static str,
    pub is_here: fn(&Probe) -> bool,
    /// Reads kubelet's settings and credentials. It assumes the usual layout if nothing is installed yet.
    pub read: fn(&Probe) -> Kubelet,
    pub way: Way,
    /// What its settings mean for the name and the address.
    pub terms: fn(&Kubelet) -> Terms,
    /// The units that start kubelet in a usual installation.
    pub units: &'static [&'static str],
    /// The setting by which it chooses the name itself, if it always does.
    pub names_node_by: Option<&'static str>,
    /// The names of its processes that have kubelet built in.
    pub processes: &'static [&'static str],
    /// Where the operator gives kubelet a flag.
    pub flags_go_in: &'static str,
    /// The commands that take this machine out of its cluster, once its Node is deleted.
    pub leave: fn(&Kubelet) -> String,
    /// The same for a clone. They must not reach the cluster, where they would act as the original.
    pub detach: fn(&Kubelet) -> String,
    pub join: &'static str,
    /// What it must be told before this machine joins.
    pub advice: fn(&Facts, &Choice) -> Option<Problem>,
}

pub enum Way {
    /// `pre-start` appends our flags to this variable of the unit.
    Variable(&'static str),
    /// `pre-start` writes a file into the installer's configuration folder. Such an installer has its certificates issued
    /// anew at each start, for whatever name it then has.
    ConfigFile { render: fn(&Choice, &Kubelet) -> String, name_in: fn(&str) -> Option<String> },
    /// Nothing reaches kubelet but the OS hostname.
    Hostname,
}

/// What an installer's settings mean for us, beyond kubelet's flags. Most installers have none of this.
#[derive(Default)]
pub struct Terms {
    /// What it appends to any name.
    pub name_suffix: Option<Suffix>,
    /// Our file among its configuration, where that is the way to deliver.
    pub our_file: Option<OurFile>,
    /// Whether this machine runs an etcd member that is bound to the node IP.
    pub address_is_fixed: bool,
}

impl Terms {
    /// What it appends to a name, once it has drawn that.
    pub fn drawn_suffix(&self) -> Option<&str> {
        self.name_suffix.as_ref()?.value.as_deref()
    }
}

/// The terms of the installer that runs this kubelet.
pub fn terms(kubelet: &Kubelet) -> Terms {
    (get(&kubelet.installer).terms)(kubelet)
}

/// What an installer has unless it says otherwise.
const USUAL: Installer = Installer {
    id: "",
    label: "",
    is_here: |_| false,
    read: |_| Kubelet::default(),
    way: Way::Hostname,
    terms: |_| Terms::default(),
    units: &[KUBELET_UNIT],
    names_node_by: None,
    processes: &[],
    flags_go_in: "kubelet's unit",
    leave: delete_credentials,
    detach: delete_credentials,
    join: "join the cluster again",
    advice: |_, _| None,
};

fn delete_credentials(kubelet: &Kubelet) -> String {
    let folder = kubelet.flags.cert_dir.as_deref().unwrap_or("/var/lib/kubelet/pki");
    let files = kubelet.kubeconfig.iter().map(String::as_str).chain([folder]);
    format!("systemctl stop {} && rm -rf {}", kubelet.short_unit(), crate::model::shell_words(files))
}

impl Installer {
    pub fn has_drop_in(&self) -> bool {
        !matches!(self.way, Way::Hostname)
    }
}

/// An installer that only a later release knows is taken as the default.
pub fn get(id: &str) -> &'static Installer {
    ALL.iter().find(|installer| installer.id == id).unwrap_or(&DEFAULT)
}

/// What an installer may look at.
pub struct Probe<'a> {
    pub root: &'a Root,
    pub hostname: &'a str,
    pub units: Units<'a>,
    variables: Variables,
    kubelet_unit: OnceCell<Unit>,
}

impl<'a> Probe<'a> {
    pub fn new(root: &'a Root, hostname: &'a str, variables: Variables) -> Self {
        Self { root, hostname, units: Units::new(root), variables, kubelet_unit: OnceCell::new() }
    }

    fn kubelet_unit(&self) -> &Unit {
        self.kubelet_unit.get_or_init(|| self.units.read(KUBELET_UNIT))
    }

    fn environment(&self, unit: &Unit) -> Environment {
        Environment::read(self.root, unit, self.hostname, self.variables)
    }

    /// The unit's `ExecStart` as systemd would run it.
    fn command(&self, unit: &Unit, environment: &Environment) -> Vec<String> {
        let line = unit.exec_start.as_ref().map_or("", |setting| &setting.value);
        command::expand(&unit.expand_specifiers(line, Some(self.hostname)), &environment.values)
    }

    /// Kubelet as the named installer runs it, or as the one that is here does.
    pub fn read(&self, named: Option<&str>) -> Kubelet {
        let read = |installer: &Installer| Kubelet { installer: installer.id.into(), ..(installer.read)(self) };
        if let Some(id) = named {
            return read(get(id));
        }
        let mut unused = Vec::new();
        for kubelet in ALL.iter().filter(|installer| (installer.is_here)(self)).map(|installer| read(installer)) {
            if kubelet.credentials().is_some() || kubelet.kubeconfig.is_some() || kubelet.joining {
                return kubelet;
            }
            unused.push(kubelet);
        }
        // Images often carry a kubelet unit that nothing uses, so any other installer is the likelier one.
        let Some(mut kubelet) = unused.pop() else { return read(DEFAULT) };
        kubelet.rivals = unused.into_iter().map(|it| it.installer).filter(|id| id != DEFAULT.id).collect();
        kubelet
    }
}
