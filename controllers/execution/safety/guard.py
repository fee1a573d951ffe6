"""Watches one value that an armed group depends on, and adds up its bad time (safety rule 3)."""

import math
from typing import ClassVar

from controllers.execution.block import Block, Fields, Fixed, Memory, State

CLEAR, BAD, HOLDS = 0.0, 1.0, 2.0


class Settings(Block):
    is_interlock: bool = False
    """Whether a true value trips at once."""

    results: ClassVar = ("trip", "finding")
    sees_bad: ClassVar = True

    def memory(self, period: float) -> Memory:
        fed: Memory = {name: Fixed(0) for name in ("value", "armed", "grace", "unused")}
        return fed | {"bad_time": State(), "last_grace": State(1)}


def step(b: Fields, dt: float) -> None:
    b.finding = BAD if math.isnan(b.value) and not b.unused else HOLDS if b.is_interlock and b.value else CLEAR
    if not b.armed:
        b.bad_time = 0.0
    elif b.finding == BAD:
        # What a slow device has used of its long grace is carried over as a share, and not as seconds.
        b.bad_time, b.last_grace = b.bad_time * (b.grace / b.last_grace) + dt, b.grace
    else:
        b.bad_time = max(b.bad_time - dt / 10, 0.0)
    b.trip = b.finding == HOLDS or (b.finding == BAD and b.bad_time >= b.grace - 1e-6 * dt)
