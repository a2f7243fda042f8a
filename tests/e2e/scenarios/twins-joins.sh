# shellcheck shell=bash
# Joins that fail or stall, and disks that move, beside a twin.
# shellcheck source=tests/e2e/node/twins.sh
source /lab/node/twins.sh

before_boot() { be_control_plane; }

readmes_line() { { ! is_ours || on "$N" kube-nodename apply --node-ip ipv4 --set-hostname; } && on "$N" timeout 120 "${JOIN[@]}"; }
approve_serving() { kubectl get csr --no-headers | grep kubelet-serving | grep "node:$P-" | cut -d' ' -f1 | xargs kubectl certificate approve; }
delete_nodes() { own_nodes | xargs -r kubectl delete node >/dev/null; }

a_duplicate_hostname_fails_the_readmes_line() {
    replace_worker original && power_on "$N" && get_package
    exits 1 "already exists in the cluster" readmes_line
    leave
    on "$N" hostnamectl set-hostname "$P-own"
    exits 0 "" readmes_line
    works_as "$P-own"
    is "its hostname" "$(on "$N" hostname)" "$P-own"
}

a_join_stalls_and_the_hostname_is_corrected() {
    replace_worker "$P-ubuntu" && override Environment=HTTPS_PROXY=http://127.0.0.1:9 && power_on "$N" && get_package
    exits 124 "" on "$N" timeout 12 "${JOIN[@]}"
    override "" && sh_on "systemctl daemon-reload && hostnamectl set-hostname $P-right"
    join
    works_as "$P-right"
}

a_serving_certificate_is_left_behind() {
    sh_on 'echo serverTLSBootstrap: true >>/var/lib/kubelet/config.yaml' && restart_kubelet
    eventually "its request is approved" approve_serving
    eventually "it has a serving certificate" on "$N" test -e /var/lib/kubelet/pki/kubelet-server-current.pem
    sh_on "systemctl stop kubelet && rm -rf /etc/kubernetes/* /var/lib/kubelet/pki/kubelet-client* && hostnamectl set-hostname $P-renamed"
    delete_nodes && join
    works_as "$P-renamed"
}

a_reboot_with_a_new_uuid() {
    restart_kubelet && new_board 9aaa && reboot_worker
    PATIENCE=30 works_as "$P-renamed"
    ! is_ours || is "watches of the Lease" "$(worker_logs "$N" "to see whether another machine" | wc -l)" 1
}

etc_kubernetes_is_moved_aside_for_a_reboot() {
    on "$N" mv /etc/kubernetes /root/aside && reboot_worker
    eventually "kubelet has failed without it" worker_logs "$N" "command failed"
    on "$N" mv /root/aside /etc/kubernetes
    exits 0 "" on "$N" test -e /etc/kubernetes/kubelet.conf
    works_as "$P-renamed"
}

a_restore_under_a_new_hostname() {
    new_board 9bbb && echo "$P-restored" >"$(disk)/etc/hostname" && reboot_worker
    eventually "kubelet runs, and so do its static pods" runs_kubelet
    eventually "it is locked out" worker_logs "$N" "node '$P-renamed' cannot read '$P-restored'"
    is_ours || return 0
    exits 0 "" worker_logs "$N" "kube-nodename apply --name $P-renamed"
    on "$N" kube-nodename apply --name "$P-renamed" &>/dev/null && restart_kubelet
    works_as "$P-renamed"
}

user_data_sets_the_hostname_and_joins() {
    replace_worker localhost && power_on "$N" && get_package
    rm "$(disk)/etc/cloud/cloud-init.disabled"
    put "$(disk)/etc/cloud/cloud.cfg.d/99-lab.cfg" \
        '{datasource_list: [NoCloud, None], network: {config: disabled}, cloud_config_modules: [runcmd], ssh_genkeytypes: [], preserve_hostname: true}'
    put "$(disk)$SEED/meta-data" '{instance-id: lab}'
    printf '#cloud-config\nruncmd:\n- hostnamectl set-hostname %s\n- %s\n' "$P-late" "${JOIN[*]}" >"$(disk)$SEED/user-data"
    reboot_worker
    works_as "$P-late"
    exits 1 "" worker_logs "$N" "waiting for the OS hostname"
    exits 1 "" on "$N" systemctl is-failed kube-nodename
    is "waits of the boot unit" "$(on "$N" journalctl -b -u kube-nodename | grep -c waiting)" 0
}

boot_1() {
    open_for_workers
    new_worker 23 original && power_on 23 && quietly on 23 "${JOIN[@]}"
    eventually "the original is Ready" is_ready original
    both a_duplicate_hostname_fails_the_readmes_line
    is "the machine of the original" "$(node_field original .status.nodeInfo.systemUUID | cut -c 7-8)" 23
    power_off 23
    both a_join_stalls_and_the_hostname_is_corrected
    both a_serving_certificate_is_left_behind
    both a_reboot_with_a_new_uuid
    both etc_kubernetes_is_moved_aside_for_a_reboot
    both a_restore_under_a_new_hostname
    both user_data_sets_the_hostname_and_joins
}
