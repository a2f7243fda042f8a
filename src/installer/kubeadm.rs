//! kubeadm, Cluster API, and any other `kubelet.service` that passes on `$KUBELET_EXTRA_ARGS`.

use super::{
    definition::{Installer, USUAL, Way},
    variable,
    variable::Layout,
};
use crate::{
    model::{Choice, Code, Facts, KubeadmRun, Kubelet, NodeName, Problem, shell_words},
    root::Root,
};

const FLAGS_FILE: &str = "/var/lib/kubelet/kubeadm-flags.env";

pub static INSTALLER: Installer = Installer {
    id: "kubeadm",
    label: "kubeadm",
    is_here: |probe| probe.kubelet_unit().exec_start.is_some(),
    read: |probe| Kubelet {
        kubeadm_run: last_run(probe.root),
        ..variable::read(probe, &INSTALLER, &LAYOUT)
    },
    way: Way::Variable("KUBELET_EXTRA_ARGS"),
    flags_go_in: "KUBELET_EXTRA_ARGS in /etc/default/kubelet or /etc/sysconfig/kubelet",
    leave: |_| {
        "kubeadm reset    (or stop kubelet, and delete its kubeconfig and /var/lib/kubelet/pki)"
            .into()
    },
    // On a control-plane node's clone that phase would take the original out of etcd. It also
    // empties etcd's folder.
    detach: |_| {
        "kubeadm reset --force --skip-phases=remove-etcd-member && rm -rf /var/lib/etcd/member"
            .into()
    },
    destroys: |_| "kubelet's credentials and, on a control-plane node, the cluster's keys and etcd's data on this disk",
    join: |_| "kubeadm join ... --node-name \"$(kube-nodename print name)\"",
    new_credentials,
    advice,
    ..USUAL
};

const LAYOUT: Layout = Layout {
    exec_start: "kubelet --config=/var/lib/kubelet/config.yaml $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS \
                 $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS",
    environment_files: &[FLAGS_FILE, "/etc/default/kubelet", "/etc/sysconfig/kubelet"],
    kubeconfigs: &["/etc/kubernetes/kubelet.conf", "/var/lib/kubelet/kubeconfig"],
};

/// Up to 1.33 it annotates its Node with the runtime's socket, which it also gives kubelet as a
/// flag. Every version marks a control plane's Node, and has written the static pods before it
/// starts kubelet.
fn last_run(root: &Root) -> Option<KubeadmRun> {
    let annotates = root.plain_text(FLAGS_FILE).value()?.contains("--container-runtime-endpoint");
    let needs_own_name = annotates || root.has("/etc/kubernetes/manifests/kube-apiserver.yaml");
    Some(KubeadmRun { needs_own_name, ..KubeadmRun::default() })
}

/// kubeadm names the node after the hostname, whatever kubelet is given.
fn advice(facts: &Facts, choice: &Choice) -> Option<Problem> {
    let agrees = facts.hostname.value().is_some_and(|hostname| choice.name.is(hostname));
    let message = format!("give kubeadm init or join the same name: --node-name {}", choice.name);
    (!agrees).then(|| Problem::of(Code::KubeadmNodeName, message))
}

/// Kubelet trades the bootstrap kubeconfig for a certificate, which kubeadm's clusters grant to the
/// node of that name. Kubeadm puts its own machine's address in that file, so the server is taken
/// from the old one.
pub fn new_credentials(kubelet: &Kubelet, name: &NodeName) -> String {
    let flags = &kubelet.flags;
    let (Some(bootstrap), Some(kubeconfig)) = (&flags.bootstrap_kubeconfig, &flags.kubeconfig)
    else {
        return (USUAL.new_credentials)(kubelet, name);
    };
    let folder = flags.certificate_folder();
    let [bootstrap, kubeconfig, folder] =
        [bootstrap, kubeconfig, folder].map(|path| shell_words([path]));
    format!(
        "on a control plane, run `(umask 077; kubeadm kubeconfig user --org system:nodes --client-name system:node:{name} \
         --validity-period 1h >new-kubelet.conf)`; bring that file here within the hour, and run `sed -i \
         \"s|server: .*|$(grep -om1 'server: .*' {kubeconfig})|\" new-kubelet.conf && mv new-kubelet.conf \
         {bootstrap} && rm -f {kubeconfig} {folder}/kubelet-client-* && systemctl restart {}`",
        kubelet.short_unit()
    )
}
