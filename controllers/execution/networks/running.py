"""What the blocks that run a network share: its file, its wiring, and the past values that it reads."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import Field, PrivateAttr, ValidationInfo, model_validator

from controllers.execution.block import Block, Fields, File, Fixed, Input, Inputs, Memory, State, clip
from controllers.execution.durations import spell_duration
from controllers.execution.expressions.syntax import Expression, nearest, parse
from controllers.execution.model_file import model_in
from controllers.execution.networks.model import Network, Signal
from controllers.execution.networks.passes import forward

CENTRE, SPREAD, LOW, HIGH, START, LEAST, MOST = range(7)
"""The columns of `b.signals`. LOW and HIGH are the trained range, and LEAST and MOST bound a result."""
LONGEST_GAP = 20
"""Missed samples that a network with memory is run through."""


class Trained(Block):
    """The settings of a block that runs a model file."""

    file: File
    """The model file that `hil train` wrote."""
    inputs: dict[str, Input] = {}
    """An expression for each of the model's inputs that the rig knows by another name than the log did."""

    def wired(self, signals: Sequence[Signal], **given: Expression | float) -> Inputs:
        names = [signal.name for signal in signals if signal.name not in given]
        for name in self.inputs:
            if name not in names:
                raise ValueError(f"inputs: {self.file.name} has no input {name!r} to wire. {nearest(name, names)}")
        sources = given | self.inputs
        return Inputs([sources[s.name] if s.name in sources else self._by_name(s.name) for s in signals])

    def _by_name(self, name: str) -> Expression:
        refusal = ValueError(f'{self.file.name} reads the column {name!r}. Wire it: inputs."{name}" = "SIGNAL".')
        try:
            expression = parse(name)
        except ValueError:
            raise refusal from None
        if not expression.reads:
            raise refusal
        return expression


class Networked(Trained):
    """The settings of a block that runs a feed-forward network."""

    margin: float = Field(0.05, ge=0)
    """`NAME.outside` is true while a value is further than this share of its trained range beyond that range."""

    _network: Network = PrivateAttr()

    @model_validator(mode="after")
    def _read(self, info: ValidationInfo) -> Self:
        self._network = model_in(self.file, info, Network)
        return self

    @property
    def network(self) -> Network:
        return self._network

    def check_period(self, period: float) -> None:
        wanted = self.network.sample_time
        if wanted and not math.isclose(wanted, period, rel_tol=1e-6):
            every = f'every = "{spell_duration(wanted)}"'
            raise ValueError(
                f"{self.file.name} was trained on a sample every {spell_duration(wanted)}, but the block runs every "
                f'{spell_duration(period)}. Write {every}, or train it with --period "{spell_duration(period)}".'
            )

    def plant_input(self, name: str | None) -> int:
        """The number of a plant model's input, by default the first."""
        if self.network.job != "plant":
            raise ValueError(f"{self.file.name} is no plant model. `hil train plant` writes one.")
        names = [signal.name for signal in self.network.inputs]
        if name is not None and name not in names:
            raise ValueError(f"moves: {self.file.name} has no input {name!r}. {nearest(name, names)}")
        return names.index(name) if name else 0


def network_memory(network: Network, ahead: int = 0) -> Memory:
    """The fields that the functions below need. `ahead` leaves room to try out that many samples to come."""
    # What a block reads of a plant's input is what was held over the last period, which is one sample old already.
    late = network.job == "plant"
    taps = [(number, lag - (late and number < len(network.inputs))) for number, lag in network.taps]
    return {
        "layers": Fixed(network.table),
        "weights": Fixed(network.weights),
        "taps": Fixed(taps),
        "signals": Fixed([(s.centre, s.spread, *s.range, s.start, *s.bounds) for s in network.signals]),
        "sample_time": Fixed(network.sample_time or 0.0),
        "units": State(np.zeros((network.table[-1, 2], 1))),
        "past": State(np.zeros((len(network.signals), max(lag for _, lag in taps) + ahead + 2))),
        "head": State(),
    }


def samples_due(b: Fields, dt: float) -> int:
    """One, or more after missed scans, so that a lag stays as long as it was in the log."""
    return min(max(round(dt / b.sample_time), 1), LONGEST_GAP) if b.sample_time and not b.first else 1


def fill(b: Fields, signal: int, value: float) -> None:
    for place in range(b.past.shape[1]):
        b.past[signal, place] = value


def after(b: Fields, place: int) -> int:
    """The next place in the ring of past values."""
    return place + 1 if place + 1 < b.past.shape[1] else 0


def think(b: Fields, place: int) -> None:
    """Run the network on the past, as it looks from a place in the ring."""
    for tap in range(len(b.taps)):
        signal = int(b.taps[tap, 0])
        value = b.past[signal, place - int(b.taps[tap, 1])]
        b.units[tap, 0] = (value - b.signals[signal, CENTRE]) / b.signals[signal, SPREAD]
    forward(b.layers, b.weights, b.units)


def thought(b: Fields, signal: int) -> float:
    """What the network last gave for an output, in the output's own unit."""
    scaled = b.units[len(b.units) - len(b.signals) + signal, 0]
    return b.signals[signal, CENTRE] + b.signals[signal, SPREAD] * scaled


def bounded(b: Fields, signal: int, value: float) -> float:
    return clip(value, b.signals[signal, LEAST], b.signals[signal, MOST])


def predict(b: Fields, place: int) -> float:
    """Give a plant model's output at a place in the ring, and keep it there."""
    output = len(b.signals) - 1
    think(b, place)
    b.past[output, place] = bounded(b, output, thought(b, output))
    return b.past[output, place]


def beyond(b: Fields) -> float:
    """How far the furthest of the values that the network last read lies beyond its range, as a share of that."""
    furthest = 0.0
    for tap in range(len(b.taps)):
        signal = int(b.taps[tap, 0])
        value = b.signals[signal, CENTRE] + b.signals[signal, SPREAD] * b.units[tap, 0]
        low, high = b.signals[signal, LOW], b.signals[signal, HIGH]
        furthest = max(furthest, max(low - value, value - high) / (high - low) - 1e-12)
    return furthest
