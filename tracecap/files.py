"""Opening users' files with clear errors, and writing files whole or not at all."""

import errno
import hashlib
import io
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tracecap.errors import TracecapError

StrPath = str | os.PathLike[str]

_WRITE_REMEDIES = {
    errno.ENOSPC: "Free some space, or write to another disk.",
    errno.EDQUOT: "Free some space, or write to another disk.",
    errno.EFBIG: "Raise the limit on file size, or write to another disk.",
    errno.ENOENT: "Create the folder first, or choose another path.",
}


def open_input(path: Path) -> io.BufferedReader:
    """Open a file for reading, or say why that cannot be done."""
    if os.path.isdir(path):
        raise TracecapError(f"{path} is a folder, not a file.", "Name a file inside it.")
    try:
        return path.open("rb")
    except FileNotFoundError:
        raise TracecapError(f"{path} does not exist.", "Check the path.") from None
    except OSError as error:
        raise TracecapError(
            f"Cannot read {path}: {error.strerror}.", "Check the path and its permissions."
        ) from error


def read_head(path: Path, size: int = 64) -> bytes:
    with open_input(path) as file:
        return file.read(size)


def sha256_of(path: Path) -> str:
    with open_input(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_error(path: Path, error: OSError) -> TracecapError:
    remedy = _WRITE_REMEDIES.get(error.errno or 0, "Choose a path that you can write to.")
    return TracecapError(f"Cannot write {path}: {error.strerror}.", remedy)


def exists_error(path: Path) -> TracecapError:
    return TracecapError(
        f"{path} already exists.",
        "Choose another name, or overwrite it with --force (force=True in Python).",
    )


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path`, and take its name only once the block has finished."""
    partial = path.with_name(f".tracecap-{secrets.token_hex(6)}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise write_error(path, error) from error
    finally:
        with suppress(OSError):
            partial.unlink()
