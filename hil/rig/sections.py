"""The tables of a rig file. Blocks, plants and protocols bring their own keys."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from controllers.execution.block import Duration, Period, Section, Span
from controllers.execution.expressions.syntax import Expression, parse
from hil.rig.retention import Retention, parse_retention

MAIN_GROUP = "main"
NONE = "none"


def _not_zero(scale: float) -> float:
    if abs(scale) < 1e-100:
        raise ValueError("must not be zero.")
    return scale


def _codes(code: Any) -> tuple[float, float]:
    ends = code if isinstance(code, list) else [code, code]
    if len(ends) != 2 or not all(type(end) in (int, float) for end in ends) or not ends[0] <= ends[1]:
        raise ValueError(f"{code!r} is neither a raw code, such as 0x8000, nor a range, such as [0x7FF0, 0x7FFF].")
    return ends[0], ends[1]


def _folder_name(name: str) -> str:
    if not re.fullmatch(r"\w[^/\\\x00-\x1f]{0,63}", name):
        raise ValueError("it names a folder, so start it with a letter or digit, use no slash, and keep to 64.")
    return name


def _identifier(name: str) -> str:
    if not name.isidentifier():
        raise ValueError(f"{name!r} is not a name. Use letters, digits and _, and start with a letter.")
    return name


Formula = Annotated[Expression, PlainValidator(parse), "expression"]
Number = Annotated[float, BeforeValidator(lambda value: float(value) if isinstance(value, bool) else value)]
Name = Annotated[str, AfterValidator(_identifier)]
Codes = Annotated[tuple[float, float], PlainValidator(_codes), "code or [first, last]"]


class RigSection(Section):
    """`[rig]`"""

    name: Annotated[str, AfterValidator(_folder_name)]
    """The rig's name, which also names its data folder."""
    period: Annotated[Period, Field(ge=5e-5, le=3600)]
    """The time from one scan to the next, from "50 us" to "1 h"."""
    clock: str | None = None
    """A device that streams a frame each period. Each of its frames then starts a scan."""
    keep: Annotated[Retention, PlainValidator(parse_retention), "age, size or a list of both"] | None = None
    """How much of its records to keep, such as "90 d", "20 GB" or both. By default, nothing is deleted."""


class HandoverSection(Section):
    """A device's `handover`"""

    request: str | int | dict[str, Any]
    """The flag that we set to ask for the outputs: an address or a node, or a table that places a tag."""
    granted: str | int | dict[str, Any]
    """The flag that the device holds true while its outputs are ours."""


class DeviceSection(Section):
    """`[devices.NAME]`, for every protocol"""

    profile: str | None = None
    """What is known of this make of device: one of `hil profiles`, or the path of your own."""
    period: Period | None = None
    """How often it is read and written: a whole number of the rig's periods. By default, every scan."""
    grace: Period | None = None
    """The bad time that trips. By default 30 of its periods, cut to 5 s, and at least 3 periods and 250 ms."""
    timeout: Period | None = None
    """How long a reply may take. By default, a third of `grace`."""
    heartbeat: str | int | None = None
    """Where the counter lives that the device's watchdog watches. A device with outputs needs it, or "none", or on a
    serial device that stops by itself when commands cease, "command"."""
    watchdog: Period | None = None
    """The time that the device's watchdog is set to. By default twice `grace`, and at least 1 s."""
    on_arm: list[dict[str, Any]] = []
    """Writes to make once, in order, before the first output. Each has the keys that place a tag, and a raw `value`."""
    on_reconnect: list[dict[str, Any]] | None = None
    """Writes to make again when it comes back while armed. By default, those of `on_arm`."""
    on_disarm: list[dict[str, Any]] = []
    """Writes to make after the safe values, on disarming and on a trip."""
    handover: HandoverSection | None = None
    """For a device that runs its own loop: `{ request = "00001", granted = "10001" }`."""
    emulator: dict[str, Any] | None = None
    """A plant of its own, with the keys of `[emulator]`."""


