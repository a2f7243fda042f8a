//! A scratch root that looks like a machine, and commands that cannot leave it or loopback.

use super::aws::{Aws, ID};
use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs,
    net::IpAddr,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

pub const NAME: &str = "etc/kubernetes/node";
pub const RECORD: &str = "etc/kubernetes/node.json";
pub const SPARE_RECORD: &str = "etc/kubernetes/node.spare.json";
pub const PIN: &str = "var/lib/kubelet/kube-nodename.json";
pub const CONFIG: &str = "etc/kube-nodename.toml";
pub const INSTALLED: &str = "usr/bin/kube-nodename";
pub const DROP_IN: &str = "etc/systemd/system/kubelet.service.d/zzzz-kube-nodename.conf";
pub const NODE_ENV: &str = "run/kube-nodename/node.env";
pub const KUBELET_ENV: &str = "run/kube-nodename/kubelet.env";
pub const KUBECONFIG: &str = "etc/kubernetes/kubelet.conf";
pub const EXTRA_ARGS: &str = "etc/default/kubelet";
pub const HOSTNAME: &str = "proc/sys/kernel/hostname";
pub const UUID: &str = "sys/class/dmi/id/product_uuid";
pub const ASSET_TAG: &str = "sys/class/dmi/id/board_asset_tag";

/// Nothing listens on the discard port.
const NOWHERE: &str = "http://127.0.0.1:9";

pub struct Machine {
    root: TempDir,
    pub env: BTreeMap<&'static str, String>,
}

impl Machine {
    /// No cloud, the address 10.0.0.5, and kubelet installed as kubeadm's packages leave it.
    pub fn new(hostname: &str) -> Self {
        let env = [
            ("AWS_EC2_METADATA_SERVICE_ENDPOINT", NOWHERE),
            ("AWS_ENDPOINT_URL_EC2", NOWHERE),
            ("KUBE_NODENAME_OPENSTACK_ENDPOINT", NOWHERE),
            ("KUBE_NODENAME_METADATA_ENDPOINT", NOWHERE),
            ("KUBE_NODENAME_DNS_SERVER", "none"),
        ];
        let machine = Self {
            root: TempDir::new().unwrap(),
            env: env.map(|(key, value)| (key, value.into())).into(),
        };
        machine.set_hostname(hostname);
        machine.set_addresses(&["10.0.0.5"]);
        machine.write(UUID, "11111111-2222-3333-4444-555555555555\n");
        machine.write(
            "usr/lib/systemd/system/kubelet.service",
            include_str!("../fixtures/kubelet.service"),
        );
        machine.write(
            "usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf",
            include_str!("../fixtures/10-kubeadm.conf"),
        );
        machine.write(EXTRA_ARGS, "KUBELET_EXTRA_ARGS=\n");
        machine.write(INSTALLED, "");
        machine
    }

    /// A Nitro instance.
    pub fn on_aws(aws: &Aws) -> Self {
        let mut machine = Self::new("ip-10-0-0-5");
        machine.write("sys/class/dmi/id/sys_vendor", "Amazon EC2\n");
        machine.write(ASSET_TAG, format!("{ID}\n"));
        machine.env.remove("KUBE_NODENAME_METADATA_ENDPOINT");
        machine.env.insert("AWS_EC2_METADATA_SERVICE_ENDPOINT", aws.imds.url());
        machine.env.insert("AWS_ENDPOINT_URL_EC2", aws.api.url());
        machine
    }

    /// Gives the VPC a DHCP option set with this domain.
    pub fn set_dhcp_domain(&self, aws: &Aws, domain: &str) {
        aws.set("local-hostname", &format!("ip-10-0-0-5.{domain}"));
        self.write(
            "run/systemd/netif/leases/2",
            format!("ADDRESS=10.0.0.5\nDOMAINNAME={}\n", domain.replace(' ', "\\032")),
        );
    }

    pub fn set_hostname(&self, name: &str) {
        self.write(HOSTNAME, format!("{name}\n"));
    }

