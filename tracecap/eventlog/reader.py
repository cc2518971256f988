"""Reads every intact chunk of a log, and says where something is missing."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from google.protobuf.message import DecodeError

from tracecap.errors import TracecapError
from tracecap.eventlog import eventlog_pb2 as pb
from tracecap.eventlog import messages
from tracecap.eventlog.catalog import Catalog, Numbered
from tracecap.eventlog.columns import Arguments, Events, Form, Ints
from tracecap.eventlog.encoder import RAW_PIECE_BYTES
from tracecap.eventlog.framing import FORMAT_VERSION, MAGIC, NewerFormatError, read_frames
from tracecap.eventlog.vocabulary import Fact, RawBytes, SyncPoint
from tracecap.files import open_input, read_head

MAX_CHUNK_EVENTS = 1 << 20
MAX_CHUNK_ARGUMENTS = 1 << 24

T = TypeVar("T")


@dataclass
class Chunk:
    """Its events and sync points use the numbers of the reader's catalog."""

    sequence: int
    frames_before: int
    closing: bool
    events: Events
    sync_points: list[SyncPoint]
    facts: list[Fact]
    packed_raw: list[pb.RawBytes]

    def raw(self) -> Iterator[RawBytes]:
        for piece in self.packed_raw:
            data = zlib.decompressobj().decompress(piece.zlib_data, RAW_PIECE_BYTES)
            yield RawBytes(piece.channel, data)


@dataclass(frozen=True)
class Damage:
    """Bytes that are no intact chunk of this run, or chunks that are missing."""

    offset: int
    size: int
    chunks_lost: int | None  # None at the end of the file, where nothing tells


def is_log(path: Path) -> bool:
    return read_head(path).startswith(MAGIC) or path.suffix == ".tclog"


class LogReader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.catalog = Catalog()
        self.run_id = ""
        self.closed_in_order = False
        self.position = 0
        self._known: dict[tuple[type, bytes], int] = {}

    def __iter__(self) -> Iterator[Chunk | Damage]:
        expected = self.position = 0
        with open_input(self.path) as file:
            try:
                for start, end, payload in read_frames(file):
                    chunk = self._decode(payload)
                    if chunk is None or chunk.sequence < expected:
                        continue
                    if start != self.position or chunk.sequence != expected:
                        yield Damage(
                            self.position, start - self.position, chunk.sequence - expected
                        )
                    expected, self.position = chunk.sequence + 1, end
                    self.closed_in_order = chunk.closing
                    yield chunk
            except NewerFormatError as error:
                raise TracecapError(
                    f"{self.path} has log format {error.version}, and this tracecap reads up to"
                    f" format {FORMAT_VERSION}.",
                    "Upgrade tracecap.",
                ) from None
            size = file.seek(0, 2)
        if not expected:
            raise self._not_a_log(size)
        if size > self.position:
            yield Damage(self.position, size - self.position, None)

    def _not_a_log(self, size: int) -> TracecapError:
        if size == 0:
            return TracecapError(f"{self.path} is empty.", "Capture again.")
        if MAGIC.startswith(read_head(self.path, len(MAGIC))):
            return TracecapError(f"{self.path} is damaged: no part is intact.", "Capture again.")
        return TracecapError(
            f"{self.path} is not a tracecap log.",
            "Give the .tclog file that a capture leaves beside its trace.",
        )

    def _decode(self, payload: bytes) -> Chunk | None:
        try:
            message = pb.Chunk.FromString(payload)
            if message.run_id != (self.run_id or message.run_id):
                return None
            chunk = self._chunk(message)
        except (DecodeError, ValueError, IndexError):
            return None
        self.run_id = message.run_id
        return chunk

    def _chunk(self, message: pb.Chunk) -> Chunk:
        clocks = self._numbers(message.clocks, self.catalog.clocks, messages.read_clock)
        tracks = self._numbers(message.tracks, self.catalog.tracks, messages.read_track)
        types = self._numbers(message.types, self.catalog.types, messages.read_type)
        events = _events(message.events)
        for column, numbers in (events.clock, clocks), (events.track, tracks), (events.type, types):
            _check_range(column, len(numbers))
            if not np.array_equal(numbers, np.arange(len(numbers))):
                column[:] = numbers[column]
        points = [
            SyncPoint(
                int(clocks[p.clock]),
                p.ticks,
                int(clocks[p.reference]),
                p.reference_ticks,
                p.error_ns,
            )
            for p in message.sync_points
        ]
        facts = [Fact(*messages.read_argument(f.argument), f.shareable) for f in message.facts]
        header = message.sequence, message.frames_before, message.closing
        return Chunk(*header, events, points, facts, list(message.raw))

    def _numbers(
        self, declared: Iterable[Any], numbered: Numbered[T], read: Callable[[Any], T]
    ) -> Ints:
        numbers = []
        for message in declared:
            key = type(message), message.SerializeToString()
            if key not in self._known:
                self._known[key] = numbered.number(read(message))
            numbers.append(self._known[key])
        return np.array(numbers, np.int64)


def _events(message: pb.Events) -> Events:
    count, argument_count = message.count, message.argument_count
    if count > MAX_CHUNK_EVENTS or argument_count > MAX_CHUNK_ARGUMENTS:
        raise ValueError("the chunk is too large")
    table = messages.read_columns(message.argument_columns, Arguments.WIDTH, argument_count)
    arguments = Arguments(table, message.strings)
    _check_range(arguments.row, count)
    _check_range(np.diff(arguments.row), count)
    _check_range(arguments.form, len(Form))
    _check_range(arguments.key, len(arguments.strings))
    _check_range(arguments.value[arguments.form == Form.TEXT], len(arguments.strings))
    return Events(messages.read_columns(message.columns, Events.WIDTH, count), arguments)


def _check_range(values: Ints, stop: int) -> None:
    if len(values) and int(values.view(np.uint64).max()) >= stop:
        raise ValueError("a reference is out of range")
