"""SynapticOS: a capture against the time that its bytes need on the wire, and a large import."""

import time

import serial

from benchmarks.harness import TRACECAP, Finding, best_of, run_quietly
from tests.standins.synaptic_shell import BYTE_SECONDS, Board, Console
from tracecap.text.lines import LineReader

RUNS = 300
IMPORTED_RUNS = 20_000
CYCLE = (
    b"syn prof enable\r",
    b"kernel uptime\r",
    b"syn infer run test_classify\r",
    b"syn prof last\r",
    b"syn mem stats\r",
)


def _bare_loop(port):
    """The least that a script could do: the same commands, with nothing decoded or checked."""
    with serial.Serial(port, 115200, timeout=5) as device:
        for command in CYCLE * RUNS:
            device.write(command)
            seen = b""
            while command + b"\n" not in seen or not seen.endswith(b"$ \x1b[m"):
                seen += device.read(device.in_waiting or 1)


def _over_the_wire(work):
    """(The exchange, the whole work) over the time that the device's bytes need."""
    with Console(Board(), paced=True) as console:
        began = time.perf_counter()
        work(console.port)
        whole = time.perf_counter() - began
    assert len(console.board.runs) == RUNS
    wire = console.bytes_sent * BYTE_SECONDS
    return (console.last_sent - console.first_heard) / wire, whole / wire


def bench_capture(folder):
    def capture(port, runs=RUNS):
        options = "--port", port, "--iterations", runs, "-o", folder / "run.pftrace", "--force"
        run_quietly(*TRACECAP, "capture", "synaptic", *options)

    with Console(Board()) as console:  # the engine is compiled on its first use
        capture(console.port, 1)
    exchange, whole = _over_the_wire(capture)
    bare, _ = _over_the_wire(_bare_loop)
    yield Finding(
        f"`capture synaptic`, {RUNS} runs on a stand-in paced at 115200 baud",
        f"{exchange:.2f}× the wire's time (a bare pyserial loop: {bare:.2f}×);"
        f" {whole:.2f}× with start-up, trace and summary",
        "at most 1.2×",
        whole <= 1.2,
    )


def bench_import(folder):
    board, console = Board(), folder / "console.log"
    for command in CYCLE * IMPORTED_RUNS:
        board.receive(command)
    console.write_bytes(board.output)
    command = "import", console, "-o", folder / "run.pftrace", "--force", "--no-summary"
    ours, lines = best_of(
        2, lambda: run_quietly(*TRACECAP, *command), lambda: LineReader().feed(console.read_bytes())
    )
    yield Finding(
        f"`import` of a SynapticOS log, {IMPORTED_RUNS:,} runs, {len(board.output) / 1e6:.0f} MB",
        f"{ours:.1f} s, {ours / lines:.1f}× the time to split it into clean lines",
        "",
        None,
    )
