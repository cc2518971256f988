"""Compresses packets on other threads, and writes them in their order."""

import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import BinaryIO

import deflate
import numpy as np
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as pb

from tracecap.writer.packets import Packets
from tracecap.writer.wire import Bytes

PIECE_BYTES = 400_000  # Perfetto wants a compressed packet to stay under 512 KB
_MAX_PIECES_IN_FLIGHT = 32


def _compress(piece: Bytes) -> bytes:
    # libdeflate is twice as fast as zlib here and, unlike ISA-L, always gives the same bytes.
    packet = pb.TracePacket(compressed_packets=bytes(deflate.zlib_compress(piece, 1)))
    return bytes(pb.Trace(packet=[packet]).SerializeToString())


class CompressedOutput:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 4), "tracecap-compress")
        self._in_flight: deque[Future[bytes]] = deque()

    def write(self, packets: Packets) -> None:
        marks = np.arange(PIECE_BYTES, len(packets.data), PIECE_BYTES)
        cuts = np.unique(packets.ends[np.searchsorted(packets.ends, marks)])
        for piece in np.split(packets.data, cuts):
            if len(piece):
                self._in_flight.append(self._pool.submit(_compress, piece))
                self._write_down_to(_MAX_PIECES_IN_FLIGHT)

    def write_messages(self, packets: list[pb.TracePacket]) -> None:
        parts = [pb.Trace(packet=[packet]).SerializeToString() for packet in packets]
        ends = np.cumsum([len(part) for part in parts], dtype=np.int64)
        self.write(Packets(np.frombuffer(b"".join(parts), np.uint8), ends))

    def finish(self) -> None:
        self._write_down_to(0)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _write_down_to(self, left: int) -> None:
        while len(self._in_flight) > left:
            self._file.write(self._in_flight.popleft().result())
