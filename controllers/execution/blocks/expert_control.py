"""Direct expert control: in each scan, rules over the error's size, sign, trend and last peak choose the law."""

import math
from typing import ClassVar, Literal, Self, get_args

from pydantic import Field, model_validator

from controllers.execution.block import (
    FREE,
    LIMITED,
    OFF,
    OVERRIDDEN,
    Block,
    Duration,
    Fields,
    Fixed,
    Input,
    Memory,
    Period,
    Section,
    Span,
    State,
    clip,
)

Size = Literal["small", "medium", "large"]
Sign = Literal["below", "above"]
Trend = Literal["growing", "steady", "shrinking", "rushing"]
_FEATURES = {"size": Size, "sign": Sign, "trend": Trend, "peak": Size}
SMALL, MEDIUM, LARGE = 0, 1, 2
GROWING, STEADY, SHRINKING, RUSHING = 0, 1, 2, 3
SMOOTHING = 30
"""The trend is filtered with time constants of `ti` divided by this."""


class Law(Section):
    """One rule. A feature that is left out matches anything. With all three factors at zero, the result holds."""

    size: list[Size] = []
    """Of the error: under `small`, between, or over `large`."""
    sign: list[Sign] = []
    """Whether `pv` is below `sp`, or above it."""
    trend: list[Trend] = []
    """Of the error's size. It is steady if it would move less than `small` in `ti`, and rushing if it would be gone
    in half of `ti`."""
    peak: list[Size] = []
    """The size of the largest error before the last change of sign."""
    proportional: float = Field(1.0, ge=0)
    """A factor on the proportional action."""
    integral: float = Field(1.0, ge=0)
    """A factor on the integral action."""
    derivative: float = Field(1.0, ge=0)
    """A factor on the derivative action."""


SHIPPED = [
    Law(size=["small"]),
    Law(trend=["growing"], peak=["small"], proportional=2.0, integral=1.5),
    Law(trend=["growing"], proportional=1.5, integral=0.75),
    Law(trend=["steady", "shrinking"], peak=["medium", "large"], integral=0.75),
]


class Settings(Block):
    """A PID whose actions are scaled, in each scan, by the first rule that fits the error. It adds up changes, so a
    change of rule is bumpless. `NAME.rule` is that rule's number, from 1, or 0 for the plain PID."""

    pv: Input
    """The measurement."""
    sp: Input
    """The setpoint."""
    kp: Input
    """The gain, in output units for each input unit."""
    ti: Period
    """The integral time."""
    td: Duration = 0.0
    """The derivative time."""
    small: float = Field(gt=0)
    """An error under this is small. Keep it above the noise."""
    large: float | None = None
    """An error over this is large. By default, ten times `small`."""
    action: Literal["heating", "cooling"] = "heating"
    """With "cooling", the result rises when `pv` is above `sp`."""
    limits: Span | None = None
    """The result's limits. It follows those of its output in any case."""
    rules: list[Law] = Field(SHIPPED, min_length=1, max_length=100)
    """The shipped ones push harder at an error that grows, and integrate less after an overshoot."""

    results: ClassVar = ("out", "rule")
    upstream: ClassVar = "sp"

    @model_validator(mode="after")
    def _sensible(self) -> Self:
        if isinstance(self.kp, float) and self.kp <= 0:
            raise ValueError('kp must be above zero. To turn its sign, write action = "cooling".')
        if self.large is not None and self.large <= self.small:
            raise ValueError("large must be more than small.")
        masks = [_masks(law) for law in self.rules]
        for number, mask in enumerate(masks):
            for earlier, other in enumerate(masks[:number]):
                if all(own & ~theirs == 0 for own, theirs in zip(mask, other, strict=True)):
                    raise ValueError(f"rule {number + 1} can never be chosen, since rule {earlier + 1} comes first.")
        return self

    def memory(self, period: float) -> Memory:
        low, high = self.limits or (-math.inf, math.inf)
        state = ("level", "last_pv", "last_sp", "rough_slope", "slope", "braking", "side", "height", "last_peak")
        return {
            "sign": Fixed(1 if self.action == "heating" else -1),
            "edge": Fixed(self.large or 10 * self.small),
            "low": Fixed(low),
            "high": Fixed(high),
            "masks": Fixed([_masks(law) for law in self.rules]),
            "factors": Fixed([(law.proportional, law.integral, law.derivative) for law in self.rules]),
            **{name: State() for name in state},
        }


