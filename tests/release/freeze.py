"""Keeps this version's files and promises in released/VERSION: python -m tests.release.freeze

The runs are made up. test_released.py has their figures, worked out from what is written here.
"""

import contextlib
import shutil
import tempfile
import time
from pathlib import Path

from tests.release.interface import RELEASES, promises
from tests.standins.firmware_wire import Wire
from tests.support.command import tracecap
from tests.support.logs import LogBuilder
from tracecap import Flight, Recorder, __version__
from tracecap.eventlog.issues import LOG_STALLED
from tracecap.eventlog.vocabulary import (
    HOST_CLOCK,
    NPU_TRACKS,
    Clock,
    Kind,
    Row,
    Rule,
    SyncPoint,
    Track,
)

NARROW = Clock("cpu", 1_000_000, bits=16)
TO_KEEP = "run.tclog", "run.pftrace", "bug.zip", "redacted.zip", "diff.pftrace", "wire.bin"


def write_every_kind_of_event(folder):
    log = LogBuilder(folder)
    log.fact("model.name", "made-up net")
    log.fact("label.origin", "simulated")
    log.raw("console", b"hello\xff\n")
    log.sync(SyncPoint(log.clock(NARROW), 60_000, log.clock(HOST_CLOCK), 0))
    compute = {"rule": Rule.QUEUED, "track": NPU_TRACKS["npu.compute"]}
    for frame, start in enumerate((60_000, 64_000, 68_000 % 2**16)):  # the last follows a wrap
        whole, stage = log.new_id(), log.new_id()
        inside = {"frame": frame, "clock": NARROW}
        for index, weight in enumerate((1, 3)):
            shared = {"rule": Rule.SHARE, "index": index, "weight": weight, "parent": stage}
            log.add(Kind.LAYER, f"conv{index} µ", track="layers", op="Conv", **shared, **inside)
        log.add(Kind.STAGE, "preprocess", length=100, parent=whole, **inside)
        log.add(
            Kind.STAGE, "npu.compute", start + 200, 400, id=stage, parent=whole, **compute, **inside
        )
        log.add(Kind.INFERENCE, "inference", start, 1000 + 100 * frame, id=whole, **inside)
        log.end_chunk()
    log.add(Kind.COUNTER, "", 5_000_000, track=Track("depth", Row.COUNTER), value=2.5)
    log.add(Kind.INSTANT, "mark", 6_000_000, note="kept")
    log.issue(LOG_STALLED, "A made-up stall.", at=(log.clock(HOST_CLOCK), 7_000_000))
    return log.write().rename("run.tclog")


def write_flight_recording():
    with Recorder("flight.pftrace", flight=Flight(window="10ms"), host=False) as recorder:
        for frame in range(100):
            with recorder.inference(), recorder.stage("wait"):
                time.sleep(0.002)
            if frame == 50:
                recorder.trigger("halfway")
    return "flight.tclog", "flight.pftrace"


def write_wire():
    wire = Wire()
    for length in 100, 200, 300:
        wire.inference(length, 50)
    Path("wire.bin").write_bytes(wire.bytes())


def main():
    kept = RELEASES / __version__
    kept.mkdir(parents=True)  # a release's files are never made again
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_every_kind_of_event(Path())
        write_wire()
        for command in (
            "convert run.tclog",
            "pack run.pftrace -o bug.zip",
            "pack run.pftrace -o redacted.zip --redact",
            "diff run.pftrace run.pftrace -o diff.pftrace",
        ):
            done = tracecap(*command.split())
            assert done.status == 0, done.err
        for name in (*TO_KEEP, *write_flight_recording()):
            shutil.copy(name, kept)
        lines = "".join(f"{promise}\n" for promise in sorted(promises()))
        (kept / "interface.txt").write_text(lines, encoding="utf-8")


if __name__ == "__main__":
    main()
