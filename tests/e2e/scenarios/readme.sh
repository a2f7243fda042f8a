# shellcheck shell=bash
# The README's two routes as printed, on real kubelets. The lab has no compiler, so the files that it builds are put in place.
# shellcheck source=tests/e2e/node/workers.sh
source /lab/node/workers.sh

export REGISTRY=127.0.0.1:5001

before_boot() {
    be_control_plane
    rm /usr/bin/kubectl-nodename
    ln -s /opt/extra/{helm/bin/helm,skopeo/bin/skopeo} /usr/bin/
    put /etc/containers/policy.json '{"default": [{"type": "insecureAcceptAnything"}]}'
    put /etc/containers/registries.conf "registry = [{location = '$REGISTRY', insecure = true}]"
}

route() { # HEADING
    echo 'sudo() { "$@"; }'
    sed -n "/^## $1/,/^\`\`\`$/p" /lab/README.md | sed '1,/^```sh/d; $d; /^cargo install/d'
}

add_worker() { # N
    new_worker "$1" "worker-$1"
    use_registry "$1" && power_on "$1"
    quietly on "$1" "${JOIN[@]}"
    quietly on "$1" ctr -n k8s.io images import --snapshotter native /lab/image-pause.tar
    eventually "worker-$1 is Ready" is_ready "worker-$1"
}

keeps_its_name() { # N
    power_off "$1" && echo renamed >"/run/workers/$1/etc/hostname" && power_on "$1"
    is_alive "worker-$1"
    is "the cluster's nodes" "$(nodes)" "worker-21 worker-22"
}

boot_1() {
    open_for_workers
    systemd-run --quiet /opt/kubernetes/kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
    start_registry
    add_worker 21 && add_worker 22

    on 21 install -D /lab/kube-nodename /root/.cargo/bin/kube-nodename
    exits 0 "sound" on 21 bash -ec "$(route 'Protect a node')"
    keeps_its_name 21

    mkdir -p /io/checkout/dist && cd /io/checkout && cp -r /lab/charts .
    cp /lab/release-1 dist/kube-nodename && cp /lab/image-1.tar dist/kube-nodename-image.tar
    exits 0 "2 of 2 protected" bash -ec "$(route 'Protect a cluster')"
    keeps_its_name 22
}
