"""What the radial basis networks that learn online share: h_j = exp(-|x - c_j|² / (2 b_j²)), and bounded learning."""

import itertools
import math
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from controllers.execution.block import FREE, OFF, Block, Fields, Fixed, Input, Learned, Memory, Span, State, clip

MOST_NODES = 2000
HEADROOM = 2.0
"""A weight's bound, in multiples of the largest result that it could be needed for."""


class Network(Block):
    inputs: list[Input] = Field(min_length=1, max_length=10)
    """What the network sees. Each is held within the span of the centres."""
    ranges: list[Span] | None = None
    """Each input's working range, over which the centres are spread as a grid."""
    nodes: int = Field(5, ge=2)
    """With `ranges`, the number of centres along each input."""
    centres: list[float] | list[list[float]] | None = None
    """In place of `ranges`: for each node, one number for all inputs, or a list with one for each."""
    width: float = Field(1.0, gt=0)
    """Of each node: in the inputs' units with `centres`, and in steps of the grid with `ranges`."""
    limits: Span
    """The result's limits. They also bound the weights."""
    rate: float = Field(0.3, gt=0, le=1)
    """The learning rate. A step is cut down where it would learn more than the whole error."""
    momentum: float = Field(0.05, ge=0, lt=1)
    """The share of a weight's last change that is added to its next."""
    dead_zone: float = Field(0.0, ge=0)
    """Nothing is learned from this much of an error. Set it to about the noise."""
    learn: Input = 1.0
    """It learns only while this is true."""

    @model_validator(mode="after")
    def _has_centres(self) -> Self:
        count = len(self.inputs)
        if (self.ranges is None) == (self.centres is None):
            raise ValueError("write either ranges, with [low, high] for each input, or centres.")
        if self.ranges is not None and len(self.ranges) != count:
            raise ValueError(f"there are {count} inputs and {len(self.ranges)} ranges. Write one for each.")
        if any(isinstance(centre, list) and len(centre) != count for centre in self.centres or ()):
            raise ValueError(f"each centre needs {count} numbers, one for each input.")
        if not 0 < (nodes := self.nodes**count if self.centres is None else len(self.centres)) <= MOST_NODES:
            raise ValueError(f"that makes {nodes} nodes, and it may have 1 to {MOST_NODES}.")
        return self

    def layout(self) -> tuple[Any, Any]:
        """Each input's scale, and the centres in scaled units."""
        if self.ranges is None:
            rows = [c if isinstance(c, list) else [c] * len(self.inputs) for c in self.centres or ()]
            return np.ones(len(self.inputs)), np.array(rows)
        scales = np.array([(high - low) / (self.nodes - 1) for low, high in self.ranges])
        grid = itertools.product(*(np.linspace(low, high, self.nodes) for low, high in self.ranges))
        return scales, np.array(list(grid)) / scales

    def memory(self, period: float) -> Memory:
        scales, centres = self.layout()
        nodes, (low, high) = len(centres), self.limits
        return {
            "scales": Fixed(scales),
            "lowest": Fixed(centres.min(axis=0)),
            "highest": Fixed(centres.max(axis=0)),
            "low": Fixed(low),
            "high": Fixed(high),
            "bound": Fixed(HEADROOM * max(-low, high)),
            "c": Learned(centres),
            "widths": Learned(np.full(nodes, self.width)),
            "w": Learned(np.zeros(nodes)),
            "moves": State(np.zeros(nodes)),
            "x": State(np.zeros(len(scales))),
            "h": State(np.zeros(nodes)),
            "asked": State(),
        }


def activate(b: Fields) -> float:
    """Work out `b.h` from the inputs, and return |h|²."""
    for i in range(len(b.x)):
        b.x[i] = clip(b.inputs[i] / b.scales[i], b.lowest[i], b.highest[i])
    power = 0.0
    for j in range(len(b.h)):
        b.h[j] = math.exp(-distance(b, j) / (2 * b.widths[j] ** 2))
        power += b.h[j] ** 2
    return power


def distance(b: Fields, j: int) -> float:
    """|x - c_j|²"""
    total = 0.0
    for i in range(len(b.x)):
        total += (b.x[i] - b.c[j, i]) ** 2
    return total


def weighted(weights: Any, h: Any) -> float:
    total = 0.0
    for j in range(len(h)):
        total += weights[j] * h[j]
    return total


def lesson(b: Fields, error: float, push: float) -> float:
    """The part of an error to learn from, which would move the result the way of `push`.

    At a limit it learns only what leads away from it. Learning nothing there would leave it at the limit for ever.
    """
    applied = clip(b.asked, b.low, b.high) if b.control == FREE else b.applied
    is_free = b.control == FREE and applied == b.asked
    if b.first or not b.learn or b.control == OFF or not (is_free or (applied - b.asked) * push > 0):
        return 0.0
    return error - clip(error, -b.dead_zone, b.dead_zone)


def normalised(b: Fields, power: float) -> float:
    """The learning rate, for a regressor of this size squared."""
    return b.rate / max(b.rate * power, 1.0)


def improve(b: Fields, weights: Any, moves: Any, size: float, bound: float) -> None:
    """dw = size h, with momentum, projected within the bound."""
    for j in range(len(weights)):
        moved = clip(weights[j] + size * b.h[j] + b.momentum * moves[j], -bound, bound) if size else weights[j]
        moves[j], weights[j] = moved - weights[j], moved
