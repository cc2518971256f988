"""Asking a flight recording for a window. In any other recording, it only leaves a mark."""

from tracecap.eventlog.gaps import GAP_TRACK
from tracecap.eventlog.sink import Sink
from tracecap.eventlog.vocabulary import HOST_CLOCK, NO_START, EventType, Kind, Rule

TRIGGER = "trigger"  # the category of the mark


def mark_trigger(sink: Sink, reason: str, host_ns: int = NO_START) -> None:
    """Without `host_ns`, it follows the events so far, whichever clock they are on."""
    rule = Rule.END_TO_END if host_ns == NO_START else Rule.MEASURED
    mark = sink.type(EventType(Kind.INSTANT, TRIGGER, rule, category=TRIGGER))
    where = sink.track(GAP_TRACK), sink.clock(HOST_CLOCK)
    sink.event(mark, *where, start=host_ns, arguments={"reason": reason})
