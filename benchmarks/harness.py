"""What every benchmark shares. Each times tracecap and a peer in one run, and reports the ratio."""

import subprocess
import sys
import time
from dataclasses import dataclass

TRACECAP = [sys.executable, "-m", "tracecap"]


@dataclass
class Finding:
    work: str
    measured: str
    target: str
    met: bool | None  # None where there is no target


def best_of(rounds, *works):
    """The shortest time of each work, in seconds. They take turns, so noise hits them alike."""
    best = [float("inf")] * len(works)
    for _ in range(rounds):
        for position, work in enumerate(works):
            began = time.perf_counter()
            work()
            best[position] = min(best[position], time.perf_counter() - began)
    return best


def run_quietly(*command, **options):
    subprocess.run([*map(str, command)], check=True, capture_output=True, **options)


def peak_rss_mb(*command):
    """A command's peak resident memory. A small go-between keeps ours from being counted."""
    watch = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = int(subprocess.check_output([sys.executable, "-S", "-c", watch, *map(str, command)]))
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6
