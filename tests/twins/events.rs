//! What operators and the world do to a machine. An event ends when systemd has tried again.

use super::{
    Harm,
    site::{Command, Distribution, K3S_FILE, NAME, Original, Product, Site},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// `kubeadm join` or `init`, or k3s's install script. It stalls while the API server is down.
    Join,
    JoinWithNodeName,
    /// `kubeadm reset`, or k3s's uninstall script.
    Leave,
    LeaveAndDeleteNodes,
    /// Also after `kubeadm upgrade`.
    Restart,
    Reboot,
    RebootWithLateMount,
    NewHostname(&'static str),
    NewAddress,
    EditNodeIp,
    RenewCredentials,
    DeleteNode,
    /// The disk goes to another machine, and has not booted there.
    Copy {
        has_new_hostname: bool,
        is_original_on: bool,
    },
    OriginalStopsOrReturns,
    MetadataStopsOrReturns,
    ApiStopsOrReturns,
    InstallOrUpgradePackage,
    Uninstall,
    DeleteBinary,
}

use Event::*;

impl Event {
    pub const ALL: [Self; 23] = [
        Join,
        JoinWithNodeName,
        Leave,
        LeaveAndDeleteNodes,
        Restart,
        Reboot,
        RebootWithLateMount,
        NewHostname("host-0"),
        NewHostname("host-1"),
        NewAddress,
        EditNodeIp,
        RenewCredentials,
        DeleteNode,
        Copy { has_new_hostname: false, is_original_on: false },
        Copy { has_new_hostname: false, is_original_on: true },
        Copy { has_new_hostname: true, is_original_on: false },
        Copy { has_new_hostname: true, is_original_on: true },
        OriginalStopsOrReturns,
        MetadataStopsOrReturns,
        ApiStopsOrReturns,
        InstallOrUpgradePackage,
        Uninstall,
        DeleteBinary,
    ];

    pub fn is_join(self) -> bool {
        matches!(self, Join | JoinWithNodeName)
    }

    /// Whether it is about our package, and leaves the twin alone.
    pub fn is_ours(self) -> bool {
        matches!(self, InstallOrUpgradePackage | Uninstall | DeleteBinary)
    }

    pub fn is_possible(self, site: &Site) -> bool {
        let works = site.own_node().is_some() && !site.is_impostor();
        match self {
            Join => site.host.certificate.is_none() && site.may_join(self),
            JoinWithNodeName => {
                !site.is_k3s() && site.host.certificate.is_none() && site.may_join(self)
            }
            Leave | LeaveAndDeleteNodes => site.host.is_set_up,
            NewAddress => site.host.address == 0 && !site.setup.on_cloud,
            RenewCredentials => site.host.certificate.is_some() && !site.is_own_server(),
            NewHostname(name) => site.host.hostname != name,
            DeleteNode => works,
            // A control plane's copy is a cluster of its own. With no binary, k3s goes on reading our
            // last file, as it would one that the operator had written.
            Copy { is_original_on, .. } => {
                site.host.board == 0
                    && !(site.is_k3s() && site.host.has_lost_binary)
                    && !(is_original_on && site.is_own_server())
            }
            OriginalStopsOrReturns => site.original.is_some(),
            MetadataStopsOrReturns => site.setup.on_cloud,
            ApiStopsOrReturns => !site.is_own_server(),
            Uninstall => site.has_package(),
            DeleteBinary => site.has_package() && !(site.is_k3s() && site.host.board == 1),
            _ => true,
        }
    }

    /// Returns whether a join has succeeded.
    pub fn befall(self, site: &mut Site, product: &mut impl Product) -> Result<bool, Harm> {
        let host = &mut site.host;
        match self {
            Join | JoinWithNodeName => return site.join(self, product),
            Leave | LeaveAndDeleteNodes => site.leave(self == LeaveAndDeleteNodes),
            Restart => return site.start(product).map(|()| false),
            Reboot => return site.boot(product).map(|()| false),
            RebootWithLateMount => {
                site.power_off();
                site.host.lacks_var = true;
                site.boot_unit(product);
                site.host.lacks_var = false;
            }
            NewHostname(name) => host.hostname = name.into(),
            NewAddress => {
                host.address = 1;
                return site.boot(product).map(|()| false);
            }
            EditNodeIp => {
                host.has_own_node_ip ^= true;
                return site.start(product).map(|()| false);
            }
            RenewCredentials => {
                host.certificate = None;
                host.has_bootstrap_token = host.password.is_none();

                site.owes_a_watch = false;
                return site.start(product).map(|()| false);
            }
            DeleteNode => {
                let name = site.acts_as().unwrap().to_owned();
                site.nodes.remove(&name);
                site.passwords.remove(&name);
                return site.start(product).map(|()| false);
            }
            Copy { has_new_hostname, is_original_on } => {
                site.copy(has_new_hostname, is_original_on);
                return site.boot(product).map(|()| false);
            }
            OriginalStopsOrReturns => site.original.as_mut().unwrap().is_on ^= true,
            MetadataStopsOrReturns => site.is_metadata_down ^= true,
            ApiStopsOrReturns => site.is_api_down ^= true,
            InstallOrUpgradePackage => site.install(product),
            Uninstall => site.uninstall(product)?,
            DeleteBinary => host.has_lost_binary = true,
        }
        match site.host.running {
            Some(_) => site.register(product),
            None => site.start(product)?,
        }
        Ok(false)
    }
}

impl Site {
    fn name_to_join_under(&self, event: Event) -> String {
        if event == JoinWithNodeName { "given".into() } else { self.host.hostname.clone() }
    }

    /// Kubeadm refuses the name of a Node that is Ready, before it writes anything.
    pub fn may_join(&self, event: Event) -> bool {
        self.is_k3s() || self.live_original() != Some(&self.name_to_join_under(event))
    }

    fn join(&mut self, event: Event, product: &mut impl Product) -> Result<bool, Harm> {
        let name = self.name_to_join_under(event);
        let host = &mut self.host;
        host.is_set_up = true;
        host.name_flag = (event == JoinWithNodeName).then(|| name.clone());
        match self.setup.distribution {
            Distribution::Kubeadm(_) => host.has_bootstrap_token = true,
            Distribution::ControlPlane => {
                host.certificate = Some(name.clone());
                self.joined_as = Some(name.clone());
            }
            _ => {}
        }
        self.start(product)?;
        // Up to 1.33, kubeadm goes on to annotate the Node of its own name.
        let wants_own_name = matches!(self.setup.distribution, Distribution::Kubeadm(..34));
        Ok(self.own_node().is_some() && (!wants_own_name || self.acts_as() == Some(&name)))
    }

    /// Whoever makes k3s forget its password deletes this machine's Nodes too.
    fn leave(&mut self, deletes_nodes: bool) {
        let host = &mut self.host;
        (host.is_set_up, host.has_run, host.has_bootstrap_token) = (false, false, false);
        (host.running, host.certificate, host.name_flag) = (None, None, None);
        host.files.retain(|path, _| !path.starts_with("/var/") && path != K3S_FILE);
        (self.joined_as, self.owes_a_watch) = (None, false);
        if deletes_nodes || self.is_own_server() {
            let original = self.original.as_ref().map(|it| &it.name);
            self.nodes.retain(|name, _| Some(name) == original);
            self.passwords.retain(|name, _| Some(name) == original);
            self.host.password = None;
        }
    }

    fn copy(&mut self, has_new_hostname: bool, is_on: bool) {
        let name = self.acts_as().filter(|_| !self.is_own_server());
        self.original = name.map(|name| Original { name: name.into(), is_on });
        self.host.board = 1;
        if has_new_hostname {
            self.host.hostname = "copy".into();
        }
        // A disk on which we have not run under its name shows no trace of a move.
        self.has_foreign_record = self.host.files.contains_key(NAME);
        self.owes_a_watch = self.host.certificate.as_ref().is_some_and(|name| self.has_saved(name));
        self.has_moved_unopposed = self.host.certificate.is_some() && !self.owes_a_watch;
        self.joined_as.take_if(|_| self.host.certificate.is_none() && self.has_foreign_record);
    }

    /// A package is switched on for a joined node only if that works, and `apply` succeeds.
    fn install(&mut self, product: &mut impl Product) {
        let is_upgrade = self.host.has_drop_in;
        self.host.has_lost_binary = false;
        self.host.has_drop_in = match self.host.certificate {
            Some(_) if !is_upgrade && self.own_node().is_none() => false,
            Some(_) => self.run(product, Command::Apply) == 0 || is_upgrade,
            None => true,
        };
    }

    /// It may refuse only where the node has something to lose.
    fn uninstall(&mut self, product: &mut impl Product) -> Result<(), Harm> {
        if product.run(self, Command::Uninstall) == 0 {
            self.host.has_drop_in = false;
        } else if self.acts_as() == Some(&self.name_left_alone()) && !self.setup.follows_readme {
            return Err("uninstall has refused");
        }
        Ok(())
    }
}
