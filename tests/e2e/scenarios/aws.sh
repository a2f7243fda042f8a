# shellcheck shell=bash
# A new node on AWS with a custom DHCP domain, and moto as the EC2 API.

before_boot() {
    be_ec2_instance "$ID" ip-192-0-2-10.corp.example
    echo ip-192-0-2-10.corp.example >/etc/hostname
    echo DOMAINNAME=corp.example >/var/lib/lab/lease
    install_binary
    join_with_token
    systemctl --quiet enable kubelet
}

boot_1() {
    local wrong=ip-192-0-2-10.corp.example id
    eventually "the control registers as $wrong" kubectl get node $wrong
    is_alive $wrong
    is "the control's provider ID and IP" "$(node_field $wrong .spec.providerID)$(internal_ip $wrong)" ""
    leave_cluster

    start_moto
    read -r id _ < <(launch_in_moto)
    be_ec2_instance "$id" $wrong
    exits 3 "invalid peer certificate" kube-nodename print name --timeout 3s --ec2-api required
    exits 0 "EC2 did not confirm it" kube-nodename print name --timeout 3s
    cp "$PKI/ca.crt" /usr/local/share/ca-certificates/ && update-ca-certificates &>/dev/null
    is "a tag from the API" "$(kube-nodename print name --from '{tag:Name}-{instance-id}' 2>/dev/null)" "tools-$id"
    exits 0 "EC2 reports it" kube-nodename apply --node-ip ipv4
    systemctl start kubelet
    is_the_only_node "$PDN" "aws:///us-west-2a/$id"
    is "our flags" "$(kubelet_words | tail -n 3 | xargs)" \
        "--hostname-override=$PDN --provider-id=aws:///us-west-2a/$id --node-ip=192.0.2.10"
    node_field "$PDN" .metadata.uid >/var/lib/lab/uid

    echo renamed-by-dhcp >/etc/hostname
    systemctl --quiet disable lab-metadata
}

boot_2() {
    is "the hostname" "$(hostname)" renamed-by-dhcp
    exits 7 "" curl -s "$METADATA"
    is_alive "$PDN"
    is_the_only_node "$PDN" "aws:///us-west-2a/$(cat /var/lib/lab/meta-data/instance-id)"
    is "its UID" "$(node_field "$PDN" .metadata.uid)" "$(cat /var/lib/lab/uid)"
}
