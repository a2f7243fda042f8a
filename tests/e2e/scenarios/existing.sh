# shellcheck shell=bash
# A node that joined without us, with kubeadm's credentials, the Node authorizer and NodeRestriction.

before_boot() {
    be_ec2_instance "$ID" "$PDN"
    echo node-a >/etc/hostname
    kubeadm_flags --node-ip=192.0.2.10 "--provider-id=aws:///us-west-2a/$ID"
    join_as node-a
    systemctl --quiet enable kubelet
}

check_node() { kubectl get node node-a -o yaml | kube-nodename check --node -; }

boot_1() {
    is_the_only_node node-a "aws:///us-west-2a/$ID"
    echo node-b >/etc/hostname
}

boot_2() {
    eventually "the control is locked out" kubelet_logs "node 'node-a' cannot read 'node-b', only its own Node object"
    exits 1 'is not allowed to modify node "node-b"' kubectl --kubeconfig /etc/kubernetes/kubelet.conf create \
        --validate=false -f - <<<'{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-b"}}'
    install_binary
    exits 4 "error[running-name-differs]" kube-nodename check
    exits 4 "error[drop-in-missing]" kube-nodename check

    exits 0 "No step is left" kube-nodename repair --yes
    is_alive node-a
    is_the_only_node node-a "aws:///us-west-2a/$ID"
    exits 0 "sound: 0 errors" check_node
    exits 4 "kubectl delete node node-a" kube-nodename reset

    kubectl taint node node-a node.cloudprovider.kubernetes.io/uninitialized=true:NoSchedule
    exits 4 "--cluster-cidr" check_node
    initialise node-a
    printf '[Service]\nEnvironmentFile=/etc/default/kubelet\n' >/etc/systemd/system/kubelet.service.d/zzzzz-late.conf
    exits 4 "error[drop-in-overridden]" kube-nodename check
    rm /etc/systemd/system/kubelet.service.d/zzzzz-late.conf

    cp /etc/kubernetes/node.json /var/lib/lab/
    echo 'form = "hostname"' >/etc/kube-nodename.toml
    truncate -s 20 /etc/kubernetes/node.json
}

boot_3() {
    is_alive node-a
    eventually "the journal names the typo" kubelet_logs 'form: unknown key'
    eventually "the journal names the record" kubelet_logs 'the record is damaged'
    exits 4 "error[config-invalid]" kube-nodename check
    exits 4 "error[record-damaged]" kube-nodename check
    rm /etc/kube-nodename.toml /etc/kubernetes/node.json

    # With the record gone there is something to save, on a real read-only mount and then a real full disk.
    mount --bind -o ro /etc/kubernetes /etc/kubernetes
    exits 1 "Read-only file system" kube-nodename explain
    exits 1 "Read-only file system" kube-nodename apply
    systemctl restart kubelet
    eventually "kubelet starts on a read-only /etc" kubelet_logs 'Read-only file system'
    is_alive node-a
    umount /etc/kubernetes
    cp -a /etc/kubernetes /var/lib/lab/kubernetes
    mount -t tmpfs -o size=256k tmpfs /etc/kubernetes
    cp -a /var/lib/lab/kubernetes/. /etc/kubernetes
    exits 1 "No space left" dd if=/dev/zero of=/etc/kubernetes/filler
    exits 1 "No space left" kube-nodename apply
    systemctl restart kubelet
    eventually "kubelet starts on a full disk" kubelet_logs 'No space left'
    is "temporary files" "$(find /etc/kubernetes -name '*.tmp')" ""
    umount --lazy /etc/kubernetes

    cp /var/lib/lab/node.json /etc/kubernetes/
    be_ec2_instance i-0fedcba9876543210 ip-192-0-2-11.us-west-2.compute.internal
}

boot_4() {
    eventually "the journal says why a copy gets no name" kubelet_logs 'a clone of node node-a, and carries its credentials'
    eventually "the journal says what to do" kubelet_logs 'kubeadm reset'
    eventually "it is locked out, as without us" kubelet_logs "node 'node-a' cannot read 'ip-192-0-2-10'"
    exits 4 "error[clone-credentials]" kube-nodename check

    # The remedy, as a new node.
    systemctl stop kubelet
    rm -rf /etc/kubernetes/kubelet.conf /var/lib/kubelet/pki
    # The override is the image's. A new file would be a join that asks for this name.
    touch -r /var/lib/kubelet/kubeadm-flags.env /tmp/written
    kubeadm_flags --hostname-override=node-a
    touch -r /tmp/written /var/lib/kubelet/kubeadm-flags.env
    join_as "$(kube-nodename print name 2>/dev/null)"
    systemctl start kubelet
    is_alive ip-192-0-2-11.us-west-2.compute.internal
}
