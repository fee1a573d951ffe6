"""Cross-limited air and fuel: air leads on the way up, and fuel on the way down."""

import math
from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from controllers.execution.block import FREE, OFF, SLOWED, Block, Duration, Fields, Fixed, Input, Memory, State

SPANS = 16
"""The setpoints of the last `delay` are kept as the extremes of this many spans, and of the present one."""


class Settings(Block):
    """Turns a firing demand into `NAME.fuel` and `NAME.air`, the setpoints of two flow loops, so that the mixture is
    never richer than `least_ratio`. `NAME.blind` is true while a flow reading is bad."""

    demand: Input
    """The fuel flow that is wanted."""
    fuel_flow: Input
    """The measured fuel flow."""
    air_flow: Input
    """The measured air flow."""
    ratio: Input
    """The air that is wanted for each unit of fuel. An expression here trims it."""
    least_ratio: float
    """The least air for each unit of fuel. Keep it a little under `ratio`, or noise holds the fuel back."""
    least_air: float = 0.0
    """The air flow that is kept up with no fuel."""
    delay: Duration = 2.0
    """The longest that a flow reading takes to start following its setpoint."""
    blind_for: Duration = 10.0
    """While a flow reading is bad, the fuel cannot rise and the air cannot fall. After this long, both go bad."""

    results: ClassVar = ("fuel", "air", "blind")
    upstream: ClassVar = "demand"
    sees_bad: ClassVar = True

    @model_validator(mode="after")
    def _is_lean(self) -> Self:
        if self.least_ratio <= 0 or self.least_air < 0:
            raise ValueError("least_ratio must be above zero, and least_air cannot be negative.")
        if isinstance(self.ratio, float) and self.ratio < self.least_ratio:
            raise ValueError(f"ratio is under least_ratio, {self.least_ratio:g}. Both are air for each unit of fuel.")
        return self

    def memory(self, period: float) -> Memory:
        return {
            "span": Fixed(self.delay / SPANS),
            "most_fuel": State(np.zeros(SPANS + 1)),
            "lowest_air": State(np.zeros(SPANS + 1)),
            **{name: State() for name in ("now", "age", "last_fuel", "last_air", "blind_time", "started")},
        }


def step(b: Fields, dt: float) -> None:
    b.blind = math.isnan(b.fuel_flow) or math.isnan(b.air_flow)
    # As with an output's grace, good time drains bad time at a tenth of the rate.
    b.blind_time = min(b.blind_time + dt, b.blind_for + dt) if b.blind else max(b.blind_time - dt / 10, 0.0)
    if not b.started and not b.blind:
        _start(b)
    _age(b, dt)
    if math.isnan(b.demand + b.ratio) or not b.started or (b.blind and b.blind_time > b.blind_for):
        b.fuel = b.air = math.nan
        return
    # What has been asked for but has not shown yet counts as much as what has.
    fuel, air = b.last_fuel, b.last_air
    for i in range(len(b.most_fuel)):
        fuel, air = max(fuel, b.most_fuel[i]), min(air, b.lowest_air[i])
    fuel = fuel if math.isnan(b.fuel_flow) else max(fuel, b.fuel_flow)
    air = air if math.isnan(b.air_flow) else min(air, b.air_flow)
    b.air = max(b.demand * max(b.ratio, b.least_ratio), fuel * b.least_ratio, b.least_air)
    b.fuel = max(min(b.demand, air / b.least_ratio), 0.0)
    if b.blind:
        b.fuel, b.air = min(b.fuel, b.last_fuel), max(b.air, b.last_air)
    now = int(b.now)
    b.most_fuel[now], b.lowest_air[now] = max(b.most_fuel[now], b.fuel), min(b.lowest_air[now], b.air)
    b.last_fuel, b.last_air = b.fuel, b.air


def _start(b: Fields) -> None:
    b.last_fuel, b.last_air, b.started = b.fuel_flow, b.air_flow, True
    for i in range(len(b.most_fuel)):
        b.most_fuel[i], b.lowest_air[i] = b.fuel_flow, b.air_flow


def _age(b: Fields, dt: float) -> None:
    b.age += dt
    for _ in range(len(b.most_fuel)):
        if b.age < b.span:
            return
        b.age, b.now = b.age - b.span, (b.now + 1) % len(b.most_fuel)
        b.most_fuel[int(b.now)], b.lowest_air[int(b.now)] = b.last_fuel, b.last_air
    b.age = 0.0


def track(b: Fields, dt: float) -> None:
    if b.control == OFF and not b.blind:
        # Nothing that was asked for is on its way.
        _start(b)
    elif b.control == FREE and b.fuel != b.demand:
        b.back, b.back_control = b.fuel, SLOWED
