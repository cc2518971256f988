"""Numbers for a run's clocks, tracks and event types, so that events can be plain integers."""

import threading
from typing import Generic, TypeVar

from tracecap.eventlog.vocabulary import Clock, EventType, Track

T = TypeVar("T")


class Numbered(Generic[T]):
    """Equal declarations get the same number. Safe to use from several threads."""

    def __init__(self) -> None:
        self.items: list[T] = []
        self._numbers: dict[T, int] = {}
        self._lock = threading.RLock()

    def number(self, item: T) -> int:
        with self._lock:
            number = self._numbers.setdefault(item, len(self.items))
            if number == len(self.items):
                self.items.append(item)
            return number

    def __getitem__(self, number: int) -> T:
        return self.items[number]

    def __len__(self) -> int:
        return len(self.items)


class Catalog:
    def __init__(self) -> None:
        self.clocks: Numbered[Clock] = Numbered()
        self.tracks: Numbered[Track] = Numbered()
        self.types: Numbered[EventType] = Numbered()
