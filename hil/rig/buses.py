"""Refuses a serial line that cannot carry its devices, and says what would fit."""

import math
from collections import defaultdict
from collections.abc import Iterable

from controllers.execution.durations import spell_duration
from drivers.device import Bus
from hil.rig.requests import Requests
from hil.rig.review import Review
from hil.rig.station import Harness, Station

MOST_LOAD = 0.7
BAUDS = (9600, 19200, 38400, 57600, 115200, 230400, 460800, 921600, 2000000)


def check_buses(stations: Iterable[Station], period: float, review: Review) -> None:
    buses: defaultdict[str, list[tuple[Station, Bus]]] = defaultdict(list)
    for station in stations:
        if bus := station.device.bus(_cycle(station)):
            buses[bus.name].append((station, bus))
    for members in buses.values():
        if _agree(members, review):
            _check_load(members, period, review)
            _check_timeouts([station for station, _ in members], review)


def _cycle(station: Station) -> list[object]:
    slots = {tag.name: 0 for tags in (station.inputs, station.outputs) for tag in tags}
    return Requests(station, Harness.of(station, slots, {}, slots)).of_an_armed_period()


def _agree(members: list[tuple[Station, Bus]], review: Review) -> bool:
    (first, usual), agree = members[0], True
    for station, bus in members[1:]:
        if not (bus.shared and usual.shared):
            mistake = f"[devices.{first.name}] has this port too, and only Modbus units can share one."
        elif bus.settings != usual.settings:
            mistake = (
                f"it shares a line with [devices.{first.name}], which has {usual.settings}, where this has "
                f"{bus.settings}. Give both the same."
            )
        else:
            continue
        review.note(("devices", station.name), "url", mistake)
        agree = False
    return agree


def _check_load(members: list[tuple[Station, Bus]], period: float, review: Review) -> None:
    load = sum(bus.seconds / station.period for station, bus in members)
    if load <= MOST_LOAD:
        return
    station, bus = max(members, key=lambda member: member[1].seconds / member[0].period)
    fitting = math.ceil(sum(bus.seconds for _, bus in members) / MOST_LOAD / period) * period
    whose = "it" if len(members) == 1 else "each of " + ", ".join(station.name for station, _ in members)
    remedy = f'Give {whose} period = "{spell_duration(fitting)}" or more'
    for baud in (baud for baud in BAUDS if bus.baud and baud > bus.baud):
        faster = [(s, s.device.model_copy(update={"baud": baud}).bus(_cycle(s))) for s, _ in members]
        if sum(other.seconds / s.period for s, other in faster if other) <= MOST_LOAD:
            remedy += f", or use baud = {baud}"
            break
    review.note(
        ("devices", station.name),
        "period",
        f"the line would be busy {load:.0%} of the time at {bus.settings}, and {MOST_LOAD:.0%} is the most. {remedy}.",
    )


def _bearable(station: Station) -> float:
    """The longest timeout of a neighbour, during which a unit gets no turn.

    Its values go bad after two timeouts of its own, and a neighbour that dies times out thrice before it is rested.
    """
    stall = min(station.grace, 0.75 * station.watchdog) - station.period
    return min(stall, 2 * station.timeout + station.grace / 4)


def _check_timeouts(stations: list[Station], review: Review) -> None:
    for station in stations:
        others = [other for other in stations if other is not station]
        room = {other.name: _bearable(other) for other in others}
        if room and station.timeout > (most := min(room.values())):
            name = min(room, key=room.__getitem__)
            review.note(
                ("devices", station.name),
                "timeout",
                f"if this unit died, its timeout of {spell_duration(station.timeout)} would hold the line long enough "
                f'to trip [devices.{name}]. Write timeout = "{spell_duration(most / 2)}", or give {name} more grace.',
            )
