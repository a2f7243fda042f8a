"""Times `pre-start` on a joined node, as a boot runs it, in turns with /bin/true."""

import os
import statistics
import time

TURNS = 2000


def milliseconds(*command: str) -> float:
    silent = [(os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(command[0], command, {}, file_actions=silent), 0)
    elapsed = time.perf_counter() - start
    if status != 0:
        raise SystemExit(f"{command[0]} has failed")
    return elapsed * 1000


pairs = [(milliseconds("/bin/true"), milliseconds("/usr/local/bin/kube-nodename", "pre-start")) for _ in range(TURNS)]
baseline, ours = (statistics.median(times) for times in zip(*pairs))
print(f"A restart with no --root: {ours:.2f} ms, and /bin/true {baseline:.2f} ms: {ours / baseline:.1f} times as long")
