"""State recognition by a self-organising (Kohonen) map."""

from typing import ClassVar, Self

import numpy as np
from pydantic import PrivateAttr, ValidationInfo, model_validator

from controllers.execution.block import Duration, Fields, Fixed, Memory, Results, State
from controllers.execution.model_file import model_in
from controllers.execution.networks.kohonen import OWN_RESULTS, Map, match
from controllers.execution.networks.running import Trained


class Settings(Trained):
    """Names the plant's state by a map that `hil train map` made. `NAME.STATE` is true in that state, and `NAME` is
    its number, from 1. In a state that the logs never showed, `NAME` is 0 and `NAME.unseen` is true.
    `NAME.distance` is how strange the readings are: above 1 is unseen."""

    confirm: Duration = 0.0
    """How long the readings must disagree with the state before it changes."""

    results: ClassVar = OWN_RESULTS
    _map: Map = PrivateAttr()

    @model_validator(mode="after")
    def _read(self, info: ValidationInfo) -> Self:
        self._map = model_in(self.file, info, Map)
        return self

    def memory(self, period: float) -> Memory:
        inputs, states, units = self._map.inputs, self._map.states, self._map.units
        return {
            "sources": self.wired(inputs),
            "scales": Fixed([(signal.centre, signal.spread) for signal in inputs]),
            "weights": Fixed([unit.weights for unit in units]),
            "reaches": Fixed([unit.reach for unit in units]),
            "numbers": Fixed([1 + states.index(unit.state) for unit in units]),
            "reading": State(np.zeros(len(inputs))),
            "present": State(),
            "doubted": State(),
            "active": Results(states),
        }


def step(b: Fields, dt: float) -> None:
    for i in range(len(b.sources)):
        b.reading[i] = (b.sources[i] - b.scales[i, 0]) / b.scales[i, 1]
    winner, b.distance = match(b.weights, b.reaches, b.reading)
    seen = b.numbers[winner] if b.distance <= 1 else 0.0
    b.doubted = 0.0 if seen == b.present else b.doubted + dt
    if b.first or b.doubted > b.confirm + 1e-6 * dt:
        b.present, b.doubted = seen, 0.0
    b.out, b.unseen = b.present, b.present == 0
    for state in range(len(b.active)):
        b.active[state] = b.present == state + 1
