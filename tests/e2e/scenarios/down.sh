# shellcheck shell=bash
# Each cause that takes a kubeadm node down: `check` names it, its hint is run as printed, and the same Node is Ready again.
# shellcheck source=tests/e2e/node/workers.sh
source /lab/node/workers.sh

before_boot() { be_control_plane; }

check_says() { grep -qF -- "$2" <<<"$(on "$1" kube-nodename check --timeout 3s)"; }

hint_command() { # WORKER CODE NUMBER: that command in the finding's hint
    { on "$1" kube-nodename check --timeout 3s || true; } | grep -A 2 -F "error[$2]" | grep hint: | cut -d '`' -f $((2 * $3))
}

is_back() {
    is_alive worker-1
    eventually "worker-1 is Ready" is_ready worker-1
    eventually "it is sound" on 21 kube-nodename check
}

give_certificate() { # DAYS CA
    local file=/run/workers/21/var/lib/kubelet/pki/kubelet-client-lab.pem
    openssl req -new -newkey rsa:2048 -nodes -keyout $file -subj /O=system:nodes/CN=system:node:worker-1 -out /tmp/request 2>/dev/null
    openssl x509 -req -in /tmp/request -days "$1" -CA "$2.crt" -CAkey "$2.key" -set_serial 7 \
        -extfile <(echo extendedKeyUsage=clientAuth) >>$file 2>/dev/null
    on 21 ln -sf kubelet-client-lab.pem /var/lib/kubelet/pki/kubelet-client-current.pem
    sleep 1 && on 21 systemctl restart kubelet
}

get_new_credentials() {
    local there here server
    server=$(on 21 grep server: /etc/kubernetes/kubelet.conf)
    there=$(hint_command 21 locked-out 1) here=$(hint_command 21 locked-out 2)
    quietly env -C /io bash -c "$there"
    quietly on 21 bash -c "cd /io && $here"
    is_back
    # For an hour it would mend the next fault too.
    on 21 rm /etc/kubernetes/bootstrap-kubelet.conf
    is "its server" "$(on 21 grep server: /etc/kubernetes/kubelet.conf)" "$server"
}

boot_1() {
    local uid
    open_for_workers
    ip route add default dev eth0
    new_worker 21 worker-1 && power_on 21
    quietly on 21 "${JOIN[@]}"
    eventually "worker-1 is Ready" is_ready worker-1
    quietly on 21 dpkg -i /lab/*-1_*.deb
    uid=$(node_field worker-1 .metadata.uid)

    # As behind a load balancer.
    echo '192.0.2.10 kubernetes.default' >>/run/workers/21/etc/hosts
    on 21 sed -i s/192.0.2.10:6443/kubernetes.default:6443/ /etc/kubernetes/kubelet.conf

    echo "-- a lost certificate"
    on 21 sh -c 'rm /var/lib/kubelet/pki/kubelet-client-*' && on 21 systemctl restart kubelet
    eventually "check says so" check_says 21 "names is gone"
    get_new_credentials

    echo "-- an expired certificate"
    give_certificate 0 "$PKI"/ca
    eventually "kubelet says so" worker_logs 21 "part of the existing bootstrap client certificate"
    eventually "check says so" check_says 21 "has expired"
    get_new_credentials

    echo "-- a certificate of another CA"
    give_certificate 30 "$PKI"/front-proxy-ca
    eventually "check says so" check_says 21 "error[locked-out]: kubelet's credentials are rejected"
    get_new_credentials

    echo "-- a unit that loops"
    on 21 mv /var/lib/kubelet/config.yaml /root/ && on 21 systemctl restart kubelet
    eventually "check has its last words" check_says 21 "failed to load Kubelet config file"
    local restart && restart=$(hint_command 21 kubelet-not-running 2)
    on 21 mv /root/config.yaml /var/lib/kubelet/ && on 21 bash -c "$restart"
    is_back

    echo "-- an environment file that was never written"
    put /run/workers/21/etc/systemd/system/kubelet.service.d/20-own.conf $'[Service]\nEnvironmentFile=/etc/own.env\n'
    on 21 systemctl daemon-reload
    exits 1 "" on 21 systemctl restart kubelet
    exits 0 "Failed to load environment files" worker_logs 21 "environment files"
    exits 4 "error[installer-unfinished]" on 21 kube-nodename check
    on 21 touch /etc/own.env
    is_back
    is "its Node" "$(node_field worker-1 .metadata.uid)" "$uid"

    echo "-- a deleted Node"
    kubectl delete node worker-1 >/dev/null
    exits 0 "systemctl restart kubelet" on 21 kube-nodename repair --yes
    is_back

    echo "-- a ghost"
    quietly on 21 kubeadm reset --force
    on 21 hostnamectl set-hostname worker-2
    quietly on 21 "${JOIN[@]}"
    eventually "worker-1 is silent" is_silent worker-1
    exits 4 "error[ghost-node]" kubectl nodename
    quietly bash -c "$({ kubectl nodename || true; } | grep -o 'kubectl delete node [^`]*')"
    is "the cluster's nodes" "$(nodes)" worker-2
}
