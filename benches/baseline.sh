#!/bin/sh
# What operators run today: five requests, one after another, then a file for kubelet.
set -eu
base=$AWS_EC2_METADATA_SERVICE_ENDPOINT/latest
token=$(curl -fsS -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60' "$base/api/token")
get() { curl -fsS -H "X-aws-ec2-metadata-token: $token" "$base/meta-data/$1"; }
id=$(get instance-id)
name=$(get local-hostname)
ip=$(get local-ipv4)
zone=$(get placement/availability-zone)
echo "KUBELET_EXTRA_ARGS=--hostname-override=$name --provider-id=aws:///$zone/$id --node-ip=$ip" >"$1"
