"""The loops that the engine wraps around plain functions. All index arithmetic on the arena is here."""

import math
from typing import Any

import numpy as np

from controllers.execution.block import SLOWED
from controllers.execution.compiler.view import call_kernel, moved, retyped, usually
from controllers.execution.expressions.operations import Op, evaluate
from controllers.execution.program import TICK, TIME

RECORD = 0
"""In place of a kernel's address: copy the recorded signals to the next row."""

PACKED = 8
"""The lanes in a pack."""
PARTED = 2
"""The slot, in the header before a pack's own slots, that says that its lanes have gone different ways."""
STRETCH = 128
"""The fewest scans from one copy of a pack to the arena to the next. As many are lost when its lanes part."""

# Each kernel gets its own values of these when it is compiled.
function: Any = None
view: Any = None
doubt_in: Any = None
loop: Any = None
SLOT: Any = None
FEEDS = 0
SEES_BAD = False
SCALAR_RESULTS = False


def step_lanes(arena: Any, width: int, lanes: int, operands: Any, dt: float) -> None:
    first, feeds = operands[0], operands[1]
    results = FEEDS + 2 * feeds
    for lane in range(lanes):
        row = moved(arena, lane * width)
        b = view(row, moved(row, first), moved(operands, 4))
        good = _feed(row, moved(operands, FEEDS), feeds)
        ran = usually(good or SEES_BAD) and usually(_ran(b, dt))
        if ran:
            row[first] = 0.0
        if not usually(ran and (doubt_in(b) == 0 if SCALAR_RESULTS else _has_finite_results(row, operands, results))):
            _mark_bad(row, operands, results, ran, bool(SEES_BAD))


def _feed(row: Any, pairs: Any, count: int) -> bool:
    """Fill the inputs, and say whether all are finite. Most blocks have few, which get no loop."""
    doubt = 0.0
    if count > 0:
        doubt = _copied(row, pairs, 0)
        if count > 1:
            doubt += _copied(row, pairs, 1)
            if count > 2:
                doubt += _copied(row, pairs, 2)
                if count > 3:
                    doubt += _copied(row, pairs, 3)
                    for i in range(4, count):
                        doubt += _copied(row, pairs, i)
    return not math.isnan(doubt)


def _copied(row: Any, pairs: Any, i: int) -> float:
    """Returns zero for a finite value, and otherwise NaN."""
    value = row[pairs[2 * i]] = row[pairs[2 * i + 1]]
    return value - value


def _ran(b: Any, dt: float) -> bool:
    # An exception that left a cfunc would be swallowed, and the old results would stay.
    try:
        function(b, dt)
    except Exception:
        return False
    return True


def ran_or_raised(b: Any, dt: float) -> bool:
    """In place of `_ran` for packs, where an exception is no fault of the block's."""
    function(b, dt)
    return True


def _has_finite_results(row: Any, operands: Any, results: int) -> bool:
    good = True
    for i in range(results, results + operands[2]):
        good &= math.isfinite(row[operands[i]])
    return good


def _mark_bad(row: Any, operands: Any, results: int, ran: bool, sees_bad: bool) -> None:
    state = results + operands[2]
    for i in range(results, state):
        if not (ran and math.isfinite(row[operands[i]])):
            row[operands[i]] = math.nan
    if not sees_bad:
        # State that has overflowed would stay bad for ever, so the block starts again.
        for i in range(state, state + operands[3]):
            if not math.isfinite(row[operands[i]]):
                row[operands[i]], row[operands[0]] = 0.0, 1.0


def track_lanes(arena: Any, width: int, lanes: int, operands: Any, dt: float) -> None:
    # The feeds are `applied`, `control`, `back` and `back_control`, in that order.
    back, back_control, result = operands[FEEDS + 4], operands[FEEDS + 6], operands[FEEDS + 8]
    for lane in range(lanes):
        row = moved(arena, lane * width)
        for i in range(FEEDS, FEEDS + 8, 2):
            row[operands[i]] = row[operands[i + 1]]
        if math.isnan(row[result]):
            row[back], row[back_control] = math.nan, max(row[back_control], SLOWED)
            continue
        if not _ran(view(row, moved(row, operands[0]), moved(operands, 4)), dt):
            row[back] = math.nan


