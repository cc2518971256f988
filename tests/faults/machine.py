"""The clock, disk and scheduler of one process. The real clock and disk are never touched."""

import contextlib
import ctypes
import mmap
import subprocess
from pathlib import Path


def build_shim(folder, compiler="gcc"):
    library, source = Path(folder, "machine.so"), Path(__file__).with_name("machine.c")
    options = "-shared", "-fPIC", "-Wall", "-Werror"
    subprocess.run([compiler, *options, source, "-o", library, "-ldl"], check=True)
    return library


class Controls(ctypes.Structure):
    """As in machine.c."""

    _fields_ = tuple(
        (name, ctypes.c_int64) for name in ("clock_offset_s", "steps_every", "room", "only_new")
    )


def make_controls(path):
    Path(path).write_bytes(bytes(Controls(room=-1)))
    with open(path, "r+b") as file:
        return Controls.from_buffer(mmap.mmap(file.fileno(), 0))


def seconds_without_a_core(pid):
    """How long the process's threads have been ready to run, while other programs ran instead."""
    total = 0
    for path in Path(f"/proc/{pid}/task").glob("*/schedstat"):
        with contextlib.suppress(OSError, IndexError):
            total += int(path.read_text().split()[1])
    return total / 1e9
