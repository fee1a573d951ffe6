"""Another version of the rig, run after each scan on the same inputs. Nothing that it asks for is written."""

import numpy as np

from controllers.execution.program import TICK
from hil.changes.edition import Comparison, Edition
from hil.changes.layout import Terminals
from hil.panel import Panel
from hil.runtime.pipe import Pipe

NEWS_EVERY = 0.25
MOST_ROWS = 256


class Shadow:
    def __init__(self, edition: Edition, live: Panel, pipe: Pipe) -> None:
        self._edition, self._live, self._pipe = edition, live, pipe
        self._lane, self._began = np.asarray(live.image.values), live.time
        edition.take_over(self._lane, live.drivers)
        theirs, names = Terminals.of(live.assembly).read, list(edition.rig.outputs)
        self._read = np.array([(slot, theirs[name]) for name, slot in edition.terminals.read.items()], np.intp)
        self._read = self._read.reshape(-1, 2).T.copy()
        self._outputs = [np.array([r.limiters[n]["value"] for n in names], np.intp) for r in (live.rig, edition.rig)]
        self._comparison, self._rows, self._row = Comparison(names), np.empty((2, MOST_ROWS, len(names))), 0
        self._due, self._trip = 0.0, ""
        edition.panel.trips = dict(live.trips)

    def put(self, slot: int, value: float) -> None:
        """What an operator or a tier does to the running version happens to this one too."""
        if slot in self._edition.carry.slots:
            self._edition.lane[self._edition.carry.slots[slot]] = value

    def after_scan(self) -> None:
        edition, lane = self._edition, self._edition.lane
        lane.put(self._read[0], self._lane.take(self._read[1]))
        edition.scan.run(1, int(self._lane[TICK] - lane[TICK]))
        self._rows[0, self._row], self._rows[1, self._row] = self._lane[self._outputs[0]], lane[self._outputs[1]]
        self._row += 1
        if edition.engine.slots[edition.rig.program.signals["tripped"]] and not self._live.trips:
            edition.panel.new_trips()
            self._trip = self._trip or "".join(trip.cause for trip in edition.panel.history[:1])
        if self._row == MOST_ROWS or self._live.time >= self._due:
            self._comparison.add(*self._rows[:, : self._row])
            self._row, self._due = 0, self._live.time + NEWS_EVERY
            seconds = self._live.time - self._began
            self._pipe.send(
                shadow={"seconds": seconds, "trip": self._trip or None, "outputs": self._comparison.summary()}
            )
