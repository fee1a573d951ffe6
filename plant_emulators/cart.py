"""A cart on a track with end stops, and its drive: what the pendulums and the ball tracker stand on."""

import math
from typing import ClassVar, Self

from pydantic import Field, model_validator

from controllers.execution.block import Duration, Fields, Fixed, Input, Memory, State, clip
from controllers.execution.delay_line import delay_line, emerging, push
from plant_emulators.plant import Instrument, Plant

CART_ENCODER = Instrument(resolution=12.27e-6)
JOINT_ENCODER = Instrument(resolution=math.tau / 2400)
LONGEST_STEP = 0.001  # s
LONGEST_PERIOD = 10.0  # s
CART_RESULTS = ("x", "v", "travel", "switch", "impact")
"""Position from the middle, m; speed, m/s; position from the start, as an incremental encoder has it;
-1 or 1 on a limit switch; and the highest speed at which an end stop has been hit."""


class Cart(Plant):
    stop: Input = 0.0
    """While this is 1, the drive ignores its command and brakes the cart to rest at `accel_limit`.
    If it starts at 1, a hand also holds the pendulum at its `tilt` until the first command."""
    start: float = 0.0
    """The cart's place at the start, m from the middle."""
    track: float = Field(0.35, gt=0)
    """From the middle to either end stop, m."""
    switch_gap: float = Field(0.03, ge=0)
    """How far before each end stop its limit switch closes, m."""
    accel_limit: float = Field(30.0, gt=0)
    """The most that the drive accelerates or brakes the cart, m/s²."""
    delay: Duration = 0.0
    """Dead time of the command, on top of the one sample that it always has."""
    motor_lag: Duration = 0.0
    """The drive's time constant."""
    cart_mass: float = Field(1.0, gt=0)
    """kg."""
    cart_friction: float = Field(0.0, ge=0)
    """Viscous friction on the cart that the drive does not make up for, N s/m."""
    cart_stiction: float = Field(0.0, ge=0)
    """Dry friction on the cart that the drive does not make up for, N."""

    rough: ClassVar[tuple[str, ...]] = ("stop", "cart_stiction")

    @model_validator(mode="after")
    def _starts_on_the_track(self) -> Self:
        if abs(self.start) > self.track:
            raise ValueError(f"start = {self.start:g} is off the track, which ends {self.track:g} m from the middle.")
        return self

    def operating_point(self) -> dict[str, float]:
        return {"thrust": 0.0} if self.motor_lag else {}

    def memory(self, period: float) -> Memory:
        if period > LONGEST_PERIOD:
            raise ValueError(f'a cart needs a period of {LONGEST_PERIOD:g} s at most. Write one such as "1 ms".')
        steps = math.ceil(period / LONGEST_STEP - 1e-9)
        decay = math.exp(-period / steps / self.motor_lag) if self.motor_lag else 0.0
        return {
            "steps": Fixed(steps),
            "step_time": Fixed(period / steps),
            "decay": Fixed(decay),
            "mean_decay": Fixed((1 - decay) * self.motor_lag * steps / period),
            "thrust": State(),
            "released": State(),
            **delay_line(period + self.delay, period),
        }


def place_cart(b: Fields) -> None:
    b.x, b.v, b.impact = b.start, 0.0, 0.0


def is_released(b: Fields) -> bool:
    """Whether the drive has ever run. Until then nothing moves, so that there is time to arm."""
    if not b.stop:
        b.released = True
    return b.released != 0


def delayed(b: Fields, command: float, limit: float) -> float:
    """The command that reaches the drive in this period."""
    push(b, 0.0 if b.stop else clip(command, -limit, limit))
    return emerging(b)


def lagged(b: Fields, command: float) -> float:
    """The drive's mean thrust over one step."""
    behind = b.thrust - command
    b.thrust = command + behind * b.decay
    return command + behind * b.mean_decay


def braking(b: Fields) -> float:
    return clip(-b.v / b.step_time, -b.accel_limit, b.accel_limit)


def is_blocked(b: Fields, accel: float) -> bool:
    """Whether the cart stands at an end stop and is pressed into it."""
    return abs(b.x) >= b.track and b.v == 0 and accel * b.x > 0


def driven_accel(b: Fields, thrust: float) -> float:
    """The cart's acceleration over one step, under a drive that is told an acceleration."""
    if b.stop:
        return braking(b)
    accel = thrust
    if b.cart_friction:
        rate = b.cart_friction / b.cart_mass
        accel = (accel - rate * b.v) / (1 + rate * b.step_time / 2)
    if b.cart_stiction:
        most = b.cart_stiction / b.cart_mass
        accel -= clip(accel + b.v / b.step_time, -most, most)
    return 0.0 if is_blocked(b, accel) else accel


def roll(b: Fields, accel: float) -> None:
    b.x += (b.v + accel * b.step_time / 2) * b.step_time
    b.v += accel * b.step_time


def hit_end_stop(b: Fields) -> float:
    """Stop the cart dead if it has passed an end, and return the change of its speed."""
    if abs(b.x) <= b.track:
        return 0.0
    change = -b.v
    b.x, b.v, b.impact = math.copysign(b.track, b.x), 0.0, max(b.impact, abs(change))
    return change


def sense_cart(b: Fields) -> None:
    b.travel = b.x - b.start
    b.switch = math.copysign(1.0, b.x) if abs(b.x) >= b.track - b.switch_gap else 0.0
