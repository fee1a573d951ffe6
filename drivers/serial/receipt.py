"""A number that goes out with each command and comes back in the stream, which shows how old the frames are."""

import math
from collections.abc import Sequence

HIGHEST = 100
"""It counts from 1 to this and round again, which any whole type holds."""


class Receipt:
    """A number is sent until it has come back, so a lost command does no harm and a wrap cannot hide a delay."""

    def __init__(self, index: int, timeout: float) -> None:
        """`index` is its field in the stream."""
        self._index, self._timeout = index, timeout
        self.number = 1
        self.is_late = False
        """From a frame that lacks the number after a timeout, until another number has come back in time."""
        self._sent_at, self._was_missed = math.inf, False

    def sent(self, now: float) -> None:
        self._sent_at = min(self._sent_at, now)

    def heard(self, frame: Sequence[float], now: float) -> None:
        if frame[self._index] == self.number and self._sent_at <= now:
            self._advance(self._was_missed)
        elif now - self._sent_at > self._timeout + 1e-9:
            self.is_late = self._was_missed = True

    def rest(self) -> None:
        """Commands have ended, so nothing more can be known."""
        if self.is_late or self._sent_at < math.inf:
            self._advance(is_late=False)

    def _advance(self, is_late: bool) -> None:
        self.number, self.is_late = self.number % HIGHEST + 1, is_late
        self._sent_at, self._was_missed = math.inf, False
