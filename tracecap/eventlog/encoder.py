"""Turns what a sink collected into self-contained chunks."""

from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

import deflate
import numpy as np

from tracecap.eventlog import eventlog_pb2 as pb
from tracecap.eventlog import messages
from tracecap.eventlog.catalog import Catalog, Numbered
from tracecap.eventlog.columns import Events, Ints
from tracecap.eventlog.framing import MAX_PAYLOAD_BYTES, frame
from tracecap.eventlog.sink import Contents
from tracecap.eventlog.vocabulary import Fact, RawBytes, SyncPoint
from tracecap.eventlog.wraps import WrapCounter

CHUNK_EVENTS = 1 << 15
RAW_PIECE_BYTES = 1 << 20

T = TypeVar("T")
M = TypeVar("M")


class _Declarations(Generic[T, M]):
    """The messages for one kind of declaration, each made once."""

    def __init__(self, numbered: Numbered[T], to_message: Callable[[T], M]) -> None:
        self._numbered, self._to_message = numbered, to_message
        self._messages: list[M] = []

    def used_by(self, *numbers: Ints) -> tuple[list[M], Ints]:
        """The messages that `numbers` need, and each number's position among them."""
        self._messages += map(self._to_message, self._numbered.items[len(self._messages) :])
        used = np.zeros(len(self._messages), bool)
        for column in numbers:
            used[column] = True
        return [self._messages[i] for i in np.flatnonzero(used).tolist()], np.cumsum(used) - 1


class ChunkEncoder:
    def __init__(self, catalog: Catalog, run_id: str) -> None:
        self._run_id = run_id
        self._sequence = 0
        self._frames_before = 0
        self._wraps = WrapCounter(catalog)
        self._latest_sync: dict[int, SyncPoint] = {}
        self._clocks = _Declarations(catalog.clocks, messages.clock_message)
        self._tracks = _Declarations(catalog.tracks, messages.track_message)
        self._types = _Declarations(catalog.types, messages.type_message)

    def encode(self, contents: Contents) -> Iterator[bytes]:
        """Framed chunks that hold `contents`, or none if it is empty."""
        if contents.facts:
            yield self._framed(pb.Chunk(facts=map(_fact_message, contents.facts)))
        yield from self._raw_chunks(contents.raw)
        events, points = self._wraps.extend_all(contents.timed)
        yield from self.timed_chunks(events, points)
        self._latest_sync.update((point.clock, point) for point in points)

    def timed_chunks(self, events: Events, points: list[SyncPoint]) -> Iterator[bytes]:
        for first in range(0, len(events) or bool(points), CHUNK_EVENTS):
            yield from self._event_chunks(events.part(first, first + CHUNK_EVENTS), points)

    def empty(self, *, closing: bool = False) -> bytes:
        return self._framed(pb.Chunk(closing=closing))

    def _raw_chunks(self, raw: list[RawBytes]) -> Iterator[bytes]:
        channels: dict[str, list[bytes]] = {}
        for channel, data in raw:
            channels.setdefault(channel, []).append(data)
        for channel, pieces in channels.items():
            data = b"".join(pieces)
            for first in range(0, len(data), RAW_PIECE_BYTES):
                packed = bytes(deflate.zlib_compress(data[first : first + RAW_PIECE_BYTES], 1))
                piece = pb.RawBytes(channel=messages.storable(channel), zlib_data=packed)
                yield self._framed(pb.Chunk(raw=[piece]))

    def _event_chunks(self, events: Events, points: list[SyncPoint]) -> Iterator[bytes]:
        chunk = self._event_chunk(events, points)
        if len(events) > 1 and chunk.ByteSize() > MAX_PAYLOAD_BYTES // 2:
            half = len(events) // 2
            yield from self._event_chunks(events.part(0, half), points)
            yield from self._event_chunks(events.part(half, len(events)), points)
            return
        yield self._framed(chunk)
        self._frames_before = max(self._frames_before, int(events.frame.max(initial=-1)) + 1)

    def _event_chunk(self, events: Events, new_points: list[SyncPoint]) -> pb.Chunk:
        points = self._repeated_sync(events) + new_points
        synced = np.array([(point.clock, point.reference) for point in points], np.int64).ravel()
        clocks, clock_position = self._clocks.used_by(events.clock, synced)
        tracks, track_position = self._tracks.used_by(events.track)
        types, type_position = self._types.used_by(events.type)
        local = Events(events.table.copy(order="C"))
        local.type = type_position[local.type]
        local.track = track_position[local.track]
        local.clock = clock_position[local.clock]
        chunk = pb.Chunk(clocks=clocks, tracks=tracks, types=types)
        for point in points:
            clock, reference = clock_position[[point.clock, point.reference]].tolist()
            chunk.sync_points.add(**point._replace(clock=clock, reference=reference)._asdict())
        chunk.events.count = len(events)
        chunk.events.columns.extend(messages.column_messages(local.table))
        chunk.events.argument_count = len(events.arguments)
        chunk.events.argument_columns.extend(messages.column_messages(events.arguments.table))
        chunk.events.strings.extend(map(messages.storable, events.arguments.strings))
        return chunk

    def _repeated_sync(self, events: Events) -> list[SyncPoint]:
        """The latest earlier sync point of each clock in use, so that the chunk stands alone."""
        points: dict[int, SyncPoint] = {}
        for clock in np.unique(events.clock).tolist() if self._latest_sync else []:
            linked = clock
            while linked in self._latest_sync and linked not in points:
                points[linked] = self._latest_sync[linked]
                linked = points[linked].reference
        return list(points.values())

    def _framed(self, chunk: pb.Chunk) -> bytes:
        chunk.run_id, chunk.sequence = self._run_id, self._sequence
        chunk.frames_before = self._frames_before
        self._sequence += 1
        return frame(chunk.SerializeToString())


def _fact_message(fact: Fact) -> pb.Fact:
    argument = messages.argument_message(fact.key, fact.value)
    return pb.Fact(argument=argument, shareable=fact.shareable)