class TagSection(Section):
    device: str | None = None
    """Its device. It may be left out where there is one."""
    point: str | None = None
    """A point of its device's profile, which gives it its place and other keys."""
    scale: Annotated[float, AfterValidator(_not_zero)] = 1.0
    """value = raw * scale + offset"""
    offset: float = 0.0
    """value = raw * scale + offset"""
    unit: str = ""
    """The unit, for people."""
    description: str = ""
    """What it is, for people."""
    emulate: str | Number | None = None
    """The emulated plant's signal that it meets. By default, the one of the same name. A number makes it a
    plain register that starts at that value."""


class InputSection(TagSection):
    """`[inputs.NAME]`"""

    range: Span | None = None
    """A value outside this is bad."""
    invalid: list[Codes] = []
    """Raw codes that mean a fault, matched before sign and scale."""
    requires: dict[str, Number] = {}
    """Other inputs, and what each must read for this one to be good: `{ sensor_break = 0 }`."""


class OutputSection(TagSection):
    """`[outputs.NAME]`"""

    source: Formula
    """What it is set to while armed."""
    range: Span | None = None
    """No value outside this is ever written. Only a bool may leave it out."""
    safe: Number
    """The value that is safe for ever."""
    rate: float | None = Field(None, gt=0)
    """The most that it moves in a second. The safe value ignores it."""
    group: Name = MAIN_GROUP
    """The group that it arms and trips with."""
    readback: Formula | None = None
    """Its present value, which arming starts from. By default its own address read back, else `safe`."""
    transfer: Duration | None = None
    """How long the step from the present value to a stateless source takes to fade on arming. By default 10
    periods, and none for a bool. Write "0 s" for a code or a mode word."""
    persistent: bool = False
    """The device keeps it in EEPROM, so it is written only when it changes."""
    write_every: Period = 60.0
    """The least time between two changes of a `persistent` output. The safe value does not wait."""
    controls: str | None = None
    """The input that it should move, or "none". By default its PID's `pv`, or its source's only input."""
    frozen_after: Period | None = None
    """How long it may push its hardest at a reading that does not change. By default the longer of twice
    `ti` and 10 min."""


class SetpointSection(Section):
    """`[setpoints.NAME]`"""

    value: Number
    """Its value at the start."""
    range: Span | None = None
    """A value outside this is refused."""
    unit: str = ""
    """The unit, for people."""
    description: str = ""
    """What it is, for people."""
    track: str | None = None
    """An input that it follows until armed."""


class InterlockSection(Section):
    """`[interlocks.NAME]`"""

    when: Formula
    """The condition that trips."""
    group: Name | None = None
    """The one group that it trips. By default, all."""
    description: str = ""
    """What it means, shown with the trip."""


class EmulatorSection(Section):
    """`[emulator]`, beside the plant's own keys"""

    plant: str
    """A plant's name, or the path of a `.py` file."""
    seed: int = 0
    """Another seed gives other noise."""
    noise: Annotated[float, Field(ge=0)] | dict[str, Annotated[float, Field(ge=0)]] = {}
    """One standard deviation of sensor noise, for each signal or one for all: `{ temp = 0.5 }`, or `0`."""
    resolution: dict[str, Annotated[float, Field(ge=0)]] = {}
    """The step of each signal's sensor, where it is coarser than the tag's own."""
    drive_gain: float = Field(1.0, gt=0)
    """The plant feels each output's moves from its starting value this many times as strongly."""
    drive_delay: Duration | dict[str, Duration] = 0.0
    """The plant feels the outputs this much later: one duration for all, or `{ heat = "2 s" }`."""
    loops: dict[str, dict[str, Any]] = {}
    """The virtual PLC's own PIDs. Each is named for the plant's signal that it drives, and has the keys of a `pid`
    block, in which a name is a tag or a signal of the plant."""

    def delay_of(self, output: str) -> float:
        return self.drive_delay.get(output, 0.0) if isinstance(self.drive_delay, dict) else self.drive_delay
