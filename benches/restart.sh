# shellcheck shell=bash
# A scenario for the end-to-end suite, which benches/run plays: the time of a restart on a real, joined node.

before_boot() {
    be_ec2_instance "$ID" "$PDN"
    install_binary
}

boot_1() {
    kube-nodename apply --node-ip ipv4 >/dev/null
    join_as "$PDN"
    systemctl start kubelet
    is_the_only_node "$PDN" "aws:///us-west-2a/$ID"
    # Nothing is left to answer a request, or to take the processor.
    systemctl stop kubelet kube-apiserver etcd containerd lab-metadata
    python3 /lab/node/restart_time.py
}
