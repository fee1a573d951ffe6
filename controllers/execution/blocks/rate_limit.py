"""A limit on how fast a signal moves."""

import math
from typing import ClassVar

from pydantic import Field

from controllers.execution.block import FREE, LIMITED, OFF, SLOWED, Block, Fields, Input, Memory, Period, State, clip


class Settings(Block):
    """Follows its input no faster than a given rate: a setpoint ramp, or a gentle valve."""

    input: Input
    """The signal to follow."""
    rate: float = Field(gt=0)
    """The most that it rises in one `per`."""
    fall_rate: float | None = Field(None, gt=0)
    """The most that it falls in one `per`. By default, `rate`."""
    per: Period = 1.0
    """The time that the rates are given for."""

    upstream: ClassVar = "input"
    conditions: ClassVar = True

    def memory(self, period: float) -> Memory:
        return {"level": State()}


def step(b: Fields, dt: float) -> None:
    if b.first:
        b.level = b.input
    fall_rate = b.rate if math.isnan(b.fall_rate) else b.fall_rate
    b.level = clip(b.input, b.level - fall_rate * dt / b.per, b.level + b.rate * dt / b.per)
    b.out = b.level


def track(b: Fields, dt: float) -> None:
    if b.control >= LIMITED and not math.isnan(b.applied):
        b.level = b.applied
        b.out = b.applied if b.control == OFF else b.out
    elif b.control == FREE and b.level != b.input:
        b.back, b.back_control = b.level, SLOWED
