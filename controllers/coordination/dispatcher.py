"""The dispatcher, compiled: hands each step of a plan to its coordinator, in the scan in which its turn comes.

It needs the organization tier only to be given a plan. It counts up `news` whenever that tier has something to see.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, ClassVar, TypeAlias

import numpy as np

from controllers.coordination.coordinator import (
    DONE,
    NEVER,
    PENDING,
    STOPPED,
    advance,
    begin,
    is_ready,
    release,
    report,
)
from controllers.execution.block import Block, Fields, Fixed, Inputs, Memory, State
from controllers.execution.expressions.syntax import Expression

Wire: TypeAlias = Expression | float
MOST_STEPS = 100

# The states of the task, and the limits that it can have broken.
IDLE, UNDER_WAY, HELD, ACHIEVED, ABANDONED = 0.0, 1.0, 2.0, 3.0, 4.0
CONDITION, TIME, BUDGET = 1.0, 2.0, 3.0
GAUSSIAN = 2 * math.pi * math.e


@dataclass(frozen=True)
class Move:
    """A setpoint's ramp. One that starts where it ends is a step."""

    to: Wire
    origin: Wire
    rate: Wire
    """A second."""
    over: Wire
    """Seconds, or zero to go by the rate."""
    holdback: Wire
    low: float
    high: float


@dataclass(frozen=True)
class Work:
    """An operation."""

    coordinator: int
    needs: Sequence[int]
    makes: Sequence[int]
    spoils: Sequence[int]
    allowed: Wire
    until: Wire
    fails: Wire
    after: Wire
    timeout: Wire
    spends: Wire
    moves: Sequence[Move]
    has_orders: bool
    stays: bool


@dataclass(frozen=True)
class Duties:
    armed: Wire
    operations: Sequence[Work]
    """In the order of their coordinators."""
    facts: Sequence[Wire | None]
    """None for one that is remembered."""
    fleeting: Sequence[bool]
    """The facts that are forgotten when the rig is no longer armed."""
    errors: Sequence[Wire]
    """Each coordinator's control error."""
    bands: Sequence[float]
    windows: Sequence[float]
    limits: Sequence[Wire]
    """What makes each task fail."""
    parameters: Sequence[float]
    """Their values until a task gives others."""


class Settings(Block):
    duties: Any

    results: ClassVar = ()
    sees_bad: ClassVar = True

    def memory(self, period: float) -> Memory:
        duties: Duties = self.duties
        works, coordinators = duties.operations, len(duties.errors)
        moves = [move for work in works for move in work.moves]
        counts = np.bincount([work.coordinator for work in works], minlength=coordinators)
        fields: Memory = {
            "armed": Inputs([duties.armed]),
            "sensed": Inputs([0.0 if fact is None else fact for fact in duties.facts]),
            "is_sensed": Fixed([fact is not None for fact in duties.facts]),
            "fleeting": Fixed(duties.fleeting),
            "errors": Inputs(duties.errors),
            "bands": Fixed(duties.bands),
            "windows": Fixed(duties.windows),
            "limits": Inputs(duties.limits),
            "first_move": Fixed([0, *accumulate(len(work.moves) for work in works)]),
            "first_operation": Fixed([0, *accumulate(counts)]),
            "awaits": State(np.zeros((MOST_STEPS, coordinators))),
            "parameters": State(duties.parameters),
            "within": State(NEVER),
            "budget": State(NEVER),
        }
        for key in ("allowed", "until", "fails", "after", "timeout", "spends"):
            fields[key] = Inputs([getattr(work, key) for work in works])
        for key in ("coordinator", "has_orders", "stays"):
            fields[key] = Fixed([getattr(work, key) for work in works])
        for key in ("needs", "makes", "spoils"):
            rows = [getattr(work, key) for work in works]
            fields[key] = Fixed([[*row, *[0] * (max(1, *map(len, rows)) - len(row))] for row in rows])
        for key in ("to", "origin", "rate", "over", "holdback", "low", "high"):
            fields[key] = Inputs([getattr(move, key) for move in moves])
        for size, start, keys in (
            (MOST_STEPS, 0, "plan fate elapsed spent unmetered expected"),
            (coordinators, -1, "doing step_of lost"),
            (coordinators, 0, "owed blind number progress squares"),
            (len(moves), 0, "aim level pace moving"),
            (len(duties.facts), 0, "remembered watched"),
            (len(duties.facts), -1, "known"),
            (len(works), 0, "active"),
        ):
            fields |= {key: State(np.full(size, start)) for key in keys.split()}
        task = "task state steps begun paused reached broken clock cost was_armed armed_for recheck news"
        shown = "running held done failed of_choice of_outcomes of_errors entropy"
        return fields | {key: State() for key in (*task.split(), *shown.split())}


