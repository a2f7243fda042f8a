"""Makes kubeadm's static pods run the lab's own binaries, since it has no images of them."""

import sys
from pathlib import Path

import yaml

image, *manifests = sys.argv[1:]
for manifest in map(Path, manifests):
    pod = yaml.safe_load(manifest.read_text())
    container = pod["spec"]["containers"][0]
    container["image"] = image
    program, *flags = container["command"]
    # The lab's etcd is older than kubeadm's.
    known = [flag for flag in flags if not flag.startswith(("--feature-gates", "--watch-progress"))]
    container["command"] = [f"/opt/kubernetes/{program}", *known]
    for number, folder in enumerate(["/opt/kubernetes", "/lib", "/lib64"]):
        pod["spec"]["volumes"].append({"name": f"host-{number}", "hostPath": {"path": folder}})
        container["volumeMounts"].append({"name": f"host-{number}", "mountPath": folder, "readOnly": True})
    manifest.write_text(yaml.safe_dump(pod))
