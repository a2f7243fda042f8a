"""A real API server and etcd on loopback, for the benchmarks."""

import http.client
import json
import ssl
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

BINARY, KUBERNETES = sys.argv[1:3]
TOKEN = "bench-token"
API_SERVER = """kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir . --token-auth-file tokens
    --bind-address 127.0.0.1 --advertise-address 192.0.2.10 --service-cluster-ip-range 10.96.0.0/12
    --authorization-mode RBAC --service-account-issuer https://bench
    --service-account-key-file key --service-account-signing-key-file key"""
KUBECONFIG = f"""
current-context: c
clusters: [{{name: c, cluster: {{server: "https://127.0.0.1:6443", certificate-authority: apiserver.crt}}}}]
contexts: [{{name: c, context: {{cluster: c, user: c}}}}]
users: [{{name: c, user: {{token: {TOKEN}}}}}]
"""


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.kubeconfig = folder / "kubelet.conf"
        self.kubeconfig.write_text(KUBECONFIG)
        self.kubectl = [f"{KUBERNETES}/kubectl", f"--kubeconfig={self.kubeconfig}", f"--cache-dir={folder}/cache"]
        deadline = time.monotonic() + 120
        while subprocess.run([*self.kubectl, "get", "--raw=/readyz"], capture_output=True, check=False).returncode:
            assert time.monotonic() < deadline, "the API server did not start"
            time.sleep(1)
        context = ssl.create_default_context(cafile=folder / "apiserver.crt")
        self.connection = http.client.HTTPSConnection("127.0.0.1", 6443, context=context)

    def send(self, method: str, path: str, body: object = None) -> str:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": kind}
        self.connection.request(method, path, None if body is None else json.dumps(body), headers)
        reply = self.connection.getresponse()
        text = reply.read().decode()
        assert reply.status < http.client.MULTIPLE_CHOICES, text
        return text


@contextmanager
def cluster_in(folder: Path) -> Iterator[Cluster]:
    (folder / "tokens").write_text(f"{TOKEN},admin,admin,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", "key"], cwd=folder, check=True, capture_output=True)
    lines = ["etcd --unsafe-no-fsync", API_SERVER]
    servers = [subprocess.Popen(f"{KUBERNETES}/{it}".split(), cwd=folder, stderr=subprocess.DEVNULL) for it in lines]
    try:
        yield Cluster(folder)
    finally:
        for server in servers:
            server.kill()
            server.wait()
