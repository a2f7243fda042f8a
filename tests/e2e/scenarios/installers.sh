# shellcheck shell=bash
# With units laid out as Kubespray's, kOps's and nodeadm's, kubelet gets the installer's flags once, and then ours.

PROVIDER_ID=aws:///us-west-2a/$ID

before_boot() {
    be_ec2_instance "$ID" "$PDN"
    install_binary
    join_as theirs
    cp /etc/kubernetes/kubelet.conf /var/lib/kubelet/kubeconfig
    sed -i /rotateCertificates/d /var/lib/kubelet/config.yaml
}

runs_with() { # INSTALLER KUBELET-CONFIG OUR-FLAGS
    local theirs
    rm -rf {/etc,/usr/lib}/systemd/system/kubelet.service{,.d} /etc/kubernetes/kubelet.env
    cp -r "/lab/fixtures/installers/$1/." /
    [ -z "$2" ] || cat /var/lib/kubelet/config.yaml >>"$2"
    systemctl daemon-reload
    systemctl start kubelet
    is_alive theirs
    theirs=$(kubelet_words | xargs)
    systemctl stop kubelet
    kubectl delete node theirs >/dev/null

    exits 0 "Node name    theirs" kube-nodename apply --node-ip ipv4
    systemctl start kubelet
    systemctl restart kubelet
    is_the_only_node theirs "$PROVIDER_ID"
    is "what $1's kubelet gets" "$(kubelet_words | xargs)" "$theirs$3"
    initialise theirs
    exits 0 "sound: 0 errors" kube-nodename check
    leave_cluster
}

boot_1() {
    runs_with kubespray "" " --provider-id=$PROVIDER_ID"
    runs_with kops /var/lib/kubelet/kubelet.conf " --node-ip=192.0.2.10"
    runs_with nodeadm /etc/kubernetes/kubelet/config.yaml ""
}
