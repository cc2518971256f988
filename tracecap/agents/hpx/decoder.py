"""The hpx firmware's wire protocol, version 1, to events. Bytes in, events out, no I/O.

The protocol is lines of ASCII, with no checksum and no timestamps: see helia_profiler/wire/ in
github.com/AmbiqAI/helia-profiler. docs/import.md says what becomes of each kind of line.
"""

import re
from fractions import Fraction

from tracecap.agents.hpx import issues
from tracecap.agents.hpx.boot import Boot, Run
from tracecap.agents.hpx.build import Build
from tracecap.agents.hpx.faults import explain_fault, fault_code
from tracecap.agents.hpx.keys import NUMERIC_KEYS
from tracecap.agents.hpx.layers import MAX_LAYERS
from tracecap.agents.hpx.rows import Printed
from tracecap.agents.hpx.status import PsramRequest
from tracecap.errors import TracecapError
from tracecap.eventlog.sink import Sink
from tracecap.text.lines import Block, Line, LineReader
from tracecap.text.noise import NoiseMeter
from tracecap.text.tally import LineTally

RAW_CHANNEL = "hpx"
START_MARKER = "--- HPX_START ---"
_MAX_REPORTS = 50

# One match takes a whole iteration as the firmware prints it, or else a single line.
_PIECE = re.compile(
    r"(?:HPX_HEARTBEAT phase=infer [a-z=\d ]*+\n|\n)*+"
    r'(?:(?:--- HPX_ITER (\d{1,9}) ---\n("Layer",[\w",]++)\n)?((?:\d++,[^\n=]*+(?<=\d)\n)++)'
    r"|([^\n]++)\n|\Z)",
    re.ASCII,
)
# These are searched for, since junk, an unknown prefix or a cut heartbeat may come before them.
_MARKER = re.compile(r"--- HPX_(?:(START|END)|PRESET (\S{1,80})|ITER (\d{1,9})) ---$", re.ASCII)
_REPORT = re.compile(r"HPX_(ERROR|WARN)=(.{1,300})")
_KEY = re.compile(r"HPX_([A-Z\d_]{1,60})=(.{1,2000})", re.ASCII)
_HEADER = re.compile(r'"?Layer"?,"?(?:Op|tag)\b.*')
_ROW_AT_END = re.compile(
    r"(?:^|[\s>|\]\x80-\U0010ffff])(\d{1,9},[!-~]{1,4000},\d{1,18})$", re.ASCII
)
_LIKE_DATA = re.compile(
    r"^\d+,\S|,\d+,\d|\"(?:Layer|Op|overflow|ARM_PMU\w*)\"|--- HP|_(?:ITER|PRESET) "
)
_CLEAN_WINDOW = re.compile(r"phase=clean_window_begin iters=(\d{1,9})(?: est_ms=(\d{1,9}))?")
_PSRAM = re.compile(r"0x([\da-fA-F]{1,8}),(\d{1,10})", re.ASCII)
_INTEGER = re.compile(r"-?\d{1,18}", re.ASCII)
_IGNORED = ("HPX_HEARTBEAT", "HPX_CONST_BLOB_LOADED", "HPX_POWER_TERMINAL_")


