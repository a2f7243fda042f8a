# shellcheck shell=bash
# An operator's flags reach kubelet as they do without us, once. And a name over 63 characters registers.

LONG=worker.a-very-long-subdomain-name-for-this-cluster.internal.corp.example

before_boot() {
    echo node-a >/etc/hostname
    install_binary
    join_with_token
}

restarted_words() {
    systemctl restart kubelet
    until [ "$(cat "/proc/$(kubelet_pid)/comm")" = kubelet ]; do sleep 0.05; done
    kubelet_words
}

boot_1() {
    # A drop-in that named a temporary copy would stop kubelet after the next reboot.
    cp /lab/kube-nodename /tmp/
    exits 1 "is temporary" /tmp/kube-nodename explain
    exits 1 "is temporary" /tmp/kube-nodename apply

    local line without with ours
    ours=$'\n'"--hostname-override=$LONG"$'\n'--node-labels=kubernetes.io/hostname=worker
    while IFS= read -r line; do
        printf '%b\n' "$line" >/etc/default/kubelet
        kube-nodename uninstall --force >/dev/null 2>&1
        without=$(restarted_words)
        kube-nodename apply --name $LONG >/dev/null 2>&1
        for _ in 1 2 3; do with=$(restarted_words); done
        [[ $without == *--pod-infra* ]] || fail "the control lacks the operator's flag: $without"
        is "after 3 restarts with $line" "${with#"$without"}" "$ours"
    done <<'EOF'
KUBELET_EXTRA_ARGS=--v=1 --pod-infra-container-image="a b" --node-labels='x=y'
KUBELET_EXTRA_ARGS="--pod-infra-container-image='\\$HOME ${PATH} $$ \\"q\\" \\\\\\\\ `id` %H'"
KUBELET_EXTRA_ARGS='--pod-infra-container-image=a\\ b\\\\c' " --v=2"\r
KUBELET_EXTRA_ARGS=--v=1 \\\n  --pod-infra-container-image="never closed
KUBELET_EXTRA_ARGS='--pod-infra-container-image=last\\'
EOF
    eventually "the long name registers" kubectl get node $LONG
    is "its hostname label" "$(node_field $LONG '.metadata.labels.kubernetes\.io/hostname')" worker

    # What we say about a byte-order mark is what systemd does.
    printf '\xef\xbb\xbfKUBELET_EXTRA_ARGS=--v=7\n' >/etc/default/kubelet
    [[ $(restarted_words) != *--v=7* ]] || fail "systemd read past the byte-order mark"
    eventually "the journal names the byte-order mark" kubelet_logs "byte-order mark"
}
