"""Another version of a rig, compiled and ready to take over from one that is running, or to run beside it."""

from collections.abc import Iterable

import numpy as np

from controllers.execution.engine import RECORD, Engine, Lane
from controllers.execution.safety import guard
from drivers.tags import Image
from hil.changes.carry import Carry
from hil.changes.layout import Terminals
from hil.panel import ARMED, Panel
from hil.rig.assembly import Assembly
from hil.rig.rig import SCAN

TRIAL_SCANS = 3
LONGEST_TRIAL = 100_000


class Edition:
    def __init__(self, assembly: Assembly) -> None:
        self.assembly, self.rig, self.terminals = assembly, assembly.rig, Terminals.of(assembly)
        self.rig.program.unlisted = list(self.terminals.read.values())
        self.engine = Engine(self.rig.program)
        self.lane = self.engine.arena[0]
        self.scan, self.recorded_scan = self.engine.sequence(SCAN), self.engine.sequence(SCAN, RECORD)
        self.panel = Panel(assembly, Image(self.engine.slots))
        self.panel.image.faults.clear()
        self._start = self.lane.copy()

    def follow(self, old: Assembly) -> None:
        """Work out what it takes over from another version."""
        self.carry = Carry(old, self.assembly)

    def take_over(self, lane: Lane, driven: Iterable[str] = ()) -> None:
        """From the lane of the version that it follows."""
        self.lane[:] = self._start
        self.carry.over(lane, self.lane, self.scan, driven)

    def objections(self, lane: Lane, driven: Iterable[str] = ()) -> list[str]:
        """Why it could not take over from a lane as that stands: found by some scans on the same inputs."""
        self.take_over(lane, driven)
        panel, slots = self.panel, self.engine.slots
        found = [
            f"{name} is now at {slots[placed['value']]:g}. {reason} Set it first, or edit its value too."
            for name, (keys, placed) in self.rig.setpoints.items()
            if (reason := self.rig.refusal(name, slots[placed["value"]]))
        ]
        armed = [group for group in panel.groups.values() if panel.state(group) == ARMED]
        for tag in (tag for group in armed for tag in group.outputs):
            if not tag.limits.low <= (level := slots[self.rig.limiters[tag.name]["level"]]) <= tag.limits.high:
                found.append(f"{tag.name} is now at {level:g}, which is outside its new range.")
        watches = [
            (group, watch) for group in armed for watch in group.watches if watch.kind in ("interlock", "source")
        ]
        stills = [w for group in armed for w in group.watches if w.kind == "frozen"]
        found += [
            f"it would trip at once: {' and '.join(w.sensors)} has been still for longer than {w.name}'s frozen_after"
            for w in stills
            if slots[w.placed["still"]] >= slots[w.placed["after"]]
        ]
        slowest = max((placed.every for placed in self.rig.circuit.blocks.values()), default=1)
        # The inputs stand still in the trial, so an interlock that comes due later means nothing.
        for scans, finding in (
            (1, guard.HOLDS),
            (TRIAL_SCANS - 1, guard.HOLDS),
            (min(slowest, LONGEST_TRIAL), guard.BAD),
        ):
            self.scan.run(scans)
            if trips := [panel.diagnosis.finding(g, w) for g, w in watches if slots[w.placed["finding"]] == finding]:
                return found + [f"it would trip at once: {text}" for text in dict.fromkeys(trips)]
        return found


class Comparison:
    """How far what one controller asks of each output is from what another did."""

    def __init__(self, names: list[str]) -> None:
        self._names, self._scans = names, np.zeros(len(names))
        self._total, self._largest = np.zeros(len(names)), np.zeros(len(names))
        self._last = np.full((2, len(names)), np.nan)

    def add(self, applied: Lane, asked: Lane) -> None:
        """A row for each scan."""
        gaps = np.abs(asked - applied)
        self._scans += np.isfinite(gaps).sum(axis=0)
        self._total += np.nansum(gaps, axis=0)
        self._largest = np.fmax(self._largest, np.fmax.reduce(gaps, axis=0))
        self._last = np.array([applied[-1], asked[-1]])

    def summary(self) -> dict[str, dict[str, float | None]]:
        figures = np.array([*self._last, self._total / np.maximum(self._scans, 1), self._largest]).T
        keys = ("applied", "asked", "mean_difference", "largest_difference")
        return {
            name: {key: None if np.isnan(value) else float(value) for key, value in zip(keys, row, strict=True)}
            for name, row in zip(self._names, figures, strict=True)
        }
