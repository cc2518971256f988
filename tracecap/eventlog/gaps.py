"""Marks for the time that a trace does not cover."""

from collections.abc import Mapping

from tracecap.eventlog.sink import Sink
from tracecap.eventlog.vocabulary import GAP, HOST_CLOCK, EventType, Flag, Kind, Row, Rule, Track

GAP_TRACK = Track("gaps", Row.INFERENCE - 1)


def mark_gap(
    sink: Sink,
    name: str,
    span: tuple[int, int, int] | None = None,
    arguments: Mapping[str, object] | None = None,
) -> None:
    """`span` is (clock, start, end) in ticks. Without one, the mark follows the events so far."""
    rule = Rule.MEASURED if span else Rule.END_TO_END
    clock, start, end = span or (sink.clock(HOST_CLOCK), -1, -1)
    gap = sink.type(EventType(Kind.SPAN, name, rule, category=GAP))
    track = sink.track(GAP_TRACK)
    sink.event(
        gap, track, clock, start=start, length=end - start, flags=Flag.INEXACT, arguments=arguments
    )
