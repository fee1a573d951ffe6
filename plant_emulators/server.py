"""What each protocol's side of a virtual PLC provides."""

import importlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from drivers.device import Device
from drivers.endpoint import Endpoint
from drivers.tags import Place, Point
from plant_emulators.fault import Spell
from plant_emulators.relay import Relay

SERVERS = {
    "modbus-tcp": "plant_emulators.modbus.tcp",
    "modbus-rtu": "plant_emulators.modbus.rtu",
    "modbus-rtu-tcp": "plant_emulators.modbus.rtu",
    "serial": "plant_emulators.serial.server",
    "opc.tcp": "plant_emulators.opcua.tcp",
}


class Store(ABC):
    """One device's tags, as its clients read and write them."""

    on_write: Callable[[], None]
    """The PLC's logic, which the server calls after each write by a client."""
    refusals: tuple[Spell, ...] = ()
    stopped = False
    """Whether it was told to stop, or its commands have ceased, and none has come since."""

    def watch_commands(self, now: float) -> bool:
        """For `heartbeat = "command"`: stop if commands have ceased, and say whether that happened just now."""
        return False

    def refusal(self) -> int | None:
        """The exception code that a fault has in store for the next request, which is then not carried out."""
        return next((int(spell.fault.code or 0) for spell in self.refusals if spell.strikes()), None)

    def relent(self, spell: Spell) -> None:
        self.refusals = tuple(other for other in self.refusals if other is not spell)

    @abstractmethod
    def get(self, place: Place) -> float: ...

    @abstractmethod
    def put(self, place: Place, raw: float) -> None: ...

    def bank(self, points: Sequence[Point], slots: "memoryview[float]") -> "Bank":
        return Bank(self, points, slots)


class Bank:
    """The tags that are copied between a store and the arena in each period."""

    def __init__(self, store: Store, points: Sequence[Point], slots: "memoryview[float]") -> None:
        self._store, self._points, self._slots = store, points, slots

    def put(self) -> None:
        """Into the store. A whole number cannot be NaN, and keeps its value."""
        for point in self._points:
            if not (math.isnan(raw := self._slots[point.slot]) and point.place.format.whole):
                self._store.put(point.place, raw)

    def get(self) -> None:
        for point in self._points:
            self._slots[point.slot] = self._store.get(point.place)


@dataclass(frozen=True)
class Flags:
    """A handover: its two tags, and the slot that says whether the actuators follow the client."""

    request: Place
    granted: Place
    remote: int


@dataclass(frozen=True)
class Served:
    """A device of the rig file, with the slots of its raw numbers in the emulator's arena."""

    name: str
    device: Device
    sensors: Sequence[Point]
    actuators: Sequence[Point]
    safe: Sequence[float]
    """The raw number that makes each actuator safe."""
    heartbeat: Place | None
    watchdog: float
    watches_commands: bool = False
    stop: int | None = None
    """The slot of the plant's signal that says that the device has stopped."""
    orders: Sequence[Place] = ()
    """Where the writes go that happen once. It takes them, and they have no effect."""
    handover: Flags | None = None


class Server(ABC):
    """One endpoint, with the devices behind it."""

    header: ClassVar[int | None] = None
    """Where TCP carries a reply all the way, the size of its header. None where it crosses a serial line."""
    dead_code: ClassVar[int | None] = None
    """The exception code that a gateway answers with for a dead unit. None if there is only silence."""

    def __init__(self, devices: Sequence[Served]) -> None:
        self.devices = devices
        self.relay = Relay(self.device_of, self.header)
        """Every connection's protocol is made by `relay.wrap(factory)`."""

    def device_of(self, frame: bytes) -> str | None:
        """The name of the device that a request is for, or that a reply is from."""
        return self.devices[0].name

    @staticmethod
    def exception_code(code: int | str | None) -> int:
        """The number of a fault's `code`, or the usual one. Raises ValueError."""
        raise ValueError("this device's protocol has no exception codes. Use 'corrupt' or 'drop'.")

    @staticmethod
    @abstractmethod
    def shared_by(device: Device) -> Hashable:
        """Equal for devices that are reached through one endpoint."""

    @abstractmethod
    def store(self, served: Served) -> Store:
        """The tags of one of its devices."""

    @abstractmethod
    async def start(self, listen: Endpoint | None) -> str:
        """Serve, and return the URL. With no `listen`, on loopback, at the rig file's port if it can be."""

    def sensed(self) -> None:  # noqa: B027
        """Its stores hold a new period's readings."""

    @abstractmethod
    async def close(self) -> None: ...


def server_for(scheme: str) -> type[Server]:
    return importlib.import_module(SERVERS[scheme]).VirtualServer
