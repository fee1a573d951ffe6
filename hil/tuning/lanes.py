"""Runs a scenario for many candidates, each in a lane of the arena."""

import threading
from collections import deque
from functools import cached_property
from typing import cast

import numpy as np

from controllers.design.genetic.selection import Numbers
from controllers.execution.compiler.loops import PACKED
from controllers.execution.engine import Engine, Sequence
from hil.rig.emulation import MOVE
from hil.simulation import STAGES, Lane, Setup
from hil.tuning.costs import Meters, Term
from hil.tuning.script import Script
from hil.tuning.slots import Slots
from hil.verdict import Verdict, judge, unexpected

WORTH_PACKS = 10_000_000
"""Scans. A tuning that has run as many is long enough to compile for packs."""
COMPILING = threading.RLock()
"""Loading a kernel changes a setting of Numba's for a moment, so threads take turns."""


class Lanes:
    """Any thread may score with it. A lane's result is the same however it is run, and is that of `hil sim`."""

    def __init__(self, setup: Setup, terms: list[Term], expectations: bool) -> None:
        """Without `expectations`, only trips count against a run."""
        self.setup, self._expectations = setup, expectations
        self._meters, scenario = Meters(setup, terms, expectations), setup.scenario
        engine = Engine(setup.rig.program)
        with COMPILING:
            start = engine.sequence(MOVE)
        start.run(ticks=0)
        self._start, self._own, self._scans = engine.arena[0].copy(), threading.local(), 0
        lane = Lane(setup, engine.slots, steering_only=True)
        self._alerts, self.steered = lane.alerts(), bool(lane.panel.tiers.desks)
        commanded = any(step.orders or step.command for _, step in scenario.steps)
        self._in_unison = not (self.steered or commanded or any(claim.keys.trip for claim in scenario.claims))

    def score(self, rows: Numbers, slots: Slots) -> Numbers:
        """For each candidate, what `Meters.read` gives."""
        starts = np.tile(self._start, (len(rows), 1))
        starts[:, slots[0]] = rows[:, slots[1]]
        if self._in_unison and len(rows) > 1:
            return self._together(starts)
        return np.vstack([self.alone(start)[0] for start in starts])

    def alone(self, start: Numbers | None = None) -> tuple[Numbers, list[Verdict]]:
        """One lane with its own panel, desks and player."""
        engine, sequence = self._engine(1)
        engine.arena[0] = self._start if start is None else start
        lane = Lane(self.setup, engine.slots, steering_only=True)
        deque(lane.play(sequence.run), maxlen=0)
        verdicts, tripped = lane.verdicts(), len(unexpected(self.setup.scenario, lane.panel.history))
        failed = (sum(not verdict.passed for verdict in verdicts) - tripped) * self._expectations
        return self._meters.read(engine.arena, failed, bool(tripped)), verdicts

    def _together(self, starts: Numbers) -> Numbers:
        """One player serves all the lanes, but for any that it would have treated differently."""
        count, (script, refusals) = len(starts), self._script
        engine, sequence = self._engine(count + -count % PACKED)
        if not sequence.packs or 0 < count % PACKED < PACKED // 2:
            engine, sequence = self._engine(count)
        arena = engine.arena
        self._scans += count * self.setup.scenario.last_scan
        arena[:count], arena[count:] = starts, starts[-1]
        strayed = script.replay(arena, sequence.run)[:count]
        failed = np.full(count, float(refusals))
        for index in range(count if self.setup.scenario.claims and self._expectations else 0):
            slots = cast("memoryview[float]", arena[index].data)
            failed[index] += sum(not verdict.passed for verdict in judge(self.setup.scenario, slots, ()))
        tripped = arena[:count, self._meters.first_trip] >= 0
        readings = self._meters.read(arena[:count], failed * self._expectations, tripped.astype(float))
        for index in np.flatnonzero(strayed).tolist():
            readings[index] = self.alone(starts[index])[0]
        return readings

    @cached_property
    def _script(self) -> tuple[Script, int]:
        """From the rig as it is, with the number of steps that were refused."""
        engine, sequence = self._engine(1)
        engine.arena[0] = self._start
        script = Script(engine.arena[0], sequence.run)
        lane = Lane(self.setup, cast("memoryview[float]", script), steering_only=True)
        deque(lane.play(script.run, watch_trips=False), maxlen=0)
        script.run(0)
        return script, len(lane.refusals())

    def _engine(self, lanes: int) -> tuple[Engine, Sequence]:
        engines, brief = vars(self._own), self._scans < WORTH_PACKS
        if (key := f"{lanes} {brief}") not in engines:
            engine, alerts = Engine(self.setup.rig.program, lanes), self._alerts if lanes == 1 else ()
            with COMPILING:
                engines[key] = engine, engine.sequence(*STAGES, alerts=alerts, brief=brief)
        return engines[key]
