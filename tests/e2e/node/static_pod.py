"""Runs the command of a static pod's manifest on the host, and ends it when the manifest changes, as kubelet would."""

import re
import subprocess
import sys
import time
from pathlib import Path


def main(manifest: Path) -> None:
    text = manifest.read_text()
    command = re.search(r"- command:\n((?: +- .*\n)+)", text)
    if command is None:
        sys.exit(f"{manifest} has no command")
    program, *arguments = (line.strip().removeprefix("- ") for line in command[1].splitlines())
    # The lab's etcd is older than kubeadm's.
    unknown = ("--feature-gates", "--watch-progress", "--experimental-") if program == "etcd" else ()
    arguments = [word for word in arguments if not word.startswith(unknown)]
    with subprocess.Popen([f"/opt/kubernetes/{program}", *arguments]) as process:
        while process.poll() is None and manifest.read_text() == text:
            time.sleep(0.5)
        process.kill()


if __name__ == "__main__":
    main(Path(f"/etc/kubernetes/manifests/{sys.argv[1]}.yaml"))
