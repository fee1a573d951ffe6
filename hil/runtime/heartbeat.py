"""Our side of a device's heartbeat counter (safety rules 6 and 8). It is handed the time."""

import math

from controllers.execution.durations import spell_duration
from drivers.device import HIGHEST_BEAT

EVERY_SCAN_FROM = 0.05
"""A device with a shorter period than this gets four beats in a watchdog time, instead of one a scan."""


class Heartbeat:
    def __init__(self, watchdog: float, period: float) -> None:
        self._watchdog = watchdog
        self._interval = 0.0 if period >= EVERY_SCAN_FROM else watchdog / 4
        self.count = math.nan
        """What the device holds, as far as we know."""
        self.running = False
        """Whether we owe it a zero."""
        self.is_watched = False
        """Whether the device is known to hold a count of ours, so that its watchdog runs."""
        self._still_since, self._moves, self._beat_at = 0.0, 0, 0.0
        self._unconfirmed = self._stray = math.nan
        """The count that was last sent without an answer, and an earlier one that may still arrive."""

    def due(self, now: float) -> bool:
        return not self.is_watched or now - self._beat_at >= self._interval

    def read(self, count: float, now: float) -> bool:
        """Take the count that the device shows, and say whether it is one that we sent or last saw."""
        expected = count in (self.count, self._unconfirmed)
        if not expected and count == self._stray:
            expected, self._stray = True, math.nan
        elif self._unconfirmed > 0 and count != self._unconfirmed:
            self._stray = self._unconfirmed
        if count != self.count:
            self._moves = self._moves + 1 if now - self._still_since < self._watchdog else 1
            self._still_since = now
        self.count, self._unconfirmed = count, math.nan
        self.is_watched &= count != 0
        return expected

    def obstacle(self, now: float) -> str | None:
        """Why the device may belong to another writer."""
        left = self._still_since + self._watchdog - now
        if self.count == 0 or left <= 1e-9:
            return None
        if self._moves > 1:
            return "its heartbeat is moving, so something else controls it"
        return f"its heartbeat is at {self.count:g}, not 0, so it is watched for {spell_duration(left)} more"

    def next(self) -> float:
        self.running = True
        self._unconfirmed = self.count + 1 if 0 < self.count < HIGHEST_BEAT else 1
        return self._unconfirmed

    def zero(self) -> float:
        self._unconfirmed, self.is_watched = 0, False
        return 0

    def confirmed(self, now: float) -> None:
        self.count, self._unconfirmed = self._unconfirmed, math.nan
        self.running = self.is_watched = self.count != 0
        self._beat_at = now
