# shellcheck shell=bash
# The real Ignition provisions a root from a generated config, and that root's first boot registers the right name.

ignite() { # CONFIG
    local stage
    rm -f /run/ignition.json
    for stage in fetch files; do
        IGNITION_CONFIG_FILE=$1 /usr/lib/dracut/modules.d/30ignition/ignition -platform file -stage $stage -root /sysroot \
            -log-to-stdout || return
    done
}

before_boot() {
    be_ec2_instance "$ID" ip-192-0-2-10.corp.example
    join_with_token
    systemctl --quiet enable kubelet
    for example in /lab/ignition/*.ign; do exits 0 "" ignition-validate "$example"; done

    # Debian's build always ends by relabelling for SELinux, which this root does not have.
    put /etc/selinux/config SELINUXTYPE=none
    ln -s /bin/true /usr/sbin/setfiles

    python3 /lab/node/metadata.py 2>/dev/null &
    eventually "the binary is served" curl -fs -o /dev/null "$METADATA/kube-nodename"
    local generate=(/lab/kube-nodename generate ignition --os flatcar --url "$METADATA/kube-nodename" --ec2-api off --node-ip ipv4)
    "${generate[@]}" --sha256 "$(printf %064d 0)" >/tmp/wrong.ign
    exits 1 "hash verification failed" ignite /tmp/wrong.ign
    # Ignition writes shallow paths first, so the options are in place by the time that it gives up on the machine.
    rm /sysroot/etc/kube-nodename.toml
    is "what a wrong hash installed" "$(find /sysroot/{opt/bin,etc} -name '*kube-nodename*' 2>/dev/null)" ""

    "${generate[@]}" >/tmp/right.ign
    exits 0 "" ignition-validate /tmp/right.ign
    exits 0 "" ignite /tmp/right.ign
    kill %1
    # Ignition enables units by preset, which systemd applies on a machine's first boot.
    echo uninitialized >/etc/machine-id
    # The presets enable this too, and it would wait for links that the lab sets up without networkd.
    systemctl --quiet mask systemd-networkd-wait-online
}

boot_1() {
    is_the_only_node "$PDN" "aws:///us-west-2a/$ID"
    is "the sandboxed boot unit" "$(systemctl is-active kube-nodename)" active
    is "kubelet's restarts" "$(systemctl show --property NRestarts --value kubelet)" 0
    is "what systemd-analyze verify says" "$(systemd-analyze verify --man=no kube-nodename.service kubelet.service 2>&1)" ""
}
