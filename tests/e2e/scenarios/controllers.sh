# shellcheck shell=bash
# The real lifecycle and route controllers of kube-controller-manager's in-tree providers, against fakes of their clouds' APIs.
# The Node is never Ready, since it has no pod network. Nothing here removes the taint.

API=http://127.0.0.1:8080
MOTO=http://127.0.0.1:5000

before_boot() {
    install_binary
    join_with_token
    mv /etc/kubernetes/kubelet.conf /var/lib/lab/token.conf
    echo 'nodeStatusUpdateFrequency: 1s' >>/var/lib/kubelet/config.yaml
    sed -i /^DefaultEnvironment/d /etc/systemd/system.conf.d/lab.conf
    echo os-hostname >/etc/hostname
    printf '%s\n' '169.254.169.254 metadata.google.internal' '127.0.0.1 management.azure.com' >>/etc/hosts
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=lab -out /var/lib/lab/api.crt \
        -keyout /var/lib/lab/api.key -addext subjectAltName=DNS:management.azure.com 2>/dev/null
}

start_controller() { # VERSION PROVIDER [FLAG...]
    systemd-run --quiet --collect --unit controller -E AWS_ACCESS_KEY_ID=lab -E AWS_SECRET_ACCESS_KEY=lab \
        -E SSL_CERT_FILE=/var/lib/lab/api.crt -E GCE_METADATA_HOST=127.0.0.1:8080 -p KillSignal=KILL \
        "/opt/extra/kubernetes-$1/bin/kube-controller-manager" --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
        --controllers cloud-node-lifecycle,route --cloud-provider "$2" --cloud-config /etc/cloud.conf --cluster-name lab \
        --allocate-node-cidrs --cluster-cidr 10.244.0.0/16 --node-monitor-period 1s --route-reconciliation-period 1s "${@:3}"
}

# With kubelet's credentials, and not the scenario's.
on_node() { env -u KUBECONFIG kube-nodename "$@"; }
condition() { node_field "$1" ".status.conditions[?(@.type==\"$2\")].$3"; }
is_not_ready() { [ "$(condition "$1" Ready status)" = False ]; }
has_route() { [ "$(condition "$1" NetworkUnavailable reason)" = RouteCreated ]; }
is_gone() { [ -z "$(kubectl get node "$1" --ignore-not-found)" ]; }

# The controller goes through all Nodes in each pass, and deletes this made-up one. After two, it has seen ours.
is_kept() { # NAME
    eventually "$1 is not Ready" is_not_ready "$1"
    for _ in 1 2; do
        kubectl create -f - >/dev/null <<<'{"kind": "Node", "apiVersion": "v1", "metadata": {"name": "madeup"}}'
        eventually "the controller has made a pass" is_gone madeup
    done
    is "the Nodes that it has kept" "$(nodes)" "$1"
}

start_over() {
    leave_cluster
    kube-nodename uninstall --force >/dev/null 2>&1
    systemctl reset-failed
    rm -f /etc/kubernetes/kubelet.conf /var/lib/lab/routes.json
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

on_aws() {
    local id vpc subnet table
    eventually "moto is up" curl -fs "$MOTO/moto-api/"
    read -r id vpc subnet table < <(EC2=$MOTO launch_in_moto)
    be_on /lab/fixtures/clouds/aws.json
    sed -i "s/$(field "it['expected']['id']")/$id/g" /var/lib/lab/cloud.json /var/lib/lab/dmi/*
    printf '%s\n' '[Global]' KubernetesClusterID=lab Zone=us-west-2a "VPC=$vpc" "SubnetID=$subnet" "RouteTableID=$table" \
        '[ServiceOverride "ec2"]' Service=ec2 "URL=$MOTO" Region=us-west-2 SigningRegion=us-west-2 >/etc/cloud.conf
    rounds "$PDN" controller-cannot-find 1.25.3 aws
}

boot_1() {
    trap 'journalctl -u controller -u cloud-api -o cat -n 25 --no-pager | cut -c 1-300; finish' EXIT
    ip address add 169.254.169.254/32 dev lo
    systemd-run --quiet python3 /lab/node/cloud.py
    systemd-run --quiet --unit cloud-api python3 /lab/node/cloud_api.py
    systemd-run --quiet -E PYTHONPATH=/opt/moto python3 -m moto.server -H 127.0.0.1 -p 5000

    be_on /lab/fixtures/clouds/gce.json
    printf '%s\n' '[global]' project-id=my-project local-zone=us-east1-b network-name=lab "api-endpoint=$API/compute/v1/" >/etc/cloud.conf
    # The GCE provider of 1.25 only logs that it has not found the instance.
    rounds worker-1 would-be-deleted 1.29.4 gce --feature-gates DisableCloudProviders=false

    on_azure azure-vm standard worker-1
    on_azure azure-uniform vmss pool00001a

    be_on /lab/fixtures/clouds/openstack.json
    printf '%s\n' '[Global]' "auth-url=$API/v3" {user-id,password,tenant-id,region}=lab '[Route]' router-id=lab >/etc/cloud.conf
    rounds worker-1 controller-cannot-find 1.25.3 openstack

    on_aws
    trap finish EXIT
}
