"""A feed-forward network: a copied or an inverse controller, a soft sensor, or a plant model."""

import math
import re
from typing import ClassVar

import numpy as np

from controllers.execution.block import (
    FREE,
    OFF,
    Duration,
    Fields,
    Fixed,
    Input,
    Inputs,
    Memory,
    Outcomes,
    Results,
    State,
)
from controllers.execution.networks.running import (
    START,
    Networked,
    after,
    beyond,
    bounded,
    fill,
    network_memory,
    samples_due,
    think,
    thought,
)


class Settings(Networked):
    """Runs a network that `hil train` made. With one output, that is its result; with several, each is
    `NAME.OUTPUT`. `NAME.outside` is true while it reads values that it was not trained on."""

    start: Input | None = None
    """Where a plant model's output starts. By default, where it did in the log."""
    transfer: Duration = 0.0
    """For a controller that an expression switches in: the time over which it fades from the value that it takes
    over to its own. Arming and a change of mode need none, since the output does that."""

    results: ClassVar = ()

    def memory(self, period: float) -> Memory:
        network = self.network
        self.check_period(period)
        if self.start is not None and network.job != "plant":
            raise ValueError(f"start is for a plant model, and {self.file.name} is none. Leave it out.")
        names = [re.sub(r"\W+|^(?=\d)", "_", s.name) for s in network.outputs] if network.outputs[1:] else ["out"]
        if len({*names, "outside"}) <= len(names):
            raise ValueError(f"the results {', '.join(names)} and outside must all differ. Rename the log's columns.")
        if self.transfer and (network.incremental or network.job not in ("copy", "inverse")):
            raise ValueError(f"{self.file.name} is no controller that could bump. Leave out transfer.")
        follows = network.incremental or self.transfer
        return network_memory(network) | {
            "sources": self.wired(network.inputs),
            "start": Inputs([] if self.start is None else [self.start]),
            "incremental": Fixed(network.incremental),
            "bumps": State(np.zeros(len(names))),
            "fading": State(np.zeros(len(names))),
            "results": Results([*names, "outside"]),
            "outcomes": Outcomes([name if follows else None for name in names]),
        }


def step(b: Fields, dt: float) -> None:
    count = len(b.sources)
    if b.first:
        for signal in range(len(b.signals)):
            fill(b, signal, b.sources[signal] if signal < count else b.signals[signal, START])
        if len(b.start):
            fill(b, count, b.start[0])
    for output in range(len(b.outcomes)):
        # A controller goes on from what was really applied, so it neither winds up nor bumps.
        applied, control = b.outcomes[output, 0], b.outcomes[output, 1]
        if control == FREE and abs(b.results[output] - b.past[count + output, int(b.head)]) > 0:
            # It has lost control and got it back since its last turn, and its result has followed meanwhile.
            applied, control = b.results[output], OFF
            b.outcomes[output, 0], b.outcomes[output, 1] = applied, control
        if control != FREE and not math.isnan(applied):
            b.past[count + output, int(b.head)] = applied
    due = samples_due(b, dt)
    for _ in range(due):
        last, now = int(b.head), after(b, int(b.head))
        for signal in range(count):
            b.past[signal, now] = b.sources[signal]
        think(b, now)
        for output in range(len(b.outcomes)):
            value = thought(b, count + output)
            if b.incremental:
                value = b.past[count + output, last] + (0.0 if b.outcomes[output, 1] == OFF else value)
            elif b.transfer:
                value += _bump(b, output, value, dt / due)
            b.results[output] = bounded(b, count + output, value)
            if math.isfinite(value):
                b.past[count + output, now] = b.results[output]
        b.head = now
    b.results[len(b.outcomes)] = beyond(b) > b.margin


def _bump(b: Fields, output: int, value: float, dt: float) -> float:
    applied, control = b.outcomes[output, 0], b.outcomes[output, 1]
    if control == OFF and math.isfinite(applied - value):
        b.bumps[output], b.fading[output] = applied - value, 1.0
    else:
        b.fading[output] = max(b.fading[output] - dt / b.transfer, 0.0)
    return b.bumps[output] * b.fading[output]
