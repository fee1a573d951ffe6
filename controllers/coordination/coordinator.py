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
    if operation < 0:
        return
    if step >= 0:
        b.fate[step] = fate
    else:
        for i in range(b.makes.shape[1]):
            if b.makes[operation, i] > 0:
                b.remembered[int(b.makes[operation, i]) - 1] = 0.0
    if fate >= FAILED:
        remember(b, b.spoils, operation)
        b.paused = 1.0
        if step < 0:
            b.lost[c] = operation
    b.doing[c], b.step_of[c], b.blind[c] = -1.0, -1.0, 0.0
    b.news += 1


def begin(b: Fields, c: int, step: int) -> None:
    operation = int(b.plan[step])
    moves = range(int(b.first_move[operation]), int(b.first_move[operation + 1]))
    for m in moves:
        if math.isnan(b.to[m] + b.origin[m] + b.rate[m] + b.over[m]):
            return
    release(b, c, STOPPED)
    b.doing[c], b.step_of[c], b.owed[c], b.fate[step] = operation, step, b.has_orders[operation], RUNNING
    b.news += 1
    for m in moves:
        b.aim[m] = b.to[m]
    for m in moves:
        if not (b.low[m] <= b.to[m] <= b.high[m] and b.rate[m] > 0):
            release(b, c, UNREACHABLE)
            return
    for m in moves:
        b.level[m], b.moving[m] = clip(b.origin[m], b.low[m], b.high[m]), 1.0
        b.pace[m] = abs(b.aim[m] - b.level[m]) / b.over[m] if b.over[m] > 0 else b.rate[m]


def advance(b: Fields, c: int, dt: float) -> None:
    operation, step = int(b.doing[c]), int(b.step_of[c])
    # Until its commands have been given, what would fail it may be left over from another run.
    fails = b.fails[operation] * (1 - b.owed[c])
    b.blind[c] = math.isnan(fails)
    if step >= 0:
        b.elapsed[step] += dt
        if math.isnan(b.spends[operation]):
            b.unmetered[step] = 1.0
        else:
            b.spent[step] += b.spends[operation] * dt
            b.cost += b.spends[operation] * dt
    if abs(fails) > 0:
        release(b, c, FAILED)
    elif step >= 0:
        _pursue(b, c, operation, step, dt)


def _pursue(b: Fields, c: int, operation: int, step: int, dt: float) -> None:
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
        if b.level[m] != b.aim[m]:
            arrived = False
            if b.holdback[m] == 0 and b.blind[c] == 0:
                b.level[m] = clip(b.aim[m], b.level[m] - b.pace[m] * dt, b.level[m] + b.pace[m] * dt)
                b.moving[m] = 1.0
    if arrived and abs(met) > 0 and b.elapsed[step] >= b.after[operation] - 1e-6 * dt:
        if b.stays[operation]:
            b.fate[step], b.step_of[c] = DONE, -1.0
            b.news += 1
        else:
            release(b, c, DONE)
        remember(b, b.makes, operation)
    elif b.elapsed[step] >= b.timeout[operation] - 1e-6 * dt:
        release(b, c, LATE)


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
