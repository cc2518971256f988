"""A live Apollo capture from a loopback socket, beside hpx's own reader and parser."""

import socket
import threading
from contextlib import contextmanager

import serial

from benchmarks.harness import Finding, best_of
from tests.standins.hpx_wire import CPU, random_pass, wire_text
from tests.support.command import tracecap

LAYERS, ITERATIONS = 50, 2000


@contextmanager
def serving(data, connected):
    """Sends once `connected` is set, because pyserial by itself drops what comes before."""

    def serve():
        with listener.accept()[0] as peer:
            connected.wait()
            peer.sendall(data)
            peer.recv(1)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield f"socket://127.0.0.1:{listener.getsockname()[1]}"
        thread.join()


def bench_live_capture(folder):
    from helia_profiler.capture.parser import parse_firmware_output
    from helia_profiler.transport.protocol import collect_lines

    passes = [random_pass("cpu_0", CPU, ITERATIONS, LAYERS)]
    data = wire_text(["CONV_2D"] * LAYERS, passes).encode()

    def ours():
        at_once = threading.Event()
        at_once.set()
        with serving(data, at_once) as url:
            done = tracecap("capture", "hpx", "--port", url, "-o", folder / "run.tclog", "--force")
        assert done.status == 0, done.err

    def theirs():
        connected = threading.Event()
        with serving(data, connected) as url:
            port = serial.serial_for_url(url, timeout=0)
            connected.set()
            lines = collect_lines(lambda: port.read(4096), transport_name="socket")
            port._socket.close()  # pyserial's own close sleeps, which is not hpx's doing
            port.is_open = False
        assert len(parse_firmware_output(lines).layers) == LAYERS

    our_seconds, their_seconds = best_of(3, ours, theirs)
    yield Finding(
        f"Live hpx capture of {LAYERS * ITERATIONS:,} rows from a socket, into the log",
        f"{len(data) / our_seconds / 1e6:.1f} MB/s;"
        f" {their_seconds / our_seconds:.1f}× hpx's reader and parser",
        "at least 1×",
        our_seconds <= their_seconds,
    )
