"""The checksummed frames that a log file is made of, and finding them again after damage."""

import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

MAGIC = b"\x89TCLOG\r\n"
FORMAT_VERSION = 1
MAX_PAYLOAD_BYTES = 256 << 20

_FIELDS = struct.Struct("<8sHII")  # magic, format version, payload size, payload CRC-32
_HEADER_BYTES = _FIELDS.size + 4  # and the CRC-32 of those fields
_SEARCH_BYTES = 1 << 16


class NewerFormatError(Exception):
    def __init__(self, version: int) -> None:
        super().__init__(version)
        self.version = version


def frame(payload: bytes, version: int = FORMAT_VERSION) -> bytes:
    fields = _FIELDS.pack(MAGIC, version, len(payload), zlib.crc32(payload))
    return fields + zlib.crc32(fields).to_bytes(4, "little") + payload


def read_frames(file: BinaryIO) -> Iterator[tuple[int, int, bytes]]:
    """Each intact frame's start, end and payload. Everything else is passed over."""
    position: int | None = 0
    while position is not None:
        payload = _payload_at(file, position)
        if payload is None:
            position = _find_magic(file, position + 1)
        else:
            start, position = position, position + _HEADER_BYTES + len(payload)
            yield start, position, payload


def _payload_at(file: BinaryIO, position: int) -> bytes | None:
    file.seek(position)
    header = file.read(_HEADER_BYTES)
    fields, checksum = header[:-4], int.from_bytes(header[-4:], "little")
    if len(header) < _HEADER_BYTES or not header.startswith(MAGIC):
        return None
    if zlib.crc32(fields) != checksum:
        return None
    _, version, size, payload_checksum = _FIELDS.unpack(fields)
    if version > FORMAT_VERSION:
        raise NewerFormatError(version)
    if size > MAX_PAYLOAD_BYTES:
        return None
    payload = file.read(size)
    return payload if len(payload) == size and zlib.crc32(payload) == payload_checksum else None


def _find_magic(file: BinaryIO, position: int) -> int | None:
    while True:
        file.seek(position)
        window = file.read(_SEARCH_BYTES)
        if (found := window.find(MAGIC)) >= 0:
            return position + found
        if len(window) < _SEARCH_BYTES:
            return None
        position += len(window) - len(MAGIC) + 1
