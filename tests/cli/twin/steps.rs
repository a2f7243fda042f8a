//! What operators do. Each step does the same to both machines.

use super::{
    Harm, Life,
    host::{DEFAULT_ROUTE, SECOND_ADDRESS},
    world::World,
};
use crate::harness::*;

type Step = fn(&mut Life) -> Result<(), Harm>;

/// Each with its share of the draws.
const STEPS: [(&str, usize, Step); 15] = [
    ("reboot", 2, Life::reboot),
    ("rename the host, and reboot", 3, Life::rename),
    ("reboot with a late mount", 2, Life::mount_late),
    ("leave, and join again", 4, Life::rejoin),
    ("leave, image, and join the copy", 2, Life::image),
    ("clone beside the original", 2, Life::clone_running),
    ("clone while the original is off", 1, Life::clone_stopped),
    ("restore, or swap the board", 3, Life::restore),
    ("renew the credentials", 2, Life::renew),
    ("delete the Node", 2, Life::delete_node),
    ("edit the unit or its files", 3, Life::edit),
    ("upgrade", 2, Life::upgrade),
    ("check and repair", 4, Life::repair),
    ("uninstall", 1, Life::uninstall),
    ("install", 3, Life::install),
];

impl Life {
    /// The package comes before the join, or after it.
    pub(super) fn begin(&mut self) -> Result<(), Harm> {
        self.both(|world| world.host.power_off());
        if self.rng.bool() {
            self.install()?;
        }
        self.join()?;
        self.install()
    }

    pub(super) fn step(&mut self) -> Result<(), Harm> {
        let draws: Vec<_> =
            STEPS.iter().flat_map(|step| std::iter::repeat_n(step, step.1)).collect();
        let (name, _, step) = self.rng.choice(draws).unwrap();
        self.story.push((*name).into());
        step(self)
    }

    fn both(&mut self, act: impl Fn(&mut World)) {
        act(&mut self.ours);
        act(&mut self.twin);
    }

    fn draw(&mut self, what: &str) -> bool {
        let is_drawn = self.rng.bool();
        if is_drawn {
            self.story.push(format!("  {what}"));
        }
        is_drawn
    }

    fn new_hostname(&mut self) {
        let hostname = format!("host-{}", self.story.len());
        self.story.push(format!("  hostname {hostname}"));
        self.both(|world| world.host.machine.set_hostname(&hostname));
    }

    fn reboot(&mut self) -> Result<(), Harm> {
        self.both(|world| {
            world.host.power_off();
            world.boot("");
        });
        Ok(())
    }

    fn rename(&mut self) -> Result<(), Harm> {
        self.new_hostname();
        self.reboot()
    }

    fn mount_late(&mut self) -> Result<(), Harm> {
        self.both(|world| world.host.power_off());
        if self.draw("and a new hostname") {
            self.new_hostname();
        }
        self.boot_unit_before_the_mount();
        self.both(|world| world.restart(""));
        Ok(())
    }

    fn boot_unit_before_the_mount(&mut self) {
        self.ours.host.before_the_mount(|host| _ = host.has_package().then(|| host.run("apply")));
    }

    fn join(&mut self) -> Result<(), Harm> {
        let name = self.draw("with --node-name").then(|| format!("given-{}", self.story.len()));
        self.joined_as = None;
        let [ours, twin] =
            [&mut self.ours, &mut self.twin].map(|world| world.join(name.as_deref()));
        if twin && !ours && !self.twin.is_impostor() { Err("its join has failed") } else { Ok(()) }
    }

    /// An operator who makes k3s forget its password deletes this machine's Nodes too, or the
    /// server would refuse it.
    fn leave(&mut self) {
        let is_thorough = self.draw("the Nodes and /etc/rancher are deleted");
        self.both(|world| {
            world.host.leave_cluster(is_thorough);
            let nodes = world.cluster.state().nodes.clone();
            for name in nodes.iter().map(|node| node["metadata"]["name"].as_str().unwrap()) {
                if is_thorough && !world.originals.iter().any(|original| original == name) {
                    world.delete_node(name);
                }
            }
            world.wait();
        });
    }

    fn rejoin(&mut self) -> Result<(), Harm> {
        self.leave();
        if self.draw("a reboot before the join") {
            self.ours.host.power_off();
            self.boot_unit();
        }
        if self.draw("a new hostname") {
            self.new_hostname();
        }
        self.join()
    }

    fn boot_unit(&mut self) {
        self.ours.host.has_package().then(|| self.ours.host.run("apply"));
    }

    /// Each cloud's fake has only one other instance. A copy that is moved again would need a
    /// longer story to judge.
    fn may_move(&mut self) -> bool {
        let both_work = self.ours.host.running.is_some() && self.twin.host.running.is_some();
        let has_room =
            self.moves == 0 || (self.ours.host.cloud.is_none() && !self.twin.is_impostor());
        self.moves += usize::from(both_work && has_room);
        both_work && has_room
    }

