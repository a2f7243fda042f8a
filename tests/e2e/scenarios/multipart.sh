# shellcheck shell=bash
# Real cloud-init merges our part with another that has a bootcmd, in either order.

before_boot() { be_ec2_instance "$ID" "$PDN"; }

provision_with() { # PART...
    rm -f /usr/local/bin/kube-nodename /run/theirs-ran
    cloud-init clean --logs
    seed_parts "$@"
    { cloud-init init --local; cloud-init init; } &>/dev/null || true
    is "whether their bootcmd ran, in $*" "$(ls /run/theirs-ran)" /run/theirs-ran
}

errors() { python3 -c "import json; print(len(json.load(open('/run/cloud-init/status.json'))['v1']['init']['errors']) > 0)"; }

boot_1() {
    local generate=(/lab/kube-nodename generate cloud-init --url "$METADATA/kube-nodename") order
    enable_cloud_init
    cd /tmp || return
    printf '#cloud-config\nbootcmd:\n- touch /run/theirs-ran\n' >theirs
    { cat theirs && echo 'merge_how: list(append)+dict(no_replace,recurse_list)'; } >appending
    for order in "ours theirs" "theirs ours" "ours appending"; do
        "${generate[@]}" --sha256 "$(printf %064d 0)" >ours
        # shellcheck disable=SC2086 # two words
        provision_with $order
        is "a failed install shows" "$(errors) $(ls /usr/local/bin)" "True "
        # The other architecture's download is left alone.
        "${generate[@]}" --arm64-url http://127.0.0.1:9/ --arm64-sha256 "$(printf %064d 0)" >ours
        # shellcheck disable=SC2086
        provision_with $order
        is "a good one installs" "$(errors) $(ls /usr/local/bin)" "False kube-nodename"
    done

    # A machine that says it is arm64 takes the second download, which is the only one with a right hash.
    printf '#!/bin/sh\necho aarch64\n' | install -m 755 /dev/stdin /usr/local/sbin/uname
    "${generate[@]}" --sha256 "$(printf %064d 0)" --arm64-url "$METADATA/kube-nodename" \
        --arm64-sha256 "$(sha256sum </lab/kube-nodename | cut -c 1-64)" >ours
    provision_with theirs ours
    is "on arm64" "$(errors) $(ls /usr/local/bin)" "False kube-nodename"
}
