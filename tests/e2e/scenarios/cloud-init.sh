# shellcheck shell=bash
# Real cloud-init installs from a NoCloud seed, on a machine whose kubelet would otherwise register at once.

seed() { # INSTANCE OPTION...
    put "$SEED/meta-data" "{instance-id: $1, local-hostname: set-by-cloud-init}"
    /lab/kube-nodename generate cloud-init --url "$METADATA/kube-nodename" "${@:2}" >"$SEED/user-data"
    exits 0 "Valid" cloud-init schema --config-file "$SEED/user-data"
}

before_boot() {
    be_ec2_instance "$ID" ip-192-0-2-10.corp.example
    enable_cloud_init
    exits 0 "Valid" cloud-init schema --config-file /lab/cloud-init/user-data.yaml
    seed wrong-hash --sha256 "$(printf %064d 0)" --node-ip ipv4
}

boot_1() {
    exits 1 "status: error" cloud-init status --wait
    exits 0 "" grep -q "nothing was installed" /var/log/cloud-init-output.log
    is "what a wrong hash installed" "$(find /usr/local /etc -name '*kube-nodename*')" ""

    # Back to an image that has never booted.
    cloud-init clean --logs
    seed first-boot --from "tag:it's \$(not) \"set\",private-dns" --ec2-api off --node-ip ipv4
    join_with_token
    systemctl --quiet enable kubelet
}

boot_2() {
    is_the_only_node "$PDN" "aws:///us-west-2a/$ID"
    is "the hostname" "$(hostname)" set-by-cloud-init
    is "the sandboxed boot unit" "$(systemctl is-active kube-nodename)" active
    is "kubelet's restarts" "$(systemctl show --property NRestarts --value kubelet)" 0
    exits 0 "" grep -qF "it's \$(not)" /etc/kube-nodename.toml
}

boot_3() {
    is_alive "$PDN"
    is "the sandboxed boot unit" "$(systemctl is-active kube-nodename)" active
    is "downloads on a later boot" "$(journalctl -b -u lab-metadata | grep -c /kube-nodename)" 0
    is "ordering cycles" "$(journalctl | grep -ci 'ordering cycle')" 0
    is "what systemd-analyze verify says" \
        "$(systemd-analyze verify --man=no kube-nodename.service kubelet.service cloud-init.target 2>&1)" ""
}
