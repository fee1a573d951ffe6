"""A pure delay."""

from controllers.execution.block import Block, Duration, Fields, Fixed, Input, Memory
from controllers.execution.delay_line import delay_line, emerging, past, push


class Settings(Block):
    """The input as it was some time ago. It starts as if its first input had always been there."""

    input: Input
    """The signal to delay."""
    delay: Duration
    """The dead time. Between two samples, the result is interpolated."""

    def memory(self, period: float) -> Memory:
        return {"period": Fixed(period), **delay_line(self.delay, period)}


def step(b: Fields, dt: float) -> None:
    if b.first:
        b.line.fill(b.input)
    # Scans that were missed held the value before.
    for _ in range(min(round(dt / b.period) - 1, len(b.line))):
        push(b, past(b, 0))
    push(b, b.input)
    b.out = emerging(b)
