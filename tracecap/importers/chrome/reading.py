"""Trace Event Format records to slices and counter samples, in nanoseconds."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from tracecap.eventlog.vocabulary import Kind
from tracecap.importers.json_records import Record, Records, nanoseconds

UNENDED = 2**62
_BEGINS, _ENDS = ("B", "b", "S"), ("E", "e", "F")
_ASYNC = ("b", "e", "n", "S", "F")
_INSTANTS = ("i", "I", "n", "R")


class Strand(NamedTuple):
    """Slices nest within one: a thread, or one id of a category of asynchronous events."""

    process: str
    name: str  # the thread's id, or the category
    id: str | None = None


@dataclass(slots=True, eq=False)
class Slice:
    name: str
    category: str
    start: int
    end: int
    packed_arguments: bytes  # as JSON, which takes far less memory
    kind: Kind = Kind.SPAN
    is_partial: bool = False
    parent: "Slice | None" = None

    @property
    def arguments(self) -> Record:
        return orjson.loads(self.packed_arguments) if self.packed_arguments else {}


class Reading(NamedTuple):
    counter: str
    unit: str
    time: int
    value: float


@dataclass
class Contents:
    slices: defaultdict[Strand, list[Slice]] = field(default_factory=lambda: defaultdict(list))
    readings: list[Reading] = field(default_factory=list)
    thread_names: dict[Strand, str] = field(default_factory=dict)
    process_names: dict[str, str] = field(default_factory=dict)
    metadata: list[Record] = field(default_factory=list)  # the `M` events that name nothing
    left_out: Counter[str] = field(default_factory=Counter)  # by phase


def read_events(records: Records) -> Contents:
    reader = _Reader()
    for batch in records:
        for record in filter(None, batch):  # some writers end the array with {}
            try:
                reader.add(record)
            except (KeyError, TypeError, ValueError, AttributeError):
                records.unreadable += 1
    return reader.finish()


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e300


class _Reader:
    def __init__(self) -> None:
        self._contents = Contents()
        self._edges: defaultdict[Strand, list[tuple[bool, Slice]]] = defaultdict(list)
        self._counters: list[tuple[str, Reading]] = []
        self._shared: dict[Any, Any] = {}

    def add(self, record: Record) -> None:
        phase = record["ph"]
        if phase == "M":
            self._metadata(record)
        elif phase == "C":
            self._counter(record)
        elif phase == "X" or phase in _INSTANTS:
            one = self._slice(record)
            if phase != "X":
                one.kind = Kind.INSTANT
            elif (length := nanoseconds(record.get("dur", -1), 1000)) >= 0:
                one.end += length
            elif record.get("dur", -1) == -1:  # still running when the trace was written
                self._edges[_strand(record)].append((True, one))
                return
            else:
                raise ValueError(length)
            self._contents.slices[_strand(record)].append(one)
        elif phase in _BEGINS or phase in _ENDS:
            edge = phase in _BEGINS, self._slice(record)
            self._edges[_strand(record)].append(edge)
        else:
            self._contents.left_out[str(phase)[:10]] += 1

    def finish(self) -> Contents:
        contents = self._contents
        for strand, edges in self._edges.items():
            contents.slices[strand] += _paired(edges)
        if len({process for process, _ in self._counters}) > 1:
            for position, (process, reading) in enumerate(self._counters):
                name = f"{contents.process_names.get(process, process)}: {reading.counter}"
                self._counters[position] = process, reading._replace(counter=name)
        contents.readings += (reading for _, reading in self._counters)
        return contents

    def _slice(self, record: Record) -> Slice:
        start, share = nanoseconds(record["ts"], 1000), self._shared.setdefault
        name, category = str(record.get("name") or ""), str(record.get("cat") or "")
        packed = _packed(record.get("args"))
        return Slice(
            share(name, name), share(category, category), start, start, share(packed, packed)
        )

    def _metadata(self, record: Record) -> None:
        if record["name"] == "thread_name":
            self._contents.thread_names[_strand(record)] = str(record["args"]["name"])
        elif record["name"] == "process_name":
            self._contents.process_names[_strand(record).process] = str(record["args"]["name"])
        else:
            self._contents.metadata.append(record)

    def _counter(self, record: Record) -> None:
        time, series = nanoseconds(record["ts"], 1000), record["args"]
        name = f"{record['name']} {record['id']}" if "id" in record else str(record["name"])
        for key, given in series.items():
            value = float(given) if isinstance(given, str) else given
            if is_number(value):
                label = name if key in ("value", name) else f"{name} {key}"
                self._counters.append((_strand(record).process, Reading(label, "", time, value)))


def _strand(record: Record) -> Strand:
    process = str(record.get("pid", 0))
    if record["ph"] in _ASYNC:
        return Strand(process, str(record.get("cat", "")), str(record.get("id2", record.get("id"))))
    return Strand(process, str(record.get("tid", 0)))


def _packed(arguments: object) -> bytes:
    if arguments is None or arguments == {}:
        return b""
    mapping = arguments if isinstance(arguments, dict) else {"value": arguments}
    try:
        return bytes(memoryview(orjson.dumps(mapping)))  # a copy, without orjson's spare room
    except orjson.JSONEncodeError:
        return orjson.dumps({"value": ascii(arguments)})


def _paired(edges: list[tuple[bool, Slice]]) -> list[Slice]:
    """An end closes the latest open slice of its name or, if it has none, the latest of all."""
    edges.sort(key=lambda edge: edge[1].start)
    slices: list[Slice] = []
    stack: list[Slice] = []
    by_name: defaultdict[str, list[Slice]] = defaultdict(list)
    for begins, edge in edges:
        candidates = by_name[edge.name] if edge.name else stack
        while candidates and not candidates[-1].is_partial:
            candidates.pop()
        if begins or not candidates:
            edge.is_partial = True
            slices.append(edge)
        if begins:
            edge.end = UNENDED
            stack.append(edge)
            by_name[edge.name].append(edge)
        elif candidates:
            opened = candidates.pop()
            opened.end, opened.is_partial = edge.start, False
            if edge.packed_arguments not in (b"", opened.packed_arguments):
                opened.packed_arguments = _packed(opened.arguments | edge.arguments)
    return slices
