"""Runs a ramp and soak program, a scan at a time."""

import math
from itertools import accumulate, pairwise
from typing import ClassVar

from controllers.coordination.recipe import Recipe, Segment
from controllers.execution.block import Block, Fields, Fixed, Input, Memory, State, clip

IDLE, RUNNING, HELD, COMPLETE, ABORTED = 0.0, 1.0, 2.0, 3.0, 4.0
AT_ONCE = 1e30
"""The rate of a step."""
PROGRESS = ("segment", "level", "speed", "soaking", "soaked", "waited", "overdue", "skips", "engaged", "adrift")
"""With `state`, the fields that say how far it has got. It is `engaged` once it has run armed, and `adrift` while its
`level` has yet to start from the present value."""


class Settings(Block):
    recipe: Recipe
    value: Input
    low: float
    high: float

    results: ClassVar = ("out", "running", "held", "holdback", "complete", "aborted", "left", "soak_left")
    sees_bad: ClassVar = True

    def memory(self, period: float) -> Memory:
        legs = self.recipe.legs()
        lengths = [_ramp_time(before, leg) + leg.soak for before, leg in pairwise(legs)]
        return {
            "to": Fixed([leg.to or 0.0 for leg in legs]),
            "rate": Fixed([leg.rate or AT_ONCE for leg in legs]),
            "time": Fixed([leg.time or 0.0 for leg in legs]),
            "soak": Fixed([leg.soak for leg in legs]),
            "band": Fixed([leg.band or math.inf for leg in legs]),
            "limit": Fixed([leg.holdback_limit or math.inf for leg in legs]),
            "later": Fixed(list(accumulate(reversed(lengths), initial=0.0))[::-1]),
            "at_limit": Fixed({"abort": ABORTED, "hold": HELD, "wait": RUNNING}[self.recipe.on_holdback_limit]),
            "armed": Fixed(0),
            **{name: State() for name in ("state", "drives", *PROGRESS)},
        }


def _ramp_time(before: Segment, leg: Segment) -> float:
    distance = abs((leg.to or 0.0) - (before.to or 0.0))
    return leg.time if leg.time and distance else distance / (leg.rate or AT_ONCE)


def step(b: Fields, dt: float) -> None:
    b.drives, b.holdback = b.state == RUNNING or b.state == HELD, False
    if b.drives:
        if not b.armed:
            b.state, b.engaged, b.adrift = HELD if b.engaged else b.state, False, True
        if b.adrift and not math.isnan(b.value):
            _start_from_present_value(b, int(b.segment))
        if b.skips:
            b.skips -= 1
            _next_segment(b)
        elif b.state == RUNNING and b.armed:
            b.engaged = True
            _advance(b, int(b.segment), dt)
    _show(b, int(b.segment))


def _start_from_present_value(b: Fields, i: int) -> None:
    still_soaking = b.soaking != 0 and abs(b.value - b.to[i]) <= b.band[i] < math.inf
    b.level, b.adrift = b.to[i] if still_soaking else clip(b.value, b.low, b.high), not b.armed
    if b.armed:
        _choose_speed(b, i)


def _choose_speed(b: Fields, i: int) -> None:
    b.speed = max(b.speed, abs(b.to[i] - b.level) / b.time[i]) if b.time[i] > 0 else b.rate[i]


def _advance(b: Fields, i: int, dt: float) -> None:
    if not (b.speed or b.adrift):
        _choose_speed(b, i)
    to, reach = b.to[i], b.speed * dt
    # A value that is ahead of a ramp is no reason to wait, and a bad one is always.
    behind = b.level - b.value if to > b.level else b.value - b.level
    if b.level != to and not b.adrift and (behind <= b.band[i] or b.speed == AT_ONCE):
        b.level = to if abs(to - b.level) <= reach * (1 + 1e-6) else clip(to, b.level - reach, b.level + reach)
    elif b.level == to and abs(b.value - to) <= b.band[i]:
        b.soaking, b.soaked = True, b.soaked + dt
        if b.soaked >= b.soak[i] - 1e-6 * dt:
            _next_segment(b)
    else:
        b.holdback, b.waited = True, b.waited + dt
        if b.waited >= b.limit[i] - 1e-6 * dt:
            b.overdue, b.state = True, b.at_limit


def _next_segment(b: Fields) -> None:
    b.speed = b.soaking = b.soaked = b.waited = b.overdue = 0.0
    if b.segment + 1 == len(b.to):
        b.state = COMPLETE
    else:
        b.segment += 1


def _show(b: Fields, i: int) -> None:
    b.running, b.held = b.state == RUNNING, b.state == HELD
    b.complete, b.aborted = b.state == COMPLETE, b.state == ABORTED
    b.out = b.left = b.soak_left = 0.0
    if b.running or b.held:
        distance = abs(b.to[i] - b.level)
        ramp = distance / b.speed if b.speed > 0 else b.time[i] * (distance > 0) + distance / b.rate[i]
        b.out, b.soak_left = b.segment + 1, max(b.soak[i] - b.soaked, 0.0)
        b.left = ramp + b.soak_left + b.later[i]
