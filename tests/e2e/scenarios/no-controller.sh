# shellcheck shell=bash
# A healthy node on EC2 with no cloud controller. Its kubelet's unit has another name, and a command of the operator's that
# works out --node-ip.

NODE=ip-192-0-2-10
UNIT=kube-kubelet

before_boot() {
    be_ec2_instance "$ID" "$PDN"
    put /var/lib/lab/dmi/product_uuid 7c1d2e3f-4a5b-4c6d-8e7f-90a1b2c3d4e5
    kubeadm_flags
    join_as $NODE
    mv /usr/lib/systemd/system/{kubelet,$UNIT}.service && mv /usr/lib/systemd/system/{kubelet,$UNIT}.service.d
    echo 192.0.2.10 >/var/lib/lab/ip
    # shellcheck disable=SC2016 # the script expands it
    printf '#!/bin/sh\necho "KUBELET_EXTRA_ARGS=--node-ip=$(cat /var/lib/lab/ip)" >/etc/default/kubelet\n' |
        install -m 755 /dev/stdin /usr/local/bin/write-node-ip
    put /etc/systemd/system/$UNIT.service.d/override.conf $'[Service]\nExecStartPre=/usr/local/bin/write-node-ip\n'
    sed -i 's/--controllers [^ ]*/--controllers nodelifecycle --node-monitor-grace-period 20s/' /etc/systemd/system/kube-controller-manager.service
    systemctl --quiet enable $UNIT kube-controller-manager
}

is_at() { [ "$(internal_ip $NODE)" = "$1" ]; }
is_reported_by() { [ "$(node_field $NODE .status.nodeInfo.systemUUID)" = "$1" ]; }

move_to() {
    echo "$1" >/var/lib/lab/ip
    systemctl restart $UNIT
    eventually "one start takes the Node to $1" is_at "$1"
}

boot_1() {
    is_the_only_node $NODE ""
    exits 0 "$UNIT.service.d" dpkg -i /lab/*-1_*.deb
    exits 0 "sound: 0 errors" kube-nodename check
    exits 0 "No step is left" kube-nodename repair --yes
    is "its provider ID after a repair" "$(node_field $NODE .spec.providerID)" ""
    exits 0 "kube-nodename.service" systemctl show --property After $UNIT

    ip address add 192.0.2.11/24 dev eth0
    hostname from-dhcp
    move_to 192.0.2.11
    move_to 192.0.2.10
    is "the cluster's nodes under the hostname $(hostname)" "$(nodes)" $NODE

    be_ec2_instance i-0fedcba9876543210 "$PDN"
    put /var/lib/lab/dmi/product_uuid 11111111-2222-3333-4444-555555555555
}

boot_2() {
    eventually "the restore starts by itself" is_reported_by 11111111-2222-3333-4444-555555555555
    is_alive $NODE
    is_the_only_node $NODE ""
    exits 0 "sound: 0 errors" kube-nodename check
    exits 0 "$UNIT.service.d" dpkg -r kube-nodename
}
