"""A log file from which windows can be taken out again. At every moment it is a sound log."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from tracecap.eventlog import eventlog_pb2 as pb
from tracecap.eventlog.catalog import Catalog
from tracecap.eventlog.columns import Events
from tracecap.eventlog.encoder import ChunkEncoder
from tracecap.eventlog.framing import frame
from tracecap.eventlog.sink import Contents
from tracecap.eventlog.vocabulary import Fact, RawBytes, SyncPoint

CHUNK_OVERHEAD_BYTES = 80  # at most: the framing, and the fields that number a chunk


class Body(NamedTuple):
    """A chunk's payload without the fields that number it, which protobuf lets us append."""

    data: bytes
    frames_after: int = 0


class Stored(NamedTuple):
    owner: int
    offset: int
    size: int
    frames_after: int


class BodyEncoder(ChunkEncoder):
    """For events whose wraps are counted, and which come with all their sync points."""

    def __init__(self, catalog: Catalog) -> None:
        super().__init__(catalog, "")

    def events(self, events: Events, points: list[SyncPoint]) -> list[Body]:
        frames_after = int(events.frame.max(initial=-1)) + 1
        chunks = self.timed_chunks(events, list(dict.fromkeys(points)))
        return [Body(data, frames_after) for data in chunks]

    def others(self, facts: Iterable[Fact] = (), raw: Iterable[RawBytes] = ()) -> list[Body]:
        return [Body(data) for data in self.encode(Contents([], list(facts), list(raw)))]

    def _framed(self, chunk: pb.Chunk) -> bytes:
        return chunk.SerializeToString()


def size_of(bodies: Iterable[Body]) -> int:
    return sum(len(body.data) + CHUNK_OVERHEAD_BYTES for body in bodies)


class Store:
    """Takes over a log that holds its first, empty chunk."""

    def __init__(self, path: Path, run_id: str) -> None:
        self._path, self._run_id = path.absolute(), run_id
        self._file: BinaryIO = path.open("r+b")
        self.size = self._file.seek(0, os.SEEK_END)
        self.stored: list[Stored] = []
        self._sequence, self._frames_before = 1, 0

    def append(self, bodies: Iterable[Body], owner: int | None = None) -> None:
        """Without an `owner`, they last only until the next rewrite."""
        for body in bodies:
            offset = self._write(body.data)
            self._frames_before = max(self._frames_before, body.frames_after)
            if owner is not None:
                self.stored.append(Stored(owner, offset, len(body.data), body.frames_after))
        self._file.flush()

    def rewrite(self, items: Iterator[Stored | Body]) -> None:
        """The new file takes the log's name only when it is whole and on the disk."""
        partial = self._path.with_name(f".{self._path.name}.partial")
        partial.unlink(missing_ok=True)
        old, self._file = self._file, partial.open("x+b")
        self.size, self.stored, self._sequence, self._frames_before = 0, [], 0, 0
        try:
            with old:
                for item in items:
                    if isinstance(item, Body):
                        self.append([item])
                    else:
                        old.seek(item.offset)
                        self.append([Body(old.read(item.size), item.frames_after)], item.owner)
            os.fsync(self._file.fileno())
            self._file.close()  # Windows renames no open file
            partial.replace(self._path)
        finally:
            with suppress(OSError):
                partial.unlink()
        self._file = self._path.open("r+b")
        self._file.seek(0, os.SEEK_END)

    def finish(self, complete: bool) -> None:
        if complete:
            self.append([Body(pb.Chunk(closing=True).SerializeToString())])
        os.fsync(self._file.fileno())

    def close(self) -> None:
        with suppress(OSError):  # a failed write has been reported already
            self._file.close()

    def _write(self, data: bytes) -> int:
        """Returns where `data` lands."""
        numbering = pb.Chunk(
            run_id=self._run_id, sequence=self._sequence, frames_before=self._frames_before
        )
        self.size += self._file.write(frame(numbering.SerializeToString() + data))
        self._sequence += 1
        return self.size - len(data)
