"""Opens whatever can stand for a trace: the trace itself, or its log."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tracecap.analysis.trace import Trace
from tracecap.engine.loading import load_trace
from tracecap.eventlog.reader import is_log
from tracecap.files import StrPath
from tracecap.progress import SILENT, Progress


@contextmanager
def as_trace_file(path: Path, progress: Progress = SILENT) -> Iterator[Path]:
    """`path` if it is a trace, or else a temporary trace made from it."""
    if not is_log(path):
        yield path
        return
    from tracecap.pipeline.convert import convert

    with tempfile.TemporaryDirectory(prefix="tracecap-") as folder:
        yield convert(path, Path(folder, f"{path.stem}.pftrace"), progress=progress).trace


def open_trace(
    path: StrPath, *, trace_processor: StrPath | None = None, progress: Progress = SILENT
) -> Trace:
    """Load a trace or a log. `trace_processor` is a native `trace_processor_shell` to use."""
    native = None if trace_processor is None else Path(trace_processor)
    with as_trace_file(Path(path), progress) as file:
        return Trace(Path(path), load_trace(file, native, progress))
