"""The chart's pod over 1,000 checks against a real API server, and what 5,000 write. Run it with `benches/run`."""

import json
import random
import re
import shutil
import subprocess
import tempfile
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

from api_server import BINARY, Cluster, cluster_in

NODE = "/api/v1/nodes/bench"
MACHINE_ID = "1" * 32
CHECKS = 1000
# The pod's default interval, and by how much it may be shorter. The first pause has any length up to it.
INTERVAL, SPREAD = 600, 0.2
HOUR = 3600


def make_host(root: Path) -> None:
    units = root / "usr/lib/systemd/system"
    for folder in ("etc/kubernetes", "proc/sys/kernel", "run/systemd/system", f"{units}/kubelet.service.d"):
        (root / folder).mkdir(parents=True)
    shutil.copy("tests/fixtures/kubelet.service", units)
    shutil.copy("tests/fixtures/10-kubeadm.conf", units / "kubelet.service.d")
    (root / "proc/sys/kernel/hostname").write_text("bench\n")
    (root / "proc/sys/kernel/random").mkdir()
    (root / "proc/sys/kernel/random/boot_id").write_text("boot\n")
    (root / "etc/machine-id").write_text(f"{MACHINE_ID}\n")


def requests(cluster: Cluster) -> Counter[str]:
    """By the API server's own count."""
    counts: Counter[str] = Counter()
    pattern = r'^apiserver_request_total{.*resource="nodes".*verb="(\w+)".*} (\d+)$'
    for verb, count in re.findall(pattern, cluster.send("GET", "/metrics"), re.MULTILINE):
        counts[verb] += int(count)
    return counts


def megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) * 1024 / 1e6


def steady_state(cluster: Cluster, root: Path, options: list[str]) -> None:
    before = requests(cluster)
    command = [BINARY, "agent", "run", "protect", *options, "--interval=1ms", f"--ready-file={root}/ready"]
    sizes = []
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as pod:
        deadline = time.monotonic() + 600
        # A check reads its Node for the gate, and again for the report.
        for checks in (10, CHECKS):
            while (requests(cluster) - before)["GET"] < 2 * checks:
                assert time.monotonic() < deadline, "the pod does not check"
                time.sleep(0.5)
            sizes.append(megabytes(pod.pid))
        pod.kill()
    print(f"\nThe pod's requests for Nodes: {dict(requests(cluster) - before)}")
    timed = ["/usr/bin/time", "-f", "%M", BINARY, "agent", "round", "protect", *options]
    child = int(subprocess.run(timed, capture_output=True, check=True).stderr.split()[-1]) * 1024 / 1e6
    print(
        f"it holds {sizes[0]:.1f} MB at first, {sizes[1]:.1f} MB after {CHECKS} checks, and {child:.1f} MB more in one"
    )


def renewal(cluster: Cluster, options: list[str]) -> float:
    """How long after a real report the next one is due."""
    cluster.send("PATCH", NODE, {"metadata": {"annotations": None}})
    subprocess.run([BINARY, "agent", "round", "protect", *options], capture_output=True, check=True)
    report = json.loads(json.loads(cluster.send("GET", NODE))["metadata"]["annotations"]["kube-nodename/report"])
    return (datetime.fromisoformat(report["renew_after"]) - datetime.fromisoformat(report["time"])).total_seconds()


def fleet(renewals: list[float]) -> None:
    """5,000 pods that all publish in the same second, and then run for a day."""
    random.seed(1)
    by_minute: Counter[int] = Counter()
    for _ in range(5000):
        now, due = random.uniform(0, INTERVAL), random.choice(renewals)
        while now < 24 * HOUR:
            now += INTERVAL * random.uniform(1 - SPREAD, 1)
            if now >= due:
                by_minute[int(now // 60)] += 1
                due = now + random.choice(renewals)
    print(f"5,000 pods, simulated: {by_minute.total() / 24 / HOUR:.2f} writes a second")
    for first, last in ((0, 2), (2, 6), (6, 24)):
        peak = max(by_minute[minute] for minute in range(first * 60, last * 60)) / 60
        print(f"the busiest minute of hours {first} to {last}: {peak:.2f} a second")


with tempfile.TemporaryDirectory() as scratch:
    make_host(Path(scratch))
    with cluster_in(Path(scratch, "etc/kubernetes")) as running:
        info = {"bootID": "boot", "machineID": MACHINE_ID}
        status = {"addresses": [{"type": "InternalIP", "address": "192.0.2.10"}], "nodeInfo": info}
        running.send("POST", "/api/v1/nodes", {"metadata": {"name": "bench"}, "status": status})
        words = ["bench", f"--root={scratch}", "--cloud=none", "--dns-server=none"]
        steady_state(running, Path(scratch), words)
        fleet([renewal(running, words) for _ in range(200)])
