"""An Ara240 for the real `edgefirst-ara2` wheel: araclient.c, a socket and a model file.

Settings of the device, all integers:

    h2d_us, compute_us, d2h_us    the phases (2000, 4000, 1000), each plus up to jitter_us
    submit_us, wait_us            host overhead inside those two calls
    stamp_offset_us               added to the stamps, as by another machine's clock
    unmeasured                    the phase (0 to 2) whose duration is reported as unknown
    devices, max_models, inputs   how many devices, models that fit, and inputs of a model
    state                         the state that the device reports
    connect_code, load_code, statistics_code    make those calls fail
    submit_code, wait_code        fail requests fail_from <= n < fail_until; wait_code -1 is a
                                  request that ends with a failed status
    interrupt_at, interrupts      Ctrl-C while waiting for that request, and for the next ones
    retry_every, throttle_from, reset_from      by request number
    can_unplug                    every wait fails once a file `unplugged` is in the current folder
"""

import json
import platform
import socket
import struct
import subprocess
import zipfile
from pathlib import Path
from typing import NamedTuple

INPUT_SHAPE = (3, 8, 8)
PHASES = ("npu.h2d", "npu.compute", "npu.d2h")


class Truth(NamedTuple):
    """What the device really did with one request. Times are CLOCK_MONOTONIC, in ns."""

    number: int
    submitted: int
    returned: int
    in_flight: int
    first_byte: int  # of its first input, if that is in plain memory
    starts: tuple[int, ...]
    lengths: tuple[int, ...]


def build_library(folder, interface, compiler="gcc"):
    """Compile the stand-in for an interface version such as "3.0", into a folder of its own."""
    major, minor = interface.split(".")
    Path(folder).mkdir(exist_ok=True)
    # The client tries this name first, so a real library on the machine cannot win.
    path = Path(folder, f"libaraclient_{platform.machine()}.so")
    options = ["-std=gnu2x", "-shared", "-fPIC", "-Wall", "-Werror", f"-Wl,-soname,{path.name}"]
    version = [f"-DMAJOR={major}", f"-DMINOR={minor}"]
    source = Path(__file__).with_name("araclient.c")
    subprocess.run([compiler, *options, *version, source, "-o", path], check=True)
    return path


def environment(**settings):
    return {f"ARA_STANDIN_{name.upper()}": str(value) for name, value in settings.items()}


def listening(path):
    """A socket that takes connections, as the proxy's does. Nothing is ever sent over it."""
    server = socket.socket(socket.AF_UNIX)
    server.bind(str(path))
    server.listen(128)
    return server


def read_truth(path):
    lines = (
        [int(word) for word in line.split()] for line in Path(path).read_text().split("\n")[:-1]
    )
    return [Truth(*line[:5], tuple(line[5::2]), tuple(line[6::2])) for line in lines]


def write_model(path, model_format=None, metadata=None, compression=zipfile.ZIP_STORED):
    """A .dvm with no network in it: only the FlatBuffers field of its format, and a trailer."""
    body = bytearray(256)
    if model_format:
        struct.pack_into("<I3H", body, 0, 16, 6, 84, 80)  # the root's place, then its vtable
        struct.pack_into("<i", body, 16, 12)
        struct.pack_into("<I3H2xiB", body, 96, 12, 6, 5, 4, 8, model_format)  # the field's table
    Path(path).write_bytes(body)
    if metadata is not None:
        with zipfile.ZipFile(path, "a", compression) as trailer:
            trailer.writestr("edgefirst.json", json.dumps(metadata))
            trailer.writestr("labels.txt", "cat\ndog\n")
    return Path(path)
