"""A relay or step test that stands in for a controller for a while, and then hands back to it."""

import math
from typing import ClassVar, Literal

from pydantic import Field

from controllers.execution.block import (
    FREE,
    OFF,
    OVERRIDDEN,
    Block,
    Fields,
    Fixed,
    Input,
    Memory,
    Period,
    Span,
    State,
    clip,
)

WAITING, SETTLING, TESTING, RETURNING, OVER = range(5)
"""The values of `phase`."""
RUNNING, DONE, TOO_FAR, OUT_OF_TIME, NEVER_STEADY, INTERRUPTED, NO_ROOM, TOO_NOISY, SWINGING = range(9)
"""The values of `ending`."""
QUICK_TURNS, WIDE_TURNS = 5, 4
"""Half cycles of the relay: close to the centre, which shows the dead time, and wide, which shows the lag."""


class Settings(Block):
    """What `hil autotune` puts behind a PID. It passes the PID's result on until the loop is steady, moves the output
    itself within its limits, returns it to where it was, and hands back without a bump. It does so once."""

    input: Input
    """The controller's result."""
    pv: Input
    """The measurement."""
    sp: Input | None = None
    """The test waits until the measurement is near this."""
    test: Literal["relay", "step"] = "relay"
    """A relay switches the output each time the measurement crosses its starting value. A step goes up and back."""
    amplitude: float = Field(gt=0)
    """The furthest that the output moves from its steady value."""
    excursion: float = Field(gt=0)
    """The test is given up when the measurement is this far from its steady value."""
    limits: Span
    """The output stays within these."""
    settle: Period
    """How long the measurement must have been steady before the test starts."""
    within: Period
    """The test is given up this long after arming."""
    action: Literal["heating", "cooling"] = "heating"
    """As the controller's."""

    results: ClassVar = ("out", "phase", "ending", "over", "moved", "measured")
    upstream: ClassVar = "input"

    def memory(self, period: float) -> Memory:
        timing = ("time", "since", "lasted", "half", "turns", "crossings", "side")
        steady = ("anchor", "count", "sum_out", "sum_pv", "roughness", "last", "before", "bias", "centre", "noise")
        test = ("push", "size", "peak", "height", "wide", "mark", "check", "smooth")
        return {
            "sign": Fixed(1 if self.action == "heating" else -1),
            "relay": Fixed(self.test == "relay"),
            "low": Fixed(self.limits[0]),
            "high": Fixed(self.limits[1]),
            **{name: State() for name in (*timing, *steady, *test, "stage", "cause")},
        }


def step(b: Fields, dt: float) -> None:
    in_control = b.control < OVERRIDDEN
    if b.stage == WAITING and in_control and not b.first:
        b.stage, b.last, b.before = SETTLING, b.pv, b.pv
        _start_again(b)
    if WAITING < b.stage < OVER:
        b.time += dt
        b.since += dt
        if not in_control:
            b.stage, b.cause = OVER, INTERRUPTED
        elif b.stage == RETURNING:
            # A rate limit may still be on its way.
            if b.control == FREE or b.since > b.settle:
                b.stage = OVER
        elif b.stage == SETTLING:
            _settle(b)
        elif abs(b.pv - b.centre) > b.excursion:
            _end(b, TOO_FAR)
        elif b.time >= b.within:
            _end(b, OUT_OF_TIME)
        elif b.relay:
            _relay(b)
        else:
            _step(b, dt)
    b.out = (
        clip(b.bias + b.push * b.size, b.low, b.high)
        if b.stage == TESTING
        else b.bias
        if b.stage == RETURNING
        else b.input
    )
    b.phase, b.ending, b.measured = b.stage, b.cause, b.pv
    b.over = b.stage == OVER


def _start_again(b: Fields) -> None:
    b.anchor, b.since, b.count, b.sum_out, b.sum_pv, b.roughness = b.pv, 0.0, 0.0, 0.0, 0.0, 0.0


