"""A quick look at a trace file, for the commands that do not ask SQL for its validity."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from tracecap.engine.loading import empty_trace_error, not_a_trace_error
from tracecap.files import open_input, read_head

_PACKET = b"\n"  # the tag of Trace.packet
_COMPRESSED = b"\x92\x03"  # the tag of TracePacket.compressed_packets
_OTHER_TRACES = (b"\x1f\x8b", b"PK", b"{", b"[", b"\xef\xbb\xbf", b"# tracer")
_MAX_RECORD_BYTES = 64 << 20
_MAX_OPENING_PACKED_BYTES, _MAX_OPENING_BYTES = 1 << 20, 16 << 20


def check_looks_like_trace(path: Path) -> None:
    head = read_head(path)
    if not head:
        raise empty_trace_error(path)
    if not (head.startswith(_PACKET) or head.lstrip().startswith(_OTHER_TRACES)):
        raise not_a_trace_error(path)


def is_cut_short(path: Path) -> bool:
    """Whether this is a tracecap trace that does not end in its closing record."""
    with open_input(path) as file:
        packets = packet_spans(file)
        first = next(packets, None)
        if first is None or b"tracecap.run" not in _unpacked(file, *first):
            return False
        *_, last = first, *packets
        return b"tracecap.end" not in _unpacked(file, *last)


def opening_bytes(path: Path) -> bytes:
    """The first packet, unpacked: the first group's title and opening record. Empty if not ours."""
    with open_input(path) as file:
        first = next(packet_spans(file), None)
        if first is None or sum(first) > _MAX_OPENING_PACKED_BYTES:
            return b""
        return _unpacked(file, *first, _MAX_OPENING_BYTES)


def packet_spans(file: BinaryIO) -> Iterator[tuple[int, int]]:
    """The offset and size of each packet."""
    position = 0
    while file.seek(position) == position and file.read(1) == _PACKET:
        size = _varint(file)
        position = file.tell() + size
        yield position - size, size


def _varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 35, 7):
        byte = int.from_bytes(file.read(1))
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return value


def _unpacked(file: BinaryIO, offset: int, size: int, limit: int = _MAX_RECORD_BYTES) -> bytes:
    file.seek(offset)
    if file.read(2) != _COMPRESSED or size > limit:
        return b""
    unpacker = zlib.decompressobj()
    try:
        data = unpacker.decompress(file.read(min(_varint(file), size)), limit)
    except zlib.error:
        return b""
    return data if unpacker.eof else b""
