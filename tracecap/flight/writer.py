"""The log writer of a flight recording."""

import signal
import threading
import time
from collections import deque
from pathlib import Path

from tracecap.eventlog.sink import Contents
from tracecap.eventlog.vocabulary import HOST_CLOCK, NO_START
from tracecap.eventlog.writer import LogWriter
from tracecap.files import write_error
from tracecap.flight.requests import mark_trigger
from tracecap.flight.selector import Selector
from tracecap.flight.settings import Flight
from tracecap.flight.store import Store

FIGURES_SECONDS = 2.0


class FlightWriter(LogWriter):
    """Sources use it like any other log. SIGUSR1 is a trigger, unless the program has its use."""

    def __init__(self, path: Path, settings: Flight) -> None:
        self._settings = settings
        self._figures_due = 0.0
        self._signals = deque[int]()
        super().__init__(path)
        self._listens = "signal" in settings.on and _can_handle(signal.SIG_DFL)
        if self._listens:
            signal.signal(signal.SIGUSR1, self._on_signal)

    def close(self, *, complete: bool = True) -> None:
        try:
            super().close(complete=complete)
        finally:
            self._store.close()
            if self._listens and _can_handle(self._on_signal):
                signal.signal(signal.SIGUSR1, signal.SIG_DFL)

    def _on_signal(self, _number: int, _frame: object) -> None:
        # A handler may run in the middle of any call to the sink.
        self._signals.append(time.perf_counter_ns())

    def _begin(self) -> None:
        self._file.close()  # the store takes over, and Windows replaces no open file
        try:
            self._store = Store(self.path, self._run_id)
        except OSError as error:
            raise write_error(self.path, error) from error
        self._selector = Selector(self.catalog, self._store, self._settings)
        super()._begin()

    def _write_backlog(self) -> None:
        while self._signals:
            host_ns = self._signals.popleft()
            on_host = self._selector.frame_clock == self.clock(HOST_CLOCK)
            mark_trigger(self, "SIGUSR1", host_ns if on_host else NO_START)
        super()._write_backlog()

    def _store_contents(self, contents: Contents) -> None:
        now = time.monotonic()
        is_due = now >= self._figures_due and bool(contents.timed)
        self._figures_due = now + FIGURES_SECONDS if is_due else self._figures_due
        self._selector.add(contents, with_figures=is_due)

    def _finish(self, complete: bool) -> None:
        self._selector.finish()
        self._store.finish(complete)


def _can_handle(expected: object) -> bool:
    on_main_thread = threading.current_thread() is threading.main_thread()
    has_signal = hasattr(signal, "SIGUSR1")
    return on_main_thread and has_signal and signal.getsignal(signal.SIGUSR1) == expected
