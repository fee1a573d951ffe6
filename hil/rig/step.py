"""One step of a scenario or of a test: what an operator does, what the world does, and what breaks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from controllers.execution.block import Duration, Section
from controllers.execution.expressions.syntax import nearest
from drivers.protocols import scheme_of
from hil.command import Command, commands
from hil.rig.emulation import Emulation
from hil.rig.review import Review
from hil.rig.rig import Rig
from hil.rig.sections import Number
from hil.rig.source import Where
from plant_emulators.fault import OF_ACTUATORS, OF_SENSORS, Fault
from plant_emulators.server import server_for

REBOOT = 5.0
LATE = 1.5
"""Timeouts."""
SPLIT = 0.016
"""Seconds: the latency timer of a USB serial adapter."""


class Step(Section):
    """`[[step]]`"""

    at: Duration
    """When it happens."""
    set: dict[str, Number] = {}
    """Setpoints that an operator changes."""
    plant: dict[str, Number] = {}
    """Signals of the emulated plant that the world changes."""
    over: Duration = 0.0
    """`set` and `plant` take this long, in a straight line from the scenario's last value, or else the rig file's."""
    fault: list[Fault] = []
    """What breaks: one table, or a list of them."""
    repair: str | None = None
    """A device or a tag whose faults end."""
    command: Literal["arm", "disarm", "reset"] | None = None
    """What an operator does to the whole rig."""
    orders: list[Command] = Field([], exclude=True)
    """From the keys that are verbs of commands."""


def verbs() -> dict[str, type[Command]]:
    """The commands that are keys of a step, each with one table or a list of them."""
    return {verb: kind for verb, kind in commands().items() if kind.role != "viewer" and verb != "set"}


@dataclass(frozen=True)
class Venue:
    """What steps are played on."""

    rig: Rig
    emulation: Emulation | None
    """None for the real plant."""
    has_links: bool = True
    has_controller: bool = True

    def is_outside_controller(self, signal: str) -> bool:
        return not (self.rig.circuit.owner(signal) or signal.partition(".")[0] in ("armed", "tripped"))


def read_step(review: Review, where: Where, table: object) -> Step | None:
    if not isinstance(table, dict):
        return review.read(Step, where, table)
    tables = table.get("fault", [])
    tables = tables if isinstance(tables, list) else [tables]
    if not all(isinstance(fault, dict) for fault in tables):
        review.note(where, "fault", 'write a table, such as { kind = "disconnect", for = "10 s" }.')
        tables = []
    faults = [review.read(Fault, (*where, "fault"), fault) for fault in tables]
    orders = [
        review.read(kind, (*where, verb), keys)
        for verb, given in table.items()
        if (kind := verbs().get(verb))
        for keys in (given if isinstance(given, list) else [given])
    ]
    review.unknown_keys(where, table, [*(key for key in Step.model_fields if key != "orders"), *verbs()])
    return review.read_own(Step, where, table | {"fault": [*filter(None, faults)], "orders": [*filter(None, orders)]})


def checked_step(review: Review, where: Where, step: Step, venue: Venue) -> Step:
    """The step with the defaults of its faults filled in. What does not suit the venue is noted in the review."""
    for key, message in _mistakes(step, venue):
        review.note(where, key, message)
    faults = []
    for fault in step.fault if venue.emulation else ():
        try:
            faults.append(_on_tag(fault, venue) if fault.tag is not None else _on_device(fault, venue))
        except ValueError as error:
            review.note(where, "fault", str(error))
    return step.model_copy(update={"fault": faults})


def _mistakes(step: Step, venue: Venue) -> Iterator[tuple[str, str]]:
    rig, emulation = venue.rig, venue.emulation
    for name, value in step.set.items():
        if reason := rig.refusal(name, value):
            yield "set", reason
    for order in step.orders:
        yield from ((order.verb, text) for text in order.mistakes(rig))
    if emulation is None:
        for key in ("plant", "fault", "repair"):
            if getattr(step, key):
                yield key, "this acts on the emulator, so it cannot be played on the real rig. Take it out."
        return
    for name in step.plant:
        if name not in emulation.movable:
            yield "plant", f"{name!r} is not a signal that a scenario can move. {nearest(name, emulation.movable)}"
    if step.repair is not None and step.repair not in (parts := [*rig.equipment.stations, *rig.inputs, *rig.outputs]):
        yield "repair", f"there is no device or tag {step.repair!r}. {nearest(step.repair, parts)}"


def _on_tag(fault: Fault, venue: Venue) -> Fault:
    assert venue.emulation
    rig, name = venue.rig, str(fault.tag)
    if name not in rig.inputs and name not in rig.outputs:
        raise ValueError(f"there is no input or output {name!r}. {nearest(name, [*rig.inputs, *rig.outputs])}")
    role, kinds = ("input", OF_SENSORS) if name in rig.inputs else ("output", OF_ACTUATORS)
    if fault.kind not in kinds:
        raise ValueError(f"{fault.kind!r} cannot strike the {role} {name}. Write one of {', '.join(kinds)}.")
    if role == "input" and name not in venue.emulation.sensed:
        raise ValueError(f"{name} reads back what is written, so it has no sensor. Break the output instead.")
    return fault


def _on_device(fault: Fault, venue: Venue) -> Fault:
    stations = venue.rig.equipment.stations
    if not venue.has_links:
        raise ValueError(f"{fault.kind!r} strikes a device or its link, and hil sim has none. Use hil test.")
    name = next(iter(stations)) if fault.device is None and len(stations) == 1 else fault.device
    if name not in stations:
        found = "device is missing" if name is None else f"there is no device {name!r}"
        raise ValueError(f"{found}. {nearest(name or '', stations)}")
    station, defaults = stations[name], dict[str, object](device=name)
    if fault.kind == "exception":
        defaults["code"] = server_for(scheme_of(station.device.url)).exception_code(fault.code)
    elif fault.kind == "reboot":
        defaults["lasts"] = fault.lasts or REBOOT
    elif fault.kind in ("late", "split"):
        usual = LATE * station.timeout if fault.kind == "late" else min(SPLIT, station.period / 10)
        defaults["by"] = fault.by or usual
    return fault.model_copy(update=defaults)
