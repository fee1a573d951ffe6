"""Runs a scenario for many candidates, each in a lane of the arena."""

import threading
from collections import deque
from typing import Any, cast

import numpy as np

from controllers.design.genetic.selection import Numbers
from controllers.execution.compiler.loops import PACKED
from controllers.execution.engine import Engine, Sequence
from hil.rig.emulation import MOVE
from hil.simulation import STAGES, Lane, Setup
from hil.tuning.costs import Meters, Term
from hil.tuning.slots import Slots
from hil.verdict import Verdict, judge, unexpected

COMPILING = threading.RLock()
"""Loading a kernel changes a setting of Numba's for a moment, so threads take turns."""


class _Unison:
    """The slots of many lanes as if they were one lane's. It notes whether anything was read in which they differ."""

    def __init__(self, arena: Numbers) -> None:
        self._arena, self.parted = arena, False

    def __getitem__(self, slot: int) -> float:
        column = self._arena[:, slot].tobytes()
        self.parted |= column != column[:8] * len(self._arena)
        return self._arena.item(0, slot)

    def __setitem__(self, slot: int, value: float) -> None:
        self._arena[:, slot] = value

    def __array__(self, *_: Any, **__: Any) -> Numbers:
        return self._arena[0]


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
        self._start, self._own = engine.arena[0], threading.local()
        lane = Lane(setup, Engine(setup.rig.program).slots, steering_only=True)
        self._alerts, self.steered = lane.alerts(), bool(lane.panel.tiers.desks)
        commanded = any(step.orders or step.command for _, step in scenario.steps)
        self._in_unison = not (self.steered or commanded or any(claim.keys.trip for claim in scenario.claims))

    def score(self, rows: Numbers, slots: Slots) -> Numbers:
        """For each candidate, what `Meters.read` gives."""
        starts = np.tile(self._start, (len(rows), 1))
        starts[:, slots[0]] = rows[:, slots[1]]
        if self._in_unison and len(rows) > 1 and (readings := self._together(starts)) is not None:
            return readings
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

    def _together(self, starts: Numbers) -> Numbers | None:
        """One player serves all the lanes. None if that would have treated them differently."""
        count = len(starts)
        engine, sequence = self._engine(count)
        if sequence.packs and count % PACKED > PACKED // 2:
            engine, sequence = self._engine(count - count % PACKED + PACKED)
        arena = engine.arena
        arena[:count], arena[count:] = starts, starts[-1]
        unison = _Unison(arena)
        lane = Lane(self.setup, cast("memoryview[float]", unison), steering_only=True)
        if any(unison.parted for _ in lane.play(sequence.run, watch_trips=False)):
            return None
        failed = np.full(count, float(len(lane.refusals())))
        for index in range(count if self.setup.scenario.claims and self._expectations else 0):
            slots = cast("memoryview[float]", arena[index].data)
            failed[index] += sum(not verdict.passed for verdict in judge(self.setup.scenario, slots, ()))
        tripped = arena[:count, self._meters.first_trip] >= 0
        return self._meters.read(arena[:count], failed * self._expectations, tripped.astype(float))

    def _engine(self, lanes: int) -> tuple[Engine, Sequence]:
        engines = vars(self._own)
        if str(lanes) not in engines:
            engine = Engine(self.setup.rig.program, lanes)
            with COMPILING:
                engines[str(lanes)] = engine, engine.sequence(*STAGES, alerts=self._alerts if lanes == 1 else ())
        return engines[str(lanes)]
