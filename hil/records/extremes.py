"""Summaries of scans: for each stretch and signal, its lowest and highest value, and whether it was ever bad."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hil.records.blocks import Rows

FAN = 16
"""A stretch of level N is FAN ** N periods, counted from the run's start. Level 0 is the scans themselves."""
TOP = 7
_LEAST_GAP = 0.1
"""Seconds. A fast rig may miss a few scans with no gap in its trends."""


class Extremes(NamedTuple):
    """Each has a row for each signal, and time comes first. Time is bad where a gap lies in or before the stretch."""

    low: Rows
    high: Rows
    bad: NDArray[np.bool_]

    @classmethod
    def of(cls, level: int, columns: Rows) -> Self:
        """From a block, as it is stored."""
        if level:
            low, high, bad = np.split(columns, 3, axis=1)
            return cls(low, high, bad != 0)
        good = np.where(unfit := ~np.isfinite(columns), np.nan, columns)
        return cls(good, good, unfit)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate(plane, axis=1) for plane in zip(*parts, strict=True)))

    @property
    def first(self) -> Rows:
        return self.low[0]

    @property
    def last(self) -> Rows:
        return self.high[0]

    def stored(self) -> Rows:
        return np.concatenate(self, axis=1)

    def at(self, which: NDArray[np.bool_] | NDArray[np.intp]) -> "Extremes":
        return Extremes(self.low[:, which], self.high[:, which], self.bad[:, which])

    def mark_gaps(self, period: float, since: float = math.inf) -> None:
        """`since` is where the first stretch is expected."""
        before = np.append(since, self.last)[:-1]
        self.bad[0] |= self.first - before > max(1.5 * period, _LEAST_GAP)

    def merged(self, keys: Rows) -> "Extremes":
        """Neighbours with the same key become one stretch."""
        starts = np.flatnonzero(np.diff(keys, prepend=np.nan) != 0)
        return Extremes(
            np.fmin.reduceat(self.low, starts, axis=1),
            np.fmax.reduceat(self.high, starts, axis=1),
            np.logical_or.reduceat(self.bad, starts, axis=1),
        )

    def raised(self, level: int, period: float) -> "Extremes":
        self.mark_gaps(period)
        return self.merged(np.rint(self.first / period) // FAN**level)

    def drawn(self, start: float, end: float, points: int) -> tuple[Rows, Rows, Rows]:
        """At most `points` times, with each signal's low and high there. NaN is a gap or a bad spell."""
        for buckets in (points, points // 2):
            share = ((self.first + self.last) / 2 - start) / max(end - start, 1e-9)
            low, high, bad = self.merged(np.clip(np.floor(share * buckets), 0, buckets - 1))
            # A bucket that is partly bad keeps its extremes, so it needs a blank of its own unless one is beside it.
            blank = np.pad(np.isnan(low[1:]), ((0, 0), (1, 1)))
            holes = ((bad[1:] & ~blank[:, 2:]) | bad[0]) & ~blank[:, 1:-1] & ~blank[:, :-2]
            holes[:, 0] &= bad[1:, 0] | (low[0, 0] > start)
            if len(low[0]) + len(extra := np.flatnonzero(holes.any(axis=0))) <= points:
                break
        time = np.clip((low[0] + high[0]) / 2, start, end)
        between = (time + np.append(start, time[:-1])) / 2
        low, high = (np.insert(v, extra, np.where(holes, np.nan, v)[:, extra], axis=1) for v in (low[1:], high[1:]))
        return np.insert(time, extra, between[extra]), low, high


def level_for(seconds: float, period: float) -> int:
    """The coarsest whose stretches are no longer than that."""
    return sum(period * FAN**level <= seconds for level in range(1, TOP + 1))
