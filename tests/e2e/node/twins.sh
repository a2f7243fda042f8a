# shellcheck shell=bash
# Two workers that live the same life. Worker 21 is ours, and gets the package; worker 22 is its twin, and does not.
# A function that `both` plays has N, and P as the prefix of its hostnames.

# shellcheck source=tests/e2e/node/workers.sh
source /lab/node/workers.sh

both() { # FUNCTION
    local ours twin status=0
    echo "-- ${1//_/ }"
    (trap - EXIT && N=21 P=ours "$1") &>/io/ours.log &
    ours=$!
    (trap - EXIT && N=22 P=twin "$1") &>/io/twin.log &
    twin=$!
    wait "$ours" || status=1
    wait "$twin" || status=1
    sed 's/^/ours: /' /io/ours.log && sed 's/^/twin: /' /io/twin.log
    [ "$status" = 0 ] || fail "${1//_/ }"
}

is_ours() { [ "$N" != 22 ]; }
sh_on() { on "$N" bash -c "$1"; }
disk() { echo "/run/workers/$N"; }
own_nodes() { kubectl get nodes -o name | cut -d/ -f2 | { grep -E "^($P-|ip-192-0-2-$N)" || true; } | xargs; }

# A new machine in the place of the last, with the cluster rid of its Nodes.
replace_worker() { # HOSTNAME
    if [ -e "/io/workers/$N" ]; then
        switch_off
        umount --lazy "$(disk)" && ip link delete "to-$N" && ip netns delete "worker-$N" && rm -rf "/io/workers/$N"
        own_nodes | xargs -r kubectl delete node >/dev/null
    fi
    new_worker "$N" "$1"
    sed -i s/RestartSec=10/RestartSec=2/ "$(disk)/usr/lib/systemd/system/kubelet.service"
}

be_on_ec2() { # INSTANCE-ID [ADDRESS'S LAST NUMBER]
    local lab host=${2:-$N}
    lab=$(disk)/var/lib/lab
    put "$lab/dmi/sys_vendor" 'Amazon EC2'
    put "$lab/dmi/board_asset_tag" "$1"
    put "$lab/meta-data/instance-id" "$1"
    put "$lab/meta-data/local-hostname" "ip-192-0-2-$host.us-west-2.compute.internal"
    put "$lab/meta-data/local-ipv4" "192.0.2.$host"
    put "$lab/meta-data/placement/region" us-west-2
    put "$lab/meta-data/placement/availability-zone" us-west-2a
    cp /etc/systemd/system/lab-metadata.service "$(disk)/etc/systemd/system/"
    systemctl --root "$(disk)" --quiet enable lab-metadata
}

switch_off() {
    power_off "$N"
    eventually "worker $N is off" test ! -e "/run/systemd/transient/worker-$N.service"
}

reboot_worker() { switch_off && power_on "$N"; }
new_board() { put "$(disk)/var/lib/lab/dmi/product_uuid" "424200$N-5678-9abc-def0-12345678$1"; }
get_package() { ! is_ours || sh_on 'dpkg -i /lab/*-1_*.deb && systemctl is-enabled kube-nodename' &>"/io/package-$N.log" || fail "$(cat "/io/package-$N.log")"; }
# shellcheck disable=SC2120 # one scenario gives it options
join() { on "$N" timeout 120 "${JOIN[@]}" "$@" &>"/io/join-$N.log" || fail "join $*: $(tail -n 5 "/io/join-$N.log")"; }
leave() { on "$N" kubeadm reset --force &>/dev/null; }
override() { put "$(disk)/etc/systemd/system/kubelet.service.d/override.conf" "[Service]"$'\n'"$1"$'\n'; }
restart_kubelet() { sh_on 'systemctl daemon-reload && systemctl restart kubelet'; }
# shellcheck disable=SC2016 # for the worker's shell
has_flag() { sh_on 'tr "\0" "\n" </proc/$(systemctl show --property MainPID --value kubelet)/cmdline' | grep -xF -- "$1"; }
runs_kubelet() { has_flag /usr/bin/kubelet; }

works_as() { # NAME: that is its only Node
    is_alive "$1"
    is "its Nodes" "$(own_nodes)" "$1"
}
