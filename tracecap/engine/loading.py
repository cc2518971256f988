"""Chooses an engine and feeds it a trace file."""

from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from tracecap.engine.base import Engine, LoadError
from tracecap.errors import MissingPackageError, TracecapError
from tracecap.files import open_input
from tracecap.progress import SILENT, Progress

_PIECE_BYTES = 1 << 19


def load_trace(path: Path, native: Path | None = None, progress: Progress = SILENT) -> Engine:
    """Load `path` into the built-in engine, or into the `native` trace_processor_shell."""
    with open_input(path) as file:
        size = path.stat().st_size
        if not size:
            # The trace processor would accept it as a trace with nothing in it.
            raise empty_trace_error(path)
        engine = _start(native, progress)
        progress.step(f"Loading {path.name}", size)
        try:
            engine.load(_pieces(file, progress))
        except LoadError as error:
            engine.close()
            raise _unreadable(path, str(error)) from error
        except BaseException:
            engine.close()
            raise
    return engine


def _start(native: Path | None, progress: Progress) -> Engine:
    if native is not None:
        from tracecap.engine.native import NativeEngine

        return NativeEngine(native)
    try:
        from tracecap.engine.builtin import BuiltinEngine
    except ModuleNotFoundError as error:
        raise MissingPackageError("The built-in SQL engine", str(error.name)) from error
    return BuiltinEngine(progress)


def _pieces(file: BinaryIO, progress: Progress) -> Iterator[bytes]:
    done = 0
    while piece := file.read(_PIECE_BYTES):
        yield piece
        done += len(piece)
        progress.update(done)
    progress.step("Sorting and indexing the trace")


def empty_trace_error(path: Path) -> TracecapError:
    remedy = "If its .tclog is beside it, rebuild it with `tracecap convert`; else capture again."
    return TracecapError(f"{path} is empty.", remedy)


def not_a_trace_error(path: Path) -> TracecapError:
    return TracecapError(
        f"{path} is not a Perfetto trace or a tracecap log.",
        "Give a .pftrace or .tclog file; `tracecap capture` makes both.",
    )


def _unreadable(path: Path, reason: str) -> TracecapError:
    if "Unknown trace type" in reason:
        return not_a_trace_error(path)
    return TracecapError(
        f"{path} is damaged or is not a trace: {reason.strip().splitlines()[0].rstrip('.')}.",
        "If its .tclog is beside it, rebuild it with `tracecap convert`.",
    )
