# shellcheck shell=bash
# Real leases from dnsmasq, taken by systemd-networkd and dhclient, beside a twin: a late hostname, a changed one, and EC2 with two domains.
# shellcheck source=tests/e2e/node/twins.sh
source /lab/node/twins.sh

before_boot() { be_control_plane; }

mac_of() { ip -n "worker-$1" -o link show eth0 | grep -o 'ether [^ ]*' | cut -d' ' -f2; }
stop_dhcp() { systemctl stop lab-dhcp 2>/dev/null || true; }

serve() { # OPTION...
    local worker options=("${@/#/--dhcp-option=}")
    for worker in 21 22; do options+=("--dhcp-host=$(mac_of $worker),set:w$worker,192.0.2.$worker"); done
    stop_dhcp
    systemd-run --quiet --collect --unit lab-dhcp dnsmasq --keep-in-foreground --user=root --conf-file=/dev/null --port=0 \
        --interface=eth0 --bind-interfaces --no-ping --dhcp-authoritative --dhcp-ignore-clid --dhcp-ignore-names --leasefile-ro \
        --dhcp-range=192.0.2.0,static,255.255.255.0,1h "${options[@]}"
}

serve_hostnames() { serve "tag:w21,12,ours-$1" "tag:w22,12,twin-$1" 15,corp.example; }
has_hostname() { [ "$(on "$N" hostname)" = "$1" ]; }
takes_hostname() { on "$N" networkctl reconfigure eth0 && eventually "its hostname is $1" has_hostname "$1"; }

an_image_with_no_hostname_boots_before_dhcp_answers() {
    replace_worker "$P-image" && power_on "$N" && get_package
    put "$(disk)/etc/systemd/network/10-eth0.network" $'[Match]\nName=eth0\n[Network]\nDHCP=ipv4\nLinkLocalAddressing=no\nIPv6AcceptRA=no\n'
    sh_on 'rm -f /etc/hostname /etc/kubernetes/node* && systemctl --quiet enable systemd-networkd && systemctl --quiet disable systemd-networkd-wait-online'
    reboot_worker
    exits 0 "" has_hostname localhost
    exits 1 "" on "$N" test -e /etc/kubernetes/node
}

the_hostname_comes_late() { eventually "its hostname is $P-late" has_hostname "$P-late"; }

it_changes_before_the_join() {
    takes_hostname "$P-one" && join
    works_as "$P-one"
    ! is_ours || exits 0 "comes from DHCP option 12 (/run/systemd/netif/leases/" on "$N" kube-nodename explain
}

it_changes_after_the_join() {
    takes_hostname "$P-two" && restart_kubelet
    if is_ours; then
        works_as "$P-one"
        is "its label" "$(node_field "$P-one" '.metadata.labels.kubernetes\.io/hostname')" "$P-one"
    else
        eventually "it is locked out" worker_logs "$N" "node '$P-one' cannot read '$P-two'"
    fi
}

it_boots_before_dhcp_answers() { reboot_worker; }
the_first_hostname_comes_again() { ! is_ours || works_as "$P-one"; }

an_ec2_instance_is_made() {
    replace_worker "ip-192-0-2-$N" && be_on_ec2 "i-000000000000000$N"
    put "$(disk)/var/lib/lab/meta-data/local-hostname" "ip-192-0-2-$N.a.example b.example"
    echo KUBELET_EXTRA_ARGS=--cloud-provider=external >"$(disk)/etc/default/kubelet"
    put "$(disk)/etc/kube-nodename.toml" 'ec2-api = "off"'
    power_on "$N"
}

dhclient_takes_two_domains() {
    local name=ip-192-0-2-$N
    on "$N" dhclient -1 eth0 </dev/null &>/dev/null
    get_package
    if is_ours; then
        exits 0 "DHCP option 15 (/var/lib/dhcp/dhclient.leases) gives a.example" on "$N" kube-nodename explain
        is "its name by the second domain" "$(on "$N" kube-nodename print name --from metadata-hostname --domain b.example)" "$name.b.example"
        name+=.us-west-2.compute.internal
    fi
    join
    works_as "$name"
}

boot_1() {
    open_for_workers
    both an_image_with_no_hostname_boots_before_dhcp_answers
    serve_hostnames late && both the_hostname_comes_late
    serve_hostnames one && both it_changes_before_the_join
    serve_hostnames two && both it_changes_after_the_join
    stop_dhcp && both it_boots_before_dhcp_answers
    serve_hostnames one && both the_first_hostname_comes_again
    both an_ec2_instance_is_made
    serve "15,a.example b.example" && both dhclient_takes_two_domains
}
