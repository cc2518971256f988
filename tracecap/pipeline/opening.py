"""Opens whatever can stand for a trace: itself, its log, a bundle, or a file to import."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tracecap.analysis.trace import Trace
from tracecap.engine.loading import load_trace
from tracecap.errors import TracecapError
from tracecap.eventlog.reader import LogReader, is_log
from tracecap.files import StrPath
from tracecap.pipeline import bundle, foreign
from tracecap.pipeline.trace_check import opening_bytes
from tracecap.progress import SILENT, Progress

TRACE_SUFFIXES = (".pftrace", ".perfetto-trace")


@contextmanager
def as_trace_file(
    path: Path, progress: Progress = SILENT, *, keep_chrome: bool = True
) -> Iterator[Path]:
    """`path` if it is a trace, or else a temporary trace made from it."""
    is_bundle = not path.is_dir() and bundle.is_bundle(path)
    is_ours = is_bundle or (not path.is_dir() and is_log(path))
    format_name = None if is_ours else foreign.import_format(path, keep_chrome=keep_chrome)
    if not (is_ours or format_name):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="tracecap-") as folder:
        trace = Path(folder, f"{path.stem[:50]}.pftrace")
        if format_name:
            foreign.import_as_trace(path, format_name, trace, progress)
        elif not is_bundle:
            from tracecap.pipeline.convert import convert

            convert(path, trace, progress=progress)
        elif not bundle.unpack(path, bundle.TRACE, trace):
            raise TracecapError(f"{path} holds no trace.", "Ask its sender to pack it again.")
        yield trace


@contextmanager
def as_log_file(path: Path) -> Iterator[Path | None]:
    """`path` if it is a log, the log in a bundle, or the log of the same run beside a trace."""
    if bundle.is_bundle(path):
        with tempfile.TemporaryDirectory(prefix="tracecap-") as folder:
            log = Path(folder, f"{path.stem[:50]}.tclog")
            yield log if bundle.unpack(path, bundle.LOG, log) else None
    elif is_log(path):
        yield path
    else:
        beside = path.with_name(f"{path.name.removesuffix('.pftrace')}.tclog")
        yield beside if _are_one_run(path, beside) else None


def _are_one_run(trace: Path, log: Path) -> bool:
    """Whether the trace's first packet, which holds its opening record, has the log's run id."""
    reader, opening = LogReader(log), opening_bytes(trace)
    try:
        next(iter(reader))
    except TracecapError:
        return False
    return reader.run_id.encode() in opening


def open_trace(
    path: StrPath, *, trace_processor: StrPath | None = None, progress: Progress = SILENT
) -> Trace:
    """Load a trace, log, bundle or anything that `tracecap import` reads.

    `trace_processor` is a native `trace_processor_shell` to use.
    """
    native = None if trace_processor is None else Path(trace_processor)
    with as_trace_file(Path(path), progress, keep_chrome=False) as file:
        return Trace(Path(path), load_trace(file, native, progress))


def traces_in(folder: Path, *, recursive: bool = False) -> list[Path]:
    """A folder's traces, bundles and logs, sorted. A log beside its trace is the same run."""

    def refuse(error: OSError) -> None:
        cause = f"Cannot read {error.filename}: {error.strerror}."
        raise TracecapError(cause, "Check the path and its permissions.")

    found = []
    for place, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if recursive and not name.startswith(".")]
        files = [Path(place, name) for name in names if not name.startswith(".")]
        traced = {file.stem for file in files if file.suffix.lower() in TRACE_SUFFIXES}
        found += [file for file in files if _stands_for_a_run(file, traced)]
    if not found and foreign.is_result_folder(folder):
        return [folder]
    if not found:
        raise TracecapError(
            f"{folder} holds no traces.", "Name a folder of .pftrace, .tclog or bundle files."
        )
    return sorted(found)


def _stands_for_a_run(file: Path, traced: set[str]) -> bool:
    suffix = file.suffix.lower()
    if suffix != ".zip":
        return suffix in TRACE_SUFFIXES or (suffix == ".tclog" and file.stem not in traced)
    try:
        return bundle.is_bundle(file)
    except TracecapError:
        return True  # so that whoever opens it reports the fault
