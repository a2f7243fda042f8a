# shellcheck shell=bash
# A new node on AWS with a custom DHCP domain, and moto as the EC2 API.

PKI=/etc/kubernetes/pki

before_boot() {
    be_ec2_instance "$ID" ip-192-0-2-10.corp.example
    echo ip-192-0-2-10.corp.example >/etc/hostname
    echo DOMAINNAME=corp.example >/var/lib/lab/lease
    install_binary
    join_with_token
    systemctl --quiet enable kubelet
}

# Launches this machine in moto, and prints its instance ID.
launch() {
    PYTHONPATH=/opt/moto AWS_ACCESS_KEY_ID=lab AWS_SECRET_ACCESS_KEY=lab python3 - <<EOF
import boto3
ec2 = boto3.client("ec2", region_name="us-west-2", endpoint_url="$EC2", verify="$PKI/ca.crt")
vpc = ec2.create_vpc(CidrBlock="192.0.2.0/24")["Vpc"]["VpcId"]
subnet = ec2.create_subnet(VpcId=vpc, CidrBlock="192.0.2.0/24", AvailabilityZone="us-west-2a")["Subnet"]["SubnetId"]
tags = [{"ResourceType": "instance", "Tags": [{"Key": "Name", "Value": "Tools"}]}]
reply = ec2.run_instances(ImageId="ami-12c6146b", MinCount=1, MaxCount=1, SubnetId=subnet,
                          PrivateIpAddress="192.0.2.10", TagSpecifications=tags)
print(reply["Instances"][0]["InstanceId"])
EOF
}

boot_1() {
    systemd-run --quiet --unit moto --setenv PYTHONPATH=/opt/moto python3 -m moto.server -H 127.0.0.1 -p 5000 \
        -c $PKI/apiserver.crt -k $PKI/apiserver.key
    local wrong=ip-192-0-2-10.corp.example id
    eventually "the control registers as $wrong" kubectl get node $wrong
    is_alive $wrong
    is "the control's provider ID and IP" "$(node_field $wrong .spec.providerID)$(internal_ip $wrong)" ""
    systemctl stop kubelet
    kubectl delete node $wrong

    eventually "moto is up" curl -fs --cacert $PKI/ca.crt "$EC2/moto-api/"
    id=$(launch)
    be_ec2_instance "$id" $wrong
    exits 3 "invalid peer certificate" kube-nodename print name --timeout 5s
    cp $PKI/ca.crt /usr/local/share/ca-certificates/ && update-ca-certificates >/dev/null
    is "a tag from the API" "$(kube-nodename print name --from '{tag:Name}-{instance-id}')" "tools-$id"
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
