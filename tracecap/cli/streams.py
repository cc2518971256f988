"""Standard streams that are closed, full, or have lost their reader."""

import errno
import io
import os
import sys
from contextlib import suppress
from typing import TextIO


def prepare_streams() -> None:
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            # Or a log would get that descriptor, and whatever a library prints with it.
            setattr(sys, name, open(os.devnull, "w" if descriptor else "r"))  # noqa: SIM115
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def has_no_reader(error: OSError) -> bool:
    """A closed pipe, as Unix and Windows report it, or a terminal that has hung up."""
    gone = errno.EINVAL if sys.platform == "win32" else errno.EIO
    return isinstance(error, ConnectionError) or error.errno == gone


def silence(stream: TextIO) -> None:
    """After a failed write. Python would try once more on its way out, and fail with status 120."""
    with suppress(OSError), open(os.devnull, "wb") as nothing:
        os.dup2(nothing.fileno(), stream.fileno())
