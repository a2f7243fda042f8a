# shellcheck shell=bash
# On each cloud's fake, at the real address inside this container: a client that we did not write reads what we read,
# and a real kubelet registers with the right name, provider ID and address.

before_boot() {
    install_binary
    join_with_token
    sed -i /^DefaultEnvironment/d /etc/systemd/system.conf.d/lab.conf
    echo 169.254.169.254 metadata.google.internal >>/etc/hosts
    echo os-hostname >/etc/hostname
}

boot_1() {
    local address fixture cloud name
    for address in 169.254.169.254 169.254.42.42 100.100.100.200; do ip address add $address/32 dev lo; done
    ip route add default dev eth0
    systemd-run --quiet python3 /lab/node/cloud.py
    for fixture in /lab/fixtures/clouds/*.json; do
        be_on "$fixture"
        cloud=$(field "it['cloud']") name=$(field "it['expected']['name']")
        kube-nodename apply --node-ip ipv4 >/dev/null 2>&1 || fail "$fixture: $(kube-nodename explain 2>&1)"
        # Some have no metadata service.
        [ "$(field "len(it['paths'])")" = 0 ] || is "$cloud, read by another client" \
            "$(PYTHONPATH=/opt/extra/python python3 /lab/node/other_clients.py "$cloud")" \
            "$(kube-nodename explain -o json | python3 -c "import json, sys
it = json.load(sys.stdin)['facts']['instance']['value']
print(it.get('id') or it['uuid'], it.get('hostname') or it['local_hostname'])")"
        systemctl start kubelet
        is_the_only_node "$name" "$(field "'' if 'id_is_the_controllers' in it['expected'] else it['expected']['provider_id']")"
        leave_cluster
    done
}
