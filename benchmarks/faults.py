"""Kills each source at random moments, and measures the most that was lost."""

import contextlib
import os
import random
import tempfile

from benchmarks.harness import Finding
from tests.faults.machine import build_shim
from tests.faults.rig import LOG, Rig
from tests.faults.sources import SOURCES
from tracecap import open_trace

KILLS = int(os.environ.get("KILLS", "10"))


def _loss(name, shim, folder, seconds):
    with (
        tempfile.TemporaryDirectory(dir=folder) as own,
        contextlib.chdir(own),
        Rig(name, shim) as rig,
    ):
        rig.launch()
        rig.wait_until(rig.source.deliveries)
        rig.pass_time(seconds)
        rig.kill()
        with open_trace(LOG) as trace:
            lengths = [length for (length,) in trace.table(rig.source.lengths).rows]
        delivered = [delivery.length_ns for delivery in rig.source.deliveries()]
        assert None in delivered or lengths == delivered[: len(lengths)]
        return rig.loss(len(lengths))


def bench_kills(folder):
    shim, moments = build_shim(folder.absolute()), random.Random(0)
    for name in SOURCES:
        losses = [_loss(name, shim, folder, moments.uniform(0, 1)) for _ in range(KILLS)]
        worst = max(loss.seconds for loss in losses)
        own = max(loss.seconds - loss.starved for loss in losses)
        yield Finding(
            f"SIGKILL at {KILLS} random moments, most time lost: {name}",
            f"{1000 * worst:.0f} ms; {1000 * own:.0f} ms without its waits for a core",
            "at most 250 ms",
            worst <= 0.25,
        )
