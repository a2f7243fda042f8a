# shellcheck shell=bash
# The manual's commands on three running kubelets and a dead one, with the image and the chart from a real registry.
# shellcheck source=tests/e2e/node/workers.sh
source /lab/node/workers.sh

ADDRESS=127.0.0.1:5001/owner/kube-nodename
CHART=oci://$ADDRESS/chart/kube-nodename
LIVE=(21 22 23)
export PATIENCE=180

before_boot() {
    be_control_plane
    ln -s /opt/extra/{helm/bin/helm,skopeo/bin/skopeo} /usr/bin/
}

publish() {
    start_registry
    mkdir /io/release && cp /lab/image-1.tar /io/release/kube-nodename-image.tar
    tar -czf /io/release/kube-nodename-chart.tgz -C /lab/charts kube-nodename
    quietly /lab/packaging/publish /io/release $ADDRESS
}

add_worker() { # N
    new_worker "$1" "worker-$1"
    use_registry "$1" && power_on "$1"
    quietly on "$1" "${JOIN[@]}"
    for archive in image-pause.tar previous/image.tar; do
        quietly on "$1" ctr -n k8s.io images import --snapshotter native "/lab/$archive"
    done
}

upgrade() { quietly helm upgrade kube-nodename $CHART --plain-http -n kube-system --reset-then-reuse-values "$@"; }
audit_says() { grep -qF -- "$1" <<<"$(kubectl nodename -v)"; }
pods() { kubectl get pods -n kube-system --field-selector spec.nodeName!=worker-24 -o "jsonpath={.items[*]$1}"; }
is_rolled_out() {
    local generation
    generation=$(kubectl get daemonset -n kube-system kube-nodename -o 'jsonpath={.metadata.annotations.deprecated\.daemonset\.template\.generation}')
    [ "$(pods .status.containerStatuses[0].ready)" = "true true true" ] &&
        [ "$(pods .metadata.labels.pod-template-generation)" = "$generation $generation $generation" ]
}
is_calm() { [ "$(pods .status.containerStatuses[0].ready)" = "true true true" ]; }
conditions() { kubectl get nodes -o 'jsonpath={.items[*].status.conditions[?(@.type=="NodeIdentityProblem")].status}'; }
on_each() { for worker in "${LIVE[@]}"; do on "$worker" "$@" || true; done | xargs; }
has_no_node_ip() { [[ $(on_each kube-nodename print kubelet-args) != *node-ip* ]]; }

halts_at_one_node() { # WHAT-THE-AUDIT-SAYS
    eventually "the audit says what holds it" audit_says "$1"
    sleep 15
    is "the Nodes that hold it" "$(kubectl nodename | grep -c 'held by' || true)" 1
    is "the pods on running Nodes" "$(pods .metadata.name | wc -w)" 4
    quietly helm rollback kube-nodename -n kube-system
    eventually "the rollback is done" is_calm
}

go_back() {
    upgrade --set mode=remove
    eventually "remove has passed the dead Node" is_rolled_out
    sleep 20
    quietly helm uninstall kube-nodename -n kube-system
    quietly bash -c "$(sed -n '/^for node in/,/^done/p' /lab/docs/migration.md)"
    is "what is left on the Nodes" "$(conditions)$(kubectl get nodes -o yaml | grep -c kube-nodename/report || true)" 0
    is "what is left on the hosts" "$(on_each find /etc /usr/local /run/kube-nodename -name '*kube-nodename*' -size +0 2>/dev/null)" ""
}

boot_1() {
    local version hint
    version=$(/lab/kube-nodename --version | cut -d' ' -f2)
    open_for_workers
    systemd-run --quiet /opt/kubernetes/kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
    publish
    for worker in "${LIVE[@]}" 24; do add_worker "$worker"; done
    exits 0 "4 of 4 Nodes have no report" kubectl nodename

    echo "-- one command"
    quietly helm install kube-nodename $CHART --plain-http -n kube-system
    eventually "all four observe" audit_says "4 at observe $version"
    exits 0 "@sha256:" pods .spec.containers[0].image
    is "the conditions" "$(conditions)" "False False False False"
    exits 0 "keeps the name of 4 Nodes" kubectl nodename
    is "the warnings from probes" "$(kubectl get events -n kube-system --field-selector reason=Unhealthy -o name)" ""

    echo "-- protect, by the audit's hint, past a dead and a cordoned Node"
    power_off 24 && kubectl cordon worker-23 >/dev/null
    eventually "worker-24 is silent" is_silent worker-24
    hint=$({ kubectl nodename || true; } | grep -o 'helm upgrade [^`]*')
    quietly bash -c "$hint --plain-http"
    eventually "three are protected" is_rolled_out
    exits 0 "" audit_says "passes the silent worker-24"
    exits 0 "3 of 3 protected" kubectl nodename --require-protected worker-2{1,2,3}

    echo "-- a new hostname and a reboot"
    power_off 21 && echo renamed >/run/workers/21/etc/hostname && power_on 21
    is_alive worker-21
    is "the cluster's nodes" "$(nodes)" "worker-21 worker-22 worker-23 worker-24"
    eventually "its pod is back" audit_says "3 of 4 protected"
    on 21 hostnamectl set-hostname worker-21
    eventually "all pods are Ready" is_calm

    echo "-- a bad image, and a bad option"
    upgrade --set image=$ADDRESS:missing
    halts_at_one_node "its pod cannot start"
    upgrade --set options.node-ip=198.51.100.0/24
    halts_at_one_node "its pod refuses"

    echo "-- an option, a node's own, and a rollback"
    upgrade --set options.node-ip=ipv4
    eventually "the option has rolled out" is_rolled_out
    exits 0 "No step is left" kubectl nodename repair worker-22 --yes --on-clone warn
    quietly helm rollback kube-nodename -n kube-system
    eventually "the option is gone" has_no_node_ip
    eventually "the rollback is done" is_calm
    eventually "the node's own option stands" audit_says "on-clone=warn"
    on 22 rm /etc/kube-nodename.toml
    go_back

    echo "-- from the last release's chart"
    quietly helm install kube-nodename /lab/previous/charts/kube-nodename -n kube-system \
        --set image="$IMAGE":previous,mode=protect,options.node-ip=ipv4
    eventually "its reports are read" audit_says "3 of 4 protected"
    upgrade --reset-then-reuse-values=false --reset-values --set mode=protect,options.node-ip=ipv4
    eventually "the upgrade has passed the dead Node" is_rolled_out
    eventually "all report this release" audit_says "3 at protect $version"
    sleep 20
    is "the drop-ins" "$(on_each ls /etc/systemd/system/kubelet.service.d)" "$(echo zzzz-kube-nodename.conf{,,})"
    is "the pods' priority" "$(pods .spec.preemptionPolicy)" "Never Never Never"
    is "the node IPs" "$(on_each kube-nodename print node-ip)" "192.0.2.21 192.0.2.22 192.0.2.23"
    exits 0 "" on 23 cmp /usr/local/bin/kube-nodename /lab/release-1
    on 23 systemctl restart kubelet
    is_alive worker-23
    go_back
}
