"""A setpoint that follows an input until it is in use (safety rule 10)."""

import math
from typing import ClassVar

from controllers.execution.block import Block, Fields, Fixed, Memory, State, clip


class Settings(Block):
    start: float
    span: tuple[float, float] | None

    results: ClassVar = ()
    sees_bad: ClassVar = True

    def memory(self, period: float) -> Memory:
        low, high = self.span or (-math.inf, math.inf)
        limits: Memory = {"low": Fixed(low), "high": Fixed(high)}
        # `commands` counts those of operators, so that a rule notices even one that repeats its own value.
        state: Memory = {"value": State(self.start), "commands": State()}
        return limits | state | {"input": Fixed(math.nan), "armed": Fixed(0)}


def step(b: Fields, dt: float) -> None:
    if not b.armed and not math.isnan(b.input):
        b.value = clip(b.input, b.low, b.high)