def step(b: Fields, dt: float) -> None:
    armed = b.armed[0] != 0
    for m in range(len(b.moving)):
        b.moving[m] = 0.0
    if armed != (b.was_armed != 0):
        b.was_armed, b.armed_for = armed, 0.0
        b.news += 1
        if not armed:
            _let_go(b)
    _watch_facts(b)
    if b.begun and UNDER_WAY <= b.state <= HELD:
        b.clock += dt
    if armed:
        for c in range(len(b.doing)):
            if b.doing[c] >= 0:
                advance(b, c, dt)
        if b.state == UNDER_WAY:
            b.begun = 1.0
            _watch_limits(b)
        if b.state == UNDER_WAY and not b.paused and not b.reached:
            _hand_out(b)
        _weigh_errors(b, dt)
    for c in range(len(b.doing)):
        report(b, c)
    b.running = b.state == UNDER_WAY and armed
    b.done = b.state == ACHIEVED or (b.state == UNDER_WAY and b.reached != 0 and b.paused == 0)
    b.held, b.failed = b.state == HELD, b.state == ABANDONED
    b.entropy = b.of_choice + b.of_outcomes + b.of_errors


def _let_go(b: Fields) -> None:
    for c in range(len(b.doing)):
        release(b, c, STOPPED)
    for i in range(len(b.fleeting)):
        if b.fleeting[i]:
            b.remembered[i] = 0.0
    if b.state == UNDER_WAY:
        b.state = HELD


def _watch_facts(b: Fields) -> None:
    """A bad reading is no news: the fact stands as it was last known."""
    for i in range(len(b.known)):
        value = b.sensed[i]
        if b.is_sensed[i] != 0 and math.isfinite(value) and b.known[i] != (1.0 if value else 0.0):
            b.known[i] = value != 0
            if b.watched[i] and b.state == UNDER_WAY:
                b.news += 1
    b.news += b.recheck
    b.recheck = 0.0


def _watch_limits(b: Fields) -> None:
    if abs(b.limits[int(b.task) - 1]) > 0:
        b.broken = CONDITION
    elif b.clock > b.within:
        b.broken = TIME
    elif b.cost > b.budget:
        b.broken = BUDGET
    if b.broken:
        b.state = ABANDONED
        b.news += 1
        for c in range(len(b.doing)):
            if b.step_of[c] >= 0:
                release(b, c, STOPPED)


def _hand_out(b: Fields) -> None:
    for s in range(int(b.steps)):
        if b.fate[s] != PENDING or b.paused != 0:
            continue
        due = True
        for c in range(len(b.doing)):
            if b.awaits[s, c] >= 0 and b.fate[int(b.awaits[s, c])] != DONE:
                due = False
        if due:
            ready = is_ready(b, int(b.plan[s]))
            if ready == 0:
                b.paused = 1.0
                b.news += 1
            elif math.isfinite(ready):
                begin(b, int(b.coordinator[int(b.plan[s])]), s)


def _weigh_errors(b: Fields, dt: float) -> None:
    """The entropy, in bits, of normal errors of this size when they are told apart no finer than by their bands."""
    b.armed_for += dt
    b.of_errors = 0.0
    for c in range(len(b.errors)):
        square = (b.errors[c] / b.bands[c]) ** 2
        if math.isfinite(square) and dt > 0:
            b.squares[c] += (square - b.squares[c]) * dt / max(min(b.armed_for, b.windows[c]), dt)
        b.of_errors += math.log(1 + GAUSSIAN * b.squares[c]) / math.log(4.0)