def _masks(law: Law) -> list[int]:
    """For each feature, a bit for each of its words that the rule accepts."""
    words = {name: get_args(kind) for name, kind in _FEATURES.items()}
    return [sum(1 << known.index(word) for word in set(getattr(law, name) or known)) for name, known in words.items()]


def step(b: Fields, dt: float) -> None:
    gain, error = b.sign * b.kp, b.sp - b.pv
    if b.first:
        b.last_pv, b.last_sp = b.pv, b.sp
    moved, braking = b.pv - b.last_pv, b.braking
    # A bad result means that scans were skipped, so `moved` is not one scan's change.
    if not math.isnan(b.rule):
        # Filtered twice: rules that followed the noise would rectify it into a drift.
        b.rough_slope += (moved - b.rough_slope * dt) / (b.ti / SMOOTHING + dt)
        b.slope += (b.rough_slope - b.slope) * dt / (b.ti / SMOOTHING + dt)
        braking = (b.td / 10 * b.braking - b.td * moved) / (b.td / 10 + dt)
    b.rule = _chosen(b, error)
    p = i = d = 1.0
    if b.rule:
        p, i, d = b.factors[int(b.rule) - 1, 0], b.factors[int(b.rule) - 1, 1], b.factors[int(b.rule) - 1, 2]
    if b.control < OFF or math.isnan(b.applied):
        pushed = min(p, 1.0) * moved + max(p - 1, 0.0) * b.slope * dt
        b.level += gain * (b.sp - b.last_sp - pushed + d * (braking - b.braking))
        if not (b.control != FREE and (b.applied - b.level) * gain * error < 0):
            b.level += gain * i * error * dt / b.ti
    b.out = clip(b.level, b.low, b.high)
    b.last_pv, b.last_sp, b.braking = b.pv, b.sp, braking


def _chosen(b: Fields, error: float) -> int:
    if abs(error) > b.small and error * b.side <= 0:
        b.side, b.last_peak, b.height = math.copysign(1.0, error), b.height, 0.0
    b.height = max(b.height, abs(error))
    if abs(error) < b.small and abs(b.slope) * b.ti < b.small:
        # It has come to rest, so the next error is a new one.
        b.side = b.height = b.last_peak = 0.0
    gain_on_it = math.copysign(1.0, error) * b.slope * b.ti
    trend = STEADY
    if abs(gain_on_it) >= b.small:
        trend = GROWING if gain_on_it < 0 else RUSHING if gain_on_it > 2 * abs(error) else SHRINKING
    features = (_size(b, abs(error)), 0 if error >= 0 else 1, trend, _size(b, b.last_peak))
    for rule in range(len(b.masks)):
        fits = 1
        for feature in range(4):
            fits &= int(b.masks[rule, feature]) >> features[feature]
        if fits:
            return rule + 1
    return 0


def _size(b: Fields, size: float) -> int:
    return SMALL if size < b.small else LARGE if size > b.edge else MEDIUM


def track(b: Fields, dt: float) -> None:
    control, applied = b.control, b.applied
    if control == FREE and b.out != b.level:
        control, applied = LIMITED, b.out
    b.back, b.back_control = b.pv if control >= LIMITED else b.sp, control
    if math.isnan(applied) or control < LIMITED:
        return
    if control == OFF:
        b.level = b.out = clip(applied, b.low, b.high)
    else:
        # It waits at most one proportional term beyond what is applied.
        reach = b.sign * b.kp * (b.sp - b.pv)
        near = min(dt / b.ti, 1.0) if control == OVERRIDDEN else 0.0
        b.level += (applied + reach - b.level) * near
        b.level = clip(b.level, applied + min(reach, 0.0), applied + max(reach, 0.0))
