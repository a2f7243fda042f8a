# shellcheck shell=bash
# The chart and `repair NODE`, with real helm, containerd and pods, on a Node that is tainted and has no pod network.
# Kubelet has a token, so nothing but the hostname gives it its name.

NODE=ip-192-0-2-10
HOST_BINARY=/opt/bin/kube-nodename

before_boot() {
    be_ec2_instance "$ID" "$PDN"
    join_with_token
    ln -s /lab/kube-nodename /usr/bin/kubectl-nodename
    ln -s /opt/extra/helm/bin/helm /usr/bin/
    allow_pods ""
    local units=/etc/systemd/system
    sed -i 's/--controllers [^ ]*/--controllers daemonset,garbagecollector,serviceaccount/' $units/kube-controller-manager.service
    sed -i 's/--enable-bootstrap-token-auth/& --allow-privileged/' $units/kube-apiserver.service
    systemctl --quiet enable containerd kube-controller-manager kubelet
}

start_scheduler() {
    systemd-run --quiet /opt/kubernetes/kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
    # As on Flatcar.
    mount --bind -o ro /usr/local /usr/local
}

chart() { # HELM-OPTION...
    helm upgrade --install ours /lab/charts/kube-nodename -n kube-system --set image="$IMAGE":1 \
        --set options.metadata-endpoint="$METADATA" --set options.ec2-api=off "$@" >/dev/null
}

is_rolled_out() { kubectl rollout status -n kube-system daemonset/ours --timeout 5s && [ "$(pods '.status.containerStatuses[0].ready')" = true ]; }
rolled_out() { eventually "the pod is Ready $1" is_rolled_out; }
pods() { kubectl get pods -n kube-system -o "jsonpath={.items[*]$1}"; }
has_no_pods() { [ -z "$(pods .metadata.name)" ]; }
audit_says() { grep -qF -- "$1" <<<"$(kubectl nodename)"; }
host_files() { find /etc /opt/bin /usr/local /run/kube-nodename -type f -exec sha256sum {} + 2>/dev/null | sort | sha256sum || true; }
condition() { node_field $NODE '.status.conditions[?(@.type=="NodeIdentityProblem")].status'; }

boot_1() {
    local tag files pid
    start_scheduler
    eventually "containerd is up" ctr version
    for tag in pause 1 2; do ctr -n k8s.io images import --snapshotter native "/lab/image-$tag.tar" >/dev/null; done
    is_alive $NODE
    for value in mode=protected options.node-ip=192.0.2.10 options.name=a options.form=hostname; do
        exits 1 "schema" chart --set "$value"
    done
    exits 0 "KubeNodenameNotSound" helm template /lab/charts/kube-nodename --set image=a,alerts.enabled=true
    files=$(host_files) pid=$(kubelet_pid)

    chart
    rolled_out "while it observes"
    exits 4 "0 of 1 protected, 1 unprotected" kubectl nodename --require-protected
    exits 4 "keeps the name of 1 Node, and is refused on 0" kubectl nodename
    is "the condition" "$(condition)" True
    is "the pod's volumes" "$(pods .spec.volumes)" ""

    hostname renamed
    chart --set mode=protect
    eventually "audit says that the name would change" audit_says "the name would change from $NODE to renamed"
    sleep 12
    exits 4 "held by $NODE" kubectl nodename
    is "the host's files so far" "$(host_files)" "$files"

    hostname $NODE
    rolled_out "once it has protected"
    exits 4 "1 of 1 protected" kubectl nodename --require-protected
    exits 0 "" cmp $HOST_BINARY /lab/release-1
    chart --set mode=protect --set image="$IMAGE":2
    rolled_out "after an upgrade"
    exits 0 "" cmp $HOST_BINARY /lab/release-2
    is "kubelet's PID" "$(kubelet_pid)" "$pid"

    helm uninstall ours -n kube-system >/dev/null
    eventually "the pod is gone" has_no_pods
    echo renamed >/etc/hostname
}

boot_2() {
    start_scheduler
    is_alive $NODE
    is "the cluster's nodes under the hostname $(hostname)" "$(nodes)" $NODE
    exits 0 "is from another boot" kubectl nodename

    chart --set mode=remove
    eventually "audit says that removing would rename it" audit_says "would change its name from $NODE to renamed"
    exits 0 "pre-start" systemctl show --property ExecStartPre kubelet
    hostname $NODE
    rolled_out "once it has removed"
    is "what is left" "$(find /etc /opt/bin /run /usr/local -name '*kube-nodename*' -not -path '/run/containerd/*')" ""
    is "our annotation and condition" "$(node_field $NODE .metadata.annotations | grep -c kube-nodename)$(condition)" 0
    helm uninstall ours -n kube-system >/dev/null
    eventually "the pod is gone" has_no_pods
}

boot_3() {
    # The control: the same reboot without us.
    is_alive renamed
    hostname $NODE
    leave_cluster
    rm /etc/kubernetes/kubelet.conf && join_as $NODE
    systemctl start kubelet
    start_scheduler
    is_alive $NODE
    is "the broken Node's provider ID and address" "$(node_field $NODE .spec.providerID)$(internal_ip $NODE)" ""
    local repair=(kubectl nodename repair "$NODE" --metadata-endpoint "$METADATA" --ec2-api off)
    exits 2 "the chart is not installed" "${repair[@]}"
    exits 1 "on the node's console" "${repair[@]}" --image "$IMAGE":missing
    exits 4 "kube-nodename apply" "${repair[@]}" --image "$IMAGE":1
    is "pods after a dry run" "$(pods .metadata.name)" ""

    chart
    rolled_out "with kubelet's own certificate"
    # Stands for the cloud controller, which acts once the Node has a provider ID.
    (
        until [ -n "$(node_field $NODE .spec.providerID)" ]; do sleep 1; done
        kubectl patch node $NODE --subresource=status -p '{"status": {"addresses": [{"type": "InternalIP", "address": "192.0.2.10"}]}}'
        initialise $NODE
    ) >/dev/null &
    exits 0 "No step is left" kubectl nodename repair $NODE --yes
    is_the_only_node $NODE "aws:///us-west-2a/$ID"
    is "the pods" "$(pods .metadata.generateName) $(pods .metadata.name | wc -w)" "ours- 1"

    systemctl stop kubelet
    exits 124 "interrupted" timeout --signal INT 3 kubectl nodename repair $NODE
    is "the pods after Ctrl-C" "$(pods .metadata.name | wc -w)" 1
}
