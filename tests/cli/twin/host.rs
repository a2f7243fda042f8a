//! One machine: its systemd, and kubeadm or k3s on it. It follows their source, and knows of our
//! program only that a drop-in runs it.

use crate::{harness::*, support::cloud::Cloud};
use serde_json::Value;
use std::{
    fs::{self, File},
    time::{Duration, SystemTime},
};

const FLAGS_FILE: &str = "var/lib/kubelet/kubeadm-flags.env";
const BOOTSTRAP: &str = "etc/kubernetes/bootstrap-kubelet.conf";
const ROTATED: &str = "var/lib/kubelet/pki/kubelet-client-current.pem";
const OPERATORS_DROP_IN: &str = "etc/systemd/system/kubelet.service.d/override.conf";
const K3S_CONFIG: &str = "etc/rancher/k3s/config.yaml";
const K3S_AGENT: &str = "var/lib/rancher/k3s/agent";
pub const PASSWORD: &str = "etc/rancher/node/password";
const NODE_ID: &str = "etc/rancher/node/id";

pub const DEFAULT_ROUTE: &str = "10.0.2.15";
pub const SECOND_ADDRESS: &str = "192.0.2.10";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Distribution {
    /// With its minor version.
    Kubeadm(u32),
    K3s {
        with_node_id: bool,
    },
}

/// What kubelet was started with.
#[derive(Clone, Debug, PartialEq)]
pub struct Kubelet {
    pub name: String,
    pub label: String,
    pub node_ip: Option<String>,
    pub provider_id: Option<String>,
}

pub struct Host {
    pub machine: Machine,
    pub cloud: Option<Cloud>,
    pub distribution: Distribution,
    pub expects_controller: bool,
    /// The name in kubelet's client certificate.
    pub certified_as: Option<String>,
    /// The operator's own `--node-ip`, and whether a command of theirs in the unit writes it at
    /// each start.
    pub node_ip: Option<&'static str>,
    pub has_script: bool,
    pub running: Option<Kubelet>,
    /// Makes each board, boot and file time unlike those before.
    serial: u64,
    /// How many k3s has drawn, each with a node ID.
    passwords: u64,
}

impl Host {
    pub fn new(
        distribution: Distribution,
        cloud: Option<&str>,
        has_dmi: bool,
        expects_controller: bool,
    ) -> Self {
        let (cloud, machine) =
            cloud.map(Cloud::start).map_or((None, Machine::new("")), |(it, on)| (Some(it), on));
        machine.set_addresses(&[DEFAULT_ROUTE, SECOND_ADDRESS]);
        machine.add_route("eth0", [10, 0, 2, 0]);
        if !has_dmi {
            machine.remove(UUID);
        }
        let mut host = Self {
            machine,
            cloud,
            distribution,
            expects_controller,
            certified_as: None,
            node_ip: None,
            has_script: false,
            running: None,
            serial: 0,
            passwords: 0,
        };
        host.machine.set_hostname("host-0");
        host.mark_board();
        if host.is_k3s() {
            host.machine.install("k3s");
        }
        host.write_operators_flags();
        host
    }

