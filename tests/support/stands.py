"""Scenarios in lock-step over real protocols, inside the test's own process."""

import numpy as np

from hil.rig.rig import Rig
from hil.rig.scenario import Scenario
from hil.rig.source import Source
from hil.testing.stand import Stand
from tests.support.rigs import Simulated


class Played:
    """A scenario run to its end, with each signal as an item."""

    def __init__(self, scenario_path, rig=None, folder=None):
        scenario = Scenario(Source(scenario_path))
        stand = Stand(Rig(scenario.rig_source(rig, ())), scenario, folder or scenario_path.parent)
        self.result, self._files = stand.play(), (scenario_path, rig)
        self.record = stand.record
        self.signals, self.events, self.trips = stand.history(), stand.events, stand.run.live.panel.history

    def __getitem__(self, name):
        return self.signals[name]

    def between(self, name, start, end=float("inf")):
        return self[name][(start - 1e-9 <= self["time"]) & (self["time"] <= end + 1e-9)]

    def assert_as_simulated(self):
        """Every signal, bit for bit."""
        simulated = Simulated(*self._files).signals
        assert self.signals.keys() == simulated.keys()
        for name, values in simulated.items():
            np.testing.assert_array_equal(self[name], values, name)
            assert (np.signbit(self[name]) == np.signbit(values))[values == 0].all(), name
