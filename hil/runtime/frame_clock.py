"""The tick of a rig with `clock = "<device>"`: each frame that the device streams starts a scan.

A frame counts as one period however early or late it comes, since the device sampled it on time. Only a lag
that lasts means that frames were lost. While none come, a timer goes on scanning, so that bad time adds up.
"""

import asyncio
import math
from collections.abc import Callable

from controllers.execution.durations import spell_duration
from drivers.serial.streaming import StreamDriver
from hil.runtime.link import Link
from hil.runtime.lockstep import LockStepTicker
from hil.runtime.ticker import Ticker

DRIFT = 0.02
"""How far the device's oscillator may differ from ours. A ceramic resonator is within 0.5 %."""
SHORTEST_TIMER = 0.001
TOO_FAST = 1.1


class FrameClock(Ticker):
    def __init__(
        self, link: Link, ticker: type[Ticker], before: Callable[[int], None], callback: Callable[[int], None]
    ) -> None:
        """`before` comes ahead of each scan. In lock-step it moves the plant, so there it runs by time instead."""
        super().__init__(link.station.period, callback, spin=False)
        assert isinstance(link.driver, StreamDriver)
        self._driver, self._loop = link.driver, asyncio.get_running_loop()
        self._world = ticker(self.period, before) if issubclass(ticker, LockStepTicker) else None
        self._name, self._before = link.name, before
        self._patience, self._most_credit = link.station.timeout, link.station.grace / self.period
        self._counted_at = self._heard_at = 0.0
        self._lag = 0.0
        """The periods that have passed, less those that were counted."""
        self._made_up = 0
        """The ticks that the timer has counted since the last frame."""
        self._measured, self._haste = (math.inf, 0), ""

    def run(self) -> None:
        if self._world:
            self._world.run()
            self.now = self._world.now
        self._heard_at = self.now()
        self._counted_at = self._heard_at - self.period
        self._driver.on_frames = self._frames
        self._timer = self._loop.call_later(min(self.period, self._patience), self._look)

    def stop(self) -> None:
        if self._driver.on_frames:
            self._driver.on_frames = None
            self._timer.cancel()
            if self._world:
                self._world.stop()

    def haste(self) -> str:
        """Words for a device that streams faster than the rig's period, which makes every `dt` too long."""
        (since, ticks), now = self._measured, self._counted_at
        if (span := now - since) >= max(1.0, 50 * self.period) or span < 0:
            self._measured, count = (now, self._tick), self._tick - ticks
            if span < 0 or count * self.period < TOO_FAST * span:
                self._haste = ""
            elif not self._haste:
                self._haste = (
                    f"{self._name} sends a frame every {spell_duration(float(f'{span / count:.2g}'))}, so the rig's "
                    f"time runs fast. Set [rig] period to that, not {spell_duration(self.period)}"
                )
        return self._haste

    def _frames(self, count: int) -> None:
        now = self.now()
        elapsed, before = (now - self._counted_at) / self.period, self._lag
        if self._made_up or self._tick < 0:
            # A backlog holds the frames that the timer has stood in for.
            count = max(count - self._made_up, round(before + elapsed), 1) if self._tick >= 0 else 1
            lag, self._made_up = 0.0, 0
        else:
            lag = before + elapsed - count
            if lag > 0.75 and before > 0.75 and elapsed > 0.5:
                lost = int(min(lag, before) + 0.25)
                count, lag = count + lost, lag - lost
            drift = DRIFT * min(elapsed, count)
            lag = lag - drift if lag > drift else max(lag + drift, -self._most_credit) if lag < -drift else 0.0
        self._lag, self._heard_at = lag, now
        self._advance(count, now)

    def _look(self) -> None:
        # After a stall of our own, frames are waiting.
        self._driver.poll()
        if not self._driver.on_frames:
            return
        now = self.now()
        wait = self._heard_at + self._patience + 1e-3 * self.period - now
        if wait <= 0 or self._made_up or self._tick < 0:
            self._lag += (now - self._counted_at) / self.period
            self._counted_at = now
            if count := 1 if self._tick < 0 else max(math.floor(self._lag + 1e-6), 0):
                self._lag, self._made_up = self._lag - count if self._tick >= 0 else 0.0, self._made_up + count
                self._driver.overdue()
                self._advance(count, now)
            wait = (1 + 1e-3 - self._lag) * self.period
        if self._driver.on_frames is not None:
            self._timer = self._loop.call_later(wait if self._world else max(wait, SHORTEST_TIMER), self._look)

    def _advance(self, ticks: int, now: float) -> None:
        self._tick = tick = self._tick + ticks
        self._counted_at, self.start = now, now - tick * self.period
        if not self._world:
            self._before(tick)
        self._callback(tick)
