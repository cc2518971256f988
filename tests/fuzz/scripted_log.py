"""Any bytes as a valid log, so that every input reaches the timeline. Eight bytes are a step."""

import math
from fractions import Fraction

from tracecap.eventlog.encoder import ChunkEncoder
from tracecap.eventlog.sink import Sink
from tracecap.eventlog.vocabulary import NAME_KEY, Clock, EventType, Kind, Rule, SyncPoint, Track

EVENT, SYNC, END_CHUNK, LOSE_CHUNK, EVIDENCE = 0, 252, 253, 254, 255

_NUMBERS = [*range(240), 2**31, 2**40, 2**53, 2**60, 2**61, 2**61 + 2**60, 2**62 - 1, 2**62]
_NUMBERS += [2**63 - 1, -(2**63), -(2**62), -(2**40), -100, -3, -2, -1]
_CLOCKS = [
    Clock("host", 10**9),
    Clock("cpu", 96_000_000, 8),
    Clock("cpu", None, epoch=1),
    Clock("slow", Fraction(1, 2**40 + 1)),
]
_TRACKS = [Track("main"), Track("other"), Track("npu", resource=True), Track("", unit="B")]
_WEIGHTS = [0.0, 1.0, 1.7e308, 5e-324]
_VALUES = [0.0, 0.5, math.nan, -math.inf]
_ARGUMENTS = [None, {"warmup": 1}, {"excluded": "x", "r": 0.5}, {NAME_KEY: "n", "b": True}]


def scripted_log(script):
    sink = Sink()
    encoder = ChunkEncoder(sink.catalog, "run")
    chunks = [encoder.empty()]
    for first in range(0, len(script) - 7, 8):
        action, *operands = script[first : first + 8]
        if action < SYNC:
            _event(sink, action, *operands)
        elif action == SYNC:
            clocks = [sink.clock(_CLOCKS[n & 3]) for n in operands[:2]]
            ticks = [_NUMBERS[n] for n in operands[2:4]]
            sink.sync(SyncPoint(clocks[0], ticks[0], clocks[1], ticks[1], operands[4]))
        elif action == EVIDENCE:
            sink.fact("run.clocks.start.monotonic", _NUMBERS[operands[0]])
            sink.raw("port", bytes(operands))
        else:
            encoded = list(encoder.encode(sink.drain()))
            chunks += encoded if action == END_CHUNK else []
    chunks += encoder.encode(sink.drain())
    return b"".join(chunks if len(script) % 2 else [*chunks, encoder.empty(closing=True)])


def _event(sink, what, where, more, span, parent, frame, start, length):
    declared = EventType(
        Kind((what & 7) + 1),
        "name",
        Rule(what >> 3 & 3),
        index=0,
        weight=_WEIGHTS[where >> 4 & 3],
        aggregate=bool(what & 32),
        sum_of_layers=bool(what & 64),
        rounding=2**61 if what & 128 else 0,
    )
    sink.event(
        sink.type(declared),
        sink.track(_TRACKS[where & 3]),
        sink.clock(_CLOCKS[where >> 2 & 3]),
        id=_NUMBERS[span],
        parent=_NUMBERS[parent],
        frame=_NUMBERS[frame],
        start=_NUMBERS[start],
        length=_NUMBERS[length],
        value=_VALUES[where >> 6],
        flags=more & 7,
        arguments=_ARGUMENTS[more >> 3 & 3],
    )


def _step(kind, rule, where=0, more=0, span=0, parent=0, start=255, length=10):
    return bytes([kind - 1 | rule << 3, where, more, span, parent, 0, start, length])


_FRAME = _step(Kind.INFERENCE, Rule.MEASURED, span=1, start=5, length=100)
SCRIPTS = [
    _step(Kind.LAYER, Rule.END_TO_END, more=24, parent=1) + _FRAME + bytes([EVIDENCE] * 8),
    _step(Kind.LAYER, Rule.SHARE, 16, parent=2)
    + _step(Kind.STAGE, Rule.QUEUED, 2, 16, span=2, parent=1)
    + _FRAME,
    bytes([SYNC, 1, 0, 5, 50, 1, 0, 0])
    + _step(Kind.COUNTER, Rule.MEASURED, 4 + 3 + 64, start=9)
    + _step(Kind.SPAN, Rule.MEASURED, 8, 1, span=3, start=1),
    _FRAME + bytes([END_CHUNK] * 8) + _FRAME + bytes([LOSE_CHUNK] * 8) + _FRAME,
]
