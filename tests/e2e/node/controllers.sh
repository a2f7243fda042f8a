# shellcheck shell=bash
# What the scenarios with real cloud controllers share: the fakes of the clouds, and a node that is on one after another.

API=http://127.0.0.1:8080
MOTO=http://127.0.0.1:5000

prepare_for_controllers() {
    install_binary
    join_with_token
    mv /etc/kubernetes/kubelet.conf /var/lib/lab/token.conf
    sed -i /^DefaultEnvironment/d /etc/systemd/system.conf.d/lab.conf
    echo os-hostname >/etc/hostname
    printf '%s\n' '169.254.169.254 metadata.google.internal' '127.0.0.1 management.azure.com' >>/etc/hosts
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=lab -out /var/lib/lab/api.crt \
        -keyout /var/lib/lab/api.key -addext subjectAltName=DNS:management.azure.com 2>/dev/null
}

# With kubelet's credentials, and not the scenario's.
on_node() { env -u KUBECONFIG kube-nodename "$@"; }
condition() { node_field "$1" ".status.conditions[?(@.type==\"$2\")].$3"; }
is_not_ready() { [ "$(condition "$1" Ready status)" = False ]; }
has_route() { [ "$(condition "$1" NetworkUnavailable reason)" = RouteCreated ]; }
is_gone() { [ -z "$(kubectl get node "$1" --ignore-not-found)" ]; }

start_over() {
    leave_cluster
    kube-nodename uninstall --force >/dev/null 2>&1
    systemctl reset-failed
    rm -f /etc/kubernetes/kubelet.conf /var/lib/lab/routes.json
}

start_fakes() {
    trap 'journalctl -u controller -u cloud-api -o cat -n 25 --no-pager | cut -c 1-300; finish' EXIT
    ip address add 169.254.169.254/32 dev lo
    systemd-run --quiet python3 /lab/node/cloud.py
    systemd-run --quiet --unit cloud-api python3 /lab/node/cloud_api.py
    systemd-run --quiet -E PYTHONPATH=/opt/moto python3 -m moto.server -H 127.0.0.1 -p 5000
}

be_on_openstack() {
    be_on /lab/fixtures/clouds/openstack.json
    printf '%s\n' '[Global]' "auth-url=$API/v3" {user-id,password,tenant-id,region}=lab '[Route]' router-id=lab >/etc/cloud.conf
}

be_on_aws() {
    local id vpc subnet table service
    eventually "moto is up" curl -fs "$MOTO/moto-api/"
    read -r id vpc subnet table < <(EC2=$MOTO launch_in_moto)
    be_on /lab/fixtures/clouds/aws.json
    sed -i "s/$(field "it['expected']['id']")/$id/g" /var/lib/lab/cloud.json /var/lib/lab/dmi/*
    printf '%s\n' '[Global]' KubernetesClusterID=lab Zone=us-west-2a "VPC=$vpc" "SubnetID=$subnet" "RouteTableID=$table" \
        >/etc/cloud.conf
    # The in-tree controller spells it in lower case, and the external one in capitals.
    for service in ec2 EC2; do
        printf '%s\n' "[ServiceOverride \"$service\"]" "Service=$service" "URL=$MOTO" {Region,SigningRegion}=us-west-2 >>/etc/cloud.conf
    done
}
