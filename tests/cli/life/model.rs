//! What surrounds the program on a node: systemd, the installer, kubelet and the cloud controller.

use crate::{
    harness::*,
    support::{cloud::Cloud, cluster::Cluster, installer::Installer},
};
use serde_json::{Value, json};
use std::{fs, process::Command};

const DEFAULT_ROUTE: &str = "10.0.2.15";
const EXTERNAL: &str = "--cloud-provider=external";
/// The files in `fixtures/installers/` that name a cloud provider or a provider ID.
const INSTALLERS_FILES: [&str; 5] = [
    "etc/kubernetes/kubelet.env",
    "etc/sysconfig/kubelet",
    "var/lib/kubelet/kubelet.conf",
    "etc/eks/kubelet/environment",
    "etc/kubernetes/kubelet/config.yaml",
];

/// What kubelet was started with.
#[derive(Clone, Debug, PartialEq)]
pub struct Started {
    pub name: String,
    pub label: String,
    pub node_ip: Option<String>,
    pub provider_id: Option<String>,
}

pub struct Site {
    pub machine: Machine,
    pub cloud: Option<Cloud>,
    pub cluster: Cluster,
    pub installer: &'static Installer,
    pub is_external: bool,
    /// `None` on a node that has only a token.
    pub certified_as: Option<String>,
    /// Flags that the operator has added.
    pub extra_flags: Vec<String>,
    pub running: Option<Started>,
    /// Each provider ID that kubelet has created a Node with.
    pub sent_ids: Vec<String>,
    binary: String,
}

impl Site {
    pub fn new(installer: &'static Installer, fixture: Option<&str>, is_external: bool) -> Self {
        let (cloud, machine) = match fixture.map(Cloud::start) {
            Some((cloud, machine)) => (Some(cloud), machine),
            None => (None, Machine::new("os-hostname")),
        };
        machine.set_addresses(&[DEFAULT_ROUTE, "192.0.2.10", "2001:db8::5"]);
        machine.add_route("eth0", [10, 0, 2, 0]);
        let site = Self {
            machine,
            cloud,
            cluster: Cluster::start(Vec::new()),
            installer,
            // Only some installers have a place for that flag in this model.
            is_external: is_external && installer.takes_drop_in(),
            certified_as: None,
            extra_flags: Vec::new(),
            running: None,
            sent_ids: Vec::new(),
            binary: std::env::var("LIFE_BINARY").unwrap_or(BINARY.into()),
        };
        site.install();
        site
    }

    /// Writes the installer's files, as it would on this instance.
    pub fn install(&self) {
        self.machine.install(self.installer.id);
        let provider = if self.is_external { EXTERNAL } else { "" };
        for file in INSTALLERS_FILES {
            if let Some(text) = self.machine.read(file) {
                self.machine.write(
                    file,
                    text.replace(EXTERNAL, provider).replace(PROVIDER_ID, &self.instances_id()),
                );
            }
        }
        self.machine.write(
            EXTRA_ARGS,
            format!("KUBELET_EXTRA_ARGS={provider} {}\n", self.extra_flags.join(" ")),
        );
        if self.installer.is_rancher() {
            let setting = |flag: &str| match flag.strip_prefix("--hostname-override=") {
                Some(name) => format!("node-name: {name}\n"),
                None => format!("kubelet-arg+: [{}]\n", flag.trim_start_matches('-')),
            };
            let flags = self
                .extra_flags
                .iter()
                .map(String::as_str)
                .chain(self.is_external.then_some(EXTERNAL));
            self.machine.write(
                &format!("etc/rancher/{}/config.yaml", self.installer.id),
                flags.map(setting).collect::<String>(),
            );
        }
    }

    /// This instance's provider ID, which is empty on no cloud.
    pub fn instances_id(&self) -> String {
        self.cloud.as_ref().map_or(String::new(), |cloud| cloud.expected().provider_id)
    }

    pub fn uuid(&self) -> String {
        self.machine.read(UUID).unwrap().trim().into()
    }

    pub fn hostname(&self) -> String {
        self.machine.read(HOSTNAME).unwrap().trim().into()
    }

    pub fn run(&self, line: &str) -> Run {
        let mut command: Command =
            self.machine.command(&self.binary, &line.split_whitespace().collect::<Vec<_>>());
        Run::of(&mut command)
    }

    pub fn has_drop_in(&self) -> bool {
        self.machine.path(&DROP_IN.replace("kubelet", self.installer.unit)).exists()
    }

    pub fn give_kubeconfig(&self) {
        self.machine.write(self.installer.kubeconfig, self.cluster.kubeconfig());
    }

    pub fn certify(&mut self, name: &str) {
        self.machine.write(self.installer.certificate, certificate(&format!("system:node:{name}")));
        self.certified_as = Some(name.into());
    }

    pub fn stop(&mut self) {
        let _ = fs::remove_dir_all(self.machine.path("proc/812"));
        self.running = None;
    }

