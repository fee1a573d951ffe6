"""Notices an output that pushes as hard as it can at a reading that never moves (safety rule 9)."""

import math
from typing import ClassVar

import numpy as np

from controllers.execution.block import Block, Fields, Fixed, Memory, State


class Settings(Block):
    readings: int
    after: float
    low: float
    high: float
    safe: float

    results: ClassVar = ("trip",)
    sees_bad: ClassVar = True

    def memory(self, period: float) -> Memory:
        zeros = np.zeros(self.readings)
        return {
            "level": Fixed(0),
            "armed": Fixed(0),
            "raw": Fixed(zeros),
            "last": State(zeros),
            "still": State(),
        }


def step(b: Fields, dt: float) -> None:
    furthest = max(b.high - b.safe, b.safe - b.low)
    pushing = b.armed and abs(b.level - b.safe) >= furthest - 1e-9 * (b.high - b.low)
    b.still = b.still + dt if pushing else 0.0
    for i in range(len(b.raw)):
        # A missing reading is no sign of life.
        if not math.isnan(b.raw[i]):
            # Compared only while it matters, or the lanes of a pack would part at nearly every scan.
            if pushing and b.raw[i] != b.last[i]:
                b.still = 0.0
            b.last[i] = b.raw[i]
    b.trip = b.still >= b.after - 1e-6 * dt
