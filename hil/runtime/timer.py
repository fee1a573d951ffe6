"""A timerfd on the event loop, whose own timers count whole milliseconds."""

import asyncio
import ctypes
import os
import time
from collections.abc import Callable

CLOCK = time.CLOCK_BOOTTIME
"""It goes on while the machine sleeps, so a suspend shows as the gap that it is."""
_ABSOLUTE = 1
_Setting = ctypes.c_long * 4


class Timer:
    def __init__(self, first: float, interval: float, callback: Callable[[int], None]) -> None:
        """`first` is a time of CLOCK. `callback` gets how many times it has expired since the last call."""
        self._callback, libc = callback, ctypes.CDLL(None, use_errno=True)
        self._descriptor = libc.timerfd_create(CLOCK, os.O_NONBLOCK | os.O_CLOEXEC)
        setting = _Setting(*divmod(round(interval * 1e9), 10**9), *divmod(round(first * 1e9), 10**9))
        if self._descriptor < 0 or libc.timerfd_settime(self._descriptor, _ABSOLUTE, setting, None):
            raise OSError(ctypes.get_errno(), "cannot start the scan's timer")
        asyncio.get_running_loop().add_reader(self._descriptor, self._expired)

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self._descriptor)
        os.close(self._descriptor)

    def _expired(self) -> None:
        try:
            count = int.from_bytes(os.read(self._descriptor, 8), "little")
        except BlockingIOError:
            return
        self._callback(count)
