"""Compiles the trace processor's wasm once per machine and keeps the native code."""

import functools
import hashlib
import importlib.metadata
import os
import platform
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import deflate
import platformdirs
import wasmtime

from tracecap.engine.bundle import FIXES, engine_wasm, wasm_path
from tracecap.errors import TracecapError
from tracecap.files import whole_file


def cache_path() -> Path:
    folder = os.environ.get("TRACECAP_CACHE_DIR") or platformdirs.user_cache_dir("tracecap")
    parts = (wasm_path().parent.name, importlib.metadata.version("wasmtime"), platform.machine())
    key = hashlib.sha256(" ".join((*parts, FIXES)).encode()).hexdigest()[:16]
    return Path(folder) / f"engine-{key}.bin"


@functools.cache
def runtime() -> wasmtime.Engine:
    config = wasmtime.Config()
    config.epoch_interruption = True  # lets Ctrl-C stop a query
    return wasmtime.Engine(config)


_compiled: list[wasmtime.Module] = []


def compiled_module(on_compile: Callable[[], object]) -> wasmtime.Module:
    """The engine's code, from this process, from the cache, or compiled now."""
    if not _compiled:
        path = cache_path()
        module = _read(path)
        if module is None:
            on_compile()
            module = _compile()
            _write(path, module)
        _compiled.append(module)
    return _compiled[0]


def _compile() -> wasmtime.Module:
    return wasmtime.Module(runtime(), engine_wasm())


def _checksum(code: bytes | bytearray) -> bytes:
    return int(deflate.crc32(code)).to_bytes(4, "little")


def _read(path: Path) -> wasmtime.Module | None:
    # The file is native code that wasmtime runs unchecked, so it must be ours and intact.
    try:
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            if hasattr(os, "getuid") and (status.st_uid != os.getuid() or status.st_mode & 0o022):
                return None
            checksum, code = file.read(4), file.read()
        if checksum != _checksum(code):
            return None
        return wasmtime.Module.deserialize(runtime(), code)
    except (OSError, wasmtime.WasmtimeError):
        return None


def _write(path: Path, module: wasmtime.Module) -> None:
    # Without a writable cache the engine still works; it only starts slowly.
    with suppress(OSError, TracecapError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        code = module.serialize()
        with whole_file(path) as file:
            os.chmod(file.name, 0o600)
            file.write(_checksum(code))
            file.write(code)
