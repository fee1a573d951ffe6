"""Trends from a data folder's records, at any zoom."""

import contextlib
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hil.errors import Mistake
from hil.records.extremes import Extremes, level_for
from hil.records.outline import Outline
from hil.records.record import record_of
from hil.records.shelf import Shelf, Shelved

_MOST_REMEMBERED = 2_000_000
"""Values, of runs that lie wholly within a trend."""
_OVERHEAD = 50


class History:
    def __init__(self, folder: Path) -> None:
        self._folder, self._shelf = folder, Shelf(folder)
        self._wholes: dict[object, Extremes] = {}
        self._remembered = 0

    def of_run(
        self, run: str, names: Sequence[str], known: Sequence[str], start: float, end: float, points: int
    ) -> dict[str, Any]:
        """In seconds of that run. The `known` names are no mistake, even if it lacks them."""
        with Outline(record_of(run, self._folder)) as record:
            _check(names, known, record)
            start, end = (start if start > -math.inf else record.first), (end if end < math.inf else record.last)
            level = level_for((end - start) / points, record.period)
            return _answer(record.extremes(names, level, start, end), names, start, end, points)

    def of_rig(
        self, rig: str, mode: str, names: Sequence[str], known: Sequence[str], start: float, end: float, points: int
    ) -> dict[str, Any]:
        """In Unix time, across the runs of one rig and mode."""
        runs = [r for r in self._shelf.look(rig, mode) if r.started + r.first <= end and r.started + r.last >= start]
        start = start if start > -math.inf else min((run.started + run.first for run in runs), default=0.0)
        end = end if end < math.inf else max((run.started + run.last for run in runs), default=0.0)
        parts = [Extremes.of(0, np.empty((len(names) + 1, 0)))]
        for run in runs:
            # One that is damaged, or has just been deleted, is a gap.
            with contextlib.suppress(Mistake):
                parts.append(self._part(run, names, level_for((end - start) / points, run.period), start, end))
        whole = Extremes.joined(parts)
        unseen = [name for name, low in zip(names, whole.low[1:], strict=True) if np.isnan(low).all()]
        _check(unseen, known, None)
        return _answer(whole.at(np.argsort(whole.first + whole.last, kind="stable")), names, start, end, points)

    def _part(self, run: Shelved, names: Sequence[str], level: int, start: float, end: float) -> Extremes:
        is_whole = start <= run.started + run.first and run.started + run.last <= end
        key = (run, level, *names) if is_whole else None
        if key in self._wholes:
            return self._wholes[key]
        with Outline(run.path) as record:
            # Unix time is exact only to a fraction of a microsecond.
            part = record.extremes(names, level, start - record.started - 1e-6, end - record.started + 1e-6)
            part.bad[0, part.first <= record.first] = True
            part.low[0] += record.started
            part.high[0] += record.started
        if key:
            if self._remembered > _MOST_REMEMBERED:
                self._wholes, self._remembered = {}, 0
            self._wholes[key], self._remembered = part, self._remembered + part.low.size + _OVERHEAD
        return part


def _check(names: Sequence[str], known: Sequence[str], record: Outline | None) -> None:
    if unknown := [name for name in names if name not in known and not (record and record.has(name))]:
        raise Mistake(*(f"there is no signal {name!r}." for name in unknown))


def _answer(found: Extremes, names: Sequence[str], start: float, end: float, points: int) -> dict[str, Any]:
    """NaN is still to become null."""
    time, low, high = found.drawn(start, end, points) if len(found.first) else (found.first, *[found.low[1:]] * 2)
    signals = {name: {"low": a.tolist(), "high": b.tolist()} for name, a, b in zip(names, low, high, strict=True)}
    return {"time": time.tolist(), "signals": signals}
