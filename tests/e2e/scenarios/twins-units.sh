# shellcheck shell=bash
# Edits of kubelet's unit and the loss of our binary, beside a twin.
# shellcheck source=tests/e2e/node/twins.sh
source /lab/node/twins.sh

before_boot() { be_control_plane; }

set_extra_args() { echo "KUBELET_EXTRA_ARGS=$1" >"$(disk)/etc/default/kubelet"; }

restarts_with() { # FLAG
    restart_kubelet
    eventually "kubelet has $1" has_flag "$1"
    ! is_ours || exits 0 "" has_flag "--hostname-override=$P-rack7"
}

a_command_in_override_conf_sets_the_hostname() {
    replace_worker "$P-template" && override "ExecStartPre=/usr/bin/hostname $P-rack7"
    systemctl --root "$(disk)" --quiet disable kubelet
    power_on "$N" && get_package && join
    works_as "$P-rack7"
}

override_conf_adds_an_environment_file() {
    echo KUBELET_EXTRA_ARGS=--max-pods=70 >"$(disk)/etc/kubelet-extra.env"
    override EnvironmentFile=/etc/kubelet-extra.env
    restarts_with --max-pods=70
}

an_edit_counts_in_a_hardened_unit() {
    local pods=71 setting
    for setting in ExecStartPre= $'ProtectSystem=strict\nReadWritePaths=/var/lib/kubelet /var/log /run/containerd -/usr/libexec' \
        $'NoExecPaths=/\nExecPaths=/opt/kubernetes /usr/lib /usr/sbin /usr/bin/systemd-run /usr/bin/mount'; do
        override "$setting"
        for _ in 1 2; do set_extra_args "--max-pods=$((++pods))" && restarts_with "--max-pods=$pods"; done
        works_as "$P-rack7"
    done
    override ""
}

# Systemd before 231 drops the lines with a +, and sets no INVOCATION_ID.
an_old_systemd_is_played() {
    local drop_in
    is_ours || return 0
    drop_in=$(disk)/etc/systemd/system/kubelet.service.d/zzzz-kube-nodename.conf
    cp "$drop_in" /io/drop-in && sed -i -E '/^Exec[A-Za-z]+=-?\+/d' "$drop_in" && override UnsetEnvironment=INVOCATION_ID
    for pods in 80 81; do set_extra_args "--max-pods=$pods" && restarts_with "--max-pods=$pods"; done
    cp /io/drop-in "$drop_in" && override ""
}

the_binary_crashes_or_is_deleted() {
    local binary
    binary=$(disk)/usr/bin/kube-nodename
    # shellcheck disable=SC2016 # for the script
    ! is_ours || printf '#!/bin/sh\nkill -SEGV $$\n' >"$binary"
    set_extra_args --max-pods=90 && restart_kubelet
    eventually "kubelet has the edit" has_flag --max-pods=90
    rm -f "$binary" && restart_kubelet
    works_as "$P-rack7"
}

repair_is_run_from_a_build_folder_and_then_the_charts_round() {
    replace_worker "$P-built" && power_on "$N" && join && is_alive "$P-built"
    if is_ours; then
        sh_on 'install -D /lab/kube-nodename /root/build/kube-nodename'
        exits 0 "" on "$N" /root/build/kube-nodename repair --yes
        exits 0 "" on "$N" /lab/kube-nodename agent round protect "$P-built"
        exits 1 "" sh_on 'systemctl cat kubelet | grep /root/build'
        sh_on 'rm -r /root/build'
    fi
    restart_kubelet
    ! is_ours || eventually "it is protected" has_flag "--hostname-override=$P-built"
    works_as "$P-built"
}

boot_1() {
    open_for_workers
    both a_command_in_override_conf_sets_the_hostname
    both override_conf_adds_an_environment_file
    both an_edit_counts_in_a_hardened_unit
    both an_old_systemd_is_played
    both the_binary_crashes_or_is_deleted
    both repair_is_run_from_a_build_folder_and_then_the_charts_round
}