    pub fn is_k3s(&self) -> bool {
        matches!(self.distribution, Distribution::K3s { .. })
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub fn line(&self, file: &str) -> Option<String> {
        self.machine.read(file).map(|text| text.trim().into())
    }

    pub fn hostname(&self) -> String {
        self.line(HOSTNAME).unwrap()
    }

    fn delete(&self, path: &str) {
        let path = self.machine.path(path);
        let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
    }

    /// A board with no DMI has a serial number in its device tree.
    fn mark_board(&mut self) {
        let serial = self.next_serial();
        if self
            .cloud
            .as_ref()
            .is_some_and(|cloud| cloud.state().fixture.dmi.contains_key("product_uuid"))
        {
            // The cloud's fake gives each instance its UUID.
        } else if self.machine.read(UUID).is_some() {
            self.machine.write(UUID, format!("{serial:08}-2222-3333-4444-555555555555\n"));
        } else {
            self.machine
                .write("sys/firmware/devicetree/base/serial-number", format!("1000{serial:012}\0"));
        }
        self.machine.write("etc/machine-id", "0123456789abcdef0123456789abcdef\n");
    }

    /// Puts this disk into other hardware, which is switched off.
    pub fn move_disk(&mut self) {
        self.power_off();
        let hostname = self.hostname();
        self.mark_board();
        if let Some(cloud) = &self.cloud {
            cloud.clone_onto_other_instance(&self.machine);
        }
        self.machine.set_hostname(&hostname);
    }

    pub fn power_off(&mut self) {
        self.stop();
        self.delete("run");
        let boot = self.next_serial();
        self.machine.write("proc/sys/kernel/random/boot_id", format!("boot-{boot}\n"));
    }

    pub fn stop(&mut self) {
        self.delete("proc/812");
        self.running = None;
    }

    pub fn drop_in(&self) -> String {
        if self.is_k3s() { DROP_IN.replace("kubelet", "k3s-agent") } else { DROP_IN.into() }
    }

    pub fn has_package(&self) -> bool {
        self.machine.read(&self.drop_in()).is_some()
    }

    pub fn run(&self, line: &str) -> Run {
        let binary = std::env::var("LIFE_BINARY").unwrap_or(BINARY.into());
        Run::of(&mut self.machine.command(binary, &line.split_whitespace().collect::<Vec<_>>()))
    }

    /// With a script, kubelet's file changes only when the unit starts.
    pub fn set_node_ip(&mut self, node_ip: Option<&'static str>, by_script: bool) {
        (self.node_ip, self.has_script) = (node_ip, by_script && !self.is_k3s());
        if self.has_script {
            return self.machine.write(
                OPERATORS_DROP_IN,
                "[Service]\nExecStartPre=/usr/local/bin/write-node-ip\n",
            );
        }
        self.delete(OPERATORS_DROP_IN);
        self.write_operators_flags();
    }

    fn write_operators_flags(&self) {
        let provider = self.expects_controller.then_some("cloud-provider=external");
        let Distribution::K3s { with_node_id } = self.distribution else {
            let flags = provider
                .map(String::from)
                .into_iter()
                .chain(self.node_ip.map(|ip| format!("node-ip={ip}")));
            let flags: String = flags.map(|flag| format!(" --{flag}")).collect();
            return self.machine.write(EXTRA_ARGS, format!("KUBELET_EXTRA_ARGS=\"{flags}\"\n"));
        };
        let node_ip = self.node_ip.map_or(String::new(), |ip| format!("node-ip: {ip}\n"));
        let arguments = provider.unwrap_or("v=2");
        self.machine.write(
            K3S_CONFIG,
            format!("{node_ip}with-node-id: {with_node_id}\nkubelet-arg: [{arguments}]\n"),
        );
    }

    /// Runs the unit up to `ExecStart`, and returns what kubelet would get. `None` if our command
    /// has failed.
    pub fn start_unit(&mut self, options: &str) -> Option<Kubelet> {
        self.stop();
        if self.has_package() {
            self.delete(KUBELET_ENV);
            if self.run(&format!("pre-start {options}")).code != Some(0) {
                return None;
            }
        }
        if self.has_script {
            self.write_operators_flags();
        }
        let flags = if self.is_k3s() { self.flags_of_k3s() } else { self.flags_of_kubeadms_unit() };
        let last = |flag: &str| {
            flags.iter().rev().find_map(|word| word.strip_prefix(flag).map(String::from))
        };
        let name = last("--hostname-override=").unwrap_or(self.hostname());
        self.machine.write("proc/812/comm", if self.is_k3s() { "k3s-agent" } else { "kubelet" });
        let program = if self.is_k3s() { "k3s" } else { "kubelet" };
        self.machine.write("proc/812/cmdline", format!("{program}\0{}", flags.join("\0")));
        Some(Kubelet {
            label: last("--node-labels=kubernetes.io/hostname=").unwrap_or(name.clone()),
            node_ip: last("--node-ip="),
            provider_id: last("--provider-id="),
            name,
        })
    }

    /// A later environment file beats an earlier one, and each beats the unit's `Environment=`.
    fn flags_of_kubeadms_unit(&self) -> Vec<String> {
        let unit = "KUBELET_KUBECONFIG_ARGS=--kubeconfig=/etc/kubernetes/kubelet.conf\n".to_owned();
        let files =
            [FLAGS_FILE, EXTRA_ARGS].into_iter().chain(self.has_package().then_some(KUBELET_ENV));
        let text: String =
            [unit].into_iter().chain(files.filter_map(|file| self.machine.read(file))).collect();
        let value = |name: &str| {
            text.lines().rev().find_map(|line| line.strip_prefix(&format!("KUBELET_{name}_ARGS=")))
        };
        let words = ["KUBECONFIG", "CONFIG", "KUBEADM", "EXTRA"].into_iter().filter_map(value);
        words
            .flat_map(|value| value.trim_matches('"').split_whitespace())
            .map(String::from)
            .collect()
    }

    /// K3s reads its drop-in folder whether or not our package is there.
    fn flags_of_k3s(&mut self) -> Vec<String> {
        if self.line(PASSWORD).is_none() {
            self.passwords += 1;
            self.machine.write(PASSWORD, format!("secret-{}", self.passwords));
            self.machine.write(NODE_ID, format!("{:08x}", self.passwords));
        }
        self.machine.write(&format!("{K3S_AGENT}/server-ca.crt"), "");
        let ours = self.machine.read(&format!("{K3S_CONFIG}.d/zzzz-kube-nodename.yaml"));
        let ours: Value =
            ours.and_then(|text| serde_saphyr::from_str(&text).ok()).unwrap_or_default();
        let mut name = ours["node-name"].as_str().map_or(self.hostname(), String::from);
        if self.distribution == (Distribution::K3s { with_node_id: true }) {
            name = format!("{name}-{}", self.line(NODE_ID).unwrap());
        }
        let listed = |key: &str, prefix: &str| -> Vec<String> {
            ours[key]
                .as_array()
                .into_iter()
                .flatten()
                .map(|it| format!("{prefix}{}", it.as_str().unwrap()))
                .collect()
        };
        let node_ip = ours["node-ip"].as_str().or(self.node_ip).map(|ip| format!("--node-ip={ip}"));
        let own = [format!("--hostname-override={name}")].into_iter().chain(node_ip).collect();
        [own, listed("node-label+", "--node-labels="), listed("kubelet-arg+", "--")].concat()
    }

    pub fn has_bootstrap_token(&self) -> bool {
        self.machine.read(BOOTSTRAP).is_some()
    }

    pub fn give_bootstrap_token(&self) {
        self.machine.write(BOOTSTRAP, kubeconfig("token: secret"));
    }

    pub fn store_credentials(&mut self, name: &str, kubeconfig: &str) {
        let (config, file) = match self.is_k3s() {
            true => (
                format!("{K3S_AGENT}/kubelet.kubeconfig"),
                format!("{K3S_AGENT}/client-kubelet.crt"),
            ),
            false => (KUBECONFIG.into(), ROTATED.into()),
        };
        self.machine.write(&config, kubeconfig);
        self.machine.write(&file, certificate(&format!("system:node:{name}")));
        self.delete(BOOTSTRAP);
        self.certified_as = Some(name.into());
    }

    pub fn delete_credentials(&mut self) {
        let of_k3s =
            ["kubelet.kubeconfig", "client-kubelet.crt"].map(|file| format!("{K3S_AGENT}/{file}"));
        for file in of_k3s.iter().map(String::as_str).chain([KUBECONFIG, ROTATED]) {
            self.delete(file);
        }
        self.certified_as = None;
    }

    /// What kubeadm's phase `kubelet-start` writes. The override is there only if the name is not
    /// the hostname.
    pub fn write_kubeadms_flags(&mut self, name: &str) {
        let is_old = matches!(self.distribution, Distribution::Kubeadm(..34));
        let runtime = if is_old {
            " --container-runtime-endpoint=unix:///run/containerd/containerd.sock"
        } else {
            ""
        };
        let name = if name == self.hostname() {
            String::new()
        } else {
            format!(" --hostname-override={name}")
        };
        self.machine.write(FLAGS_FILE, format!("KUBELET_KUBEADM_ARGS=\"--v=2{runtime}{name}\"\n"));
        self.touch_kubeadms_flags();
    }

    /// `kubeadm upgrade` writes the same flags again.
    pub fn touch_kubeadms_flags(&mut self) {
        let time = SystemTime::now() + Duration::from_secs(self.next_serial());
        let _ = File::open(self.machine.path(FLAGS_FILE)).and_then(|file| file.set_modified(time));
    }

    /// `kubeadm reset`, or `k3s-agent-uninstall.sh`, which leaves the node's password unless that
    /// is removed too.
    pub fn leave_cluster(&mut self, forgets_password: bool) {
        self.stop();
        self.delete_credentials();
        for it in ["var/lib/kubelet", BOOTSTRAP, "var/lib/rancher", "etc/rancher/k3s"] {
            self.delete(it);
        }
        if forgets_password {
            self.delete("etc/rancher/node");
        }
        if self.is_k3s() {
            self.write_operators_flags();
        }
    }

    /// Runs this while the disk that has the installer's data is not mounted.
    pub fn before_the_mount(&mut self, early: impl FnOnce(&Self)) {
        let (data, away) = (self.machine.path("var"), self.machine.path("unmounted"));
        if fs::rename(&data, &away).is_ok() {
            early(self);
            fs::rename(&away, &data).unwrap();
        }
    }
}
