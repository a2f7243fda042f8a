//! A machine and its cluster: the API server, the node lifecycle controller, k3s's server and a
//! cloud controller.

use super::host::{DEFAULT_ROUTE, Distribution, Host, Kubelet, PASSWORD};
use crate::{
    harness::*,
    support::{cloud::Cloud, cluster::Cluster},
};
use serde_json::{Value, json};
use std::collections::BTreeMap;

const TAINT: &str = "node.cloudprovider.kubernetes.io/uninitialized";

pub struct World {
    pub host: Host,
    pub cluster: Cluster,
    /// The Nodes of the machines that this disk was copied from, and that still run.
    pub originals: Vec<String>,
    /// What k3s's server knows.
    passwords: BTreeMap<String, String>,
    /// Whether the last start has ended in our own command.
    pub is_stopped_by_us: bool,
}

impl World {
    pub fn new(host: Host) -> Self {
        let cluster = Cluster::start(Vec::new());
        if host.is_k3s() {
            host.machine.write(
                "etc/systemd/system/k3s-agent.service.env",
                format!("K3S_URL={}", cluster.server.url()),
            );
        }
        Self {
            host,
            cluster,
            originals: Vec::new(),
            passwords: BTreeMap::new(),
            is_stopped_by_us: false,
        }
    }

    pub fn node(&self, name: &str) -> Option<Value> {
        self.cluster.state().nodes.iter().find(|node| node["metadata"]["name"] == name).cloned()
    }

    /// Whether this machine acts as a Node that another machine still is.
    pub fn is_impostor(&self) -> bool {
        self.host.running.as_ref().is_some_and(|kubelet| self.originals.contains(&kubelet.name))
    }

    /// K3s's server forgets the password along with the Node.
    pub fn delete_node(&mut self, name: &str) {
        self.cluster.state().nodes.retain(|node| node["metadata"]["name"] != name);
        self.passwords.remove(name);
    }

    /// A minute passes, in which every Node that has no kubelet falls silent.
    pub fn wait(&self) {
        let alive = self
            .originals
            .iter()
            .cloned()
            .chain(self.host.running.iter().map(|it| it.name.clone()));
        let state = &mut *self.cluster.state();
        state.renewing = alive.collect();
        for node in &mut state.nodes {
            let is_alive = state.renewing.contains(node["metadata"]["name"].as_str().unwrap());
            node["status"]["conditions"][0]["status"] =
                if is_alive { "True" } else { "Unknown" }.into();
        }
    }

    /// The boot unit comes first. `options` are for our commands.
    pub fn boot(&mut self, options: &str) {
        if self.host.has_package() {
            self.host.run(&format!("apply {options}"));
        }
        self.restart(options);
    }

    /// If the start fails, systemd tries again, and time passes meanwhile.
    pub fn restart(&mut self, options: &str) {
        self.host.stop();
        self.cluster.state().renewing = self.originals.iter().cloned().collect();
        let started = self.host.start_unit(options).or_else(|| {
            self.cluster.state().faults.clear();
            self.wait();
            self.host.start_unit("")
        });
        self.cluster.state().faults.clear();
        self.is_stopped_by_us = started.is_none();
        match started.filter(|kubelet| self.authenticate(&kubelet.name)) {
            Some(kubelet) => self.register(kubelet),
            None => self.host.stop(),
        }
        self.wait();
    }

    /// Whether kubelet gets to act under this name.
    fn authenticate(&mut self, name: &str) -> bool {
        let gets_certificate = if self.host.is_k3s() {
            let password = self.host.line(PASSWORD).unwrap();
            if *self.passwords.entry(name.into()).or_insert(password.clone()) != password {
                return false;
            }
            self.host.certified_as.as_deref() != Some(name)
        } else {
            self.host.certified_as.is_none() && self.host.has_bootstrap_token()
        };
        if gets_certificate {
            self.host.store_credentials(name, &self.cluster.kubeconfig());
        }
        self.host.certified_as.as_deref() == Some(name)
    }

    /// Kubelet sends its provider ID only when it creates the Node.
    fn register(&mut self, kubelet: Kubelet) {
        let host = &self.host;
        let mut node = self.node(&kubelet.name).unwrap_or_else(|| {
            let new = node(&kubelet.name, kubelet.provider_id.as_deref().unwrap_or_default(), "");
            if host.expects_controller { tainted(new) } else { new }
        });
        node["metadata"]["labels"]["kubernetes.io/hostname"] = kubelet.label.clone().into();
        node["status"]["nodeInfo"] = json!({
            "systemUUID": host.line(UUID).or(host.line("etc/machine-id")),
            "machineID": host.line("etc/machine-id"),
            "bootID": host.line("proc/sys/kernel/random/boot_id"),
        });
        node["status"]["addresses"] = json!([{"type": "InternalIP", "address": kubelet.node_ip.as_deref().unwrap_or(DEFAULT_ROUTE)}]);
        self.initialise(&mut node);
        let nodes = &mut self.cluster.state().nodes;
        nodes.retain(|other| other["metadata"]["name"] != kubelet.name);
        nodes.push(node);
        self.host.running = Some(kubelet);
    }

    /// The cloud's controller finds an instance by provider ID, else by name. K3s's own takes any
    /// Node.
    fn initialise(&self, node: &mut Value) {
        let name = node["metadata"]["name"].as_str().unwrap().to_owned();
        let id = &node["spec"]["providerID"];
        match self.host.cloud.as_ref().map(Cloud::expected) {
            Some(instance)
                if self.host.expects_controller
                    && (*id == instance.provider_id || (*id == "" && name == instance.name)) =>
            {
                node["spec"] = json!({"providerID": instance.provider_id, "taints": []});
            }
            _ if self.host.is_k3s() && *id == "" => {
                node["spec"]["providerID"] = format!("k3s://{name}").into()
            }
            _ => {}
        }
    }

    pub fn is_tainted(&self, name: &str) -> bool {
        self.node(name).is_some_and(|node| node["spec"].to_string().contains(TAINT))
    }

    /// `kubeadm join`, or k3s's install script. Returns whether it has succeeded.
    pub fn join(&mut self, given_name: Option<&str>) -> bool {
        let Distribution::Kubeadm(minor) = self.host.distribution else {
            self.restart("");
            return self.host.running.is_some();
        };
        let name = given_name.map_or(self.host.hostname(), String::from);
        if self.node(&name).is_some_and(|node| node["status"]["conditions"][0]["status"] == "True")
        {
            return false;
        }
        self.host.give_bootstrap_token();
        self.host.write_kubeadms_flags(&name);
        self.restart("");
        // Up to 1.33 it goes on to annotate the Node of its own name.
        self.host.running.as_ref().is_some_and(|kubelet| minor >= 34 || kubelet.name == name)
    }
}
