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

field() { python3 -c "import json; it = json.load(open('/var/lib/lab/cloud.json')); print($1)"; }

be_on() { # FIXTURE
    cp "$1" /var/lib/lab/cloud.json
    rm -f /var/lib/lab/dmi/*
    field "*(f'{key} {value}' for key, value in it['dmi'].items()), sep='\n'" |
        while read -r key value; do put "/var/lib/lab/dmi/$key" "$value"; done
}

boot_1() {
    local fixture cloud name
    ip address add 169.254.169.254/32 dev lo
    systemd-run --quiet python3 /lab/node/cloud.py
    for fixture in /lab/fixtures/clouds/*.json; do
        be_on "$fixture"
        cloud=$(field "it['cloud']") name=$(field "it['expected']['name']")
        kube-nodename apply --node-ip ipv4 >/dev/null 2>&1 || fail "$fixture: $(kube-nodename explain 2>&1)"
        # vSphere has no metadata service.
        [ "$cloud" = vsphere ] || is "$cloud, read by another client" \
            "$(PYTHONPATH=/opt/extra/python python3 /lab/node/other_clients.py "$cloud")" \
            "$(kube-nodename explain -o json | python3 -c "import json, sys
it = json.load(sys.stdin)['facts']['instance']['value']
print(it.get('id') or it['uuid'], it.get('hostname') or it['local_hostname'])")"
        systemctl start kubelet
        is_the_only_node "$name" "$(field "it['expected']['provider_id']")"
        leave_cluster
    done
}
