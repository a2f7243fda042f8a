# shellcheck shell=bash
# One table of kubeconfigs and proxy variables. `audit` reaches the API server exactly where the real kubectl does.

before_boot() {
    install_binary
    echo '127.0.0.1 localhost' >/etc/hosts
    echo '192.0.2.10 kubernetes kubernetes.default.svc' >>/etc/hosts
}

# PYTHON edits the administrator's kubeconfig, which is `config`, with `cluster` and `user` in it.
row() { # EXPECTED PYTHON [VARIABLE...]
    local theirs=works ours=works
    kubectl config view --raw -o json | python3 -c "
import base64, json, sys, textwrap
config = json.load(sys.stdin)
cluster, user = config['clusters'][0]['cluster'], config['users'][0]['user']
cluster['server'] = 'https://kubernetes.default.svc:6443'
$2
print(json.dumps(config))" >/tmp/config
    env "${@:3}" kubectl --kubeconfig /tmp/config --request-timeout 2s get --raw /api/v1/nodes &>/dev/null </dev/null || theirs=fails
    env "${@:3}" kube-nodename audit --kubeconfig /tmp/config --timeout 2s 2>/tmp/log | grep ^Result >/dev/null || [ "${PIPESTATUS[1]}" = 0 ] || ours=fails
    is "kubectl and ours, with $2 ${*:3}" "$theirs $ours" "$1 $1"
}

boot_1() {
    local dead=HTTPS_PROXY=http://127.0.0.1:9 list
    row works pass
    row works "user['client-key-data'] = textwrap.fill(user['client-key-data'])"
    row works "cluster['certificate-authority-data'] = textwrap.fill(cluster['certificate-authority-data'])"
    row works "open('/tmp/key', 'wb').write(base64.b64decode(user['client-key-data'])); user.update({'client-key-data': '', 'client-key': 'key'})"
    row works "cluster['tls-server-name'] = ''"
    row works "cluster['proxy-url'] = ''"
    row works "config['contexts'].append({'name': 'unused', 'context': {'user': 'nobody'}})"
    row works "config['users'] += [{'name': str(number), 'user': {'token': 'x' * 2000}} for number in range(1000)]"
    row works "user.clear(); user['token'] = 'lab-token'"
    row fails "cluster['tls-server-name'] = 'other'"
    row fails "config['current-context'] = 'unknown'"
    row fails "user.clear(); user['token'] = 'wrong'"
    row fails "cluster['proxy-url'] = 'http://127.0.0.1:9'" NO_PROXY=svc
    row fails pass $dead
    row fails pass https_proxy=127.0.0.1:9
    row works pass HTTP_PROXY=http://127.0.0.1:9 ALL_PROXY=http://127.0.0.1:9
    for list in default.svc .svc '*.svc' '<local>,, DEFAULT.svc' kubernetes.default.svc:6443 '*'; do row works pass $dead "NO_PROXY=$list"; done
    for list in efault.svc '<local>' .kubernetes.default.svc kubernetes.default.svc:443 192.0.2.0/24; do row fails pass $dead "NO_PROXY=$list"; done
    row works "cluster['server'] = 'https://192.0.2.10:6443'" $dead no_proxy=192.0.2.0/24
}
