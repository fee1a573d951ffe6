"""Hands control from an advanced controller to a plain one, without a bump."""

import math
from typing import ClassVar

from pydantic import Field

from controllers.execution.block import OFF, Block, Duration, Fields, Fixed, Input, Memory, Period, Span, State

# Why the backup is in control.
NONE, BAD, OUT_OF_RANGE, OUT_OF_ENVELOPE, ORDERED = 0.0, 1.0, 2.0, 3.0, 4.0


class Settings(Block):
    """Gives `primary`, until that is bad or leaves its range or its envelope. It then gives `backup`, with an alarm,
    until an operator hands control back. The one that is not in control tracks the other."""

    primary: Input
    """The advanced controller."""
    backup: Input
    """The plain one."""
    range: Span | None = None
    """A `primary` outside this is never passed on."""
    envelope: Input = 1.0
    """A condition that is true where `primary` can be trusted. A bad one counts as false."""
    delay: Duration = 0.0
    """How long `envelope` may be false."""
    back_after: Period | None = None
    """Control goes back by itself once `primary` has been fit for this long. By default only `hil fallback` does it."""
    returns: int = Field(3, ge=1)
    """How often it may go back by itself, before it waits for an operator."""
    transfer: Duration | None = None
    """How long the step to a controller without state takes to fade. By default, 10 periods."""

    results: ClassVar = ("out", "active")
    upstream: ClassVar = "primary"
    standby: ClassVar = "backup"
    sees_bad: ClassVar = True

    def memory(self, period: float) -> Memory:
        low, high = self.range or (-math.inf, math.inf)
        state = ("cause", "fault", "outside", "fit_for", "returned", "used_backup", "bump", "fading", "shift")
        return {
            "low": Fixed(low),
            "high": Fixed(high),
            "fade": Fixed(10 * period if self.transfer is None else self.transfer),
            **{name: State() for name in state},
            **{name: State(math.nan) for name in ("last", "spare")},
            "spare_control": State(OFF),
        }


def step(b: Fields, dt: float) -> None:
    inside, in_control = abs(b.envelope) > 0, b.control != OFF
    b.outside = 0.0 if inside else b.outside + dt
    b.fault = BAD if not math.isfinite(b.primary) else NONE if b.low <= b.primary <= b.high else OUT_OF_RANGE
    if not b.fault and b.outside > b.delay + 1e-6 * dt:
        b.fault = OUT_OF_ENVELOPE
    b.fit_for = b.fit_for + dt if b.cause and inside and not b.fault else 0.0
    # A sensor that both need is no fault of the primary's, and is left to the output's grace.
    if b.fault and not b.cause and in_control and math.isfinite(b.backup):
        b.cause = b.fault
    elif NONE < b.cause < ORDERED and b.returned < b.returns and b.fit_for >= b.back_after - 1e-6 * dt:
        b.cause, b.returned = NONE, b.returned + 1
    b.active = b.cause != NONE
    _pass_on(b, b.cause != NONE or b.fault != NONE, in_control, dt)


def _pass_on(b: Fields, use_backup: bool, in_control: bool, dt: float) -> None:
    chosen = b.backup if use_backup else b.primary
    b.fading = max(b.fading - dt, 0.0) if in_control else 0.0
    if math.isfinite(chosen) and use_backup != (b.used_backup != 0):
        b.used_backup = use_backup
        if in_control and not math.isnan(b.last):
            b.bump, b.fading = b.last - chosen, b.fade
    b.shift = b.bump * b.fading / b.fade if b.fading > 1e-6 * dt else 0.0
    b.out = chosen + b.shift


def track(b: Fields, dt: float) -> None:
    b.last = b.out if math.isnan(b.applied) else b.applied
    if b.used_backup:
        b.spare, b.spare_control, b.back, b.back_control = b.applied - b.shift, b.control, b.last, OFF
    else:
        b.spare, b.spare_control, b.back = b.last, OFF, b.applied - b.shift
