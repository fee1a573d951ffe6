"""Events that wait for the disk. If it stays away, the first and the latest are kept, and the rest are counted."""

import threading
from collections import deque

from hil.records.record import Event

MOST = 5000
"""Of the first, and again of the latest."""


class Backlog:
    def __init__(self) -> None:
        self._first: list[Event] = []
        self._latest: deque[Event] = deque()
        self._lost: tuple[Event, Event, int] | None = None
        """The first and last that were dropped, and how many."""
        self._lock = threading.Lock()

    def add(self, event: Event) -> None:
        with self._lock:
            if len(self._first) < MOST:
                self._first.append(event)
                return
            self._latest.append(event)
            if len(self._latest) > MOST:
                dropped = self._latest.popleft()
                first, _, count = self._lost or (dropped, dropped, 0)
                self._lost = first, dropped, count + 1

    def take(self) -> list[Event]:
        with self._lock:
            events, latest, lost = self._first, self._latest, self._lost
            self._first, self._latest, self._lost = [], deque(), None
        if lost:
            first, last, count = lost
            text = f"{count} events from {first.time:.10g} s to {last.time:.10g} s were not recorded"
            events.append(Event(first.time, first.wall, "gap", text))
        return [*events, *latest]
