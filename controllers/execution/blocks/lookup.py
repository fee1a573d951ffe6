"""A lookup table with straight lines between its points."""

import math
from itertools import pairwise
from typing import ClassVar, Self

from pydantic import model_validator

from controllers.execution.block import FREE, LIMITED, Block, Fields, Fixed, Input, Memory, clip


class Settings(Block):
    """A curve through some points, level beyond its ends: a valve's characteristic, or a gain schedule."""

    input: Input
    """The signal to look up."""
    x: list[float]
    """The inputs of the points, rising."""
    y: list[float]
    """The results of the points."""

    upstream: ClassVar = "input"
    conditions: ClassVar = True

    @model_validator(mode="after")
    def _is_a_curve(self) -> Self:
        if len(self.x) != len(self.y) or len(self.x) < 2:
            raise ValueError(f"x has {len(self.x)} values and y has {len(self.y)}. Give each the same two or more.")
        for before, after in pairwise(self.x):
            if after <= before:
                raise ValueError(f"x must rise, but {after:g} follows {before:g}.")
        return self

    def memory(self, period: float) -> Memory:
        steps = [after - before for before, after in pairwise(self.y)]
        return {"direction": Fixed(int(min(steps) >= 0) - int(max(steps) <= 0))}


def step(b: Fields, dt: float) -> None:
    b.out = _interpolate(b.input, b.x, b.y, 1.0)


def track(b: Fields, dt: float) -> None:
    if b.control == FREE:
        b.back = clip(b.input, b.x[0], b.x[-1])
        b.back_control = FREE if b.back == b.input else LIMITED
    elif b.direction and not math.isnan(b.applied):
        b.back = _interpolate(b.applied, b.y, b.x, b.direction)
    else:
        b.back = math.nan


def _interpolate(at: float, x: Fields, y: Fields, direction: float) -> float:
    """`direction` is 1 if x rises, and -1 if it falls."""
    low, high = 0, len(x) - 1
    if direction * (at - x[low]) <= 0:
        return y[low]
    if direction * (at - x[high]) >= 0:
        return y[high]
    while high - low > 1:
        middle = (low + high) // 2
        if direction * (at - x[middle]) < 0:
            high = middle
        else:
            low = middle
    return y[low] + (y[high] - y[low]) * (at - x[low]) / (x[high] - x[low])
