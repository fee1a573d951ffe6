"""A filtered derivative: s / (1 + filter s)."""

import math

from controllers.execution.block import Block, Duration, Fields, Input, Memory, State


class Settings(Block):
    """The rate of change of a signal, for each second, through a first-order filter."""

    input: Input
    """The signal to differentiate."""
    filter: Duration
    """The filter's time constant."""

    def memory(self, period: float) -> Memory:
        return {"last": State(), "slope": State()}


def step(b: Fields, dt: float) -> None:
    if b.first:
        b.last = b.input
    # A bad result means that scans were skipped, so what the input has done since is not one scan's change.
    if not math.isnan(b.out):
        b.slope = (b.filter * b.slope + b.input - b.last) / (b.filter + dt)
    b.last = b.input
    b.out = b.slope
