"""A coordinator, compiled: takes one loop or zone through one step at a time. `b` is the dispatcher's.

A fact is written as its number from 1, negative for its denial, and a row of them is padded with zeros.
"""

import math

from controllers.execution.block import Fields, clip

# What has become of a step.
PENDING, RUNNING, DONE, STOPPED, FAILED, LATE, UNREACHABLE = 0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0
NEVER = 1e300
NEARLY = 0.99


def truth(b: Fields, fact: float) -> float:
    """1, 0, or NaN while its reading is bad."""
    i = abs(int(fact)) - 1
    value = b.sensed[i] if b.is_sensed[i] else b.remembered[i]
    if math.isnan(value):
        return value
    return value * 0.0 + (1.0 if (value != 0) == (fact > 0) else 0.0)


def both(x: float, y: float) -> float:
    """`and`, of three values."""
    if x == 0:
        return x
    return y if y == 0 or math.isfinite(x) else x


def is_ready(b: Fields, operation: int) -> float:
    ready = b.allowed[operation]
    for i in range(b.needs.shape[1]):
        if b.needs[operation, i]:
            ready = both(ready, truth(b, b.needs[operation, i]))
    return ready


def remember(b: Fields, facts: Fields, operation: int) -> None:
    for i in range(facts.shape[1]):
        if facts[operation, i]:
            b.remembered[abs(int(facts[operation, i])) - 1] = 1.0 if facts[operation, i] > 0 else 0.0


def release(b: Fields, c: int, fate: float) -> None:
    """End what a coordinator is doing. An operation that stayed takes with it what it kept true."""
    operation, step = int(b.doing[c]), int(b.step_of[c])
    if step >= 0:
        b.fate[step] = fate
    elif operation >= 0:
        for i in range(b.makes.shape[1]):
            fact = int(b.makes[operation, i])
            if fact > 0:
                b.remembered[fact - 1] = 0.0
    b.doing[c], b.step_of[c], b.blind[c] = -1.0, -1.0, 0.0
    b.news += 1


def begin(b: Fields, c: int, step: int) -> None:
    """It waits while a ramp's end or rate is bad, and fails at once if that is out of bounds."""
    operation, is_possible = int(b.plan[step]), True
    first, last = int(b.first_move[operation]), int(b.first_move[operation + 1])
    for m in range(first, last):
        to, rate = b.to[m], b.rate[m]
        if math.isnan(to + b.origin[m] + rate + b.over[m]):
            return
        b.aim[m] = to
        if not (b.low[m] <= to <= b.high[m] and rate > 0):
            is_possible = False
    b.news += 1
    if not is_possible:
        b.fate[step], b.paused = UNREACHABLE, 1.0
        return
    release(b, c, STOPPED)
    b.doing[c], b.step_of[c], b.owed[c], b.fate[step] = operation, step, b.has_orders[operation], RUNNING
    for m in range(first, last):
        level, over = clip(b.origin[m], b.low[m], b.high[m]), b.over[m]
        b.level[m], b.moving[m], b.pace[m] = level, 1.0, abs(b.aim[m] - level) / over if over > 0 else b.rate[m]


def advance(b: Fields, c: int, dt: float) -> None:
    operation, step, fate = int(b.doing[c]), int(b.step_of[c]), RUNNING
    # Until its commands have been given, what would fail it may be left over from another run.
    fails, spent = b.fails[operation] * (1 - b.owed[c]), b.spends[operation] * dt
    b.blind[c] = math.isnan(fails)
    if step >= 0:
        b.elapsed[step] += dt
        if math.isnan(spent):
            b.unmetered[step] = 1.0
        else:
            b.spent[step] += spent
            b.cost += spent
    if abs(fails) > 0:
        fate = FAILED
    elif step >= 0:
        fate = _pursue(b, c, operation, b.elapsed[step] + 1e-6 * dt, dt)
    if fate == RUNNING:
        return
    release(b, c, fate)
    remember(b, b.makes if fate == DONE else b.spoils, operation)
    if fate != DONE:
        b.paused, b.lost[c] = 1.0, operation if step < 0 else -1
    elif b.stays[operation]:
        b.doing[c] = operation


def _pursue(b: Fields, c: int, operation: int, elapsed: float, dt: float) -> float:
    met = b.until[operation]
    for i in range(b.makes.shape[1]):
        fact = b.makes[operation, i]
        if fact != 0 and b.is_sensed[abs(int(fact)) - 1] != 0:
            met = both(met, truth(b, fact))
    if math.isnan(met):
        b.blind[c] = 1.0
    # A setpoint is written at the end of a scan, so the step is done in the next at the earliest.
    arrived = b.owed[c] == 0
    for m in range(int(b.first_move[operation]), int(b.first_move[operation + 1])):
        level, aim, stride = b.level[m], b.aim[m], b.pace[m] * dt
        if level != aim:
            arrived = False
            if b.holdback[m] == 0 and b.blind[c] == 0:
                b.level[m], b.moving[m] = clip(aim, level - stride, level + stride), 1.0
    if arrived and abs(met) > 0 and elapsed >= b.after[operation]:
        return DONE
    return LATE if elapsed >= b.timeout[operation] else RUNNING


def report(b: Fields, c: int) -> None:
    """Its signals. They are bad while what would end its step cannot be told."""
    operation, step = int(b.doing[c]), int(b.step_of[c])
    first = int(b.first_operation[c])
    for i in range(first, int(b.first_operation[c + 1])):
        b.active[i] = math.nan if b.blind[c] else 1.0 if i == operation else 0.0
    b.number[c] = math.nan if b.blind[c] else max(operation - first + 1.0, 0.0)
    if step < 0:
        b.progress[c] = operation >= 0
    else:
        b.progress[c] = clip(b.elapsed[step] / b.expected[step], 0.0, NEARLY) if b.expected[step] > 0 else 0.0
