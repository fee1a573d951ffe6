"""The cart plants on their own."""

import numpy as np

from controllers.execution.engine import RECORD, Engine
from controllers.execution.program import Program
from plant_emulators.plant import PLANTS
from tests.support.bench import block


class Cart:
    """A plant in its starting state. Its fields are items."""

    def __init__(self, kind, period=1e-3, **settings):
        self.plant, self.program = block(kind, PLANTS, **settings), Program(period)
        self.placed = self.program.add("move", self.plant)
        for name, slot in self.placed.results.items():
            self.program.publish(name, slot)
        self.engine = Engine(self.program)
        self.sequence = self.engine.sequence("move", RECORD)
        self.sequence.run()

    def __getitem__(self, name):
        return self.engine.slots[self.placed[name]]

    def run(self, scans, **fields):
        """Set some fields, and return each result after each of some scans."""
        for name, value in fields.items():
            self.engine.slots[self.placed[name]] = value
        rows = np.empty((scans, len(self.program.columns)))
        self.sequence.run(scans, rows=rows)
        return dict(zip(self.program.columns, rows.T, strict=True))
