"""A feed-forward network as its model file holds it."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from controllers.execution.block import Section
from controllers.execution.model_file import Model

Numbers = NDArray[np.float64]
Job = Literal["copy", "sensor", "plant", "inverse"]
LONGEST_LAG = 10_000
MOST_WEIGHTS = 200_000
STRAY = 10.0
"""How many times its trained span an output may lie beyond it. This keeps one that is fed back finite."""


class Signal(Section):
    """An input or an output. The network sees (value - centre) / spread."""

    name: str
    """A column of the log, or an expression of its columns."""
    lags: list[Annotated[int, Field(ge=0, le=LONGEST_LAG)]] = []
    """How many samples old each of the values is that the network reads."""
    range: tuple[float, float]
    """The least and the most in the log."""
    start: float
    """The first value in the log."""
    centre: float
    spread: float = Field(gt=0)

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.range[0] >= self.range[1]:
            raise ValueError("its range does not rise")
        return self

    @property
    def span(self) -> float:
        return self.range[1] - self.range[0]

    @property
    def bounds(self) -> tuple[float, float]:
        return self.range[0] - STRAY * self.span, self.range[1] + STRAY * self.span


class Network(Model):
    kind: ClassVar = "network"

    job: Job
    sample_time: float | None = Field(None, gt=0)
    """Seconds. A network without memory has none, and runs at any period."""
    incremental: bool = False
    """Whether the network gives the change of each output. Its centre and spread are then the change's."""
    inputs: list[Signal] = Field(min_length=1)
    outputs: list[Signal] = Field(min_length=1)
    linear_path: bool = False
    """Whether the last layer reads the inputs and every hidden layer, and not only the layer before it."""
    layers: list[list[list[float]]] = Field(min_length=1)
    """For each neuron, its bias and its weights. The hidden ones are tanh, and the last are linear."""
    training: dict[str, str | int | float] = {}
    """How it came about, for people."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len({signal.name for signal in self.signals}) < len(self.signals):
            raise ValueError("two signals have one name")
        if not all(signal.lags for signal in self.inputs) or any(0 in signal.lags for signal in self.outputs):
            raise ValueError("an input has no lags, or an output has a lag of 0")
        if self.job != "plant" and any(signal.lags for signal in self.outputs):
            raise ValueError("only a plant reads its own output")
        if self.job == "plant" and (len(self.outputs) > 1 or any(0 in signal.lags for signal in self.inputs)):
            raise ValueError("a plant has one output, and no lag of 0")
        if self.sample_time is None and (self.incremental or any(lag for _, lag in self.taps)):
            raise ValueError("it has memory, and no sample_time")
        if len(self.layers[-1]) != len(self.outputs) or not all(self.layers):
            raise ValueError("a layer is empty, or the last has not one neuron for each output")
        for number, (layer, (source, first, _)) in enumerate(zip(self.layers, self.table, strict=True), 1):
            if any(len(neuron) != 1 + first - source for neuron in layer):
                raise ValueError(f"each neuron of layer {number} needs {1 + first - source} numbers")
        return self

    @property
    def signals(self) -> list[Signal]:
        return self.inputs + self.outputs

    @property
    def taps(self) -> list[tuple[int, int]]:
        return taps_of(self.signals)

    @property
    def table(self) -> NDArray[np.int64]:
        return layer_table([len(self.taps), *map(len, self.layers)], self.linear_path)

    @property
    def weights(self) -> Numbers:
        return np.concatenate([np.ravel(layer) for layer in self.layers])


def taps_of(signals: Sequence[Signal]) -> list[tuple[int, int]]:
    """For each input unit, the number of its signal and its lag."""
    return [(number, lag) for number, signal in enumerate(signals) for lag in signal.lags]


def layer_table(sizes: Sequence[int], linear_path: bool) -> NDArray[np.int64]:
    """The `layers` of the passes, from the number of units in each layer, the inputs first."""
    edges = [0, *accumulate(sizes)]
    table = np.array([edges[layer : layer + 3] for layer in range(len(sizes) - 1)], np.int64)
    if linear_path:
        table[-1, 0] = 0
    return table
