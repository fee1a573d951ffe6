"""One device's cycle: safe values if any are owed, read, wait for the scan, write."""

import asyncio
import contextlib
import math
import socket
from collections.abc import Awaitable

from drivers.device import LinkError, Silence
from drivers.reply import Reply
from drivers.tags import Image
from hil.rig.requests import Requests
from hil.rig.station import Harness, Station
from hil.runtime.claim import claim
from hil.runtime.writer import NO_REPLY, Duty, Writer

LONGEST_BACK_OFF = 2.0
NOT_CONNECTED = "not connected yet"


class Listener:
    """What a link tells its owner."""

    def was_read(self, link: "Link") -> Awaitable[None] | None:
        """The cycle's reads have ended, well or not. The link awaits the result before it writes."""
        return None

    def was_written(self, link: "Link", group: str, fault: str | None) -> None:
        """A group's live values were confirmed, or were not."""

    def lost_heartbeat(self, link: "Link", cause: str) -> None:
        """The device shows a count that we did not send."""

    def has_tripped(self, group: str) -> bool:
        """Whether the last scan tripped a group, before its duty has changed."""
        return False

    def lost_grant(self, link: "Link") -> None:
        """The device has taken its outputs back."""

    def changed(self, link: "Link") -> None:
        """It came up, went down, or claimed its device."""

    def cycled(self, link: "Link") -> None:
        """A whole cycle has ended well."""


