"""What the plants share that were fitted to a log: their inputs, and a sample time of their own."""

from typing import ClassVar

from controllers.execution.block import Fields, Fixed, Input, Memory, State
from controllers.execution.durations import whole_periods
from plant_emulators.plant import Plant

INPUTS = ("u", "u2", "u3", "u4", "u5", "u6")


class Sampled(Plant):
    u: Input = 0.0
    """The first input. It has stood at this value before the start, as the others have at theirs."""
    u2: Input = 0.0
    """The second input."""
    u3: Input = 0.0
    """The third input."""
    u4: Input = 0.0
    """The fourth input."""
    u5: Input = 0.0
    """The fifth input."""
    u6: Input = 0.0
    """The sixth input."""
    load: Input = 0.0
    """A disturbance that adds to the first input."""
    y_rest: float = 0.0
    """The output at the start."""

    results: ClassVar = ("y",)
    driven: ClassVar = (*INPUTS, "load")

    def sampling(self, count: int, sample_time: float, period: float) -> Memory:
        if count > len(INPUTS):
            raise ValueError(f"it has {count} inputs, and {len(INPUTS)} is the most.")
        return {
            "scans": Fixed(whole_periods(sample_time, period)),
            "waited": State(),
            "means": State([getattr(self, name) for name in INPUTS]),
        }


def sample_is_due(b: Fields) -> bool:
    """When it is, `b.means` holds each input's mean since the last."""
    b.waited = b.waited + 1 if b.waited < b.scans else 1
    share = 1 / b.waited
    b.means[0] += share * (b.u + b.load - b.means[0])
    b.means[1] += share * (b.u2 - b.means[1])
    b.means[2] += share * (b.u3 - b.means[2])
    b.means[3] += share * (b.u4 - b.means[3])
    b.means[4] += share * (b.u5 - b.means[4])
    b.means[5] += share * (b.u6 - b.means[5])
    return b.waited == b.scans
