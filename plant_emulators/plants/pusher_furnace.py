"""A pusher reheating furnace: slabs go through an unfired zone and three fired ones, against the flow of the gas."""

import math
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from controllers.execution.block import Fields, Fixed, Input, Memory, State, clip
from plant_emulators.furnace_heat import CORE_TO_ROOM, FACE_TO_CORE, ROOM, SLAB_MASS, SLABS, exchange, push
from plant_emulators.plant import Instrument, Plant
from plant_emulators.steel import enthalpy

LONGEST_STEP = 1.0  # s
LOW_FIRE = 8.0  # %
DOOR, GAS = 0, 4  # the columns of `past` beside those of the three fired zones
DELAYS = (40.0, 30.0, 30.0, 30.0, 50.0)  # s, for each column
FURTHEST_PUSH = 600.0  # s
SETTLING_PUSHES = 90


class Settings(Plant):
    """A steel mill's reheating furnace, which burns 27 MW to heat 60 t/h to 1240 °C. Its PLC shows some things early:
    `push_in` counts down to the next push, `door_request` comes 40 s before the door moves, and gas passes
    `calorific_meter` 50 s before it burns. `fuel_total` (GJ) and `tonnes` count from the start."""

    heat1_fuel: Input = 0.0
    """The first heating zone's valve, 8 to 100 %. 0 shuts it."""
    heat2_fuel: Input = 0.0
    """The second heating zone's valve."""
    soak_fuel: Input = 0.0
    """The soaking zone's valve."""
    damper: Input = 100.0
    """The flue's damper, 2 to 100 % open."""
    throughput: Input = 60.0
    """What the mill takes, t/h. At 0 it stands."""
    pace: Input = 200.0
    """The most that the furnace lets the mill take, t/h."""
    charge_temp: Input = 25.0
    """The next slab's temperature, °C."""
    calorific: Input = 1.0
    """The heat in the gas, as a share of the nominal 8.4 MJ/Nm³."""
    door: Input = 0.0
    """1 asks for the soaking zone's door to open."""
    start: Literal["settled", "cold"] = "settled"
    """Settled is just after a push, as after hours at the starting `throughput`, `charge_temp` and `calorific`. The
    PLC then holds the valves and the damper where that left them."""
    settled_at: list[Annotated[float, Field(ge=400, le=1400)]] = Field(
        [1150.0, 1280.0, 1250.0], min_length=3, max_length=3
    )
    """The temperatures at which the three fired zones were held, as far as their valves allowed, °C."""
    heat_transfer: float = Field(1.0, ge=0.5, le=1.5)
    """A factor on all the heat transfer between gas, walls and slabs."""

    results: ClassVar = (
        *("heat1_temp", "heat2_temp", "soak_temp", "preheat_temp", "pressure", "discharge_temp"),
        *("push_in", "door_request", "door_open", "calorific_meter", "fuel_total", "tonnes"),
    )
    presets: ClassVar = ("heat1_fuel", "heat2_fuel", "soak_fuel", "damper")
    driven: ClassVar = (*presets, "throughput", "pace", "charge_temp", "calorific", "door")
    instruments: ClassVar = {f"{zone}_temp": Instrument(noise=0.5) for zone in ("heat1", "heat2", "soak", "preheat")}

    @model_validator(mode="after")
    def _can_settle(self) -> Self:
        if self.start == "settled" and isinstance(self.throughput, float) and not 10 <= self.throughput <= 200:
            raise ValueError("a settled start needs a throughput of 10 to 200 t/h. Stop the mill in a step at 0 s.")
        return self

    def memory(self, period: float) -> Memory:
        tick = period / math.ceil(period / LONGEST_STEP)
        delays = [round(delay / tick) for delay in DELAYS]
        return {
            "cold": Fixed(self.start == "cold"),
            "tick": Fixed(tick),
            "delays": Fixed(delays),
            "past": State(np.zeros((max(delays) + 1, len(delays)))),
            "slabs": State(np.zeros((SLABS, 3))),  # J/kg, at the surface, the middle and the centre
            "surface": State(np.zeros(SLABS)),
            **{name: State(np.full(4, ROOM)) for name in ("gas", "face", "core", "thermocouple")},
            **{name: State(np.zeros(4)) for name in ("stem", "valve")},
            **{name: State() for name in ("head", "progress", "damper_stem", "opening", "heat_in", "heat_out")},
        }


def step(b: Fields, dt: float) -> None:
    rate = max(min(b.throughput, b.pace), 0.0) / 3.6 / SLAB_MASS  # pushes a second
    if b.first:
        _start(b)
    else:
        for _ in range(round(dt / b.tick)):
            _move(b, rate, b.tick)
    b.preheat_temp, b.heat1_temp = b.thermocouple[0], b.thermocouple[1]
    b.heat2_temp, b.soak_temp = b.thermocouple[2], b.thermocouple[3]
    b.push_in = min((1 - b.progress) / rate, FURTHEST_PUSH) if rate > 0 else FURTHEST_PUSH
    b.door_request = clip(b.door, 0.0, 1.0)


