"""All that is written to one device, and in what order (safety rules 4, 5, 6 and 11)."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from enum import Enum, auto
from typing import Any

from drivers.device import DeviceError, Driver, LinkError
from drivers.tags import Image
from hil.rig.requests import Requests
from hil.rig.station import Harness, Station
from hil.runtime.cell import Cell
from hil.runtime.handover import Handover
from hil.runtime.heartbeat import Heartbeat
from hil.runtime.persistent import Persistent

NO_REPLY = "no reply yet"
Faults = Mapping[str, str | None]
"""Why each group's writes were not confirmed, or None."""


class Duty(Enum):
    """What is written for a group's outputs."""

    NONE = auto()
    READY = auto()  # the device is claimed, and the first armed scan is still to come
    LIVE = auto()
    SAFE = auto()


class Writer:
    def __init__(self, station: Station, requests: Requests, driver: Driver, harness: Harness, image: Image) -> None:
        self._station, self._driver, self._image, self._outputs = station, driver, image, harness.outputs
        self._now = asyncio.get_running_loop().time
        self._writes, self._safe_writes = requests.writes, requests.safe_writes
        self._kept = {
            group: [Persistent(Cell(errand, driver), slot, every) for errand, slot, every in outputs]
            for group, outputs in requests.persistent.items()
        }
        self._on_arm, self._on_reconnect, self._on_disarm = (
            [(Cell(errand, driver), raw) for errand, raw in orders]
            for orders in (requests.on_arm, requests.on_reconnect, requests.on_disarm)
        )
        self._counter = Cell(requests.heartbeat, driver) if requests.heartbeat else None
        self._heartbeat = Heartbeat(station.watchdog, station.period)
        self._found: dict[int, float] = {}
        """By slot, the raw numbers that the outputs had when they were armed."""
        self.handover = None
        if requests.request and requests.granted:
            self.handover = Handover(Cell(requests.request, driver), Cell(requests.granted, driver), station.timeout)
        self.duties = dict.fromkeys(harness.outputs, Duty.NONE)
        self.live: list[str] = []
        self.safe: list[str] = []
        self.unsafe: dict[str, str] = {}
        """Why each group's safe values are not confirmed."""
        self.securing: str | None = None
        """The group whose safe values are on their way, which can take several requests."""
        self.on_foreign_count: Callable[[str], None] = lambda _: None
        self.on_lost_grant: Callable[[], None] = lambda: None
        self._opening: deque[tuple[Cell, float]] = deque()
        self._closing: deque[tuple[Cell, float]] = deque()
        self._before_closing: set[str] = set()
        """The groups whose safe values must go first, since a device that has been told to stop may take no more."""
        self._urgent = self._beat_due = False
        self._watch_fault: str | None = None
        """Why the heartbeat or the grant could not be read or written."""
        self._doubt_until = 0.0

    def assign(self, group: str, duty: Duty, urgent: bool) -> None:
        """`urgent` safe values are written even to a device that is about to take its outputs back."""
        was_live, self.duties[group] = bool(self.live), duty
        self.live = [name for name, duty in self.duties.items() if duty is Duty.LIVE]
        self.safe = [name for name, duty in self.duties.items() if duty is Duty.SAFE]
        if duty is Duty.LIVE and not was_live:
            self._opening, self._closing = deque(self._on_arm), deque()
        elif duty is Duty.SAFE:
            self.unsafe[group], self._urgent = NO_REPLY, urgent
            self._heartbeat.running |= self._counter is not None and self.handover is None
            self._close()
        elif duty is Duty.READY:
            for output in self._kept[group]:
                output.forget()

    def start_from(self, group: str, raws: Mapping[str, float]) -> None:
        """Take a group's present values as it is armed. Nothing else is written until the device's watchdog runs.

        Under a handover the watchdog runs before the device grants.
        """
        if self._counter and not self.handover:
            self._found |= {point.slot: raws[point.name] for point in self._outputs[group]}

    def inherit(self) -> None:
        """Go on from a scan that has just died, which may have had a write on its way."""
        self._doubt_until = self._now() + self._station.timeout
        self._heartbeat.running = self._counter is not None
        if self.handover:
            self.handover.requested = True

    def lost_link(self, cause: str) -> None:
        self.unsafe |= dict.fromkeys(self.safe, cause)
        for output in (output for outputs in self._kept.values() for output in outputs):
            output.in_doubt = True
        self._start_over()

    @property
    def is_beating(self) -> bool:
        return bool(self.live) or self._heartbeat.running

    def obstacle(self) -> str | None:
        """Why the device may belong to another writer."""
        return self._watch_fault or (self._heartbeat.obstacle(self._now()) if self._counter else None)

    async def misfit(self, group: str) -> str | None:
        """Why the device cannot take a group's outputs, where that shows without writing."""
        cells = [*(output.cell for output in self._kept[group]), *filter(None, [self._counter])]
        cells += [cell for cell, _ in (*self._on_arm, *self._on_reconnect, *self._on_disarm)]
        return await self._driver.vet([*self._writes[group], *(w for cell in cells for w in cell.errand.writes)])

    def unconfirmed(self, group: str, settled: bool = False) -> str | None:
        """Why a group's safe values are not known to be in the device.

        They are `settled` once no earlier write can still arrive, and the heartbeat is back at zero.
        """
        cause = self.unsafe.get(group)
        if cause is None and settled and self._heartbeat.running and not self.live:
            cause = self._watch_fault or "the heartbeat is not back at 0"
        if cause is None and settled and self._doubt_until:
            cause = "an earlier write may still arrive"
        return cause and f"{', '.join(p.name for p in self._outputs[group])} on {self._station.name} ({cause})"

    def only_writes(self) -> Sequence[Any] | None:
        """The live writes of its one group, while a cycle would write nothing else."""
        if len(self.duties) != 1 or not self.live or self._opening or self._counter or self.handover:
            return None
        return None if self._kept[self.live[0]] else self._writes[self.live[0]]

    def must_look(self, now: float) -> bool:
        self._beat_due = self._counter is not None and self._heartbeat.due(now)
        return self._beat_due or self.handover is not None

    async def look(self) -> None:
        """Read the grant and, before each beat, the heartbeat."""
        lost, foreign, sent = False, False, self._heartbeat.count
        try:
            lost = self.handover is not None and await self.handover.look()
            if self._counter and self._beat_due:
                foreign = not self._heartbeat.read(count := await self._counter.read(), self._now())
            self._watch_fault = None
        except LinkError:
            raise
        except DeviceError as error:
            self._watch_fault = str(error)
        finally:
            if foreign and self.live:
                cause = "its watchdog ran out, or it restarted" if count == 0 else "something else writes to it"
                self.on_foreign_count(f"the heartbeat of {self._station.name} is {count:g}, not {sent:g}: {cause}")
            if lost and self.live:
                self.on_lost_grant()

    @property
    def owes_nothing(self) -> bool:
        """Whether the device runs its own loop and we never had it, so that it is to be left alone."""
        return self.handover is not None and self.handover.is_back and not self._heartbeat.running

    async def write_safe(self, group: str) -> None:
        if self.duties[group] is Duty.SAFE:
            self.securing = group
            try:
                await self._write_safe(group)
            finally:
                self.securing = None

    async def _write_safe(self, group: str) -> None:
        sent_at, handover, fault = self._now(), self.handover, None
        if handover is None or (handover.surely_granted and self._urgent) or handover.is_stuck(sent_at):
            fault = await self._write_outputs(group, self._image, safe=True)
        elif not handover.is_back:
            fault = "it has not taken its outputs back yet"
        if handover:
            fault = await self._attempt(handover.release(sent_at)) or fault
        self._before_closing.discard(group)
        if self._closing and self._before_closing.isdisjoint(self.safe):
            fault = await self._send(self._closing) or fault
        if fault:
            self.unsafe[group] = fault
        else:
            self.unsafe.pop(group, None)
            self._doubt_until = self._doubt_until if sent_at < self._doubt_until else 0.0

    def write_live(self) -> Awaitable[Faults]:
        if self._opening or (self._found and not self._heartbeat.is_watched):
            return self._open()
        return self._write_and_beat(self._image)

    async def _open(self) -> Faults:
        """The orders go first. While the watchdog rests, a new value would stay if the link died, so none is sent."""
        if self._opening:
            # The scan that has just been computed may have tripped, which is noted in the loop's next turn.
            await asyncio.sleep(0)
            if fault := await self._send(self._opening):
                return dict.fromkeys(self.live, fault)
        if self._found and not self._heartbeat.is_watched:
            faults = await self._write_and_beat(Image.of(self._found))
            if not self._heartbeat.is_watched:
                return {group: fault or "the heartbeat has not started" for group, fault in faults.items()}
            slots = (point.slot for group in self.live for point in self._outputs[group])
            if all(self._image.values[slot] == self._found[slot] for slot in slots):
                return faults
        return await self._write_and_beat(self._image)

    async def _write_and_beat(self, image: Image) -> Faults:
        faults, began = {}, self._now()
        for group in self.live:
            if self.duties[group] is Duty.LIVE:
                faults[group] = await self._write_outputs(group, image, safe=False) or self._watch_fault
        if any(faults.values()):
            # Behind a gateway, refusals are all that shows of a device that has restarted.
            self._start_over()
        elif self._now() - began > self._station.grace:
            # The process has stood still, and is about to trip. A beat would vouch for a scan of long ago.
            return dict.fromkeys(faults, "the writes took longer than grace")
        elif self.live and not (self.safe and any(group in self.unsafe for group in self.safe)):
            fault = await self._beat(self._heartbeat.next()) if self._beat_due else None
            if self.handover and self.live and not fault:
                fault = await self._attempt(self.handover.ask())
            return dict.fromkeys(faults, fault) if fault else faults
        return faults

    async def rest(self) -> None:
        """With the heartbeat at zero the device's watchdog sleeps, so that is the last thing to go."""
        confirmed = self.safe and not any(group in self.unsafe for group in self.safe)
        if self._heartbeat.running and confirmed and not (self.live or self._doubt_until):
            await self._beat(self._heartbeat.zero())

    def _start_over(self) -> None:
        if self.live and not self._opening:
            self._opening = deque(self._on_reconnect)
        elif self.safe:
            self._close()

    def _close(self) -> None:
        self._closing, self._before_closing = deque(() if self.live else self._on_disarm), set(self.safe)

    async def _write_outputs(self, group: str, image: Image, safe: bool) -> str | None:
        requests = (self._safe_writes if safe else self._writes)[group]
        fault = await self._attempt(self._driver.write(requests, image))
        for output in self._kept[group]:
            fault = await self._attempt(output.keep(image.values, safe, self._now())) or fault
        return fault

    async def _send(self, orders: deque[tuple[Cell, float]]) -> str | None:
        """One by one, and no further than the first that fails, or than a change of duty."""
        while orders and (orders is self._closing or (orders is self._opening and self.live)):
            cell, raw = orders[0]
            if fault := await self._attempt(cell.write(raw)):
                return fault
            orders.popleft()
        return None

    async def _beat(self, count: float) -> str | None:
        assert self._counter
        self._beat_due = False
        self._watch_fault = await self._attempt(self._counter.write(count))
        if not self._watch_fault:
            self._heartbeat.confirmed(self._now())
        return self._watch_fault

    async def _attempt(self, write: Awaitable[None]) -> str | None:
        try:
            await write
        except LinkError:
            # A write that went unanswered could still arrive, and undo a later one.
            self._doubt_until = self._now() + self._station.timeout
            raise
        except DeviceError as error:
            return str(error)
        return None
