# shellcheck shell=bash
# The steps of docs/runbooks.md, on a node with kubeadm's credentials.

OTHER_ID=i-0fedcba9876543210 THIRD_ID=i-0aaaaaaaaaaaaaaaa

before_boot() {
    be_ec2_instance "$ID" "$PDN"
    echo node-a >/etc/hostname
    kubeadm_flags --node-ip=192.0.2.10 "--provider-id=aws:///us-west-2a/$ID"
    join_as node-a
    systemctl --quiet enable kubelet
}

has_ip_of() { [ "$(internal_ip node-a)" = "$1" ]; }

boot_1() {
    is_the_only_node node-a "aws:///us-west-2a/$ID"
    kubeadm_flags
    echo node-b >/etc/hostname
}

boot_2() {
    echo "-- locked out"
    eventually "the node is locked out" kubelet_logs "node 'node-a' cannot read 'node-b'"
    # As from a rescue machine, where no systemd runs on this disk.
    exits 0 "" unshare --mount sh -c 'mount -t tmpfs tmpfs /run && dpkg -i /lab/*-1_*.deb'
    exits 1 "" test -e /etc/kubernetes/node
}

boot_3() {
    is_alive node-a
    is "the cluster's nodes under the hostname $(hostname)" "$(nodes)" node-a

    echo "-- a changed address"
    ip address add 198.51.100.7/24 dev eth0
    exits 0 198.51.100.7 kube-nodename apply --node-ip 198.51.100.0/24
    systemctl restart kubelet
    eventually "the Node has the first address" has_ip_of 198.51.100.7
    ip address del 198.51.100.7/24 dev eth0
    ip address add 198.51.100.8/24 dev eth0
    exits 4 "error[node-ip-differs]" kube-nodename check
    systemctl restart kubelet
    eventually "the Node has the second address" has_ip_of 198.51.100.8
    exits 0 "sound" kube-nodename check
    exits 0 192.0.2.10 kube-nodename apply --node-ip ipv4

    be_ec2_instance $OTHER_ID "$PDN"
    echo node-b >/etc/hostname
}

make_the_node_anew() { # ID
    is_alive node-a
    exits 4 "error[node-provider-id-wrong]" kube-nodename check --cloud aws
    kubectl delete node node-a >/dev/null
    systemctl restart kubelet
    is_alive node-a
    is_the_only_node node-a "aws:///us-west-2a/$1"
    exits 0 "sound" kube-nodename check
}

boot_4() {
    echo "-- a restore onto another instance"
    eventually "kubelet starts by itself" kubelet_logs "this is taken for a restore"
    make_the_node_anew $OTHER_ID
    be_ec2_instance $THIRD_ID "$PDN"
}

boot_5() {
    echo "-- a restore under a new hostname"
    eventually "the journal has the command" kubelet_logs "kube-nodename apply --name node-a"
    exits 0 node-a kube-nodename apply --name node-a
    systemctl restart kubelet
    make_the_node_anew $THIRD_ID
}
