"""Counts the wraps of narrow counters.

This happens as the log is written, so that a chunk's times stay right when an earlier chunk is
lost. The device's reading stays in the low bits.
"""

import numpy as np

from tracecap.eventlog.catalog import Catalog
from tracecap.eventlog.columns import Events, Ints
from tracecap.eventlog.vocabulary import NO_START, SyncPoint


class WrapCounter:
    """Takes each reading to be the one nearest the last, so a small step back is not a wrap."""

    def __init__(self, catalog: Catalog) -> None:
        self._clocks = catalog.clocks
        self._last: dict[int, int] = {}

    def extend_all(self, timed: list[Events | SyncPoint]) -> tuple[Events, list[SyncPoint]]:
        """Takes them in order of arrival."""
        blocks, points = [], []
        for item in timed:
            if isinstance(item, SyncPoint):
                points.append(self.extend_sync(item))
            else:
                self.extend(item)
                blocks.append(item)
        return Events.join(blocks), points

    def extend(self, events: Events) -> None:
        if all(clock.bits >= 63 for clock in self._clocks.items):
            return
        for number in np.unique(events.clock).tolist():
            rows = np.flatnonzero((events.clock == number) & (events.start != NO_START))
            if len(rows):
                events.start[rows] = self._starts(number, events.start[rows], events.length[rows])

    def extend_sync(self, point: SyncPoint) -> SyncPoint:
        def one(clock: int, ticks: int) -> int:
            return int(self._starts(clock, np.array([ticks]), np.zeros(1, np.int64))[0])

        return point._replace(
            ticks=one(point.clock, point.ticks),
            reference_ticks=one(point.reference, point.reference_ticks),
        )

    def _starts(self, clock: int, starts: Ints, lengths: Ints) -> Ints:
        bits = self._clocks[clock].bits
        if bits >= 63:
            return starts
        period = 1 << bits
        # Events come in order of their ends, and a span may be longer than a whole period.
        ends = starts + lengths
        previous = self._last.get(clock, int(ends[0]))
        steps = (np.diff(ends, prepend=previous) + period // 2) % period - period // 2
        ends = previous + np.cumsum(steps)
        if clock not in self._last:
            # Count from wrap 1: a span that is logged later may have begun before these.
            ends -= (int((ends - lengths).min()) // period - 1) * period
        self._last[clock] = int(ends[-1])
        extended: Ints = ends - lengths
        return extended
