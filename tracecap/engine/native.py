"""A native `trace_processor_shell`, driven by Perfetto's own client."""

import http.client
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from perfetto.common.exceptions import PerfettoException
from perfetto.trace_processor import TraceProcessor, TraceProcessorConfig

from tracecap.engine.base import Engine, LoadError, Table, to_table
from tracecap.errors import QueryError, TracecapError

_REMEDY = (
    "--trace-processor takes the path of an executable trace_processor_shell;"
    " leave it out to use the built-in engine."
)


class NativeEngine(Engine):
    def __init__(self, program: Path) -> None:
        found = shutil.which(program.absolute()) or shutil.which(program)
        if found is None:
            raise TracecapError(f"{program} does not exist or is not executable.", _REMEDY)
        self._config = TraceProcessorConfig(bin_path=found)
        self._processor: TraceProcessor | None = None

    def load(self, pieces: Iterable[bytes]) -> None:
        try:
            with self._connected():
                self._processor = TraceProcessor((piece for piece in pieces), config=self._config)
        except PerfettoException as error:
            if "failed to start" not in str(error):
                raise LoadError(str(error)) from error
            program = self._config.bin_path
            raise TracecapError(
                f"{program} did not start as a trace processor.", _REMEDY
            ) from error

    def query(self, sql: str) -> Table:
        if self._processor is None:
            raise TracecapError("The trace is closed.", "Open it again.")
        try:
            with self._connected():
                return to_table(self._processor.query(sql))
        except PerfettoException as error:
            raise QueryError(str(error)) from error

    def close(self) -> None:
        if self._processor:
            self._processor.close()
            self._processor = None

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self.close()
            raise
        except (OSError, http.client.HTTPException) as error:
            self.close()
            raise TracecapError(f"{self._config.bin_path} failed: {error}.", _REMEDY) from error
