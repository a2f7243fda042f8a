# shellcheck shell=bash
# Generated user data and a plain `kubeadm join` with TLS bootstrap, then a reboot, a rejoin, a clone, and the phases of
# `kubeadm init`. The scenario that sources this sets BINARIES.

# shellcheck source=tests/e2e/node/kubeadm.sh
source /lab/node/kubeadm.sh
PROVIDER_ID=aws:///us-west-2a/$ID

before_boot() {
    be_ec2_instance "$ID" ip-192-0-2-10.corp.example
    ln -sf "$BINARIES"/{kubelet,kubeadm} /usr/bin/
    rm -rf /etc/kubernetes/* /var/lib/kubelet/*
    systemctl --quiet enable kubelet containerd kube-controller-manager
}

boot_1() {
    allow_joins
    enable_cloud_init
    /lab/kube-nodename generate cloud-init --url "$METADATA/kube-nodename" --set-hostname --node-ip ipv4 --ec2-api off >/tmp/ours
    printf '#cloud-config\nruncmd:\n- %s\n' "${JOIN[*]}" >/tmp/theirs
    seed_parts /tmp/ours /tmp/theirs
}

boot_2() {
    exits 0 "status: done" cloud-init status --wait
    is_the_only_node "$PDN" "$PROVIDER_ID"
    is "its kubelet" "$(node_field "$PDN" .status.nodeInfo.kubeletVersion)" "$(kubelet --version | cut -d' ' -f2)"
    is "the bootstrapped certificate" "$(certified_as)" "$PDN"
    is "the hostname" "$(hostname)" "$PDN"
    exits 0 "sound: 0 errors" kube-nodename check
    sed -i s/set-by-cloud-init/changed-in-metadata/ "$SEED/meta-data"
}

boot_3() {
    exits 0 "status: done" cloud-init status --wait
    hostnamectl set-hostname --transient from-dhcp 2>/dev/null
    is "the hostname after a reboot, cloud-init and DHCP" "$(hostname)" "$PDN"
    is_alive "$PDN"

    exits 4 "kubeadm reset" kube-nodename reset
    quietly kubeadm reset --force
    kubectl delete node "$PDN" >/dev/null
    quietly "${JOIN[@]}"
    is_the_only_node "$PDN" "$PROVIDER_ID"

    # A clone follows the printed advice, and the original's Node stays. It joins by the recipe that leaves the hostname alone.
    local advice clone=ip-192-0-2-11.us-west-2.compute.internal
    systemctl stop kubelet
    be_ec2_instance i-0fedcba9876543210 $clone
    advice=$(kube-nodename reset 2>&1 | grep 'kubeadm reset' || true)
    quietly sh -c "$advice"
    kube-nodename apply --set-hostname=false &>/dev/null
    quietly "${JOIN[@]}" --node-name "$(kube-nodename print name)"
    # From 1.34, kubeadm does not wait for the Node.
    eventually "the clone registers" kubectl get node $clone
    is "the cluster's nodes" "$(nodes)" "$PDN $clone"

    # The steps of a rename, with init in place of join.
    quietly kubectl drain $clone --ignore-daemonsets
    kubectl delete node "$PDN" $clone >/dev/null
    quietly kubeadm reset --force
    quietly kube-nodename reset
    quietly kube-nodename apply --from instance-id --set-hostname
    cp -a /var/lib/lab/control-plane/pki /etc/kubernetes/
    init_phase kubeconfig kubelet
    init_phase kubelet-start
    init_phase upload-config kubelet --kubeconfig "$KUBECONFIG"
    cp "$KUBECONFIG" /etc/kubernetes/admin.conf && cp "$KUBECONFIG" /etc/kubernetes/
    init_phase mark-control-plane
    is "the control plane" "$(kubectl get nodes -l node-role.kubernetes.io/control-plane -o name)" node/i-0fedcba9876543210
}
