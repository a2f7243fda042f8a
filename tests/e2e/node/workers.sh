# shellcheck shell=bash
# Further machines inside the lab's container. Each has its own root, namespaces, systemd, containerd and kubelet, and the
# address 192.0.2.N on a bridge with the control plane. They are on no cloud.

# shellcheck source=tests/e2e/node/kubeadm.sh
source /lab/node/kubeadm.sh

# For `before_boot`. A Node whose kubelet is silent for 20 s is marked so.
be_control_plane() {
    local units=/etc/systemd/system
    sed -i 's/--controllers [^ ]*/&,nodelifecycle,daemonset,garbagecollector,serviceaccount --node-monitor-grace-period 20s/' \
        $units/kube-controller-manager.service
    sed -i 's/--enable-bootstrap-token-auth/& --allow-privileged/' $units/kube-apiserver.service
    ln -s /lab/kube-nodename /usr/bin/kubectl-nodename
    systemctl --quiet enable kube-controller-manager
}

open_for_workers() {
    ip link add br0 type bridge && ip link set peer0 master br0 && ip link set br0 up
    allow_joins
    trap 'show_workers; finish' EXIT
}

show_workers() {
    [ ! -e "/var/lib/lab/boot-$(cat /var/lib/lab/boot).passed" ] || return 0
    kubectl get nodes,pods -A -o wide || true
    for folder in /io/workers/*; do on "${folder##*/}" journalctl -b -u kubelet -u kube-nodename -o cat -n 6 | cut -c 1-300 || true; done
}

# Gives the disk of worker N a machine to run on.
add_hardware() { # N
    local root=/run/workers/$1 disk=/io/workers/$1
    mkdir -p "$root" "$disk"/{upper,work}
    mount -t overlay overlay -o "lowerdir=/opt/base,upperdir=$disk/upper,workdir=$disk/work" "$root"
    put "$root/var/lib/lab/dmi/product_uuid" "424200$1-5678-9abc-def0-123456789abc"
    ip netns add "worker-$1"
    ip link add "to-$1" type veth peer name eth0 netns "worker-$1"
    ip link set "to-$1" master br0 up
    ip -n "worker-$1" -batch - <<<"link set lo up
link set eth0 up
address add 192.0.2.$1/24 dev eth0
route add default via 192.0.2.10"
}

new_worker() { # N HOSTNAME; N has two digits
    local root=/run/workers/$1
    add_hardware "$1"
    mkdir -p "$root"/{lab,io,opt/kubernetes,opt/extra,var/log/journal,etc/kubernetes/manifests}
    for program in kubelet kubeadm kubectl; do ln -s "/opt/kubernetes/$program" "$root/usr/bin/"; done
    cp -a --parents /usr/lib/systemd/system/kubelet.service* /etc/systemd/system-preset /etc/systemd/system.conf.d \
        /etc/systemd/system/lab-machine.service /etc/cloud/cloud-init.disabled /etc/default/kubelet /etc/hosts "$root"
    rm -f "$root/etc/resolv.conf" && echo 'nameserver 127.0.0.1' >"$root/etc/resolv.conf"
    echo "$2" >"$root/etc/hostname"
    tr -d - </proc/sys/kernel/random/uuid >"$root/etc/machine-id"
    allow_pods "$root"
    put "$root/etc/cni/net.d/10-lab.conflist" '{"cniVersion": "0.4.0", "name": "lab", "plugins": [{"type": "loopback"}]}'
    systemctl --root "$root" --quiet enable lab-machine containerd kubelet
}

start_registry() {
    put /etc/registry.yaml '{version: 0.1, storage: {filesystem: {rootdirectory: /io/registry}}, http: {addr: ":5001"}}'
    systemd-run --quiet /opt/extra/registry/usr/bin/docker-registry serve /etc/registry.yaml
    eventually "the registry is up" curl -fs http://127.0.0.1:5001/v2/
}

use_registry() { # N
    echo "registry.mirrors.'127.0.0.1:5001'.endpoint = ['http://192.0.2.10:5001']" >>"/run/workers/$1/etc/containerd/config.toml"
}

copy_disk() { # FROM TO
    mkdir -p "/io/workers/$2" && cp -a "/io/workers/$1/upper" "/io/workers/$2/"
    add_hardware "$2"
}

init_of() { pgrep --parent "$(systemctl show --property MainPID --value "worker-$1")"; }

on() { # N COMMAND...
    nsenter --target "$(init_of "$1")" --mount --uts --ipc --net --pid --root --wd \
        env -i PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/root \
        AWS_EC2_METADATA_SERVICE_ENDPOINT="$METADATA" "${@:2}"
}

power_on() { # N
    systemd-run --quiet --collect --unit "worker-$1" -p Delegate=yes -p KillMode=mixed -p KillSignal=KILL \
        nsenter "--net=/run/netns/worker-$1" unshare --mount --pid --uts --ipc --fork --kill-child /lab/node/worker-init "$1"
    eventually "worker $1 has booted" on "$1" sh -c 'systemctl is-active containerd && ctr version'
}

power_off() { # N
    on "$1" systemctl stop kubelet containerd
    systemctl stop "worker-$1"
}

readiness() { node_field "$1" '.status.conditions[?(@.type=="Ready")].status'; }
is_ready() { [ "$(readiness "$1")" = True ]; }
is_silent() { [ "$(readiness "$1")" = Unknown ]; }
worker_logs() { on "$1" journalctl -b -u kubelet --no-pager | grep -F -- "$2"; }
