# shellcheck shell=bash
# Copies of one disk on several machines at once, with the package and its default options: an image, a clone, a restore.
# shellcheck source=tests/e2e/node/workers.sh
source /lab/node/workers.sh

before_boot() { be_control_plane; }

machine_of() { node_field "$1" .status.nodeInfo.systemUUID | cut -c 7-8; }
is_reported_by() { [ "$(machine_of "$1")" = "$2" ] && is_ready "$1"; }
is_refused() { [ "$(on "$1" systemctl show --property MainPID --value kubelet)" = 0 ]; }
refusals() { worker_logs "$1" "has been seen to renew its Lease" | wc -l; }
is_refused_again() { [ "$(refusals "$1")" -gt "$2" ]; }

boot_1() {
    local uid
    open_for_workers
    new_worker 21 worker-1 && power_on 21
    quietly on 21 "${JOIN[@]}"
    eventually "worker-1 is Ready" is_ready worker-1
    exits 0 "Node name    worker-1" on 21 dpkg -i /lab/*-1_*.deb
    uid=$(node_field worker-1 .metadata.uid)

    echo "-- a VM is reset and imaged; the copy boots, gets its own hostname, and joins"
    quietly on 21 kubeadm reset --force
    copy_disk 21 22 && power_on 22
    eventually "its boot unit has run" on 22 systemctl is-active kube-nodename
    on 22 hostnamectl set-hostname worker-2
    quietly on 22 "${JOIN[@]}" --node-name worker-2
    eventually "it is worker-2" is_reported_by worker-2 22
    is "the machine of worker-1" "$(machine_of worker-1)" 21
    eventually "worker-1 is silent" is_silent worker-1
    quietly on 21 "${JOIN[@]}"
    eventually "the original has joined again" is_reported_by worker-1 21

    echo "-- a copy with the credentials and the hostname, beside the original"
    copy_disk 21 23 && power_on 23
    eventually "the copy has seen the original alive" is_refused_again 23 0
    power_off 21
    eventually "the original's Node is silent" is_silent worker-1
    eventually "the copy is refused even so" is_refused_again 23 "$(refusals 23)"
    exits 0 "" is_refused 23
    power_on 21
    eventually "the original is back" is_reported_by worker-1 21
    is "its Node" "$(node_field worker-1 .metadata.uid)" "$uid"
    exits 4 "error[clone-credentials]" on 23 kube-nodename check
    power_off 23

    echo "-- a restore, while the Node is still Ready"
    power_off 22 && copy_disk 22 24 && power_on 24
    eventually "it starts by itself" is_reported_by worker-2 24
    exits 0 "taken for a restore" worker_logs 24 "nothing renews its Lease"
    exits 0 "sound: 0 errors" on 24 kube-nodename check
    is "the cluster's nodes" "$(nodes)" "worker-1 worker-2"
}