    fn keep_original_running(&mut self) {
        self.both(|world| {
            world.originals.extend(world.host.running.as_ref().map(|kubelet| kubelet.name.clone()))
        });
    }

    fn image(&mut self) -> Result<(), Harm> {
        if !self.may_move() {
            return Ok(());
        }
        self.keep_original_running();
        self.both(|world| {
            world.host.leave_cluster(true);
            world.host.move_disk();
        });
        self.boot_unit();
        self.new_hostname();
        self.join()
    }

    fn clone_running(&mut self) -> Result<(), Harm> {
        if !self.may_move() {
            return Ok(());
        }
        self.keep_original_running();
        self.both(|world| world.host.move_disk());
        if self.draw("the boot unit runs before the mount") {
            self.boot_unit_before_the_mount();
        }
        if self.draw("a new hostname") {
            self.new_hostname();
        }
        self.both(|world| world.boot(""));
        Ok(())
    }

    fn clone_stopped(&mut self) -> Result<(), Harm> {
        if self.may_move() {
            self.both(|world| {
                world.host.move_disk();
                world.wait();
            });
            self.new_hostname();
            self.both(|world| world.boot(""));
        }
        Ok(())
    }

    fn restore(&mut self) -> Result<(), Harm> {
        if !self.may_move() {
            return Ok(());
        }
        let is_at_once = self.draw("before the Node falls silent");
        let is_unreachable = self.draw("the API server refuses at first");
        self.both(|world| {
            world.host.move_disk();
            if !is_at_once {
                world.wait();
            }
            world.cluster.state().renewing = world.originals.iter().cloned().collect();
            world.cluster.state().faults =
                vec![("GET", Reply::page(403)); if is_unreachable { 9 } else { 0 }];
            // The first try would watch the Lease for five seconds.
            world.boot(if is_at_once { "--timeout 250ms" } else { "" });
        });
        Ok(())
    }

    fn renew(&mut self) -> Result<(), Harm> {
        if self.ours.host.running.is_some() {
            self.both(|world| {
                world.host.delete_credentials();
                (!world.host.is_k3s()).then(|| world.host.give_bootstrap_token());
                world.restart("");
            });
        }
        Ok(())
    }

    fn delete_node(&mut self) -> Result<(), Harm> {
        self.both(|world| {
            if let Some(kubelet) = world.host.running.clone().filter(|_| !world.is_impostor()) {
                world.delete_node(&kubelet.name);
                world.restart("");
            }
        });
        Ok(())
    }

    fn edit(&mut self) -> Result<(), Harm> {
        let node_ip = [None, Some(DEFAULT_ROUTE), Some(SECOND_ADDRESS)][self.rng.usize(..3)];
        let by_script = self.draw("by an ExecStartPre");
        self.story.push(format!("  node IP {node_ip:?}"));
        self.both(|world| {
            world.host.set_node_ip(node_ip, by_script);
            world.restart("");
        });
        Ok(())
    }

    fn upgrade(&mut self) -> Result<(), Harm> {
        self.both(|world| {
            world.host.touch_kubeadms_flags();
            world.restart("");
        });
        Ok(())
    }

    /// With no controller, a node that works has nothing wrong with it. `repair` ends no finding by
    /// renaming it.
    fn repair(&mut self) -> Result<(), Harm> {
        let world = &self.ours;
        let Some(kubelet) = world.host.running.as_ref().filter(|_| world.host.has_package()) else {
            return Ok(());
        };
        if world.is_impostor() || world.is_tainted(&kubelet.name) {
            return Ok(());
        }
        let before = world.node(&kubelet.name);
        let runs = ["check", "repair --yes"].map(|line| world.host.run(line));
        if world.node(&kubelet.name) != before {
            return Err("repair has changed a Node that works");
        }
        match runs.iter().find(|run| run.code != Some(0) && !world.host.expects_controller) {
            Some(failed) => {
                self.story.push(failed.stdout.clone());
                Err("a node that works is not called sound")
            }
            None => Ok(()),
        }
    }

    /// It may refuse only where the node has a name that it would lose.
    fn uninstall(&mut self) -> Result<(), Harm> {
        let names = [&self.ours, &self.twin]
            .map(|world| world.host.running.as_ref().map(|it| it.name.clone()));
        if names[0].is_none() || !self.ours.host.has_package() {
            return Ok(());
        }
        if self.ours.host.run("uninstall").code != Some(0) {
            let is_hostname = names[0].as_ref() == Some(&self.ours.host.hostname());
            return if names[0] == names[1] && is_hostname {
                Err("uninstall has refused")
            } else {
                Ok(())
            };
        }
        self.both(|world| world.restart(""));
        self.install()
    }

    fn install(&mut self) -> Result<(), Harm> {
        self.ours.host.run("apply");
        Ok(())
    }
}
