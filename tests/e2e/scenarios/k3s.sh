# shellcheck shell=bash
# A stand-in for k3s starts the real kubelet: a new node, an adopted node whose hostname changes, a clone, and a new
# installation.

CLONE=ip-192-0-2-11

before_boot() {
    be_ec2_instance "$ID" "$PDN"
    install_binary
    rm -r /usr/lib/systemd/system/kubelet.service*
    ln -s /lab/node/k3s.py /usr/local/bin/k3s
    ln -s /opt/kubernetes/kubelet /usr/local/bin/k3s-agent
}

boot_1() {
    local advice
    # The recipe: we come first, and then k3s's script writes its unit and starts it.
    exits 0 "k3s-agent.service.d" kube-nodename apply --installer k3s --node-ip 192.0.2.0/24
    cp -r /lab/fixtures/installers/k3s/. /
    put /etc/rancher/k3s/config.yaml 'kubelet-arg: [register-with-taints=theirs=kept:PreferNoSchedule]'
    systemctl daemon-reload
    systemctl start k3s-agent
    is_the_only_node "$PDN" "aws:///us-west-2a/$ID"
    is "the operator's arguments, from the unit and the file" \
        "$(node_field "$PDN" .status.capacity.pods) $(node_field "$PDN" '.spec.taints[?(@.key=="theirs")].value')" "42 kept"
    exits 0 "sound: 0 errors" kube-nodename check

    systemctl stop k3s-agent
    kubectl delete node "$PDN" >/dev/null
    kube-nodename uninstall --force &>/dev/null
    rm -r /var/lib/rancher /etc/kubernetes/node* /etc/kube-nodename.toml
    hostname edge-7
    systemctl start k3s-agent
    is_the_only_node edge-7 ""
    hostname other
    exits 0 "Node name    edge-7" kube-nodename apply --provider-id none
    systemctl restart k3s-agent
    is_alive edge-7
    is "the cluster's nodes" "$(nodes)" edge-7

    # The advice of a refused uninstall keeps the name.
    advice=$(kube-nodename uninstall 2>&1 | grep node-name: || true)
    printf '\n%s\n' "${advice#"${advice%%[! ]*}"}" >>/etc/rancher/k3s/config.yaml
    exits 0 "" kube-nodename uninstall
    systemctl restart k3s-agent
    is_alive edge-7
    sed -i /node-name/d /etc/rancher/k3s/config.yaml
    kube-nodename apply >/dev/null

    # A copy with a new hostname joins as itself.
    be_ec2_instance i-0fedcba9876543210 "$CLONE.us-west-2.compute.internal"
    hostname ip-192-0-2-11
    systemctl restart k3s-agent
    is_alive "$CLONE"

    # K3s is uninstalled with all of /etc/rancher, and installed again under another hostname, with an ID appended.
    systemctl stop k3s-agent
    rm -r /var/lib/rancher /etc/rancher
    kube-nodename apply --cloud none >/dev/null
    hostname edge-8
    put /etc/rancher/k3s/config.yaml 'with-node-id: true'
    for _ in 1 2; do
        systemctl restart k3s-agent
        eventually "k3s has drawn its ID" test -s /etc/rancher/node/id
        is_alive "edge-8-$(cat /etc/rancher/node/id)"
    done
    is "the cluster's nodes" "$(nodes)" "edge-7 edge-8-$(cat /etc/rancher/node/id) $CLONE"
}
