# shellcheck shell=bash disable=SC2034 # the scenarios use these
# What scenarios are written in.

METADATA=http://127.0.0.1:8169
EC2=https://kubernetes:5000 # moto borrows the API server's certificate, which has this name
PDN=ip-192-0-2-10.us-west-2.compute.internal
ID=i-0123456789abcdef0
IMAGE=lab.invalid/kube-nodename
SEED=/var/lib/cloud/seed/nocloud
PKI=/etc/kubernetes/pki
export KUBECONFIG=/var/lib/lab/control-plane/super-admin.conf

# Assertions

fail() { echo "not ok: $*" && exit 1; }

is() { # WHAT ACTUAL EXPECTED
    [ "$2" = "$3" ] || fail "$1: got '$2', expected '$3'"
    echo "ok: $1: ${2//$'\n'/ }"
}

eventually() { # WHAT COMMAND...
    local limit=$((SECONDS + ${PATIENCE:-90}))
    until "${@:2}" >/dev/null 2>&1; do
        [ "$SECONDS" -lt "$limit" ] || fail "$1"
        sleep 0.5
    done
    echo "ok: $1"
}

exits() { # CODE TEXT COMMAND...: the command ends with that code, and says that text
    local code=0 output
    output=$("${@:3}" 2>&1) || code=$?
    [[ $code == "$1" && $output == *"$2"* ]] || fail "${*:3}: exit $code, expected $1 and '$2' in: $output"
    echo "ok: ${*:3}: exit $1${2:+, $2}"
}

# The machine

install_binary() { install -m 755 /lab/kube-nodename /usr/local/bin/; }
kubeadm_flags() { echo "KUBELET_KUBEADM_ARGS=\"$*\"" >/var/lib/kubelet/kubeadm-flags.env; }

put() { mkdir -p "${1%/*}" && printf %s "$2" >"$1"; }

be_ec2_instance() { # ID LOCAL-HOSTNAME
    local data=/var/lib/lab/meta-data
    put /var/lib/lab/dmi/sys_vendor 'Amazon EC2'
    put /var/lib/lab/dmi/board_asset_tag "$1"
    put $data/instance-id "$1"
    put $data/local-hostname "$2"
    put $data/local-ipv4 192.0.2.10
    put $data/placement/region us-west-2
    put $data/placement/availability-zone us-west-2a
    put $data/iam/security-credentials/node '{"AccessKeyId": "lab", "SecretAccessKey": "lab", "Token": "lab"}'
    echo ip-192-0-2-10 >/etc/hostname
}

allow_pods() { # ROOT
    # The lab's cgroups are read-only, and it has no keyring.
    printf '#!/bin/sh\nexec /usr/sbin/runc --rootless=true "$@"\n' | install -m 755 /dev/stdin "$1/usr/bin/runc-lab"
    put "$1/etc/containerd/config.toml" "version = 2
[plugins.'io.containerd.grpc.v1.cri']
sandbox_image = '$IMAGE:pause'
restrict_oom_score_adj = true
disable_apparmor = true
disable_cgroup = true
containerd.snapshotter = 'native'
containerd.runtimes.runc.runtime_type = 'io.containerd.runc.v2'
containerd.runtimes.runc.options = { NoNewKeyring = true, BinaryName = '/usr/bin/runc-lab' }
"
}

field() { python3 -c "import json; it = json.load(open('/var/lib/lab/cloud.json')); print($1)"; }

