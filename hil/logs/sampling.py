"""Puts a log's rows on an even time base, and cuts out its long gaps."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from controllers.execution.durations import spell_duration
from hil.errors import Mistake
from hil.logs.log import MOST_CELLS, MOST_ROWS, Column, Log, Rows

LONG_GAP = 10.5
"""In usual steps. A shorter one is bridged."""
JITTER = 0.1
"""Of a period. Times that are this close to an even grid are taken to be on it."""


def evenly(rows: Rows, period: float | None, held: Collection[str]) -> Log:
    timed = rows.time is not None or period is not None
    count = len(next(iter(rows.columns.values())))
    if count < 2:
        raise Mistake(f"{rows.name} has {'only one row' if count else 'no rows'}.")
    for name, values in rows.columns.items():
        empty = count - np.count_nonzero(np.isfinite(values))
        if empty == count:
            raise Mistake(f"{rows.name}: {name} has no values.")
        if empty:
            rows.columns[name] = np.where(np.isinf(values), np.nan, values)
            rows.notes.append(f"{name} has no value in {empty} of {count} rows.")
    if not timed:
        return _whole_rows(rows)
    time: Any = np.arange(count) * (period or 1.0) if rows.time is None else _in_order(rows, rows.time)
    rows.time = None
    if lost := [name for name, values in rows.columns.items() if np.isnan(values).all()]:
        raise Mistake(f"{rows.name}: {lost[0]} has values only in rows that have no time.")
    time, usual = _snapped(time)
    if usual is None or (period and not np.isclose(period, usual)):
        period = period or _mean_step(time)
        rows.notes.append(f"The log was resampled, to every {spell_duration(period)}.")
    elif round(time[-1] / usual) == len(time) - 1 and all(np.isfinite(v).all() for v in rows.columns.values()):
        return Log(rows.name, usual, True, time, rows.columns, rows.units, [slice(0, len(time))], rows.notes)
    period = period or usual or 1.0
    samples = {name: _good(time, rows.columns.pop(name)) for name in list(rows.columns)}
    grid, stretches = _grid(rows, [(t, name in held) for name, (t, _) in samples.items()], time, period)
    columns = {name: (_held if name in held else _moving)(grid, period, *samples.pop(name)) for name in list(samples)}
    return Log(rows.name, period, True, grid - grid[0], columns, rows.units, stretches, rows.notes)


def _whole_rows(rows: Rows) -> Log:
    """Rows without times need not be in any order, so nothing is bridged: one with an empty cell is left out."""
    kept = np.flatnonzero(np.logical_and.reduce([np.isfinite(values) for values in rows.columns.values()]))
    if len(kept) < 2:
        raise Mistake(f"{rows.name} has no two rows without an empty cell. If it is a log, give --time or --period.")
    edges = [0, *(np.flatnonzero(np.diff(kept) > 1) + 1).tolist(), len(kept)]
    columns = {name: values[kept] for name, values in rows.columns.items()}
    return Log(
        rows.name, 1.0, False, kept - 1.0 * kept[0], columns, rows.units, list(map(slice, edges, edges[1:])), rows.notes
    )


def _in_order(rows: Rows, time: Column) -> Column:
    """The times, rising, with the columns rearranged to match."""
    order: Any = slice(None)
    if not np.isfinite(time).all():
        order = np.flatnonzero(np.isfinite(time))
        rows.notes.append(f"{len(time) - len(order)} rows without a time were left out.")
    steps = np.diff(time[order])
    if not steps.any():
        raise Mistake(f"{rows.name}: the time never changes. Name another column with --time.")
    if (steps < 0).any():
        order = np.arange(len(time))[order]
        if (steps <= 0).all():
            order = order[::-1]
        else:
            back = int((steps < 0).argmax())
            row, order = order[back + 1], order[np.argsort(time[order], kind="stable")]
            if not _were_only_shuffled(np.diff(time[order]), rows, order, np.abs(steps)):
                raise Mistake(
                    f"{rows.place(row)}: the time goes back by {spell_duration(-steps[back])}. If the logger started "
                    "again or the clocks were changed there, cut the file in two."
                )
            rows.notes.append("The rows were sorted by time.")
    rows.columns = {name: values[order] for name, values in rows.columns.items()}
    time = time[order] - time[order][0]
    return _without_repeats(rows, time) if (time[1:] == time[:-1]).any() else time


def _were_only_shuffled(steps: Column, rows: Rows, order: NDArray[np.intp], before: Column) -> bool:
    """Two logs of the same times, sorted into one another, would clash or crowd."""
    clashes = any((np.abs(np.diff(values[order])[steps == 0]) > 0).any() for values in rows.columns.values())
    steps = steps[steps > 0]
    return not clashes and steps.min() > 0.55 * _typical(steps) and not 1.5 < _typical(before) / _typical(steps) < 2.5


def _without_repeats(rows: Rows, time: Column) -> Column:
    again = time[1:] == time[:-1]
    differ = any((np.abs(np.diff(values)[again]) > 0).any() for values in rows.columns.values())
    starts = np.flatnonzero(np.r_[True, ~again])
    if differ and again.mean() > 0.2:
        rows.notes.append("The clock is coarser than the sampling, so rows with one time were spread evenly.")
        # The first and the last tick may be there only in part, so the rate is taken from those between.
        ticks, size = time[starts], np.diff(starts, append=len(time))
        tick = _typical(np.diff(ticks))
        step = tick / (size[1:-1].mean() if len(size) > 2 else size.max())
        spread = np.repeat(ticks - starts * tick / size, size) + np.arange(len(time)) * np.repeat(tick / size, size)
        spread[: size[0]] = ticks[0] + tick - min(step, tick / size[0]) * np.arange(size[0], 0, -1)
        spread[starts[-1] :] = ticks[-1] + min(step, tick / size[-1]) * np.arange(size[-1])
        return spread - spread[0]
    rows.notes.append(f"{again.sum()} rows repeat a time." + " The last value of each time was taken." * differ)
    for name, values in rows.columns.items():
        last = np.maximum.reduceat(np.where(np.isfinite(values), np.arange(len(time)), -1), starts)
        rows.columns[name] = np.where(last < 0, np.nan, values[last])
    return time[starts]


def _typical(steps: Column) -> float:
    return float(np.median(steps[:: len(steps) // 100_000 + 1]))


def _mean_step(time: Column) -> float:
    steps = np.diff(time)
    return float(f"{steps[steps < 3 * _typical(steps)].mean():.4g}")


def _snapped(time: Column) -> tuple[Column, float | None]:
    """The times on their grid and its period, if they have one. Some of its points may be missing."""
    ticks = np.zeros(len(time))
    np.subtract(time[1:], time[:-1], out=ticks[1:])
    typical = _typical(ticks[1:])
    near = np.abs(ticks - typical) < typical / 2
    ticks /= ticks.mean(where=near) if near.any() else typical
    if np.rint(ticks, out=ticks)[1:].min() < 1:
        return time, None
    np.cumsum(ticks, out=ticks)
    exact = time[-1] / ticks[-1]
    for period in (float(f"{exact:.3g}"), float(f"{exact:.9g}")):
        off = ticks * period
        off -= time
        if np.ptp(off) <= 2 * JITTER * period:
            return np.multiply(ticks, period, out=ticks), period
    return time, None


def _good(time: Column, values: Column) -> tuple[Column, Column]:
    good = np.isfinite(values)
    return (time, values) if good.all() else (time[good], values[good])


def _gaps(time: Column) -> list[tuple[float, float]]:
    """A step is no gap if those on one side of it are as long: there the logger only changed its rate."""
    if len(steps := np.diff(time)) < 2:
        return []
    long = np.flatnonzero(steps > LONG_GAP * _typical(steps))
    around = np.pad(steps, 5)
    sides = [np.median(around[long[:, None] + side], axis=1) for side in (np.arange(5), np.arange(6, 11))]
    long = long[steps[long] > 3 * np.maximum(*sides)]
    return list(zip(time[long], time[long + 1], strict=True))


def _grid(rows: Rows, columns: list[tuple[Column, bool]], time: Column, period: float) -> tuple[Column, list[slice]]:
    gaps, start, end = _gaps(time), 0.0, time[-1]
    for good, held in columns:
        # A held value that is seldom there was logged when it changed.
        if good is not time and not (held and len(good) < len(time) / 4):
            gaps += _gaps(good)
            start = max(start, good[0]) if good[0] > LONG_GAP * period else start
            end = min(end, good[-1]) if good[-1] < time[-1] - LONG_GAP * period else end
        elif good[0] > LONG_GAP * period:
            start = max(start, good[0])
    spans = []
    for low, high in [*sorted(gaps), (end, end)]:
        if (length := min(low, end) - start) >= period * (1 - 1e-6):
            spans.append((start, int(length / period + 1e-6) + 1))
        start = max(start, high)
    total = sum(count for _, count in spans)
    if not total:
        raise Mistake(f"{rows.name}: the columns have no two samples, {spell_duration(period)} apart, in common.")
    if total > MOST_ROWS or total * len(columns) > MOST_CELLS:
        raise Mistake(f"{rows.name} would have {total:,} samples, one every {period:g} s. Give a longer --period.")
    if len(spans) > 1:
        first = spans[0][0] + (spans[0][1] - 1) * period
        rows.notes.append(
            f"Long gaps cut the log into {len(spans)} stretches. The first gap starts after {spell_duration(first)}."
        )
    edges = np.cumsum([0, *(count for _, count in spans)]).tolist()
    grid = np.concatenate([start + np.arange(count) * period for start, count in spans])
    return grid, list(map(slice, edges, edges[1:]))


def _moving(grid: Column, period: float, time: Column, values: Column) -> Column:
    return np.interp(grid, time, values)


def _held(grid: Column, period: float, time: Column, values: Column) -> Column:
    """The mean over each period, so that a step between two samples keeps its timing."""
    changes = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
    time, values, slack = time[changes], values[changes], period * 1e-6
    result = values[np.searchsorted(time, grid + slack).clip(1) - 1]
    slot = np.searchsorted(grid, time[1:] - slack) - 1
    rest = (grid[slot] + period - time[1:]) / period
    inside = (slot >= 0) & (rest > 2e-6)
    np.add.at(result, slot[inside], (np.diff(values) * rest)[inside])
    return result
