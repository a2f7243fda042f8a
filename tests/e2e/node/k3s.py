#!/usr/bin/env python3
"""A stand-in for `k3s agent`: it merges the configuration as k3s documents, has a certificate issued for the name that
results, and becomes the real kubelet. As k3s's server does, it refuses a known name that comes with another password."""

import argparse
import os
import secrets
import socket
import subprocess
import sys
from pathlib import Path

import yaml

MAIN = Path("/etc/rancher/k3s/config.yaml")
AGENT = Path("/var/lib/rancher/k3s/agent")
NODE = Path("/etc/rancher/node")
# Stands for the Secrets NAME.node-password.k3s.
PASSWORDS = Path("/var/lib/lab/node-passwords")
PKI = "/var/lib/lab/control-plane/pki"


def flags_from_files() -> list[str]:
    """A later key replaces an earlier one, and `KEY+` appends."""
    drop_ins = sorted(path for path in Path(f"{MAIN}.d").glob("*") if path.suffix in (".yaml", ".yml"))
    merged: dict[str, list[object]] = {}
    for path in [MAIN] * MAIN.exists() + drop_ins:
        for key, value in (yaml.safe_load(path.read_text()) or {}).items():
            earlier = merged.get(key[:-1], []) if key.endswith("+") else []
            merged[key.rstrip("+")] = earlier + (value if isinstance(value, list) else [value])
    return [f"--{key}={value}" for key, values in merged.items() for value in values]


def kept(file: Path, first_value: str) -> str:
    """The file's content, which is written only if there is none."""
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(first_value)
    return file.read_text()


def issue_credentials(name: str) -> None:
    AGENT.mkdir(parents=True, exist_ok=True)
    password = kept(NODE / "password", secrets.token_hex(16))
    if kept(PASSWORDS / name, password) != password:
        sys.exit(f"Node password rejected, duplicate hostname or contents of '{NODE}/password' may not match")
    certificate, key = AGENT / "client-kubelet.crt", AGENT / "client-kubelet.key"
    request = (
        f"openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -CA {PKI}/ca.crt -CAkey {PKI}/ca.key"
    )
    subject = f"-subj /O=system:nodes/CN=system:node:{name} -out {certificate} -keyout {key}"
    subprocess.run(f"{request} {subject}".split(), check=True, capture_output=True)
    (AGENT / "kubelet.kubeconfig").write_text(f"""
current-context: local
clusters: [{{name: local, cluster: {{server: "https://192.0.2.10:6443", certificate-authority: {PKI}/ca.crt}}}}]
contexts: [{{name: local, context: {{cluster: local, user: user}}}}]
users: [{{name: user, user: {{client-certificate: {certificate}, client-key: {key}}}}}]
""")


parser = argparse.ArgumentParser()
parser.add_argument("--node-name", default=os.environ.get("K3S_NODE_NAME") or socket.gethostname())
parser.add_argument("--with-node-id", default="False")
parser.add_argument("--server")
for list_flag in ("--node-ip", "--node-label", "--kubelet-arg"):
    parser.add_argument(list_flag, action="append", default=[])
options = parser.parse_args(flags_from_files() + sys.argv[2:])
if options.with_node_id == "True":
    options.node_name += "-" + kept(NODE / "id", secrets.token_hex(4))
issue_credentials(options.node_name.lower())

flags = {
    "config": "/var/lib/kubelet/config.yaml",
    "rotate-certificates": "false",
    "kubeconfig": f"{AGENT}/kubelet.kubeconfig",
    "hostname-override": options.node_name,
    "node-ip": ",".join(options.node_ip) or "192.0.2.10",
    "node-labels": ",".join(options.node_label),
}
flags.update(argument.split("=", 1) for argument in options.kubelet_arg)
# This link to kubelet gives the process the name that it has in k3s.
os.execv("/usr/local/bin/k3s-agent", ["k3s agent", *(f"--{key}={value}" for key, value in flags.items())])
