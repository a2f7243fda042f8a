# shellcheck shell=bash
# A node that has joined with the last release's package gets this one's, and keeps its Node through a new hostname.
# shellcheck source=tests/e2e/node/workers.sh
source /lab/node/workers.sh

before_boot() { be_control_plane; }

identity() { node_field worker-1 '.metadata.uid}{.spec.providerID}{.status.addresses}{.metadata.labels'; }

boot_1() {
    local before pid
    open_for_workers
    new_worker 21 worker-1 && power_on 21
    quietly on 21 dpkg -i /lab/previous/*.deb
    quietly on 21 kube-nodename apply --node-ip ipv4 --provider-id 'metal://{hostname}'
    quietly on 21 "${JOIN[@]}"
    eventually "worker-1 is Ready" is_ready worker-1
    on 21 systemctl restart kubelet
    quietly on 21 kube-nodename check --publish
    before=$(identity) pid=$(on 21 systemctl show --property MainPID --value kubelet)

    quietly on 21 dpkg -i /lab/*-1_*.deb
    is "its version" "$(on 21 kube-nodename --version)" "$(/lab/kube-nodename --version)"
    is "kubelet's PID" "$(on 21 systemctl show --property MainPID --value kubelet)" "$pid"
    exits 0 "1 of 1 protected" kubectl nodename --require-protected
    exits 0 "sound: 0 errors" on 21 kube-nodename check --publish

    power_off 21 && echo renamed >/run/workers/21/etc/hostname && power_on 21
    is_alive worker-1
    is "the cluster's nodes" "$(nodes)" worker-1
    is "its Node" "$(identity)" "$before"
    exits 0 "--provider-id=metal://worker-1 --node-ip=192.0.2.21" on 21 kube-nodename print kubelet-args
}