    /// What `systemctl restart` does. `None` if the drop-in keeps kubelet from starting.
    pub fn restart(&mut self, options: &str) -> Option<Started> {
        self.stop();
        let _ = fs::remove_file(self.machine.path(KUBELET_ENV));
        if self.has_drop_in() && self.run(&format!("pre-start {options}")).code != Some(0) {
            return None;
        }
        let flags = [self.installers_flags(), self.extra_flags.clone(), self.our_flags()].concat();
        let last = |flag: &str| {
            flags.iter().rev().find_map(|word| word.strip_prefix(flag).map(String::from))
        };
        let name = last("--hostname-override=").unwrap_or(self.hostname());
        let started = Started {
            label: last("--node-labels=kubernetes.io/hostname=").unwrap_or(name.clone()),
            node_ip: last("--node-ip="),
            provider_id: last("--provider-id=").filter(|id| !id.is_empty()),
            name,
        };
        let process = match self.installer.id {
            "k3s" => "k3s-agent",
            "microk8s" => "kubelite",
            _ => "kubelet",
        };
        self.machine.write("proc/812/comm", process);
        let command =
            format!("{process} --kubeconfig=/{} {}", self.installer.kubeconfig, flags.join(" "));
        self.machine.write("proc/812/cmdline", command.replace(' ', "\0"));
        self.running = Some(started.clone());
        self.report();
        Some(started)
    }

    fn installers_flags(&self) -> Vec<String> {
        let name = "--hostname-override=theirs".to_owned();
        let ip = "--node-ip=192.0.2.10".to_owned();
        let id = format!("--provider-id={}", self.instances_id());
        match self.installer.id {
            "kubespray" => vec![name, ip],
            "kops" => vec![name, id],
            "nodeadm" => vec![name, ip, id],
            _ => Vec::new(),
        }
    }

    fn our_flags(&self) -> Vec<String> {
        if !self.installer.is_rancher() {
            let delivered = self.machine.read(KUBELET_ENV).unwrap_or_default();
            return delivered
                .split(['"', ' '])
                .filter(|word| word.starts_with("--"))
                .map(String::from)
                .collect();
        }
        let file = self.machine.read(&format!(
            "etc/rancher/{}/config.yaml.d/zzzz-kube-nodename.yaml",
            self.installer.id
        ));
        let ours: Value =
            file.and_then(|text| serde_saphyr::from_str(&text).ok()).unwrap_or_default();
        let single = [("hostname-override", "node-name"), ("node-ip", "node-ip")];
        let single = single
            .into_iter()
            .filter_map(|(flag, key)| Some(format!("--{flag}={}", ours[key].as_str()?)));
        let listed = ours["kubelet-arg+"].as_array().into_iter().flatten();
        single.chain(listed.map(|argument| format!("--{}", argument.as_str().unwrap()))).collect()
    }

    /// A running kubelet that has a kubeconfig creates or updates its Node.
    pub fn report(&mut self) {
        let Some(started) =
            self.running.clone().filter(|_| self.machine.path(self.installer.kubeconfig).exists())
        else {
            return;
        };
        match &self.certified_as {
            Some(certified) if *certified != started.name && self.installer.is_rancher() => {
                self.certify(&started.name)
            }
            Some(certified) if *certified != started.name => return,
            _ => {}
        }
        self.machine.write("var/lib/kubelet/pods/1", "");
        let nodes = &mut self.cluster.state().nodes;
        if !nodes.iter().any(|node| node["metadata"]["name"] == started.name) {
            let id = started.provider_id.clone().unwrap_or_default();
            let new = with(node(&started.name, &id, ""), "/status/addresses", Value::Null);
            nodes.push(if self.is_external { tainted(new) } else { new });
            self.sent_ids.extend(started.provider_id.clone());
        }
        let node = nodes.iter_mut().find(|node| node["metadata"]["name"] == started.name).unwrap();
        node["metadata"]["labels"]["kubernetes.io/hostname"] = started.label.clone().into();
        node["status"]["nodeInfo"]["systemUUID"] = self.uuid().into();
        // Under an external controller, kubelet fills only an empty list.
        if !self.is_external || node["status"]["addresses"].is_null() {
            let fallback = (!self.is_external).then_some(DEFAULT_ROUTE);
            node["status"]["addresses"] =
                addresses(&started.name, started.node_ip.as_deref().or(fallback));
        }
    }

    /// The controller initialises the Node that it finds by provider ID or by name.
    pub fn run_controller(&self) {
        let Some(instance) = self.cloud.as_ref().filter(|_| self.is_external).map(Cloud::expected)
        else {
            return;
        };
        for node in &mut self.cluster.state().nodes {
            let name = node["metadata"]["name"].as_str().unwrap().to_owned();
            let id = &node["spec"]["providerID"];
            if *id == instance.provider_id || (*id == "" && name == instance.name) {
                node["spec"] = json!({"providerID": instance.provider_id, "taints": []});
                let provided = self.running.as_ref().and_then(|started| started.node_ip.as_deref());
                node["status"]["addresses"] = addresses(&name, provided.or(Some(&instance.ip)));
            }
        }
    }
}

fn addresses(name: &str, ips: Option<&str>) -> Value {
    let internal = ips
        .into_iter()
        .flat_map(|list| list.split(','))
        .map(|ip| json!({"type": "InternalIP", "address": ip}));
    internal.chain([json!({"type": "Hostname", "address": name})]).collect()
}
