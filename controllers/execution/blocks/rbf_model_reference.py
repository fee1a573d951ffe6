"""Model reference control: u = w.h, with w, the widths and the centres following the gradient of the error."""

from typing import Literal

from pydantic import Field

from controllers.execution.block import Fields, Fixed, Input, Memory, clip
from controllers.execution.rbf import Network, activate, distance, improve, lesson, normalised, weighted

NARROWEST, WIDEST = 0.5, 2.0
"""Of a node's starting width."""


class Settings(Network):
    """A network that learns, as it runs, to make the plant follow a reference model."""

    pv: Input
    """The measurement."""
    model: Input
    """What the measurement should be: the setpoint through a model of the wanted response, such as a `lag`."""
    action: Literal["heating", "cooling"] = "heating"
    """With "cooling", a higher result lowers `pv`."""
    plant_gain: float = Field(1.0, gt=0)
    """An error of this size asks for one unit more of the result. Raise it to learn more slowly."""
    reshape: bool = True
    """Whether the nodes' centres and widths learn too."""

    def memory(self, period: float) -> Memory:
        return super().memory(period) | {"sign": Fixed(1 if self.action == "heating" else -1)}


def step(b: Fields, dt: float) -> None:
    power, error = activate(b), b.model - b.pv
    size = normalised(b, power) * b.sign * lesson(b, error, b.sign * error) / b.plant_gain
    b.asked = weighted(b.w, b.h)
    b.out = clip(b.asked, b.low, b.high)
    if b.reshape and size:
        _reshape(b, size)
    improve(b, b.w, b.moves, size, b.bound)


def _reshape(b: Fields, size: float) -> None:
    for j in range(len(b.h)):
        # Divided by the bound squared, the step is the same in any unit of the result.
        share, width = size * b.w[j] * b.h[j] / b.bound**2, b.widths[j]
        b.widths[j] = clip(width + share * distance(b, j) / width**3, NARROWEST * b.width, WIDEST * b.width)
        for i in range(len(b.x)):
            b.c[j, i] = clip(b.c[j, i] + share * (b.x[i] - b.c[j, i]) / width**2, b.lowest[i], b.highest[i])


def track(b: Fields, dt: float) -> None:
    """Having this gives the step `b.control` and `b.applied`."""
