"""Self-tuning control of y(k) = g + f u(k-1): two networks learn g and f, and u = (r - Ng) / Nf."""

import math
from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from controllers.execution.block import Duration, Fields, Fixed, Input, Learned, Memory, Span, State, clip
from controllers.execution.rbf import HEADROOM, Network, activate, improve, lesson, normalised, weighted


class Settings(Network):
    """Two networks that learn, as they run, where the plant would go by itself and how far its input moves it. The
    result is what would bring it to the setpoint. It suits a plant with no dead time. `gain` is the learned gain."""

    pv: Input
    """The measurement."""
    sp: Input
    """The setpoint."""
    gains: Span
    """Between what values the plant's gain lies: the change of `pv` in one step, for one unit of the result."""
    retention: float = Field(1.0, ge=0, le=1)
    """A first guess at the share of `pv` that is left after a step with no input. A slow plant keeps nearly all."""
    response: Duration = 0.0
    """The time constant with which to approach the setpoint. By default, in one step."""

    results: ClassVar = ("out", "gain")

    @model_validator(mode="after")
    def _has_one_sign(self) -> Self:
        if self.gains[0] * self.gains[1] <= 0:
            raise ValueError("gains must not include zero, since the result is divided by the gain.")
        return self

    def memory(self, period: float) -> Memory:
        scales, centres = self.layout()
        # The strongest gain asks for the smallest moves, so that is where it starts.
        strongest = max(self.gains, key=abs)
        return super().memory(period) | {
            "strongest": Fixed(strongest),
            "reach": Fixed(self.width * scales[0]),
            "v": Learned(np.zeros(len(centres))),
            "v_moves": State(np.zeros(len(centres))),
            **{name: State() for name in ("ng", "nf", "power")},
        }


def step(b: Fields, dt: float) -> None:
    # The error is that of the last step's prediction, so `b.h` is still the last step's.
    miss = b.pv - b.ng - b.nf * b.applied
    error = 0.0 if math.isnan(miss) else lesson(b, miss, -miss * b.strongest)
    drive = b.strongest * b.applied / b.reach if error else 0.0
    size = normalised(b, b.power * (1 + drive**2)) * error
    improve(b, b.w, b.moves, size, b.bound * abs(b.strongest))
    is_cut_off = b.nf == (b.gains[1] if size * drive * b.strongest > 0 else b.gains[0])
    improve(b, b.v, b.v_moves, 0.0 if is_cut_off else size * drive / b.reach, HEADROOM)
    b.power = activate(b)
    b.ng = b.retention * b.pv + weighted(b.w, b.h)
    b.nf = b.gain = clip(b.strongest * (1 + weighted(b.v, b.h)), b.gains[0], b.gains[1])
    wanted = b.sp + (b.pv - b.sp) * math.exp(-dt / b.response) if b.response else b.sp
    b.asked = (wanted - b.ng) / b.nf
    b.out = clip(b.asked, b.low, b.high)


def track(b: Fields, dt: float) -> None:
    """Having this gives the step `b.control` and `b.applied`."""
