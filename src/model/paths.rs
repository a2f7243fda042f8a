//! The files that we own.

pub const CONFIG: &str = "/etc/kube-nodename.toml";
pub const NAME: &str = "/etc/kubernetes/node";
pub const RECORD: &str = "/etc/kubernetes/node.json";
pub const DROP_IN: &str = "/etc/systemd/system/kubelet.service.d/90-kube-nodename.conf";
pub const NODE_ENV: &str = "/run/kube-nodename/node.env";
pub const KUBELET_ENV: &str = "/run/kube-nodename/kubelet.env";
pub const LOCK: &str = "/run/kube-nodename/lock";
