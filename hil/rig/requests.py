"""Every request that a rig makes of one device: what a link sends, `hil check` lists, and a serial line must carry."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from drivers.device import Device
from drivers.tags import Place, Point
from hil.rig.habits import Order
from hil.rig.station import Harness, Station


class Errand:
    """The requests for one place that is read or written on its own, through an image of one slot."""

    def __init__(self, device: Device, name: str, place: Place) -> None:
        self.name, self.place, self._device = name, place, device

    @cached_property
    def reads(self) -> Sequence[Any]:
        return self._device.reads([Point(self.name, self.place, 0)])

    @cached_property
    def writes(self) -> Sequence[Any]:
        return self._device.writes([Point(self.name, self.place, 0)])


class Seldom(NamedTuple):
    """A persistent output."""

    errand: Errand
    slot: int
    every: float


class Requests:
    """Those of outputs are by group."""

    def __init__(self, station: Station, harness: Harness, device: Device | None = None) -> None:
        """`device` stands in for the station's own."""
        device, habits = device or station.device, station.habits

        def errand(name: str, place: Place | None) -> Errand | None:
            return Errand(device, name, place) if place and harness.outputs else None

        def orders(name: str, given: Sequence[Order]) -> list[tuple[Errand, float]]:
            return [(Errand(device, f"{name} {n}", order.place), order.raw) for n, order in enumerate(given, 1)]

        self._has_stop, self.inputs = device.has_stop, device.reads(harness.inputs)
        self.readbacks: dict[str, Sequence[Any]] = {}
        self.writes: dict[str, Sequence[Any]] = {}
        self.safe_writes: dict[str, Sequence[Any]] = {}
        self.persistent: dict[str, list[Seldom]] = {}
        readbacks = {point.name: point for point in harness.readbacks}
        every = {tag.name: tag.limits.dwell for tag in station.outputs}
        for group, points in harness.outputs.items():
            plain = [point for point in points if not every[point.name]]
            self.readbacks[group] = device.reads([readbacks[p.name] for p in points if p.name in readbacks])
            self.writes[group], self.safe_writes[group] = device.writes(plain), device.safe_writes(plain)
            self.persistent[group] = [
                Seldom(Errand(device, p.name, p.place), p.slot, every[p.name]) for p in points if every[p.name]
            ]
        self.heartbeat = errand("heartbeat", station.heartbeat)
        self.request, self.granted = errand("request", habits.request), errand("granted", habits.granted)
        self.on_arm, self.on_reconnect = orders("on_arm", habits.on_arm), orders("on_reconnect", habits.on_reconnect)
        self.on_disarm = orders("on_disarm", habits.on_disarm)

    def listed(self) -> Iterator[tuple[str, Sequence[Any]]]:
        """All of them, with when they are made."""
        beat = [self.heartbeat] if self.heartbeat else []
        yield "always", self.inputs
        yield from (("until armed", reads) for reads in self.readbacks.values())
        yield from (("always", errand.reads) for errand in (*beat, self.granted) if errand)
        yield from (("on arming", errand.writes) for errand, _ in self.on_arm)
        yield from (("while armed", writes) for writes in self.writes.values())
        yield from (("on a change", output.errand.writes) for each in self.persistent.values() for output in each)
        yield from (("while armed", errand.writes) for errand in beat)
        yield from (("to stop", writes) for writes in self.safe_writes.values() if self._has_stop)
        yield "on a handover", self.request.writes if self.request else ()
        yield from (("on reconnecting", errand.writes) for errand, _ in self.on_reconnect)
        yield from (("on disarming", errand.writes) for errand, _ in self.on_disarm)

    def of_an_armed_period(self) -> list[Any]:
        """Persistent outputs are seldom written, but each is read to see whether it must be."""
        kept = [output.errand for each in self.persistent.values() for output in each]
        return [
            *(request for when, each in self.listed() if when in ("always", "while armed") for request in each),
            *(request for errand in kept if errand.place.can_be_read_back for request in errand.reads),
        ]
