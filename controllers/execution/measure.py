"""Sums up a signal over a window of scans, for the cost of a tuning."""

import math
from typing import ClassVar

from controllers.execution.block import Block, Fields, Fixed, Memory, State

IAE, ISE, ITAE, TRAVEL, MEAN, MAX, FINAL, OVERSHOOT = range(8)
KINDS = {
    "iae": IAE,
    "ise": ISE,
    "itae": ITAE,
    "overshoot": OVERSHOOT,
    "travel": TRAVEL,
    "mean": MEAN,
    "max": MAX,
    "final": FINAL,
}


class Settings(Block):
    """It measures `value - target`. Where that is bad, its last good value counts."""

    measure: int
    first_scan: int
    last_scan: int

    results: ClassVar = ()
    sees_bad: ClassVar = True

    def memory(self, period: float) -> Memory:
        fed = {name: Fixed(0) for name in ("value", "target", "scan")}
        return fed | {name: State() for name in ("total", "count", "last", "last_target", "heading", "nearest")}


def step(b: Fields, dt: float) -> None:
    if not b.first_scan <= b.scan <= b.last_scan:
        return
    x = b.value - b.target
    if not math.isfinite(x):
        if not b.count:
            return
        x = b.last
    if b.measure == IAE:
        b.total += abs(x) * dt
    elif b.measure == ISE:
        b.total += x * x * dt
    elif b.measure == ITAE:
        b.total += (b.scan - b.first_scan) * dt * abs(x) * dt
    elif b.measure == TRAVEL:
        b.total += abs(x - b.last) * min(b.count, 1.0)
    elif b.measure == MEAN:
        b.total += (x - b.total) / (b.count + 1)
    elif b.measure == MAX and b.count:
        b.total = max(b.total, x)
    elif b.measure == OVERSHOOT:
        _overshoot(b, x)
    else:
        b.total = x
    b.last, b.count = x, b.count + 1


def _overshoot(b: Fields, x: float) -> None:
    """The furthest beyond the target, in the direction of the target's last move or else of the first approach."""
    move = b.target - b.last_target if b.count else -x
    if abs(move) > 0 and move * b.heading <= 0:
        b.heading, b.nearest = math.copysign(1.0, move), math.inf
    b.nearest = min(b.nearest, b.heading * x)
    if b.nearest <= 0:
        b.total = max(b.total, b.heading * x)
    b.last_target = b.target
