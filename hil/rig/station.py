"""A device of a rig with its tags, as the runtime and the emulator use it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from controllers.execution.safety import limiter
from controllers.execution.safety.scaling import DOUBLE, SINGLE, WHOLE
from drivers.device import Device
from drivers.tags import Format, Place, Point
from hil.rig.habits import Habits
from hil.rig.sections import DeviceSection, InputSection, OutputSection

LEAST_PATIENCE = 2.0
"""Seconds that a silent process, or a link that is down at the end, gets even if `grace` is shorter."""
COMMAND = "command"


@dataclass
class Station:
    """A device, with its timing worked out."""

    name: str
    device: Device
    keys: DeviceSection
    every: int
    period: float
    grace: float
    timeout: float
    watchdog: float
    heartbeat: Place | None = None
    is_clock: bool = False
    habits: Habits = field(default_factory=Habits)
    inputs: list["InputTag"] = field(default_factory=list)
    outputs: list["OutputTag"] = field(default_factory=list)

    @property
    def patience(self) -> float:
        return max(self.grace, LEAST_PATIENCE)

    @property
    def watches_commands(self) -> bool:
        """Whether the device stops by itself when commands cease."""
        return self.device.can_watch_commands and str(self.keys.heartbeat).lower() == COMMAND


@dataclass(frozen=True)
class InputTag:
    name: str
    keys: InputSection
    station: Station
    place: Place


@dataclass(frozen=True)
class OutputTag:
    name: str
    keys: OutputSection
    station: Station
    place: Place
    limits: limiter.Settings

    @property
    def is_read_back(self) -> bool:
        """From its own address."""
        return self.place.can_be_read_back and not self.keys.readback


@dataclass(frozen=True)
class Harness:
    """The points of one device: its tags, each with the slot of its raw number."""

    inputs: Sequence[Point]
    readbacks: Sequence[Point]
    outputs: Mapping[str, Sequence[Point]]
    """By group."""

    @classmethod
    def of(
        cls,
        station: Station,
        inputs: Mapping[str, int],
        readbacks: Mapping[str, int],
        outputs: Mapping[str, int],
    ) -> "Harness":
        """From the slots of the tags that are to be part of it."""
        groups: dict[str, list[Point]] = {}
        for tag in station.outputs:
            if tag.name in outputs:
                groups.setdefault(tag.keys.group, []).append(Point(tag.name, tag.place, outputs[tag.name]))
        return cls(
            [Point(tag.name, tag.place, inputs[tag.name]) for tag in station.inputs if tag.name in inputs],
            [Point(tag.name, tag.place, readbacks[tag.name]) for tag in station.outputs if tag.name in readbacks],
            groups,
        )


def storage_of(form: Format) -> float:
    return WHOLE if form.whole else SINGLE if form.code == "f" else DOUBLE
