# shellcheck shell=bash
# A cluster's only control plane, with etcd and the API server as static pods, is restored to a new instance, beside a twin.
# shellcheck source=tests/e2e/node/twins.sh
source /lab/node/twins.sh

before_boot() { be_control_plane; }

own_kubectl() { on "$N" kubectl --kubeconfig /etc/kubernetes/super-admin.conf --request-timeout 3s "$@"; }
has_renewed_since() { [ "$(date -d "$(own_kubectl get lease -n kube-node-lease "$P-plane" -o 'jsonpath={.spec.renewTime}')" +%s)" -gt "$1" ]; }
is_up() { PATIENCE=150 eventually "its kubelet renews the Lease on its own API server" has_renewed_since "$(date +%s)"; }

kubeadm_init() {
    local phase
    replace_worker "$P-plane" && be_on_ec2 "i-000000000000000$N"
    echo KUBELET_EXTRA_ARGS=--cloud-provider=external >"$(disk)/etc/default/kubelet"
    cluster_config | sed "s/192.0.2.10/192.0.2.$N/" >"$(disk)/root/cluster.yaml"
    power_on "$N" && get_package
    on "$N" ctr -n k8s.io images import --snapshotter native /lab/image-pause.tar >/dev/null
    for phase in "certs all" "kubeconfig all" "etcd local" "control-plane apiserver"; do
        sh_on "kubeadm init phase $phase --config /root/cluster.yaml" &>"/io/init-$N.log" || fail "$(cat "/io/init-$N.log")"
    done
    on "$N" python3 /lab/node/host_binaries.py "$IMAGE:pause" /etc/kubernetes/manifests/{etcd,kube-apiserver}.yaml
    sh_on "kubeadm init phase kubelet-start --config /root/cluster.yaml" >/dev/null
    is_up
    ! is_ours || is "its provider ID" "$(own_kubectl get node "$P-plane" -o 'jsonpath={.spec.providerID}')" "aws:///us-west-2a/i-000000000000000$N"
}

a_restore_to_a_new_instance() {
    switch_off && new_board 9aaa && be_on_ec2 "i-111111111111111$N" && power_on "$N"
    is_up
    is_ours || return 0
    exits 0 "" worker_logs "$N" "the cluster cannot be asked"
    exits 0 "" has_flag "--provider-id=aws:///us-west-2a/i-111111111111111$N"
}

# The static pods outlast it, so this start can ask. It must not take its own renewals for another machine's.
a_restart_of_kubelet() {
    restart_kubelet && is_up
    restart_kubelet
    ! is_ours || is "watches of the Lease" "$(worker_logs "$N" "to see whether another machine" | wc -l)" 1
}

boot_1() {
    open_for_workers
    both kubeadm_init
    both a_restore_to_a_new_instance
    both a_restart_of_kubelet
}
