# shellcheck shell=bash
# Broken Nodes are mended with kubelet's own credentials, and the remedies in docs/troubleshooting.md are followed.

SHORT=ip-192-0-2-10
PROVIDER_ID=aws:///us-west-2a/$ID

before_boot() {
    be_ec2_instance "$ID" "$PDN"
    install_binary
    join_as $SHORT
}

come_up() {
    is_alive $SHORT
    initialise $SHORT
}

register_without_us() { # KUBELET-FLAG...
    leave_cluster
    kube-nodename uninstall --force &>/dev/null
    kubeadm_flags --cloud-provider=external "$@"
    systemctl start kubelet
    come_up
}

as_kubelet() { env -u KUBECONFIG "$@"; }
by_itself() { exits 0 "No step is left" as_kubelet kube-nodename repair --yes; }

pasted() {
    as_kubelet kube-nodename repair >/tmp/steps || true
    as_kubelet sh -e /tmp/steps >/dev/null || fail "$(cat /tmp/steps)"
    eventually "check passes" as_kubelet kube-nodename check
}

mends() { # HOW FINDING KUBELET-FLAG...
    local pid
    register_without_us "${@:3}"
    exits 4 "error[$2]" as_kubelet kube-nodename check
    $1
    exits 0 "sound: 0 errors" as_kubelet kube-nodename check
    is_the_only_node $SHORT "$PROVIDER_ID"
    pid=$(kubelet_pid)
    is "a second repair's steps" "$(kube-nodename repair --yes 2>&1 | grep -c doing) $(kubelet_pid)" "0 $pid"
}

boot_1() {
    local how
    for how in by_itself pasted; do
        mends $how node-provider-id-missing --node-ip=192.0.2.10
        mends $how node-no-addresses "--provider-id=$PROVIDER_ID"
    done

    # A printed patch is refused once the Node has changed.
    register_without_us --node-ip=192.0.2.10
    kube-nodename repair | grep ^kubectl >/tmp/steps || true
    kubectl label node $SHORT changed=meanwhile >/dev/null
    exits 1 "the object has been modified" sh /tmp/steps

    # A provider ID that came along in an image.
    register_without_us --node-ip=192.0.2.10 --provider-id=aws:///us-west-2a/i-0fedcba9876543210
    exits 4 "error[provider-id-foreign]" kube-nodename check
    exits 4 "drain and delete it" kube-nodename repair --yes
    kubeadm_flags --cloud-provider=external
    kube-nodename apply --node-ip ipv4 >/dev/null
    kubectl drain $SHORT --ignore-daemonsets >/dev/null && kubectl delete node $SHORT >/dev/null
    systemctl restart kubelet
    is_the_only_node $SHORT "$PROVIDER_ID"
    exits 4 "error[node-uninitialized]" kube-nodename check

    # A deleted Node, and a dead kubelet. Only the controller manager would set Ready to Unknown.
    kubectl delete node $SHORT >/dev/null
    exits 4 "error[node-missing]" kube-nodename check
    exits 4 "doing: systemctl restart kubelet" kube-nodename repair --yes --timeout 8s
    come_up
    systemctl stop kubelet
    kubectl patch node $SHORT --subresource=status -p '{"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}' >/dev/null
    exits 4 "error[node-not-ready]" kube-nodename check
    by_itself

    # A unit that drops our flags, and the change that check asks for.
    local late=/etc/systemd/system/kubelet.service.d/50-custom.conf
    printf '[Service]\nExecStart=\nExecStart=/usr/bin/kubelet \\\n\t--config=/var/lib/kubelet/config.yaml %s\n' \
        "--kubeconfig=/etc/kubernetes/kubelet.conf" >$late
    exits 4 "add \$KUBELET_EXTRA_ARGS to the end of ExecStart" kube-nodename check
    sed -i "\$s/\$/ \$KUBELET_EXTRA_ARGS/" $late
    systemctl daemon-reload && systemctl restart kubelet
    is_alive $SHORT
    is "kubelet's last flag" "$(kubelet_words | tail -n 1)" --node-ip=192.0.2.10

    exits 1 "the permission to list nodes" kube-nodename audit --kubeconfig /etc/kubernetes/kubelet.conf
    ln -s kube-nodename /usr/local/bin/kubectl-nodename
    exits 0 "sound: 1 Node" kubectl nodename
    exits 1 "\`systemctl daemon-reload\` failed" env PATH=/usr/local/bin kube-nodename uninstall
}
