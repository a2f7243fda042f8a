"""`audit` on 5,000 Nodes in a real API server, beside kubectl, and on files. Run it with `benches/run`."""

import http.client
import json
import ssl
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BINARY, KUBERNETES = sys.argv[1:3]
TOKEN = "bench-token"
ROUNDS = 7


def node(number: int) -> dict[str, object]:
    """About 10 kB, most of it the list of images, as on a real node."""
    ip = f"10.{number >> 16}.{number >> 8 & 255}.{number & 255}"
    name = f"ip-{ip.replace('.', '-')}.us-west-2.compute.internal"
    labels = {f"example.com/label-{index}": f"value-{index}" for index in range(14)} | {"kubernetes.io/hostname": name}
    images = [
        {
            "names": [f"registry.example/team/image-{n}@sha256:{n:064x}", f"registry.example/team/image-{n}:v1.2.3"],
            "sizeBytes": 10**8,
        }
        for n in range(41)
    ]
    conditions = [
        {
            "type": kind,
            "status": str(kind == "Ready"),
            "reason": f"Kubelet{kind}",
            "lastHeartbeatTime": "2026-01-01T00:00:00Z",
        }
        for kind in ("MemoryPressure", "DiskPressure", "PIDPressure", "Ready")
    ]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "spec": {"providerID": f"aws:///us-west-2a/i-{number:017x}"},
        "status": {
            "addresses": [{"type": "InternalIP", "address": ip}, {"type": "Hostname", "address": name}],
            "conditions": conditions,
            "images": images,
            "nodeInfo": {"kubeletVersion": "v1.34.3", "systemUUID": f"{number:032x}"},
        },
    }


def compare(cases: dict[str, list[str]]) -> None:
    """The cases take turns, so that noise hits them alike."""
    runs: dict[str, list[tuple[float, float]]] = {label: [] for label in cases}
    for _ in range(ROUNDS):
        for label, command in cases.items():
            start = time.monotonic()
            timed = ["/usr/bin/time", "-f", "%M", *command]
            report = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True).stderr
            runs[label].append((time.monotonic() - start, int(report.split()[-1]) * 1024 / 1e6))
    for label, results in runs.items():
        seconds, megabytes = zip(*results, strict=True)
        print(f"{label:<36} {statistics.median(seconds):>7.2f} s {max(megabytes):>7.1f} MB", flush=True)


def start_cluster(folder: Path) -> list[subprocess.Popen[bytes]]:
    (folder / "tokens").write_text(f"{TOKEN},admin,admin,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", "key"], cwd=folder, check=True, capture_output=True)
    api_server = """kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir . --token-auth-file tokens
        --bind-address 127.0.0.1 --advertise-address 192.0.2.10 --service-cluster-ip-range 10.96.0.0/12
        --authorization-mode RBAC --service-account-issuer https://bench
        --service-account-key-file key --service-account-signing-key-file key"""
    lines = ["etcd --unsafe-no-fsync", api_server]
    return [subprocess.Popen(f"{KUBERNETES}/{line}".split(), cwd=folder, stderr=subprocess.DEVNULL) for line in lines]


def from_api_server(folder: Path) -> None:
    (folder / "kubeconfig").write_text(f"""
current-context: c
clusters: [{{name: c, cluster: {{server: "https://127.0.0.1:6443", certificate-authority: apiserver.crt}}}}]
contexts: [{{name: c, context: {{cluster: c, user: c}}}}]
users: [{{name: c, user: {{token: {TOKEN}}}}}]
""")
    kubeconfig = f"--kubeconfig={folder}/kubeconfig"
    kubectl = [f"{KUBERNETES}/kubectl", kubeconfig, f"--cache-dir={folder}/cache", "get"]
    deadline = time.monotonic() + 120
    while subprocess.run([*kubectl, "--raw=/readyz"], capture_output=True, check=False).returncode:
        assert time.monotonic() < deadline, "the API server did not start"
        time.sleep(1)
    connection = http.client.HTTPSConnection(
        "127.0.0.1", 6443, context=ssl.create_default_context(cafile=folder / "apiserver.crt")
    )
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    for number in range(5000):
        connection.request("POST", "/api/v1/nodes", json.dumps(node(number)), headers)
        reply = connection.getresponse()
        body = reply.read()
        assert reply.status == http.client.CREATED, body
    print(f"\n5,000 Nodes of {len(body) / 1000:.1f} kB, median of {ROUNDS}")
    audit = [BINARY, "audit", kubeconfig, f"--root={folder}", "--dns-server=none", "--strict"]
    compare({"kubectl get nodes -o json": [*kubectl, "nodes", "-o", "json"], "audit, from the API server": audit})


def from_files(folder: Path) -> None:
    cases = {}
    for count in (5000, 50_000):
        path = folder / f"{count}.json"
        path.write_text(
            '{"kind": "List", "items": [' + ",".join(json.dumps(node(number)) for number in range(count)) + "]}"
        )
        cases[f"audit, {count} from {path.stat().st_size // 10**6} MB of JSON"] = [
            BINARY,
            "audit",
            f"--nodes={path}",
            "--strict",
        ]
    compare(cases)


with tempfile.TemporaryDirectory() as scratch:
    servers = start_cluster(Path(scratch))
    try:
        from_api_server(Path(scratch))
    finally:
        for server in servers:
            server.kill()
            server.wait()
    from_files(Path(scratch))
