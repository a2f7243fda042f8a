# shellcheck shell=bash
# A node that has joined with the last release's package, and one with its user data, get this release. Each keeps its Node
# through a new hostname.
# shellcheck source=tests/e2e/node/workers.sh
source /lab/node/workers.sh

before_boot() { be_control_plane; }

identity() { node_field worker-1 '.metadata.uid}{.spec.providerID}{.status.addresses}{.metadata.labels'; }

starts() { worker_logs 22 "node name worker-2" | wc -l; }

# The files are those of the last release's Ignition config.
from_user_data() {
    local root=/run/workers/22 uid
    echo "-- a drop-in from user data"
    new_worker 22 worker-2
    dpkg-deb --fsys-tarfile /lab/previous/*.deb | tar -xO ./usr/bin/kube-nodename | install /dev/stdin $root/usr/local/bin/kube-nodename
    $root/usr/local/bin/kube-nodename generate ignition --os fcos --url http://lab.invalid/binary | python3 -c "
import json, sys
print(json.load(sys.stdin)['systemd']['units'][1]['dropins'][0]['contents'], end='')" >/io/old-drop-in
    install -D -m 644 /io/old-drop-in $root/etc/systemd/system/kubelet.service.d/90-kube-nodename.conf
    power_on 22
    quietly on 22 "${JOIN[@]}"
    eventually "worker-2 is Ready" is_ready worker-2
    on 22 systemctl restart kubelet
    uid=$(node_field worker-2 .metadata.uid)

    on 22 install /lab/kube-nodename /usr/local/bin/
    on 22 hostnamectl set-hostname renamed-2 && on 22 systemctl restart kubelet
    is_alive worker-2
    exits 0 "zzzz-kube-nodename.conf" on 22 kube-nodename apply
    is "its drop-ins" "$(on 22 ls /etc/systemd/system/kubelet.service.d)" zzzz-kube-nodename.conf

    cp /io/old-drop-in $root/etc/systemd/system/kubelet.service.d/90-kube-nodename.conf
    quietly on 22 kube-nodename apply
    power_off 22 && power_on 22
    is_alive worker-2
    is "its runs of pre-start, once user data has written the old file and run apply again" "$(starts)" 1
    is "its Node" "$(node_field worker-2 .metadata.uid)" "$uid"
    exits 0 "sound: 0 errors" on 22 kube-nodename check
}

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
    is "its drop-ins" "$(on 21 ls /etc/systemd/system/kubelet.service.d)" zzzz-kube-nodename.conf
    from_user_data
}
