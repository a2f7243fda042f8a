# shellcheck shell=bash
# Today's external cloud controllers, as tests/go pins them, against fakes of their clouds' APIs.
# shellcheck source=tests/e2e/node/controllers.sh
source /lab/node/controllers.sh

NETWORK=/etc/cni/net.d/10-lab.conflist

before_boot() {
    prepare_for_controllers
    sed -i 's/--controllers [^ ]*/&,nodelifecycle --node-monitor-grace-period 20s/' /etc/systemd/system/kube-controller-manager.service
    systemctl --quiet enable containerd kube-controller-manager
}

start_controller() { # CLOUD
    systemd-run --quiet --collect --unit controller -E AWS_ACCESS_KEY_ID=lab -E AWS_SECRET_ACCESS_KEY=lab -E AWS_REGION=us-west-2 \
        -p KillSignal=KILL "/opt/extra/go/$1-cloud-controller-manager" --kubeconfig "$KUBECONFIG" --leader-elect=false \
        --secure-port 0 --controllers cloud-node,cloud-node-lifecycle --cloud-provider "$1" --cloud-config /etc/cloud.conf \
        --cluster-name lab --node-monitor-period 1s
}

controller_logs() { journalctl -u controller --no-pager | grep -F -- "$1"; }
is_initialised() { kubectl get node "$1" && [[ $(node_field "$1" '.spec.taints[*].key') != *uninitialized* ]]; }
is_ready() { [ "$(condition "$1" Ready status)" = True ]; }
provider_id() { field "it['expected']['provider_id']"; }

is_taken_up() { # NAME
    eventually "$1 has lost its taint" is_initialised "$1"
    is_the_only_node "$1" "$(provider_id)"
}

control_on_aws() {
    eventually "the controller deletes the control" is_gone os-hostname
    exits 0 "because it does not exist in the cloud provider" controller_logs "does not exist"
}

control_on_openstack() {
    eventually "the controller cannot find the control" controller_logs "error checking if node os-hostname exists"
    exits 1 "" is_initialised os-hostname
    is "the Nodes that it has kept" "$(nodes)" os-hostname
}

replace_on_aws() {
    curl -fs -X POST "$MOTO/moto-api/reset" >/dev/null
    be_on_aws
}

replace_on_openstack() { sed -i s/4242/4343/g /var/lib/lab/cloud.json /var/lib/lab/dmi/*; }

rounds() { # CLOUD OUR-NAME FINDING
    echo "-- $1: a misnamed Node without us, and then repaired"
    "be_on_$1"
    rm -f $NETWORK && systemctl restart containerd
    join_as os-hostname
    kubeadm_flags --cloud-provider=external
    systemctl start kubelet
    eventually "the control has registered" is_not_ready os-hostname
    exits 4 "[$3]" on_node check
    start_controller "$1"
    "control_on_$1"
    put $NETWORK '{"cniVersion": "0.4.0", "name": "lab", "plugins": [{"type": "loopback"}]}'
    exits 0 "No step is left" on_node repair --yes
    is_taken_up os-hostname

    echo "-- $1: restored onto another instance"
    systemctl stop kubelet
    "replace_on_$1"
    eventually "the controller deletes the old instance's Node" is_gone os-hostname
    systemctl start kubelet
    is_taken_up os-hostname
    eventually "it is Ready" is_ready os-hostname
    exits 0 "sound: 0 errors" on_node check
    start_over

    echo "-- $1: ours"
    exits 0 "$2" on_node apply
    cp /var/lib/lab/token.conf /etc/kubernetes/kubelet.conf
    systemctl start kubelet
    is_taken_up "$2"
    systemctl stop controller
    start_over
}

late_controller() {
    local hint
    echo "-- aws: a controller comes to a Node that never had the taint"
    be_on_aws
    kubeadm_flags --node-ip=192.0.2.10
    exits 0 "$PDN" on_node apply --cloud aws
    cp /var/lib/lab/token.conf /etc/kubernetes/kubelet.conf
    systemctl start kubelet
    is_the_only_node "$PDN" "$(provider_id)"
    kubeadm_flags --cloud-provider=external --node-ip=192.0.2.10 && systemctl restart kubelet
    start_controller aws
    is_alive "$PDN"
    exits 4 "error[node-uninitialized]" on_node check
    hint=$({ on_node check || true; } | grep -o 'kubectl taint [^`]*')
    bash -c "$hint" >/dev/null
    is_taken_up "$PDN"
    is "its zone" "$(node_field "$PDN" '.metadata.labels.topology\.kubernetes\.io/zone')" us-west-2a
    exits 0 "sound: 0 errors" on_node check
    systemctl stop controller
    start_over
}

boot_1() {
    start_fakes
    rounds aws "$PDN" would-be-deleted
    late_controller
    rounds openstack worker-1 controller-cannot-find
    trap finish EXIT
}
