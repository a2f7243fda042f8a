# shellcheck shell=bash
# The real lifecycle and route controllers of kube-controller-manager's in-tree providers, against fakes of their clouds' APIs.
# The Node is never Ready, since it has no pod network. Nothing here removes the taint.

# shellcheck source=tests/e2e/node/controllers.sh
source /lab/node/controllers.sh

before_boot() {
    prepare_for_controllers
    echo 'nodeStatusUpdateFrequency: 1s' >>/var/lib/kubelet/config.yaml
}

start_controller() { # VERSION PROVIDER [FLAG...]
    systemd-run --quiet --collect --unit controller -E AWS_ACCESS_KEY_ID=lab -E AWS_SECRET_ACCESS_KEY=lab \
        -E SSL_CERT_FILE=/var/lib/lab/api.crt -E GCE_METADATA_HOST=127.0.0.1:8080 -p KillSignal=KILL \
        "/opt/extra/kubernetes-$1/bin/kube-controller-manager" --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
        --controllers cloud-node-lifecycle,route --cloud-provider "$2" --cloud-config /etc/cloud.conf --cluster-name lab \
        --allocate-node-cidrs --cluster-cidr 10.244.0.0/16 --node-monitor-period 1s --route-reconciliation-period 1s "${@:3}"
}

# The controller goes through all Nodes in each pass, and deletes this made-up one. After two, it has seen ours.
is_kept() { # NAME
    eventually "$1 is not Ready" is_not_ready "$1"
    for _ in 1 2; do
        kubectl create -f - >/dev/null <<<'{"kind": "Node", "apiVersion": "v1", "metadata": {"name": "madeup"}}'
        eventually "the controller has made a pass" is_gone madeup
    done
    is "the Nodes that it has kept" "$(nodes)" "$1"
}

rounds() { # NAME FINDING CONTROLLER-ARGUMENT...
    echo "-- $4, as $1"
    join_as os-hostname
    kubeadm_flags --cloud-provider=external --node-ip=192.0.2.10
    systemctl start kubelet
    eventually "the control has registered" is_not_ready os-hostname
    exits 4 "error[$2]" on_node check
    start_controller "${@:3}"
    eventually "the controller deletes the control" is_gone os-hostname
    exits 4 "node-uninitialized" on_node repair --yes --timeout 6s
    is_kept os-hostname
    start_over

    kubeadm_flags --cloud-provider=external
    exits 0 "$1" on_node apply --node-ip ipv4
    cp /var/lib/lab/token.conf /etc/kubernetes/kubelet.conf
    systemctl start kubelet
    is_kept "$1"
    kubectl patch node "$1" -p '{"spec": {"podCIDR": "10.244.1.0/24", "podCIDRs": ["10.244.1.0/24"]}}' >/dev/null
    eventually "$1 has its route" has_route "$1"
    systemctl stop controller
    start_over
}

on_azure() { # FIXTURE VM-TYPE NAME
    be_on "/lab/fixtures/clouds/$1.json"
    # The controller gets its own token from metadata.
    sed -i 's#"paths": {#&"/metadata/identity/oauth2/token": {"access_token": "lab", "expires_on": "4102444800"},#' /var/lib/lab/cloud.json
    put /etc/cloud.conf '{"vmType": "'"$2"'", "tenantId": "lab", "location": "eastus", "routeTableName": "lab",
        "subscriptionId": "8d10da13-0000-4000-8000-00000000000a", "resourceGroup": "My-Group",
        "useManagedIdentityExtension": true, "cloudConfigType": "file"}'
    rounds "$3" would-be-deleted 1.25.3 azure
}

boot_1() {
    start_fakes

    be_on /lab/fixtures/clouds/gce.json
    printf '%s\n' '[global]' project-id=my-project local-zone=us-east1-b network-name=lab "api-endpoint=$API/compute/v1/" >/etc/cloud.conf
    # The GCE provider of 1.25 only logs that it has not found the instance.
    rounds worker-1 would-be-deleted 1.29.4 gce --feature-gates DisableCloudProviders=false

    on_azure azure-vm standard worker-1
    on_azure azure-uniform vmss pool00001a

    be_on_openstack
    rounds worker-1 controller-cannot-find 1.25.3 openstack

    be_on_aws
    rounds "$PDN" controller-cannot-find 1.25.3 aws
    trap finish EXIT
}