def operate_lanes(arena: Any, width: int, lanes: int, operands: Any, dt: float) -> None:
    end = lanes * width
    for i in range(operands[0]):
        op, slots = operands[1 + 5 * i], moved(operands, 2 + 5 * i)
        # Named here, each of the commonest gets a loop with no choice left in it.
        if op == Op.COPY:
            _operate(Op.COPY.value, arena, width, end, slots, dt)
        elif op == Op.IF:
            _operate(Op.IF.value, arena, width, end, slots, dt)
        elif op == Op.ADD:
            _operate(Op.ADD.value, arena, width, end, slots, dt)
        elif op == Op.SUBTRACT:
            _operate(Op.SUBTRACT.value, arena, width, end, slots, dt)
        elif op == Op.MULTIPLY:
            _operate(Op.MULTIPLY.value, arena, width, end, slots, dt)
        elif op == Op.LESS:
            _operate(Op.LESS.value, arena, width, end, slots, dt)
        elif op == Op.ABS:
            _operate(Op.ABS.value, arena, width, end, slots, dt)
        elif op == Op.AND:
            _operate(Op.AND.value, arena, width, end, slots, dt)
        elif op == Op.OR:
            _operate(Op.OR.value, arena, width, end, slots, dt)
        else:
            _operate(op, arena, width, end, slots, dt)


def _operate(op: int, arena: Any, width: int, end: int, slots: Any, dt: float) -> None:
    into, a, b, c, at = slots[0], slots[1], slots[2], slots[3], 0
    while at < end:
        row = moved(arena, at)
        value = evaluate(op, row, a, b, c, dt)
        row[into] = value if math.isfinite(value) else math.nan
        at += width


def run_scans(calls: Any, operands: Any, arena: Any, period: float, ticks: int, scans: int, rows: Any, row: int) -> int:
    """Returns the number of scans run. `operands` starts with a count and the slots of the alerts."""
    alerts = np.empty(operands[0])
    for i in range(operands[0]):
        alerts[i] = arena[0, operands[1 + i]]
    for scan in range(scans):
        before = int(arena[0, TICK])
        tick = before + ticks
        # Rounded to the nanosecond, so that three periods of 0.1 s are 0.3 s.
        time = np.rint(tick * period * 1e9) / 1e9
        for lane in range(arena.shape[0]):
            arena[lane, TICK], arena[lane, TIME] = tick, time
        for call in range(calls.shape[0]):
            address, at, every = calls[call, 0], calls[call, 1], calls[call, 2]
            if address == RECORD:
                if rows.shape[0]:
                    for column in range(rows.shape[1]):
                        rows[row + scan, column] = arena[0, operands[at + column]]
            elif every == 1:
                call_kernel(address, arena, operands, at, max(ticks, 1) * period)
            elif tick // every != before // every:
                call_kernel(address, arena, operands, at, (tick // every - before // every) * every * period)
        for i in range(operands[0]):
            now = arena[0, operands[1 + i]]
            if now != alerts[i] and not (math.isnan(now) and math.isnan(alerts[i])):
                return scan + 1
    return scans


def on_pack(header: Any, width: int, lanes: int, operands: Any, dt: float) -> None:
    """One of the loops above on a pack, which to it is a single lane."""
    if not header[PARTED]:
        try:
            loop(retyped(moved(header, PACKED), SLOT), 1, 1, operands, dt)
        except Exception:
            header[PARTED] = 1.0


def spread_clock(header: Any, width: int, lanes: int, operands: Any, dt: float) -> None:
    for lane in range(PACKED):
        header[PACKED * (1 + TICK) + lane], header[PACKED * (1 + TIME) + lane] = header[TICK], header[TIME]


def run_packs(
    calls: Any,
    packed_calls: Any,
    operands: Any,
    arena: Any,
    pack: Any,
    period: float,
    ticks: int,
    scans: int,
    no_rows: Any,
) -> int:
    """Run whole packs of lanes. `pack` is one row: a header, then each slot's lanes. `operands` has no alerts, and
    the alert PARTED before that.

    The arena holds the lanes as they were before each stretch of scans. If they part in it, they run it again
    from there one by one. Returns how many scans, summed over the lanes, were run in packs.
    """
    width, packed = arena.shape[1], 0
    for start in range(0, len(arena), PACKED):
        lanes, parted, left = arena[start : start + PACKED], True, scans
        while left:
            stretch = min(max(STRETCH, width // 2), left)
            if parted:
                pack[0, TICK], pack[0, PARTED] = lanes[0, TICK], 0.0
                for slot in range(width):
                    for lane in range(PACKED):
                        pack[0, PACKED * (1 + slot) + lane] = lanes[lane, slot]
            run_scans(packed_calls, operands, pack, period, ticks, stretch, no_rows, 0)
            parted = pack[0, PARTED] != 0
            if parted:
                run_scans(calls, operands[2:], lanes, period, ticks, stretch, no_rows, 0)
            else:
                packed += PACKED * stretch
                for lane in range(PACKED):
                    for slot in range(width):
                        lanes[lane, slot] = pack[0, PACKED * (1 + slot) + lane]
            left -= stretch
    return packed
