# shellcheck shell=bash
# What `audit` says of real kubelets under the chart: a new hostname, two machines on one Node, and a node that is full.
# shellcheck source=tests/e2e/node/workers.sh
source /lab/node/workers.sh

export PATIENCE=120

before_boot() {
    be_control_plane
    ln -s /opt/extra/helm/bin/helm /usr/bin/
}

add_worker() { # N
    new_worker "$1" "worker-$1" && power_on "$1"
    quietly on "$1" "${JOIN[@]}"
    for tag in pause 1 2; do quietly on "$1" ctr -n k8s.io images import --snapshotter native "/lab/image-$tag.tar"; done
}

chart() { quietly helm upgrade --install ours /lab/charts/kube-nodename -n kube-system --set image="$IMAGE":1 "$@"; }
audit_says() { grep -qF -- "$1" <<<"$(kubectl nodename -v "${@:2}")"; }
condition() { node_field "$1" '.status.conditions[?(@.type=="NodeIdentityProblem")].status'; }
pod_on() { kubectl get pods -n kube-system --field-selector "spec.nodeName=$1" -o "jsonpath={.items[*]$2}"; }
has_ready_pod() { [ "$(pod_on "$1" '.status.containerStatuses[0].ready')" = true ]; }

# In place of the ten minutes until its next round.
next_round() { # NODE
    kubectl delete pod -n kube-system --field-selector "spec.nodeName=$1" --grace-period 1 >/dev/null
    eventually "the pod on $1 has done a round" has_ready_pod "$1"
}

fill() { # NODE: one workload asks for all the memory that our pod leaves
    local memory
    memory=$(node_field "$1" .status.allocatable.memory)
    kubectl create -f - >/dev/null <<EOF
{apiVersion: v1, kind: Pod, metadata: {name: workload}, spec: {hostNetwork: true, automountServiceAccountToken: false,
  nodeSelector: {kubernetes.io/hostname: $1}, priorityClassName: low,
  containers: [{name: wait, image: "$IMAGE:pause", resources: {requests: {memory: $((${memory%Ki} - 25000))Ki}}}]}}
EOF
    quietly kubectl wait --for condition=Ready pod/workload --timeout 60s
}

boot_1() {
    open_for_workers
    systemd-run --quiet /opt/kubernetes/kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
    add_worker 21 && add_worker 22
    chart
    eventually "both observe" audit_says "2 at observe"
    exits 0 "sound: 2 Nodes, 0 with errors" kubectl nodename

    echo "-- a new hostname on an observed node, before and after the lock-out"
    on 21 hostnamectl set-hostname renamed
    next_round worker-21
    exits 4 "a start of kubelet takes the name renamed" kubectl nodename
    on 21 systemctl restart kubelet
    eventually "worker-21 is silent" is_silent worker-21
    exits 4 "error[running-name-differs]: 1 Node" kubectl nodename
    on 21 hostnamectl set-hostname worker-21 && on 21 systemctl restart kubelet
    eventually "worker-21 is Ready" is_ready worker-21
    next_round worker-21
    exits 0 "sound" kubectl nodename

    echo "-- two live machines on one Node"
    copy_disk 22 23 && power_on 23
    PATIENCE=600 eventually "the audit names it" audit_says "error[node-other-machine]"
    for _ in $(seq 12); do
        exits 4 "error[node-other-machine]" kubectl nodename && sleep 3
    done
    is "the condition" "$(condition worker-22)" True
    power_off 23
    sleep 6 && on 22 systemctl restart kubelet
    is_alive worker-22
    next_round worker-22
    exits 0 "sound" kubectl nodename

    echo "-- a new hostname on a node that was protected under its running kubelet"
    chart --set mode=protect
    eventually "both are protected" kubectl nodename --require-protected
    quietly kubectl rollout status -n kube-system daemonset/ours --timeout 90s
    on 21 hostnamectl set-hostname renamed
    next_round worker-21
    exits 0 "0 with errors, 0 with warnings" kubectl nodename --strict --require-protected
    is "the condition" "$(condition worker-21)" False

    echo "-- an update on a full node"
    quietly kubectl create priorityclass low --value=-1
    eventually "one pod is left on worker-22" has_ready_pod worker-22
    fill worker-22
    chart --set mode=protect --set image="$IMAGE":2
    eventually "the audit names the pod that does not fit" audit_says "held by worker-22: its pod cannot start, with no room"
    exits 0 "No step is left" kubectl nodename repair worker-22
    is "the workload" "$(kubectl get pod workload -o 'jsonpath={.status.phase}{.metadata.deletionTimestamp}')" Running
}
