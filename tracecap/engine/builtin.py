"""The built-in engine: Perfetto's RPC protocol spoken to its wasm build."""

import functools
from collections.abc import Iterable
from typing import Any

from perfetto.common.query_result_iterator import QueryResultIterator
from perfetto.trace_processor.platform import PlatformDelegate
from perfetto.trace_processor.protos import ProtoFactory

from tracecap.engine.base import Engine, LoadError, Table, to_table
from tracecap.engine.module_cache import compiled_module
from tracecap.engine.wasm_host import EngineStoppedError, WasmHost
from tracecap.errors import QueryError, TracecapError
from tracecap.progress import SILENT, Progress

_USE_NATIVE = (
    "Use a native trace_processor_shell with --trace-processor PATH"
    " (get one from https://get.perfetto.dev/trace_processor)."
)


@functools.cache
def protos() -> Any:
    return ProtoFactory(PlatformDelegate())


class BuiltinEngine(Engine):
    def __init__(self, progress: Progress = SILENT) -> None:
        module = compiled_module(lambda: progress.step("Compiling the SQL engine (first run only)"))
        self._host: WasmHost | None = WasmHost(module)
        self._sequence = 0

    def load(self, pieces: Iterable[bytes]) -> None:
        for piece in pieces:
            (reply,) = self.call("TPM_APPEND_TRACE_DATA", append_trace_data=piece)
            if reply.append_result.error:
                raise LoadError(reply.append_result.error)
        (reply,) = self.call("TPM_FINALIZE_TRACE_DATA")
        if reply.finalize_data_result.error:
            raise LoadError(reply.finalize_data_result.error)

    def query(self, sql: str) -> Table:
        replies = self.call("TPM_QUERY_STREAMING", query_args={"sql_query": sql})
        results = [reply.query_result for reply in replies]
        for result in results:
            if result.error:
                raise QueryError(result.error)
        batches = [batch for result in results for batch in result.batch]
        return to_table(QueryResultIterator(results[0].column_names, batches))

    def close(self) -> None:
        if self._host:
            self._host.close()
            self._host = None

    def call(self, method: str, **fields: object) -> list[Any]:
        """One RPC request, and every reply to it."""
        if self._host is None:
            raise TracecapError("The trace is closed.", "Open it again.")
        stream = protos().TraceProcessorRpcStream()
        stream.msg.add(seq=self._sequence, request=method, **fields)
        self._sequence += 1
        try:
            stream.ParseFromString(self._host.request(stream.SerializeToString()))
        except KeyboardInterrupt:
            self.close()
            raise
        except EngineStoppedError as error:
            self.close()
            if error.out_of_memory:
                cause = "The trace or query is too large for the built-in engine's 4 GiB."
            else:
                cause = f"The built-in engine stopped: {error}."
            raise TracecapError(cause, _USE_NATIVE) from error
        return list(stream.msg)
