import os
import signal
import sys
import threading
from pathlib import Path

import pytest
import wasmtime

from benchmarks import workloads
from tests.support.command import tracecap
from tests.support.programs import ROOT
from tracecap import TracecapError, open_trace
from tracecap.engine import module_cache, wasm_host
from tracecap.engine.base import Table
from tracecap.eventlog.vocabulary import Kind

FOREVER = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"


@pytest.fixture
def trace(log):
    log.frame(0, 0, 10)
    return log.trace()


def test_cells_keep_their_types_across_many_batches(trace):
    assert trace.query("SELECT -1 AS i, 0.5 AS f, 'é' AS s, x'00ff' AS b, NULL AS n") == [
        {"i": -1, "f": 0.5, "s": "é", "b": b"\0\xff", "n": None}
    ]
    many = "WITH n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT 120000) SELECT i FROM n"
    assert trace.table(many).rows == [[i] for i in range(120_000)]
    assert trace.table(f"SELECT length('{'x' * 5_000_000}') AS n").rows == [[5_000_000]]


def test_names_that_are_not_ascii_sort_and_group_correctly(log):
    names = [f"{start}{number}" for number in range(40) for start in ("é", "卷" * 500, "z")]
    for at, name in enumerate(names * 2):
        log.add(Kind.STAGE, name, at, 1)
    grouped = (
        "SELECT name, count(*) FROM slice WHERE category = 'stage' GROUP BY name ORDER BY name"
    )
    assert log.trace().table(grouped).rows == [[name, 2] for name in sorted(names)]


def test_repeated_column_names_lose_no_cell():
    assert Table(["a", "a", "a_2"], [[1, 2, 3]]).records() == [{"a": 1, "a_3": 2, "a_2": 3}]


def test_a_trace_too_large_for_the_wasm_engine_names_the_flag(monkeypatch):
    workloads.write_layers(Path("big.tclog"), 300_000)
    monkeypatch.setattr(wasm_host, "MEMORY_LIMIT", 48 << 20)
    message = tracecap("summary", "big.tclog").error()
    assert "too large" in message
    assert "--trace-processor PATH" in message


def test_ctrl_c_stops_a_runaway_query_and_other_traces_go_on(trace):
    other = open_trace(trace.path)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        trace.query(FOREVER)
    with pytest.raises(TracecapError, match="closed"):
        trace.query("SELECT 1")
    assert other.summary().inference.count == 1


@pytest.fixture
def compilations(monkeypatch, tmp_path):
    """Starts the engine as a new process would. Compiling is counted, and made quick."""
    tiny = wasmtime.Module(module_cache.runtime(), '(module (func (export "f")))')
    monkeypatch.setattr(module_cache, "_compile", lambda: tiny)
    monkeypatch.setenv("TRACECAP_CACHE_DIR", str(tmp_path / "cache"))

    def start():
        monkeypatch.setattr(module_cache, "_compiled", [])
        compiled = []
        assert module_cache.compiled_module(lambda: compiled.append(1)).exports[0].name == "f"
        return len(compiled)

    return start


def test_the_cache_is_used_only_while_it_is_private_and_intact(compilations):
    assert (compilations(), compilations()) == (1, 0)
    path = module_cache.cache_path()
    assert path.stat().st_mode & 0o077 == 0
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    assert (compilations(), compilations()) == (1, 0)
    path.chmod(0o666)
    assert (compilations(), compilations()) == (1, 0)


def test_the_engine_works_with_no_cache_at_all(compilations):
    Path("cache").write_text("a file where the folder should be")
    assert (compilations(), compilations()) == (1, 1)


def program(name, text):
    Path(name).write_text(f"#!/bin/sh\n{text}\n")
    Path(name).chmod(0o755)
    return name


def test_a_native_shell_gives_the_same_summary(trace):
    standin = ROOT / "tests" / "standins" / "trace_processor_shell.py"
    shell = program("shell", f'exec "{sys.executable}" "{standin}" "$@"')
    native = tracecap("summary", trace.path, "--format", "json", "--trace-processor", shell).json()
    assert Path("native-was-asked").exists()
    assert native == trace.summary().to_dict()
    failed = tracecap("--trace-processor", shell, "query", trace.path, "--sql", "SELECT nope")
    assert "no such column: nope" in failed.error()


def test_a_wrong_native_shell_gets_one_message(trace):
    assert (
        "does not exist" in tracecap("summary", trace.path, "--trace-processor", "absent").error()
    )
    wrong = program("wrong", "exit 1")
    assert "did not start" in tracecap("summary", trace.path, "--trace-processor", wrong).error()
