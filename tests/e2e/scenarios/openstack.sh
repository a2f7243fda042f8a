# shellcheck shell=bash
# An OpenStack node with a config drive and no metadata service, joined as kubeadm users do.

UUID=d8e02d56-2648-49a3-bf97-6be8f1204f38

before_boot() {
    echo worker-1.novalocal >/etc/hostname
    install_binary
    systemctl --quiet enable kubelet
}

boot_1() {
    local tree=/var/lib/lab/drive
    install -D /lab/fixtures/drives/meta_data.json $tree/openstack/latest/meta_data.json

    # Nova's other format, at its own size.
    mkfs.vfat -C -n config-2 /var/lib/lab/drive.img 65536 >/dev/null
    mcopy -s -i /var/lib/lab/drive.img $tree/openstack ::
    is "the name on a 64 MiB FAT drive" "$(kube-nodename print name --config-drive /var/lib/lab/drive.img)" worker-1

    # The default route decides between interfaces, and the primary address beats a virtual IP.
    ip address add 198.51.100.7/24 dev peer0
    ip address add 198.51.100.2/24 dev peer0
    ip route add default via 198.51.100.1
    is "the default route's address" "$(kube-nodename print node-ip --node-ip ipv4)" 198.51.100.7
    ip -4 address flush dev peer0

    mkdir -p /dev/disk/by-label
    genisoimage -quiet -ldots -allow-lowercase -allow-multidot -l -J -r -V config-2 -o /dev/disk/by-label/config-2 $tree
    exits 0 "--node-name worker-1" kube-nodename apply --node-ip ipv4
    join_as "$(kube-nodename print name)"
    is_the_only_node worker-1 "openstack:///$UUID"
}
