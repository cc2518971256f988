"""What an Apollo that runs hpx's firmware prints, and a UART for it to print on."""

import contextlib
import itertools
import os
import select
import termios
import threading
import time

LAYERS = [("CONV_2D", 9600), ("RESHAPE", 96), ("SOFTMAX", 960)]
END = b"\n--- HPX_END ---\n"
_SPEEDS = {getattr(termios, f"B{rate}"): rate for rate in (9600, 57600, 115200, 230400)}


def header(iterations, **keys):
    keys = {
        "VERSION": 1,
        "ENGINE": "helia_rt",
        "ITERATIONS": iterations,
        "WARMUP": 1,
        "NUM_PRESETS": 1,
        "PRESETS": "cpu_0",
        "SYSTEM_CLOCK_HZ": 96_000_000,
    } | keys
    lines = "".join(f"HPX_{key}={value}\n" for key, value in keys.items() if value is not None)
    return f"\n--- HPX_START ---\n{lines}\n--- HPX_PRESET cpu_0 ---\n".encode()


def iteration(number, extra_cycles=0):
    """Each layer takes `number` cycles more than in `LAYERS`."""
    rows = [f"{i},{op},{n + number + extra_cycles},0\n" for i, (op, n) in enumerate(LAYERS)]
    columns = '"Layer","Op","ARM_PMU_CPU_CYCLES","overflow"\n'
    return f"\n--- HPX_ITER {number} ---\n{columns}{''.join(rows)}".encode()


def run(iterations=3, extra_cycles=0, **keys):
    rows = [iteration(number, extra_cycles) for number in range(iterations)]
    return [b"HPX_READY\n", header(iterations, **keys), *rows, END]


def as_received(data, sent_baud, received_baud):
    """What a UART makes of 8N1 frames when it samples the line at its own rate."""
    line = [bit for byte in data for bit in (0, *(byte >> n & 1 for n in range(8)), 1)]
    width, at, out = sent_baud / received_baud, 0, bytearray()
    while at < len(line):
        if line[at] or (at and not line[at - 1]):  # a frame begins at a falling edge
            at += 1
            continue
        samples = [int(at + (n + 1.5) * width) for n in range(8)]
        out.append(sum((line[s] if s < len(line) else 1) << n for n, s in enumerate(samples)))
        at = int(at + 9.5 * width) + 1
    return bytes(out)


class Uart:
    """A pty. `script` starts when `is_reset()` is true; a callable in it is retried until true."""

    def __init__(self, script, is_reset):
        self._board, self._host = os.openpty()
        self.port = os.ttyname(self._host)
        self._done = threading.Event()
        self._thread = threading.Thread(
            target=self._play, args=(itertools.chain([is_reset], script),)
        )

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()
        self.unplug()
        os.close(self._host)

    def unplug(self):
        if self._board is not None:
            os.close(self._board)
            self._board = None
        return True

    def has_been_read(self):
        return not self._thread.is_alive() and self.is_empty()

    def is_empty(self):
        """Polling a pty first waits for the bytes that are still on their way through it."""
        return not select.select([self._host], [], [], 0)[0]

    def _play(self, script):
        os.set_blocking(self._board, False)
        for item in script:
            if self._done.is_set():
                return
            if not callable(item):
                baud = _SPEEDS[termios.tcgetattr(self._host)[4]]
                item = item if baud == 115200 else as_received(item, 115200, baud)
            while item and not self._done.is_set():
                if callable(item):
                    item = None if item() else item
                else:
                    with contextlib.suppress(BlockingIOError):
                        item = item[os.write(self._board, item) :]
                time.sleep(0.002)
