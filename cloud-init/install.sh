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