class Link:
    def __init__(self, station: Station, harness: Harness, image: Image, url: str | None = None) -> None:
        self.station, self.name, self.harness, self.image = station, station.name, harness, image
        device = station.device.emulated_at(url) if url else station.device
        self.url, self.driver = device.url, device.driver(station.timeout)
        requests = Requests(station, harness, device)
        self.writer = Writer(station, requests, self.driver, harness, image)
        self.writer.on_foreign_count = lambda cause: self.listener.lost_heartbeat(self, cause)
        self.writer.on_lost_grant = lambda: self.listener.lost_grant(self)
        self.duties = self.writer.duties
        self._inputs, self._readbacks = requests.inputs, requests.readbacks
        self._loop = asyncio.get_running_loop()
        self.listener, self._has_stop = Listener(), device.has_stop
        self.fault: str | None = NOT_CONNECTED
        """Why the link is down, while it is."""
        self.misfits: dict[str, str | None] = {}
        """Why the device cannot take a group's outputs."""
        self.reached = self.busy = False
        self.fresh = False
        """Whether a scan has been computed since the last live write."""
        self.was_ours = False
        self._idle = list(self.duties)
        self._identity: str | None = None
        self._lock: socket.socket | None = None
        self._wake: Reply[None] | None = None
        self._cycle_end: asyncio.Future[None] | None = None
        self._hurried = self._due = False
        self._scheduled = True
        """Whether the cycle under way is a period's, and not one for safe values alone."""
        self._retry_at = self._back_off = self._started = 0.0
        self._down_since = -math.inf

    @property
    def claimed(self) -> bool:
        return self._lock is not None

    def assign(self, group: str, duty: Duty, urgent: bool = False) -> None:
        self.writer.assign(group, duty, urgent)
        self._idle = [name for name, duty in self.duties.items() if duty in (Duty.NONE, Duty.READY)]
        if duty is Duty.SAFE:
            self.repeat(group)
        elif self._lock and all(duty is Duty.NONE for duty in self.duties.values()):
            self._lock.close()
            self._lock = None

    def repeat(self, group: str) -> None:
        """Write a group's safe values now. They count as unconfirmed until that is answered."""
        self.writer.unsafe.setdefault(group, NO_REPLY)
        self._retry_at, self._hurried = 0.0, True
        self.hurry()

    def inherit(self) -> None:
        """Go on from a scan that was the device's writer and has just died. Its heartbeat needs no watching."""
        self.was_ours = True
        self.writer.inherit()

    def claim(self) -> str | None:
        """Become the device's one writer, or say why not."""
        if self.fault or self._identity is None:
            return self.fault
        # The lock keeps off this machine's writers only. While our heartbeat rests, another's may start.
        if not (self._lock and self.writer.is_beating) and (cause := self.writer.obstacle()):
            return cause
        self._lock = self._lock or claim(self._identity)
        return None if self._lock else "another hil on this machine controls it"

    def start(self) -> None:
        """Begin a period's cycle, unless the last one is still under way. Its first step runs inside this call.

        Behind a cycle for safe values it waits its turn, or those could keep the inputs from being read.
        """
        self._due = not self._scheduled
        if wake := self._take_wake():
            wake.deliver(None)

    def is_stopping(self) -> bool:
        """Whether the last scan's values are safe ones that the device's `stop` is about to stand in for."""
        return self._has_stop and self.listener.has_tripped(self.writer.live[0])

    def hurry(self) -> None:
        """Begin a cycle for safe values alone, unless one is under way."""
        if wake := self._take_wake():
            wake.set_result(None)

    def cycle_end(self) -> asyncio.Future[None]:
        """Done when a cycle has next ended, well or not."""
        self._cycle_end = self._cycle_end or self._loop.create_future()
        return self._cycle_end

    def check_overdue(self) -> None:
        """Many replies, each just in time, can add up to values that are too old."""
        if self._loop.time() - self._started > self.station.period + 2 * self.station.timeout and not self.fault:
            self.image.fail(self.harness.inputs, "late: the device is too slow for its period")
            for group in self.writer.live:
                self.listener.was_written(self, group, "the device is too slow for its period")

    async def run(self) -> None:
        try:
            if self.station.device.streams:
                # It must be listening before the frame comes that the first scan is to use.
                self.busy = True
                with contextlib.suppress(LinkError):
                    self._identity = await self.driver.connect()
            while True:
                if not (self._hurried or self._due):
                    self.busy = self._scheduled = False
                    self._wake = Reply(loop=self._loop)
                    await self._wake
                self.busy, self._scheduled, self._started = True, self._due, self._loop.time()
                self._hurried = self._due = False
                try:
                    await self._cycle()
                except LinkError as error:
                    self._lose(str(error), close=not isinstance(error, Silence))
                    self.listener.was_read(self)
                if self._cycle_end:
                    self._cycle_end.set_result(None)
                    self._cycle_end = None
        finally:
            self.driver.close()
            if self._lock:
                self._lock.close()

    def _take_wake(self) -> Reply[None] | None:
        wake, self._wake = self._wake, None
        if wake is None or wake.done():
            return None
        self.busy, self._started = True, self._loop.time()
        return wake

    async def _cycle(self) -> None:
        writer = self.writer
        if self._identity is None:
            if self._started < self._retry_at - 1e-3:
                self.listener.was_read(self)
                return
            self._identity = await self.driver.connect()
        if self.was_ours and not self._lock:
            self._lock = claim(self._identity)
        sent = writer.safe if self._lock else []
        for group in sent:
            await writer.write_safe(group)
        if self._scheduled or self.fault:
            await self.driver.read(self._inputs, self.image)
            for group in self._idle:
                await self.driver.read(self._readbacks[group], self.image)
                self.misfits[group] = await writer.misfit(group)
        if writer.must_look(self._started):
            await writer.look()
        if self.fault:
            self.fault, self.reached = None, True
            self.listener.changed(self)
        if computed := self.listener.was_read(self):
            await computed
        if writer.safe:
            await self._secure(sent)
        if writer.live and self.fresh and not self.is_stopping():
            self.fresh = False
            for group, fault in (await writer.write_live()).items():
                self.listener.was_written(self, group, fault)
        elif self._lock:
            await writer.rest()
        self._back_off = 0.0
        self.listener.cycled(self)

    async def _secure(self, sent: list[str]) -> None:
        """Write the safe values that the start of the cycle did not, once rule 8 allows."""
        writer = self.writer
        if not self._lock:
            if writer.owes_nothing:
                writer.unsafe.clear()
                return
            if obstacle := self.claim():
                writer.unsafe |= dict.fromkeys(writer.safe, obstacle)
                return
            self.listener.changed(self)
        for group in writer.safe:
            if group not in sent:
                await writer.write_safe(group)

    def _lose(self, cause: str, close: bool) -> None:
        writer = self.writer
        if close:
            self.driver.close()
            self._identity = None
        self._plan_retry()
        changed, self.fault = cause != self.fault, cause
        self.image.fail([*self.harness.inputs, *self.harness.readbacks], cause)
        writer.lost_link(cause)
        for group in writer.live:
            self.listener.was_written(self, group, cause)
        if changed:
            self.listener.changed(self)

    def _plan_retry(self) -> None:
        """The first is at once. Waiting must not turn a short outage into a trip, nor hold up safe values."""
        now, station, longest = self._loop.time(), self.station, LONGEST_BACK_OFF
        self._down_since = self._down_since if self.fault else now
        if now - self._down_since < station.grace:
            longest = min(station.grace / 10, longest)
        if self.writer.live or self.writer.safe:
            longest = min(station.timeout, longest)
        self._retry_at = now + self._back_off
        self._back_off = min(max(2 * self._back_off, station.period), longest)
