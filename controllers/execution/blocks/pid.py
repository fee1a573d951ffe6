"""PID in standard form: kp * (e + integral(e) / ti + td * de/dt), with e = sp - pv."""

import math
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from controllers.execution.block import (
    FREE,
    LIMITED,
    OFF,
    OVERRIDDEN,
    SLOWED,
    Block,
    Fields,
    Fixed,
    Input,
    Memory,
    Span,
    State,
    TimeInput,
    clip,
)


class Settings(Block):
    """PID in standard form, with the derivative on the measurement. A change of `kp`, `ti` or `td` is
    bumpless, so an expression for any of them schedules the gains."""

    pv: Input
    """The measurement."""
    sp: Input
    """The setpoint. Another PID here makes a cascade."""
    kp: Input
    """The gain, in output units for each input unit."""
    ti: TimeInput | None = None
    """The integral time. Without it there is no integral action."""
    td: TimeInput = 0.0
    """The derivative time."""
    action: Literal["heating", "cooling"] = "heating"
    """With "cooling", the result rises when `pv` is above `sp`."""
    derivative_filter: float = Field(10.0, gt=0)
    """The derivative is filtered with a time constant of `td` divided by this."""
    setpoint_weight: float = Field(1.0, ge=0, le=1)
    """The share of a setpoint step that the proportional term sees."""
    feedforward: Input = 0.0
    """Added to the result. Without `ti`, a number here is the bias."""
    limits: Span | None = None
    """The result's limits. By default, the range of the output that it feeds."""

    upstream: ClassVar = "sp"
    misnomers: ClassVar = {
        "ki": 'This PID is in standard form: write ti, which is kp / ki, as a duration such as "120 s".',
        "kd": 'This PID is in standard form: write td, which is kd / kp, as a duration such as "10 s".',
        "setpoint": "Write sp.",
    }

    @model_validator(mode="after")
    def _sensible(self) -> Self:
        if isinstance(self.kp, float) and self.kp < 0:
            raise ValueError('kp is negative. Write it as a positive number, with action = "cooling".')
        if self.ti == 0:
            raise ValueError("ti is zero. Leave it out for no integral action.")
        if self.ti is None and self.setpoint_weight != 1:
            raise ValueError("a setpoint_weight without ti leaves a lasting offset. Give ti, or leave it out.")
        return self

    def memory(self, period: float) -> Memory:
        low, high = self.limits or (-math.inf, math.inf)
        state = ("integral", "derivative", "unlimited", "last_pv", "last_sp", "last_gain")
        return {
            "sign": Fixed(1 if self.action == "heating" else -1),
            "low": Fixed(low),
            "high": Fixed(high),
            **{name: State() for name in state},
        }


def step(b: Fields, dt: float) -> None:
    gain, error = b.sign * b.kp, b.sp - b.pv
    if b.first:
        b.last_pv, b.last_sp, b.last_gain = b.pv, b.sp, gain
    # A bad result means that scans were skipped, so what `pv` has done since is not one scan's change.
    if not math.isnan(b.out):
        lag = max(b.td, 0.0) / b.derivative_filter
        b.derivative = (lag * b.derivative - gain * max(b.td, 0.0) * (b.pv - b.last_pv)) / (lag + dt)
    direct = gain * error + b.feedforward
    if b.ti > 0:
        # The integral takes up a change of gain, and the part of a setpoint step that is weighted away.
        b.integral += (b.last_gain - gain) * (b.last_sp - b.last_pv)
        b.integral -= gain * (1 - b.setpoint_weight) * (b.sp - b.last_sp)
        _integrate(b, gain * error * dt / b.ti, direct, dt)
    b.unlimited = direct + b.integral + b.derivative
    b.out = clip(b.unlimited, b.low, b.high) if math.isfinite(b.unlimited) else math.nan
    b.last_pv, b.last_sp, b.last_gain = b.pv, b.sp, gain


def _integrate(b: Fields, increment: float, direct: float, dt: float) -> None:
    control, applied = _outcome(b)
    if control == OFF:
        if not math.isnan(applied):
            b.integral = clip(applied, b.low, b.high) - direct - b.derivative
    elif control == FREE:
        b.integral += increment
    elif control == OVERRIDDEN and not math.isnan(applied):
        # External reset: wait one proportional term away from the signal that is in control.
        b.integral += (applied - b.feedforward - b.integral) * min(dt / b.ti, 1.0)
    elif (applied - b.unlimited) * increment >= 0:
        b.integral += increment
        # The error pulls away from the limit, so nothing may stay wound up beyond it.
        if control == LIMITED and (applied - direct - b.integral) * increment > 0:
            b.integral = applied - direct


def _outcome(b: Fields) -> tuple[float, float]:
    """What became of the last result, with the block's own limits counted in."""
    limited = clip(b.unlimited, b.low, b.high)
    if b.control == FREE and limited != b.unlimited:
        return LIMITED, limited
    return b.control, b.applied


def track(b: Fields, dt: float) -> None:
    control, applied = _outcome(b)
    b.back_control = control
    if control == OFF:
        b.back = b.pv
        if math.isnan(b.sp - b.pv):
            # It is being skipped, and a result given by hand hides that from `step`.
            b.first = True
        if b.ti > 0 and not math.isnan(applied):
            b.out = clip(applied, b.low, b.high)
            # One that runs only now and then may be back in control before its next turn.
            b.integral, b.unlimited = b.integral + b.out - b.unlimited, b.out
    elif control == OVERRIDDEN:
        b.back = b.pv
    else:
        # The setpoint that would have asked for just what was applied.
        b.back = b.sp + (applied - b.unlimited) / (b.sign * b.kp)
        if not math.isfinite(b.back):
            b.back, b.back_control = math.nan, max(control, SLOWED)
