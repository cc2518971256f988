"""Runs one query on many traces, each in an engine of its own, on every core."""

import multiprocessing
import os
import re
import signal
import tempfile
import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tracecap.analysis.trace import Trace
from tracecap.engine.base import Table
from tracecap.engine.loading import load_trace
from tracecap.errors import MissingPackageError, QueryError, TracecapError
from tracecap.pipeline.opening import as_trace_file, traces_in
from tracecap.pipeline.trace_check import is_cut_short
from tracecap.progress import SILENT, Progress

_CACHE_VARIABLE = "TRACECAP_CACHE_DIR"
_AHEAD_A_WORKER = 4  # answers wait for their turn in memory, so only a few are worked ahead
_WRONG_FOR_ANY_TRACE = re.compile(r"syntax error|no such (table|column|function)|unrecognized")


@dataclass(frozen=True)
class Answer:
    """One trace's rows, with `trace` as their first column, or why it has none."""

    path: Path
    table: Table | None = None
    is_cut_short: bool = False
    fault: str = ""
    is_sql_fault: bool = False


def expanded(paths: Sequence[Path]) -> list[Path]:
    """Folders give way to the traces in and below them. Each trace comes once."""
    found: dict[str, Path] = {}
    for path in paths:
        for trace in traces_in(path, recursive=True) if os.path.isdir(path) else [path]:
            found.setdefault(os.path.abspath(trace), trace)
    return list(found.values())


def query_each(
    paths: Sequence[Path],
    sql: str,
    *,
    jobs: int | None = None,
    trace_processor: Path | None = None,
    progress: Progress = SILENT,
) -> Generator[Answer, None, None]:
    """In the order of `paths`. A bad file is an answer; SQL that no trace could run is an error."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    jobs = min(jobs or cores or 1, len(paths))
    with _engine_ready(trace_processor, progress), _workers(jobs) as pool:
        progress.step(f"Querying {len(paths):,} traces", len(paths))
        if pool:
            answers = _in_parallel(pool, jobs, paths, sql, trace_processor)
        else:
            answers = (_answer(path, sql, trace_processor) for path in paths)
        any_ran = False
        for done, answer in enumerate(answers, 1):
            if answer.is_sql_fault and not any_ran and _WRONG_FOR_ANY_TRACE.search(answer.fault):
                raise QueryError(answer.fault)
            any_ran |= answer.table is not None
            progress.update(done)
            yield answer


def _answer(path: Path, sql: str, trace_processor: Path | None) -> Answer:
    try:
        with as_trace_file(path) as file, Trace(path, load_trace(file, trace_processor)) as trace:
            table, is_cut = trace.table(sql), is_cut_short(file)
    except (TracecapError, OSError, MemoryError) as error:
        fault = str(error) or "Out of memory."
        return Answer(path, fault=fault, is_sql_fault=isinstance(error, QueryError))
    name = os.fsencode(path).decode(errors="backslashreplace")
    rows = [[name, *row] for row in table.rows]
    return Answer(path, Table(["trace", *table.columns], rows), is_cut)


def _in_parallel(
    pool: ProcessPoolExecutor, jobs: int, paths: Sequence[Path], sql: str, native: Path | None
) -> Iterator[Answer]:
    waiting: deque[Future[Answer]] = deque()
    try:
        for path in paths:
            waiting.append(pool.submit(_answer, path, sql, native))
            if len(waiting) >= _AHEAD_A_WORKER * jobs:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except BrokenProcessPool as error:
        raise TracecapError(
            "A worker was killed, most likely for want of memory.", "Try fewer --jobs."
        ) from error


@contextmanager
def _engine_ready(native: Path | None, progress: Progress) -> Iterator[None]:
    """Fail once if there is no engine, and compile it once, where the workers will find it."""
    if native:
        from tracecap.engine.native import NativeEngine

        NativeEngine(native).close()
        yield
        return
    try:
        from tracecap.engine.module_cache import cache_path, compiled_module
    except ModuleNotFoundError as error:
        raise MissingPackageError("The built-in SQL engine", str(error.name)) from error
    with _writable_cache(cache_path()):
        compiled_module(lambda: progress.step("Compiling the SQL engine (first run only)"))
        yield


@contextmanager
def _writable_cache(cache: Path) -> Iterator[None]:
    with suppress(OSError):
        cache.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if os.path.isdir(cache.parent) and os.access(cache.parent, os.W_OK):
        yield
        return
    before = os.environ.get(_CACHE_VARIABLE, "")
    with tempfile.TemporaryDirectory(prefix="tracecap-") as os.environ[_CACHE_VARIABLE]:
        try:
            yield
        finally:
            os.environ[_CACHE_VARIABLE] = before


@contextmanager
def _workers(jobs: int) -> Iterator[ProcessPoolExecutor | None]:
    """Processes, because wasmtime's Python binding keeps state that threads would share."""
    if jobs <= 1:
        yield None
        return
    others = set(multiprocessing.active_children())
    with tempfile.TemporaryDirectory(prefix="tracecap-") as scratch:
        pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), _start, (scratch,))
        try:
            yield pool
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()  # its query may never end
            raise
        finally:
            pool.shutdown()


def _start(scratch: str) -> None:
    """A worker leaves Ctrl-C and tidying up to its parent, and does not outlive it."""

    def follow_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tempfile.tempdir = scratch
    threading.Thread(target=follow_parent, daemon=True).start()
