//! The files that we own.

pub const CONFIG: &str = "/etc/kube-nodename.toml";
/// The chart's options, which its pods replace whole. Those of `CONFIG` beat them.
pub const CHART_CONFIG: &str = "/etc/kube-nodename.chart.toml";
pub const FOLDER: &str = "/etc/kubernetes/";
pub const NAME: &str = "/etc/kubernetes/node";
pub const RECORD: &str = "/etc/kubernetes/node.json";
/// The name of the pin, in the folder of kubelet's credentials.
pub const PIN_NAME: &str = "kube-nodename.json";
/// What releases up to 0.4.0 kept in place of the pin.
pub const SPARE_RECORD: &str = "/etc/kubernetes/node.spare.json";
/// What a copy of a joined node has seen of the original.
pub const LEASE_SEEN: &str = "/etc/kubernetes/node.clone.json";
pub const NODE_ENV: &str = "/run/kube-nodename/node.env";
pub const KUBELET_ENV: &str = "/run/kube-nodename/kubelet.env";
pub const LOCK: &str = "/run/kube-nodename/lock";
/// Releases up to 0.4.0 wrote it under `--set-hostname`. It keeps cloud-init from naming a copy.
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
    LEASE_SEEN,
    NODE_ENV,
    KUBELET_ENV,
    KEEP_HOSTNAME,
    STATIC_HOSTNAME,
    RUNNING_HOSTNAME,
];

/// It sorts after `override.conf`, so that no edit of the unit comes after our commands.
pub const DROP_IN_NAME: &str = "zzzz-kube-nodename.conf";
/// That of releases up to 0.4.0, which user data may still write, and operators may mask.
pub const OLD_DROP_IN_NAME: &str = "90-kube-nodename.conf";

pub fn drop_in(unit: &str) -> String {
    format!("/etc/systemd/system/{unit}.d/{DROP_IN_NAME}")
}