    /// Puts these addresses on `eth0`, which has the default routes.
    pub fn set_addresses(&self, addresses: &[&str]) {
        let (mut ipv4, mut ipv6) =
            (String::from("Local:\n  |-- 127.0.0.1\n     /32 host LOCAL\n"), String::new());
        for address in addresses {
            match address.parse().unwrap() {
                IpAddr::V4(ip) => ipv4 += &format!("  |-- {ip}\n     /32 host LOCAL\n"),
                IpAddr::V6(ip) => ipv6 += &format!("{:032x} 02 40 00 80 eth0\n", ip.to_bits()),
            }
        }
        self.write("proc/net/fib_trie", ipv4);
        self.write("proc/net/if_inet6", ipv6);
        self.write(
            "proc/net/route",
            "Iface\tDestination\neth0\t00000000\t0100000A\t0003\t0\t0\t100\t00000000\t0\t0\t0\n",
        );
        self.write(
            "proc/net/ipv6_route",
            format!("{0:032} 00 {0:032} 00 {0:032} 00000400 00000001 00000000 00000003 eth0\n", 0),
        );
    }

    /// Puts the addresses of this /24 on an interface.
    pub fn add_route(&self, interface: &str, network: [u8; 4]) {
        let network = u32::from_ne_bytes(network);
        let route =
            format!("{interface}\t{network:08X}\t00000000\t0001\t0\t0\t0\t00FFFFFF\t0\t0\t0\n");
        self.write("proc/net/route", self.read("proc/net/route").unwrap() + &route);
    }

    /// Leaves what `kubeadm join` leaves: a kubeconfig, a config file, and a rotated certificate
    /// behind an absolute link.
    pub fn register(&self, name: &str) {
        let current = "/var/lib/kubelet/pki/kubelet-client-current.pem";
        self.write(
            "var/lib/kubelet/pki/kubelet-client-1.pem",
            certificate(&format!("system:node:{name}")),
        );
        self.link(&current[1..], "/var/lib/kubelet/pki/kubelet-client-1.pem");
        self.write(KUBECONFIG, kubeconfig(&format!("client-certificate: {current}")));
        self.write("var/lib/kubelet/config.yaml", include_str!("../fixtures/kubelet-config.yaml"));
    }

    /// Puts this installer's files from `fixtures/installers/` in place of kubeadm's, which a new
    /// machine has.
    pub fn install(&self, installer: &str) {
        if installer == "kubeadm" {
            return;
        }
        let _ = fs::remove_dir_all(self.path("usr/lib/systemd"));
        let files =
            format!("{}/tests/fixtures/installers/{installer}/.", env!("CARGO_MANIFEST_DIR"));
        assert!(
            Command::new("cp").arg("-r").arg(files).arg(self.root()).status().unwrap().success()
        );
    }

    pub fn set_exec_start(&self, line: &str) {
        let drop_in = "etc/systemd/system/kubelet.service.d/20-early.conf";
        self.write(drop_in, format!("[Service]\nExecStart=\nExecStart={line}\n"));
    }

    pub fn start_kubelet(&self, flags: &str) {
        self.write("proc/812/comm", "kubelet\n");
        self.write(
            "proc/812/cmdline",
            format!("/usr/bin/kubelet --kubeconfig=/{KUBECONFIG} {flags} ").replace(' ', "\0"),
        );
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.root().join(file)
    }

    /// Replaces the file in one step, since a run may be polling it.
    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path("new"), content).unwrap();
        fs::rename(self.path("new"), self.path(file)).unwrap();
    }

    pub fn link(&self, file: &str, target: &str) {
        self.write(file, "");
        self.remove(file);
        std::os::unix::fs::symlink(target, self.path(file)).unwrap();
    }

    pub fn read(&self, file: &str) -> Option<String> {
        fs::read_to_string(self.path(file)).ok()
    }

    pub fn remove(&self, file: &str) {
        fs::remove_file(self.path(file)).or_else(|_| fs::remove_dir_all(self.path(file))).unwrap();
    }

    pub fn remove_all(&self, files: &[&str]) {
        for file in files {
            self.remove(file);
        }
    }

    /// A command with a clean environment, this root, and loopback for every endpoint.
    pub fn command(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).args(arguments).arg("--root").arg(self.root());
        command
    }
}

/// A certificate and its private key, as kubelet stores them.
pub fn certificate(common_name: &str) -> String {
    let key = rcgen::KeyPair::generate().unwrap();
    let mut params = rcgen::CertificateParams::default();
    params.distinguished_name.push(rcgen::DnType::OrganizationName, "system:nodes");
    params.distinguished_name.push(rcgen::DnType::CommonName, common_name);
    params.self_signed(&key).unwrap().pem() + &key.serialize_pem()
}

pub fn kubeconfig(user: &str) -> String {
    format!(
        "kind: Config\ncurrent-context: default\ncontexts:\n- name: default\n  context: {{cluster: c, user: kubelet}}\n\
         users:\n- name: other\n  user: {{token: secret-bearer}}\n- name: kubelet\n  user:\n    {user}\n"
    )
}
