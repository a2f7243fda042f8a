# shellcheck shell=bash
# EC2 with no controller, beside a twin: no new name without a need.
# shellcheck source=tests/e2e/node/twins.sh
source /lab/node/twins.sh

before_boot() { be_control_plane; }

new_instance() { replace_worker "$1" && be_on_ec2 "i-000000000000000$N" && power_on "$N"; }
id_or_none() { ! is_ours || echo "aws:///us-west-2a/i-000000000000000$N"; }

a_join_under_a_hostname_that_was_set() {
    new_instance "ip-192-0-2-$N" && get_package
    on "$N" hostnamectl set-hostname "$P-gpu"
    join --node-name "$P-gpu"
    works_as "$P-gpu"
    is "its provider ID" "$(node_field "$P-gpu" .spec.providerID)" "$(id_or_none)"
}

an_address_in_etc_hosts_and_a_program_that_goes_by_the_hostname() {
    new_instance "ip-192-0-2-$N" && get_package
    on "$N" ip address add "10.8.0.$N/24" dev eth0
    echo "10.8.0.$N ip-192-0-2-$N" >>"$(disk)/etc/hosts"
    join
    works_as "ip-192-0-2-$N"
    is "its InternalIP" "$(internal_ip "ip-192-0-2-$N")" "10.8.0.$N"
    # As kube-proxy does, with the node's own credentials.
    exits 0 "ip-192-0-2-$N" on "$N" kubectl --kubeconfig /etc/kubernetes/kubelet.conf get node "$(on "$N" hostname)"
}

a_joined_node_gets_the_package_and_later_joins_again() {
    new_instance "ip-192-0-2-$N" && join
    is_alive "ip-192-0-2-$N"
    kubectl label node "ip-192-0-2-$N" role=db >/dev/null
    get_package && restart_kubelet && leave
    eventually "its Node is silent" is_silent "ip-192-0-2-$N"
    join
    works_as "ip-192-0-2-$N"
    is "its label" "$(node_field "ip-192-0-2-$N" .metadata.labels.role)" db
}

a_hostname_that_spells_another_instance() {
    is_ours || return 0
    local name=ip-192-0-2-$N.us-west-2.compute.internal
    new_instance ip-10-9-9-9 && get_package && join
    works_as "$name"
}

# Here the twin gets the package too, and both follow the README.
two_system_containers_on_one_instance() {
    replace_worker "$P-guest" && be_on_ec2 i-00000000000000099 99
    put "$(disk)/var/lib/lab/dmi/product_uuid" 42420099-5678-9abc-def0-123456789abc
    touch "$(disk)/var/lib/lab/is-container"
    power_on "$N"
    sh_on 'dpkg -i /lab/*-1_*.deb && kube-nodename apply --node-ip ipv4 --set-hostname' >/dev/null
    join
    works_as "$P-guest"
    is "its InternalIP" "$(internal_ip "$P-guest")" "192.0.2.$N"
}

boot_1() {
    open_for_workers
    both a_join_under_a_hostname_that_was_set
    both an_address_in_etc_hosts_and_a_program_that_goes_by_the_hostname
    both a_joined_node_gets_the_package_and_later_joins_again
    both a_hostname_that_spells_another_instance
    both two_system_containers_on_one_instance
}
