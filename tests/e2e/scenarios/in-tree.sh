# shellcheck shell=bash
# Kubelet 1.25, whose in-tree AWS provider names the node, is switched to an external controller.

before_boot() {
    be_ec2_instance "$ID" "$PDN"
    ln -sf /opt/extra/kubernetes-1.25.3/bin/kubelet /usr/bin/
    sed -i '/containerRuntimeEndpoint/d; /failCgroupV1/d' /var/lib/kubelet/config.yaml
    join_as "$PDN"
    cp /etc/kubernetes/pki/ca.crt /usr/local/share/ca-certificates/ && update-ca-certificates >/dev/null 2>&1
    printf 'AWS_ACCESS_KEY_ID=lab\nAWS_SECRET_ACCESS_KEY=lab\n' >/etc/default/kubelet
    cat >/etc/kubernetes/cloud.conf <<EOF
[Global]
Zone=us-west-2a
KubernetesClusterID=lab
[ServiceOverride "1"]
Service=ec2
Region=us-west-2
URL=$EC2
SigningRegion=us-west-2
EOF
}

use_provider() {
    kubeadm_flags --container-runtime-endpoint=unix:///run/containerd/containerd.sock "$@"
    systemctl restart kubelet
}

in_tree() { use_provider --cloud-provider=aws --cloud-config=/etc/kubernetes/cloud.conf; }
hostname_label() { node_field "$PDN" '.metadata.labels.kubernetes\.io/hostname'; }

audit() {
    mkdir -p /var/lib/lab/reports
    kube-nodename check --output json >/var/lib/lab/reports/node.json || true
    kube-nodename audit --strict --reports /var/lib/lab/reports
}

boot_1() {
    local id mac=/var/lib/lab/meta-data/network/interfaces/macs/02:00:00:00:00:01
    start_moto
    read -r id _ < <(launch_in_moto)
    be_ec2_instance "$id" "$PDN"
    put $mac/local-ipv4s 192.0.2.10
    put $mac/device-number 0
    systemctl start containerd
    in_tree
    is_the_only_node "$PDN" "aws:///us-west-2a/$id"
    is "the hostname label" "$(hostname_label)" ip-192-0-2-10

    use_provider --cloud-provider=external
    eventually "the control is locked out" kubelet_logs "cannot read 'ip-192-0-2-10', only its own Node object"
    in_tree
    is_alive "$PDN"

    install_binary
    exits 4 "$PDN would become ip-192-0-2-10" kube-nodename audit --strict
    exits 4 "also: not-saved, would-be-renamed" audit
    kube-nodename apply >/dev/null
    audit >/var/lib/lab/audit.txt || true
    is "would-be-renamed, once the report shows it protected" "$(grep -c would-be-renamed /var/lib/lab/audit.txt)" 0
    exits 0 "1 Node, 0 with errors" cat /var/lib/lab/audit.txt

    use_provider --cloud-provider=external
    is_alive "$PDN"
    is_the_only_node "$PDN" "aws:///us-west-2a/$id"
    is "the hostname label" "$(hostname_label)" ip-192-0-2-10
    exits 0 "sound: 0 errors" kube-nodename check
}