be_on() { # FIXTURE
    cp "$1" /var/lib/lab/cloud.json
    rm -f /var/lib/lab/dmi/*
    field "*(f'{key} {value}' for key, value in it['dmi'].items()), sep='\n'" |
        while read -r key value; do put "/var/lib/lab/dmi/$key" "$value"; done
}

start_moto() {
    systemd-run --quiet --unit moto --setenv PYTHONPATH=/opt/moto python3 -m moto.server -H 127.0.0.1 -p 5000 \
        -c $PKI/apiserver.crt -k $PKI/apiserver.key
    eventually "moto is up" curl -fs --cacert $PKI/ca.crt "$EC2/moto-api/"
}

# Launches this machine in moto, and prints the IDs of the instance, its VPC, its subnet and a route table.
launch_in_moto() {
    PYTHONPATH=/opt/moto AWS_ACCESS_KEY_ID=lab AWS_SECRET_ACCESS_KEY=lab python3 - <<EOF
import boto3
ec2 = boto3.client("ec2", region_name="us-west-2", endpoint_url="$EC2", verify="$PKI/ca.crt")
vpc = ec2.create_vpc(CidrBlock="192.0.2.0/24")["Vpc"]["VpcId"]
subnet = ec2.create_subnet(VpcId=vpc, CidrBlock="192.0.2.0/24", AvailabilityZone="us-west-2a")["Subnet"]["SubnetId"]
tags = [{"ResourceType": "instance", "Tags": [{"Key": "Name", "Value": "Tools"},
                                             {"Key": "kubernetes.io/cluster/lab", "Value": "owned"}]}]
reply = ec2.run_instances(ImageId="ami-12c6146b", MinCount=1, MaxCount=1, SubnetId=subnet,
                          PrivateIpAddress="192.0.2.10", TagSpecifications=tags)
print(reply["Instances"][0]["InstanceId"], vpc, subnet, ec2.create_route_table(VpcId=vpc)["RouteTable"]["RouteTableId"])
EOF
}

enable_cloud_init() {
    rm /etc/cloud/cloud-init.disabled
    put /etc/cloud/cloud.cfg.d/99-lab.cfg \
        '{datasource_list: [NoCloud, None], network: {config: disabled}, cloud_config_modules: [runcmd], ssh_genkeytypes: []}'
    put $SEED/meta-data "{instance-id: lab, local-hostname: set-by-cloud-init}"
}

seed_parts() { # CLOUD-CONFIG...
    local part attached=()
    for part in "$@"; do attached+=(--attach "$part:cloud-config"); done
    cloud-init devel make-mime "${attached[@]}" >$SEED/user-data
}

# The cluster

kubeadm_phase() { # NODE-NAME PHASE...
    cat >/var/lib/lab/kubeadm.yaml <<EOF
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 192.0.2.10}
nodeRegistration: {name: $1, criSocket: "unix:///run/containerd/containerd.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $(kubeadm version -o short | cut -d- -f1)
encryptionAlgorithm: ECDSA-P256
EOF
    kubeadm init phase "${@:2}" --config /var/lib/lab/kubeadm.yaml >/var/lib/lab/kubeadm.log 2>&1 ||
        fail "kubeadm: $(cat /var/lib/lab/kubeadm.log)"
}

join_as() { kubeadm_phase "$1" kubeconfig kubelet; }

# With no certificate, nothing but kubelet's flags and the hostname decides the name.
join_with_token() {
    local config=(kubectl config --kubeconfig /etc/kubernetes/kubelet.conf)
    "${config[@]}" set-cluster lab --server https://192.0.2.10:6443 --certificate-authority /etc/kubernetes/pki/ca.crt
    "${config[@]}" set-credentials kubelet --token lab-token
    "${config[@]}" set-context lab --cluster lab --user kubelet
    "${config[@]}" use-context lab
    sed -i /rotateCertificates/d /var/lib/kubelet/config.yaml
    sed -i 's/--bootstrap-kubeconfig=[^ ]* //' /usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf
} >/dev/null

leave_cluster() {
    systemctl stop kubelet
    kubectl delete nodes --all >/dev/null
    rm -rf /etc/kubernetes/node{,.json} /var/lib/kubelet/kube-nodename.json /etc/kube-nodename.toml /var/lib/kubelet/pods
}

# Stands for the cloud controller.
initialise() { # NAME
    kubectl label node "$1" node.kubernetes.io/instance-type=lab
    kubectl taint node "$1" node.cloudprovider.kubernetes.io/uninitialized-
} >/dev/null

nodes() { kubectl get nodes -o 'jsonpath={.items[*].metadata.name}'; }
node_field() { kubectl get node "$1" -o "jsonpath={$2}"; }
internal_ip() { node_field "$1" '.status.addresses[?(@.type=="InternalIP")].address'; }
has_ip() { [ -n "$(internal_ip "$1")" ]; }
kubelet_pid() { systemctl show --property MainPID --value kubelet; }
kubelet_words() { tr '\0' '\n' <"/proc/$(kubelet_pid)/cmdline"; }
kubelet_logs() { journalctl -b -u kubelet --no-pager | grep -F -- "$1"; }

renewed_since() { # NAME TIME
    [ "$(date -d "$(kubectl get lease -n kube-node-lease "$1" -o 'jsonpath={.spec.renewTime}')" +%s)" -gt "$2" ]
}

# The Node's lease is renewed only by a kubelet that is allowed to act as that node.
is_alive() { eventually "kubelet renews the lease of $1" renewed_since "$1" "$(date +%s)"; }

is_the_only_node() { # NAME PROVIDER-ID
    eventually "$1 has an address" has_ip "$1"
    is "the cluster's nodes" "$(nodes)" "$1"
    is "its provider ID" "$(node_field "$1" .spec.providerID)" "$2"
    is "its InternalIP" "$(internal_ip "$1")" 192.0.2.10
}
