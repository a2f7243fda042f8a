# shellcheck shell=bash
# A control plane that `kubeadm init` has made gets a new address. Units run its manifests, since the lab has no images.
# shellcheck source=tests/e2e/node/workers.sh
source /lab/node/workers.sh

before_boot() { be_control_plane; }

there() { on 22 kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout 3s "$@"; }
renewal() { date -d "$(there get lease -n kube-node-lease first -o 'jsonpath={.spec.renewTime}')" +%s; }
is_up_since() { [ "$(renewal)" -gt "$1" ] && there wait --for condition=Ready node/first --timeout 1s; }
has_address() { [ "$(there get node first -o 'jsonpath={.status.addresses[0].address}')" = "$1" ]; }

boot_1() {
    local uid hint name
    open_for_workers
    new_worker 22 first
    for name in etcd kube-apiserver kube-controller-manager; do
        put "/run/workers/22/etc/systemd/system/$name.service" "[Unit]
StartLimitIntervalSec=0
[Service]
ExecStart=python3 /lab/node/static_pod.py $name
Restart=always
RestartSec=2
"
    done
    power_on 22
    on 22 systemctl start etcd kube-apiserver kube-controller-manager
    cluster_config | sed 's/192.0.2.10/192.0.2.22/' >/io/cluster.yaml
    quietly on 22 kubeadm init --config /io/cluster.yaml --skip-phases preflight,wait-control-plane,addon/coredns,control-plane/scheduler
    eventually "it is Ready" is_up_since 0
    quietly on 22 dpkg -i /lab/*-1_*.deb
    uid=$(there get node first -o 'jsonpath={.metadata.uid}')

    on 22 ip -batch - <<<"address flush dev eth0
address add 192.0.2.32/24 dev eth0
route add default via 192.0.2.10"
    on 22 systemctl restart etcd kube-apiserver kubelet
    exits 4 "error[control-plane-moved]: the control plane's address 192.0.2.22" on 22 kube-nodename check --timeout 3s
    hint=$({ on 22 kube-nodename check --timeout 3s || true; } | grep -o 'ip address add [^`]*')
    quietly on 22 bash -c "$hint"
    eventually "the hint brings it up" is_up_since "$(date +%s)"

    sed -n '/^OLD=192/,/^```/p' /lab/docs/runbooks.md | sed '$d' >/io/move
    quietly on 22 timeout 120 bash -e /io/move
    eventually "the runbook has moved it" is_up_since "$(date +%s)"
    eventually "its Node has the new address" has_address 192.0.2.32
    is "its Node" "$(there get node first -o 'jsonpath={.metadata.uid}')" "$uid"
    eventually "it is sound" on 22 kube-nodename check
}
