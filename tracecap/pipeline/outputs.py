"""Where a run's log and trace go, without ever overwriting one by accident."""

import itertools
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

from tracecap.errors import TracecapError
from tracecap.files import exists_error, write_error


@dataclass(frozen=True)
class Outputs:
    log: Path
    trace: Path | None  # None records only

    def absolute(self) -> "Outputs":
        return Outputs(self.log.absolute(), self.trace and self.trace.absolute())


def plan_outputs(path: Path | None, stem: str, force: bool) -> Outputs:
    """`path` names the trace or, ending in .tclog, only a log. With None, pick a fresh name."""
    if path is None:
        return _fresh(stem)
    if os.path.isdir(path):
        raise TracecapError(f"{path} is a folder.", f"Name a file, such as {path / 'run.pftrace'}.")
    if path.suffix == ".tclog":
        outputs = Outputs(path, None)
    else:
        name = path.stem if path.suffix == ".pftrace" else path.name
        outputs = Outputs(path.with_name(f"{name}.tclog"), path)
    for file in filter(None, (outputs.trace, outputs.log)):
        check_free(file, force)
    return outputs


def check_free(path: Path, force: bool) -> None:
    if os.path.lexists(path) and not force:
        raise exists_error(path)
    if os.path.exists(path) and not os.path.isfile(path):
        raise TracecapError(f"Cannot write {path}: it is not a regular file.", "Name a file.")


def remove_old(outputs: Outputs) -> None:
    """Both go before recording begins, so that an old trace never sits beside a new log."""
    for file in filter(None, (outputs.trace, outputs.log)):
        try:
            file.unlink(missing_ok=True)
        except OSError as error:
            raise write_error(file, error) from error


def _fresh(stem: str) -> Outputs:
    safe = re.sub(r"[^\w.-]+", "_", stem).strip("-.")[:80] or "run"
    base = f"{safe}-{time.strftime('%Y%m%d-%H%M%S')}"
    names = itertools.chain([base], (f"{base}-{number}" for number in itertools.count(2)))
    candidates = (Outputs(Path(f"{name}.tclog"), Path(f"{name}.pftrace")) for name in names)
    return next(
        outputs
        for outputs in candidates
        if not os.path.lexists(outputs.log) and not os.path.lexists(outputs.trace or "")
    )
