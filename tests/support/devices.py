"""Each device's stand-in in its usual state, for whoever only needs a capture to work."""

import contextlib
import os
from pathlib import Path

from tests.standins import ara240, hpx_wire
from tests.support.programs import require_program

KEYWORD_OPS = ["CONV_2D", *["DEPTHWISE_CONV_2D", "CONV_2D"] * 2, *hpx_wire.OPS[2:]]


def apollo_console(iterations):
    """Two PMU passes over nine layers."""
    passes = [
        hpx_wire.random_pass(name, counters, iterations, len(KEYWORD_OPS), seed=4)
        for name, counters in (("cpu_0", hpx_wire.CPU), ("memory_0", hpx_wire.MEMORY))
    ]
    return hpx_wire.wire_text(KEYWORD_OPS, passes).encode()


@contextlib.contextmanager
def ara240_environment(**settings):
    """The variables under which a new process finds a card. It uses the current folder."""
    library = ara240.build_library(Path("ara240").absolute(), "3.0", require_program("gcc", "cc"))
    socket = Path("ara240/proxy.sock")  # relative, since a socket's path must be short
    socket.unlink(missing_ok=True)
    with ara240.listening(socket):
        found = {"ARA2_SOCKET": str(socket), "LD_LIBRARY_PATH": str(library.parent)}
        yield os.environ | found | ara240.environment(**settings)
