"""A steam heater for a stream of water. Its gain changes tenfold over its range, so one set of gains cannot suit it.

The sizes are assumed, and are not those of a real one.
"""

import math
from typing import ClassVar

from pydantic import Field

from controllers.execution.block import Duration, Fields, Input, Memory, Period, State, clip
from controllers.execution.delay_line import delay_line, emerging, push
from plant_emulators.plant import Instrument, Plant

WATER = 4.19  # kJ/(kg K), and a litre is a kilogram
LONGEST_STEP = 0.25  # s


class Settings(Plant):
    """Steam, through an equal-percentage valve, heats a tube wall, and the wall heats the water. It starts cold."""

    valve: Input = 0.0
    """The steam valve, 0 to 100 %."""
    demand: Input = 1.0
    """The water that is drawn, l/s."""
    inlet: Input = 15.0
    """The cold water, °C."""
    supply: Input = 1.0
    """The steam that the valve passes, as a share of the usual."""
    power: float = Field(400.0, gt=0)
    """With the valve open, kW."""
    rangeability: float = Field(30.0, gt=1)
    """The valve passes (R^opening - 1) / (R - 1) of its most."""
    wall_capacity: float = Field(60.0, gt=0)
    """kJ/K."""
    transfer: float = Field(12.0, gt=0)
    """From the wall to the water, kW/K."""
    volume: float = Field(20.0, gt=0)
    """Of the water inside, l."""
    dead_time: Duration = 4.0
    """From the heater to the sensor."""
    sensor_lag: Period = 3.0
    """The sensor's time constant."""

    results: ClassVar = ("temp", "flow", "wall")
    driven: ClassVar = ("valve", "demand", "inlet", "supply")
    instruments: ClassVar = {"temp": Instrument(noise=0.05), "flow": Instrument(noise=0.005)}

    def memory(self, period: float) -> Memory:
        return delay_line(self.dead_time, period) | {"t_wall": State(), "t_water": State(), "t_sensor": State()}


def step(b: Fields, dt: float) -> None:
    b.flow = clip(b.demand, 0.0, 100.0)
    if b.first:
        b.t_wall = b.t_water = b.t_sensor = b.inlet
        for place in range(len(b.line)):
            b.line[place] = b.inlet
    else:
        fastest = min(b.wall_capacity / b.transfer, WATER * b.volume / (b.transfer + WATER * b.flow))
        steps = math.ceil(dt / min(LONGEST_STEP, fastest / 4))
        opening = math.expm1(math.log(b.rangeability) * clip(b.valve, 0.0, 100.0) / 100) / (b.rangeability - 1)
        for _ in range(steps):
            _warm(b, b.power * max(b.supply, 0.0) * opening, dt / steps)
        push(b, b.t_sensor)
    b.temp = emerging(b)
    b.wall = b.t_wall


def _warm(b: Fields, steam: float, dt: float) -> None:
    passed = b.transfer * (b.t_wall - b.t_water)
    b.t_sensor += (b.t_water - b.t_sensor) * dt / (b.sensor_lag + dt / 2)
    b.t_wall += (steam - passed) * dt / b.wall_capacity
    b.t_water += (passed / WATER - b.flow * (b.t_water - b.inlet)) * dt / b.volume
