"""One scenario on one variation of the plant: the piece of work that a thread or a worker is given."""

import pickle
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from controllers.design.genetic.selection import Numbers
from hil.errors import Mistake
from hil.rig.rig import Rig
from hil.rig.scenario import Scenario
from hil.rig.source import Source
from hil.simulation import Setup
from hil.tuning.costs import Term
from hil.tuning.lanes import COMPILING, Lanes
from hil.tuning.slots import Slots
from hil.tuning.space import Space


def varied(source: Source, overrides: list[str]) -> Source:
    return Source(source.path, [*source.overrides, *overrides], source.files, source.layer)


@dataclass
class Case:
    """It holds the text of all its files, so a worker needs none of them."""

    scenario: Source
    rig: Source
    terms: list[Term]
    space: Space
    slots: Slots | None
    """None where each candidate needs a rig of its own."""
    weight: float
    variation: str = ""
    """Empty for the plant as it is, on which alone the expectations count."""

    def score(self, rows: Numbers) -> Numbers:
        """For each candidate its terms, and then its fault. They are NaN where the rig refuses its settings."""
        if self.slots:
            return self.lanes.score(rows, self.slots)
        readings = np.full((len(rows), len(self.terms) + 1), np.nan)
        for reading, row in zip(readings, rows, strict=True):
            try:
                reading[:] = self.built(row).alone()[0]
            except Mistake:
                continue
        return readings

    @cached_property
    def lanes(self) -> Lanes:
        return self.built(None)

    def source(self, values: Numbers | None) -> Source:
        """The rig with a candidate's settings, or as it is."""
        return self.rig if values is None else self.space.applied(self.rig, values)

    def built(self, values: Numbers | None) -> Lanes:
        with COMPILING:
            setup = Setup(Rig(self.source(values)), Scenario(self.scenario))
        return Lanes(setup, self.terms, not self.variation)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, (self._packed,)

    @cached_property
    def _packed(self) -> bytes:
        return pickle.dumps([getattr(self, field.name) for field in fields(self)])


@lru_cache(maxsize=256)
def _unpacked(packed: bytes) -> Case:
    """A worker builds each case once, however often it is sent."""
    return Case(*pickle.loads(packed))
