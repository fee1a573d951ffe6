"""Supervisory control: u = u_n + u_pd, and dw = +eta u_pd h."""

from typing import ClassVar

from controllers.execution.block import FREE, LIMITED, Fields, Input, clip
from controllers.execution.rbf import Network, activate, improve, lesson, normalised, weighted


class Settings(Network):
    """A network that learns, as it runs, to do a feedback controller's work, until that has none left. The result is
    their sum, and `network` is the network's share."""

    feedback: Input
    """The controller that teaches it, usually a PID without `ti`."""

    results: ClassVar = ("out", "network")
    upstream: ClassVar = "feedback"


def step(b: Fields, dt: float) -> None:
    power = activate(b)
    improve(b, b.w, b.moves, normalised(b, power) * lesson(b, b.feedback, b.feedback), b.bound)
    b.network = weighted(b.w, b.h)
    b.asked = b.network + b.feedback
    b.out = clip(b.asked, b.low, b.high)


def track(b: Fields, dt: float) -> None:
    b.back = b.applied - b.network
    if b.control == FREE and b.out != b.asked:
        b.back_control = LIMITED
