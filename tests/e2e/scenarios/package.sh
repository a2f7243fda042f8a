# shellcheck shell=bash
# The .deb and the .rpm are installed, upgraded and removed under a running kubelet whose name is only in its hostname.

DROP_IN=/etc/systemd/system/kubelet.service.d/zzzz-kube-nodename.conf

before_boot() {
    echo node-a >/etc/hostname
    kubeadm_flags --node-ip=192.0.2.10
    join_with_token
    systemctl --quiet enable kubelet
}

life_cycle() { # INSTALL-COMMAND FIRST SECOND REMOVE-COMMAND
    local pid install remove
    read -ra install <<<"$1"
    read -ra remove <<<"$4 kube-nodename"
    pid=$(kubelet_pid)
    exits 0 "node-a" "${install[@]}" "$2"
    is "the saved name" "$(cat /etc/kubernetes/node)" node-a
    is "the boot unit" "$(systemctl is-enabled kube-nodename)" enabled
    exits 0 "1 Node" kubectl nodename
    exits 0 "pre-start" cat /etc/systemd/system/{k3s,rke2-agent}.service.d/zzzz-kube-nodename.conf
    exits 0 "" "${install[@]}" "$3"
    is "kubelet's PID after install and upgrade" "$(kubelet_pid)" "$pid"

    hostname node-b
    systemctl restart kubelet
    is_alive node-a
    exits 1 "would change its name from node-a to node-b" "${remove[@]}"
    systemctl restart kubelet
    is "the name after a refused removal" "$(head -n 1 /run/kube-nodename/kubelet.env)" KUBELET_NODE_NAME=node-a

    echo KUBELET_EXTRA_ARGS=--hostname-override=node-a >/etc/default/kubelet
    exits 0 "" "${remove[@]}"
    is "what is left" "$(find /usr /etc/systemd -name '*kube-nodename*')" ""
    systemctl restart kubelet
    is_alive node-a
    is "the cluster's nodes" "$(nodes)" node-a

    hostname node-a
    echo KUBELET_EXTRA_ARGS= >/etc/default/kubelet
    rm /etc/kubernetes/node /etc/kubernetes/node.json
    systemctl restart kubelet
}

boot_1() {
    is_the_only_node node-a ""
    life_cycle "dpkg -i" /lab/*-1_*.deb /lab/*-2_*.deb "dpkg -r"
    life_cycle "rpm -U --nodeps --force-debian" /lab/*-1.*.rpm /lab/*-2.*.rpm "rpm -e --force-debian"

    # The boot unit can do all of its job in its sandbox: see the running kubelet, install the drop-in, reload systemd.
    dpkg -i /lab/*-2_*.deb >/dev/null
    rm $DROP_IN /etc/kubernetes/node /etc/kubernetes/node.json
    systemctl daemon-reload
    systemctl start kube-nodename
    exits 0 '"source": "running-kubelet"' cat /etc/kubernetes/node.json
    exits 0 "pre-start" systemctl show --property ExecStartPre kubelet
    is "the timer" "$(systemctl is-enabled kube-nodename-check.timer)" disabled
    systemctl enable --quiet --now kube-nodename-check.timer
    systemctl start kube-nodename-check
    exits 0 "kube_nodename_protected 1" cat /var/lib/kube-nodename/metrics.prom
    exits 0 "1 of 1 protected" kubectl nodename --require-protected
    is "what systemd-analyze verify says" "$(systemd-analyze verify --man=no kube-nodename{,-check}.service kubelet.service 2>&1)" ""
    systemd-analyze security kube-nodename | tail -n 1

    exits 0 "" kube-nodename apply --on-clone warn
    exits 0 "" dpkg -P kube-nodename
    is "what a purge leaves" "$(find /etc /run /usr /var/lib/kube* -name '*kube-nodename*' -o -path '/etc/kubernetes/node*' -o -name '*.service.d' -empty)" ""
}
