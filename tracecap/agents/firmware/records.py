"""The recorder's records as columns, and their decoding from many frames at once."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from tracecap.eventlog.columns import Ints, Mask

MAX_TICKS = 1 << 60
MAX_VARINT_BYTES = 5
NAME_SHIFT, INDEX_SHIFT, CONTEXT_SHIFT = 4, 12, 22
TYPE_MASK, NAME_MASK, INDEX_MASK = 0xF, 0xFF, 0x3FF


class Type(IntEnum):
    """A slice's end is its begin's type plus 1."""

    # These two are the decoder's own. They hold a place among the records.
    BREAK = 0
    LINE = 1

    INFERENCE = 2
    WARMUP = 4
    STAGE = 6
    LAYER = 8
    SPAN = 10
    INSTANT = 12
    COUNTER = 13
    DATUM = 14


class Records(NamedTuple):
    head: Ints
    time: Ints  # unwrapped ticks
    value: Ints  # of a datum

    @classmethod
    def join(cls, parts: Sequence["Records"]) -> "Records":
        return cls(*(np.concatenate(columns) for columns in zip(NO_RECORDS, *parts, strict=True)))

    def part(self, first: int, stop: int) -> "Records":
        return Records(self.head[first:stop], self.time[first:stop], self.value[first:stop])

    def with_rows(
        self, before: Sequence[int], heads: Sequence[int], times: Sequence[int]
    ) -> "Records":
        if not before:
            return self
        head, time = np.insert(self.head, before, heads), np.insert(self.time, before, times)
        return Records(head, time, np.insert(self.value, before, 0))


NO_RECORDS = Records(*np.empty((3, 0), np.int64))


class Header(NamedTuple):
    sequence: int
    dropped: int
    time: int
    last_time: int  # of its last event
    events: int = 0
    rows: int = 0


def is_event(types: Ints) -> Mask:
    found: Mask = (types >= Type.INFERENCE) & (types <= Type.COUNTER)
    return found


def read_events(payloads: Sequence[bytes]) -> tuple[Records, list[Header | None]]:
    """The records of events frames. A malformed frame has no header and gives no records."""
    sound = [len(payload) >= 4 and payload[-1] < 0x80 for payload in payloads]
    while kept := [payload for payload, ok in zip(payloads, sound, strict=True) if ok]:
        result = _read_sound(kept)
        if isinstance(result, tuple):
            headers = iter(result[1])
            return result[0], [next(headers) if ok else None for ok in sound]
        verdicts = iter(result.tolist())
        sound = [ok and next(verdicts) for ok in sound]
    return NO_RECORDS, [None] * len(payloads)


def _read_sound(payloads: Sequence[bytes]) -> tuple[Records, list[Header]] | Mask:
    """Or else which payloads may yet be sound."""
    numbers, ends = _varints(np.frombuffer(b"".join(payloads), np.uint8))
    stops = np.searchsorted(ends, np.cumsum([len(payload) for payload in payloads]))
    counts = np.diff(stops, prepend=0)
    sound: Mask = (counts >= 4) & (counts % 2 == 0)
    sound[np.searchsorted(stops, np.flatnonzero(numbers >> 32), side="right")] = False
    if not sound.all():
        return sound

    firsts, stops = (stops - counts) // 2, stops // 2
    heads, values = numbers[::2], numbers[1::2]
    is_record = np.ones(len(heads), bool)
    is_record[firsts] = is_record[firsts + 1] = False
    head, value = heads[is_record], values[is_record]
    rows = counts // 2 - 2
    row_stops = np.cumsum(rows)
    types = head & TYPE_MASK
    events = is_event(types)
    is_stray = ~events & (types != Type.DATUM)
    opening = (row_stops - rows)[rows > 0]
    is_stray[opening] = ~events[opening]
    sound = heads[firsts + 1] < MAX_TICKS >> 32
    sound[np.searchsorted(row_stops, np.flatnonzero(is_stray), side="right")] = False
    if not sound.all():
        return sound

    times = heads[firsts + 1] << 32 | values[firsts + 1]
    elapsed = np.cumsum(np.append(0, value * events))
    origins = times - elapsed[row_stops - rows]
    event_counts = np.diff(np.cumsum(np.append(0, events))[row_stops], prepend=0)
    columns = heads[firsts], values[firsts], times, origins + elapsed[row_stops], event_counts, rows
    headers = list(map(Header._make, np.stack(columns, axis=1).tolist()))
    return Records(head, elapsed[1:] + np.repeat(origins, rows), value), headers


def _varints(data: "np.typing.NDArray[np.uint8]") -> tuple[Ints, Ints]:
    """Each number, and where its last byte is. One that is too long comes out too large."""
    ends = np.flatnonzero(data < 0x80)
    lengths = np.diff(ends, prepend=-1)
    numbers = data[ends].astype(np.int64)
    longer = np.flatnonzero(lengths > 1)
    for back in range(1, MAX_VARINT_BYTES):
        numbers[longer] = numbers[longer] << 7 | data[ends[longer] - back] & 0x7F
        longer = longer[lengths[longer] > back + 1]
    numbers[longer] = 1 << 32
    return numbers, ends
