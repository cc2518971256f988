"""Runs an agent's driver into a log, and converts that."""

import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tracecap.agents.contract import Driver, Session
from tracecap.agents.host.facts import log_host_facts
from tracecap.errors import TracecapError
from tracecap.eventlog.writer import LogWriter
from tracecap.flight.settings import Flight
from tracecap.pipeline import issues
from tracecap.pipeline.labels import label_facts
from tracecap.pipeline.outputs import Outputs, remove_old
from tracecap.progress import SILENT, Progress


@dataclass(frozen=True)
class Captured:
    outputs: Outputs
    invalid: bool
    failure: TracecapError | None  # what ended it early


def capture(
    source: str,
    driver: Driver,
    outputs: Outputs,
    labels: Mapping[str, object],
    progress: Progress = SILENT,
    flight: Flight | None = None,
) -> Captured:
    """Ctrl-C and SIGTERM end the run in good order. A second Ctrl-C does not wait for that."""
    facts = label_facts(labels)
    remove_old(outputs)
    log = open_log(outputs.log, flight)
    session = Session(log, progress)
    with _stop_on_signal(session):
        try:
            with log:
                log_host_facts(log, source)
                for key, value in facts.items():
                    log.fact(key, value)
                failure = _run(driver, session)
        except TracecapError as error:
            raise keeping(outputs.log, error) from error
        return Captured(outputs, finish(outputs, progress) or log.has_error, failure)


def open_log(path: Path, flight: Flight | None) -> LogWriter:
    if flight is None:
        return LogWriter(path)
    from tracecap.flight.writer import FlightWriter  # a plain recording starts sooner without

    return FlightWriter(path, flight)


def finish(outputs: Outputs, progress: Progress = SILENT) -> bool:
    """Write the trace, if one is wanted, and say whether it is invalid."""
    if outputs.trace is None:
        return False
    try:
        from tracecap.pipeline.convert import convert

        return convert(outputs.log, outputs.trace, progress=progress).invalid
    except TracecapError as error:
        raise keeping(outputs.log, error) from error


def keeping(log: Path, error: TracecapError) -> TracecapError:
    kept = f"What was recorded is in {log}; `tracecap convert` turns it into a trace."
    return TracecapError(error.cause, f"{error.remedy} {kept}".strip())


def _run(driver: Driver, session: Session) -> TracecapError | None:
    try:
        with suppress(KeyboardInterrupt):
            driver.run(session)
    except TracecapError as error:
        session.log.issue(issues.CAPTURE_FAILED, error.cause, remedy=error.remedy)
        return error
    if session.stop_requested:
        message = f"Stopped on request after {session.frames_done:,} inferences."
        session.log.issue(issues.CAPTURE_STOPPED, message)
    return None


@contextmanager
def _stop_on_signal(session: Session) -> Iterator[None]:
    interrupts = 0

    def on_signal(number: int, _frame: object) -> None:
        nonlocal interrupts
        session.stop_requested = True
        interrupts += number == signal.SIGINT
        if interrupts > 1:
            raise KeyboardInterrupt

    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    previous = {number: signal.signal(number, on_signal) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
