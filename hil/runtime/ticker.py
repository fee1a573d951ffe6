"""The tick: absolute deadlines from a timerfd, since an event loop's own timers miss ticks at 1 kHz."""

import asyncio
import ctypes
import os
import time
from collections.abc import Callable
from functools import partial

SPIN_BELOW = 0.005
"""At periods shorter than this, wake early and spin to the deadline."""
SPIN = 150e-6
_ABSOLUTE = 1


class Ticker:
    """Calls back with the number of the newest tick that is due. Ticks that were overrun are skipped."""

    now: Callable[[], float]

    def __init__(self, period: float, callback: Callable[[int], None], spin: bool = True) -> None:
        self.period, self._callback = period, callback
        # This clock goes on while the machine sleeps, so a suspend shows as the gap that it is.
        self.now = partial(time.clock_gettime, time.CLOCK_BOOTTIME)
        self.start = 0.0
        self._lead = min(SPIN, period / 4) if spin and period < SPIN_BELOW else 0.0
        self._tick, self._descriptor = -1, -1

    def run(self) -> None:
        libc = ctypes.CDLL(None, use_errno=True)
        self._descriptor = libc.timerfd_create(time.CLOCK_BOOTTIME, os.O_NONBLOCK | os.O_CLOEXEC)
        self.start = self.now() + 0.002
        interval, first = (divmod(round(t * 1e9), 10**9) for t in (self.period, self.start - self._lead))
        setting = (ctypes.c_long * 4)(*interval, *first)
        if self._descriptor < 0 or libc.timerfd_settime(self._descriptor, _ABSOLUTE, setting, None):
            raise OSError(ctypes.get_errno(), "cannot start the scan's timer")
        asyncio.get_running_loop().add_reader(self._descriptor, self._expired)

    def stop(self) -> None:
        if self._descriptor >= 0:
            asyncio.get_running_loop().remove_reader(self._descriptor)
            os.close(self._descriptor)
            self._descriptor = -1

    def _expired(self) -> None:
        try:
            self._tick += int.from_bytes(os.read(self._descriptor, 8), "little")
        except BlockingIOError:
            return
        deadline, now = self.start + self._tick * self.period, self.now
        while now() < deadline:
            pass
        self._callback(self._tick)
