"""What an agent gives tracecap, and what it gets while it captures."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol

from tracecap.eventlog.issues import IssueCode
from tracecap.progress import Progress

if TYPE_CHECKING:
    from tracecap.eventlog.writer import LogWriter

UNTIL_STOPPED = 10**15  # a number of inferences
_REPORT_SECONDS = 0.2


class Session:
    """One capture under way."""

    def __init__(self, log: "LogWriter", progress: Progress) -> None:
        self.log = log
        self.progress = progress
        self.stop_requested = False
        self.ends_at = math.inf  # on time.monotonic()
        self.frames_done = 0
        self._ids = 0
        self._window = time.monotonic(), 0
        self._latencies: list[int] = []

    @property
    def should_stop(self) -> bool:
        """Check this between inferences, and finish cleanly once it is true."""
        is_over = time.monotonic() >= self.ends_at
        return is_over or self.stop_requested or self.log.failure is not None

    def next_id(self, count: int = 1) -> int:
        """The first of `count` unused span ids."""
        self._ids += count
        return self._ids - count + 1

    def begin_frames(self, total: int | None) -> None:
        """Call before the first profiled inference, and again after a pause."""
        self.progress.step("Capturing", None if total == UNTIL_STOPPED else total)
        self.progress.update(self.frames_done)
        self._window, self._latencies = (time.monotonic(), self.frames_done), []

    def frame_done(self, latency_ns: int | None) -> None:
        """Count one profiled inference, for the live display."""
        self.frames_done += 1
        if latency_ns is not None:
            self._latencies.append(latency_ns)
        (since, frames_then), now = self._window, time.monotonic()
        if now - since >= _REPORT_SECONDS:
            detail = f"{self.frames_done:,} frames  "
            detail += f"{(self.frames_done - frames_then) / (now - since):,.1f} FPS"
            if self._latencies:
                detail += f"  {sorted(self._latencies)[len(self._latencies) // 2] / 1e6:,.3f} ms"
            self.progress.update(self.frames_done, detail)
            self._window, self._latencies = (now, self.frames_done), []


class Driver(Protocol):
    """A capture that has been checked and is ready to run."""

    @property
    def name(self) -> str:
        """What to call the output if the user gives no name."""

    def run(self, session: Session) -> None:
        """Log the run. A `TracecapError` ends it, and all that was logged is kept."""


class TimeLimited:
    """A driver that is told to stop after `seconds`, if they are given."""

    def __init__(self, driver: Driver, seconds: float | None) -> None:
        self.name, self._driver, self._seconds = driver.name, driver, seconds

    def run(self, session: Session) -> None:
        session.ends_at = time.monotonic() + (self._seconds or math.inf)
        self._driver.run(session)


@dataclass(frozen=True)
class Check:
    """One line of `tracecap doctor`."""

    subject: str
    status: Literal["ok", "missing", "broken"]  # only `broken` fails the command
    detail: str


@dataclass(frozen=True)
class Agent:
    """Register one under the entry point group `tracecap.agents`; that name is its command.

    `prepare` is the command: its docstring is the help, and its parameters, annotated for typer,
    are the options. It raises `TracecapError` for all that can be found wrong before recording.
    Keep heavy imports inside it. If it has a parameter `duration`, that gets the shared
    `--duration` in seconds, or None, and the driver must keep to it.
    """

    prepare: Callable[..., Driver]
    suffixes: tuple[str, ...] = ()  # of the model files that pick this agent
    issues: tuple[IssueCode, ...] = ()
    checks: Callable[[], Iterable[Check]] = tuple
    # Unknown options are then no error: `prepare` finds them in a `typer.Context` parameter's args.
    passes_options_through: bool = False
