"""The rhythm of a live rig: on each tick, start the links that are due, then compute once they have read."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol, cast

from controllers.execution.engine import Rows
from drivers.device import DeviceError
from drivers.serial.streaming import StreamDriver
from hil.runtime.frame_clock import FrameClock
from hil.runtime.link import Link
from hil.runtime.ring import MISSED, Ring
from hil.runtime.ticker import Ticker

TIMERS_FROM = 0.01
"""Below this period the loop's timers are too coarse for a cut-off, and the next tick serves as one."""


class Scan(Protocol):
    def run(self, scans: int, ticks: int, rows: Rows, row: int) -> int: ...


def _nothing(*_: object) -> None:
    pass


class Scanner:
    def __init__(
        self,
        sequence: Scan,
        links: Sequence[Link],
        ring: Ring,
        ticker: type[Ticker],
        period: float,
    ) -> None:
        self.sequence, self._links, self.ring, self._period = sequence, links, ring, period
        self._loop = asyncio.get_running_loop()
        self._clock = clock = next((link for link in links if link.station.is_clock), None)
        self.ticker = (
            FrameClock(clock, ticker, lambda tick: self.on_tick(tick), self._on_frame)
            if clock
            else ticker(period, self._on_tick)
        )
        self.on_tick: Callable[[int], None] = _nothing
        """Before any link is started."""
        self.on_gap: Callable[[float], None] = _nothing
        """With the seconds by which we are late, before anything is computed or written."""
        self.on_scan: Callable[[bool], None] = _nothing
        """In the slack after a scan, with whether the ring had room for it."""
        self.tick = self._computed = -1
        self.halted = False
        # With one device there is no other to keep waiting.
        self._cut_off = period * (0.8 if len(links) == 1 else 0.5)
        self._deadline = 0.0
        self._awaited: set[Link] = set()
        self._slow: set[Link] = set()
        self._started: dict[Link, float] = {}
        self._done: asyncio.Future[None] | None = None
        self._timer: asyncio.TimerHandle | None = None

    def halt(self) -> None:
        """Compute no more. Links can still be started by hand."""
        self.halted = True
        self.ticker.stop()
        self._release()

    def was_read(self, link: Link) -> Awaitable[None] | None:
        now = self.ticker.now()
        if now - self._deadline > 2 * self._period and self.tick >= 0 and not self.halted:
            self.on_gap(now - self._deadline - self._period)
        if link not in self._awaited:
            if link in self._started and now - self._started[link] < self._cut_off:
                self._slow.discard(link)
            return None
        self._awaited.remove(link)
        if not self._awaited:
            self._compute()
            return None
        self._done = self._done or self._loop.create_future()
        return self._done

    def cycled(self, link: Link) -> None:
        if (deadline := self._started.pop(link, None)) is not None:
            self.ring.latency.add(self.ticker.now() - deadline)

    def _on_tick(self, tick: int) -> None:
        now, before, self.tick = self.ticker.now(), self.tick, tick
        if now - self._deadline > 2 * self._period and before >= 0:
            self.on_gap(now - self._deadline - self._period)
        if self._awaited:
            self._slow |= self._awaited
            self._release()
        self._deadline = deadline = self.ticker.start + tick * self._period
        if not self._clock:
            self.on_tick(tick)
        due = []
        for link in self._links:
            is_due = tick // link.station.every != before // link.station.every
            if link.busy:
                link.check_overdue()
                if is_due:
                    link.start()
            elif is_due:
                due.append(link)
                self._started[link] = deadline
        # A device that missed the last cut-off is not waited for: its replies serve the next scan.
        self._awaited = set(due) - self._slow
        if not self._awaited:
            self._compute()
        elif self._period >= TIMERS_FROM:
            self._timer = self._loop.call_later(self._cut_off, self._at_cut_off)
        for link in due:
            link.start()
        self.ring.lateness.add(now - deadline)

    def _on_frame(self, tick: int) -> None:
        """While a lone clock device is armed and well, its command goes out before anything else is done."""
        link, ring = cast(Link, self._clock), self.ring
        driver, now = cast(StreamDriver, link.driver), self.ticker.now()
        writes = link.writer.only_writes() if len(self._links) == 1 and driver.has_frame else None
        if writes is None or link.busy or link.fault or now - self._deadline > link.station.grace:
            return self._on_tick(tick)
        row, ticks, fault = ring.free_row(), tick - self._computed, None
        self.sequence.run(1, ticks, ring.rows, row)
        try:
            driver.command(() if link.is_stopping() else writes, link.image)
        except DeviceError as error:
            fault = str(error)
        self.tick = self._computed = tick
        self._deadline = self.ticker.start + tick * self._period
        ring.latency.add(self.ticker.now() - self._deadline)
        ring.lateness.add(now - self._deadline)
        link.listener.was_written(link, link.writer.live[0], fault)
        return self._publish(row, ticks)

    def _at_cut_off(self) -> None:
        self._slow |= self._awaited
        self._compute()

    def _compute(self) -> None:
        ring, ticks = self.ring, self.tick - self._computed
        row = ring.free_row()
        self.sequence.run(1, ticks, ring.rows, row)
        self._computed = self.tick
        for link in self._links:
            link.fresh = True
        self._loop.call_soon(self._publish, row, ticks)
        self._release()

    def _publish(self, row: int, ticks: int) -> None:
        self.ring.filled(row)
        self.ring.counters[MISSED] += ticks - 1
        self.on_scan(row != self.ring.capacity)

    def _release(self) -> None:
        self._awaited.clear()
        if self._timer:
            self._timer.cancel()
        done, self._done, self._timer = self._done, None, None
        if done:
            done.set_result(None)
