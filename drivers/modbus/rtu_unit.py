"""A Modbus unit on an RTU line, whether that starts at a serial port or at a gateway."""

from abc import abstractmethod
from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from drivers.device import Bus, DeviceError, LinkError, SettingError, Silence
from drivers.modbus.requests import WRITE_COIL, Read, Write, WriteBits
from drivers.modbus.rtu_bus import RtuBus, Wire
from drivers.modbus.rtu_frames import ENVELOPE, reply_head, reply_size
from drivers.modbus.rtu_turns import Member
from drivers.modbus.unit import Unit, UnitDriver
from drivers.tags import Image, Point

MOST_PROBES = 4
"""In one cycle."""


class SafeWrites(list[Write]):
    """Writes that go ahead of all else on the bus."""


class RtuUnit(Unit):
    echo: bool = False
    """Whether the adapter hands back what we send, as some two-wire RS-485 adapters do."""

    @property
    @abstractmethod
    def wire(self) -> Wire: ...

    @abstractmethod
    def line_bus(self, seconds: float) -> Bus: ...

    @abstractmethod
    def new_bus(self) -> RtuBus: ...

    def mistakes(self) -> Iterator[SettingError]:
        if self.unit_id == 0:
            yield SettingError("unit_id", "on RTU, 0 is a broadcast, which no unit answers. Write the unit's number.")

    def safe_writes(self, points: Sequence[Point]) -> SafeWrites:
        return SafeWrites(self.writes(points))

    def bus(self, requests: Sequence[Any]) -> Bus:
        zeros = Image(memoryview(array("d", [0.0])))
        pdus: list[bytes] = []
        for request in requests:
            pdus += request.pdus(zeros) if isinstance(request, Write) else [request.head]
            pdus += [request.read.head] if isinstance(request, WriteBits) and request.read else []
        size = sum(ENVELOPE + len(pdu) + reply_size(b"\0" + reply_head(pdu)) for pdu in pdus)
        bus = self.line_bus(size * self.wire.character + 2 * len(pdus) * self.wire.gap)
        return bus._replace(settings=bus.settings + ", with echo" * self.echo)

    def driver(self, timeout: float) -> "RtuDriver":
        return RtuDriver(self.new_bus, self.unit_id, timeout)


class RtuDriver(UnitDriver):
    def __init__(self, new_bus: Callable[[], RtuBus], unit: int, timeout: float) -> None:
        self._unit, self._timeout = unit, timeout
        self._bus = new_bus().shared()
        self._member, self._turns, self._ledger = Member(timeout), self._bus.turns, self._bus.ledgers[unit]
        self._silence = ""
        self._too_late = f"unit {unit} answers, but too late to tell to what. Lengthen timeout"
        self._was_safe = self._uncounted = False

    async def connect(self) -> str:
        self._turns.members.add(self._member)
        return f"modbus {await self._bus.connect()} unit {self._unit}"

    def close(self) -> None:
        self._turns.members.discard(self._member)
        if not self._turns.members:
            self._bus.close()

    async def read(self, requests: Sequence[Read], image: Image) -> None:
        for request in requests:
            await self._take_turn(safe=False)
            try:
                self._ledger.asked(request.head)
                if not self._ledger.is_telling(request.head):
                    await self._get_in_step()
                await super().read([request], image)
            finally:
                self._turns.give_back()

    async def write(self, requests: Sequence[Write], image: Image) -> None:
        safe, failure = isinstance(requests, SafeWrites), None
        # Safe values get one try even at a unit that seems dead, since it may hear us and be unable to answer.
        first_try, self._was_safe, self._uncounted = safe and not self._was_safe, safe, False
        for request in requests:
            await self._take_turn(safe, by_right=first_try)
            try:
                self._ledger.asked(request.head)
                if not safe or (isinstance(request, WriteBits) and request.read):
                    await self._get_in_step()
                # Only now are the values taken from the image, so none has waited in a queue.
                await self._bus.quiet(self._timeout)
                await super().write([request], image)
            except DeviceError as error:
                goes_on = first_try and isinstance(error, Silence) and not self._turns.has_live()
                if isinstance(error, LinkError) and not goes_on:
                    raise
                failure = error if isinstance(error, Silence) else failure or error
            finally:
                self._turns.give_back()
        if self._uncounted and not isinstance(failure, Silence):
            await self._take_turn(safe)
            try:
                await self._get_in_step()
            finally:
                self._turns.give_back()
            raise DeviceError("it was sent, but its answer could have been a late one")
        if failure:
            raise failure

    async def transact(self, pdu: bytes) -> bytes:
        reply = await self._exchange(pdu)
        if not self._ledger.counts(pdu, reply):
            if pdu[0] < WRITE_COIL:
                raise Silence(self._too_late)
            self._uncounted = True
        return reply

    async def _take_turn(self, safe: bool, by_right: bool = False) -> None:
        if not (by_right or self._turns.admits(self._member)):
            raise Silence(self._silence)
        await self._turns.take(self._member, safe)

    async def _exchange(self, pdu: bytes) -> bytes:
        try:
            reply = await self._bus.exchange(self._unit, pdu, self._timeout)
        except Silence as silence:
            self._turns.timed_out(self._member)
            self._silence = str(silence)
            raise
        self._member.failures = 0
        return reply

    async def _get_in_step(self) -> None:
        for _ in range(MOST_PROBES):
            if self._ledger.in_step:
                return
            probe = self._ledger.probe()
            self._ledger.counts(probe, await self._exchange(probe))
        if not self._ledger.in_step:
            raise Silence(self._too_late)
