#cloud-config
merge_how: dict(no_replace,recurse_list)+list(append)+str()
bootcmd:
- &kube-nodename
  - sh
  - -c
  - |
    #!/bin/sh
    # Installs kube-nodename, once for each instance. Nothing is installed unless the hash matches.
    set -eu
    url=$1 hash=${2#sha256:} config=$3 drop_in=$4 unit=$5 units=$6
    mark=/var/lib/cloud/instance/kube-nodename.installed
    [ ! -e "$mark" ] || exit 0
    if [ $# -gt 6 ] && [ "$(uname -m)" = aarch64 ]; then url=$7 hash=${8#sha256:}; fi

    umask 022
    download=$(mktemp)
    trap 'rm -f "$download"' EXIT
    if command -v curl >/dev/null; then
        curl -fsSL --globoff --connect-timeout 10 --max-time 120 --retry 5 --retry-connrefused -o "$download" "$url"
    else
        wget -q --timeout 10 --tries 6 --retry-connrefused -O "$download" "$url"
    fi
    if ! echo "$hash  $download" | sha256sum --check --status; then
        echo "kube-nodename: the download does not have the SHA-256 hash $hash; nothing was installed" >&2
        exit 1
    fi

    put() { mkdir -p "${1%/*}" && printf %s "$2" >"$1" && chmod 644 "$1"; }
    install -D -m 755 "$download" /usr/local/bin/kube-nodename
    [ -z "$config" ] || put /etc/kube-nodename.toml "$config"
    for name in $units; do put "/etc/systemd/system/$name.d/zzzz-kube-nodename.conf" "$drop_in"; done
    put /etc/systemd/system/kube-nodename.service "$unit"
    # This boot's transaction was made before these files existed.
    systemctl daemon-reload
    systemctl enable --now --no-block kube-nodename.service
    touch "$mark"
  - kube-nodename-install
  - https://downloads.example/kube-nodename
  - sha256:0000000000000000000000000000000000000000000000000000000000000000
  - |
    node-ip = "ipv4"
  - |
    # Hands kubelet its node name. This file holds no name, so it is safe in an image. It must sort last.
    [Service]
    # Systemd reads this file anew for each command, so ExecStart sees what pre-start wrote.
    EnvironmentFile=-/run/kube-nodename/kubelet.env
    # With the last output gone, pre-start gets the operator's own KUBELET_EXTRA_ARGS.
    ExecStartPre=-+/bin/rm -f /run/kube-nodename/kubelet.env
    ExecStopPost=-/bin/rm -f /run/kube-nodename/kubelet.env
    # Exit codes 1 to 4 hold kubelet until its Restart= tries again. Any other is a failure to run, which stops nothing.
    ExecStartPre=+/bin/sh -c '"$$0" pre-start; code=$$?; [ $$code -gt 4 ] || exit $$code' /usr/local/bin/kube-nodename
    # Systemd before 231 drops the lines with a +, and sets no INVOCATION_ID. A sandbox may forbid this line, so it holds by waiting.
    ExecStartPre=-/bin/sh -c 'while [ -z "$$INVOCATION_ID" ]; do "$$0" pre-start; case $$? in [1-4]) sleep 10 ;; *) break; esac; done' /usr/local/bin/kube-nodename
  - |
    # Saves the name at boot for what needs it before kubelet: kubeadm, kube-proxy, and the hostname under set-hostname.
    # Kubelet does not depend on this unit: its drop-in chooses and saves at each start.
    [Unit]
    Description=Choose and save the Kubernetes node name
    Wants=network-online.target
    # cloud-init has set the hostname by cloud-config.target. Waiting for cloud-final would make a cycle with kubelet.
    After=network-online.target cloud-config.target
    # cloud-final runs the user's own runcmd.
    Before=cloud-final.service kubelet.service k3s.service k3s-agent.service rke2-server.service rke2-agent.service
    Before=k0sworker.service k0scontroller.service snap.microk8s.daemon-kubelite.service

    [Service]
    Type=oneshot
    RemainAfterExit=yes
    ExecStart=/usr/local/bin/kube-nodename apply

    # It writes the name, its configuration and the drop-in in /etc, node.env in /run, and the pin beside kubelet's credentials.
    ProtectSystem=strict
    ReadWritePaths=/etc -/var/lib/kubelet -/var/lib/rancher -/var/lib/k0s
    RuntimeDirectory=kube-nodename
    RuntimeDirectoryPreserve=yes
    # It reads kubelet's files whoever owns them, and a config drive from any disk.
    # CAP_SYS_ADMIN sets the hostname. The filters below keep it from mounts and namespaces.
    CapabilityBoundingSet=CAP_DAC_OVERRIDE CAP_SYS_ADMIN
    DevicePolicy=closed
    DeviceAllow=block-* r
    # Netlink lists the interfaces; a Unix socket reaches systemd.
    RestrictAddressFamilies=AF_INET AF_INET6 AF_NETLINK AF_UNIX
    # ProtectHostname= would hide a late hostname, and ProtectProc= the running kubelet.
    ProtectHome=read-only
    ProtectControlGroups=yes
    ProtectKernelLogs=yes
    ProtectKernelModules=yes
    ProtectKernelTunables=yes
    PrivateTmp=yes
    NoNewPrivileges=yes
    LockPersonality=yes
    MemoryDenyWriteExecute=yes
    RestrictNamespaces=yes
    RestrictRealtime=yes
    RestrictSUIDSGID=yes
    SystemCallArchitectures=native
    SystemCallFilter=@system-service sethostname
    SystemCallErrorNumber=EPERM

    [Install]
    WantedBy=multi-user.target
  - kubelet.service
- trap 'test -e /var/lib/cloud/instance/kube-nodename.installed || exit 1' EXIT
random_seed:
  command: *kube-nodename
  command_required: true
