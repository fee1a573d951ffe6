"""Runs slow Python inside the scan process without costing a fast rig its scans."""

import asyncio
import contextlib
import gc
import os
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")
GIVE_WAY = 20e-6
"""Seconds after which the thread hands the interpreter to a scan that wants it."""
PACED_BELOW = 0.05
"""At shorter periods, even those hand-overs would add up to a missed scan."""
SHARE = 0.4
"""Of a period."""
TO_COLLECT = 0.5e-6
"""Seconds for each object, in a full garbage collection."""


class Slack:
    def __init__(self, period: float, in_real_time: bool) -> None:
        self._period, self._is_paced = period, in_real_time and period < PACED_BELOW
        self.is_busy = self._has_garbage = False
        self._turn, self._until = threading.Event(), 0.0

    async def run(self, work: Callable[[], Result]) -> Result:
        """On a thread. What it makes is never collected, if looking through that would take too much of a period."""
        usual, self.is_busy = sys.getswitchinterval(), True
        sys.setswitchinterval(GIVE_WAY)
        pool = ThreadPoolExecutor(1, initializer=self._pace if self._is_paced else None)
        try:
            return await asyncio.get_running_loop().run_in_executor(pool, work)
        finally:
            pool.shutdown(wait=False)
            sys.setswitchinterval(usual)
            self._has_garbage = len(gc.get_objects()) * TO_COLLECT < SHARE * self._period
            if not self._has_garbage:
                gc.freeze()
            self.is_busy = False

    def after_scan(self) -> None:
        if self.is_busy:
            self._until = time.monotonic() + SHARE * self._period
            self._turn.set()
        elif self._has_garbage:
            # Earlier versions of the rig are full of cycles, and steady scans never set off a collection.
            self._has_garbage = False
            gc.collect()

    def _pace(self) -> None:
        # A thread that lost its core while it held the interpreter would hold up the scan. One that never rested would
        # starve the kernel's threads that serve the serial ports.
        with contextlib.suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
        sys.setprofile(self._wait_for_turn)

    def _wait_for_turn(self, *_: object) -> None:
        if time.monotonic() > self._until:
            self._turn.clear()
            if not self._turn.wait(10 * self._period):
                self._until = time.monotonic() + SHARE * self._period
