//! The files that we own.

pub const CONFIG: &str = "/etc/kube-nodename.toml";
/// The chart's options, which its pods replace whole. Those of `CONFIG` beat them.
pub const CHART_CONFIG: &str = "/etc/kube-nodename.chart.toml";
pub const NAME: &str = "/etc/kubernetes/node";
pub const RECORD: &str = "/etc/kubernetes/node.json";
/// Stands in for the record while that is damaged or missing.
pub const SPARE_RECORD: &str = "/etc/kubernetes/node.spare.json";
/// What a copy of a joined node has seen of the original.
pub const SIGHTING: &str = "/etc/kubernetes/node.clone.json";
pub const NODE_ENV: &str = "/run/kube-nodename/node.env";
pub const KUBELET_ENV: &str = "/run/kube-nodename/kubelet.env";
pub const LOCK: &str = "/run/kube-nodename/lock";
/// Written under `--set-hostname`.
pub const KEEP_HOSTNAME: &str = "/etc/cloud/cloud.cfg.d/90-kube-nodename.cfg";
pub const STATIC_HOSTNAME: &str = "/etc/hostname";
pub const RUNNING_HOSTNAME: &str = "/proc/sys/kernel/hostname";

/// Every file with a fixed path that a run may write.
pub const WRITTEN: [&str; 11] = [
    CONFIG,
    CHART_CONFIG,
    NAME,
    RECORD,
    SPARE_RECORD,
    SIGHTING,
    NODE_ENV,
    KUBELET_ENV,
    KEEP_HOSTNAME,
    STATIC_HOSTNAME,
    RUNNING_HOSTNAME,
];

pub const DROP_IN_NAME: &str = "90-kube-nodename.conf";

pub fn drop_in(unit: &str) -> String {
    format!("/etc/systemd/system/{unit}.d/{DROP_IN_NAME}")
}
