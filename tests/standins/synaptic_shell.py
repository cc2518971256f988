"""A SynapticOS board's console, on a pty: Zephyr's shell and deferred log, and the profiler.

Its figures are made up. Its uptime follows the bytes that it sends, not the wall clock.
"""

import contextlib
import os
import random
import select
import shlex
import threading
import time
import tty
from dataclasses import dataclass

RING_BYTES = 64
BYTE_SECONDS = 10 / 115200
_LEVEL_COLOURS = {"inf": "\x1b[0m", "wrn": "\x1b[1;33m", "err": "\x1b[1;31m"}
_ROWS = ("Total:      ", "Preprocess: ", "NPU:        ", "Postprocess:", "Memory peak:")


@dataclass
class ShellRun:
    """A run whose wall time was printed."""

    wall: int
    record: tuple
    shown: tuple | None = None  # what `syn prof last` then printed whole, in the same boot
    overlapped: bool = False  # another job ran since the counters were last read


class Unplugged(Exception):
    pass


class _Rebooted(Exception):
    pass


class Board:
    """`faults` maps the number of a `syn infer run`, from 1, to (moment, what happens).

    Moments: `echo` (of the command after it), `run`, `before-record`, `in-record`, `after-record`.
    What happens is the name of a method, such as `reboot`.
    """

    def __init__(
        self,
        version="0.4.0",
        models=("test_classify",),
        *,
        faults=None,
        other_job_chance=0.0,
        prompt="uart:~$ ",
        colours=True,
        echo=True,
        info_logs=True,
        missing=(),
        unloaded=(),
        fails_with=None,
    ):
        self.version, self.models, self.faults = version, models, dict(faults or {})
        self.other_job_chance, self.info_logs, self.missing = other_job_chance, info_logs, missing
        self.unloaded, self.fails_with = set(unloaded), fails_with
        self._prompt, self._colours, self._echo = prompt, colours, echo
        self._random = random.Random(5)
        self.runs, self.commands, self.received = [], [], b""
        self.output = bytearray()
        self.attempts = self.reboots = self.logs_in_mid_echo = self.bytes_lost = 0
        self._overlapped = self._lose_byte = False
        self.power_on()

    # What can happen to it.

    def power_on(self, banner=True):
        self.uptime_us, self.halted, self._typed, self._logs = 0, False, "", []
        self._record, self._profiling, self._current = None, True, None
        self._allocations = self._resets = self._jobs = self._peak = self._used = 0
        self._send("\x1b[m\r\n\r\n" + self._coloured_prompt())
        self.uptime_us = 0
        dropped = "\x1b[1;31m--- 3 messages dropped ---\r\n\x1b[m"
        self._logs.append((0, "*** Booting Zephyr OS build v3.7.0 ***\r\n" if banner else dropped))
        if banner:
            self.log("syn_init", f"Initializing SynapticOS runtime v{self.version}")
        self.log("syn_prof", "Profiling enabled")
        self._allocations, self._peak, self._used = 2, 896, 896
        self.log_inference()

    def reboot(self, banner=True):
        self.reboots += 1
        self.output += b"\x00\xff"
        self.power_on(banner)
        raise _Rebooted

    def reboot_without_banner(self):
        self.reboot(banner=False)

    def crash(self):
        self.log("os", "r0/a1:  0x00000000  r1/a2:  0x20001c40  r2/a3:  0x00000300", "err")
        self.log("os", ">>> ZEPHYR FATAL ERROR 19: Unknown error on CPU 0", "err")
        self.log("os", "Halting system", "err")
        self.flush_logs()
        self.halt()

    def crash_until_watchdog(self):
        with contextlib.suppress(_Rebooted):
            self.crash()
        self.reboot()

    def halt(self):
        self.halted = True
        raise _Rebooted

    def unplug(self):
        raise Unplugged

    def lose_a_byte(self):
        self._lose_byte = True

    def other_job(self):
        self._infer()
        self._allocations += 1
        self._overlapped = True
        if self._current:
            self._current.overlapped = True

    def log_inference(self):
        """As hello_inference does. Returns (wall time, record)."""
        wall = self._infer()
        self.log("hello_inference", f"Inference completed in {wall} us")
        self.log("syn_prof", "=== Inference Profile ===")
        for row in self._rows():
            self.log("syn_prof", row)
        self.log("syn_prof", f"  NPU util:    {self._record[2] * 100 // self._record[0]}%")
        return wall, self._record

    # The console.

    def log(self, module, text, level="inf"):
        if level == "inf" and not self.info_logs:
            return
        seconds, ms = divmod(self.uptime_us // 1000, 1000)
        stamp = f"[{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{ms:03},000]"
        line = f"<{level}> {module}: {text}"
        line = f"{_LEVEL_COLOURS[level]}{line}\x1b[0m" if self._colours else line
        self._logs.append((self.uptime_us, f"{stamp} {line}\r\n"))

    def flush_logs(self):
        logs, self._logs = self._logs, []
        typed = self._typed * self._echo
        erase = f"\x1b[{len(self._prompt) + len(typed)}D\x1b[J"
        for line in [line for _, line in logs] + [""] * bool(logs):
            self._send(erase + line + self._coloured_prompt() + typed)
        self.logs_in_mid_echo += bool(logs and typed)

    def receive(self, data):
        self.received += data
        if self.halted:
            return
        if len(data) > RING_BYTES:
            self.bytes_lost += len(data) - RING_BYTES
            self.log("shell_uart", "RX ring buffer full.", "wrn")
        with contextlib.suppress(_Rebooted):  # which loses the rest
            for character in data[:RING_BYTES].decode():
                self._key(character)

    def _key(self, character):
        if character == "\r":
            command, self._typed = self._typed, ""
            self._send("\r\n")
            self._execute(command)
            self._send(self._coloured_prompt())
        elif character == "\x03":
            if self._echo:
                self._typed = ""
                self._send("\r\n" + self._coloured_prompt())
        elif self._lose_byte and len(self._typed) == 5:
            self._lose_byte = False
        else:
            self._typed += character
            self._send(character * self._echo)
            if len(self._typed) == 4:
                self._moment("echo")
        is_due = self._logs and (len(self._logs) >= 10 or self.uptime_us - self._logs[0][0] > 1e6)
        if is_due and self._random.random() < 0.1:
            self.flush_logs()

    def _moment(self, moment):
        if self.faults.get(self.attempts, ("",))[0] == moment:
            getattr(self, self.faults.pop(self.attempts)[1])()

    def _coloured_prompt(self):
        return f"\x1b[1;32m{self._prompt}\x1b[m" if self._colours else self._prompt

    def _send(self, text):
        self.output += text.encode()
        self.uptime_us += round(len(text) * BYTE_SECONDS * 1e6)

    def _print(self, *lines):
        self._send("".join(f"{line}\r\n" for line in lines))

    def _error(self, text):
        self._send(f"\x1b[1;31m{text}\r\n\x1b[m" if self._colours else f"{text}\r\n")

    # The commands.

    def _execute(self, command):
        if not (words := shlex.split(command)):
            return
        self.commands.append(command)
        if self._random.random() < self.other_job_chance:
            self.other_job()
        is_new = self.version >= "0.5"
        match words:
            case [first, *_] if first in self.missing or first not in ("syn", "kernel"):
                self._error(f"{first}: command not found")
            case ["kernel", "uptime"]:
                self._print(f"Uptime: {self.uptime_us // 1000} ms")
            case ["syn", "version"]:
                self._print(f"SynapticOS v{self.version}")
            case ["syn", "model", "list"]:
                self._print(f"Registered models: {len(self.models)}")
                for handle, name in enumerate(self.models, 1):
                    loaded = "" if name in self.unloaded else "(loaded)"
                    self._print(f"  [{handle}] {name} v1.0.0 {loaded}")
            case ["syn", "model", "load", name] if is_new:
                self.unloaded.discard(name)
                self._print(f"Model '{name}' loaded to NPU (412 us)")
            case ["syn", "npu", "caps"]:
                self._print("NPU: neutron", "  Max OPS/sec: 100000000", "  Scratch: 16384 bytes")
                self._print("  Async: yes")
            case ["syn", "mem", "stats"]:
                self._print(f"Arena: {self._used}/114688 bytes (peak {self._peak})")
                self._print("Scratch: 0/16384 bytes")
                self._print(f"Allocations: {self._allocations}, Resets: {self._resets}")
                self._overlapped, self._current = False, None
            case ["syn", "infer", "stats"] if is_new:
                self._print(f"Jobs: {self._jobs} completed, 0 errors, 0 cancelled")
                self._print("Deadline misses: 0", "Preemptions: 0 (resumes 0)")
            case ["syn", "prof", "enable"]:
                self._profiling, self._record = True, None
                self.log("syn_prof", "Profiling enabled")
                self._print("Profiling enabled")
            case ["syn", "prof", "last"]:
                self._show_record()
            case ["syn", "infer", "run", name] if "infer" not in self.missing:
                self._run(name, " (normal)" * is_new)
            case _:
                self._print("syn - SynapticOS commands", "Subcommands:", "  version  :Version")

    def _run(self, name, priority):
        self.attempts += 1
        self._current = None
        self._moment("run")
        if name not in self.models:
            return self._error(f"Model '{name}' not found")
        self._allocations += 2
        self._resets += 1
        if code := self.fails_with or (-8 if name in self.unloaded else None):
            return self._error(f"Inference failed: {code}")
        self._peak, self._used = 1792, 0
        wall = self._infer()
        self._current = ShellRun(wall, self._record, overlapped=self._overlapped)
        self.runs.append(self._current)
        self._print(f"Model '{name}'{priority}: class 0 (confidence 127), {wall} us")
        return self._print("Use 'syn prof last' for the stage breakdown.")

    def _infer(self):
        self.log("syn_infer", "Pipeline 'run_sync' built: 1 stages, est. 4106 bytes")
        exact = [self._random.uniform(*span) for span in ((0.2, 5), (1000, 1100), (0.2, 6))]
        total = int(sum(exact)) + 1
        self._record = (total, *(int(stage) + 1 for stage in exact), self._peak)
        self._jobs += 1
        wall = total + self._random.randint(55, 95)
        self.uptime_us += wall
        return wall

    def _rows(self):
        units = ["us"] * 4 + ["bytes"]
        return [f"  {r} {v} {u}" for r, v, u in zip(_ROWS, self._record, units, strict=True)]

    def _show_record(self):
        self._moment("before-record")
        if self._record is None:
            return self._print("No profiling data available")
        text = "".join(f"{line}\r\n" for line in ["Last inference:", *self._rows()])
        cut = text.index("NPU:") + 15  # in the middle of the number
        self._send(text[:cut])
        self._moment("in-record")
        self._send(text[cut:])
        if self._current:
            self._current.shown = self._record
        return self._moment("after-record")


class Console:
    """Serves a board on a pty. `paced` holds its output to 115200 baud, and `garble` alters it."""

    def __init__(self, board, *, paced=False, garble=None):
        self.board, self._paced, self._garble = board, paced, garble or bytes
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        os.set_blocking(self._master, False)
        self.port = os.ttyname(self._slave)
        self.lock = threading.Lock()  # hold it to act on the board from outside
        self.bytes_sent = 0
        self.first_heard = self.last_sent = None
        self._closing = False
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._closing = True
        self._thread.join()
        os.close(self._slave)

    def _serve(self):
        try:
            while not self._closing:
                ready = select.select([self._master], [], [], 0.01)[0]
                with self.lock:
                    if ready:
                        self.first_heard = self.first_heard or time.perf_counter()
                        self.board.receive(os.read(self._master, 4096))
                    self._transmit()
        except Unplugged:
            pass
        finally:
            os.close(self._master)

    def _transmit(self):
        data = self._garble(self.board.output)
        self.board.output.clear()
        due = time.perf_counter()
        while data and not self._closing:
            piece = data[:32] if self._paced else data
            if self._paced:
                due += len(piece) * BYTE_SECONDS
                time.sleep(max(due - time.perf_counter(), 0))
            if select.select([], [self._master], [], 0.05)[1]:
                sent = os.write(self._master, piece)
                data, self.bytes_sent = data[sent:], self.bytes_sent + sent
                self.last_sent = time.perf_counter()
