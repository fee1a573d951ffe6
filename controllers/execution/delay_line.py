"""A ring of past values, for the blocks and plants that have dead time."""

import math

import numpy as np

from controllers.execution.block import LONGEST_ARRAY, Fields, Fixed, Memory, State


def split_delay(delay: float, period: float) -> tuple[int, float]:
    """A delay as whole samples and a fraction of one."""
    samples = math.floor(delay / period + 1e-9)
    if samples + 2 > LONGEST_ARRAY:
        raise ValueError(f"the delay is over {LONGEST_ARRAY:,} samples. Shorten it, or run the block less often.")
    fraction = delay / period - samples
    return samples, fraction if fraction > 1e-9 else 0.0


def delay_line(delay: float, period: float) -> Memory:
    """The fields `line`, `head`, `samples` and `fraction`."""
    samples, fraction = split_delay(delay, period)
    line = State(np.zeros(samples + 2))
    return {"line": line, "head": State(), "samples": Fixed(samples), "fraction": Fixed(fraction)}


def push(b: Fields, value: float) -> None:
    b.head = b.head + 1 if b.head + 1 < len(b.line) else 0
    b.line[int(b.head)] = value


def past(b: Fields, samples: float) -> float:
    """The value pushed that many pushes ago."""
    return b.line[int(b.head - samples)]


def emerging(b: Fields) -> float:
    """What comes out of the line now. Between two samples it is interpolated."""
    if b.fraction:
        return (1 - b.fraction) * past(b, b.samples) + b.fraction * past(b, b.samples + 1)
    return past(b, b.samples)