class HpxDecoder:
    """Numbers the run's frames from 0 and its spans from 1, so use one for all of a capture.

    `live` says that the bytes come straight from a board. `headless` says that they hold no
    START, and that what they do hold should be read as one boot.
    """

    def __init__(
        self,
        sink: Sink,
        *,
        build: Build | None = None,
        clock_hz: Fraction | None = None,
        live: bool = False,
        headless: bool = False,
    ) -> None:
        self._run = Run(sink, build or Build(), clock_hz)
        self.status = self._run.status
        self._sink = sink
        self._reader = LineReader(live=live)
        self._noise = NoiseMeter()
        self._outside = LineTally()
        self._reports = 0
        self._latest = self._boot = Boot(self._run, 1) if headless else None
        self._printed: Printed | None = None
        self._run.build.log_facts(sink)
        if headless:
            sink.issue(issues.START_MISSING, "The log has no HPX_START: its beginning is missing.")

    def feed(self, data: bytes) -> None:
        """Also keeps `data` in the log, as evidence."""
        if data:
            self._sink.raw(RAW_CHANNEL, data)
            self._noise.feed(data)
            self._read_block(self._reader.feed_block(data))
            self.status.lines = self._reader.count
            self._flush()

    def finish(self, *, stopped: bool = False) -> None:
        """`stopped` says that the user ended the capture, so that what is missing is no fault."""
        for line in self._reader.finish():
            if line.ended:
                self._read_block(Block(line.number, line.text + "\n"))
            else:
                self._read_unended(line)
        self.status.lines = self._reader.count
        if boot := self._close_boot(ended=False):
            if not stopped and not self.status.failure:
                self._report_no_end(boot)
        elif self._latest and not self._run.first and not self.status.failure:
            self._sink.issue(issues.NO_RESULTS, "The firmware ended with no whole iteration.")
        if self._latest:
            self._latest.conclude_run(is_over=self.status.ended)
        if unreadable := self._run.unreadable:
            self._sink.issue(issues.LINES_UNREADABLE, f"Cannot read {unreadable}.")
        if self._outside:
            message = f"Outside any boot, and left out: the iterations at {self._outside}."
            self._sink.issue(issues.LINES_OUTSIDE, message)

    def nothing_understood(self, name: str) -> TracecapError:
        """Why the bytes from `name` gave no boot."""
        if self.status.protocol_lines:
            return TracecapError(
                f"{name} has lines from hpx's firmware, but no HPX_START and no results.",
                "Start logging, then reset the board. The --power image prints no layers.",
            )
        return self._noise.explain(name) or TracecapError(
            f"{name} has no line from hpx's firmware.",
            "Flash the board with `hpx profile`, built for the transport that you read.",
        )

    def _read_block(self, block: Block) -> None:
        number, text, counted_to = block.number, block.text, 0
        for piece in _PIECE.finditer(text):
            iteration, header, rows, other = piece.groups()
            start = piece.start(3 if rows else 4)
            if start < 0:
                break
            number += text.count("\n", counted_to, start)
            counted_to = start
            if not rows:
                self._read_line(number, other.strip())
                continue
            if header:
                self._begin_iteration(number - 1, int(iteration), header)
            row_count = rows.count("\n")
            self._add_rows(number, rows, row_count)
            number, counted_to = number + row_count, piece.end()

    def _read_line(self, number: int, text: str) -> None:
        if "HPX_" in text:
            known = self._read_control(number, text)
            self.status.protocol_lines += known
            if known:
                return
        elif header := _HEADER.search(text):
            self._set_header(number, header[0])
            return
        elif self._printed and (row := _ROW_AT_END.search(text)):
            self._add_rows(number, row[1] + "\n", 1)
            return
        if "HPX_" in text or _LIKE_DATA.search(text):
            self._unreadable(number, text, is_row="HPX_" not in text)

    def _read_unended(self, line: Line) -> None:
        """A cut number reads as well as a whole one, so only what has a sure ending is taken."""
        text, printed = line.text.strip(), self._printed
        ends_in_flag = printed and "overflow" in printed.header and text.endswith((",0", ",1"))
        is_whole_row = printed and ends_in_flag and text.count(",") == printed.header.count(",")
        if is_whole_row or _MARKER.search(text) or _REPORT.search(text):
            self._read_block(Block(line.number, line.text + "\n"))

    def _read_control(self, number: int, text: str) -> bool:
        if report := _REPORT.search(text):
            self._report(report[1], report[2])
            return True
        marker = _MARKER.search(text)
        start = marker.start() if marker else text.rfind("HPX_")
        if start and _LIKE_DATA.search(text, 0, start):
            self._unreadable(number, text, is_row=True)
        if marker:
            self._read_marker(number, *marker.groups())
        elif key := _KEY.fullmatch(text, start):
            return self._read_key(key[1].lower(), key[2])
        elif text[start:] == "HPX_READY":
            self.status.ready = True
        elif self._boot and (window := _CLEAN_WINDOW.search(text, start)):
            self._boot.keys.setdefault("clean_infer_count", int(window[1]))
            self.status.silence_ms = int(window[2] or 0) or None
        else:
            # A heartbeat may be cut anywhere.
            return text.startswith(_IGNORED, start) or _IGNORED[0].startswith(text[start:])
        return True

    def _read_marker(
        self, number: int, edge: str | None, name: str | None, count: str | None
    ) -> None:
        if edge == "START":
            self._begin_boot(number)
        elif count is not None:
            self._begin_iteration(number + 1, int(count))
        elif not self._boot:
            self.status.missed_start |= not self.status.started
        elif name:
            self._end_iteration()
            self._boot.begin_pass(name)
        else:
            self._close_boot(ended=True)
            self.status.ended = True

    def _read_key(self, key: str, text: str) -> bool:
        value = int(text) if _INTEGER.fullmatch(text) else text
        if key in NUMERIC_KEYS and not isinstance(value, int):
            return False
        if key == "psram_ready" and (request := _PSRAM.fullmatch(text)):
            self.status.psram_request = PsramRequest(int(request[1], 16), int(request[2]))
        elif self._boot:
            self._boot.set_key(key, value)
            if key == "heartbeat_enabled":
                self.status.heartbeats = bool(value)
        return True

    def _report(self, kind: str, report: str) -> None:
        self._flush()
        self._reports += 1
        is_fatal = kind == "ERROR" and fault_code(report) != "stimer_dead"
        if self._reports > _MAX_REPORTS and (self.status.failure or not is_fatal):
            return
        if is_fatal:
            fault = explain_fault(report)
            self.status.failure = self.status.failure or fault
            self._sink.issue(issues.FIRMWARE_ERROR, fault.cause, remedy=fault.remedy)
        else:
            code = issues.TIMER_DEAD if kind == "ERROR" else issues.FIRMWARE_NOTE
            self._sink.issue(code, f"The firmware says: HPX_{kind}={report}")

    def _begin_boot(self, number: int) -> None:
        status = self.status
        if (cut := self._close_boot(ended=False)) and not status.failure:
            message = f"The board started again at line {number:,}, {_progress_of(cut)}."
            self._sink.issue(issues.RESTARTED, message)
        status.boots += 1
        status.ended, status.failure, status.missed_start = False, None, False
        self._latest = self._boot = Boot(self._run, number)

    def _close_boot(self, *, ended: bool) -> Boot | None:
        if self._printed:
            self._printed.last = not ended
        self._end_iteration()
        boot, self._boot = self._boot, None
        if boot:
            boot.close(ended=ended)
        return boot

    def _report_no_end(self, boot: Boot) -> None:
        code = issues.END_MISSING if self._run.has_complete_boot else issues.CUT_SHORT
        where = f"The output ends at line {self._reader.count:,} with no HPX_END"
        self._sink.issue(code, f"{where}, {_progress_of(boot)}.")

    def _begin_iteration(self, header_line: int, number: int | None, header: str = "") -> None:
        self._end_iteration()
        if self._boot:
            self._printed = Printed(header_line, number, header)
            self.status.iterations_done += 1
        elif number is not None:
            self._outside.add(header_line - 1, f"--- HPX_ITER {number} ---")
            self.status.missed_start |= not self.status.started
        self.status.protocol_lines += 2 * bool(header)

    def _set_header(self, number: int, header: str) -> None:
        printed = self._printed
        if printed and not printed.header and not printed.row_count:
            printed.line, printed.header = number, header
            self.status.protocol_lines += 1
        else:
            self._begin_iteration(number, None, header)

    def _add_rows(self, number: int, rows: str, count: int) -> None:
        if self._boot and not self._printed:
            self._begin_iteration(number, None)
        if printed := self._printed:
            self.status.protocol_lines += count
            printed.row_count += count
            if printed.row_count <= MAX_LAYERS:
                printed.runs.append((number, rows))
            elif printed.runs:
                printed.runs, printed.damaged = [], True

    def _end_iteration(self) -> None:
        printed, self._printed = self._printed, None
        if printed and self._boot:
            self._boot.add(printed)

    def _unreadable(self, number: int, text: str, *, is_row: bool) -> None:
        if self._boot:
            self._run.unreadable.add(number, text)
        if self._printed and is_row:
            self._printed.damaged = True

    def _flush(self) -> None:
        if self._boot:
            self._boot.flush()


def _progress_of(boot: Boot) -> str:
    of = "" if boot.expected is None else f" of {boot.expected:,}"
    return f"after {boot.whole:,}{of} whole iterations"
