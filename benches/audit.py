"""`audit` on 5,000 Nodes in a real API server, beside kubectl, and on files. Run it with `benches/run`."""

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from api_server import BINARY, Cluster, cluster_in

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


def report(name: str, uid: str) -> str:
    """As a protected node publishes it."""
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    stamps = {"version": 1, "tool_version": "0.3.0", "time": now, "renew_after": now, "node_state": "0" * 16}
    marks = {"name": name, "node_uid": uid, "cloud": "aws", "boot_id": None, "machine_uuid": None}
    return json.dumps(stamps | marks | {"sound": True, "protection": "protected", "findings": []})


def from_api_server(cluster: Cluster, folder: Path) -> None:
    for number in range(5000):
        made = json.loads(cluster.send("POST", "/api/v1/nodes", node(number)))["metadata"]
        patch = {"metadata": {"annotations": {"kube-nodename/report": report(made["name"], made["uid"])}}}
        body = cluster.send("PATCH", f"/api/v1/nodes/{made['name']}", patch)
    print(f"\n5,000 Nodes of {len(body) / 1000:.1f} kB with their reports, median of {ROUNDS}")
    audit = [BINARY, "audit", f"--kubeconfig={cluster.kubeconfig}", f"--root={folder}", "--dns-server=none"]
    compare(
        {
            "kubectl get nodes -o json": [*cluster.kubectl, "get", "nodes", "-o", "json"],
            "audit, from the API server": [*audit, "--strict", "--require-protected"],
        }
    )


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
    with cluster_in(Path(scratch)) as running:
        from_api_server(running, Path(scratch))
    from_files(Path(scratch))