def _settle(b: Fields) -> None:
    b.count += 1
    b.sum_out += b.applied
    b.sum_pv += b.pv
    b.roughness += (b.pv - 2 * b.last + b.before) ** 2
    b.before, b.last = b.last, b.pv
    b.noise = math.sqrt(b.roughness / b.count / 6)
    # Smoothed, so that one noisy sample does not start the wait again.
    b.smooth = b.pv if b.time == b.since and b.count == 1 else b.smooth + 0.2 * (b.pv - b.smooth)
    band, aim = b.excursion / 4, b.anchor if math.isnan(b.sp) else b.sp
    if b.count > 30 and b.noise > b.excursion / 8:
        b.stage, b.cause = OVER, TOO_NOISY
    elif b.time >= b.within:
        b.stage, b.cause = OVER, SWINGING if b.crossings > 4 else NEVER_STEADY
    elif abs(b.smooth - aim) > band:
        b.crossings += (b.smooth - aim) * b.side <= 0
        b.side = b.smooth - aim
        _start_again(b)
    elif b.since >= b.settle and b.count > 30:
        _begin(b)


def _begin(b: Fields) -> None:
    b.bias, b.centre = b.sum_out / b.count, b.sum_pv / b.count
    above, below = b.high - b.bias, b.bias - b.low
    b.height = min(b.amplitude, min(above, below) if b.relay else max(above, below))
    if b.height < b.amplitude / 10:
        b.stage, b.cause = OVER, NO_ROOM
        return
    b.stage, b.since, b.check, b.mark = TESTING, 0.0, 0.0, 0.0
    b.smooth = b.pv - b.centre
    # The relay starts gently, since nothing is known yet of how far it will throw the plant.
    b.size = b.height / 4 if b.relay else b.height
    b.push = 1 if b.relay or above >= b.height else -1


def _relay(b: Fields) -> None:
    ahead, narrow = b.sign * b.push * (b.pv - b.centre), max(3 * b.noise, b.excursion / 50)
    b.peak = max(b.peak, abs(b.pv - b.centre))
    if b.turns < QUICK_TURNS:
        if ahead > narrow:
            _turn(b, narrow)
        elif b.since > b.within / 10 and b.size < b.height:
            b.size, b.since, b.turns = min(2 * b.size, b.height), 0.0, 0
    elif b.turns == QUICK_TURNS + WIDE_TURNS:
        if ahead > 0 or b.since > 4 * b.half:
            _end(b, DONE)
    elif ahead > b.wide or b.since > 4 * b.half:
        b.push, b.since = -b.push, 0.0
        b.turns += 1


def _turn(b: Fields, narrow: float) -> None:
    b.half, b.lasted = (b.since + b.lasted) / 2, b.since
    b.push, b.since = -b.push, 0.0
    b.turns += 1
    if b.turns == 3 and b.size < b.height and b.peak < b.excursion / 3:
        b.size, b.turns = min(2 * b.size, b.height), 1
    # It runs on past a threshold by about as much as it has past the narrow one.
    b.wide = narrow + max(0.6 * b.excursion - b.peak, 0.0)


def _step(b: Fields, dt: float) -> None:
    b.smooth += (b.pv - b.centre - b.smooth) * min(dt / (b.since / 10), 1.0)
    if not b.push:
        if b.since > 1.5 * b.lasted:
            _end(b, DONE)
        return
    settled = False
    if b.since >= b.check:
        risen = abs(b.smooth) > max(2 * b.noise, b.excursion / 50)
        settled = risen and abs(b.smooth - b.mark) < 0.05 * abs(b.smooth)
        b.mark, b.check = b.smooth, 1.5 * b.since + 10 * dt
    if settled or abs(b.pv - b.centre) > b.excursion / 2:
        b.push, b.lasted, b.since = 0, max(b.since, b.settle), 0.0


def _end(b: Fields, cause: int) -> None:
    b.stage, b.cause, b.since = RETURNING, cause, 0.0


def track(b: Fields, dt: float) -> None:
    b.moved = b.applied
    if b.stage == TESTING or b.stage == RETURNING:
        b.back_control = OFF
