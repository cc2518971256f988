"""Makes a log's damage visible: a gap on the timeline, an issue, and excluded frames."""

import numpy as np

from tracecap.eventlog.columns import Arguments, Events, Ints
from tracecap.eventlog.gaps import mark_gap
from tracecap.eventlog.reader import Chunk, Damage
from tracecap.eventlog.sink import Sink
from tracecap.eventlog.vocabulary import (
    Kind,
)
from tracecap.timeline.clocks import distinct
from tracecap.timeline.issues import LOG_DAMAGED


def exclude(events: Events, rows: Ints, reason: str) -> None:
    """Keep `rows` out of the metrics. One that is out already keeps its reason."""
    rows = np.setdiff1d(rows, events.arguments.rows_with("excluded"))
    events.annotate(Arguments.column(rows, "excluded", 0, [reason]))


class Losses:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._last_ends: dict[int, int] = {}  # by clock, in the last events read
        self._gap_is_open = False
        self._frames_in_doubt = 0

    def damaged(self, damage: Damage) -> None:
        where = f"{damage.size:,} bytes at offset {damage.offset:,}"
        if damage.chunks_lost is None:
            self._sink.issue(LOG_DAMAGED, f"The log's last {where} are not a whole chunk.")
        elif damage.chunks_lost:
            self._gap_is_open = True
            lost = f"{damage.chunks_lost:,} of the log's chunks"
            self._sink.issue(LOG_DAMAGED, f"Lost {lost} ({where}).")
        else:
            self._sink.issue(LOG_DAMAGED, f"Skipped {where} that do not belong to the log.")

    def examine(self, chunk: Chunk, after_loss: bool) -> None:
        """Call for each chunk in turn, while its events are still in ticks."""
        events = chunk.events
        if after_loss:
            self._frames_in_doubt = chunk.before.frames
        if self._gap_is_open and (len(events) or chunk.closing):
            mark_gap(self._sink, "lost", self._bounds(events))
            self._gap_is_open = False
        if len(events):
            self._last_ends = {
                c: int(_ends(events, c).max(initial=-1)) for c in distinct(events.clock)
            }
        if self._frames_in_doubt:
            rows = np.flatnonzero(events.frame < self._frames_in_doubt)
            types = self._sink.catalog.types
            inferences = [
                number
                for number in np.unique(events.type[rows]).tolist()
                if types[number].kind == Kind.INFERENCE
            ]
            exclude(events, rows[np.isin(events.type[rows], inferences)], "loss")

    def _bounds(self, after: Events) -> tuple[int, int, int] | None:
        """From the last end before the loss to the first end after it, on a clock in both."""
        for clock, last in self._last_ends.items():
            later = _ends(after, clock)
            if last >= 0 and (later >= last).any():
                return clock, last, int(later[later >= last].min())
        return None


def _ends(events: Events, clock: int) -> Ints:
    ends: Ints = (events.start + events.length)[(events.clock == clock) & (events.start >= 0)]
    return ends
