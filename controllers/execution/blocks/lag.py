"""A first-order lag."""

import math
from typing import ClassVar

from controllers.execution.block import LIMITED, OFF, Block, Fields, Input, Memory, Period, State


class Settings(Block):
    """A first-order lag, which is also a low-pass filter. It starts at its input."""

    input: Input
    """The signal to filter."""
    time_constant: Period
    """The time to cover 63 % of a step."""

    upstream: ClassVar = "input"
    conditions: ClassVar = True

    def memory(self, period: float) -> Memory:
        return {"level": State()}


def step(b: Fields, dt: float) -> None:
    if b.first:
        b.level = b.input
    b.level -= (b.input - b.level) * math.expm1(-dt / b.time_constant)
    b.out = b.level


def track(b: Fields, dt: float) -> None:
    if b.control >= LIMITED and not math.isnan(b.applied):
        b.level = b.applied
        b.out = b.applied if b.control == OFF else b.out
