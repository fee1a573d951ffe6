"""A self-organising map as its model file holds it, and the search for the unit that matches best."""

import math
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from controllers.execution.block import Section
from controllers.execution.model_file import Model
from controllers.execution.networks.model import Signal

OWN_RESULTS = ("out", "unseen", "distance")


class Unit(Section):
    place: tuple[int, int]
    """Its row and column. Neighbours on the map stand for similar readings."""
    state: str
    reach: float = Field(gt=0)
    """How far from it, in spreads, a reading is still one that it knows."""
    weights: list[float]
    """The scaled reading that it stands for."""


class Map(Model):
    kind: ClassVar = "map"

    inputs: list[Signal] = Field(min_length=1)
    states: list[str] = Field(min_length=1)
    units: list[Unit] = Field(min_length=1)
    """Only those that won readings. The others lie between states, where the plant has never been."""
    training: dict[str, str | int | float] = {}
    """How it came about, for people."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        check_states(self.states)
        if any(unit.state not in self.states or len(unit.weights) != len(self.inputs) for unit in self.units):
            raise ValueError("each unit needs one of the states, and a weight for each input")
        return self


def check_states(names: list[str]) -> None:
    for name in names:
        if not name.isidentifier() or name in OWN_RESULTS or names.count(name) > 1:
            raise ValueError(
                f"{name!r} cannot name a state. The names must differ, have only letters, digits and _, "
                f"and be none of {', '.join(OWN_RESULTS)}."
            )


def match(weights: Any, reaches: Any, reading: Any) -> tuple[int, float]:
    """The unit nearest to a scaled reading, and the least distance to any unit in reaches of that unit."""
    winner, least, strangeness = 0, math.inf, math.inf
    for unit in range(len(weights)):
        square = 0.0
        for i in range(len(reading)):
            square += (reading[i] - weights[unit, i]) * (reading[i] - weights[unit, i])
        if square < least:
            winner, least = unit, square
        strangeness = min(strangeness, square / (reaches[unit] * reaches[unit]))
    return winner, math.sqrt(strangeness)
