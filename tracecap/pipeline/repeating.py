"""Captures one thing several times into a folder, so that a diff can see drift between runs."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from tracecap.agents.contract import Driver, Session
from tracecap.errors import TracecapError, UsageError
from tracecap.files import write_error
from tracecap.flight.settings import Flight
from tracecap.pipeline.capture import Captured, capture
from tracecap.pipeline.outputs import Outputs, check_free, plan_outputs, remove_old
from tracecap.progress import SILENT, Progress

_RUN_FILE = re.compile(r"run-\d+\.(pftrace|tclog)")


def capture_repeats(
    source: str,
    prepare: Callable[[], Driver],
    count: int,
    folder: Path | None,
    force: bool,
    labels: Mapping[str, object],
    progress: Progress = SILENT,
    flight: Flight | None = None,
) -> list[Captured]:
    """Each run is prepared afresh. A failed or invalid run, or Ctrl-C, ends the series."""
    old = [] if folder is None else _old_runs(folder, force)
    done: list[Captured] = []
    for number in range(1, count + 1):
        progress.step(f"Preparing run {number} of {count}")
        try:
            driver = _Watched(prepare())
        except TracecapError as error:
            if not done:
                raise
            kept = f"The {len(done)} earlier run(s) are in {folder}."
            raise TracecapError(error.cause, f"{error.remedy} {kept}".strip()) from error
        folder = folder or _fresh_folder(driver.name)
        if not done:
            _make_empty(folder, old)
        trace = folder / f"run-{number:0{len(str(count))}}.pftrace"
        outputs = plan_outputs(trace, "", force)
        done.append(capture(source, driver, outputs, labels, progress, flight))
        if done[-1].failure or done[-1].invalid or driver.was_stopped:
            break
    return done


class _Watched:
    """A driver that remembers its session, to tell afterwards whether the user stopped it."""

    def __init__(self, driver: Driver) -> None:
        self._driver, self.name = driver, driver.name
        self._session: Session | None = None

    def run(self, session: Session) -> None:
        self._session = session
        self._driver.run(session)

    @property
    def was_stopped(self) -> bool:
        return self._session is not None and self._session.stop_requested


def _old_runs(folder: Path, force: bool) -> list[Path]:
    """All of an earlier series must go: a run left over would be taken for one of the new."""
    if not folder.is_dir():
        if folder.suffix in (".pftrace", ".tclog") or os.path.lexists(folder):
            raise UsageError(f"With --repeat, -o names a folder, not {folder}.", "Use -o runs/.")
        return []
    old = sorted(file for file in folder.iterdir() if _RUN_FILE.fullmatch(file.name))
    for file in old:
        check_free(file, force)
    return old


def _fresh_folder(stem: str) -> Path:
    folder = plan_outputs(None, stem, False).log.with_suffix("")
    while os.path.lexists(folder):
        folder = folder.with_name(f"{folder.name}+")
    return folder


def _make_empty(folder: Path, old: list[Path]) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise write_error(folder, error) from error
    for file in old:
        remove_old(Outputs(file, None))
