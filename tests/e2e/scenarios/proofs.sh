# shellcheck shell=bash
# What only a running systemd shows: a drop-in that it has not loaded, the unit that runs, and a restart that blocks.
# And a stopped node with no certificate, whose name only the cluster knows.

SHORT=ip-192-0-2-10
PROVIDER_ID=aws:///us-west-2a/$ID
DROP_INS=/etc/systemd/system/kubelet.service.d

before_boot() {
    be_ec2_instance "$ID" "$PDN"
    kubeadm_flags --node-ip=192.0.2.10 "--provider-id=$PROVIDER_ID"
    join_with_token
    systemctl --quiet enable kubelet
}

forget_us() {
    kube-nodename uninstall --force &>/dev/null
    rm -f /etc/kubernetes/node*
}

never_loaded() { # MENDING-COMMAND...
    exits 0 "systemctl daemon-reload" kube-nodename apply --root /host
    exits 4 "error[drop-in-not-loaded]" kube-nodename check
    exits 0 "" "$@"
    exits 0 "sound: 0 errors" kube-nodename check
    hostname from-dhcp
    systemctl restart kubelet
    is_alive $SHORT
    is_the_only_node $SHORT "$PROVIDER_ID"
    hostname $SHORT
    forget_us
    systemctl restart kubelet
}

stopped_token_node() {
    systemctl stop kubelet
    "$@"
    exits 0 "No step is left" kube-nodename repair --yes
    is_alive $SHORT
    is_the_only_node $SHORT "$PROVIDER_ID"
    forget_us
}

boot_1() {
    is_the_only_node $SHORT "$PROVIDER_ID"
    mkdir /host && mount --rbind / /host
    exits 1 "that root has no such file" /lab/kube-nodename apply --root /host
    install_binary
    never_loaded kube-nodename apply
    never_loaded kube-nodename repair --yes

    stopped_token_node true
    stopped_token_node rm -r /var/lib/kubelet/pods

    kube-nodename apply &>/dev/null
    systemctl stop kubelet
    put $DROP_INS/50-blocks.conf $'[Service]\nExecStartPre=/bin/sleep 80\n'
    exits 4 "systemd has not loaded the unit as it is on disk" kube-nodename repair --yes
    systemctl daemon-reload
    exits 3 "did not finish in time" timeout 30 kube-nodename repair --yes --timeout 3s
    systemctl stop kubelet

    # RKE2 has two units. Here one is enabled, and the other was started by hand.
    cp -r /lab/fixtures/installers/rke2/. /
    put /usr/local/bin/rke2 $'#!/bin/sh\nexec sleep 600\n' && chmod +x /usr/local/bin/rke2
    systemctl --quiet enable rke2-server
    systemctl start rke2-agent
    exits 0 '"unit": "rke2-agent.service"' kube-nodename explain --installer rke2 -o json
}
