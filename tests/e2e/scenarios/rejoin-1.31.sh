# shellcheck shell=bash
# kubeadm 1.31 waits for a Node of its own name. With the package and its default options on EC2, a plain join works.
# shellcheck source=tests/e2e/node/kubeadm.sh
source /lab/node/kubeadm.sh

before_boot() {
    be_ec2_instance "$ID" "$PDN"
    ln -sf /opt/extra/kubernetes-1.31.4/bin/{kubelet,kubeadm} /usr/bin/
    rm -rf /etc/kubernetes/* /var/lib/kubelet/*
    systemctl --quiet enable kubelet containerd kube-controller-manager
}

leave() { quietly kubeadm reset --force && kubectl delete nodes --all >/dev/null; }

boot_1() {
    ip route add default dev eth0
    allow_joins
    exits 0 "has not joined" dpkg -i /lab/*-1_*.deb
    systemctl start kube-nodename
    is "the name before the join" "$(cat /etc/kubernetes/node)" "$PDN"
    exits 0 "has joined the cluster" "${JOIN[@]}"
    is_the_only_node ip-192-0-2-10 "aws:///us-west-2a/$ID"
    exits 0 "it is the OS hostname" kubelet_logs "node name"
    exits 0 "sound: 0 errors" kube-nodename check

    leave
    hostnamectl set-hostname gpu-1
    exits 0 "has joined the cluster" "${JOIN[@]}" --node-name gpu-1
    is_the_only_node gpu-1 "aws:///us-west-2a/$ID"

    # A name that was asked for outlasts a reset.
    leave
    kube-nodename reset &>/dev/null
    kube-nodename apply --from instance-id >/dev/null
    exits 0 "has joined the cluster" "${JOIN[@]}" --node-name "$(kube-nodename print name)"
    leave
    is "the name after a reset" "$(kube-nodename print name)" "$ID"
}