def _move(b: Fields, rate: float, dt: float) -> None:
    b.head = b.head + 1 if b.head + 1 < len(b.past) else 0
    _remember(b, int(b.head))
    for zone in range(1, 4):
        asked = _delayed(b, zone)
        b.stem[zone] += clip((clip(asked, LOW_FIRE, 100.0) if asked > 0 else 0.0) - b.stem[zone], -dt, dt)
        b.valve[zone] += (b.stem[zone] - b.valve[zone]) * dt / 8
    b.damper_stem += clip(clip(b.damper / 100, 0.02, 1.0) - b.damper_stem, -0.02 * dt, 0.02 * dt)
    b.opening += (b.damper_stem - b.opening) * dt / 3
    b.door_open = _delayed(b, DOOR)
    b.calorific_meter += (b.calorific - b.calorific_meter) * dt / 15
    gaps = 0.05 + 0.25 * b.door_open
    flue_gas = exchange(b, _delayed(b, GAS), gaps * math.sqrt(max(15 - b.pressure, 0.0)), dt)
    # The damper's flow is taken at the new pressure. At the old one, an unfired furnace would ring near -150 Pa.
    filled = max(b.pressure + 150 + (flue_gas - gaps * math.sqrt(max(b.pressure, 0.0))) * dt / 0.3, 0.0)
    drawn = 1.2 * b.opening * dt / 0.3 / 2
    b.pressure = (math.sqrt(drawn * drawn + filled) - drawn) ** 2 - 150
    b.progress += rate * dt
    if b.progress >= 1:
        b.progress -= 1
        push(b)


def _remember(b: Fields, row: int) -> None:
    b.past[row, 1], b.past[row, 2], b.past[row, 3] = b.heat1_fuel, b.heat2_fuel, b.soak_fuel
    b.past[row, DOOR], b.past[row, GAS] = clip(b.door, 0.0, 1.0), max(b.calorific, 0.0)


def _delayed(b: Fields, column: int) -> float:
    return b.past[int(b.head - b.delays[column]), column]


def _start(b: Fields) -> None:
    b.door_open, b.calorific_meter = clip(b.door, 0.0, 1.0), b.calorific
    b.pressure, b.discharge_temp, b.opening = 0.0, ROOM, clip(b.damper / 100, 0.02, 1.0)
    for slab in range(SLABS):
        for node in range(3):
            b.slabs[slab, node] = enthalpy(ROOM if b.cold else 300 + 950 * slab / SLABS)
    if not b.cold:
        _settle(b)
    b.damper_stem = b.opening
    b.fuel_total = b.tonnes = b.heat_in = b.heat_out = 0.0
    for row in range(len(b.past)):
        _remember(b, row)


def _settle(b: Fields) -> None:
    """Three furnace loads go through in long steps, under plain PI control and at 10 Pa."""
    for zone in range(4):
        b.gas[zone] = b.face[zone] = b.thermocouple[zone] = b.settled_at[zone - 1] if zone else 800.0
        b.stem[zone] = b.valve[zone] = 50.0 if zone else 0.0
    between, gaps, flue_gas = 3.6 * SLAB_MASS / b.throughput, 0.05 + 0.25 * b.door_open, 0.0
    for pushes in range(SETTLING_PUSHES):
        steps = math.ceil(between / (12.0 if pushes < SETTLING_PUSHES - 4 else 4.0))
        dt = between / steps
        for _ in range(steps):
            for zone in range(1, 4):
                error = b.settled_at[zone - 1] - b.thermocouple[zone]
                b.stem[zone] = clip(b.stem[zone] + error * dt / 200, LOW_FIRE, 100.0)
                b.valve[zone] += (clip(b.stem[zone] + error, LOW_FIRE, 100.0) - b.valve[zone]) * dt / 40
            flue_gas = exchange(b, b.calorific, gaps * math.sqrt(15 - 10), dt)
            # Left to itself, the walls' core would take many hours.
            for zone in range(4):
                steady = (FACE_TO_CORE * b.face[zone] + CORE_TO_ROOM * ROOM) / (FACE_TO_CORE + CORE_TO_ROOM)
                b.core[zone] += (steady - b.core[zone]) * dt / 300 * (pushes < SETTLING_PUSHES - 20)
        push(b)
    for zone in range(1, 4):
        b.stem[zone] = clip(b.stem[zone] + b.settled_at[zone - 1] - b.thermocouple[zone], LOW_FIRE, 100.0)
    b.pressure, b.opening = 10.0, clip((flue_gas - gaps * math.sqrt(10)) / (1.2 * math.sqrt(10 + 150)), 0.02, 1.0)
    b.heat1_fuel, b.heat2_fuel, b.soak_fuel, b.damper = b.stem[1], b.stem[2], b.stem[3], 100 * b.opening
