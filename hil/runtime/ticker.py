"""The tick: absolute deadlines from a timerfd, since an event loop's own timers miss ticks at 1 kHz."""

import time
from collections.abc import Callable
from functools import partial

from hil.runtime.timer import CLOCK, Timer

SPIN_BELOW = 0.005
"""At periods shorter than this, wake early and spin to the deadline."""
SPIN = 150e-6


class Ticker:
    """Calls back with the number of the newest tick that is due. Ticks that were overrun are skipped."""

    now: Callable[[], float]

    def __init__(self, period: float, callback: Callable[[int], None], spin: bool = True) -> None:
        self.period, self._callback = period, callback
        self.now = partial(time.clock_gettime, CLOCK)
        self.start = 0.0
        self._lead = min(SPIN, period / 4) if spin and period < SPIN_BELOW else 0.0
        self._tick = -1
        self._timerfd: Timer | None = None

    def run(self) -> None:
        self.start = self.now() + 0.002
        self._timerfd = Timer(self.start - self._lead, self.period, self._passed)

    def stop(self) -> None:
        if self._timerfd:
            self._timerfd.close()
            self._timerfd = None

    def _passed(self, ticks: int) -> None:
        self._tick += ticks
        deadline, now = self.start + self._tick * self.period, self.now
        while now() < deadline:
            pass
        self._callback(self._tick)
